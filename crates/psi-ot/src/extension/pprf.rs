//! The punctured PRF: all but one of `2^k` seeds from `k` base OTs, with its consistency check.
//!
//! The receiver grows a GGM tree whose level `j` decides bit `j` of a leaf's number. For each level
//! it offers the sums of the two halves by base OT, and the sender takes the half that its offset
//! bit does not name. The first level is the base OT's keys themselves.
//!
//! A receiver could send sums that fit no tree, and so make the sender's seeds depend on the
//! offset. Therefore every leaf also yields a collision-resistant tag. The receiver sends each
//! tree's sum of tags, from which the sender finds the missing one, and a hash of them all.

use psi_block::{Block, Prg};
use subtle::ConditionallySelectable;

use super::{COLUMNS, Context, FieldBits};
use crate::{Blocks, Error, blocks::secret_bit, keys::derive};

/// The streams of every tree's leaves, tree after tree.
#[derive(Debug)]
pub(super) struct Forest {
    pub(super) k: FieldBits,
    pub(super) leaves: Vec<Prg>,
}

/// The message: two masked sums for each level but a tree's first, each tree's sum of tags, and the
/// hash. Tags and the hash take two blocks.
pub(super) fn message_blocks(k: FieldBits) -> usize {
    2 * (COLUMNS - k.trees()) + 2 * k.trees() + 2
}

/// The receiver's side, from both keys of each base OT. Gives the message too.
pub(super) fn grow(context: &Context, k: FieldBits, keys: &[Block]) -> (Forest, Vec<Block>) {
    let mut grower = Grower::new(context, k);
    let mut message = Vec::with_capacity(message_blocks(k));
    let mut tag_sums = Vec::new();
    for group in k.groups() {
        let mut nodes = Blocks::zeroed(1 << group.len());
        nodes[..2].copy_from_slice(&keys[2 * group.start..][..2]);
        for (level, column) in group.clone().enumerate().skip(1) {
            let (left, right) = grower.descend(column, &mut nodes[..2 << level]);
            message.extend([keys[2 * column] ^ sum(left), keys[2 * column + 1] ^ sum(right)]);
        }
        let tags = grower.harvest(group.start, &nodes);
        tag_sums.extend(tags.each_ref().map(|halves| sum(halves)));
        grower.commit(&tags);
    }
    message.extend(tag_sums);
    message.extend(bytemuck::cast::<_, [Block; 2]>(*grower.tags.finalize().as_bytes()));
    (grower.forest, message)
}

/// The sender's side, from the base OT key opposite to each bit of the offset. Gives the sum that
/// it learnt at each level too, from which [`regrow`] makes the same forest.
pub(super) fn puncture(
    context: &Context,
    k: FieldBits,
    offset: Block,
    mut keys: Blocks,
    message: &[Block],
) -> Result<(Forest, Blocks), Error> {
    let (masked_sums, proof) = message.as_chunks::<2>().0.split_at(COLUMNS - k.trees());
    let columns = k.groups().flat_map(|group| group.skip(1));
    for (column, [left, right]) in columns.zip(masked_sums) {
        keys[column] ^= Block::conditional_select(right, left, secret_bit(offset, column));
    }

    let mut grower = Grower::new(context, k);
    for (group, tag_sum) in k.groups().zip(proof) {
        let mut tags = grower.punctured_tree(group.clone(), offset, &keys);
        for (halves, total) in tags.iter_mut().zip(tag_sum) {
            halves[0] = *total ^ sum(&halves[1..]);
            for (level, column) in group.clone().enumerate() {
                for pair in halves.chunks_exact_mut(2 << level) {
                    swap_halves(pair, offset, column);
                }
            }
        }
        grower.commit(&tags);
    }
    // `Hash` compares in constant time.
    if grower.tags.finalize() != bytemuck::cast::<_, [u8; 32]>(proof[k.trees()]) {
        return Err(Error::Inconsistent);
    }
    Ok((grower.forest, keys))
}

/// The forest that [`puncture`] made, from its level sums.
pub(super) fn regrow(context: &Context, k: FieldBits, offset: Block, sums: &[Block]) -> Forest {
    let mut grower = Grower::new(context, k);
    for group in k.groups() {
        grower.punctured_tree(group, offset, sums);
    }
    grower.forest
}

struct Grower {
    node_key: [u8; 32],
    leaf_key: [u8; 32],
    tags: blake3::Hasher,
    forest: Forest,
}

impl Grower {
    fn new(context: &Context, k: FieldBits) -> Self {
        Self {
            node_key: context.key(b'n'),
            leaf_key: context.key(b'l'),
            tags: blake3::Hasher::new_keyed(&context.key(b't')),
            // Never reallocated, which would leave seeds behind.
            forest: Forest { k, leaves: Vec::with_capacity(k.trees() << k.0) },
        }
    }

    /// Replaces the nodes in the first half by their left children and puts the right ones after.
    fn descend<'a>(&self, column: usize, nodes: &'a mut [Block]) -> (&'a [Block], &'a [Block]) {
        let (left, right) = nodes.split_at_mut(nodes.len() / 2);
        for (left, right) in left.iter_mut().zip(&mut *right) {
            [*left, *right] = derive(&self.node_key, &[&[column as u8], left.as_bytes()]);
        }
        (left, right)
    }

    /// Adds a tree's streams to the forest, and gives the first and second halves of its tags.
    fn harvest(&mut self, column: usize, nodes: &[Block]) -> [Blocks; 2] {
        let mut tags = [(); 2].map(|()| Blocks::zeroed(nodes.len()));
        for (leaf, node) in nodes.iter().enumerate() {
            let seed;
            [seed, tags[0][leaf], tags[1][leaf]] =
                derive(&self.leaf_key, &[&[column as u8], node.as_bytes()]);
            self.forest.leaves.push(Prg::new(seed));
        }
        tags
    }

    fn commit(&mut self, tags: &[Blocks; 2]) {
        for halves in tags {
            self.tags.update(bytemuck::cast_slice(halves));
        }
    }

    /// Harvests a tree with its leaves' numbers XORed with the offset's bits. The unknown node of
    /// each level is then always the first, which holds junk, so no address depends on the offset.
    fn punctured_tree(
        &mut self,
        group: std::ops::Range<usize>,
        offset: Block,
        sums: &[Block],
    ) -> [Blocks; 2] {
        let mut nodes = Blocks::zeroed(1 << group.len());
        for (level, column) in group.clone().enumerate() {
            let nodes = &mut nodes[..2 << level];
            self.descend(column, nodes);
            swap_halves(nodes, offset, column);
            let known = &mut nodes[1 << level..];
            known[0] = sums[column] ^ sum(&known[1..]);
        }
        self.harvest(group.start, &nodes)
    }
}

/// Swaps the halves of `blocks` if this bit of the offset is set.
fn swap_halves(blocks: &mut [Block], offset: Block, column: usize) {
    let swap = secret_bit(offset, column);
    let (left, right) = blocks.split_at_mut(blocks.len() / 2);
    left.iter_mut().zip(right).for_each(|(left, right)| Block::conditional_swap(left, right, swap));
}

fn sum(blocks: &[Block]) -> Block {
    blocks.iter().fold(Block::ZERO, |sum, &block| sum ^ block)
}
