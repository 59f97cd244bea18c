//! The small-field vector OLEs of a tile of rows: the hot loop of both sides.
//!
//! With `r[x]` the stream of leaf `x`, a tree gives `u`, the sum of all streams, and for each bit
//! `j` the column `v[j]`, the sum of those whose `x` has bit `j` set. The sender's leaves are
//! numbered `x ^ offset`, so the same sums give it `v[j] ^ offset[j] * u` without leaf zero.

use psi_block::{
    Block,
    lanes::{Kernel, Lanes},
};

use super::{COLUMNS, FieldBits, pprf::Forest};
use crate::Blocks;

/// The rows of a tile. Its columns take 128 KiB, which stays in the second-level cache.
pub(super) const TILE_ROWS: usize = 64;

/// Room for the columns of a tile.
pub(super) struct Tile(Blocks);

impl Tile {
    /// Enough for any tile of a batch of this many rows.
    pub(super) fn new(rows: usize) -> Self {
        Self(Blocks::zeroed(COLUMNS * rows.min(TILE_ROWS) + CACHE_LINE / Block::BYTES))
    }

    /// The columns of this many rows. They start at a cache line, so that no vector straddles two.
    pub(super) fn columns(&mut self, rows: usize) -> &mut [Block] {
        let skipped = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE / Block::BYTES;
        &mut self.0[skipped..][..COLUMNS * rows]
    }
}

const CACHE_LINE: usize = 64;

/// Computes the columns of consecutive rows.
pub(super) struct Expand<'a> {
    pub(super) forest: &'a Forest,
    pub(super) first_row: u64,
    pub(super) side: Side<'a>,
    /// Column after column, one block a row.
    pub(super) columns: &'a mut [Block],
}

/// Corrections are `u ^ choices`, tree after tree, one block a row.
pub(super) enum Side<'a> {
    Receiver { choices: &'a [Block], corrections: &'a mut [Block] },
    Sender { offset: Block, corrections: &'a [Block] },
}

/// Vectors in flight: the latency of an AES round times the number of AES units.
const UNROLL: usize = 8;

type Strip<L> = [<L as Lanes>::Vector; UNROLL];

impl Kernel for Expand<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Self { forest, first_row, mut side, columns } = self;
        let rows = columns.len() / COLUMNS;
        let zero = [lanes.splat(Block::ZERO); UNROLL];
        let mut sums = Sums::<L> { columns: [zero; DEPTH], pending: [zero; DEPTH + 1] };
        let unknown = usize::from(matches!(side, Side::Sender { .. }));
        let mut leaves = forest.leaves.as_slice();

        for (tree, group) in forest.k.groups().enumerate() {
            let (depth, tree_leaves);
            depth = group.len();
            (tree_leaves, leaves) = leaves.split_at(1 << depth);
            for start in (0..rows).step_by(UNROLL * L::BLOCKS) {
                let strip = start..rows.min(start + UNROLL * L::BLOCKS);
                let mut positions = zero;
                for (i, position) in positions.iter_mut().enumerate() {
                    *position = lanes.count_from(first_row + (start + i * L::BLOCKS) as u64);
                }
                for (leaf, stream) in tree_leaves.iter().enumerate().skip(unknown) {
                    let mut vectors = positions;
                    lanes.encrypt(&lanes.schedule(stream.cipher()), &mut vectors);
                    sums.add(lanes, leaf, vectors);
                }

                match &mut side {
                    Side::Receiver { choices, corrections } => {
                        let mut correction = load::<L>(&choices[strip.clone()]);
                        for (vector, total) in correction.iter_mut().zip(sums.pending[depth]) {
                            *vector = lanes.xor(*vector, total);
                        }
                        store::<L>(&correction, &mut corrections[tree * rows..][strip.clone()]);
                    }
                    Side::Sender { offset, corrections } => {
                        let correction = load::<L>(&corrections[tree * rows..][strip.clone()]);
                        for (vectors, column) in sums.columns.iter_mut().zip(group.clone()) {
                            let mask = lanes.splat(Block::mask(offset.bit(column)));
                            for (vector, correction) in vectors.iter_mut().zip(correction) {
                                *vector = lanes.xor(*vector, lanes.and(correction, mask));
                            }
                        }
                    }
                }
                for (vectors, column) in sums.columns.iter_mut().zip(group.clone()) {
                    store::<L>(vectors, &mut columns[column * rows..][strip.clone()]);
                    *vectors = zero;
                }
            }
        }
        sums.pending = [zero; DEPTH + 1];
        zeroize::optimization_barrier(&sums);
    }
}

const DEPTH: usize = FieldBits::MAX as usize;

/// Sums a tree's streams like a binary counter, in two XORs a leaf whatever the depth.
struct Sums<L: Lanes> {
    columns: [Strip<L>; DEPTH],
    /// At each level, the sum of a left subtree that waits for its sibling; at the top, `u`.
    pending: [Strip<L>; DEPTH + 1],
}

impl<L: Lanes> Sums<L> {
    /// Leaves come in order. Leaving out the first spoils `u` and no column.
    #[inline(always)]
    fn add(&mut self, lanes: L, leaf: usize, mut subtree: Strip<L>) {
        let finished = leaf.trailing_ones() as usize;
        for (column, sibling) in self.columns.iter_mut().zip(&self.pending).take(finished) {
            for i in 0..UNROLL {
                column[i] = lanes.xor(column[i], subtree[i]);
                subtree[i] = lanes.xor(subtree[i], sibling[i]);
            }
        }
        self.pending[finished] = subtree;
    }
}

/// Up to a strip of blocks, followed by zeros.
#[inline(always)]
fn load<L: Lanes>(blocks: &[Block]) -> Strip<L> {
    let bytes: &[u8] = bytemuck::cast_slice(blocks);
    if bytes.len() == size_of::<Strip<L>>() {
        return bytemuck::pod_read_unaligned(bytes);
    }
    let mut vectors: Strip<L> = bytemuck::Zeroable::zeroed();
    bytemuck::bytes_of_mut(&mut vectors)[..bytes.len()].copy_from_slice(bytes);
    vectors
}

#[inline(always)]
fn store<L: Lanes>(vectors: &Strip<L>, out: &mut [Block]) {
    let blocks: &[Block] = bytemuck::cast_slice(vectors);
    // A whole strip has a constant length, so its copy is inlined.
    if out.len() == blocks.len() {
        out.copy_from_slice(blocks);
    } else {
        out.copy_from_slice(&blocks[..out.len()]);
    }
}
