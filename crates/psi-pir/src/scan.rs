//! The pass over the table: each slot sums the rows that its share selects.
//!
//! A run of rows is read from memory once and stays in the first-level cache while each slot that
//! covers it holds its sum in registers and adds the selected half of the rows. Meanwhile the
//! rows ahead are prefetched at an even pace, so that arithmetic and memory overlap.

use std::num::NonZero;

use bytemuck::{Pod, Zeroable};
use psi_block::{
    Block,
    lanes::{Kernel, Lanes},
};

use crate::{
    dpf::Shares,
    prefetch::prefetch,
    record::Record,
    request::Shape,
    row::{LINE_LEN, ROW_LEN},
};

/// Bytes that stay in the second-level cache while every request of a pass takes its turn.
const TILE_LEN: usize = 128 << 10;
/// The most bytes in a run. This one and the next share the first-level cache.
const RUN_LEN: usize = 12 << 10;

/// One request's reply so far.
pub(crate) struct Sums<'a> {
    shape: Shape,
    shares: &'a Shares,
    rows: Vec<CacheLine>,
    tails: Vec<Block>,
}

impl<'a> Sums<'a> {
    pub(crate) fn new(shape: Shape, shares: &'a Shares) -> Self {
        let rows = vec![CacheLine::zeroed(); shape.slots() * shape.layout.row_len() / LINE_LEN];
        let tails = vec![Block::ZERO; shape.slots() * shape.layout.tail_len() / Block::BYTES];
        Self { shape, shares, rows, tails }
    }

    #[inline]
    pub(crate) fn add_change(&mut self, record: Record, change: &[u8]) {
        let change: &[Block] = bytemuck::cast_slice(change);
        let tail_blocks = self.shape.layout.tail_len() / Block::BYTES;
        for (side, position) in self.shape.grid.locate(record.row).into_iter().enumerate() {
            let slots = self.shape.slots_of(record.plane, side, position.line);
            for (slot, window) in slots.clone().zip(self.shares.windows(slots, position.index)) {
                let mask = Block::from(u128::from(window & 1).wrapping_neg());
                let sum = &mut self.tails[slot * tail_blocks + record.position * change.len()..];
                for (sum, &block) in sum.iter_mut().zip(change) {
                    *sum ^= block & mask;
                }
            }
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let rows: &mut [Block] = bytemuck::cast_slice_mut(&mut self.rows);
        let others = [bytemuck::cast_slice(&other.rows), &other.tails[..]];
        for (sums, others) in [rows, &mut self.tails].into_iter().zip(others) {
            sums.iter_mut().zip(others).for_each(|(sum, &other)| *sum ^= other);
        }
    }

    pub(crate) fn into_reply(self) -> Vec<u8> {
        [bytemuck::cast_slice::<_, u8>(&self.rows), bytemuck::cast_slice(&self.tails)].concat()
    }

    /// Adds consecutive rows of `width` blocks each, in runs that stay within a segment.
    #[inline(always)]
    fn add_rows<L: Lanes>(
        &mut self,
        lanes: L,
        plane: usize,
        mut row: usize,
        width: usize,
        mut rows: &[Block],
    ) {
        let (shape, grid) = (self.shape, self.shape.grid);
        let sums: &mut [Block] = bytemuck::cast_slice_mut(&mut self.rows);
        let longest = (RUN_LEN / Block::BYTES / width).clamp(1, 64);
        let end = row + rows.len() / width;
        while row < end {
            let count = (grid.segment - row % grid.segment).min(end - row).min(longest);
            let (run, rest) = rows.split_at(count * width);
            let mut ahead = rest.as_ptr().cast::<u8>();
            let mut lines_a_slot = (size_of_val(run) / LINE_LEN).div_ceil(grid.depth());
            if grid.depth() == 1 {
                // A lone slot never reads half of the rows, so they are not fetched either.
                lines_a_slot = 0;
                for window in self.shares.windows(shape.slots_of(plane, 0, 0), row + count) {
                    for index in SetBits(window & u64::MAX >> (64 - count)) {
                        let start = rest.as_ptr().wrapping_add(index * width);
                        prefetch(start.cast(), width * Block::BYTES / LINE_LEN);
                    }
                }
            }
            for (side, position) in grid.locate(row).into_iter().enumerate() {
                let slots = shape.slots_of(plane, side, position.line);
                let mut sums = &mut sums[slots.start * width..];
                for window in self.shares.windows(slots, position.index) {
                    prefetch(ahead, lines_a_slot);
                    ahead = ahead.wrapping_add(lines_a_slot * LINE_LEN);
                    let sum;
                    (sum, sums) = sums.split_at_mut(width);
                    add_selected(lanes, run, window & u64::MAX >> (64 - count), sum);
                }
            }
            (row, rows) = (row + count, rest);
        }
    }
}

/// Adds consecutive rows of one plane to the sums of every request.
pub(crate) struct Scan<'a, 'b> {
    pub(crate) plane: usize,
    pub(crate) first_row: usize,
    pub(crate) row_len: usize,
    pub(crate) rows: &'a [u8],
    pub(crate) sums: &'a mut [Sums<'b>],
}

impl Kernel for Scan<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let (tile_rows, width) = (TILE_LEN / self.row_len, self.row_len / Block::BYTES);
        let tiles = bytemuck::cast_slice(self.rows).chunks(tile_rows * width);
        for (first_row, tile) in (self.first_row..).step_by(tile_rows).zip(tiles) {
            for sums in self.sums.iter_mut() {
                // The usual width is compiled separately, as a constant.
                if self.row_len == ROW_LEN {
                    sums.add_rows(lanes, self.plane, first_row, ROW_LEN / Block::BYTES, tile);
                } else {
                    sums.add_rows(lanes, self.plane, first_row, width, tile);
                }
            }
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; LINE_LEN]);

/// The positions of a word's set bits.
struct SetBits(u64);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let position = NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(position as usize)
    }
}

/// Adds to `sum` each row of `run` whose bit is set in `selected`.
#[inline(always)]
fn add_selected<L: Lanes>(lanes: L, run: &[Block], selected: u64, sum: &mut [Block]) {
    let mut done = add_strips::<L, 12>(lanes, run, selected, sum, 0);
    if done < sum.len() {
        done = add_strips::<L, 6>(lanes, run, selected, sum, done);
        done = add_strips::<L, 2>(lanes, run, selected, sum, done);
        add_strips::<L, 1>(lanes, run, selected, sum, done);
    }
}

/// Does so for as many strips of `N` vectors as fit after `column`, and returns where they end.
#[inline(always)]
fn add_strips<L: Lanes, const N: usize>(
    lanes: L,
    run: &[Block],
    selected: u64,
    sum: &mut [Block],
    mut column: usize,
) -> usize {
    let (width, strip) = (sum.len(), N * L::BLOCKS);
    while column + strip <= width {
        let sum = &mut sum[column..column + strip];
        let mut vectors = [lanes.splat(Block::ZERO); N];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = lanes.load(&sum[index * L::BLOCKS..]);
        }
        for index in SetBits(selected) {
            let row = &run[index * width + column..][..strip];
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = lanes.xor(*vector, lanes.load(&row[index * L::BLOCKS..]));
            }
        }
        for (index, vector) in vectors.into_iter().enumerate() {
            lanes.store(vector, &mut sum[index * L::BLOCKS..]);
        }
        column += strip;
    }
    column
}

#[cfg(test)]
mod tests {
    use psi_block::lanes::Backend;
    use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};

    use crate::{Layout, Query, Request, Table, layout::Dimensions};

    /// A reply from the definition: one row, one slot and one byte at a time.
    fn plain_reply(layout: &Layout, pieces: &[&[u8]], request: &Request<'_>) -> Vec<u8> {
        let (shape, shares, len) = (request.shape, request.keys.expand(), layout.row_len());
        let mut reply = vec![0; shape.slots() * len];
        for (piece, bytes) in pieces.iter().enumerate() {
            for (index, bytes) in bytes.chunks(len).enumerate() {
                let (plane, row) = (index / layout.piece_rows(), index % layout.piece_rows());
                let positions = shape.grid.locate(piece * layout.piece_rows() + row);
                for (side, position) in positions.into_iter().enumerate() {
                    for slot in shape.slots_of(plane, side, position.line) {
                        if shares.windows(slot..slot + 1, position.index).all(|bits| bits & 1 == 1)
                        {
                            let sum = reply[slot * len..].iter_mut();
                            sum.zip(bytes).for_each(|(sum, byte)| *sum ^= byte);
                        }
                    }
                }
            }
        }
        reply
    }

    #[test]
    fn every_backend_sums_the_selected_rows() {
        let mut rng = StdRng::seed_from_u64(1);
        for (label_len, piece_rows) in [(0, 1), (0, 700), (1, 65), (150, 90), (700, 99), (4096, 17)]
        {
            let layout = Layout(Dimensions {
                fpp_bits: 40,
                partition_bits: 0,
                label_len,
                piece_rows,
                base_pieces: 3,
                overlay_pieces: 0,
                tail_changes: 0,
            });
            let mut bytes = vec![0; 3 * layout.base_piece_len()];
            rng.fill_bytes(&mut bytes);
            let pieces: Vec<&[u8]> = bytes.chunks(layout.base_piece_len()).collect();
            let messages = [1, 5, 40].map(|batch| {
                let digests: Vec<u128> = (0..batch).map(|_| rng.random()).collect();
                Query::new(&layout, &digests, &mut rng).unwrap().1
            });
            let requests =
                messages.each_ref().map(|[first, _]| Request::parse(&layout, first).unwrap());
            let expected = requests.map(|request| plain_reply(&layout, &pieces, &request));
            for backend in Backend::supported() {
                let replies = Table::new(&layout, &pieces).unwrap().answer_on(backend, &requests);
                assert!(replies.unwrap() == expected, "{backend:?}, {layout:?}");
            }
        }
    }
}
