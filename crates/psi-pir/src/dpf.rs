//! Batches of distributed point functions with one-bit outputs (Boyle, Gilboa and Ishai,
//! "Function Secret Sharing: Improvements and Extensions", 2016).
//!
//! A node of the tree is a 127-bit seed with its control bit in bit 0. The tree ends early: a leaf
//! yields 128 outputs. Level `l` decides bit `l` of the leaf number, and all keys of a batch advance
//! together, so that AES always has long runs of blocks. The generator is `AES(x) ^ x` under three
//! public keys that are fresh for each batch. Each party's roots come from one seed.

use std::ops::Range;

use psi_block::{Aes, Block, Prg};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::Error;

/// Outputs of a leaf.
const LEAF: usize = 128;
/// Blocks hashed at a time.
const CHUNK: usize = 256;

/// One party's keys: its seed, the salt of the generator, a correction for each level and key, one
/// for each key's leaf, then for each level the corrections of the right control bits, packed.
#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    party: u8,
    count: usize,
    domain: usize,
    blocks: &'a [Block],
    right_bits: &'a [u8],
}

impl<'a> Keys<'a> {
    /// The length in bytes of `count` keys.
    pub(crate) fn len(count: usize, domain: usize) -> u64 {
        let (count, levels) = (count as u64, levels(domain) as u64);
        16 * (2 + count * (levels + 1)) + levels * count.div_ceil(8)
    }

    /// Appends to each message its party's keys to the functions that are 1 at `points`.
    pub(crate) fn generate<R: CryptoRng + ?Sized>(
        points: &[u32],
        domain: usize,
        messages: &mut [Vec<u8>; 2],
        rng: &mut R,
    ) {
        let (seeds, salt) =
            (Zeroizing::new([(); 2].map(|()| Block::random(rng))), Block::random(rng));
        let (generator, count) = (Generator::new(salt), points.len());
        let mut nodes = [0, 1].map(|party| {
            let mut nodes = Zeroizing::new(vec![Block::ZERO; count]);
            roots(seeds[usize::from(party)], party, &mut nodes);
            nodes
        });
        let hash = |cipher: &Aes, nodes: &[Block]| {
            let mut hashes = Zeroizing::new(vec![Block::ZERO; count]);
            hash_seeds(cipher, nodes, &mut hashes);
            hashes
        };
        let mut corrections = vec![salt];
        let mut right_bits = vec![0u8; levels(domain) * count.div_ceil(8)];

        for (level, right_bits) in right_bits.chunks_exact_mut(count.div_ceil(8)).enumerate() {
            let children = nodes
                .each_ref()
                .map(|nodes| generator.children.each_ref().map(|cipher| hash(cipher, nodes)));
            for (key, &point) in points.iter().enumerate() {
                let goes_right = Block::mask((point as usize / LEAF) >> level & 1 == 1);
                let choose = |left: Block, right: Block| left ^ (left ^ right) & goes_right;
                let [left, right] =
                    [0, 1].map(|side| children[0][side][key] ^ children[1][side][key]);
                // The seeds become equal off the path; the control bits differ only on it.
                let seed = choose(right, left);
                let for_left = with_control(seed, !(left ^ goes_right).bit(0));
                let for_right = with_control(seed, (right ^ goes_right).bit(0));
                corrections.push(for_left);
                right_bits[key / 8] |= u8::from(for_right.bit(0)) << (key % 8);
                for (nodes, [left, right]) in nodes.iter_mut().zip(&children) {
                    let correction = choose(for_left, for_right) & Block::mask(nodes[key].bit(0));
                    nodes[key] = choose(left[key], right[key]) ^ correction;
                }
            }
        }
        let leaves = nodes.each_ref().map(|nodes| hash(&generator.leaf, nodes));
        for (key, &point) in points.iter().enumerate() {
            let unit = Block::from(1u128 << (point as usize % LEAF));
            corrections.push(leaves[0][key] ^ leaves[1][key] ^ unit);
        }
        for (message, seed) in messages.iter_mut().zip(seeds.iter()) {
            message.extend(seed.as_bytes());
            message.extend(bytemuck::cast_slice::<_, u8>(&corrections));
            message.extend(&right_bits);
        }
    }

    /// Reads `count` keys from exactly [`Self::len`] bytes.
    pub(crate) fn parse(
        bytes: &'a [u8],
        party: u8,
        count: usize,
        domain: usize,
    ) -> Result<Self, Error> {
        let (blocks, right_bits) = bytes.split_at(16 * (2 + count * (levels(domain) + 1)));
        let mut last_bytes = right_bits.chunks(count.div_ceil(8)).filter_map(<[u8]>::last);
        if party > 1 {
            return Err(Error::BadRequest("its keys are for neither server"));
        }
        if !count.is_multiple_of(8) && last_bytes.any(|byte| byte >> (count % 8) != 0) {
            return Err(Error::BadRequest("its keys have stray bits"));
        }
        Ok(Self { party, count, domain, blocks: bytemuck::cast_slice(blocks), right_bits })
    }

    /// This party's share of every output of every key.
    pub(crate) fn expand(&self) -> Shares {
        let (count, leaves) = (self.count, self.domain.div_ceil(LEAF));
        let generator = Generator::new(self.blocks[1]);
        let (inner, last) = self.blocks[2..].split_at(count * levels(self.domain));
        // A spare leaf lets a window start anywhere.
        let mut nodes = vec![Block::ZERO; (leaves + 1) * count];
        roots(self.blocks[0], self.party, &mut nodes[..count]);

        let right_bits = self.right_bits.chunks(count.div_ceil(8));
        for (level, (for_left, bits)) in inner.chunks(count).zip(right_bits).enumerate() {
            let for_right: Vec<Block> = (for_left.iter().enumerate())
                .map(|(key, &seed)| with_control(seed, bits[key / 8] >> (key % 8) & 1 == 1))
                .collect();
            let (parents, rest) = nodes[..leaves * count].split_at_mut(count << level);
            let wanted = rest.len().min(parents.len());
            rest[..wanted].copy_from_slice(&parents[..wanted]);
            descend(&generator.children[1], &for_right, &mut rest[..wanted]);
            descend(&generator.children[0], for_left, parents);
        }
        descend(&generator.leaf, last, &mut nodes[..leaves * count]);
        Shares { count, leaves: nodes }
    }
}

/// One party's outputs, by leaf and then by key.
pub(crate) struct Shares {
    count: usize,
    leaves: Vec<Block>,
}

impl Shares {
    /// The 64 outputs from `first` on, of each of `keys`.
    #[inline(always)]
    pub(crate) fn windows(&self, keys: Range<usize>, first: usize) -> impl Iterator<Item = u64> {
        let words: &[[[u8; 8]; 2]] = bytemuck::cast_slice(&self.leaves);
        let [low, high] = [first / 64, first / 64 + 1];
        let lows = &words[low / 2 * self.count..][keys.clone()];
        let highs = &words[high / 2 * self.count..][keys];
        lows.iter().zip(highs).map(move |(lows, highs)| {
            let [low, high] = [lows[low % 2], highs[high % 2]].map(u64::from_le_bytes);
            ((u128::from(high) << 64 | u128::from(low)) >> (first % 64)) as u64
        })
    }
}

struct Generator {
    children: [Aes; 2],
    leaf: Aes,
}

impl Generator {
    fn new(salt: Block) -> Self {
        let stream = Prg::new(salt);
        let [left, right, leaf] = [0, 1, 2].map(|position| Aes::new(stream.block(position)));
        Self { children: [left, right], leaf }
    }
}

fn levels(domain: usize) -> usize {
    domain.div_ceil(LEAF).next_power_of_two().ilog2() as usize
}

#[inline]
fn with_control(node: Block, control: bool) -> Block {
    (u128::from(node) & !1 | u128::from(control)).into()
}

fn roots(seed: Block, party: u8, nodes: &mut [Block]) {
    Prg::new(seed).fill(0, nodes);
    for node in nodes {
        *node = with_control(*node, party == 1);
    }
}

fn hash_seeds(cipher: &Aes, nodes: &[Block], hashes: &mut [Block]) {
    for (hash, &node) in hashes.iter_mut().zip(nodes) {
        *hash = with_control(node, false);
    }
    cipher.encrypt(hashes);
    for (hash, &node) in hashes.iter_mut().zip(nodes) {
        *hash ^= with_control(node, false);
    }
}

/// Replaces each node by its hash, corrected if its control bit is set.
fn descend(cipher: &Aes, corrections: &[Block], nodes: &mut [Block]) {
    let (mut hashes, mut corrections) = ([Block::ZERO; CHUNK], corrections.iter().cycle());
    for nodes in nodes.chunks_mut(CHUNK) {
        let hashes = &mut hashes[..nodes.len()];
        hash_seeds(cipher, nodes, hashes);
        for ((node, hash), &correction) in nodes.iter_mut().zip(hashes).zip(&mut corrections) {
            let mask = (u128::from(*node) & 1).wrapping_neg();
            *node = *hash ^ correction & mask.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn the_shares_differ_at_the_point_alone() {
        let mut rng = StdRng::seed_from_u64(1);
        for domain in [1, 127, 128, 129, 256, 257, 700, 1024, 5000] {
            for count in [1, 2, 8, 9, 300] {
                let mut points: Vec<u32> =
                    (0..count).map(|_| rng.random_range(0..domain as u32)).collect();
                points[0] = domain as u32 - 1;
                let mut messages = [Vec::new(), Vec::new()];
                Keys::generate(&points, domain, &mut messages, &mut rng);
                let [first, second] = [0, 1].map(|party| {
                    let bytes = &messages[usize::from(party)];
                    assert_eq!(bytes.len() as u64, Keys::len(count, domain));
                    Keys::parse(bytes, party, count, domain).unwrap().expand()
                });
                for start in (0..domain).step_by(37) {
                    let pairs = first.windows(0..count, start).zip(second.windows(0..count, start));
                    let inside = u64::MAX >> 64usize.saturating_sub(domain - start);
                    for ((first, second), point) in pairs.zip(&points) {
                        let offset = point.wrapping_sub(start as u32);
                        assert_eq!(
                            (first ^ second) & inside,
                            1u64.checked_shl(offset).unwrap_or(0)
                        );
                    }
                }
            }
        }
    }
}
