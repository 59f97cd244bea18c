//! NIST P-256.

mod field;
mod lift;
mod limbs;
mod mul;
mod point;
mod portable;
mod row;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

use std::sync::LazyLock;

use p256::Scalar;

use self::{portable::Portable, vector::Vector};
use crate::{
    curve::{Backend, Curve},
    lanes::{self, Madd52, Mul32, OnMadd52, OnMul32},
};

/// P-256 with SHA-256: the suite `P256-SHA256` of RFC 9497.
///
/// Elements are compressed points of 33 bytes, and messages hash by `P256_XMD:SHA-256_SSWU_RO_` of
/// RFC 9380.
#[derive(Clone, Copy, Debug, Default)]
pub struct P256;

impl Curve for P256 {
    type Residue = Scalar;

    const SUITE: &'static str = "P256-SHA256";
    const POINT_LEN: usize = 33;
    const MAP_LEN: usize = 48;

    fn chosen() -> &'static dyn Backend<Scalar> {
        static CHOSEN: LazyLock<Box<dyn Backend<Scalar>>> =
            LazyLock::new(|| vector_backends().next().unwrap_or(Box::new(Portable)));
        &**CHOSEN
    }
}

/// The back ends on lanes that this process may use, fastest first.
fn vector_backends() -> impl Iterator<Item = Box<dyn Backend<Scalar>>> {
    lanes::with_madd52(Boxed).into_iter().chain(lanes::with_mul32(Boxed))
}

struct Boxed;

impl OnMadd52 for Boxed {
    type Output = Box<dyn Backend<Scalar>>;

    fn run<L: Madd52>(self) -> Self::Output {
        Vector::<L, 5>::boxed()
    }
}

impl OnMul32 for Boxed {
    type Output = Box<dyn Backend<Scalar>>;

    fn run<L: Mul32>(self) -> Self::Output {
        Vector::<L, 9>::boxed()
    }
}
