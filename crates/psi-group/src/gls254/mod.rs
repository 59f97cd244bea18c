//! GLS-254, a binary curve with an endomorphism.

mod encoding;
mod field;
mod mul;
mod point;
mod portable;
mod scalar;
mod subfield;
#[cfg(test)]
mod tests;
mod vector;

use std::sync::LazyLock;

use self::{portable::Portable, scalar::Scalar, vector::Vector};
use crate::{
    curve::{Backend, Curve},
    lanes::carryless::{self, Carryless, OnCarryless},
};

/// GLS-254 with SHA-256: the fastest group, on the curve that Resende and Aranha use.
///
/// The group of prime order, its 32-byte encoding and the map to it are Pornin's (IACR ePrint
/// 2023/1688), as in the crrl crate. A message hashes to the sum of two maps, each of 32 bytes from
/// `expand_message_xmd`.
///
/// The order is about 2^253, and with the endomorphism a generic attack takes about 2^126 steps.
/// The curve is over GF(2^254), and no standard covers it or this suite.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gls254;

impl Curve for Gls254 {
    type Residue = Scalar;

    const SUITE: &'static str = "GLS254-SHA256";
    const POINT_LEN: usize = 32;
    const MAP_LEN: usize = 32;

    fn chosen() -> &'static dyn Backend<Scalar> {
        static CHOSEN: LazyLock<Box<dyn Backend<Scalar>>> =
            LazyLock::new(|| vector_backends().into_iter().next().unwrap_or(Box::new(Portable)));
        &**CHOSEN
    }
}

/// The back ends on lanes that this process may use, fastest first.
fn vector_backends() -> Vec<Box<dyn Backend<Scalar>>> {
    struct Found(Vec<Box<dyn Backend<Scalar>>>);

    impl OnCarryless for Found {
        fn run<L: Carryless>(&mut self) {
            self.0.push(Vector::<L>::boxed());
        }
    }

    let mut found = Found(Vec::new());
    carryless::with_each(&mut found);
    found.0
}

/// Little-endian words, then zeros.
fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let words = bytes.as_chunks().0;
    std::array::from_fn(|i| words.get(i).map_or(0, |word| u64::from_le_bytes(*word)))
}
