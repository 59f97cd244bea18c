//! A party's items, in the form that every run starts from.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Error, MAX_ITEMS, secret::Secret};

/// What items are, which decides the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Domain {
    /// Four big-endian bytes. They are compared exactly, in a small field.
    U32,
    /// Any bytes. Their hashes are compared, in a field of 62 or 64 bits.
    Bytes,
}

/// A list of items: 4 bytes for each number, or a 16-byte hash of anything else.
#[derive(Debug)]
pub struct Set(pub(crate) Keys);

#[derive(Debug)]
pub(crate) enum Keys {
    Numbers(Secret<u32>),
    Digests(Secret<u128>),
}

impl Set {
    /// The set of `item(0)` to `item(count - 1)`, in that order, hashed on rayon's pool.
    ///
    /// A run needs distinct items: see [`Self::deduplicate`].
    pub fn new<'a>(
        domain: Domain,
        count: usize,
        item: impl Fn(usize) -> &'a [u8] + Sync,
    ) -> Result<Self, Error> {
        if count > MAX_ITEMS {
            return Err(Error::TooManyItems(count));
        }
        Ok(Self(match domain {
            Domain::U32 => {
                // A vector that grew would leave copies behind.
                let mut numbers = Secret::zeroed(count);
                for (index, number) in numbers.iter_mut().enumerate() {
                    *number = scramble(item(index).try_into().map_err(|_| Error::NotU32)?);
                }
                Keys::Numbers(numbers)
            }
            Domain::Bytes => {
                let key = digest_key();
                let digests = (0..count).into_par_iter().map(|index| digest(&key, item(index)));
                Keys::Digests(Secret(digests.collect()))
            }
        }))
    }

    /// Joins sets of one domain, sorts them and drops repeated items.
    pub fn deduplicate(domain: Domain, parts: Vec<Self>) -> Result<Self, Error> {
        let total = parts.iter().map(Self::len).sum();
        let mut keys = match domain {
            Domain::U32 => Keys::Numbers(Secret(Vec::with_capacity(total))),
            Domain::Bytes => Keys::Digests(Secret(Vec::with_capacity(total))),
        };
        for part in parts {
            match (&mut keys, &part.0) {
                (Keys::Numbers(all), Keys::Numbers(part)) => all.0.extend_from_slice(part),
                (Keys::Digests(all), Keys::Digests(part)) => all.0.extend_from_slice(part),
                _ => return Err(Error::Unplanned),
            }
        }
        match &mut keys {
            Keys::Numbers(numbers) => numbers.sort_distinct(),
            Keys::Digests(digests) => digests.sort_distinct(),
        }
        let set = Self(keys);
        if set.len() > MAX_ITEMS { Err(Error::TooManyItems(set.len())) } else { Ok(set) }
    }

    /// What its items are.
    pub fn domain(&self) -> Domain {
        match self.0 {
            Keys::Numbers(_) => Domain::U32,
            Keys::Digests(_) => Domain::Bytes,
        }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        match &self.0 {
            Keys::Numbers(numbers) => numbers.len(),
            Keys::Digests(digests) => digests.len(),
        }
    }

    /// Whether there is no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a set from [`Self::deduplicate`] holds each of these items. It takes variable time.
    pub fn contains<'a>(&self, items: impl Iterator<Item = &'a [u8]>) -> Vec<bool> {
        let key = digest_key();
        let contains = |item: &[u8]| match &self.0 {
            Keys::Numbers(numbers) => {
                item.try_into().is_ok_and(|bytes| numbers.binary_search(&scramble(bytes)).is_ok())
            }
            Keys::Digests(digests) => digests.binary_search(&digest(&key, item)).is_ok(),
        };
        items.map(contains).collect()
    }
}

/// A permutation of the numbers: MurmurHash3's finaliser. Neighbours would go to neighbouring bins
/// in every table, and a few runs of them then fail to fit about once in a thousand times.
#[inline]
fn scramble(bytes: [u8; 4]) -> u32 {
    let number = u32::from_be_bytes(bytes);
    let number = (number ^ number >> 16).wrapping_mul(0x85eb_ca6b);
    let number = (number ^ number >> 13).wrapping_mul(0xc2b2_ae35);
    number ^ number >> 16
}

fn digest_key() -> [u8; 32] {
    blake3::derive_key("psi-ole v1 item", &[])
}

fn digest(key: &[u8; 32], item: &[u8]) -> u128 {
    bytemuck::pod_read_unaligned(&blake3::keyed_hash(key, item).as_bytes()[..16])
}
