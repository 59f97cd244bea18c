//! Counting keys in a list.

use wide::u8x16;

use super::{List, read::Block};
use crate::{Error, Source, bits};

/// A probe costs about as much as decoding and merging this many entries.
const ENTRIES_PER_PROBE: u64 = 3;

impl<S: Source + ?Sized> List<'_, S> {
    /// Adds to each count how often the list holds its key, less how often it removes it.
    ///
    /// In a run of equal keys only the first is sure to be counted.
    pub(crate) fn tally(&self, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        if let [first, .., last] = *keys
            && keys.is_sorted()
        {
            let blocks = self.blocks_of(first..=last);
            let expected = (blocks.end() - blocks.start() + 1) * self.len / self.split.blocks;
            if expected <= ENTRIES_PER_PROBE * keys.len() as u64 {
                let mut entries = Vec::with_capacity(expected as usize * 9 / 8);
                self.decode(first..=last, &mut entries)?;
                merge(&entries, self.split.sign_bits, keys, counts);
                return Ok(());
            }
        }
        for (key, count) in keys.iter().zip(counts) {
            *count += self.probe(key << self.split.sign_bits)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn probe(&self, entry: u128) -> Result<i64, Error> {
        let (sign_bits, tail_bits) = (self.split.sign_bits, self.split.tail_bits);
        let (number, head) = self.split.locate(entry);
        let block = self.block(number)?;
        let tail = entry & ((1 << tail_bits) - 1);
        let mut count = 0;
        for first in (0..block.len).step_by(128) {
            let middles = bits::array(self.source, block.middles + first)?;
            let mut candidates = equal(&middles, head as u8) & low_bits(block.len - first);
            while candidates != 0 {
                let index = first + candidates.trailing_zeros() as usize;
                candidates &= candidates - 1;
                let at = block.tails + index as u64 * u64::from(tail_bits);
                let difference = bits::wide_field(self.source, at, tail_bits)? ^ tail;
                if difference <= sign_bits.into() && self.has_high(&block, index, head >> 8)? {
                    count += 1 - 2 * difference as i64;
                }
            }
        }
        Ok(count)
    }

    /// Whether this is the high part of a block's `index`th entry.
    #[inline]
    fn has_high(&self, block: &Block, index: usize, high: u64) -> Result<bool, Error> {
        let mut falls = 0;
        for first in (0..index).step_by(64) {
            let middles = bits::array(self.source, block.middles + first)?;
            falls += (fallen(&middles) & low_bits(index - first) as u64).count_ones();
        }
        // The entry's one must follow `index` ones and `high - falls` zeros.
        let Some(zeros) = high.checked_sub(falls.into()) else { return Ok(false) };
        let at = block.quotients + zeros + index as u64;
        Ok(at < block.quotients_end
            && bits::field(self.source, at, 1)? == 1
            && bits::ones(self.source, block.quotients, at)? == index as u64)
    }
}

/// Walks ascending entries and keys together.
fn merge(entries: &[u128], sign_bits: u32, keys: &[u128], counts: &mut [i64]) {
    let weight = |entry: u128| 1 - 2 * (entry as i64 & i64::from(sign_bits));
    let unsigned = |entry: u128| if sign_bits == 0 { entry } else { entry >> 1 };
    if entries.len() * 16 < keys.len() {
        for &entry in entries {
            let at = keys.partition_point(|&key| key < unsigned(entry));
            if keys.get(at) == Some(&unsigned(entry)) {
                counts[at] += weight(entry);
            }
        }
        return;
    }
    let (mut next_entry, mut next_key) = (0, 0);
    while let (Some(&entry), Some(&key)) = (entries.get(next_entry), keys.get(next_key)) {
        counts[next_key] += i64::from(unsigned(entry) == key) * weight(entry);
        let key_is_done = key < unsigned(entry);
        next_key += usize::from(key_is_done);
        next_entry += usize::from(!key_is_done);
    }
}

/// The low `count` bits, for a count of at least one.
#[inline(always)]
fn low_bits(count: usize) -> u128 {
    u128::MAX >> 128usize.saturating_sub(count)
}

/// A bit for each byte that equals `wanted`.
#[inline(always)]
fn equal(bytes: &[u8; 128], wanted: u8) -> u128 {
    let halves = bytes.as_chunks().0;
    u128::from(bits::equal(&halves[1], wanted)) << 64 | u128::from(bits::equal(&halves[0], wanted))
}

/// A bit for each byte that is above the next.
#[inline(always)]
fn fallen(bytes: &[u8; 65]) -> u64 {
    let mut level_or_rising = 0;
    let pairs = bytes.as_chunks::<16>().0.iter().zip(bytes[1..].as_chunks::<16>().0);
    for (lane, (&these, &next)) in pairs.enumerate() {
        let (these, next) = (u8x16::from_array(these), u8x16::from_array(next));
        level_or_rising |= u64::from(these.min(next).simd_eq(these).to_bitmask()) << (16 * lane);
    }
    !level_or_rising
}
