//! What can go wrong.

use std::ops::RangeInclusive;

/// Why a filter operation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are more items than the capacity, or they crowd into one part of the filter.
    #[error("the items do not fit into the filter; rebuild it with a larger capacity")]
    Full,
    /// A Bloom filter was asked to remove items.
    #[error("a Bloom filter cannot remove items; rebuild it, or use another kind of filter")]
    CannotRemove,
    /// The digests were not in ascending order.
    #[error("the digests are out of order; sort them first")]
    Unsorted,
    /// A delta removes something that the filter does not hold.
    #[error("a delta removes an item that is not in the filter; fetch the whole filter again")]
    Absent,
    /// The bytes are unreadable, or are no filter or delta with these parameters.
    #[error("the filter or delta is damaged or has other parameters; fetch or build it again")]
    Malformed,
    /// A parameter is out of range.
    #[error("the filter's {name} is {given}; choose from {} to {}", allowed.start(), allowed.end())]
    Parameter {
        /// Which parameter.
        name: &'static str,
        /// Its value.
        given: u64,
        /// The values that it may have.
        allowed: RangeInclusive<u64>,
    },
    /// A name is not that of a [`Kind`](crate::Kind).
    #[error("there is no such filter; choose golomb, cuckoo, bloom or counting-bloom")]
    UnknownKind,
}

/// Checks that a parameter is in its range.
pub(crate) fn check(
    name: &'static str,
    given: impl Into<u64>,
    allowed: RangeInclusive<u64>,
) -> Result<(), Error> {
    let given = given.into();
    if allowed.contains(&given) { Ok(()) } else { Err(Error::Parameter { name, given, allowed }) }
}

/// Checks something that holds for all well-formed bytes.
#[inline]
pub(crate) fn well_formed(holds: bool) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Malformed) }
}
