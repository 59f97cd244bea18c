//! The Golomb-coded set.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Filter, MAX_CAPACITY, MAX_FPP_BITS, Source, changes,
    error::{check, well_formed},
    rice::{Code, List},
    space::{Space, fits},
};

/// Sorted fingerprints, Rice-coded in indexed blocks: the smallest of the filters.
///
/// A fingerprint is the digest scaled to `capacity * 2^fpp_bits` values, so a stranger matches one
/// of `n` items with probability at most `n / capacity * 2^-fpp_bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Golomb {
    capacity: u64,
    fpp_bits: u8,
}

impl Golomb {
    /// A filter that errs on at most one lookup in `2^fpp_bits` with `capacity` items.
    pub fn new(capacity: u64, fpp_bits: u8) -> Result<Self, Error> {
        check("capacity", capacity, 1..=MAX_CAPACITY)?;
        check("fpp-bits", fpp_bits, 1..=MAX_FPP_BITS.into())?;
        Ok(Self { capacity, fpp_bits })
    }

    fn space(&self) -> Space {
        Space { slots: self.capacity, bits: self.fpp_bits.into() }
    }

    fn code(&self) -> Code {
        Code { keys: self.space().size(), signed: false }
    }

    fn open<'a, S: Source + ?Sized>(&self, filter: &'a S) -> Result<List<'a, S>, Error> {
        let list = List::open(self.code(), filter, 0)?;
        well_formed(list.len() <= self.capacity)?;
        Ok(list)
    }
}

impl Filter for Golomb {
    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn can_remove(&self) -> bool {
        true
    }

    fn build(&self, sorted: &[u128]) -> Result<Vec<u8>, Error> {
        fits(sorted.len(), self.capacity)?;
        self.code().encode(self.space().keys(sorted))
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
        let list = self.open(filter)?;
        changes::contains(self.space(), &list, deltas, digests, found)
    }

    fn apply(&self, filter: &[u8], deltas: &[&[u8]]) -> Result<Vec<u8>, Error> {
        let keys = changes::apply(self.space(), &self.open(filter)?.entries()?, deltas)?;
        fits(keys.len(), self.capacity)?;
        self.code().encode(keys.into_iter())
    }

    fn validate(&self, filter: &[u8]) -> Result<(), Error> {
        self.open(filter)?.validate()
    }

    fn validate_delta(&self, delta: &[u8]) -> Result<(), Error> {
        changes::validate(self.space(), delta)
    }
}

#[derive(Deserialize)]
struct Unchecked {
    capacity: u64,
    fpp_bits: u8,
}

impl TryFrom<Unchecked> for Golomb {
    type Error = Error;

    fn try_from(fields: Unchecked) -> Result<Self, Error> {
        Self::new(fields.capacity, fields.fpp_bits)
    }
}
