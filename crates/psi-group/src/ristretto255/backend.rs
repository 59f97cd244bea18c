//! What a back end provides, and which one takes a batch.

use std::{
    any::Any,
    sync::{Arc, LazyLock},
};

use super::{fma::FmaMultiplier, library::Library, madd52::Madd52Multiplier, vector::Vector};
use crate::lanes::{self, Fma, Madd52, OnFma, OnMadd52};

/// A scalar's canonical little-endian encoding.
pub(super) type ScalarBytes = [u8; 32];

/// Makes batches.
pub(super) trait Backend: Send + Sync {
    fn name(&self) -> &'static str;
    fn map_uniform(&self, strings: &[[u8; 64]]) -> Arc<dyn Elements>;
    /// Accepts the identity.
    fn decode(&self, encodings: &[[u8; 32]]) -> Option<Arc<dyn Elements>>;
    /// Takes a valid encoding.
    fn repeat(&self, encoding: [u8; 32], count: usize) -> Arc<dyn Elements>;
    fn mul_base(&self, scalars: &[ScalarBytes]) -> Arc<dyn Elements>;
}

/// A batch in one back end's layout. Arguments have its length and come from the same back end.
pub(super) trait Elements: Any + Send + Sync {
    fn len(&self) -> usize;
    fn add(&self, other: &dyn Elements) -> Arc<dyn Elements>;
    fn neg(&self) -> Arc<dyn Elements>;
    fn mul_each(&self, scalars: &[ScalarBytes]) -> Arc<dyn Elements>;
    fn vartime_multiscalar_mul(&self, scalars: &[ScalarBytes]) -> curve25519_dalek::RistrettoPoint;
    /// The encodings of the first `count` elements.
    fn encode(&self, count: usize) -> Vec<u8>;
    /// The encodings of twice each element, which cost far less than those of the elements.
    fn double_and_encode(&self) -> Vec<u8>;
}

impl dyn Elements {
    pub(super) fn downcast<T: Elements>(&self) -> &T {
        (self as &dyn Any).downcast_ref().expect("batches of one length share a back end")
    }
}

/// The back end for batches of this length. A mostly empty vector is slower than the library.
pub(super) fn for_len(len: usize) -> &'static dyn Backend {
    static WIDEST: LazyLock<Option<Box<dyn Backend>>> =
        LazyLock::new(|| lanes::with_madd52(Choose).or_else(|| lanes::with_fma(Choose)));
    WIDEST.as_deref().filter(|_| len > 2).unwrap_or(&Library)
}

/// Gives the back end for some lanes.
pub(super) struct Choose;

impl OnMadd52 for Choose {
    type Output = Box<dyn Backend>;

    fn run<L: Madd52>(self) -> Self::Output {
        Box::new(Vector::<Madd52Multiplier<L>>::new())
    }
}

impl OnFma for Choose {
    type Output = Box<dyn Backend>;

    fn run<L: Fma>(self) -> Self::Output {
        Box::new(Vector::<FmaMultiplier<L>>::new())
    }
}
