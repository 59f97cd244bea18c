//! AES-128 with its round keys in the open, so that kernels can inline the rounds.

use std::array;

use crate::{
    Block,
    lanes::{Backend, Lanes},
    map::{BlockFunction, Map},
};

/// An AES-128 encryption key, wiped on drop.
#[derive(Clone, Debug)]
pub struct Aes {
    round_keys: [Block; 11],
}

impl Aes {
    /// Expands `key` (FIPS 197, section 5.2).
    pub fn new(key: Block) -> Self {
        let mut round_keys = [key; 11];
        let mut words = bytemuck::cast::<_, [u32; 4]>(key).map(u32::from_le);
        for (round_key, constant) in round_keys[1..].iter_mut().zip(ROUND_CONSTANTS) {
            let mut previous = substitute(words[3]).rotate_right(8) ^ constant;
            for word in &mut words {
                *word ^= previous;
                previous = *word;
            }
            *round_key = bytemuck::cast(words.map(u32::to_le));
        }
        Self { round_keys }
    }

    /// The eleven round keys. The first is the key itself.
    #[inline]
    pub fn round_keys(&self) -> &[Block; 11] {
        &self.round_keys
    }

    /// Encrypts each block in place.
    pub fn encrypt(&self, blocks: &mut [Block]) {
        Backend::detect().run(Map { function: Encrypt, key: self, first: 0, blocks });
    }
}

impl Drop for Aes {
    fn drop(&mut self) {
        Block::wipe(&mut self.round_keys);
    }
}

const ROUND_CONSTANTS: [u32; 10] = [1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36];

/// The byte shuffle that puts a round key's last word, rotated, in every column. ShiftRows then has
/// no effect, so a final AES round gives the key schedule's SubWord.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) const ROTATED_LAST_WORD: [u8; 16] =
    [13, 14, 15, 12, 13, 14, 15, 12, 13, 14, 15, 12, 13, 14, 15, 12];

/// The constant of a round from 0 to 9, in every column.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub(crate) fn round_constant(round: usize) -> Block {
    bytemuck::cast([ROUND_CONSTANTS[round].to_le(); 4])
}

struct Encrypt;

impl BlockFunction for Encrypt {
    #[inline(always)]
    fn apply<L: Lanes, const N: usize>(
        &self,
        lanes: L,
        key: &L::Schedule<'_>,
        _: [L::Vector; N],
        vectors: &mut [L::Vector; N],
    ) {
        lanes.encrypt(key, vectors);
    }
}

/// The S-box on each byte, by one constant-time round of the `aes` crate. The state is laid out so
/// that ShiftRows fills column `c` with byte `c`, and MixColumns leaves such a column as it is.
#[inline]
fn substitute(word: u32) -> u32 {
    let columns: [u32; 4] =
        array::from_fn(|column| word.swap_bytes().rotate_left(8 * (column as u32 + 1)).to_le());
    let mut state = aes::Block::from(bytemuck::cast::<_, [u8; 16]>(columns));
    aes::hazmat::cipher_round(&mut state, &aes::Block::default());
    u32::from_le_bytes(array::from_fn(|column| state[4 * column]))
}

/// One block through the `aes` crate alone.
#[cfg(test)]
pub(crate) fn oracle(key: Block, block: Block) -> Block {
    use aes::cipher::{BlockCipherEncrypt, KeyInit};

    let mut block = aes::Block::from(*block.as_bytes());
    aes::Aes128::new(key.as_bytes().into()).encrypt_block(&mut block);
    block.0.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TEST_LENGTHS, seeded_blocks};

    #[test]
    fn expands_the_key_of_fips_197_appendix_a() {
        let key = Aes::new(0x2b7e1516_28aed2a6_abf71588_09cf4f3c_u128.to_be_bytes().into());
        let last = 0xd014f9a8_c9ee2589_e13f0cc8_b6630ca6_u128.to_be_bytes();
        assert_eq!(key.round_keys()[10].as_bytes(), &last);
    }

    #[test]
    fn every_backend_agrees_with_the_aes_crate() {
        for backend in Backend::supported() {
            for (length, key) in TEST_LENGTHS.into_iter().zip(seeded_blocks(1, 99)) {
                let mut blocks = seeded_blocks(2, length);
                let expected: Vec<_> = blocks.iter().map(|&block| oracle(key, block)).collect();
                let key = &Aes::new(key);
                backend.run(Map { function: Encrypt, key, first: 0, blocks: &mut blocks });
                assert_eq!(blocks, expected, "{backend:?}, {length} blocks");
            }
        }
    }
}
