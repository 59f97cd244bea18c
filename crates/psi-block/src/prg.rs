//! AES-128 in counter mode.

use crate::{
    Aes, Block,
    lanes::{Backend, Lanes},
    map::{BlockFunction, Map},
};

/// A pseudorandom stream of 2^64 blocks that can be read at any position.
///
/// Block `i` is the AES-128 encryption of the little-endian integer `i` under the seed. There is
/// no cursor: the caller decides which positions serve which purpose.
#[derive(Clone, Debug)]
pub struct Prg(Aes);

impl Prg {
    /// The stream of `seed`.
    pub fn new(seed: Block) -> Self {
        Self(Aes::new(seed))
    }

    /// Overwrites `blocks` with the stream from position `first` on.
    pub fn fill(&self, first: u64, blocks: &mut [Block]) {
        Backend::detect().run(Map { function: Counter, key: &self.0, first, blocks });
    }

    /// The block at `position`.
    pub fn block(&self, position: u64) -> Block {
        let mut block = [Block::ZERO];
        self.fill(position, &mut block);
        block[0]
    }

    /// The cipher, for kernels that encrypt [`Lanes::count_from`] in their own loop.
    #[inline]
    pub fn cipher(&self) -> &Aes {
        &self.0
    }
}

struct Counter;

impl BlockFunction for Counter {
    #[inline(always)]
    fn apply<L: Lanes, const N: usize>(
        &self,
        lanes: L,
        key: &L::Schedule<'_>,
        positions: [L::Vector; N],
        vectors: &mut [L::Vector; N],
    ) {
        *vectors = positions;
        lanes.encrypt(key, vectors);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TEST_LENGTHS, cipher::oracle, seeded_blocks};

    #[test]
    fn every_backend_encrypts_the_positions() {
        let seed = seeded_blocks(1, 1)[0];
        let key = &Aes::new(seed);
        for backend in Backend::supported() {
            for length in TEST_LENGTHS {
                for first in [0, u64::from(u32::MAX) - 2, u64::MAX - 2] {
                    let mut blocks = seeded_blocks(2, length);
                    backend.run(Map { function: Counter, key, first, blocks: &mut blocks });
                    for (i, block) in (0..).zip(blocks) {
                        let position = u128::from(first.wrapping_add(i));
                        assert_eq!(block, oracle(seed, position.into()), "{backend:?}");
                    }
                }
            }
        }
    }
}
