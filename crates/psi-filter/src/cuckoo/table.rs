//! The compressed table: an item count, a directory of bucket loads, and the tags without gaps.
//!
//! The directory has a group for every 64 buckets: the number of tags before it, then *planes* of
//! one bit a bucket. A plane is a slot of the bitmap or a binary digit of the counts, so in either
//! encoding population counts give a bucket's place among the tags.

use super::{Cuckoo, Occupancy};
use crate::{
    Error, Source,
    bits::{self, SLACK, Writer},
    error::well_formed,
};

const HEADER: usize = 4;
const GROUP: usize = 64;

/// Keys whose memory accesses overlap.
const FLIGHT: usize = 256;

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

    /// Adds to each count how often the table holds its key.
    pub(super) fn tally(&self, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        match self.cuckoo {
            // With the usual shape as constants, the loops over planes and slots unroll.
            cuckoo @ Cuckoo { bucket_size: 3, encoding: Occupancy::Counts, .. } => {
                let usual = Cuckoo { bucket_size: 3, encoding: Occupancy::Counts, ..cuckoo };
                self.tally_as(&usual, keys, counts)
            }
            cuckoo => self.tally_as(&cuckoo, keys, counts),
        }
    }

    #[inline(always)]
    fn tally_as(&self, cuckoo: &Cuckoo, keys: &[u128], counts: &mut [i64]) -> Result<(), Error> {
        let mut places = [(0, 0); FLIGHT];
        let mut crowded = [0; FLIGHT];
        for (keys, counts) in keys.chunks(FLIGHT).zip(counts.chunks_mut(FLIGHT)) {
            let mut crowd = 0;
            for (at, (&key, place)) in keys.iter().zip(&mut places).enumerate() {
                *place = self.bucket(cuckoo, cuckoo.home(key).0)?;
                crowded[crowd] = at;
                crowd += usize::from(place.1 >= cuckoo.bucket_size.into());
            }
            for ((&key, &place), count) in keys.iter().zip(&places).zip(&mut *counts) {
                *count += self.count(cuckoo, place, cuckoo.home(key).1)?;
            }
            // Only a full bucket has sent tags elsewhere.
            for (&at, place) in crowded[..crowd].iter().zip(&mut places) {
                let (bucket, tag) = cuckoo.home(keys[at]);
                *place = self.bucket(cuckoo, cuckoo.other(bucket, tag).0)?;
            }
            for (&at, &place) in crowded[..crowd].iter().zip(&places) {
                counts[at] += self.count(cuckoo, place, cuckoo.home(keys[at]).1 | 1)?;
            }
        }
        Ok(())
    }

    /// How often a bucket holds a tag.
    #[inline(always)]
    fn count(&self, cuckoo: &Cuckoo, (first, load): (u64, u64), tag: u64) -> Result<i64, Error> {
        let mut count = 0;
        for slot in 0..cuckoo.bucket_size.into() {
            count += i64::from((self.tag(first + slot)? == tag) & (slot < load));
        }
        Ok(count)
    }

    /// The number of tags before a bucket, and in it.
    #[inline(always)]
    fn bucket(&self, cuckoo: &Cuckoo, bucket: usize) -> Result<(u64, u64), Error> {
        let start = HEADER + bucket / GROUP * group_bytes(cuckoo);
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
