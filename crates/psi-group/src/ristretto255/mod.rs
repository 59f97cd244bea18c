//! ristretto255 (RFC 9496).
//!
//! From the bottom up: `madd52` and `fma` multiply field elements on integer and floating-point
//! lanes, and `field`, `powers`, `edwards`, `multiply` and `encoding` are written once over either.
//! `vector` makes a back end of them, `library` makes one of curve25519-dalek, and `backend` picks.

mod backend;
mod constants;
mod edwards;
mod encoding;
mod field;
mod fma;
mod library;
mod madd52;
mod multiply;
mod powers;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

use std::{fmt, sync::Arc};

use curve25519_dalek::Scalar;
use zeroize::Zeroizing;

use self::backend::{Elements, ScalarBytes};
use crate::{Group, InvalidElement, expand_message_xmd};

/// ristretto255 with SHA-512, the default suite of RFC 9497.
///
/// Batches of three or more run on eight AVX-512 IFMA lanes, four AVX2 lanes or two NEON lanes
/// where the processor has them. Everything else runs on curve25519-dalek.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ristretto255;

/// Elements of [`Ristretto255`].
#[derive(Clone)]
pub struct Batch(Arc<dyn Elements>);

impl Group for Ristretto255 {
    type Scalar = Scalar;
    type Batch = Batch;
    type Hash = sha2::Sha512;

    const IDENTIFIER: &'static str = "ristretto255-SHA512";
    const SECURITY_BITS: u32 = 128;
    const ELEMENT_LEN: usize = 32;

    fn backend() -> &'static str {
        backend::for_len(usize::MAX).name()
    }

    fn len(batch: &Batch) -> usize {
        batch.0.len()
    }

    fn hash_to_group(messages: &[&[u8]], dst: &[u8]) -> Batch {
        let uniform = expand_message_xmd::<Self::Hash>(messages, dst, 64);
        Batch(backend::for_len(messages.len()).map_uniform(uniform.as_chunks().0))
    }

    fn repeat(batch: &Batch, count: usize) -> Batch {
        Batch(backend::for_len(count).repeat(batch.0.encode(1).as_chunks().0[0], count))
    }

    fn add(a: &Batch, b: &Batch) -> Batch {
        assert_eq!(a.0.len(), b.0.len());
        Batch(a.0.add(&*b.0))
    }

    fn sub(a: &Batch, b: &Batch) -> Batch {
        Self::add(a, &Batch(b.0.neg()))
    }

    fn mul(batch: &Batch, scalar: &Scalar) -> Batch {
        Batch(batch.0.mul_each(&Zeroizing::new(vec![scalar.to_bytes(); batch.0.len()])))
    }

    fn mul_each(batch: &Batch, scalars: &[Scalar]) -> Batch {
        assert_eq!(batch.0.len(), scalars.len());
        Batch(batch.0.mul_each(&to_bytes(scalars)))
    }

    fn mul_base(scalars: &[Scalar]) -> Batch {
        Batch(backend::for_len(scalars.len()).mul_base(&to_bytes(scalars)))
    }

    fn vartime_multiscalar_mul(batch: &Batch, scalars: &[Scalar]) -> Batch {
        assert_eq!(batch.0.len(), scalars.len());
        Batch(library::collect([batch.0.vartime_multiscalar_mul(&to_bytes(scalars))]))
    }

    fn encode(batch: &Batch) -> Vec<u8> {
        batch.0.encode(batch.0.len())
    }

    fn decode(bytes: &[u8]) -> Result<Batch, InvalidElement> {
        match bytes.as_chunks() {
            (encodings, []) if !encodings.contains(&[0; 32]) => {
                backend::for_len(encodings.len()).decode(encodings).map(Batch).ok_or(InvalidElement)
            }
            _ => Err(InvalidElement),
        }
    }

    fn mul_encode(batch: &Batch, scalar: &Scalar) -> Vec<u8> {
        Self::mul(batch, &Zeroizing::new(scalar.div_by_2())).0.double_and_encode()
    }

    fn mul_each_encode(batch: &Batch, scalars: &[Scalar]) -> Vec<u8> {
        Self::mul_each(batch, &halve(scalars)).0.double_and_encode()
    }

    fn mul_base_encode(scalars: &[Scalar]) -> Vec<u8> {
        Self::mul_base(&halve(scalars)).0.double_and_encode()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.0.len()).finish_non_exhaustive()
    }
}

fn to_bytes(scalars: &[Scalar]) -> Zeroizing<Vec<ScalarBytes>> {
    Zeroizing::new(scalars.iter().map(Scalar::to_bytes).collect())
}

fn halve(scalars: &[Scalar]) -> Zeroizing<Vec<Scalar>> {
    Zeroizing::new(scalars.iter().map(Scalar::div_by_2).collect())
}
