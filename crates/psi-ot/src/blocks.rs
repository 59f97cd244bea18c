//! Secret blocks, and the conversions that every module shares.

use std::{
    fmt,
    ops::{Deref, DerefMut},
};

use psi_block::Block;
use subtle::Choice;

use crate::Error;

/// Secret blocks, wiped on drop.
pub struct Blocks(Vec<Block>);

impl Blocks {
    /// `count` zero blocks.
    pub fn zeroed(count: usize) -> Self {
        Self(vec![Block::ZERO; count])
    }

    pub(crate) fn truncate(&mut self, count: usize) {
        Block::wipe(&mut self.0[count..]);
        self.0.truncate(count);
    }
}

impl From<Vec<Block>> for Blocks {
    fn from(blocks: Vec<Block>) -> Self {
        Self(blocks)
    }
}

impl FromIterator<Block> for Blocks {
    fn from_iter<I: IntoIterator<Item = Block>>(blocks: I) -> Self {
        Self(Vec::from_iter(blocks))
    }
}

impl Deref for Blocks {
    type Target = [Block];

    #[inline]
    fn deref(&self) -> &[Block] {
        &self.0
    }
}

impl DerefMut for Blocks {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Block] {
        &mut self.0
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        Block::wipe(&mut self.0);
    }
}

impl fmt::Debug for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blocks({})", self.len())
    }
}

/// A message of exactly `count` blocks.
pub(crate) fn parse(message: &[u8], count: usize) -> Result<&[Block], Error> {
    Error::expect_length(message, count.saturating_mul(Block::BYTES))?;
    Ok(bytemuck::cast_slice(message))
}

/// A message of `count` blocks, as `fill` writes them.
pub(crate) fn message(count: usize, fill: impl FnOnce(&mut [Block])) -> Vec<u8> {
    let mut bytes = vec![0; count * Block::BYTES];
    fill(bytemuck::cast_slice_mut(&mut bytes));
    bytes
}

/// The public difference between the choices that were precomputed and those that are wanted.
pub(crate) fn flips(precomputed: &[Block], wanted: &[Block]) -> Result<Vec<u8>, Error> {
    Error::misuse_unless(precomputed.len() == wanted.len(), "give one block of choices a row")?;
    Ok(precomputed.iter().zip(wanted).flat_map(|(&old, &new)| *(old ^ new).as_bytes()).collect())
}

/// A bit of a secret block.
#[inline]
pub(crate) fn secret_bit(block: Block, index: usize) -> Choice {
    Choice::from(u8::from(block.bit(index)))
}
