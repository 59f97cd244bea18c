//! Signed windows of secret scalars, and table look-ups that touch every entry.

use std::hint::black_box;

use super::Lanes;

/// One signed digit in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Digit<L> {
    /// From 0 to 2^(width - 1).
    pub(crate) magnitude: L,
    /// The mask of the lanes to negate. Zero can have either sign.
    pub(crate) negative: L,
}

/// How many digits of `width` bits a scalar below 2^`bits` has.
pub(crate) const fn digit_count(bits: usize, width: usize) -> usize {
    (bits + 1).div_ceil(width)
}

impl<L: Lanes> Digit<L> {
    /// The digit of weight 2^(`index` * `width`) of scalars given as little-endian words.
    ///
    /// This is Booth's recoding, which has no carry: a digit depends on its own bits and the one
    /// below them.
    #[inline(always)]
    pub(crate) fn of(words: &[L], index: usize, width: usize) -> Self {
        let bits = match (index * width).checked_sub(1) {
            None => words[0].shl(1),
            Some(start) => {
                let (word, shift) = (start / 64, (start % 64) as u32);
                let above = if word + 1 < words.len() { words[word + 1] } else { L::splat(0) };
                words[word].shr(shift) | above.shl(1).shl(63 - shift)
            }
        };
        let negative = bits.shr(width as u32).is_odd();
        let magnitude = ((bits ^ negative).low(width as u32) + L::splat(1)).shr(1);
        // A compiler that saw one scalar in every lane could turn masks back into branches.
        black_box(Self { magnitude, negative })
    }

    /// In each lane, that lane of `table[magnitude]`.
    #[inline(always)]
    pub(crate) fn look_up<const N: usize>(&self, table: &[[L; N]]) -> [L; N] {
        let mut found = [L::splat(0); N];
        for (index, entry) in table.iter().enumerate() {
            let wanted = self.has_magnitude(index);
            for i in 0..N {
                found[i] = found[i] | (wanted & entry[i]);
            }
        }
        found
    }

    /// In each lane, `table[magnitude]` from a table that all lanes share.
    #[inline(always)]
    pub(crate) fn look_up_shared<const N: usize>(&self, table: &[[u64; N]]) -> [L; N] {
        let mut found = [L::splat(0); N];
        for (index, entry) in table.iter().enumerate() {
            let wanted = self.has_magnitude(index);
            for i in 0..N {
                found[i] = found[i] | (wanted & L::splat(entry[i]));
            }
        }
        found
    }

    /// The mask is hidden from the compiler, which might otherwise load entries only under it.
    #[inline(always)]
    fn has_magnitude(&self, magnitude: usize) -> L {
        black_box(self.magnitude.equals(L::splat(magnitude as u64)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::lanes::Software;

    proptest! {
        #[test]
        fn digits_sum_to_the_scalar(scalar in 0..1u128 << 120, width in 2..8usize) {
            let words = [scalar as u64, (scalar >> 64) as u64].map(Software::splat);
            let sum = (0..digit_count(120, width)).rev().fold(0, |sum, index| {
                let digit = Digit::of(&words, index, width);
                let magnitude = i128::from(digit.magnitude.to_array()[0]);
                assert!(magnitude <= 1 << (width - 1));
                (sum << width) + if digit.negative.to_array()[0] == 0 { magnitude } else { -magnitude }
            });
            prop_assert_eq!(sum, scalar as i128);
        }
    }
}
