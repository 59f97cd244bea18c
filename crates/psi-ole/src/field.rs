//! Prime fields on the narrowest machine word that holds them.

use std::{
    hint::select_unpredictable,
    ops::{BitAnd, BitOr, Shl, Shr},
};

use bytemuck::Pod;

use crate::simd::update;

/// An unsigned machine word. All its arithmetic wraps.
pub(crate) trait Word:
    Pod
    + Ord
    + Into<u64>
    + From<bool>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const BITS: u32;
    const ZERO: Self;
    const ONE: Self;

    fn truncate(value: u64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// The upper half of the product.
    fn times_high(self, other: Self) -> Self;
}

/// The integers modulo an odd prime, each held as its least residue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<W> {
    pub(crate) modulus: W,
    /// The inverse of the modulus among the words.
    pub(crate) inverse: W,
}

/// Evaluates `$body` with `$field` bound to the [`Field`] of a plan.
macro_rules! with_field {
    ($plan:expr, |$field:ident| $body:expr) => {
        match $plan.field_bits() {
            ..=16 => {
                let $field = $crate::field::Field::<u16>::new($plan.modulus());
                $body
            }
            17..=32 => {
                let $field = $crate::field::Field::<u32>::new($plan.modulus());
                $body
            }
            _ => {
                let $field = $crate::field::Field::<u64>::new($plan.modulus());
                $body
            }
        }
    };
}
pub(crate) use with_field;

impl<W: Word> Field<W> {
    pub(crate) fn new(modulus: u64) -> Self {
        // An odd number is its own inverse to three bits, and each Newton step doubles them.
        let step = |x: u64, _| x.wrapping_mul(2_u64.wrapping_sub(modulus.wrapping_mul(x)));
        Self { modulus: W::truncate(modulus), inverse: W::truncate((0..5).fold(modulus, step)) }
    }

    pub(crate) fn bits(self) -> u32 {
        self.modulus.into().ilog2() + 1
    }

    #[inline(always)]
    pub(crate) fn sub(self, left: W, right: W) -> W {
        left.minus(right).plus(select_unpredictable(left < right, self.modulus, W::ZERO))
    }

    #[inline(always)]
    pub(crate) fn add(self, left: W, right: W) -> W {
        self.sub(left, self.modulus.minus(right))
    }

    /// Montgomery's product, `left · right / 2^BITS`. It is the product that tuples are defined
    /// by: the extra factor only renames a uniform multiplier, so nothing is ever converted.
    #[inline(always)]
    pub(crate) fn mul(self, left: W, right: W) -> W {
        let quotient = left.times(right).times(self.inverse);
        self.sub(left.times_high(right), quotient.times_high(self.modulus))
    }

    pub(crate) fn mul_row(self, row: &mut [W], factors: &[W]) {
        if W::BITS < 64 {
            return update(row, factors, move |value, factor| self.mul(value, factor));
        }
        // No vector unit multiplies 64-bit words in full, and moving them out and back is slower.
        row.iter_mut().zip(factors).for_each(|(value, &factor)| *value = self.mul(*value, factor));
    }
}

macro_rules! word {
    ($word:ty, $double:ty) => {
        impl Word for $word {
            const BITS: u32 = <$word>::BITS;
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn times_high(self, other: Self) -> Self {
                ((<$double>::from(self) * <$double>::from(other)) >> Self::BITS) as Self
            }
        }
    };
}
word!(u16, u32);
word!(u32, u64);
word!(u64, u128);

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn agrees_with_integers<W: Word>(modulus: u64) {
        let (field, rng) = (Field::<W>::new(modulus), &mut StdRng::seed_from_u64(modulus));
        let random = (0..130).map(|_| rng.random_range(0..modulus));
        let values: Vec<_> = random.chain([0, 1, modulus - 1]).map(W::truncate).collect();
        let (wide, modulus) = (|word: W| u128::from(word.into()), u128::from(modulus));
        for &left in &values {
            // The vector code is held to the scalar code, and that to the integers.
            let mut products = vec![left; values.len()];
            field.mul_row(&mut products, &values);
            for (&right, product) in values.iter().zip(products) {
                let (a, b) = (wide(left), wide(right));
                assert_eq!(wide(field.add(left, right)), (a + b) % modulus);
                assert_eq!(wide(field.sub(left, right)), (a + modulus - b) % modulus);
                assert!(product == field.mul(left, right) && wide(product) < modulus);
                assert_eq!((wide(product) << W::BITS) % modulus, a * b % modulus);
            }
        }
    }

    #[test]
    fn arithmetic_agrees_with_integers_up_to_full_words() {
        [251, 16_381, 65_521].into_iter().for_each(agrees_with_integers::<u16>);
        [65_537, 4_294_967_291].into_iter().for_each(agrees_with_integers::<u32>);
        [(1 << 61) - 1, u64::MAX - 58].into_iter().for_each(agrees_with_integers::<u64>);
    }
}
