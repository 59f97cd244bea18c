//! The field of P-256, over limbs of either size.

use std::{hint::black_box, ops::Mul};

use super::limbs::{Limbs, carry};
use crate::{
    curve::Field,
    lanes::{Lanes, kernel},
};

/// The modulus `p`, in little-endian words like every constant of the curve.
pub(super) const MODULUS: [u64; 4] = [u64::MAX, 0xffff_ffff, 0, 0xffff_ffff_0000_0001];

/// An element in each lane, in Montgomery form: below `2p`, in limbs below `2^BITS`.
#[derive(Clone, Copy)]
pub(super) struct Fe<L, const N: usize>(pub(super) [L; N]);

impl<L: Limbs<N>, const N: usize> Fe<L, N> {
    #[inline(always)]
    pub(super) fn zero() -> Self {
        Self([L::splat(0); N])
    }

    pub(super) fn constant(words: [u64; 4]) -> Self {
        Self::from_words(&kernel!(L, splat(words)))
    }

    /// Any integer of 256 bits.
    pub(super) fn from_words(words: &[L; 4]) -> Self {
        kernel!(L, Self::split(*words) * Self::split(splat(L::R_SQUARED)))
    }

    /// The integer below `p`.
    pub(super) fn to_words(self) -> [L; 4] {
        kernel!(L, {
            // Dividing by `R` leaves at most `p`.
            let plain = self * Self::split(splat([1, 0, 0, 0]));
            let plain = Self::select(plain.is_zero(), Self::zero(), plain);
            let mut words = [L::splat(0); 4];
            for (i, limb) in plain.0.iter().enumerate() {
                let (word, shift) = Self::position(i);
                words[word] = words[word] | limb.shl(shift);
                if shift + L::BITS > 64 && word < 3 {
                    words[word + 1] = limb.shr(64 - shift);
                }
            }
            words
        })
    }

    /// The mask of the lanes whose integer below `p` is odd.
    #[inline(always)]
    pub(super) fn is_odd(self) -> L {
        self.to_words()[0].is_odd()
    }

    /// A sum of small multiples. The positive factors total at most 8, the negative at least -6.
    #[inline(always)]
    pub(super) fn linear<const TERMS: usize>(terms: [(i32, &Self); TERMS]) -> Self {
        // Start from `16p`, with each limb lending to the one below, so that none goes negative.
        let mut limbs = Self::split(splat(MODULUS)).0;
        for (i, limb) in limbs.iter_mut().enumerate() {
            let borrowed = if i < N - 1 { 8 << L::BITS } else { 0 };
            *limb = limb.shl(4) + L::splat(borrowed) - L::splat(if i > 0 { 8 } else { 0 });
            for (factor, term) in terms {
                for _ in 0..factor.abs() {
                    *limb = if factor > 0 { *limb + term.0[i] } else { *limb - term.0[i] };
                }
            }
        }
        // Fold what is above 256 bits by `2^256 = 2^224 - 2^192 - 2^96 + 1`.
        let top_bits = 256 - (N as u32 - 1) * L::BITS;
        let excess = limbs[N - 1].shr(top_bits);
        limbs[N - 1] = limbs[N - 1].low(top_bits);
        for (power, positive) in [(224, true), (192, false), (96, false), (0, true)] {
            let (limb, term) =
                (&mut limbs[(power / L::BITS) as usize], excess.shl(power % L::BITS));
            *limb = if positive { *limb + term } else { *limb - term };
        }
        Self(carry(limbs, L::BITS))
    }

    #[inline(always)]
    pub(super) fn plus(&self, other: &Self) -> Self {
        kernel!(L, Self::linear([(1, self), (1, other)]))
    }

    #[inline(always)]
    pub(super) fn minus(&self, other: &Self) -> Self {
        kernel!(L, Self::linear([(1, self), (-1, other)]))
    }

    /// Negates the lanes of the mask.
    #[inline(always)]
    pub(super) fn negate_if(&self, mask: L) -> Self {
        kernel!(L, Self::select(mask, Self::linear([(-1, self)]), *self))
    }

    #[inline(always)]
    pub(super) fn square(&self) -> Self {
        kernel!(L, Self(L::square(&self.0)))
    }

    /// A root of `self` in the lanes of the mask, and of `-self` in the others: the power
    /// `(p + 1) / 4`.
    pub(super) fn sqrt(self) -> (Self, L) {
        let [_, ones32] = self.runs_of_ones();
        let root = ((ones32.squares(32) * self).squares(96) * self).squares(94);
        (root, kernel!(L, root.square().minus(&self).is_zero()))
    }

    /// The powers `2^30 - 1` and `2^32 - 1`.
    fn runs_of_ones(self) -> [Self; 2] {
        let ones2 = self.square() * self;
        let ones3 = ones2.square() * self;
        let ones6 = ones3.squares(3) * ones3;
        let ones15 = (ones6.squares(6) * ones6).squares(3) * ones3;
        let ones30 = ones15.squares(15) * ones15;
        [ones30, ones30.squares(2) * ones2]
    }

    fn squares(mut self, count: u32) -> Self {
        kernel!(L, {
            for _ in 0..count {
                self = self.square();
            }
            self
        })
    }

    /// The limbs of an integer, not in Montgomery form.
    #[inline(always)]
    fn split(words: [L; 4]) -> Self {
        let mut limbs = Self::zero().0;
        for (i, limb) in limbs.iter_mut().enumerate() {
            let (word, shift) = Self::position(i);
            let above = if word < 3 { words[word + 1].shl(1).shl(63 - shift) } else { L::splat(0) };
            *limb = (words[word].shr(shift) | above).low(L::BITS);
        }
        Self(limbs)
    }

    /// The word and the bit at which a limb starts.
    #[inline(always)]
    fn position(limb: usize) -> (usize, u32) {
        let start = limb as u32 * L::BITS;
        (start as usize / 64, start % 64)
    }
}

impl<L: Limbs<N>, const N: usize> Mul for Fe<L, N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        kernel!(L, Self(L::multiply(&self.0, &other.0)))
    }
}

impl<L: Limbs<N>, const N: usize> Field for Fe<L, N> {
    type Lanes = L;

    fn one() -> Self {
        Self::constant([1, 0, 0, 0])
    }

    /// Below `2p`, zero has the forms 0 and `p`.
    #[inline(always)]
    fn is_zero(&self) -> L {
        let (zero, modulus) = (L::splat(0), Self::split(splat(MODULUS)));
        let (mut from_zero, mut from_modulus) = (zero, zero);
        for i in 0..N {
            from_zero = from_zero | self.0[i];
            from_modulus = from_modulus | (self.0[i] ^ modulus.0[i]);
        }
        from_zero.equals(zero) | from_modulus.equals(zero)
    }

    #[inline(always)]
    fn select(mask: L, set: Self, mut clear: Self) -> Self {
        let mask = black_box(mask);
        for i in 0..N {
            clear.0[i] = mask.select(set.0[i], clear.0[i]);
        }
        clear
    }

    /// The power `p - 2`.
    fn invert(self) -> Self {
        let [ones30, ones32] = self.runs_of_ones();
        let steps = [(32, self), (128, ones32), (32, ones32), (30, ones30), (2, self)];
        steps.iter().fold(ones32, |power, &(count, factor)| power.squares(count) * factor)
    }
}

#[inline(always)]
fn splat<L: Lanes>([a, b, c, d]: [u64; 4]) -> [L; 4] {
    [L::splat(a), L::splat(b), L::splat(c), L::splat(d)]
}

#[cfg(test)]
mod tests {
    use crypto_bigint::{NonZero, U256};

    use super::*;
    use crate::lanes::Software;

    #[test]
    fn extreme_limbs_stay_within_bounds() {
        check_extremes::<5>();
        check_extremes::<9>();
    }

    /// Products and sums of the largest and smallest forms, against integer arithmetic.
    fn check_extremes<const N: usize>()
    where
        Software: Limbs<N>,
    {
        let integer =
            |words: [u64; 4]| U256::from_le_slice(words.map(u64::to_le_bytes).as_flattened());
        let p = NonZero::new(integer(MODULUS)).unwrap();
        let bits = <Software as Limbs<N>>::BITS;
        let modulus = Fe::<Software, N>::split(splat(MODULUS));
        let mut largest = modulus.0.map(|limb| limb + limb);
        largest[0] = largest[0] - Software::splat(1);
        let largest = Fe(carry(largest, bits));
        let mut full = [Software::splat((1 << bits) - 1); N];
        full[N - 1] = largest.0[N - 1] - Software::splat(1);

        let value = |x: Fe<Software, N>| {
            let limbs = x.0.map(|limb| limb.to_array()[0]);
            assert!(limbs.iter().all(|limb| limb >> bits == 0));
            assert!(
                limbs.iter().rev().copied().le(largest.0.iter().rev().map(|l| l.to_array()[0]))
            );
            integer(x.to_words().map(|word| word.to_array()[0]))
        };
        let extremes = [Fe::zero(), modulus, largest, Fe(full), Fe::one()];
        for (a, b) in extremes.iter().flat_map(|&a| extremes.map(|b| (a, b))) {
            let times = |k: u8, x| value(x).mul_mod(&U256::from_u8(k), &p);
            assert_eq!(value(a * b), value(a).mul_mod(&value(b), &p));
            assert_eq!(value(a.square()), value(a).mul_mod(&value(a), &p));
            assert_eq!(
                value(Fe::linear([(8, &a), (-6, &b)])),
                times(8, a).sub_mod(&times(6, b), &p)
            );
            assert_eq!(a.is_zero().to_array()[0] != 0, value(a) == U256::ZERO);
        }
    }
}
