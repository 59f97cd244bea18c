//! ristretto255 (RFC 9496).

use curve25519_dalek::{
    RistrettoPoint, Scalar,
    ristretto::CompressedRistretto,
    traits::{IsIdentity, VartimeMultiscalarMul},
};
use subtle::{Choice, ConditionallySelectable};

use crate::{Group, InvalidElement, expand_message_xmd};

/// ristretto255 with SHA-512, the default suite of RFC 9497.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ristretto255;

/// Elements of [`Ristretto255`].
#[derive(Clone, Debug)]
pub struct Batch(Vec<RistrettoPoint>);

impl Group for Ristretto255 {
    type Scalar = Scalar;
    type Batch = Batch;
    type Hash = sha2::Sha512;

    const IDENTIFIER: &'static str = "ristretto255-SHA512";
    const SECURITY_BITS: u32 = 128;
    const ELEMENT_LEN: usize = 32;

    fn backend() -> &'static str {
        "portable"
    }

    fn len(batch: &Batch) -> usize {
        batch.0.len()
    }

    fn hash_to_group(messages: &[&[u8]], dst: &[u8]) -> Batch {
        let uniform = expand_message_xmd::<Self::Hash>(messages, dst, 64);
        Batch(uniform.as_chunks().0.iter().map(RistrettoPoint::from_uniform_bytes).collect())
    }

    fn repeat(batch: &Batch, count: usize) -> Batch {
        Batch(vec![batch.0[0]; count])
    }

    fn add(a: &Batch, b: &Batch) -> Batch {
        assert_eq!(a.0.len(), b.0.len());
        Batch(a.0.iter().zip(&b.0).map(|(a, b)| a + b).collect())
    }

    fn sub(a: &Batch, b: &Batch) -> Batch {
        assert_eq!(a.0.len(), b.0.len());
        Batch(a.0.iter().zip(&b.0).map(|(a, b)| a - b).collect())
    }

    fn select(a: &Batch, b: &Batch, choices: &[Choice]) -> Batch {
        assert!(a.0.len() == choices.len() && b.0.len() == choices.len());
        let triples = a.0.iter().zip(&b.0).zip(choices);
        Batch(triples.map(|((a, b), c)| RistrettoPoint::conditional_select(a, b, *c)).collect())
    }

    fn mul(batch: &Batch, scalar: &Scalar) -> Batch {
        Batch(batch.0.iter().map(|point| point * scalar).collect())
    }

    fn mul_each(batch: &Batch, scalars: &[Scalar]) -> Batch {
        assert_eq!(batch.0.len(), scalars.len());
        Batch(batch.0.iter().zip(scalars).map(|(point, scalar)| point * scalar).collect())
    }

    fn mul_base(scalars: &[Scalar]) -> Batch {
        Batch(scalars.iter().map(RistrettoPoint::mul_base).collect())
    }

    fn vartime_multiscalar_mul(batch: &Batch, scalars: &[Scalar]) -> Batch {
        Batch(vec![RistrettoPoint::vartime_multiscalar_mul(scalars, &batch.0)])
    }

    fn encode(batch: &Batch) -> Vec<u8> {
        batch.0.iter().flat_map(|point| point.compress().0).collect()
    }

    fn decode(bytes: &[u8]) -> Result<Batch, InvalidElement> {
        let (encodings, []) = bytes.as_chunks() else { return Err(InvalidElement) };
        let decode = |bytes| CompressedRistretto(bytes).decompress().filter(|p| !p.is_identity());
        encodings.iter().copied().map(decode).collect::<Option<_>>().map(Batch).ok_or(InvalidElement)
    }
}

impl crate::Scalar for Scalar {
    type Factor = crate::residue::Ristretto255;

    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;
    const ENCODED_LEN: usize = 32;
    const UNIFORM_LEN: usize = 64;

    fn from_uniform(bytes: &[u8]) -> Self {
        Self::from_bytes_mod_order_wide(bytes.try_into().expect("64 bytes"))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::from_canonical_bytes(bytes.try_into().ok()?).into()
    }

    fn invert(&self) -> Self {
        Self::invert(self)
    }
}
