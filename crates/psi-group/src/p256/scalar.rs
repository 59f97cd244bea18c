//! Integers modulo the order of P-256.

use p256::{
    Scalar,
    elliptic_curve::{PrimeField, array::Array, consts::U48, ops::Reduce},
};

impl crate::Scalar for Scalar {
    type Factor = crate::residue::P256;

    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;
    const ENCODED_LEN: usize = 32;
    const UNIFORM_LEN: usize = 48;

    fn from_uniform(bytes: &[u8]) -> Self {
        Self::reduce(&Array::<u8, U48>(bytes.try_into().expect("48 bytes")))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_repr());
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::from_repr(bytes.try_into().ok()?).into()
    }

    fn invert(&self) -> Self {
        Self::invert(self).unwrap_or(Self::ZERO)
    }
}
