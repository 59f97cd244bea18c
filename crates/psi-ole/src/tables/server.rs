//! The server's bins and its side of the comparison.

use std::{ops::Range, sync::Arc};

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

/// An entry is a bin, counted from the start of its range, and then a field element.
const BIN_BYTES: usize = size_of::<u16>();

/// The server's items, each in its three bins, with the tuples to compare them once.
///
/// It holds 12 to 30 bytes an item. A range's bins are padded only while it is being answered.
#[derive(Debug)]
pub struct ServerTable {
    hashing: Hashing,
    tuples: Ledger,
    /// For each range, the seed of its bins' first places and dummies.
    seeds: Prg,
    /// For each thread's part of the set, the entries of each range.
    parts: Vec<Vec<Secret<u8>>>,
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
        let part = |first: usize| {
            let items = first..count.min(first + part_len);
            with_field!(plan, |field| sort_by_range(&hashing, field, items))
        };
        let parts = (0..count).into_par_iter().step_by(part_len).map(part).collect();
        Ok(Self { hashing, tuples, seeds: Prg::new(Block::random(rng)), parts })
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
    /// the others' answers are uniform, so this hides as much as a shuffle. Its dummy is secret
    /// too: a client that asked for the dummy would count the bin's items.
    fn fill<W: Word>(&self, range: usize) -> Result<Secret<W>, Error> {
        let (width, size) = (self.hashing.plan.width(), self.hashing.plan.bin_size());
        let mut starts = Secret::<u32>::zeroed(width);
        let rows = Rows::new(self.seeds.block(range as u64));
        rows.uniform(0, 0, size as u32, &mut starts);
        let mut dummies = Secret::<W>::zeroed(width);
        let first_dummy = W::truncate(self.hashing.plan.item_values());
        rows.uniform(1, first_dummy, self.hashing.client_dummy(), &mut dummies);
        let mut next: Secret<u32> = starts.iter().copied().collect();
        let mut values = Secret(dummies.repeat(size));
        for entries in self.parts.iter().map(|part| &part[range]) {
            for entry in entries.chunks_exact(BIN_BYTES + size_of::<W>()) {
                let bin = usize::from(u16::from_le_bytes([entry[0], entry[1]]));
                let value = bytemuck::pod_read_unaligned(&entry[BIN_BYTES..]);
                let place = next[bin] as usize;
                next[bin] += 1;
                values[place.min(place.wrapping_sub(size)).min(size - 1) * width + bin] = value;
            }
        }
        let fullest = next.iter().zip(starts.iter()).map(|(next, start)| next - start).max();
        if fullest > Some(size as u32) { Err(Error::Overflow) } else { Ok(values) }
    }
}

/// The entries that these items add to each range.
fn sort_by_range<W: Word>(hashing: &Hashing, _: Field<W>, items: Range<usize>) -> Vec<Secret<u8>> {
    let (plan, entry_bytes) = (&hashing.plan, BIN_BYTES + size_of::<W>());
    let (table_bins, shift) = (plan.table_bins() as u32, plan.width().ilog2());
    let expected = (items.len() as u64 * plan.width() as u64 / u64::from(table_bins)) as usize;
    let room = || Secret(Vec::with_capacity((expected + 6 * expected.isqrt()) * entry_bytes));
    let mut ranges: Vec<_> = (0..plan.ranges()).map(|_| room()).collect();
    hashing.locate(items, |item, bins| {
        let value = u128::from(hashing.value::<u64>(item)) << (8 * BIN_BYTES);
        for (table, bin) in (0..TABLES as u32).zip(bins) {
            let bin = table * table_bins + bin;
            let entry = value | u128::from(bin & ((1 << shift) - 1));
            let entries = &mut ranges[(bin >> shift) as usize].0;
            entries.extend_from_slice(&entry.to_le_bytes()[..BIN_BYTES + size_of::<W>()]);
        }
    });
    ranges
}
