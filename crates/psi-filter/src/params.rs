//! Any of the filters, chosen at run time.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Bloom, CountingBloom, Cuckoo, Error, Filter, Golomb, MAX_CAPACITY, Source, error::check,
};

/// The least room to grow, so that a small set is not republished at every addition.
const LEAST_ROOM: u64 = 256;

/// A kind of filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// [`Golomb`]
    #[default]
    Golomb,
    /// [`Cuckoo`]
    Cuckoo,
    /// [`Bloom`]
    Bloom,
    /// [`CountingBloom`]
    CountingBloom,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Golomb, Self::Cuckoo, Self::Bloom, Self::CountingBloom];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Golomb => "golomb",
            Self::Cuckoo => "cuckoo",
            Self::Bloom => "bloom",
            Self::CountingBloom => "counting-bloom",
        })
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let kind = Self::ALL.into_iter().find(|kind| kind.to_string() == name);
        kind.ok_or(Error::UnknownKind)
    }
}

/// A filter of any kind. Deserialising checks the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Params {
    /// A Golomb-coded set.
    Golomb(Golomb),
    /// A compressed Cuckoo filter.
    Cuckoo(Cuckoo),
    /// A Bloom filter.
    Bloom(Bloom),
    /// A counting Bloom filter.
    CountingBloom(CountingBloom),
}

impl Params {
    /// A filter for `items` items and a quarter more (at least 256 more), that errs on at most one
    /// lookup in `2^fpp_bits` when full.
    pub fn new(kind: Kind, items: u64, fpp_bits: u8) -> Result<Self, Error> {
        check("number of items", items, 0..=MAX_CAPACITY / 5 * 4)?;
        let capacity = items + (items / 4).max(LEAST_ROOM);
        match kind {
            Kind::Golomb => Golomb::new(capacity, fpp_bits).map(Self::Golomb),
            Kind::Cuckoo => Cuckoo::new(capacity, fpp_bits).map(Self::Cuckoo),
            Kind::Bloom => Bloom::new(capacity, fpp_bits).map(Self::Bloom),
            Kind::CountingBloom => CountingBloom::new(capacity, fpp_bits).map(Self::CountingBloom),
        }
    }

    /// Builds a filter of these sorted digests with the parameters for their number, or with larger
    /// ones in the rare case that a Cuckoo table cannot place them.
    pub fn fit(kind: Kind, fpp_bits: u8, sorted: &[u128]) -> Result<(Self, Vec<u8>), Error> {
        let mut items = sorted.len() as u64;
        loop {
            let params = Self::new(kind, items, fpp_bits)?;
            match params.build(sorted) {
                Err(Error::Full) if items < 2 * sorted.len() as u64 + 64 => items += items / 16 + 8,
                built => return built.map(|bytes| (params, bytes)),
            }
        }
    }

    /// The kind of filter.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Golomb(_) => Kind::Golomb,
            Self::Cuckoo(_) => Kind::Cuckoo,
            Self::Bloom(_) => Kind::Bloom,
            Self::CountingBloom(_) => Kind::CountingBloom,
        }
    }
}

macro_rules! dispatch {
    ($params:ident.$method:ident($($argument:ident),*)) => {
        match $params {
            Params::Golomb(filter) => filter.$method($($argument),*),
            Params::Cuckoo(filter) => filter.$method($($argument),*),
            Params::Bloom(filter) => filter.$method($($argument),*),
            Params::CountingBloom(filter) => filter.$method($($argument),*),
        }
    };
}

impl Filter for Params {
    fn capacity(&self) -> u64 {
        dispatch!(self.capacity())
    }

    fn can_remove(&self) -> bool {
        dispatch!(self.can_remove())
    }

    fn build(&self, sorted: &[u128]) -> Result<Vec<u8>, Error> {
        dispatch!(self.build(sorted))
    }

    fn delta(&self, added: &[u128], removed: &[u128]) -> Result<Vec<u8>, Error> {
        dispatch!(self.delta(added, removed))
    }

    fn contains<S: Source + ?Sized>(
        &self,
        filter: &S,
        deltas: &[&S],
        digests: &[u128],
        found: &mut [bool],
    ) -> Result<(), Error> {
        dispatch!(self.contains(filter, deltas, digests, found))
    }

    fn apply(&self, filter: &[u8], deltas: &[&[u8]]) -> Result<Vec<u8>, Error> {
        dispatch!(self.apply(filter, deltas))
    }

    fn validate(&self, filter: &[u8]) -> Result<(), Error> {
        dispatch!(self.validate(filter))
    }

    fn validate_delta(&self, delta: &[u8]) -> Result<(), Error> {
        dispatch!(self.validate_delta(delta))
    }
}
