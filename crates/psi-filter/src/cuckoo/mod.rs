//! The compressed Cuckoo filter of Kales et al., "Mobile Private Contact Discovery at Scale"
//! (2019), section 4.1.
//!
//! Departures from the paper:
//!
//! - A tag's lowest bit tells which of its two buckets it is in, and the rest is the fingerprint.
//!   The error rate for a tag size is unchanged, since a stranger must match that bit too. But every
//!   item's first bucket can be recovered, so the same set always gives the same bytes.
//! - The second bucket is the first plus a hash of the fingerprint, modulo any number of buckets.
//! - An index of half a bit a bucket lets lookups work on the compressed form.
//! - An update's tags and bucket indices are sorted and Rice-coded.

mod place;
mod table;

use serde::{Deserialize, Serialize};

use self::table::Table;
use crate::{
    Error, Filter, MAX_CAPACITY, MAX_FPP_BITS, Source, changes,
    error::check,
    space::{Space, fits, mix, scale},
};

/// A Cuckoo filter without its empty slots.
///
/// With `n` items a stranger matches with probability at most `2 * n / buckets * 2^-tag_bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Cuckoo {
    capacity: u64,
    buckets: u64,
    bucket_size: u8,
    tag_bits: u8,
    encoding: Occupancy,
}

/// How a Cuckoo filter says which of its slots hold a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Occupancy {
    /// One bit for each slot.
    Bitmap,
    /// The number of tags in each bucket, in binary.
    Counts,
}

impl Cuckoo {
    /// A filter that errs on at most one lookup in `2^fpp_bits` with `capacity` items. As in the
    /// paper, buckets have three slots and are two thirds full at capacity.
    pub fn new(capacity: u64, fpp_bits: u8) -> Result<Self, Error> {
        check("capacity", capacity, 1..=MAX_CAPACITY)?;
        check("fpp-bits", fpp_bits, 1..=MAX_FPP_BITS.into())?;
        // Seven items with the same two buckets cannot be placed. These least sizes keep the chance
        // of that to about 2^-30 or less.
        let tag_bits = (fpp_bits + 2).clamp(10, 64);
        let doublings = (fpp_bits + 2).saturating_sub(tag_bits);
        let buckets = (capacity.div_ceil(2) << doublings).max(128);
        Self::with_shape(capacity, buckets, 3, tag_bits)
    }

    /// A filter of any shape, in the smaller of the two encodings. The paper's for 2^20 items is
    /// `with_shape(1 << 20, 1 << 19, 3, 32)`.
    pub fn with_shape(
        capacity: u64,
        buckets: u64,
        bucket_size: u8,
        tag_bits: u8,
    ) -> Result<Self, Error> {
        check("number of buckets", buckets, 1..=MAX_CAPACITY)?;
        check("bucket size", bucket_size, 1..=64)?;
        check("tag size", tag_bits, 2..=64)?;
        check("capacity", capacity, 1..=MAX_CAPACITY.min(buckets * u64::from(bucket_size)))?;
        let encoding = if bucket_size < 3 { Occupancy::Bitmap } else { Occupancy::Counts };
        Ok(Self { capacity, buckets, bucket_size, tag_bits, encoding })
    }

    /// The same filter in the given encoding.
    #[must_use]
    pub fn with_encoding(self, encoding: Occupancy) -> Self {
        Self { encoding, ..self }
    }

    /// A key is an item's first bucket and its fingerprint.
    fn space(&self) -> Space {
        Space { slots: self.buckets, bits: u32::from(self.tag_bits) - 1 }
    }

    /// A key's first bucket, and its tag there.
    #[inline(always)]
    fn home(&self, key: u128) -> (usize, u64) {
        let space = self.space();
        (space.slot(key), (key as u64 & crate::bits::mask(space.bits)) << 1)
    }

    /// The other bucket of a tag in this one, and its tag there.
    #[inline(always)]
    fn other(&self, bucket: usize, tag: u64) -> (usize, u64) {
        let forward = 1 + scale(mix(tag >> 1, 0), self.buckets - 1);
        let sum = bucket as u64 + if tag & 1 == 0 { forward } else { self.buckets - forward };
        (sum.min(sum.wrapping_sub(self.buckets)) as usize, tag ^ 1)
    }

    fn encode(&self, keys: impl ExactSizeIterator<Item = u128>) -> Result<Vec<u8>, Error> {
        fits(keys.len(), self.capacity)?;
        let (loads, tags) = place::place(self, keys)?;
        Ok(table::encode(self, &loads, &tags))
    }
}

impl Filter for Cuckoo {
    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn can_remove(&self) -> bool {
        true
    }

    fn build(&self, sorted: &[u128]) -> Result<Vec<u8>, Error> {
        self.encode(self.space().keys(sorted))
    }

    fn delta(&self, added: &[u128], removed: &[u128]) -> Result<Vec<u8>, Error> {
        changes::encode(self.space(), added, removed)
    }

    fn contains<S: Source + ?Sized>(
        &self,
        filter: &S,
        deltas: &[&S],
        digests: &[u128],
        found: &mut [bool],
    ) -> Result<(), Error> {
        let table = Table::open(*self, filter)?;
        changes::contains(self.space(), &table, deltas, digests, found)
    }

    fn apply(&self, filter: &[u8], deltas: &[&[u8]]) -> Result<Vec<u8>, Error> {
        let keys = Table::open(*self, filter)?.keys()?;
        self.encode(changes::apply(self.space(), &keys, deltas)?.into_iter())
    }

    fn validate(&self, filter: &[u8]) -> Result<(), Error> {
        Table::open(*self, filter)?.validate()
    }

    fn validate_delta(&self, delta: &[u8]) -> Result<(), Error> {
        changes::validate(self.space(), delta)
    }
}

#[derive(Deserialize)]
struct Unchecked {
    capacity: u64,
    buckets: u64,
    bucket_size: u8,
    tag_bits: u8,
    encoding: Occupancy,
}

impl TryFrom<Unchecked> for Cuckoo {
    type Error = Error;

    fn try_from(fields: Unchecked) -> Result<Self, Error> {
        let Unchecked { capacity, buckets, bucket_size, tag_bits, encoding } = fields;
        Ok(Self::with_shape(capacity, buckets, bucket_size, tag_bits)?.with_encoding(encoding))
    }
}
