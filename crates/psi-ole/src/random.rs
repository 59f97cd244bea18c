//! Exactly uniform numbers from seeds.

use psi_block::{Block, Prg};

use crate::{field::Word, simd::vectorized};

/// Up to 2^16 numbered rows of pseudorandom words, which can be read in any order.
#[derive(Clone, Debug)]
pub(crate) struct Rows(Prg);

/// Words that are tested together for one that must be drawn again.
const GROUP: usize = 128;

impl Rows {
    pub(crate) fn new(seed: Block) -> Self {
        Self(Prg::new(seed))
    }

    /// Fills a whole number of blocks with uniform bits.
    pub(crate) fn bits<W: Word>(&self, row: usize, words: &mut [W]) {
        self.0.fill(position(row, 0, 0), bytemuck::cast_slice_mut(words));
    }

    /// Fills a multiple of 128 words with uniform numbers in `low..end`.
    pub(crate) fn uniform<W: Word>(&self, row: usize, low: W, end: W, words: &mut [W]) {
        self.bits(row, words);
        scale(words, low, end, |attempt, index| self.0.block(position(row, attempt, index)));
    }
}

/// A different number for each draw. The first, in bulk, is attempt zero.
pub(crate) fn position(row: usize, attempt: u64, index: usize) -> u64 {
    (row as u64) << 48 | attempt << 24 | index as u64
}

/// Turns uniform words into uniform numbers in `low..end`: by a mask if their count is just below a
/// power of two, and otherwise by Lemire's multiplication.
///
/// The few words that would bias the result are replaced by `redraw(attempt, index)`, so no result
/// depends on another word. Whether a word was replaced says nothing of the result.
pub(crate) fn scale<W: Word>(
    words: &mut [W],
    low: W,
    end: W,
    redraw: impl Fn(u64, usize) -> Block,
) {
    let count = end.minus(low);
    let mask = W::truncate(u64::MAX >> (count.into() - 1).max(1).leading_zeros());
    if count > mask.minus(mask >> 5) {
        let finish = move |word: W| (word & mask).plus(low);
        return reject(words, move |word| word & mask >= count, finish, redraw);
    }
    let excess = W::truncate(W::ZERO.minus(count).into() % count.into());
    let finish = move |word: W| word.times_high(count).plus(low);
    reject(words, move |word| word.times(count) < excess, finish, redraw);
}

fn reject<W: Word>(
    words: &mut [W],
    is_biased: impl Fn(W) -> bool + Copy,
    finish: impl Fn(W) -> W + Copy,
    redraw: impl Fn(u64, usize) -> Block,
) {
    let (groups, rest) = words.as_chunks_mut::<GROUP>();
    debug_assert!(rest.is_empty());
    vectorized(
        #[inline(always)]
        move || {
            let (is_biased, finish) = (is_biased, finish);
            for (first, group) in (0..).step_by(GROUP).zip(groups) {
                let flag = |any: W, &word: &W| any | W::ZERO.minus(is_biased(word).into());
                if group.iter().fold(W::ZERO, flag) != W::ZERO {
                    replace(group, first, is_biased, &redraw);
                }
                for word in group {
                    *word = finish(*word);
                }
            }
        },
    );
}

#[cold]
fn replace<W: Word>(
    group: &mut [W],
    first: usize,
    is_biased: impl Fn(W) -> bool,
    redraw: impl Fn(u64, usize) -> Block,
) {
    for (index, word) in (first..).zip(group) {
        let mut attempt = 0;
        while is_biased(*word) {
            attempt += 1;
            *word = W::truncate(u128::from(redraw(attempt, index)) as u64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_comes_from_equally_many_words() {
        for end in [2, 3, 26, 251, 16_381, 40_961, 65_521] {
            let mut words: Vec<u16> = (0..=u16::MAX).collect();
            // Every redrawn word gives one and the same number.
            scale(&mut words, 1, end, |_, _| Block::from(1003));
            let mut counts = vec![0; end.into()];
            words.iter().for_each(|&word| counts[usize::from(word)] += 1);
            let each = *counts[1..].iter().min().unwrap();
            assert_eq!(counts[0], 0);
            assert_ne!(each, 0);
            assert!(counts.iter().filter(|&&count| count > each).count() <= 1);
        }
    }
}
