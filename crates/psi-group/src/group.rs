//! The interface that every protocol is written against.

use std::fmt::Debug;

use crate::{Scalar, SuiteHash, expand_message_xmd};

/// A group of prime order in which Diffie-Hellman is hard, written additively.
///
/// An operation takes constant time in its scalars and elements unless its name says otherwise.
/// Those that pair up two arguments panic if their lengths differ.
pub trait Group: Copy + Debug + Default + Send + Sync + 'static {
    /// An integer modulo the group's order.
    type Scalar: Scalar;
    /// A sequence of elements, in whatever layout the back end computes on.
    type Batch: Clone + Debug + Send + Sync + 'static;
    /// The suite's hash function.
    type Hash: SuiteHash;

    /// The suite's identifier in the manner of RFC 9497, such as `ristretto255-SHA512`.
    const IDENTIFIER: &'static str;
    /// The nominal security level.
    const SECURITY_BITS: u32;
    /// The bytes of an encoded element.
    const ELEMENT_LEN: usize;

    /// The name of the back end that large batches run on in this process.
    fn backend() -> &'static str;

    /// The number of elements in a batch.
    fn len(batch: &Self::Batch) -> usize;

    /// Hashes each message to an element of unknown logarithm, under a tag of at most 255 bytes.
    fn hash_to_group(messages: &[&[u8]], dst: &[u8]) -> Self::Batch;

    /// Hashes each message to a scalar, under a tag of at most 255 bytes.
    fn hash_to_scalars(messages: &[&[u8]], dst: &[u8]) -> Vec<Self::Scalar> {
        let len = Self::Scalar::UNIFORM_LEN;
        let uniform = expand_message_xmd::<Self::Hash>(messages, dst, len);
        uniform.chunks_exact(len).map(Self::Scalar::from_uniform).collect()
    }

    /// `count` copies of the first element of a non-empty batch.
    fn repeat(batch: &Self::Batch, count: usize) -> Self::Batch;

    /// `a[i] + b[i]`.
    fn add(a: &Self::Batch, b: &Self::Batch) -> Self::Batch;

    /// `a[i] - b[i]`.
    fn sub(a: &Self::Batch, b: &Self::Batch) -> Self::Batch;

    /// `scalar * batch[i]`.
    fn mul(batch: &Self::Batch, scalar: &Self::Scalar) -> Self::Batch;

    /// `scalars[i] * batch[i]`.
    fn mul_each(batch: &Self::Batch, scalars: &[Self::Scalar]) -> Self::Batch;

    /// `scalars[i]` times the generator.
    fn mul_base(scalars: &[Self::Scalar]) -> Self::Batch;

    /// The sum of `scalars[i] * batch[i]`, as a batch of one. For public values only.
    fn vartime_multiscalar_mul(batch: &Self::Batch, scalars: &[Self::Scalar]) -> Self::Batch;

    /// The elements back to back, [`ELEMENT_LEN`](Self::ELEMENT_LEN) bytes each.
    ///
    /// The identity gets an encoding of that length too, which [`decode`](Self::decode) refuses.
    fn encode(batch: &Self::Batch) -> Vec<u8>;

    /// Reads elements back to back. Each must be canonical, in the group and not the identity.
    fn decode(bytes: &[u8]) -> Result<Self::Batch, InvalidElement>;

    /// [`mul`](Self::mul), then [`encode`](Self::encode); faster than the two in some groups.
    fn mul_encode(batch: &Self::Batch, scalar: &Self::Scalar) -> Vec<u8> {
        Self::encode(&Self::mul(batch, scalar))
    }

    /// [`mul_each`](Self::mul_each), then [`encode`](Self::encode); likewise faster.
    fn mul_each_encode(batch: &Self::Batch, scalars: &[Self::Scalar]) -> Vec<u8> {
        Self::encode(&Self::mul_each(batch, scalars))
    }

    /// [`mul_base`](Self::mul_base), then [`encode`](Self::encode); likewise faster.
    fn mul_base_encode(scalars: &[Self::Scalar]) -> Vec<u8> {
        Self::encode(&Self::mul_base(scalars))
    }
}

/// Bytes are not a whole number of canonical encodings of elements other than the identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid group element; check that both sides use the same group")]
pub struct InvalidElement;
