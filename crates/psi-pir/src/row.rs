//! What a row holds: fingerprints, or tagged labels; and the changes in its tail.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Layout};

/// A match.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// Every label under the digest's fingerprint: almost always one, and none in a table without
    /// labels. Try each.
    pub labels: Vec<Vec<u8>>,
}

impl fmt::Debug for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Found({} labels)", self.labels.len())
    }
}

/// Looks for `key` in its row of each plane, given with its tail. Any bytes are accepted.
pub(crate) fn find(layout: &Layout, key: u128, rows: &[Vec<u8>]) -> Option<Found> {
    let parts = || rows.iter().map(|row| row.split_at(layout.row_len()));
    for change in parts().flat_map(|(_, tail)| tail.chunks_exact(layout.change_len())) {
        let (head, label) = change.split_at(16);
        if head == change_head(key, false) {
            return None;
        }
        if head == change_head(key, true) {
            let label = layout.cells().map(|_| label[..layout.label_len()].to_vec());
            return Some(Found { labels: label.into_iter().collect() });
        }
    }
    let fraction = layout.fraction(key);
    let Some(cells) = layout.cells() else {
        return parts().any(|(row, _)| has_fingerprint(row, fraction)).then(Found::default);
    };
    let tag = &cells.tag(fraction)[..cells.tag_len];
    let labels: Vec<_> = parts()
        .flat_map(|(row, _)| row.chunks_exact(cells.len).take(cells.per_row))
        .filter_map(|cell| Some(cell.strip_prefix(tag)?.to_vec()))
        .collect();
    (!labels.is_empty()).then_some(Found { labels })
}

/// A change starts with its key, whose last two bits say what happened and are never both zero.
pub(crate) fn change_head(key: u128, present: bool) -> [u8; 16] {
    (key & !3 | if present { 1 } else { 2 }).to_le_bytes()
}

/// The length of a row of fingerprints: a sum of such rows fills twelve AVX2 registers.
pub(crate) const ROW_LEN: usize = 384;
/// Rows are whole cache lines.
pub(crate) const LINE_LEN: usize = 64;

/// The shape of a labelled row: `per_row` cells, each a tag and a label or all zero.
#[derive(Clone, Copy)]
pub(crate) struct Cells {
    tag_len: usize,
    len: usize,
    pub(crate) per_row: usize,
    pub(crate) row_len: usize,
}

impl Cells {
    /// The two rows of a digest have at most 2^7 cells, and one bit of a tag marks it as in use.
    const MAX_PER_ROW: usize = 64;

    pub(crate) fn new(fpp_bits: u8, label_len: usize) -> Self {
        let tag_len = usize::from(fpp_bits).div_ceil(8) + 1;
        let len = tag_len + label_len;
        let wanted = (ROW_LEN / len).clamp(2, Self::MAX_PER_ROW);
        let row_len = (wanted * len).next_multiple_of(LINE_LEN);
        Self { tag_len, len, per_row: (row_len / len).min(Self::MAX_PER_ROW), row_len }
    }

    /// The rows of each plane for this many entries. Two choices of a row stop working at a load
    /// of 89.7% with two cells a row, and 95.9% with three.
    pub(crate) fn rows_for(self, entries: u64) -> u64 {
        let percent = if self.per_row == 2 { 82 } else { 90 };
        entries.saturating_mul(100).div_ceil(2 * self.per_row as u64 * percent)
    }

    /// Fills the `index`th cell of a piece.
    pub(crate) fn write(self, piece: &mut [u8], index: usize, fraction: u128, label: &[u8]) {
        let start = index / self.per_row * self.row_len + index % self.per_row * self.len;
        let (tag, rest) = piece[start..][..self.len].split_at_mut(self.tag_len);
        tag.copy_from_slice(&self.tag(fraction)[..self.tag_len]);
        rest.copy_from_slice(label);
    }

    fn tag(self, fraction: u128) -> [u8; 16] {
        (fraction >> 1 | 1 << 127).to_be_bytes()
    }
}

/// A fingerprint's first six bits choose a group. The sizes of the groups are written in unary
/// and the remaining bits follow (the Elias-Fano code).
const GROUP_BITS: u32 = 6;
const GROUPS: usize = 1 << GROUP_BITS;
const WORDS: usize = ROW_LEN / 8;
/// Uniform digests exceed `MAX_LOAD` in fewer than one row in 2^400.
const MAX_MEAN_LOAD: u64 = 128;
const MAX_LOAD: usize = 512;

/// The rows of fingerprints that hold this many entries at a false-match rate of `2^-fpp_bits`.
pub(crate) fn rows_for(entries: u64, fpp_bits: u8) -> u64 {
    let meets = |&mean: &u64| false_match_rate(mean) * (1u128 << fpp_bits) as f64 <= 1.0;
    entries.div_ceil((1..=MAX_MEAN_LOAD).rev().find(meets).unwrap_or(1))
}

/// Fills a row with the top bits of ascending `fractions`. A fuller row keeps fewer bits of each.
pub(crate) fn write_fingerprints(
    row: &mut [u8],
    fractions: impl ExactSizeIterator<Item = u128>,
) -> Result<(), Error> {
    let load = fractions.len();
    if load > MAX_LOAD {
        return Err(Error::Crowded);
    }
    let (mut words, width) = ([0u64; WORDS + 1], width(load));
    for (index, fraction) in fractions.enumerate() {
        let (group, rest) = split(fraction, width);
        let (mark, start) = (group + index, GROUPS + load + index * width);
        words[mark / 64] |= 1 << (mark % 64);
        let shifted = u128::from(rest) << (start % 64);
        words[start / 64] |= shifted as u64;
        words[start / 64 + 1] |= (shifted >> 64) as u64;
    }
    for (bytes, word) in row.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
    Ok(())
}

fn has_fingerprint(row: &[u8], fraction: u128) -> bool {
    let mut words = [0u64; WORDS + 1];
    for (word, bytes) in words.iter_mut().zip(row.as_chunks().0) {
        *word = u64::from_le_bytes(*bytes);
    }
    // `starts[g]` counts the fingerprints before group `g`.
    let (mut starts, mut load, mut group) = ([0; GROUPS + 1], 0, 0);
    while group < GROUPS {
        let mark = (words[(group + load) / 64] >> ((group + load) % 64) & 1) as usize;
        load += mark;
        starts[group + 1] = load;
        group += 1 - mark;
        if load > MAX_LOAD {
            return false;
        }
    }
    let width = width(load);
    let (group, rest) = split(fraction, width);
    (starts[group]..starts[group + 1]).any(|index| {
        let start = GROUPS + load + index * width;
        let pair = u128::from(words[start / 64 + 1]) << 64 | u128::from(words[start / 64]);
        (pair >> (start % 64)) as u64 & u64::MAX >> (64 - width) == rest
    })
}

/// The bits that each fingerprint keeps after its group number.
fn width(load: usize) -> usize {
    ((8 * ROW_LEN - GROUPS - load) / load.max(1)).min(64)
}

fn split(fraction: u128, width: usize) -> (usize, u64) {
    let rest = (fraction >> (64 - GROUP_BITS)) as u64;
    ((fraction >> (128 - GROUP_BITS)) as usize, rest >> (64 - width))
}

/// The mean of `load / 2^(6 + width)` over Poisson loads. It uses only the operations that IEEE 754
/// defines exactly, so that every platform builds the same table.
fn false_match_rate(mean: u64) -> f64 {
    let (mut weight, mut total, mut matches) = (1.0, 1.0, 0.0);
    for load in 1..=MAX_LOAD {
        weight *= mean as f64 / load as f64;
        total += weight;
        matches += weight * load as f64 / ((GROUPS as u128) << width(load)) as f64;
    }
    matches / total
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn a_row_of_any_load_keeps_exactly_the_top_bits() {
        let mut rng = StdRng::seed_from_u64(1);
        for load in 0..=MAX_LOAD {
            let mut fractions: Vec<u128> = (0..load).map(|_| rng.random()).collect();
            fractions.sort_unstable();
            let mut row = [0xff; ROW_LEN];
            write_fingerprints(&mut row, fractions.iter().copied()).unwrap();
            let dropped = 122 - width(load);
            for &member in fractions.iter().step_by(load / 16 + 1).chain(fractions.last()) {
                for probe in [member ^ 1 << (dropped - 1), member ^ 1 << dropped, !member] {
                    let expected = fractions.iter().any(|held| held >> dropped == probe >> dropped);
                    assert_eq!(has_fingerprint(&row, probe), expected, "load {load}");
                }
            }
        }
    }

    #[test]
    fn the_default_rate_takes_under_seven_bytes_an_entry() {
        assert!(rows_for(1 << 30, 40) * ROW_LEN as u64 <= 7 << 30);
        assert!(rows_for(1 << 30, 64) > rows_for(1 << 30, 40));
    }
}
