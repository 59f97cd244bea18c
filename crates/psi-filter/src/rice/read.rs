//! Opening, checking and decoding a list.

use std::ops::RangeInclusive;

use super::{BLOCK_BITS, BLOCK_LIMIT, Code, LIST_LIMIT, Line, Split};
use crate::{Error, Source, bits, error::well_formed};

/// An encoded list whose header has been read.
pub(crate) struct List<'a, S: ?Sized> {
    pub(super) source: &'a S,
    pub(super) split: Split,
    pub(super) len: u64,
    keys: u128,
    /// Where the middles start, in bytes.
    middles: usize,
    /// Where the other runs start, in bits.
    tails: u64,
    quotients: u64,
    index: u64,
    index_width: u32,
    lines: [Line; 2],
}

/// Where a block's fields lie in the source.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub(super) len: usize,
    /// In bytes.
    pub(super) middles: usize,
    /// In bits, as are the rest.
    pub(super) tails: u64,
    pub(super) quotients: u64,
    pub(super) quotients_end: u64,
}

impl<'a, S: Source + ?Sized> List<'a, S> {
    /// Reads the header of the list that runs from byte `start` to the end of the source.
    pub(crate) fn open(code: Code, source: &'a S, start: usize) -> Result<Self, Error> {
        let header: [u8; 6] = bits::array(source, start)?;
        let digits =
            1 + header[..5].iter().position(|&byte| byte < 0x80).ok_or(Error::Malformed)?;
        let len = header[..digits].iter().rfold(0, |len, &byte| len << 7 | u64::from(byte & 0x7f));
        well_formed(len <= LIST_LIMIT)?;

        let split = Split::new(code, len);
        let indexed = split.blocks > 1;
        let index_width = if indexed { header[digits].into() } else { 0 };
        well_formed(!indexed || (1..=40).contains(&index_width))?;
        let index_bytes = (2 * (split.blocks + 1) * u64::from(index_width)).div_ceil(8);
        let index = 8 * (source.len() as u64).saturating_sub(index_bytes);

        let middles = start + digits + usize::from(indexed);
        let tails = 8 * (middles as u64 + len);
        let quotients = tails + len * u64::from(split.tail_bits);
        let most_zeros = (split.blocks << BLOCK_BITS) + 7;
        well_formed((quotients + len..=quotients + len + most_zeros).contains(&index))?;
        let lines = [len, index - quotients].map(|total| Line::new(total, split.blocks));
        let keys = code.keys;
        Ok(Self { source, split, len, keys, middles, tails, quotients, index, index_width, lines })
    }

    /// The number of entries.
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// Checks that every block can be searched and decoded.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let mut total = 0;
        for number in 0..self.split.blocks {
            let block = self.block(number)?;
            let ones = bits::ones(self.source, block.quotients, block.quotients_end)?;
            well_formed(ones == block.len as u64)?;
            total += ones;
        }
        well_formed(total == self.len)
    }

    /// Every entry, checked to be in order and in range.
    pub(crate) fn entries(&self) -> Result<Vec<u128>, Error> {
        self.validate()?;
        let mut entries = Vec::with_capacity(self.len as usize);
        self.decode(0..=self.keys - 1, &mut entries)?;
        let in_range = entries.last().is_none_or(|last| last >> self.split.sign_bits < self.keys);
        well_formed(in_range && entries.is_sorted())?;
        Ok(entries)
    }

    /// Appends the entries of every block that overlaps these keys.
    pub(crate) fn decode(
        &self,
        keys: RangeInclusive<u128>,
        entries: &mut Vec<u128>,
    ) -> Result<(), Error> {
        let Split { tail_bits, head_bits, .. } = self.split;
        let mut zeros = Vec::new();
        for number in self.blocks_of(keys) {
            let block = self.block(number)?;
            zeros.clear();
            bits::each_one(self.source, block.quotients, block.quotients_end, |at| {
                zeros.push(at - zeros.len() as u64);
            })?;
            well_formed(zeros.len() == block.len)?;
            let middles = self.source.get(block.middles..block.middles + block.len);

            let (mut falls, mut previous, mut tail_at) = (0, 0, block.tails);
            for (&middle, zeros) in middles.ok_or(Error::Malformed)?.iter().zip(&zeros) {
                falls += u64::from(middle < previous);
                let top = (number << head_bits) + ((zeros + falls) << 8) + u64::from(middle);
                let tail = bits::wide_field(self.source, tail_at, tail_bits)?;
                entries.push(u128::from(top) << tail_bits | tail);
                (previous, tail_at) = (middle, tail_at + u64::from(tail_bits));
            }
        }
        Ok(())
    }

    /// The blocks that overlap these keys.
    pub(super) fn blocks_of(&self, keys: RangeInclusive<u128>) -> RangeInclusive<u64> {
        let block = |key: &u128| self.split.locate(key << self.split.sign_bits).0;
        block(keys.start())..=block(keys.end())
    }

    /// Looks a block up in the index.
    #[inline(always)]
    pub(super) fn block(&self, number: u64) -> Result<Block, Error> {
        let unary_total = self.index - self.quotients;
        let ([first, unary], [end, unary_end]) = if self.index_width == 0 {
            ([0, 0], [self.len, unary_total])
        } else {
            (self.start(number)?, self.start(number + 1)?)
        };
        well_formed(first <= end && end <= self.len && end - first <= BLOCK_LIMIT)?;
        well_formed(unary <= unary_end && unary_end <= unary_total)?;
        well_formed(unary_end - unary <= 2 * BLOCK_LIMIT)?;
        Ok(Block {
            len: (end - first) as usize,
            middles: self.middles + first as usize,
            tails: self.tails + first * u64::from(self.split.tail_bits),
            quotients: self.quotients + unary,
            quotients_end: self.quotients + unary_end,
        })
    }

    /// The entries and the quotient bits before a block.
    #[inline(always)]
    fn start(&self, block: u64) -> Result<[u64; 2], Error> {
        let width = self.index_width;
        let pair =
            bits::wide_field(self.source, self.index + 2 * block * u64::from(width), 2 * width)?;
        let restore = |line: Line, field: u64| {
            (line.at(block) + (field & bits::mask(width))).wrapping_sub(1 << (width - 1))
        };
        Ok([restore(self.lines[0], pair as u64), restore(self.lines[1], (pair >> width) as u64)])
    }
}
