//! The public key, its proof, and the hashes that both roles share.

use std::num::NonZeroU32;

use psi_group::{
    SuiteHash, expand_message_xmd,
    modular::{self, Backend, Modulus, Residues, Uint},
};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use zeroize::Zeroizing;

use super::EXPONENT;
use crate::{Error, Output};

/// The roots in a proof. Unless `e` permutes the units, at most one unit in `e` has a root, so a
/// false proof passes with probability `e^-8`, which is below 2^-128.
const PROOF_ROOTS: usize = 8;

/// A modulus with a prime factor up to this bound is refused.
const SMALL_FACTOR_BOUND: usize = 1 << 16;

/// A modulus of full length.
#[derive(Clone, Debug)]
pub(super) struct PublicKey<const LIMBS: usize> {
    pub(super) modulus: Modulus<LIMBS>,
    /// The hash of the modulus.
    pub(super) fingerprint: [u8; 32],
}

impl<const LIMBS: usize> PublicKey<LIMBS> {
    /// Takes a modulus on trust, apart from its length.
    pub(super) fn new(value: Uint<LIMBS>, backend: Backend) -> Result<Self, Error> {
        if value.leading_zeros() != 0 {
            return Err(Error::InvalidKey("the RSA modulus is shorter than its stated size"));
        }
        let modulus = Modulus::new(value).ok_or(Error::InvalidKey("the RSA modulus is even"))?;
        let fingerprint = Sha256::digest(value.to_be_bytes()).into();
        Ok(Self { modulus: modulus.on(backend), fingerprint })
    }

    /// Reads a server's modulus and checks it and its proof.
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() != (1 + PROOF_ROOTS) * Modulus::<LIMBS>::BYTES {
            return Err(Error::InvalidKey("the RSA public key does not have its stated size"));
        }
        let (modulus, proof) = bytes.split_at(Modulus::<LIMBS>::BYTES);
        let key = Self::new(Uint::from_be_slice(modulus), Backend::fastest())?;
        if has_small_factor(key.modulus.value()) {
            return Err(Error::InvalidKey("the RSA modulus has a small factor"));
        }
        let challenges = key.challenges();
        let proves = |roots: Residues<LIMBS>| {
            (key.verify(&roots, &challenges) & key.modulus.all_invertible(&challenges)).into()
        };
        if !key.modulus.decode(proof).is_some_and(proves) {
            return Err(Error::InvalidKey("the proof that the RSA key is a permutation fails"));
        }
        Ok(key)
    }

    /// The modulus, then the signatures of the [`challenges`](Self::challenges).
    pub(super) fn encode(&self, proof: &[Uint<LIMBS>]) -> Vec<u8> {
        modular::encode(&[&[self.modulus.value().get()], proof].concat())
    }

    /// The numbers whose roots prove the key.
    pub(super) fn challenges(&self) -> Residues<LIMBS> {
        let counters: [u8; PROOF_ROOTS] = std::array::from_fn(|index| index as u8);
        self.full_domain_hash(&counters.chunks(1).collect::<Vec<_>>(), b"Challenge-")
    }

    /// Whether each signature is the root of its value.
    pub(super) fn verify(&self, signatures: &[Uint<LIMBS>], values: &[Uint<LIMBS>]) -> Choice {
        self.modulus.pow_public(signatures, EXPONENT).ct_eq(values)
    }

    /// The inner hash.
    pub(super) fn hash_items(&self, items: &[&[u8]]) -> Residues<LIMBS> {
        self.full_domain_hash(items, b"HashToModulus-")
    }

    /// The outer hash, of each signature and its item.
    pub(super) fn finalize(&self, items: &[&[u8]], signatures: &[Uint<LIMBS>]) -> Vec<Output> {
        let signatures = Zeroizing::new(modular::encode(signatures));
        let len = Modulus::<LIMBS>::BYTES;
        let digests = Sha256::digest_each(&self.tag(b"Finalize-"), items.len(), &mut |i, input| {
            input.reserve(len + items[i].len());
            input.extend_from_slice(&signatures[i * len..][..len]);
            input.extend_from_slice(items[i]);
        });
        digests.as_chunks().0.iter().copied().map(Output::from_hash).collect()
    }

    /// Reads exactly `count` numbers that the peer sent.
    pub(super) fn read(&self, message: &[u8], count: usize) -> Result<Residues<LIMBS>, Error> {
        Error::expect_length(message, count * Modulus::<LIMBS>::BYTES)?;
        self.modulus.decode(message).ok_or(Error::Violation("it sent an RSA value out of range"))
    }

    /// Reduces uniform bytes to uniform numbers.
    pub(super) fn reduce_each(&self, uniform: &[u8]) -> Residues<LIMBS> {
        let chunks = uniform.chunks_exact(Modulus::<LIMBS>::UNIFORM_BYTES);
        Zeroizing::new(chunks.map(|bytes| self.modulus.reduce(bytes)).collect())
    }

    fn full_domain_hash(&self, messages: &[&[u8]], purpose: &[u8]) -> Residues<LIMBS> {
        let len = Modulus::<LIMBS>::UNIFORM_BYTES;
        self.reduce_each(&expand_message_xmd::<Sha256>(messages, &self.tag(purpose), len))
    }

    /// A domain separation tag for one purpose and one key.
    fn tag(&self, purpose: &[u8]) -> Vec<u8> {
        [purpose, b"PSI-RSA-V1-", &self.fingerprint].concat()
    }
}

/// Trial division of an odd number, by the sieve of Eratosthenes.
fn has_small_factor<const LIMBS: usize>(value: &Uint<LIMBS>) -> bool {
    let mut composite = vec![false; SMALL_FACTOR_BOUND];
    (3..SMALL_FACTOR_BOUND).step_by(2).any(|candidate| {
        if composite[candidate] {
            return false;
        }
        composite.iter_mut().step_by(candidate).for_each(|multiple| *multiple = true);
        let prime = NonZeroU32::new(candidate as u32).expect("at least three");
        value.rem_limb(prime.into()).0 == 0
    })
}
