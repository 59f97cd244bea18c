//! The client's cuckoo table and its side of the comparison.

use std::sync::Arc;

use super::{HashKey, Hashing};
use crate::{
    ClientTuples, Error, Plan, Set,
    field::{Field, Word, with_field},
    packing::Packer,
    plan::TABLES,
    secret::Secret,
    tuples::masks,
};

const EMPTY: u32 = u32::MAX;

/// The client's items, at most one in each bin.
#[derive(Debug)]
pub struct ClientTable {
    hashing: Hashing,
    /// The item in each bin, padded to whole ranges.
    bins: Secret<u32>,
}

/// One range's comparison, waiting for the server's answer.
#[derive(Debug)]
pub struct Comparison(ClientTuples);

/// Which bins of one range matched. Neither its size nor the time to make it depends on that.
#[derive(Debug)]
pub struct Hits {
    first_bin: usize,
    marks: Secret<u8>,
}

impl ClientTable {
    /// Places distinct items.
    ///
    /// All items without a place move into one table at a time and evict what is there, which
    /// needs no branch and lets the memory accesses overlap. Every item tries its bins in turn, so
    /// this ends whenever a placement exists.
    pub fn new(plan: Plan, set: Arc<Set>, key: HashKey) -> Result<Self, Error> {
        let count = set.len();
        let hashing = Hashing::new(plan, set, plan.client_items(), key)?;
        let mut choices = [(); TABLES].map(|()| Secret(Vec::with_capacity(count)));
        hashing.locate(0..count, |_, bins| {
            choices.iter_mut().zip(bins).for_each(|(choices, bin)| choices.0.push(bin));
        });

        let mut bins = Secret(vec![EMPTY; plan.ranges() * plan.width()]);
        let mut homeless: Vec<u32> = (0..count as u32).collect();
        // About three moves an item are needed.
        let mut moves_left = 64 * count + (1 << 20);
        for (table, choices) in choices.iter().enumerate().cycle() {
            if homeless.is_empty() {
                break;
            }
            moves_left = moves_left.checked_sub(homeless.len()).ok_or(Error::Overflow)?;
            let table = &mut bins[table * plan.table_bins()..][..plan.table_bins()];
            move_in(table, choices, &mut homeless);
        }
        Ok(Self { hashing, bins })
    }

    /// Spends one range's tuples on the request for [`ServerTable::answer`](crate::ServerTable).
    pub fn ask(&self, tuples: ClientTuples) -> Result<(Comparison, Vec<u8>), Error> {
        if tuples.plan != self.hashing.plan {
            return Err(Error::ForeignTuples);
        }
        let request = with_field!(tuples.plan, |field| self.request(field, &tuples));
        Ok((Comparison(tuples), request))
    }

    /// The positions in the set of the items that matched, in no particular order.
    pub fn matches(&self, hits: &[Hits]) -> impl Iterator<Item = usize> {
        hits.iter().flat_map(|hits| {
            let items = self.bins.iter().skip(hits.first_bin).zip(hits.marks.iter());
            let mut found = vec![0; hits.marks.len()];
            let mut count = 0;
            for (&item, &mark) in items {
                found[count] = item as usize;
                count += usize::from((mark != 0) & (item != EMPTY));
            }
            found.into_iter().take(count)
        })
    }

    fn request<W: Word>(&self, field: Field<W>, tuples: &ClientTuples) -> Vec<u8> {
        let (hashing, width) = (&self.hashing, tuples.plan.width());
        let mut row = masks(&tuples.plan, field, tuples.mask_seed());
        let last = hashing.set.len().checked_sub(1).map(|last| last as u32);
        for (mask, &item) in row.iter_mut().zip(&self.bins[tuples.range * width..]) {
            // An empty bin does the same work as a full one.
            let value = last.map_or(W::ZERO, |last| hashing.value(item.min(last)));
            let value =
                std::hint::select_unpredictable(item == EMPTY, hashing.client_dummy(), value);
            *mask = field.sub(*mask, value);
        }
        let mut request = hashing.seal(tuples.tag()).as_bytes().to_vec();
        Packer::new(field, width).append(&row, &mut request);
        request
    }
}

impl Comparison {
    /// Compares the server's answer with the tuples.
    pub fn finish(self, answer: &[u8]) -> Result<Hits, Error> {
        let ClientTuples { plan, range, .. } = self.0;
        Error::expect_length(answer, plan.answer_bytes())?;
        let marks = with_field!(plan, |field| self.marks(field, answer));
        Ok(Hits { first_bin: range * plan.width(), marks })
    }

    fn marks<W: Word>(&self, field: Field<W>, answer: &[u8]) -> Secret<u8> {
        let (width, row_bytes) = (self.0.plan.width(), self.0.plan.row_bytes());
        let (mut packer, mut marks) = (Packer::new(field, width), Secret::zeroed(width));
        for (answers, products) in answer.chunks(row_bytes).zip(self.0.products().chunks(row_bytes))
        {
            packer.mark_equal(answers, products, &mut marks);
        }
        marks.iter().map(|&mark| mark.into() as u8).collect()
    }
}

/// Puts each homeless item in its bin of one table, and leaves those that were evicted.
fn move_in(table: &mut [u32], choices: &[u32], homeless: &mut Vec<u32>) {
    // Three simple loops: no address in them waits for an earlier cache miss.
    const BATCH: usize = 256;
    let (mut batch, mut evicted) = ([0; BATCH], 0);
    for first in (0..homeless.len()).step_by(BATCH) {
        let items = &homeless[first..homeless.len().min(first + BATCH)];
        let batch = &mut batch[..items.len()];
        batch.iter_mut().zip(items).for_each(|(bin, &item)| *bin = choices[item as usize]);
        for (entry, &item) in batch.iter_mut().zip(items) {
            *entry = std::mem::replace(&mut table[*entry as usize], item);
        }
        for &previous in &*batch {
            homeless[evicted] = previous;
            evicted += usize::from(previous != EMPTY);
        }
    }
    homeless.truncate(evicted);
}
