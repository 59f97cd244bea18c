//! The counting Bloom filter: a Bloom filter's bytes, an index, and the non-zero counters in unary.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{HEADER, Marks, Shape, bitmap, bitmap_end, header, items, marks, shape::BLOCK_CELLS};
use crate::{Error, Filter, Source, bits, error::well_formed};

/// The most that a block's counters add up to. It bounds a lookup, and uniform digests never come
/// near it.
const BLOCK_LIMIT: u64 = 4 * BLOCK_CELLS as u64;

/// A counting Bloom filter: a [`Bloom`](super::Bloom) filter and `fpp_bits` more bits for each
/// item that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CountingBloom(Shape);

impl CountingBloom {
    /// A filter that errs on at most one lookup in `2^fpp_bits` with `capacity` items.
    pub fn new(capacity: u64, fpp_bits: u8) -> Result<Self, Error> {
        Shape::for_rate(capacity, fpp_bits).map(Self)
    }

    /// A filter of at least `counters` counters, of which each item raises `hashes`.
    pub fn with_shape(capacity: u64, counters: u64, hashes: u8) -> Result<Self, Error> {
        Shape::new(capacity, counters, hashes).map(Self)
    }

    /// Checks a filter's length.
    fn open<S: Source + ?Sized>(&self, filter: &S) -> Result<(), Error> {
        let end = self.unary_at(items(&self.0, filter)?);
        well_formed(end.div_ceil(8) == filter.len() as u64)
    }

    /// The bit at which the counters that follow this many items start.
    fn unary_at(&self, items: u64) -> u64 {
        8 * (bitmap_end(&self.0) + 4 * self.0.blocks as u64) + items * u64::from(self.0.hashes)
    }

    /// The bits of a block's counters.
    fn unary<S: Source + ?Sized>(&self, filter: &S, block: usize) -> Result<Range<u64>, Error> {
        let end_of = |block| bits::field(filter, 8 * bitmap_end(&self.0) + 32 * block as u64, 32);
        let (first, end) = (block.checked_sub(1).map_or(Ok(0), end_of)?, end_of(block)?);
        well_formed(first <= end && end <= items(&self.0, filter)?)?;
        well_formed((end - first) * u64::from(self.0.hashes) <= BLOCK_LIMIT)?;
        Ok(self.unary_at(first)..self.unary_at(end))
    }

    /// Sets `counters` to a block's, after the deltas.
    fn counters<S: Source + ?Sized>(
        &self,
        filter: &S,
        deltas: &[Marks<'_, S>],
        block: usize,
        counters: &mut [i32],
    ) -> Result<(), Error> {
        let unary = self.unary(filter, block)?;
        let mut starts = Vec::with_capacity(counters.len());
        bits::each_one(filter, unary.start, unary.end, |at| starts.push(at as i32))?;
        starts.push((unary.end - unary.start) as i32);
        let mut values = starts.windows(2).map(|pair| pair[1] - pair[0]);
        counters.fill(0);
        bits::each_one(bitmap(&self.0, filter, block)?, 0, counters.len() as u64, |cell| {
            counters[cell as usize] = values.next().unwrap_or(0);
        })?;
        for delta in deltas {
            delta.each(block, |cell, removed| {
                counters[cell] = counters[cell].wrapping_add(if removed { -1 } else { 1 });
            })?;
        }
        Ok(())
    }

    /// Encodes the counters that `fill` gives for each block in turn.
    fn encode(
        &self,
        mut fill: impl FnMut(usize, &mut [i32]) -> Result<(), Error>,
    ) -> Result<Vec<u8>, Error> {
        let (shape, hashes) = (&self.0, usize::from(self.0.hashes));
        let (mut bytes, mut index, mut unary) = (vec![0; HEADER], Vec::new(), Vec::new());
        let (mut counters, mut flags, mut items) = (vec![0; shape.cells], Vec::new(), 0);
        for block in 0..shape.blocks {
            fill(block, &mut counters)?;
            if counters.iter().fold(0, |signs, counter| signs | counter) < 0 {
                return Err(Error::Absent);
            }
            let total: u64 = counters.iter().map(|&counter| u64::from(counter as u32)).sum();
            if total > BLOCK_LIMIT {
                return Err(Error::Full);
            }
            well_formed((total as usize).is_multiple_of(hashes))?;
            items += total / hashes as u64;
            index.extend(header(shape, items)?);
            pack_nonzero(&counters, &mut bytes);

            // A counter is a one and then zeros, so an empty cell sets the bit of the next.
            let mut at = flags.len();
            flags.resize(at + total as usize + 1, 0);
            for &counter in &counters {
                flags[at] = 1;
                at += counter as usize;
            }
            flags.truncate(at);
            bits::pack(&flags[..at / 64 * 64], &mut unary);
            flags.drain(..at / 64 * 64);
        }
        flags.resize(64, 0);
        bits::pack(&flags, &mut unary);
        unary.truncate((items * hashes as u64).div_ceil(8) as usize);
        bytes[..HEADER].copy_from_slice(&header(shape, items)?);
        bytes.reserve_exact(index.len() + unary.len());
        bytes.extend(index);
        bytes.extend(unary);
        Ok(bytes)
    }
}

impl Filter for CountingBloom {
    fn capacity(&self) -> u64 {
        self.0.capacity
    }

    fn can_remove(&self) -> bool {
        true
    }

    fn build(&self, sorted: &[u128]) -> Result<Vec<u8>, Error> {
        header(&self.0, sorted.len() as u64)?;
        let mut blocks = self.0.split(sorted)?;
        self.encode(|_, counters| {
            counters.fill(0);
            for key in blocks.next().into_iter().flatten() {
                self.0.cells_of(key).for_each(|cell| counters[cell] += 1);
            }
            Ok(())
        })
    }

    fn delta(&self, added: &[u128], removed: &[u128]) -> Result<Vec<u8>, Error> {
        marks::encode(&self.0, added, Some(removed))
    }

    fn contains<S: Source + ?Sized>(
        &self,
        filter: &S,
        deltas: &[&S],
        digests: &[u128],
        found: &mut [bool],
    ) -> Result<(), Error> {
        self.open(filter)?;
        let deltas = Marks::open_all(&self.0, true, deltas)?;
        super::contains(&self.0, filter, &deltas, digests, found, |block, bitmap| {
            let mut counters = vec![0; self.0.cells];
            self.counters(filter, &deltas, block, &mut counters)?;
            bitmap.clear();
            pack_nonzero(&counters, bitmap);
            Ok(())
        })
    }

    fn apply(&self, filter: &[u8], deltas: &[&[u8]]) -> Result<Vec<u8>, Error> {
        self.validate(filter)?;
        let deltas = Marks::open_all(&self.0, true, deltas)?;
        self.encode(|block, counters| self.counters(filter, &deltas, block, counters))
    }

    fn validate(&self, filter: &[u8]) -> Result<(), Error> {
        self.open(filter)?;
        (0..self.0.blocks).try_for_each(|block| self.unary(filter, block).map(drop))
    }

    fn validate_delta(&self, delta: &[u8]) -> Result<(), Error> {
        Marks::open(&self.0, true, delta)?.validate()
    }
}

/// Appends a bit for each counter, set if that is above zero.
fn pack_nonzero(counters: &[i32], bytes: &mut Vec<u8>) {
    for counters in counters.as_chunks::<64>().0 {
        bits::pack(&counters.map(|counter| u8::from(counter > 0)), bytes);
    }
}
