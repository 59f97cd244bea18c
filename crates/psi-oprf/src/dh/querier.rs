//! The client's role.

use std::fmt;

use psi_group::{Group, Scalar};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use super::{Mode, proof::Statement, suite::Suite};
use crate::{Error, Output, Pending, Querier, base::Material};

/// The client of a [`DhKey`](super::DhKey).
#[derive(Clone, Debug)]
pub struct DhQuerier<G: Group> {
    suite: Suite<G>,
    public: Vec<u8>,
}

impl<G: Group> DhQuerier<G> {
    /// A client of the key whose [`Key::public`](crate::Key::public) is `public`.
    pub fn new(mode: Mode, public: &[u8]) -> Result<Self, Error> {
        if public.len() != G::ELEMENT_LEN || G::decode(public).is_err() {
            return Err(Error::InvalidKey("the public key is not an element of this group"));
        }
        Ok(Self { suite: Suite::new(mode), public: public.to_vec() })
    }
}

impl<G: Group> Querier for DhQuerier<G> {
    fn batch_limit(&self) -> usize {
        Suite::<G>::BATCH_LIMIT
    }

    fn blind(
        &self,
        _material: Option<Material>,
        items: &[&[u8]],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        Error::expect_batch(items.len(), self.batch_limit())?;
        let hashed = self.suite.hash_to_group(items)?;
        let blinds = G::Scalar::random_batch(items.len(), rng);
        let request = G::mul_each_encode(&hashed, &blinds);
        Ok((Box::new(Blinded { querier: self.clone(), blinds, request: request.clone() }), request))
    }
}

/// A request and its blinds.
struct Blinded<G: Group> {
    querier: DhQuerier<G>,
    blinds: Zeroizing<Vec<G::Scalar>>,
    request: Vec<u8>,
}

impl<G: Group> Pending for Blinded<G> {
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error> {
        let Self { querier: DhQuerier { suite, public }, mut blinds, request } = *self;
        Error::expect_blinded(items, blinds.len())?;
        let verifiable = suite.mode == Mode::Verifiable;
        let proof_len = if verifiable { Statement::<G>::PROOF_LEN } else { 0 };
        Error::expect_length(reply, request.len() + proof_len)?;
        let (reply, proof) = reply.split_at(request.len());
        let evaluated = Suite::<G>::decode(reply)?;
        if verifiable {
            let statement = Statement { suite, public: &public, request: &request, reply };
            statement.verify(proof, &evaluated)?;
        }
        G::Scalar::invert_batch(&mut blinds);
        Suite::<G>::finalize(items, G::mul_each_encode(&evaluated, &blinds))
    }
}

impl<G: Group> fmt::Debug for Blinded<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Blinded(..)")
    }
}
