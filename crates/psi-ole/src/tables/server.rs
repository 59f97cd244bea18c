//! The server's bins and its side of the comparison.

use std::sync::Arc;

use bytemuck::Zeroable;
use psi_block::{Block, Prg};
use rand_core::CryptoRng;
use rayon::prelude::*;

use super::{HashKey, Hashing};
use crate::{
    Error, ServerTuples, Set,
    field::{Field, Word, with_field},
    packing::Packer,
    plan::TABLES,
    random::Rows,
    secret::Secret,
    simd::update_with_two,
    tuples::{Ledger, ServerRange, TAG_BYTES},
};

/// The server's items, each in its three bins, with the tuples to compare them once.
///
/// It holds 18 bytes an item. A range's bins are padded only while it is being answered.
#[derive(Debug)]
pub struct ServerTable {
    hashing: Hashing,
    tuples: Ledger,
    rotations: Prg,
    /// For each thread's part of the set, the entries of each range.
    parts: Vec<Vec<Secret<Entry>>>,
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(2))]
struct Entry {
    item: u32,
    /// Counted from the start of the range.
    bin: u16,
}

impl ServerTable {
    /// Hashes distinct items, on rayon's pool.
    pub fn new(
        tuples: ServerTuples,
        set: Arc<Set>,
        key: HashKey,
        rng: &mut dyn CryptoRng,
    ) -> Result<Self, Error> {
        let (tuples, count) = (tuples.ledger(), set.len());
        let plan = tuples.plan;
        let hashing = Hashing::new(plan, set, plan.server_items(), key)?;
        let part_len = count.div_ceil(rayon::current_num_threads()).max(1 << 16);
        let (table_bins, shift) = (plan.table_bins() as u32, plan.width().ilog2());
        let part = |first: usize| {
            let items = first..count.min(first + part_len);
            let expected =
                (items.len() as u64 * plan.width() as u64 / u64::from(table_bins)) as usize;
            let room = || Secret(Vec::with_capacity(expected + 6 * expected.isqrt()));
            let mut ranges: Vec<_> = (0..plan.ranges()).map(|_| room()).collect();
            hashing.locate(items, |item, bins| {
                for (table, bin) in (0..TABLES as u32).zip(bins) {
                    let bin = table * table_bins + bin;
                    let entry = Entry { item, bin: (bin & ((1 << shift) - 1)) as u16 };
                    ranges[(bin >> shift) as usize].0.push(entry);
                }
            });
            ranges
        };
        let parts = (0..count).into_par_iter().step_by(part_len).map(part).collect();
        Ok(Self { hashing, tuples, rotations: Prg::new(Block::random(rng)), parts })
    }

    /// Answers a [`ClientTable::ask`](crate::ClientTable::ask). Each range is answered once.
    pub fn answer(&self, range: usize, request: &[u8]) -> Result<Vec<u8>, Error> {
        let plan = &self.hashing.plan;
        Error::expect_length(request, TAG_BYTES + plan.row_bytes())?;
        let (tuples, (seal, row)) = (self.tuples.spend(range)?, request.split_at(TAG_BYTES));
        if self.hashing.seal(tuples.tag) != bytemuck::pod_read_unaligned(seal) {
            return Err(Error::ForeignTuples);
        }
        with_field!(plan, |field| self.compare(field, range, &tuples, row))
    }

    fn compare<W: Word>(
        &self,
        field: Field<W>,
        range: usize,
        tuples: &ServerRange,
        row: &[u8],
    ) -> Result<Vec<u8>, Error> {
        let (plan, width) = (&self.hashing.plan, self.hashing.plan.width());
        let mut masked = vec![W::ZERO; width];
        Packer::new(field, width).read(row, &mut masked)?;
        let values = self.fill::<W>(range)?;
        let mut answer = Vec::with_capacity(plan.answer_bytes());
        let points = |place: usize, row: &mut [W]| {
            let values = &values[place * width..][..width];
            update_with_two(row, &masked, values, move |_, masked, value| field.add(masked, value));
        };
        tuples.evaluate(plan, field, points, &mut answer);
        Ok(answer)
    }

    /// A row of values for each place in a range's bins.
    ///
    /// A bin fills cyclically from a secret random place. At most one of its values can match and
    /// the others' answers are uniform, so this hides as much as a shuffle.
    fn fill<W: Word>(&self, range: usize) -> Result<Secret<W>, Error> {
        let (width, size) = (self.hashing.plan.width(), self.hashing.plan.bin_size());
        let mut starts = Secret::<u32>::zeroed(width);
        Rows::new(self.rotations.block(range as u64)).uniform(0, 0, size as u32, &mut starts);
        let mut next: Secret<u32> = starts.iter().copied().collect();
        let mut values = Secret(vec![self.hashing.server_dummy(); size * width]);
        for entries in self.parts.iter().map(|part| &part[range]) {
            // On its own, this loop overlaps its cache misses.
            let own: Secret<W> =
                entries.iter().map(|entry| self.hashing.value(entry.item)).collect();
            for (entry, &value) in entries.iter().zip(own.iter()) {
                let bin = usize::from(entry.bin);
                let place = next[bin] as usize;
                next[bin] += 1;
                values[place.min(place.wrapping_sub(size)).min(size - 1) * width + bin] = value;
            }
        }
        let fullest = next.iter().zip(starts.iter()).map(|(next, start)| next - start).max();
        if fullest > Some(size as u32) { Err(Error::Overflow) } else { Ok(values) }
    }
}
