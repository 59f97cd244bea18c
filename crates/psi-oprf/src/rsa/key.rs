//! The server's role.

use std::fmt;

use psi_group::modular::{self, Backend, U1024, U1536, U2048, U3072, U4096};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use super::{
    BATCH_LIMIT, Bits,
    private::{self, PrivateKey},
};
use crate::{Error, Key, Output, base::Ticket};

/// The server's key.
pub struct RsaKey {
    bits: Bits,
    signer: Box<dyn Signer>,
    public: Vec<u8>,
}

impl RsaKey {
    /// A fresh key. The search for primes takes variable time, up to a few seconds.
    pub fn generate(bits: Bits, rng: &mut dyn CryptoRng) -> Self {
        let secret = match bits {
            Bits::Rsa2048 => private::generate::<{ U1024::LIMBS }>(rng),
            Bits::Rsa3072 => private::generate::<{ U1536::LIMBS }>(rng),
            Bits::Rsa4096 => private::generate::<{ U2048::LIMBS }>(rng),
        };
        Self::from_secret(bits, &secret).expect("two fresh primes make a key")
    }

    /// The key that [`Key::secret`] stored.
    pub fn from_secret(bits: Bits, secret: &[u8]) -> Result<Self, Error> {
        Self::from_secret_on(Backend::fastest(), bits, secret)
    }

    /// [`from_secret`](Self::from_secret) on a given back end. All give the same results.
    pub fn from_secret_on(backend: Backend, bits: Bits, secret: &[u8]) -> Result<Self, Error> {
        let open = match bits {
            Bits::Rsa2048 => open::<{ U1024::LIMBS }, { U2048::LIMBS }>,
            Bits::Rsa3072 => open::<{ U1536::LIMBS }, { U3072::LIMBS }>,
            Bits::Rsa4096 => open::<{ U2048::LIMBS }, { U4096::LIMBS }>,
        };
        let signer = open(secret, backend)?;
        let damaged = |_| Error::InvalidKey("the secret's RSA factors are not prime");
        Ok(Self { bits, public: signer.prove().map_err(damaged)?, signer })
    }
}

impl Key for RsaKey {
    fn secret(&self) -> Zeroizing<Vec<u8>> {
        self.signer.secret()
    }

    fn public(&self) -> Vec<u8> {
        self.public.clone()
    }

    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error> {
        let mut outputs = Vec::with_capacity(items.len());
        for items in items.chunks(BATCH_LIMIT) {
            outputs.extend(self.signer.evaluate(items)?);
        }
        Ok(outputs)
    }

    fn answer(
        &self,
        _ticket: Option<Ticket>,
        items: usize,
        request: &[u8],
        _rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        Error::expect_request(items, BATCH_LIMIT)?;
        self.signer.answer(items, request)
    }
}

impl fmt::Debug for RsaKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RsaKey").field("bits", &self.bits).finish_non_exhaustive()
    }
}

/// A [`PrivateKey`] of any size.
trait Signer: Send + Sync {
    fn secret(&self) -> Zeroizing<Vec<u8>>;
    fn prove(&self) -> Result<Vec<u8>, Error>;
    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error>;
    fn answer(&self, items: usize, request: &[u8]) -> Result<Vec<u8>, Error>;
}

impl<const HALF: usize, const FULL: usize> Signer for PrivateKey<HALF, FULL> {
    fn secret(&self) -> Zeroizing<Vec<u8>> {
        self.encode()
    }

    fn prove(&self) -> Result<Vec<u8>, Error> {
        Ok(self.public.encode(&self.sign(&self.public.challenges())?))
    }

    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error> {
        Ok(self.public.finalize(items, &self.sign(&self.public.hash_items(items))?))
    }

    fn answer(&self, items: usize, request: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(modular::encode(&self.sign(&self.public.read(request, items)?)?))
    }
}

fn open<const HALF: usize, const FULL: usize>(
    secret: &[u8],
    backend: Backend,
) -> Result<Box<dyn Signer>, Error> {
    Ok(Box::new(PrivateKey::<HALF, FULL>::decode(secret, backend)?))
}
