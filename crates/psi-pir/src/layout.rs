//! The table's dimensions, and where a digest belongs in it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{
    Error, MAX_BATCH, MAX_FPP_BITS, MAX_LABEL_LEN, MAX_REPLY_LEN, MAX_REQUEST_LEN,
    request::Shape,
    row::{Cells, ROW_LEN},
};

/// All that a client needs to know of a table. Deserialising validates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Dimensions", into = "Dimensions")]
pub struct Layout(pub(crate) Dimensions);

impl Layout {
    /// The number of pieces that [`build`](crate::build) made.
    pub fn base_pieces(&self) -> usize {
        self.0.base_pieces as usize
    }

    /// The number of pieces that [`overlay`](crate::overlay) made. They follow the base pieces.
    pub fn overlay_pieces(&self) -> usize {
        self.0.overlay_pieces as usize
    }

    /// The length of each base piece in bytes.
    pub fn base_piece_len(&self) -> usize {
        self.planes() * self.piece_rows() * self.row_len()
    }

    /// The length of each label in bytes, or zero.
    pub fn label_len(&self) -> usize {
        self.0.label_len as usize
    }

    /// The most digests in one batch: [`MAX_BATCH`], or fewer if its messages would be too long.
    pub fn max_batch(&self) -> usize {
        let fits = |&batch: &usize| {
            let shape = Shape::new(self, batch);
            shape.request_len() <= MAX_REQUEST_LEN as u64
                && shape.reply_len() <= MAX_REPLY_LEN as u64
        };
        padded_sizes().take_while(fits).last().unwrap_or(0)
    }

    /// The batch size that the servers see for this many digests: the next positive number with
    /// at most three significant bits. It is also what a server should charge to a budget.
    pub fn padded(&self, digests: usize) -> Result<usize, Error> {
        let limit = self.max_batch();
        (padded_sizes().find(|&size| digests <= size && size <= limit))
            .ok_or(Error::BatchTooLarge { given: digests, limit })
    }

    /// A labelled table is two tables of equal size, and a digest has a row in each.
    pub(crate) fn planes(&self) -> usize {
        if self.0.label_len == 0 { 1 } else { 2 }
    }

    /// The rows of one plane in one piece.
    pub(crate) fn piece_rows(&self) -> usize {
        self.0.piece_rows as usize
    }

    /// The rows of one plane.
    pub(crate) fn rows(&self) -> usize {
        self.piece_rows() * self.base_pieces()
    }

    pub(crate) fn cells(&self) -> Option<Cells> {
        (self.0.label_len != 0).then(|| Cells::new(self.0.fpp_bits, self.label_len()))
    }

    pub(crate) fn row_len(&self) -> usize {
        self.cells().map_or(ROW_LEN, |cells| cells.row_len)
    }

    /// The length of one change: a key and a label, in whole blocks.
    pub(crate) fn change_len(&self) -> usize {
        16 + self.label_len().next_multiple_of(16)
    }

    /// The room for changes that follows each row in a reply.
    pub(crate) fn tail_len(&self) -> usize {
        usize::from(self.0.tail_changes) * self.change_len()
    }

    /// The number of consecutive base pieces whose changes share an overlay piece.
    pub(crate) fn overlay_span(&self) -> usize {
        self.base_pieces().div_ceil(self.overlay_pieces().max(1))
    }

    /// A one-to-one image of `digest` whose top bits are uniform, even in a partitioned set.
    pub(crate) fn key(&self, digest: u128) -> u128 {
        if self.0.partition_bits == 0 {
            return digest;
        }
        (digest << PARTITION_BITS).wrapping_add(partition_offset(digest >> UNIFORM_BITS))
    }

    /// The key's row in the first plane: the whole part of `key / 2^128 * rows`.
    pub(crate) fn row(&self, key: u128) -> usize {
        let rows = self.rows() as u128;
        (((key >> 64) * rows + ((u128::from(key as u64) * rows) >> 64)) >> 64) as usize
    }

    /// The fractional part of the same product. Fingerprints are its top bits.
    pub(crate) fn fraction(&self, key: u128) -> u128 {
        key.wrapping_mul(self.rows() as u128)
    }

    /// The key's row in each plane. Both are in the same piece.
    pub(crate) fn rows_of(&self, key: u128) -> [usize; 2] {
        let first = self.row(key);
        if self.planes() == 1 {
            return [first; 2];
        }
        let other = u64::from((key >> PARTITION_BITS) as u32) * u64::from(self.0.piece_rows);
        [first, first - first % self.piece_rows() + (other >> 32) as usize]
    }

    /// The keys of the base pieces `first..end`.
    pub(crate) fn keys_of(&self, first: usize, end: usize) -> RangeInclusive<u128> {
        // The ceiling of `piece * 2^128 / pieces` by long division, modulo 2^128.
        let start = |piece: usize| {
            let (high, pieces) = ((piece as u128) << 64, self.base_pieces() as u128);
            ((high / pieces) << 64) + ((high % pieces) << 64).div_ceil(pieces)
        };
        start(first)..=start(end).wrapping_sub(1)
    }
}

/// The one or two ranges of a partition's digests whose keys are in `keys`.
#[expect(clippy::single_range_in_vec_init, reason = "the result is a list of ranges")]
pub(crate) fn digests_of(keys: &RangeInclusive<u128>, partition: u16) -> Vec<RangeInclusive<u128>> {
    const STEP: u128 = 1 << PARTITION_BITS;
    const LAST: u128 = u128::MAX >> PARTITION_BITS;
    let (offset, prefix) =
        (partition_offset(partition.into()), u128::from(partition) << UNIFORM_BITS);
    // The partition's keys are `offset` plus the multiples of `STEP`.
    let first = keys.start().wrapping_sub(offset).div_ceil(STEP) & LAST;
    let last = keys.end().wrapping_sub(offset) / STEP;
    if first <= last {
        vec![prefix | first..=prefix | last]
    } else {
        vec![prefix..=prefix | last, prefix | first..=prefix | LAST]
    }
}

/// The numbers of a [`Layout`], before validation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dimensions {
    pub(crate) fpp_bits: u8,
    pub(crate) partition_bits: u8,
    pub(crate) label_len: u16,
    pub(crate) piece_rows: u32,
    pub(crate) base_pieces: u32,
    pub(crate) overlay_pieces: u32,
    /// The most changes to one row.
    pub(crate) tail_changes: u8,
}

pub(crate) const PARTITION_BITS: u8 = 16;
const UNIFORM_BITS: u8 = 128 - PARTITION_BITS;
const MAX_PIECE_LEN: u64 = 1 << 30;

impl TryFrom<Dimensions> for Layout {
    type Error = Error;

    fn try_from(given: Dimensions) -> Result<Self, Error> {
        let layout = Self(given);
        let rows = u64::from(given.piece_rows) * u64::from(given.base_pieces);
        let valid = (1..=MAX_FPP_BITS).contains(&given.fpp_bits)
            && [0, PARTITION_BITS].contains(&given.partition_bits)
            && layout.label_len() <= MAX_LABEL_LEN
            && (1..=u64::from(u32::MAX)).contains(&rows)
            && u64::from(given.piece_rows) * 2 * layout.row_len() as u64 <= MAX_PIECE_LEN
            && given.overlay_pieces <= given.base_pieces
            && (given.overlay_pieces == 0) == (given.tail_changes == 0);
        valid.then_some(layout).ok_or(Error::BadLayout)
    }
}

impl From<Layout> for Dimensions {
    fn from(layout: Layout) -> Self {
        layout.0
    }
}

pub(crate) fn padded_sizes() -> impl Iterator<Item = usize> {
    let next = |&size: &usize| Some(size + (1 << size.ilog2().saturating_sub(2)));
    std::iter::successors(Some(1), next).take_while(|&size| size <= MAX_BATCH)
}

/// Keeps apart the digests that differ only in their partition. The factor is 2^128 over the
/// golden ratio, made odd so that the low bits of a key determine its partition.
fn partition_offset(partition: u128) -> u128 {
    partition.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_ranges_of_the_pieces_tile_a_partition(
            base_pieces in 1..40u32, piece_rows in 1..70_000u32, partition: u16,
        ) {
            let layout = Layout::try_from(Dimensions {
                fpp_bits: 40,
                partition_bits: PARTITION_BITS,
                label_len: 0,
                piece_rows,
                base_pieces,
                overlay_pieces: 0,
                tail_changes: 0,
            })?;
            let mut ranges = Vec::new();
            for piece in 0..layout.base_pieces() {
                for range in digests_of(&layout.keys_of(piece, piece + 1), partition) {
                    for digest in [*range.start(), *range.end()] {
                        let row = layout.row(layout.key(digest));
                        prop_assert_eq!(row / layout.piece_rows(), piece);
                    }
                    ranges.push(range.into_inner());
                }
            }
            ranges.sort_unstable();
            let mut next = u128::from(partition) << 112;
            for (first, last) in ranges {
                prop_assert_eq!(first, next);
                next = last.wrapping_add(1);
            }
            prop_assert_eq!(next, u128::from(partition.wrapping_add(1)) << 112);
        }
    }
}
