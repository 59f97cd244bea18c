//! Digests scaled down to keys.

use crate::{Error, lanes::accelerated};

/// The digest bits that count: with a factor of at most 2^30 the product fits 128 bits.
const DIGEST_BITS: u32 = 98;

/// The keys below `slots * 2^bits`. A key is a slot followed by a fingerprint of `bits` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Space {
    pub(crate) slots: u64,
    pub(crate) bits: u32,
}

impl Space {
    /// The number of keys.
    pub(crate) fn size(self) -> u128 {
        u128::from(self.slots) << self.bits
    }

    /// The key of a digest. Ascending digests have ascending keys.
    #[inline]
    pub(crate) fn key(self, digest: u128) -> u128 {
        ((digest >> (128 - DIGEST_BITS)) * u128::from(self.slots)) >> (DIGEST_BITS - self.bits)
    }

    /// The keys of some digests.
    pub(crate) fn keys(self, digests: &[u128]) -> impl ExactSizeIterator<Item = u128> {
        digests.iter().map(move |&digest| self.key(digest))
    }

    /// Writes the keys of some digests.
    pub(crate) fn fill(self, digests: &[u128], keys: &mut [u128]) {
        accelerated(
            #[inline(always)]
            move || {
                for (key, &digest) in keys.iter_mut().zip(digests) {
                    *key = self.key(digest);
                }
            },
        );
    }

    /// The slot of a key.
    #[inline]
    pub(crate) fn slot(self, key: u128) -> usize {
        (key >> self.bits) as usize
    }
}

/// Scales a uniform word to a number below `range`.
#[inline(always)]
pub(crate) fn scale(word: u64, range: u64) -> u64 {
    ((u128::from(word) * u128::from(range)) >> 64) as u64
}

/// A fast, non-cryptographic hash: the two halves of a product, folded.
#[inline(always)]
pub(crate) fn mix(word: u64, salt: u64) -> u64 {
    // The constants are the first fractional digits of pi.
    let [left, right] = [word ^ 0x243f_6a88_85a3_08d3, word ^ salt ^ 0x1319_8a2e_0370_7344];
    let product = u128::from(left) * u128::from(right);
    (product >> 64) as u64 ^ product as u64
}

/// Refuses more items than the capacity.
pub(crate) fn fits(items: usize, capacity: u64) -> Result<(), Error> {
    if items as u64 <= capacity { Ok(()) } else { Err(Error::Full) }
}
