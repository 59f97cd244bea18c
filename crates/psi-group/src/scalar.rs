//! Integers modulo a group's order.

use std::ops::{Add, Mul, Sub};

use rand_core::CryptoRng;
use subtle::{ConditionallySelectable, ConstantTimeEq};
use zeroize::{Zeroize, Zeroizing};

/// An integer modulo a group's order. All arithmetic takes constant time.
///
/// Scalars are `Copy`, so whoever keeps a secret one wraps it in [`Zeroizing`].
pub trait Scalar:
    Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + ConditionallySelectable
    + ConstantTimeEq
    + Zeroize
    + Send
    + Sync
    + 'static
{
    /// The same integers with the same encoding, in the form in which long products are fastest.
    type Factor: Scalar;

    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The bytes of an encoded scalar.
    const ENCODED_LEN: usize;
    /// The uniform bytes that reduce to a scalar with negligible bias.
    const UNIFORM_LEN: usize;

    /// Reduces exactly [`UNIFORM_LEN`](Self::UNIFORM_LEN) bytes, in the suite's byte order.
    fn from_uniform(bytes: &[u8]) -> Self;

    /// Appends the [`ENCODED_LEN`](Self::ENCODED_LEN) bytes of the encoding.
    fn encode(&self, out: &mut Vec<u8>);

    /// Reads a canonical encoding; `None` for any other bytes or length.
    fn decode(bytes: &[u8]) -> Option<Self>;

    /// The inverse of a non-zero scalar.
    fn invert(&self) -> Self;

    /// [`from_uniform`](Self::from_uniform) of each [`UNIFORM_LEN`](Self::UNIFORM_LEN) bytes,
    /// with one in place of zero.
    fn nonzero_from_uniform(bytes: &[u8]) -> Zeroizing<Vec<Self>> {
        assert!(bytes.len().is_multiple_of(Self::UNIFORM_LEN));
        let reduced = bytes.chunks(Self::UNIFORM_LEN).map(Self::from_uniform);
        let nonzero =
            reduced.map(|x| Self::conditional_select(&x, &Self::ONE, x.ct_eq(&Self::ZERO)));
        Zeroizing::new(nonzero.collect())
    }

    /// A uniform non-zero scalar.
    fn random(rng: &mut dyn CryptoRng) -> Self {
        Self::random_batch(1, rng)[0]
    }

    /// Independent uniform non-zero scalars.
    fn random_batch(count: usize, rng: &mut dyn CryptoRng) -> Zeroizing<Vec<Self>> {
        let mut bytes = Zeroizing::new(vec![0; count * Self::UNIFORM_LEN]);
        rng.fill_bytes(&mut bytes);
        Self::nonzero_from_uniform(&bytes)
    }

    /// Inverts non-zero scalars in place, with one inversion in all (Montgomery's trick).
    fn invert_batch(scalars: &mut [Self]) {
        let mut prefixes = Zeroizing::new(Vec::with_capacity(scalars.len()));
        let mut running = Zeroizing::new(Self::ONE);
        for scalar in scalars.iter() {
            prefixes.push(*running);
            *running = *running * *scalar;
        }
        *running = running.invert();
        for (scalar, prefix) in scalars.iter_mut().zip(prefixes.iter()).rev() {
            (*scalar, *running) = (*running * *prefix, *running * *scalar);
        }
    }
}
