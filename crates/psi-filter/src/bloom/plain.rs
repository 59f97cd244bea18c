//! The Bloom filter.

use serde::{Deserialize, Serialize};

use super::{HEADER, Marks, Shape, bitmap_end, header, items, marks};
use crate::{Error, Filter, Source, bits, error::well_formed};

/// A Bloom filter: about `1.5 * fpp_bits` bits for each item of its capacity. It cannot remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bloom(Shape);

impl Bloom {
    /// A filter that errs on at most one lookup in `2^fpp_bits` with `capacity` items.
    pub fn new(capacity: u64, fpp_bits: u8) -> Result<Self, Error> {
        Shape::for_rate(capacity, fpp_bits).map(Self)
    }

    /// A filter of at least `bits` bits, of which each item sets `hashes`. The paper takes
    /// `1.44 * hashes` bits an item.
    pub fn with_shape(capacity: u64, bits: u64, hashes: u8) -> Result<Self, Error> {
        Shape::new(capacity, bits, hashes).map(Self)
    }

    /// Checks a filter's length, and gives its number of items.
    fn open<S: Source + ?Sized>(&self, filter: &S) -> Result<u64, Error> {
        well_formed(filter.len() as u64 == bitmap_end(&self.0))?;
        items(&self.0, filter)
    }
}

impl Filter for Bloom {
    fn capacity(&self) -> u64 {
        self.0.capacity
    }

    fn can_remove(&self) -> bool {
        false
    }

    fn build(&self, sorted: &[u128]) -> Result<Vec<u8>, Error> {
        let shape = &self.0;
        let mut bytes = header(shape, sorted.len() as u64)?.to_vec();
        bytes.reserve_exact(bitmap_end(shape) as usize - HEADER);
        // With a byte for each cell, setting one is a plain store.
        let mut flags = vec![0; shape.cells];
        for keys in shape.split(sorted)? {
            flags.fill(0);
            for key in keys {
                shape.cells_of(key).for_each(|cell| flags[cell] = 1);
            }
            bits::pack(&flags, &mut bytes);
        }
        Ok(bytes)
    }

    fn delta(&self, added: &[u128], removed: &[u128]) -> Result<Vec<u8>, Error> {
        if !removed.is_empty() {
            return Err(Error::CannotRemove);
        }
        marks::encode(&self.0, added, None)
    }

    fn contains<S: Source + ?Sized>(
        &self,
        filter: &S,
        deltas: &[&S],
        digests: &[u128],
        found: &mut [bool],
    ) -> Result<(), Error> {
        self.open(filter)?;
        let deltas = Marks::open_all(&self.0, false, deltas)?;
        super::contains(&self.0, filter, &deltas, digests, found, |_, _| Err(Error::CannotRemove))
    }

    fn apply(&self, filter: &[u8], deltas: &[&[u8]]) -> Result<Vec<u8>, Error> {
        let shape = &self.0;
        let deltas = Marks::open_all(shape, false, deltas)?;
        let items = self.open(filter)? + deltas.iter().map(Marks::changes).sum::<u64>();
        let mut bytes = [&header(shape, items)?, &filter[HEADER..]].concat();
        for (block, bitmap) in bytes[HEADER..].chunks_mut(shape.cells / 8).enumerate() {
            for delta in &deltas {
                delta.each(block, |cell, _| bitmap[cell / 8] |= 1 << (cell % 8))?;
            }
        }
        Ok(bytes)
    }

    fn validate(&self, filter: &[u8]) -> Result<(), Error> {
        self.open(filter).map(drop)
    }

    fn validate_delta(&self, delta: &[u8]) -> Result<(), Error> {
        Marks::open(&self.0, false, delta)?.validate()
    }
}
