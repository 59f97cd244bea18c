//! The compressed table: an item count, a directory of bucket loads, and the tags without gaps.
//!
//! The directory has a group for every 64 buckets: the number of tags before it, then *planes* of
//! one bit a bucket. A plane is a slot of the bitmap or a binary digit of the counts, so in either
//! encoding population counts give a bucket's place among the tags.

use super::{Cuckoo, Occupancy};
use crate::{
    Error, Source,
    bits::{self, SLACK, Writer},
    changes::Tally,
    error::well_formed,
    lanes::accelerated,
};

const HEADER: usize = 4;
const GROUP: usize = 64;

/// Keys whose memory accesses overlap.
const FLIGHT: usize = 128;

/// Bytes that cover a bucket of the usual shape, in reads of eight.
const WINDOW: usize = 23;

/// A key on its way through a lookup.
#[derive(Clone, Copy, Default)]
struct Probe {
    /// Its place in the flight.
    at: usize,
    bucket: usize,
    tag: u64,
    /// The bit at which the bucket's tags start.
    start: u64,
    load: u64,
}

/// An encoded table of the right length.
pub(super) struct Table<'a, S: ?Sized> {
    cuckoo: Cuckoo,
    source: &'a S,
    len: u64,
    /// Where the tags start, in bits.
    tags: u64,
}

impl<'a, S: Source + ?Sized> Table<'a, S> {
    pub(super) fn open(cuckoo: Cuckoo, source: &'a S) -> Result<Self, Error> {
        let len = bits::field(source, 0, 32)?;
        let tags = 8 * tags_start(&cuckoo);
        let end = tags + len * u64::from(cuckoo.tag_bits);
        well_formed(len <= cuckoo.capacity && end.div_ceil(8) == source.len() as u64)?;
        Ok(Self { cuckoo, source, len, tags })
    }

    /// Checks that the directory adds up.
    pub(super) fn validate(&self) -> Result<(), Error> {
        let mut total = 0;
        for group in 0..(self.cuckoo.buckets as usize).div_ceil(GROUP) {
            well_formed(self.bucket(&self.cuckoo, group * GROUP)?.0 == total)?;
            let (first, load) = self.bucket(&self.cuckoo, group * GROUP + GROUP - 1)?;
            total = first + load;
        }
        well_formed(total == self.len)
    }

    /// Every item's key, in order.
    pub(super) fn keys(&self) -> Result<Vec<u128>, Error> {
        self.validate()?;
        let cuckoo = &self.cuckoo;
        let key = |(bucket, tag)| (bucket as u128) << cuckoo.space().bits | u128::from(tag) >> 1;
        let (mut keys, mut displaced) = (Vec::with_capacity(self.len as usize), Vec::new());
        for bucket in 0..cuckoo.buckets as usize {
            let (first, load) = self.bucket(cuckoo, bucket)?;
            for index in first..first + load {
                match self.tag(index)? {
                    tag if tag & 1 == 0 => keys.push(key((bucket, tag))),
                    tag => displaced.push(key(cuckoo.other(bucket, tag))),
                }
            }
        }
        // Two long runs are left for the stable sort to merge, once each is in order.
        keys.chunk_by_mut(|a, b| a >> cuckoo.space().bits == b >> cuckoo.space().bits)
            .for_each(<[u128]>::sort_unstable);
        displaced.sort_unstable();
        keys.append(&mut displaced);
        keys.sort();
        Ok(keys)
    }

    /// Each stage runs over a flight of keys and starts the loads of the next.
    #[inline(always)]
    fn tally_as(&self, cuckoo: &Cuckoo, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        let mut probes = [Probe::default(); FLIGHT];
        for (keys, counts) in keys.chunks(FLIGHT).zip(counts.chunks_mut(FLIGHT)) {
            for (at, (&key, probe)) in keys.iter().zip(&mut probes).enumerate() {
                let (bucket, tag) = cuckoo.home(key);
                *probe = Probe { at, bucket, tag, ..*probe };
                bits::prefetch::<1, S>(self.source, group_start(cuckoo, bucket) + 4);
            }
            // Only a full bucket has sent tags elsewhere.
            let crowded = self.visit(cuckoo, &mut probes[..keys.len()], counts)?;
            for probe in &mut probes[..crowded] {
                (probe.bucket, probe.tag) = cuckoo.other(probe.bucket, probe.tag);
                bits::prefetch::<1, S>(self.source, group_start(cuckoo, probe.bucket) + 4);
            }
            self.visit(cuckoo, &mut probes[..crowded], counts)?;
        }
        Ok(())
    }

    /// Counts each probe's tag in its bucket. Moves those whose bucket is full to the front, and
    /// gives their number.
    #[inline(always)]
    fn visit(
        &self,
        cuckoo: &Cuckoo,
        probes: &mut [Probe],
        counts: &mut [i64],
    ) -> Result<usize, Error> {
        let (size, width) = (u64::from(cuckoo.bucket_size), u64::from(cuckoo.tag_bits));
        for probe in &mut *probes {
            let (first, load) = self.bucket(cuckoo, probe.bucket)?;
            (probe.start, probe.load) = (self.tags + first * width, load);
            bits::prefetch::<WINDOW, S>(self.source, (probe.start / 8) as usize);
        }
        let (mut crowded, mut spare) = (0, [0; WINDOW]);
        for next in 0..probes.len() {
            let Probe { at, bucket, tag, start, load } = probes[next];
            let mut count = 0;
            if is_usual(cuckoo) {
                let window = bits::window(self.source, (start / 8) as usize, &mut spare)?;
                for slot in 0..size {
                    let held =
                        bits::field(&window[..], (start % 8 + slot * width) % 128, width as u32)?;
                    count += i64::from((held == tag) & (slot < load));
                }
            } else {
                for slot in 0..load {
                    let held = bits::wide_field(self.source, start + slot * width, width as u32)?;
                    count += i64::from(held == tag.into());
                }
            }
            counts[at] += count;
            let kept = &mut probes[crowded];
            (kept.at, kept.bucket, kept.tag) = (at, bucket, tag);
            crowded += usize::from(load >= size);
        }
        Ok(crowded)
    }

    /// The number of tags before a bucket, and in it.
    #[inline(always)]
    fn bucket(&self, cuckoo: &Cuckoo, bucket: usize) -> Result<(u64, u64), Error> {
        let start = group_start(cuckoo, bucket);
        let group = self.source.get(start..start + group_bytes(cuckoo));
        let (before, words) = group.and_then(<[u8]>::split_first_chunk).ok_or(Error::Malformed)?;
        let (mut first, mut load) = (u64::from(u32::from_le_bytes(*before)), 0);
        let place = (bucket % GROUP) as u32;
        for (plane, &word) in (0..planes(cuckoo)).zip(words.as_chunks().0) {
            let word = u64::from_le_bytes(word);
            let digit = if cuckoo.encoding == Occupancy::Counts { plane } else { 0 };
            first += u64::from((word & bits::mask(place)).count_ones()) << digit;
            load += (word >> place & 1) << digit;
        }
        Ok((first, load))
    }

    #[inline(always)]
    fn tag(&self, index: u64) -> Result<u64, Error> {
        let width = self.cuckoo.tag_bits;
        let at = self.tags + index * u64::from(width);
        Ok(bits::wide_field(self.source, at, width.into())? as u64)
    }
}

impl<S: Source + ?Sized> Tally for Table<'_, S> {
    fn tally(&self, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        let cuckoo = self.cuckoo;
        if !is_usual(&cuckoo) {
            return accelerated(
                #[inline(always)]
                || self.tally_as(&cuckoo, keys, counts),
            );
        }
        accelerated(
            #[inline(always)]
            || {
                // The same shape, but in constants, so that the loops over planes and slots unroll.
                let tag_bits = cuckoo.tag_bits.min(bits::STEP as u8);
                let usual =
                    Cuckoo { bucket_size: 3, encoding: Occupancy::Counts, tag_bits, ..cuckoo };
                self.tally_as(&usual, keys, counts)
            },
        )
    }
}

/// Encodes the number of tags in each bucket, and the tags bucket by bucket.
pub(super) fn encode(cuckoo: &Cuckoo, loads: &[u8], tags: &[u64]) -> Vec<u8> {
    let start = tags_start(cuckoo) as usize;
    let end = start + (tags.len() as u64 * u64::from(cuckoo.tag_bits)).div_ceil(8) as usize;
    let mut bytes = Vec::with_capacity(end + SLACK);
    bytes.extend((tags.len() as u32).to_le_bytes());
    let mut before = 0u32;
    for group in loads.chunks(GROUP) {
        bytes.extend(before.to_le_bytes());
        before += group.iter().map(|&load| u32::from(load)).sum::<u32>();
        let mut padded = [0; GROUP];
        padded[..group.len()].copy_from_slice(group);
        for plane in 0..planes(cuckoo) as u8 {
            let flags = match cuckoo.encoding {
                Occupancy::Bitmap => padded.map(|load| load.saturating_sub(plane)),
                Occupancy::Counts => padded.map(|load| load & 1 << plane),
            };
            bits::pack(&flags, &mut bytes);
        }
    }
    bytes.resize(end + SLACK, 0);
    let mut writer = Writer::new(&mut bytes[start..]);
    for &tag in tags {
        writer.put_wide(tag.into(), cuckoo.tag_bits.into());
    }
    bytes.truncate(end);
    bytes
}

/// Whether this is the shape that [`Cuckoo::new`] gives at all but the lowest error rates.
#[inline(always)]
fn is_usual(cuckoo: &Cuckoo) -> bool {
    let narrow = u32::from(cuckoo.tag_bits) <= bits::STEP;
    narrow && cuckoo.bucket_size == 3 && cuckoo.encoding == Occupancy::Counts
}

#[inline(always)]
fn group_start(cuckoo: &Cuckoo, bucket: usize) -> usize {
    HEADER + bucket / GROUP * group_bytes(cuckoo)
}

#[inline(always)]
fn planes(cuckoo: &Cuckoo) -> u32 {
    match cuckoo.encoding {
        Occupancy::Bitmap => cuckoo.bucket_size.into(),
        Occupancy::Counts => cuckoo.bucket_size.ilog2() + 1,
    }
}

#[inline(always)]
fn group_bytes(cuckoo: &Cuckoo) -> usize {
    4 + 8 * planes(cuckoo) as usize
}

fn tags_start(cuckoo: &Cuckoo) -> u64 {
    HEADER as u64 + cuckoo.buckets.div_ceil(GROUP as u64) * group_bytes(cuckoo) as u64
}
