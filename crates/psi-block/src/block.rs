//! The 128-bit value that everything else works on.

use std::{
    array, fmt,
    ops::{BitAnd, BitXor, BitXorAssign},
};

use bytemuck::{Pod, Zeroable};
use rand_core::CryptoRng;
use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};
use zeroize::Zeroize;

/// 128 bits. Bit `i` is bit `i % 8` of byte `i / 8`, as in a little-endian `u128`.
///
/// Its alignment is 1, so `bytemuck` casts any buffer of a multiple of 16 bytes to blocks in
/// place. Most blocks are secrets: `Debug` shows nothing and `==` takes constant time.
#[derive(Clone, Copy, Default, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Block([u8; 16]);

impl Block {
    /// The size of a block in bytes.
    pub const BYTES: usize = 16;
    /// No bit set.
    pub const ZERO: Self = Self([0; 16]);
    /// Every bit set.
    pub const ONES: Self = Self([0xff; 16]);

    /// A uniformly random block.
    pub fn random<R: CryptoRng + ?Sized>(rng: &mut R) -> Self {
        let mut block = Self::ZERO;
        rng.fill_bytes(&mut block.0);
        block
    }

    /// [`Block::ONES`] if `bit` is set and [`Block::ZERO`] if not, without a branch.
    #[inline]
    pub fn mask(bit: bool) -> Self {
        Self::conditional_select(&Self::ZERO, &Self::ONES, Choice::from(u8::from(bit)))
    }

    /// Bit `index`, which must be below 128.
    #[inline]
    pub fn bit(self, index: usize) -> bool {
        self.0[index / 8] >> (index % 8) & 1 == 1
    }

    /// The block's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    /// Wipes `blocks` at the speed of `memset`.
    pub fn wipe(blocks: &mut [Self]) {
        blocks.fill(Self::ZERO);
        zeroize::optimization_barrier(blocks);
    }

    #[inline(always)]
    fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        let [left, right]: [[u64; 2]; 2] = bytemuck::cast([self, other]);
        bytemuck::cast::<[u64; 2], _>(array::from_fn(|half| operation(left[half], right[half])))
    }
}

impl From<[u8; 16]> for Block {
    #[inline]
    fn from(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }
}

impl From<Block> for [u8; 16] {
    #[inline]
    fn from(block: Block) -> Self {
        block.0
    }
}

impl From<u128> for Block {
    #[inline]
    fn from(value: u128) -> Self {
        Self(value.to_le_bytes())
    }
}

impl From<Block> for u128 {
    #[inline]
    fn from(block: Block) -> Self {
        Self::from_le_bytes(block.0)
    }
}

impl BitXor for Block {
    type Output = Self;

    #[inline]
    fn bitxor(self, other: Self) -> Self {
        self.combine(other, u64::bitxor)
    }
}

impl BitXorAssign for Block {
    #[inline]
    fn bitxor_assign(&mut self, other: Self) {
        *self = *self ^ other;
    }
}

impl BitAnd for Block {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.combine(other, u64::bitand)
    }
}

impl ConditionallySelectable for Block {
    #[inline]
    fn conditional_select(unset: &Self, set: &Self, choice: Choice) -> Self {
        unset.combine(*set, |unset, set| u64::conditional_select(&unset, &set, choice))
    }
}

impl ConstantTimeEq for Block {
    #[inline]
    fn ct_eq(&self, other: &Self) -> Choice {
        u128::from(*self).ct_eq(&u128::from(*other))
    }
}

impl PartialEq for Block {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.ct_eq(other).into()
    }
}

impl Zeroize for Block {
    #[inline]
    fn zeroize(&mut self) {
        Self::wipe(std::slice::from_mut(self));
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Block(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded_blocks;

    #[test]
    fn behaves_as_a_little_endian_integer() {
        for pair in seeded_blocks(1, 20).chunks(2) {
            let (a, b) = (u128::from(pair[0]), u128::from(pair[1]));
            assert_eq!(u128::from(pair[0] ^ pair[1]), a ^ b);
            assert_eq!(u128::from(pair[0] & pair[1]), a & b);
            assert_eq!(u128::from(pair[0] & Block::mask(true)), a);
            assert_eq!(u128::from(pair[0] & Block::mask(false)), 0);
            assert!((0..128).all(|index| pair[0].bit(index) == (a >> index & 1 == 1)));
            assert_ne!(pair[0], pair[1]);
        }
    }
}
