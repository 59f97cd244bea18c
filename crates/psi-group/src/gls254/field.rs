//! GF(2^254), as GF(2^127) extended by `u^2 = u + 1`.

use std::ops::{Add, Mul};

use super::subfield::Subfield;
use crate::{
    curve::{self, Field},
    lanes::{carryless::Carryless, kernel},
};

/// `self.0 + self.1 * u` in each lane.
#[derive(Clone, Copy)]
pub(super) struct Fe<L>(pub(super) Subfield<L>, pub(super) Subfield<L>);

impl<L: Carryless> Fe<L> {
    /// The polynomial in `z` with these coefficients.
    #[inline(always)]
    pub(super) fn small(coefficients: u64) -> Self {
        Self(Subfield::small(L::splat(coefficients)), Subfield::small(L::splat(0)))
    }

    /// The curve's constant `a = u`.
    #[inline(always)]
    pub(super) fn a() -> Self {
        Self::small(1).times_u()
    }

    /// The curve's constant `b = 1 + z^54`.
    #[inline(always)]
    pub(super) fn b() -> Self {
        Self::small(1).times_b()
    }

    #[inline(always)]
    pub(super) fn from_words(words: [L; 4]) -> Self {
        Self(Subfield { low: words[0], high: words[1] }, Subfield { low: words[2], high: words[3] })
    }

    #[inline(always)]
    pub(super) fn words(self) -> [L; 4] {
        [self.0.low, self.0.high, self.1.low, self.1.high]
    }

    #[inline(always)]
    pub(super) fn canonical(self) -> Self {
        Self(self.0.canonical(), self.1.canonical())
    }

    #[inline(always)]
    pub(super) fn square(self) -> Self {
        Self((self.0 + self.1).square(), self.1.square())
    }

    #[inline(always)]
    pub(super) fn sqrt(self) -> Self {
        Self((self.0 + self.1).sqrt(), self.1.sqrt())
    }

    #[inline(always)]
    pub(super) fn times_u(self) -> Self {
        Self(self.1, self.0 + self.1)
    }

    #[inline(always)]
    pub(super) fn times_u_squared(self) -> Self {
        Self(self.0 + self.1, self.0)
    }

    #[inline(always)]
    pub(super) fn times_b(self) -> Self {
        Self(self.0.times_binomial(54), self.1.times_binomial(54))
    }

    #[inline(always)]
    pub(super) fn times_sqrt_b(self) -> Self {
        Self(self.0.times_binomial(27), self.1.times_binomial(27))
    }

    #[inline(always)]
    pub(super) fn over_z_squared(self) -> Self {
        Self(self.0.over_z_squared(), self.1.over_z_squared())
    }

    /// The power `2^127`.
    #[inline(always)]
    pub(super) fn conjugate(self) -> Self {
        Self(self.0 + self.1, self.1)
    }

    /// The mask of the lanes whose trace is one.
    #[inline(always)]
    pub(super) fn trace(self) -> L {
        self.1.trace().is_odd()
    }

    /// One of the two solutions of `x^2 + x = self + trace(self) * u`.
    #[inline(always)]
    pub(super) fn solve_quadratic(self) -> Self {
        let mut x1 = self.1.half_trace();
        // Of the two candidates, take the one that leaves the other half solvable.
        x1.low = x1.low ^ x1.trace() ^ self.0.trace();
        Self((self.0 + x1.square()).half_trace(), x1)
    }

    /// The mask of the lanes that are zero.
    #[inline(always)]
    pub(super) fn is_zero(self) -> L {
        self.0.is_zero() & self.1.is_zero()
    }

    /// `set` in the lanes of the mask, and `clear` in the others.
    #[inline(always)]
    pub(super) fn select(mask: L, set: Self, clear: Self) -> Self {
        Self(Subfield::select(mask, set.0, clear.0), Subfield::select(mask, set.1, clear.1))
    }

    /// The inverses, with zero for zero: each conjugate over its norm, which is in the subfield.
    pub(super) fn inverses(mut values: Vec<Self>) -> Vec<Self> {
        let norm = |x: &Self| kernel!(L, x.0 * x.1 + (x.0 + x.1).square());
        let mut norms: Vec<_> = values.iter().map(norm).collect();
        curve::invert_each(&mut norms);
        kernel!(L, {
            for (value, &inverse) in values.iter_mut().zip(&norms) {
                *value = Self((value.0 + value.1) * inverse, value.1 * inverse);
            }
        });
        values
    }
}

impl<L: Carryless> Add for Fe<L> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<L: Carryless> Mul for Fe<L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let low = self.0.product(other.0);
        let constant = (low + self.1.product(other.1)).reduce();
        Self(constant, (low + (self.0 + self.1).product(other.0 + other.1)).reduce())
    }
}
