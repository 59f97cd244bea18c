//! The range of keys that one shard holds.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The keys whose first `bits` bits are `prefix`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) prefix: u64,
    pub(crate) bits: u8,
}

impl Span {
    pub(crate) const MAX_BITS: u8 = 48;

    /// The span of this many bits that holds the key.
    pub(crate) fn around(key: u128, bits: u8) -> Self {
        Self { prefix: key.unbounded_shr(128 - u32::from(bits)) as u64, bits }
    }

    pub(crate) fn is_valid(self) -> bool {
        self.bits <= Self::MAX_BITS && self.prefix >> self.bits == 0
    }

    pub(crate) fn first(self) -> u128 {
        u128::from(self.prefix).unbounded_shl(128 - u32::from(self.bits))
    }

    pub(crate) fn last(self) -> u128 {
        self.first() | u128::MAX >> self.bits
    }

    /// Where the span's keys are among sorted keys.
    pub(crate) fn within(self, sorted: &[u128]) -> Range<usize> {
        let (first, last) = (self.first(), self.last());
        sorted.partition_point(|&key| key < first)..sorted.partition_point(|&key| key <= last)
    }

    /// The keys without their common prefix: uniform from the top bit down, as filters need.
    pub(crate) fn strip(self, keys: &[u128]) -> Vec<u128> {
        keys.iter().map(|key| key << self.bits).collect()
    }
}
