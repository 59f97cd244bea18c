//! The private operation, by the Chinese remainder theorem.

use crypto_primes::{
    Flavor,
    hazmat::{SetBits, SmallFactorsSieveFactory},
};
use psi_group::modular::{self, Backend, Modulus, Residues, Uint};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use super::{EXPONENT, public::PublicKey};
use crate::Error;

const NOT_A_KEY: Error = Error::InvalidKey("the secret is not two RSA primes of this size");

/// Two primes of `HALF` limbs, and their product of `FULL` limbs.
pub(super) struct PrivateKey<const HALF: usize, const FULL: usize> {
    pub(super) public: PublicKey<FULL>,
    p: Factor<HALF>,
    q: Factor<HALF>,
    /// `1/q` modulo `p`.
    q_inverse: Zeroizing<Uint<HALF>>,
}

impl<const HALF: usize, const FULL: usize> PrivateKey<HALF, FULL> {
    /// Reads the two primes. A composite passes here and fails the first signature.
    pub(super) fn decode(secret: &[u8], backend: Backend) -> Result<Self, Error> {
        if secret.len() != Uint::<FULL>::BYTES {
            return Err(NOT_A_KEY);
        }
        let (p, q) = secret.split_at(Uint::<HALF>::BYTES);
        let (p, q) = Factor::new(p, backend).zip(Factor::new(q, backend)).ok_or(NOT_A_KEY)?;
        let q_inverse = q.prime.value().invert_odd_mod(p.prime.value()).into_option();
        let q_inverse = Zeroizing::new(q_inverse.ok_or(NOT_A_KEY)?);
        let modulus = p.prime.value().as_ref().resize::<FULL>().wrapping_mul(q.prime.value());
        Ok(Self { public: PublicKey::new(modulus, backend)?, p, q, q_inverse })
    }

    pub(super) fn encode(&self) -> Zeroizing<Vec<u8>> {
        let primes = Zeroizing::new([&self.p, &self.q].map(|factor| factor.prime.value().get()));
        Zeroizing::new(modular::encode(&*primes))
    }

    /// The `e`th roots, checked.
    pub(super) fn sign(&self, values: &[Uint<FULL>]) -> Result<Residues<FULL>, Error> {
        let (mod_p, mod_q) = (self.p.roots(values), self.q.roots(values));
        let roots = mod_p.iter().zip(mod_q.iter()).map(|(mod_p, mod_q)| self.combine(mod_p, mod_q));
        let roots: Residues<FULL> = Zeroizing::new(roots.collect());
        bool::from(self.public.verify(&roots, values)).then_some(roots).ok_or(Error::Fault)
    }

    /// Garner's formula: the number with these two remainders.
    fn combine(&self, mod_p: &Uint<HALF>, mod_q: &Uint<HALF>) -> Uint<FULL> {
        let p = self.p.prime.value().as_nz_ref();
        let multiple = self.p.prime.mul(&mod_p.sub_mod(&mod_q.rem(p), p), &self.q_inverse);
        multiple.resize::<FULL>().wrapping_mul(self.q.prime.value()).wrapping_add(&mod_q.resize())
    }
}

/// A fresh secret, as [`PrivateKey::decode`] reads it.
pub(super) fn generate<const HALF: usize>(rng: &mut dyn CryptoRng) -> Zeroizing<Vec<u8>> {
    let primes = Zeroizing::new([(); 2].map(|()| random_prime::<HALF>(rng)));
    Zeroizing::new(modular::encode(&*primes))
}

/// A prime and the private exponent modulo one less than it.
struct Factor<const HALF: usize> {
    prime: Modulus<HALF>,
    exponent: Zeroizing<Uint<HALF>>,
}

impl<const HALF: usize> Factor<HALF> {
    fn new(bytes: &[u8], backend: Backend) -> Option<Self> {
        let prime = Modulus::new(Uint::from_be_slice(bytes))?.on(backend);
        let exponent = Zeroizing::new(private_exponent(prime.value())?);
        Some(Self { prime, exponent })
    }

    /// The `e`th roots modulo this prime.
    fn roots<const FULL: usize>(&self, values: &[Uint<FULL>]) -> Residues<HALF> {
        let reduced = values.iter().map(|value| value.rem(self.prime.value().as_nz_ref()));
        self.prime.pow(&Zeroizing::new(reduced.collect::<Vec<_>>()), &self.exponent)
    }
}

/// `1/e` modulo `prime - 1`, if there is one.
fn private_exponent<const HALF: usize>(prime: &Uint<HALF>) -> Option<Uint<HALF>> {
    let order = prime.wrapping_sub(&Uint::ONE).to_nz().into_option()?;
    Uint::from_u32(EXPONENT).invert_mod(&order).into_option()
}

/// A prime that suits `e`. Its two top bits are set, so that a product of two has full length.
fn random_prime<const HALF: usize>(rng: &mut dyn CryptoRng) -> Uint<HALF> {
    let suits = |_: &mut _, candidate: &Uint<HALF>| {
        crypto_primes::is_prime(Flavor::Any, candidate) && private_exponent(candidate).is_some()
    };
    SmallFactorsSieveFactory::new(Flavor::Any, Uint::<HALF>::BITS, SetBits::TwoMsb)
        .and_then(|sieves| crypto_primes::sieve_and_find(rng, sieves, suits))
        .expect("the size fits its type")
        .expect("random sieves never run out")
}

#[cfg(test)]
mod tests {
    use psi_group::modular::{U1024, U2048};
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn a_faulty_half_never_leaves() {
        let secret = generate::<{ U1024::LIMBS }>(&mut StdRng::seed_from_u64(1));
        let mut key: PrivateKey<{ U1024::LIMBS }, { U2048::LIMBS }> =
            PrivateKey::decode(&secret, Backend::fastest()).unwrap();
        // The root of one survives a wrong exponent, so only the last result is wrong.
        let values = [U2048::ONE, U2048::ONE, U2048::from_u8(2)];
        assert!(key.sign(&values).is_ok());
        *key.q.exponent ^= U1024::from_u8(4);
        assert!(key.sign(&values[..2]).is_ok());
        assert_eq!(key.sign(&values).err(), Some(Error::Fault));
    }
}
