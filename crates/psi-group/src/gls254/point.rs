//! The group law, in the coordinates of Pornin (IACR ePrint 2022/1325 and 2023/1688).
//!
//! The curve is `y^2 + xy = x^3 + ax^2 + bx`. Its point `N = (0, 0)` has order two, and the group's
//! element `P` is the curve's point `P + N`, with `s = y + x^2 + ax + b` in place of `y`. Sums are
//! complete: no input is a special case.

use super::field::Fe;
use crate::lanes::{carryless::Carryless, kernel};

/// An element in each lane. The identity is `(0, b)`.
#[derive(Clone, Copy)]
pub(super) struct Affine<L> {
    pub(super) x: Fe<L>,
    pub(super) s: Fe<L>,
}

/// The element `(x / z, s / z^2)`, with `t = xz`.
#[derive(Clone, Copy)]
pub(super) struct Extended<L> {
    x: Fe<L>,
    s: Fe<L>,
    z: Fe<L>,
    t: Fe<L>,
}

impl<L: Carryless> Affine<L> {
    #[inline(always)]
    pub(super) fn identity() -> Self {
        Self { x: Fe::small(0), s: Fe::b() }
    }

    #[inline(always)]
    pub(super) fn from_words([a, b, c, d, e, f, g, h]: [L; 8]) -> Self {
        Self { x: Fe::from_words([a, b, c, d]), s: Fe::from_words([e, f, g, h]) }
    }

    #[inline(always)]
    pub(super) fn words(self) -> [L; 8] {
        let ([a, b, c, d], [e, f, g, h]) = (self.x.words(), self.s.words());
        [a, b, c, d, e, f, g, h]
    }

    /// `set` in the lanes of the mask, and `clear` in the others.
    #[inline(always)]
    pub(super) fn select(mask: L, set: Self, clear: Self) -> Self {
        Self { x: Fe::select(mask, set.x, clear.x), s: Fe::select(mask, set.s, clear.s) }
    }

    /// Negates the lanes of the mask.
    #[inline(always)]
    pub(super) fn negate_if(self, mask: L) -> Self {
        Self { x: self.x, s: Fe::select(mask, self.s + self.x, self.s) }
    }

    /// The endomorphism, which multiplies by a square root of -1.
    #[inline(always)]
    pub(super) fn zeta(self) -> Self {
        let x = self.x.conjugate();
        Self { x, s: self.s.conjugate() + x.times_u_squared() }
    }

    #[inline(always)]
    pub(super) fn extend(self) -> Extended<L> {
        Extended { x: self.x, s: self.s, z: Fe::small(1), t: self.x }
    }
}

impl<L: Carryless> Extended<L> {
    /// `self + other`, in seven products and two squares.
    pub(super) fn add(&mut self, other: &Affine<L>) {
        kernel!(L, {
            let [x, s, z] = sum([self.x, self.s, self.t], self.z.times_b().square(), other);
            let x = x.times_b();
            *self = Self { x, s: s.times_b(), z, t: x * z };
        });
    }

    /// `8 self + other`.
    #[inline(always)]
    pub(super) fn times_eight_add(&mut self, other: &Affine<L>) {
        // A doubling takes two products and four squares on `y^2 + xy = x^3 + ax^2 + b^2`.
        let Self { mut x, mut z, mut t, .. } = *self;
        let mut y = self.s + x.square() + t.times_u();
        for _ in 0..3 {
            let d = (x + z.times_sqrt_b()).square();
            let e = y * (y + t + d);
            (x, z) = (d.square(), t.square());
            t = x * z;
            y = (e + z.times_u() + z.times_b()).square() + t.times_u_squared();
        }
        // Doubling removed `N`. Adding it back gives `(bz, bs, x, bt)`, and the factors of `b`
        // cancel against those of the sum.
        let xx = x.square();
        let [x, s, z] = sum([z, y + xx + t.times_u_squared(), t], xx, other);
        *self = Self { x, s, z, t: x * z };
    }

    pub(super) fn normalize(points: &[Self]) -> Vec<Affine<L>> {
        let inverses = Fe::inverses(points.iter().map(|point| point.z).collect());
        let scale = |(point, &inverse): (&Self, &Fe<L>)| {
            kernel!(L, Affine { x: point.x * inverse, s: point.s * inverse.square() })
        };
        points.iter().zip(&inverses).map(scale).collect()
    }
}

/// `[x / b, s / b, z]` of a sum, from `[x, s, t]` and `g = (bz)^2` of its first term.
#[inline(always)]
fn sum<L: Carryless>([x, s, t]: [Fe<L>; 3], g: Fe<L>, other: &Affine<L>) -> [Fe<L>; 3] {
    let f = (x * other.x).square();
    let ss = s * other.s;
    let d = (s + t) * (other.s + other.x);
    let e = (t * other.x).times_u_squared();
    [d + ss, g * (ss + e) + f * (d + e), f + g]
}
