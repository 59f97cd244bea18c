//! The field of `p = 2^255 - 19`, one element in each lane.
//!
//! Reduction is lazy. A product is a [`Wide`] whose limbs have not been carried. Formulas add and
//! subtract those, and carry once to get the [`Fe`] that the next product needs.

use std::ops::{Add, Mul, Neg, Sub};

use crate::lanes::{Lanes, kernel, unroll};

/// The limbs of `p`.
pub(super) const P: [u64; 5] = [(1 << 51) - 19, ONES, ONES, ONES, ONES];
const ONES: u64 = (1 << 51) - 1;

/// Five limbs in radix 2^51, lowest first.
pub(super) type Limbs<M> = [<M as Multiplier>::Lanes; 5];

/// The part of the arithmetic that depends on the multiplying instruction.
///
/// Wide limbs are integers. Carried limbs are in whatever form that instruction takes.
pub(super) trait Multiplier: Copy + Send + Sync + 'static {
    type Lanes: Lanes;

    /// A multiple of `p` to add in a subtraction, if wide limbs must not be negative.
    const BIAS: [u64; 5];

    /// From wide limbs, which hold a sum or difference of up to four products, to carried ones.
    fn carry(wide: Limbs<Self>) -> Limbs<Self>;

    /// From carried limbs to wide ones between -2^51 and 2^52.
    fn widen(limbs: Limbs<Self>) -> Limbs<Self>;

    /// Negates carried limbs in the lanes of the mask. The result is good for one product.
    fn negate_where(mask: Self::Lanes, limbs: Limbs<Self>) -> Limbs<Self>;

    /// The wide product of carried limbs.
    fn mul(a: &Limbs<Self>, b: &Limbs<Self>) -> Limbs<Self>;

    /// The wide square of carried limbs.
    fn square(a: &Limbs<Self>) -> Limbs<Self>;
}

/// An element that is ready to be multiplied.
#[derive(Clone, Copy)]
pub(super) struct Fe<M: Multiplier>(pub(super) Limbs<M>);

/// An element that has not been carried. At most one subtraction, of one product, goes into it.
#[derive(Clone, Copy)]
pub(super) struct Wide<M: Multiplier>(Limbs<M>);

impl<M: Multiplier> Fe<M> {
    /// The same element in every lane.
    #[inline(always)]
    pub(super) fn constant(words: [u64; 4]) -> Self {
        let splat = M::Lanes::splat;
        Self::from_words([splat(words[0]), splat(words[1]), splat(words[2]), splat(words[3])])
    }

    /// Reads the low 255 bits of little-endian words.
    #[inline(always)]
    pub(super) fn from_words([w0, w1, w2, w3]: [M::Lanes; 4]) -> Self {
        Wide([
            w0.low(51),
            (w0.shr(51) | w1.shl(13)).low(51),
            (w1.shr(38) | w2.shl(26)).low(51),
            (w2.shr(25) | w3.shl(39)).low(51),
            w3.shr(12).low(51),
        ])
        .carry()
    }

    /// The canonical little-endian words.
    pub(super) fn to_words(self) -> [M::Lanes; 4] {
        kernel!(M::Lanes, {
            let nineteen = M::Lanes::splat(19);
            let mut limbs = self.wide().0;
            unroll!(i in [0, 1, 2, 3, 4] {
                limbs[i] = limbs[i] + M::Lanes::splat(2 * P[i]);
            });
            let excess = ripple(&mut limbs, M::Lanes::splat(0));
            limbs[0] = limbs[0] + excess + excess.shl(1) + excess.shl(4);
            // The value is below 2p now, and at least p exactly if adding 19 carries out of the top.
            let reduce = ripple(&mut limbs.clone(), nineteen).is_odd();
            ripple(&mut limbs, reduce & nineteen);
            let [l0, l1, l2, l3, l4] = limbs;
            [
                l0 | l1.shl(51),
                l1.shr(13) | l2.shl(38),
                l2.shr(26) | l3.shl(25),
                l3.shr(39) | l4.shl(12),
            ]
        })
    }

    #[inline(always)]
    pub(super) fn wide(&self) -> Wide<M> {
        Wide(M::widen(self.0))
    }

    #[inline(always)]
    pub(super) fn mul_wide(&self, other: &Self) -> Wide<M> {
        Wide(M::mul(&self.0, &other.0))
    }

    #[inline(always)]
    pub(super) fn square_wide(&self) -> Wide<M> {
        Wide(M::square(&self.0))
    }

    pub(super) fn square(self) -> Self {
        kernel!(M::Lanes, self.square_wide().carry())
    }

    /// `set` in the lanes of the mask, and `clear` in the others.
    #[inline(always)]
    pub(super) fn select(mask: M::Lanes, set: Self, mut clear: Self) -> Self {
        unroll!(i in [0, 1, 2, 3, 4] {
            clear.0[i] = mask.select(set.0[i], clear.0[i]);
        });
        clear
    }

    /// The mask of the lanes that are zero.
    #[inline(always)]
    pub(super) fn is_zero(self) -> M::Lanes {
        let [w0, w1, w2, w3] = self.to_words();
        (w0 | w1 | w2 | w3).equals(M::Lanes::splat(0))
    }

    /// The mask of the lanes whose canonical value is odd.
    #[inline(always)]
    pub(super) fn is_negative(self) -> M::Lanes {
        self.to_words()[0].is_odd()
    }

    /// The non-negative one of `self` and `-self`.
    #[inline(always)]
    pub(super) fn abs(self) -> Self {
        Self::select(self.is_negative(), -self, self)
    }
}

impl<M: Multiplier> Add for Fe<M> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        kernel!(M::Lanes, (self.wide() + other.wide()).carry())
    }
}

impl<M: Multiplier> Sub for Fe<M> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        kernel!(M::Lanes, (self.wide() - other.wide()).carry())
    }
}

impl<M: Multiplier> Neg for Fe<M> {
    type Output = Self;

    fn neg(self) -> Self {
        kernel!(M::Lanes, (Self::constant([0; 4]).wide() - self.wide()).carry())
    }
}

impl<M: Multiplier> Mul for Fe<M> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        kernel!(M::Lanes, self.mul_wide(&other).carry())
    }
}

impl<M: Multiplier> Wide<M> {
    #[inline(always)]
    pub(super) fn carry(self) -> Fe<M> {
        Fe(M::carry(self.0))
    }
}

impl<M: Multiplier> Add for Wide<M> {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        unroll!(i in [0, 1, 2, 3, 4] {
            self.0[i] = self.0[i] + other.0[i];
        });
        self
    }
}

impl<M: Multiplier> Sub for Wide<M> {
    type Output = Self;

    #[inline(always)]
    fn sub(mut self, other: Self) -> Self {
        unroll!(i in [0, 1, 2, 3, 4] {
            self.0[i] = self.0[i] + M::Lanes::splat(M::BIAS[i]) - other.0[i];
        });
        self
    }
}

/// Adds `carry` to non-negative limbs, leaves 51 bits in each and returns what left the top.
#[inline(always)]
fn ripple<L: Lanes>(limbs: &mut [L; 5], mut carry: L) -> L {
    for limb in limbs {
        let sum = *limb + carry;
        (*limb, carry) = (sum.low(51), sum.shr(51));
    }
    carry
}

#[cfg(test)]
mod tests {
    use crypto_bigint::{NonZero, U1024};
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::{
        lanes::Software,
        ristretto255::{fma::FmaMultiplier, madd52::Madd52Multiplier},
    };

    #[test]
    fn worst_case_limbs_on_the_52_bit_multiplier() {
        check_worst_cases::<Madd52Multiplier<Software>>([0; 5]);
    }

    #[test]
    fn worst_case_limbs_on_floats() {
        check_worst_cases::<FmaMultiplier<Software>>(P.map(|p| (1 << 50) + ((ONES + 1 - p) << 10)));
    }

    /// A wide limb of `wrap[i]` is carried to the least value, and one less to the greatest.
    fn check_worst_cases<M: Multiplier<Lanes = Software>>(wrap: [u64; 5]) {
        let p = NonZero::new(integer(&P, 51)).unwrap();
        let mut rng = StdRng::seed_from_u64(1);
        // The first rounds put all limbs of an element at one extreme.
        let mut element = |pattern: Option<bool>| {
            let limbs = wrap.map(|wrap| match pattern.unwrap_or_else(|| rng.random()) {
                true => wrap + (1 << 61) - 1,
                false => wrap,
            });
            (Wide::<M>(limbs.map(Software::splat)).carry(), integer(&limbs, 51).rem_vartime(&p))
        };
        for round in 0..200 {
            let (a, x) = element((round < 4).then_some(round & 1 == 0));
            let (b, y) = element((round < 4).then_some(round & 2 == 0));
            let minus_b = Fe::<M>(M::negate_where(Software::splat(u64::MAX), b.0));
            let (aa, bb, ab) = (a.square_wide(), b.square_wide(), a.mul_wide(&b));
            let (xx, minus_y) = (x * x, *p - y);
            for (ours, expected) in [
                (a, x),
                (a + -a, U1024::ZERO),
                (ab.carry(), x * y),
                ((aa + aa + aa - bb).carry(), xx + xx + xx + y * minus_y),
                ((b.wide() - a.mul_wide(&minus_b)).carry(), y + x * y),
            ] {
                let words = ours.to_words().map(|word| word.to_array()[0]);
                assert_eq!(integer(&words, 64), expected.rem_vartime(&p));
            }
        }
    }

    fn integer(limbs: &[u64], radix: u32) -> U1024 {
        limbs.iter().rev().fold(U1024::ZERO, |sum, &limb| (sum << radix) + U1024::from_u64(limb))
    }
}
