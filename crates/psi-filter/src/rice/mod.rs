//! A sorted multiset of keys, Rice-coded in indexed blocks and searched in place.
//!
//! Golomb filters and all deltas are such lists. An entry splits into a *high* part, one *middle*
//! byte and a *tail*. A Rice code sends each gap as a unary quotient and a remainder; here the
//! entry's own middle and tail stand in for the remainder, which costs the same. The high part is
//! then the sum of the quotients plus the number of times that the middle byte has fallen. Middles,
//! tails and quotients lie in three separate runs, so a lookup compares a block's middles sixteen at
//! a time and decodes nothing.

mod read;
mod search;
mod write;

pub(crate) use self::read::List;

/// A block spans 2^7 mean gaps, rounded down to a power of two, so it expects 64 to 128 entries.
const BLOCK_BITS: u32 = 7;

/// The most entries in a block. It bounds a lookup, and uniform keys never come near it.
const BLOCK_LIMIT: u64 = 1024;

/// The widest field in the index. Uniform keys need under 20 bits.
const INDEX_WIDTH_LIMIT: u32 = 28;

/// The most entries in a list.
const LIST_LIMIT: u64 = 1 << 32;

/// What a list holds. An entry is a key, followed in a signed list by a bit that means "removed".
#[derive(Clone, Copy, Debug)]
pub(crate) struct Code {
    /// The number of possible keys.
    pub(crate) keys: u128,
    pub(crate) signed: bool,
}

impl Code {
    /// A lower bound on the size of a list of `len` entries.
    pub(crate) fn least_bits(self, len: u64) -> u64 {
        let split = Split::new(self, len);
        len * u64::from(split.tail_bits + 9)
    }
}

/// How the entries of a list of some length divide into fields.
#[derive(Clone, Copy, Debug)]
struct Split {
    sign_bits: u32,
    /// The width of a tail, with its sign.
    tail_bits: u32,
    /// The width of a head: the middle byte and the high part within a block.
    head_bits: u32,
    blocks: u64,
}

impl Split {
    fn new(code: Code, len: u64) -> Self {
        let rice_bits = (code.keys / u128::from(len.max(1))).max(1).ilog2();
        let sign_bits = code.signed.into();
        Self {
            sign_bits,
            tail_bits: rice_bits.saturating_sub(8) + sign_bits,
            head_bits: rice_bits.min(8) + BLOCK_BITS,
            blocks: code.keys.div_ceil(1 << (rice_bits + BLOCK_BITS)) as u64,
        }
    }

    /// The block of an entry, and its head.
    #[inline(always)]
    fn locate(&self, entry: u128) -> (u64, u64) {
        self.divide((entry >> self.tail_bits) as u64)
    }

    /// The same for a key, which has no sign.
    #[inline(always)]
    fn locate_key(&self, key: u128) -> (u64, u64) {
        self.divide((key >> (self.tail_bits - self.sign_bits)) as u64)
    }

    #[inline(always)]
    fn divide(&self, top: u64) -> (u64, u64) {
        (top >> self.head_bits, top & crate::bits::mask(self.head_bits))
    }
}

/// The straight line from 0 to a total over all blocks. The index stores distances from it.
#[derive(Clone, Copy, Debug)]
struct Line {
    slope: u64,
}

impl Line {
    const FRACTION_BITS: u32 = 24;

    fn new(total: u64, blocks: u64) -> Self {
        Self { slope: (total << Self::FRACTION_BITS) / blocks }
    }

    #[inline(always)]
    fn at(self, block: u64) -> u64 {
        (block * self.slope) >> Self::FRACTION_BITS
    }
}
