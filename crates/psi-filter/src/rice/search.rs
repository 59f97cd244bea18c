//! Counting keys in a list.

use wide::u8x16;

use super::{List, Split};
use crate::{
    Error, Source,
    bits::{self, set_bits},
    changes::Tally,
    lanes::accelerated,
};

/// A probe costs about as much as decoding and merging this many entries.
const ENTRIES_PER_PROBE: u64 = 2;

/// Probes whose memory accesses overlap.
const FLIGHT: usize = 64;

/// Middles compared at once. Few blocks have more.
const STRIDE: usize = 128;

/// A stride of middles, and the next one.
type Middles = [u8; STRIDE + 1];

/// A key on its way through a probe.
#[derive(Clone, Copy, Default)]
struct Probe {
    block: u64,
    head: u64,
    /// The block's entries.
    first: u64,
    len: usize,
    /// A bit for each of the block's first [`STRIDE`] entries that has the key's middle.
    hits: u128,
}

impl<S: Source + ?Sized> Tally for List<'_, S> {
    fn tally(&self, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        if let [first, .., last] = *keys
            && first <= last
        {
            let blocks = self.blocks_of(first..=last);
            let expected = (blocks.end() - blocks.start() + 1) * self.len / self.split.blocks;
            if expected <= ENTRIES_PER_PROBE * keys.len() as u64 && keys.is_sorted() {
                let mut entries = Vec::with_capacity(expected as usize + 256);
                let merged = accelerated(
                    #[inline(always)]
                    || {
                        let ordered = self.decode(first..=last, &mut entries)?;
                        match (ordered, self.split.sign_bits) {
                            // A merge would make one key's answer depend on the other keys.
                            (false, _) => {}
                            (true, 0) => merge::<0>(&entries, keys, counts),
                            (true, _) => merge::<1>(&entries, keys, counts),
                        }
                        Ok(ordered)
                    },
                );
                if merged? {
                    return Ok(());
                }
            }
        }
        accelerated(
            #[inline(always)]
            || self.probe(keys, counts),
        )
    }
}

impl<S: Source + ?Sized> List<'_, S> {
    /// Each stage runs over a flight of keys and starts the loads of the next.
    #[inline(always)]
    fn probe(&self, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        let mut probes = [Probe::default(); FLIGHT];
        let mut spare = [0; STRIDE + 1];
        for (keys, counts) in keys.chunks(FLIGHT).zip(counts.chunks_mut(FLIGHT)) {
            for (&key, probe) in keys.iter().zip(&mut probes) {
                (probe.block, probe.head) = self.split.locate_key(key);
                let entries = self.entries_of(probe.block)?;
                (probe.first, probe.len) = (entries.start, (entries.end - entries.start) as usize);
                bits::prefetch::<STRIDE, S>(self.source, self.middle_at(probe.first));
            }

            // A bit for each key that may still be there.
            let mut alive = 0u64;
            for (at, probe) in probes[..keys.len()].iter_mut().enumerate() {
                probe.hits = self.hits(probe, 0, &mut spare)?;
                alive |= u64::from((probe.hits != 0) | (probe.len > STRIDE)) << at;
            }
            for probe in set_bits(alive).map(|at| &probes[at]) {
                for index in
                    [probe.hits.trailing_zeros(), 127u32.saturating_sub(probe.hits.leading_zeros())]
                {
                    let tail = self.tail_at(probe.first + u64::from(index));
                    bits::prefetch::<8, S>(self.source, (tail / 8) as usize);
                }
                let quotients = self.quotients_of(probe.block)?.start;
                bits::prefetch::<32, S>(self.source, (quotients / 8) as usize);
            }
            for at in set_bits(alive) {
                counts[at] += self.confirm(&probes[at], keys[at], &mut spare)?;
            }
        }
        Ok(())
    }

    /// A bit for each of [`STRIDE`] entries, from a block's `skip`th, that has the key's middle.
    #[inline(always)]
    fn hits(&self, probe: &Probe, skip: usize, spare: &mut Middles) -> Result<u128, Error> {
        let middles = bits::window(self.source, self.middle_at(probe.first) + skip, spare)?;
        Ok(equal(middles, probe.head as u8) & low_bits(probe.len - skip))
    }

    /// Counts the hits that have the key's tail and high part too.
    #[inline(always)]
    fn confirm(&self, probe: &Probe, key: u128, spare: &mut Middles) -> Result<i64, Error> {
        let Split { sign_bits, tail_bits, .. } = self.split;
        let wanted = key << (sign_bits & 1) & ((1 << tail_bits) - 1);
        let (mut count, mut skip, mut hits) = (0, 0, probe.hits);
        loop {
            while hits != 0 {
                let index = skip + hits.trailing_zeros() as usize;
                hits &= hits - 1;
                let at = self.tail_at(probe.first + index as u64);
                let difference = bits::wide_field(self.source, at, tail_bits)? ^ wanted;
                if difference <= sign_bits.into() && self.has_high(probe, index, spare)? {
                    count += 1 - 2 * difference as i64;
                }
            }
            skip += STRIDE;
            if skip >= probe.len {
                return Ok(count);
            }
            hits = self.hits(probe, skip, spare)?;
        }
    }

    /// Whether a block's `index`th entry has the key's high part.
    #[inline(always)]
    fn has_high(&self, probe: &Probe, index: usize, spare: &mut Middles) -> Result<bool, Error> {
        let (mut falls, mut skip) = (0, 0);
        while skip < index {
            let middles = bits::window(self.source, self.middle_at(probe.first) + skip, spare)?;
            falls += (fallen(middles) & low_bits(index - skip)).count_ones();
            skip += STRIDE;
        }
        // The entry's one must follow `index` ones and `high - falls` zeros.
        let Some(zeros) = (probe.head >> 8).checked_sub(falls.into()) else { return Ok(false) };
        let quotients = self.quotients_of(probe.block)?;
        let at = quotients.start + zeros + index as u64;
        Ok(at < quotients.end
            && bits::field(self.source, at, 1)? == 1
            && bits::ones(self.source, quotients.start, at)? == index as u64)
    }
}

/// Walks ascending entries and keys together. There is at least one key.
#[inline(always)]
fn merge<const SIGN_BITS: u8>(entries: &[u128], keys: &[u128], counts: &mut [i64]) {
    let weight = |entry: u128| 1 - 2 * (entry as i64 & i64::from(SIGN_BITS));
    let entries = &entries[entries.partition_point(|entry| entry >> SIGN_BITS < keys[0])..];
    let wanted = entries.partition_point(|entry| entry >> SIGN_BITS <= keys[keys.len() - 1]);
    if wanted * 8 < keys.len() {
        for &entry in &entries[..wanted] {
            let at = keys.partition_point(|&key| key < entry >> SIGN_BITS);
            if keys.get(at) == Some(&(entry >> SIGN_BITS)) {
                counts[at] += weight(entry);
            }
        }
        return;
    }
    let (mut next_entry, mut next_key) = (0, 0);
    while let (Some(&entry), Some(&key)) = (entries.get(next_entry), keys.get(next_key)) {
        counts[next_key] += i64::from(entry >> SIGN_BITS == key) * weight(entry);
        let key_is_done = key < entry >> SIGN_BITS;
        next_key += usize::from(key_is_done);
        next_entry += usize::from(!key_is_done);
    }
}

/// The low `count` bits.
#[inline(always)]
fn low_bits(count: usize) -> u128 {
    !u128::MAX.unbounded_shl(count as u32)
}

/// A bit for each of the first 128 bytes that equals `wanted`.
#[inline(always)]
fn equal(bytes: &Middles, wanted: u8) -> u128 {
    let halves = bytes.as_chunks().0;
    u128::from(bits::equal(&halves[1], wanted)) << 64 | u128::from(bits::equal(&halves[0], wanted))
}

/// A bit for each byte that is above the next.
#[inline(always)]
fn fallen(bytes: &Middles) -> u128 {
    let mut level_or_rising = 0;
    let pairs = bytes.as_chunks::<16>().0.iter().zip(bytes[1..].as_chunks::<16>().0);
    for (lane, (&these, &next)) in pairs.enumerate() {
        let (these, next) = (u8x16::from_array(these), u8x16::from_array(next));
        level_or_rising |= u128::from(these.min(next).simd_eq(these).to_bitmask()) << (16 * lane);
    }
    !level_or_rising
}
