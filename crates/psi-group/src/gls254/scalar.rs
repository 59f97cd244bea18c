//! Integers modulo the order of GLS-254.

use std::{
    fmt,
    ops::{Add, Mul, Sub},
};

use crrl::gls254::Scalar as Residue;
use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};
use zeroize::DefaultIsZeroes;

/// An integer modulo `r = 2^253 + 83877821160623817322862211711964450037`.
#[derive(Clone, Copy)]
pub struct Scalar(pub(super) Residue);

impl crate::Scalar for Scalar {
    type Factor = Self;

    const ZERO: Self = Self(Residue::ZERO);
    const ONE: Self = Self(Residue::ONE);
    const ENCODED_LEN: usize = 32;
    /// Over 128 bits more than the order has.
    const UNIFORM_LEN: usize = 48;

    fn from_uniform(bytes: &[u8]) -> Self {
        assert_eq!(bytes.len(), Self::UNIFORM_LEN);
        Self(Residue::decode_reduce(bytes))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0.encode());
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Residue::decode(bytes).map(Self)
    }

    fn invert(&self) -> Self {
        Self(Residue::ONE / self.0)
    }
}

impl Add for Scalar {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Scalar {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul for Scalar {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}

impl ConditionallySelectable for Scalar {
    fn conditional_select(a: &Self, b: &Self, choice: Choice) -> Self {
        Self(Residue::select(&a.0, &b.0, u32::from(choice.unwrap_u8()).wrapping_neg()))
    }
}

impl ConstantTimeEq for Scalar {
    fn ct_eq(&self, other: &Self) -> Choice {
        Choice::from(self.0.equals(other.0) as u8 & 1)
    }
}

impl Default for Scalar {
    fn default() -> Self {
        Self(Residue::ZERO)
    }
}

impl DefaultIsZeroes for Scalar {}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scalar(..)")
    }
}
