//! Hashing to bins, and the comparison within them.

mod client;
mod server;

use std::{array, ops::Range, sync::Arc};

pub use client::{ClientTable, Comparison, Hits};
use psi_block::{Aes, Block};
pub use server::ServerTable;

use crate::{Error, Plan, Set, field::Word, plan::TABLES, secret::Secret, set::Keys};

/// Chooses the hash functions. It is public, the same on both sides, and random for each run.
pub type HashKey = [u8; 16];

/// Items that are hashed together.
const BATCH: usize = 512;

/// Gives each item of a set three bins, and the field element that stands for it in them.
///
/// A number is split by the size of a table into a quotient and a remainder. Its bin is the
/// remainder plus a hash of the quotient, so within a bin the quotient alone identifies it.
#[derive(Debug)]
struct Hashing {
    plan: Plan,
    set: Arc<Set>,
    cipher: Aes,
    /// `2^64 / table_bins` rounded up, which divides any 32-bit number exactly.
    reciprocal: u64,
}

impl Hashing {
    fn new(plan: Plan, set: Arc<Set>, planned: usize, key: HashKey) -> Result<Self, Error> {
        if set.domain() != plan.domain() || set.len() > planned {
            return Err(Error::Unplanned);
        }
        let reciprocal = u64::MAX / plan.table_bins() as u64 + 1;
        Ok(Self { plan, set, cipher: Aes::new(key.into()), reciprocal })
    }

    /// Calls `visit` with each of these items and its bin in each table.
    #[inline]
    fn locate(&self, items: Range<usize>, mut visit: impl FnMut(u32, [u32; TABLES])) {
        let bins = self.plan.table_bins() as u32;
        let (mut blocks, mut remainders) = (Secret::<Block>::zeroed(BATCH), Secret::zeroed(BATCH));
        for first in items.clone().step_by(BATCH) {
            let batch = first..items.end.min(first + BATCH);
            let blocks = &mut blocks[..batch.len()];
            match &self.set.0 {
                Keys::Digests(digests) => {
                    blocks.copy_from_slice(bytemuck::cast_slice(&digests[batch.clone()]));
                }
                Keys::Numbers(numbers) => {
                    let outputs = blocks.iter_mut().zip(remainders.iter_mut());
                    for ((block, remainder), &number) in outputs.zip(&numbers[batch.clone()]) {
                        let quotient = self.reciprocal.times_high(number.into()) as u32;
                        *block = u128::from(quotient).into();
                        *remainder = number - quotient * bins;
                    }
                }
            }
            self.cipher.encrypt(blocks);
            for ((item, &block), &remainder) in batch.zip(&*blocks).zip(remainders.iter()) {
                let bin = |table: usize| {
                    // Each table reads its own 42 bits as a fraction.
                    let fraction = ((u128::from(block) >> (42 * table)) as u64) << 22;
                    let bin = fraction.times_high(bins.into()) as u32 + remainder;
                    bin.min(bin.wrapping_sub(bins))
                };
                visit(item as u32, array::from_fn(bin));
            }
        }
    }

    /// An item's field element. It is no dummy.
    #[inline]
    fn value<W: Word>(&self, item: u32) -> W {
        W::truncate(match &self.set.0 {
            Keys::Numbers(numbers) => self.reciprocal.times_high(numbers[item as usize].into()),
            Keys::Digests(digests) => {
                (digests[item as usize] as u64).times_high(self.plan.item_values())
            }
        })
    }

    fn client_dummy<W: Word>(&self) -> W {
        W::truncate(self.plan.modulus() - 1)
    }

    /// What a request starts with. The sides agree on it only if they share tuples and hash key.
    fn seal(&self, tag: Block) -> Block {
        let mut block = [tag];
        self.cipher.encrypt(&mut block);
        block[0]
    }
}

#[cfg(test)]
mod tests;
