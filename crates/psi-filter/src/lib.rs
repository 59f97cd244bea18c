//! Golomb, Cuckoo, Bloom and counting Bloom filters over 128-bit digests.
//!
//! A filter is a small `Copy` value that holds parameters. The set itself is immutable bytes and a
//! list of deltas, which are stored, sent and queried in the same form.
//!
//! ```
//! use psi_filter::{Filter, Kind, Params};
//!
//! let [ann, bob, eve] = [0x3a << 120, 0x71 << 120, 0xc5 << 120];
//! let params = Params::new(Kind::Golomb, 2, 40)?;
//! let filter = params.build(&[ann, bob])?;
//! let delta = params.delta(&[eve], &[bob])?;
//!
//! let mut found = [false; 3];
//! params.contains(&filter[..], &[&delta[..]], &[ann, bob, eve], &mut found)?;
//! assert_eq!(found, [true, false, true]);
//! assert_eq!(params.apply(&filter, &[&delta])?, params.build(&[ann, eve])?);
//! # Ok::<(), psi_filter::Error>(())
//! ```
//!
//! Digests must be uniformly distributed in their top 98 bits, as the output of a hash is; the
//! other bits are ignored. Filters do not know the exact set: the caller adds only what is absent
//! and removes only what is present.
//!
//! Lookups are not constant-time. The addresses that they read and the time that they take depend
//! on the digests and on the answers.

mod bits;
mod bloom;
mod changes;
mod cuckoo;
mod error;
mod golomb;
mod lanes;
mod params;
mod rice;
mod space;

use std::ops::Range;

pub use crate::{
    bloom::{Bloom, CountingBloom},
    cuckoo::{Cuckoo, Occupancy},
    error::Error,
    golomb::Golomb,
    params::{Kind, Params},
};

/// The most items that one filter can hold. Split a larger set by the digests' top bits.
pub const MAX_CAPACITY: u64 = 1 << 30;

/// The largest `fpp_bits`: an error rate of 2^-64 a lookup.
pub const MAX_FPP_BITS: u8 = 64;

/// An approximate set of digests: it never misses a member, and rarely accepts a stranger.
pub trait Filter {
    /// The error promise holds up to this many live items.
    fn capacity(&self) -> u64;

    /// Whether a delta may remove items.
    fn can_remove(&self) -> bool;

    /// Encodes a set of digests, given in ascending order.
    ///
    /// Fails with [`Error::Full`] past the capacity, or if the digests cannot all be placed.
    fn build(&self, sorted: &[u128]) -> Result<Vec<u8>, Error>;

    /// Encodes a change. Both lists are in ascending order.
    fn delta(&self, added: &[u128], removed: &[u128]) -> Result<Vec<u8>, Error>;

    /// Sets `found[i]` to whether `digests[i]` is in the filter, as if the deltas had been applied.
    ///
    /// The digests may come in any order; ascending order is fastest. On validated bytes that the
    /// sources can read this succeeds for every digest, in bounded time, whoever made the bytes.
    ///
    /// # Panics
    ///
    /// If `digests` and `found` differ in length.
    fn contains<S: Source + ?Sized>(
        &self,
        filter: &S,
        deltas: &[&S],
        digests: &[u128],
        found: &mut [bool],
    ) -> Result<(), Error>;

    /// Folds deltas into a filter, giving the same bytes as [`build`](Self::build) of the new set.
    fn apply(&self, filter: &[u8], deltas: &[&[u8]]) -> Result<Vec<u8>, Error>;

    /// Checks everything in a filter that [`contains`](Self::contains) relies on.
    ///
    /// Call it on bytes from a peer before any lookup: a lookup that failed for some digests only
    /// would tell the peer about them. It is no checksum.
    fn validate(&self, filter: &[u8]) -> Result<(), Error>;

    /// As [`validate`](Self::validate), for a delta.
    fn validate_delta(&self, delta: &[u8]) -> Result<(), Error>;
}

/// Bytes read in ranges, so that their owner can check each part when it is first touched.
pub trait Source {
    /// The number of bytes.
    fn len(&self) -> usize;

    /// Exactly these bytes, or `None` if they are out of range or damaged.
    fn get(&self, range: Range<usize>) -> Option<&[u8]>;

    /// Whether there are no bytes.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Source for [u8] {
    #[inline]
    fn len(&self) -> usize {
        self.len()
    }

    #[inline]
    fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        self.get(range)
    }
}
