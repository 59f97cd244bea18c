//! Opening, checking and decoding a list.

use std::ops::{Range, RangeInclusive};

use super::{BLOCK_BITS, BLOCK_LIMIT, Code, INDEX_WIDTH_LIMIT, LIST_LIMIT, Line, Split};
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
        well_formed(!indexed || (1..=INDEX_WIDTH_LIMIT).contains(&index_width))?;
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
            let (entries, quotients) = (self.entries_of(number)?, self.quotients_of(number)?);
            let ones = bits::ones(self.source, quotients.start, quotients.end)?;
            well_formed(ones == entries.end - entries.start)?;
            total += ones;
        }
        well_formed(total == self.len)
    }

    /// Every entry, checked to be in order and in range.
    pub(crate) fn entries(&self) -> Result<Vec<u128>, Error> {
        self.validate()?;
        let mut entries = Vec::with_capacity(self.len as usize);
        let ordered = self.decode(0..=self.keys - 1, &mut entries)?;
        let in_range = entries.last().is_none_or(|last| last >> self.split.sign_bits < self.keys);
        well_formed(in_range && ordered)?;
        Ok(entries)
    }

    /// Appends the entries of every block that overlaps these keys, and says whether they ascend
    /// and lie in their blocks. [`validate`](Self::validate) does not take the time to check that.
    #[inline(always)]
    pub(crate) fn decode(
        &self,
        keys: RangeInclusive<u128>,
        entries: &mut Vec<u128>,
    ) -> Result<bool, Error> {
        let Split { tail_bits, head_bits, .. } = self.split;
        let mut ordered = true;
        let tail_values = 1u128 << tail_bits;
        let mut ones = [0; BLOCK_LIMIT as usize];
        for number in self.blocks_of(keys) {
            let (block, quotients) = (self.entries_of(number)?, self.quotients_of(number)?);
            let mut len = 0;
            bits::each_one(self.source, quotients.start, quotients.end, |at| {
                ones[len % BLOCK_LIMIT as usize] = at as u16;
                len += 1;
            })?;
            well_formed(len as u64 == block.end - block.start)?;
            let middles = self.source.get(self.middle_at(block.start)..self.middle_at(block.end));
            let middles = middles.ok_or(Error::Malformed)?;

            let done = entries.len();
            let (mut index, mut falls, mut previous) = (0, 0, 0);
            entries.extend(middles.iter().zip(&ones).map(move |(&middle, &one)| {
                falls += u64::from(middle < previous);
                let high = u64::from(one) - index + falls;
                (index, previous) = (index + 1, middle);
                u128::from((number << head_bits) + (high << 8) + u64::from(middle)) * tail_values
            }));
            let mut at = self.tail_at(block.start);
            for entry in &mut entries[done..] {
                *entry |= bits::wide_field(self.source, at, tail_bits)?;
                at += u64::from(tail_bits);
            }
            let added = &entries[done..];
            ordered &= added.is_sorted()
                && added.last().is_none_or(|&last| self.split.locate(last).0 == number);
        }
        Ok(ordered)
    }

    /// The blocks that overlap these keys.
    pub(super) fn blocks_of(&self, keys: RangeInclusive<u128>) -> RangeInclusive<u64> {
        let block = |key: &u128| self.split.locate_key(*key).0;
        block(keys.start())..=block(keys.end())
    }

    /// A block's entries, by their numbers in the list.
    #[inline(always)]
    pub(super) fn entries_of(&self, block: u64) -> Result<Range<u64>, Error> {
        self.span(block, 0, self.len, BLOCK_LIMIT)
    }

    /// Where a block's quotients lie, in bits.
    #[inline(always)]
    pub(super) fn quotients_of(&self, block: u64) -> Result<Range<u64>, Error> {
        let span = self.span(block, 1, self.index - self.quotients, 2 * BLOCK_LIMIT)?;
        Ok(self.quotients + span.start..self.quotients + span.end)
    }

    /// Where an entry's middle lies, in bytes.
    #[inline(always)]
    pub(super) fn middle_at(&self, entry: u64) -> usize {
        self.middles + entry as usize
    }

    /// Where an entry's tail lies, in bits.
    #[inline(always)]
    pub(super) fn tail_at(&self, entry: u64) -> u64 {
        self.tails + entry * u64::from(self.split.tail_bits)
    }

    /// A block's part of one of the index's two totals.
    #[inline(always)]
    fn span(&self, block: u64, run: usize, total: u64, limit: u64) -> Result<Range<u64>, Error> {
        let (width, line) = (u64::from(self.index_width), self.lines[run]);
        let (mut start, mut end) = (0, total);
        if width > 0 {
            let at = self.index + (2 * block + run as u64) * width;
            let bias = 1 << (width - 1);
            start = line.at(block) + bits::field(self.source, at, self.index_width)?;
            end = line.at(block + 1) + bits::field(self.source, at + 2 * width, self.index_width)?;
            (start, end) = (start.wrapping_sub(bias), end.wrapping_sub(bias));
        }
        well_formed(start <= end && end <= total && end - start <= limit)?;
        Ok(start..end)
    }
}
