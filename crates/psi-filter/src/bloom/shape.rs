//! A Bloom filter's dimensions, and the cells of a key.

use serde::{Deserialize, Serialize};

use crate::{
    Error, MAX_CAPACITY, MAX_FPP_BITS,
    error::check,
    space::{Space, mix, scale},
};

/// The most cells in a block: 4 KiB of bits.
pub(super) const BLOCK_CELLS: usize = 1 << 15;

/// Bits of a key beyond those that the error rate needs: strangers that share a member's whole key
/// cause at most one error in 2^5.
const SPARE_BITS: u32 = 5;

/// A key is a block, followed by a seed for the cells in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(super) struct Shape {
    pub(super) capacity: u64,
    pub(super) hashes: u8,
    pub(super) blocks: usize,
    /// In each block; a multiple of 64.
    pub(super) cells: usize,
    pub(super) space: Space,
}

impl Shape {
    /// The smallest shape, to half a percent, that has this error rate at capacity.
    pub(super) fn for_rate(capacity: u64, fpp_bits: u8) -> Result<Self, Error> {
        check("capacity", capacity, 1..=MAX_CAPACITY)?;
        check("fpp-bits", fpp_bits, 1..=MAX_FPP_BITS.into())?;
        let mut cells = capacity * u64::from(fpp_bits) * 144 / 100;
        loop {
            let shape = Self::new(capacity, cells, fpp_bits)?;
            if shape.error_rate() <= 0.5f64.powi(fpp_bits.into()) {
                return Ok(shape);
            }
            cells += cells / 200 + 1;
        }
    }

    /// Rounds the cells up to whole blocks of whole words.
    pub(super) fn new(capacity: u64, cells: u64, hashes: u8) -> Result<Self, Error> {
        check("capacity", capacity, 1..=MAX_CAPACITY)?;
        check("number of hashes", hashes, 1..=MAX_FPP_BITS.into())?;
        check("number of cells", cells, (capacity * u64::from(hashes)).div_ceil(2)..=1 << 37)?;
        let blocks = cells.div_ceil(BLOCK_CELLS as u64);
        let crowd_bits = capacity.div_ceil(blocks).next_power_of_two().ilog2();
        Ok(Self {
            capacity,
            hashes,
            blocks: blocks as usize,
            cells: cells.div_ceil(blocks).next_multiple_of(64) as usize,
            space: Space { slots: blocks, bits: u32::from(hashes) + crowd_bits + SPARE_BITS },
        })
    }

    pub(super) fn total_cells(&self) -> u64 {
        self.blocks as u64 * self.cells as u64
    }

    /// A key's cells in its block.
    #[inline(always)]
    pub(super) fn cells_of(&self, key: u128) -> impl Iterator<Item = usize> + use<> {
        let (cell, hashes) = (self.hasher(key), self.hashes);
        (0..hashes.into()).map(cell)
    }

    /// Four of a key's cells, or all with repeats: enough to dismiss nearly every stranger.
    #[inline(always)]
    pub(super) fn first_cells(&self, key: u128) -> [usize; 4] {
        let (cell, last) = (self.hasher(key), u64::from(self.hashes) - 1);
        [cell(0), cell(last.min(1)), cell(last.min(2)), cell(last.min(3))]
    }

    /// Whether all of a key's cells are set in its block's bits.
    #[inline(always)]
    pub(super) fn holds(&self, bitmap: &[u8], key: u128) -> bool {
        // Branching once for many cells lets their loads overlap.
        let and = |all: u8, cell: usize| all & bitmap[cell / 8] >> (cell % 8);
        self.first_cells(key).into_iter().fold(1, and) == 1
            && (4..self.hashes.into()).map(self.hasher(key)).fold(1, and) == 1
    }

    /// Each block's keys.
    pub(super) fn split<'a>(
        &self,
        sorted: &'a [u128],
    ) -> Result<impl Iterator<Item = impl ExactSizeIterator<Item = u128> + use<'a>> + use<'a>, Error>
    {
        if !sorted.is_sorted() {
            return Err(Error::Unsorted);
        }
        let (space, mut rest) = (self.space, sorted);
        Ok((0..self.blocks).map(move |block| {
            let len = space.keys(rest).take_while(|&key| space.slot(key) == block).count();
            let these;
            (these, rest) = rest.split_at(len);
            space.keys(these)
        }))
    }

    /// Every cell is hashed from the whole key. Double hashing would put a floor under the error
    /// rate, since a block has only 2^30 arithmetic progressions.
    #[inline(always)]
    fn hasher(&self, key: u128) -> impl Fn(u64) -> usize + use<> {
        let (low, high, cells) = (key as u64, (key >> 64) as u64, self.cells as u64);
        // Multiplying by an odd number spreads short keys and merges none.
        let seed = low.wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let salt = high.wrapping_mul(0x94d0_49bb_1331_11eb);
        move |hash| {
            let state = seed.wrapping_add(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            scale(mix(state, salt), cells) as usize
        }
    }

    /// An upper estimate of the error rate at capacity.
    fn error_rate(&self) -> f64 {
        let (hashes, cells) = (f64::from(self.hashes), self.cells as f64);
        let crowd = self.capacity as f64 / self.blocks as f64;
        let empty = (-hashes * crowd / cells).exp();
        let at_mean = hashes * (1.0 - empty).ln();
        // The rate's logarithm is concave in a block's items, so its tangent bounds it, and the
        // Poisson distribution's generating function averages that.
        let slope = hashes * hashes / cells * empty / (1.0 - empty);
        let uneven_blocks = if self.blocks > 1 { crowd * (slope.exp_m1() - slope) } else { 0.0 };
        // The number of set cells varies too, and a stranger's cells can coincide.
        let finite_block = hashes * hashes / cells / (2.0 - 2.0 * empty);
        let same_key = crowd * 0.5f64.powi(self.space.bits as i32);
        (at_mean + uneven_blocks + finite_block).exp() + same_key
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    capacity: u64,
    cells: u64,
    hashes: u8,
}

impl From<Shape> for Stored {
    fn from(shape: Shape) -> Self {
        Self { capacity: shape.capacity, cells: shape.total_cells(), hashes: shape.hashes }
    }
}

impl TryFrom<Stored> for Shape {
    type Error = Error;

    fn try_from(fields: Stored) -> Result<Self, Error> {
        Self::new(fields.capacity, fields.cells, fields.hashes)
    }
}
