//! The server's role.

use std::fmt;

use psi_group::{Group, Scalar};
use rand_core::CryptoRng;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Mode, proof::Statement, suite::Suite};
use crate::{Error, Key, Output, base::Ticket};

/// The server's key.
pub struct DhKey<G: Group> {
    suite: Suite<G>,
    secret: Zeroizing<G::Scalar>,
    public: Vec<u8>,
}

impl<G: Group> DhKey<G> {
    /// A fresh key.
    pub fn generate(mode: Mode, rng: &mut dyn CryptoRng) -> Self {
        Self::new(mode, G::Scalar::random(rng))
    }

    /// The key that [`Key::secret`] stored: a non-zero scalar in the suite's encoding.
    pub fn from_secret(mode: Mode, secret: &[u8]) -> Result<Self, Error> {
        G::Scalar::decode(secret)
            .filter(|scalar| scalar.ct_ne(&G::Scalar::ZERO).into())
            .map(|scalar| Self::new(mode, scalar))
            .ok_or(Error::InvalidKey("the secret is not a non-zero scalar of this group"))
    }

    fn new(mode: Mode, secret: G::Scalar) -> Self {
        let public = G::mul_base_encode(&[secret]);
        Self { suite: Suite::new(mode), secret: Zeroizing::new(secret), public }
    }
}

impl<G: Group> Key for DhKey<G> {
    fn secret(&self) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(G::Scalar::ENCODED_LEN));
        self.secret.encode(&mut bytes);
        bytes
    }

    fn public(&self) -> Vec<u8> {
        self.public.clone()
    }

    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error> {
        let mut outputs = Vec::with_capacity(items.len());
        for items in items.chunks(Suite::<G>::BATCH_LIMIT) {
            let elements = G::mul_encode(&self.suite.hash_to_group(items)?, &self.secret);
            outputs.extend(Suite::<G>::finalize(items, elements)?);
        }
        Ok(outputs)
    }

    fn answer(
        &self,
        _ticket: Option<Ticket>,
        items: usize,
        request: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        Error::expect_request(items, Suite::<G>::BATCH_LIMIT)?;
        Error::expect_length(request, items * G::ELEMENT_LEN)?;
        let blinded = Suite::<G>::decode(request)?;
        let mut reply = G::mul_encode(&blinded, &self.secret);
        if self.suite.mode == Mode::Verifiable {
            let statement =
                Statement { suite: self.suite, public: &self.public, request, reply: &reply };
            reply.extend(statement.prove(&self.secret, &blinded, rng));
        }
        Ok(reply)
    }
}

impl<G: Group> fmt::Debug for DhKey<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DhKey").field("suite", &self.suite).finish_non_exhaustive()
    }
}
