//! Little-endian bit strings: bit `i` is bit `i % 8` of byte `i / 8`.

use wide::u8x16;

use crate::{Error, Source, lanes};

/// The most bits that one unaligned 64-bit access covers at any bit offset.
pub(crate) const STEP: u32 = 56;

/// Bytes that a [`Writer`] needs after the last one that it fills.
pub(crate) const SLACK: usize = 8;

/// The low `width` bits, for a width below 64.
#[inline]
pub(crate) fn mask(width: u32) -> u64 {
    (1 << width) - 1
}

/// The `N` bytes from `at`, with zeros for those past the end.
#[inline(always)]
pub(crate) fn array<const N: usize, S: Source + ?Sized>(
    source: &S,
    at: usize,
) -> Result<[u8; N], Error> {
    window(source, at, &mut [0; N]).copied()
}

/// As [`array()`], but in place; only bytes near the end are copied, to `spare`.
#[inline(always)]
pub(crate) fn window<'a, const N: usize, S: Source + ?Sized>(
    source: &'a S,
    at: usize,
    spare: &'a mut [u8; N],
) -> Result<&'a [u8; N], Error> {
    match source.get(at..at.wrapping_add(N)).and_then(<[u8]>::first_chunk) {
        Some(bytes) => Ok(bytes),
        None => copy_last_bytes(source, at, spare).map(|()| &*spare).ok_or(Error::Malformed),
    }
}

/// Starts to load the `N` bytes from `at`.
#[inline(always)]
pub(crate) fn prefetch<const N: usize, S: Source + ?Sized>(source: &S, at: usize) {
    if let Some(bytes) = source.get(at..at.wrapping_add(N)).and_then(<[u8]>::first_chunk::<N>) {
        for line in 0..(N - 1).div_ceil(64) {
            lanes::prefetch(&bytes[64 * line]);
        }
        lanes::prefetch(&bytes[N - 1]);
    }
}

/// The field of `width` bits, at most [`STEP`], at bit `at`.
#[inline(always)]
pub(crate) fn field<S: Source + ?Sized>(source: &S, at: u64, width: u32) -> Result<u64, Error> {
    Ok((word(source, (at / 8) as usize).ok_or(Error::Malformed)? >> (at % 8)) & mask(width))
}

/// The field of up to twice [`STEP`] bits at bit `at`.
#[inline(always)]
pub(crate) fn wide_field<S: Source + ?Sized>(
    source: &S,
    at: u64,
    width: u32,
) -> Result<u128, Error> {
    if width <= STEP {
        return Ok(field(source, at, width)?.into());
    }
    let high = field(source, at + u64::from(STEP), width - STEP)?;
    Ok(u128::from(high) << STEP | u128::from(field(source, at, STEP)?))
}

/// The number of ones among the bits from `start` up to `end`.
#[inline(always)]
pub(crate) fn ones<S: Source + ?Sized>(source: &S, start: u64, end: u64) -> Result<u64, Error> {
    // Whole windows, so that the usual lengths need no branch.
    let (mut at, mut total, mut spare) = (start / 8 * 8, 0, [0; 32]);
    let mut wanted = u64::MAX << (start % 8);
    while at < end {
        for &word in window(source, (at / 8) as usize, &mut spare)?.as_chunks().0 {
            let beyond = u64::MAX.unbounded_shl(end.saturating_sub(at).min(64) as u32);
            total += u64::from((u64::from_le_bytes(word) & wanted & !beyond).count_ones());
            (at, wanted) = (at + 64, u64::MAX);
        }
    }
    Ok(total)
}

/// The places of a word's ones, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}

/// Calls `visit` with the distance from `start` of each one up to `end`.
#[inline(always)]
pub(crate) fn each_one<S: Source + ?Sized>(
    source: &S,
    start: u64,
    end: u64,
    mut visit: impl FnMut(u64),
) -> Result<(), Error> {
    for at in (start..end).step_by(STEP as usize) {
        for bit in set_bits(field(source, at, (end - at).min(STEP.into()) as u32)?) {
            visit(at - start + bit as u64);
        }
    }
    Ok(())
}

/// Appends a bit for each of a multiple of 64 flags, set if the flag is not zero.
#[inline]
pub(crate) fn pack(flags: &[u8], bytes: &mut Vec<u8>) {
    for flags in flags.as_chunks::<64>().0 {
        bytes.extend((!equal(flags, 0)).to_le_bytes());
    }
}

/// A bit for each byte that equals `wanted`.
#[inline(always)]
pub(crate) fn equal(bytes: &[u8; 64], wanted: u8) -> u64 {
    let mut found = 0;
    for (lane, &chunk) in bytes.as_chunks::<16>().0.iter().enumerate() {
        let same = u8x16::from_array(chunk).simd_eq(u8x16::splat(wanted));
        found |= u64::from(same.to_bitmask()) << (16 * lane);
    }
    found
}

/// Appends fields to a buffer that has [`SLACK`].
pub(crate) struct Writer<'a> {
    buffer: &'a mut [u8],
    at: usize,
    pending: u64,
    pending_bits: u32,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, at: 0, pending: 0, pending_bits: 0 }
    }

    /// Appends the low `width` bits of `value`, at most [`STEP`].
    #[inline(always)]
    pub(crate) fn put(&mut self, value: u64, width: u32) {
        self.pending |= (value & mask(width)) << self.pending_bits;
        self.buffer[self.at..self.at + 8].copy_from_slice(&self.pending.to_le_bytes());
        let filled = self.pending_bits + width;
        self.at += filled as usize / 8;
        self.pending >>= filled & !7;
        self.pending_bits = filled % 8;
    }

    /// Appends the low `width` bits of `value`, at most twice [`STEP`].
    #[inline(always)]
    pub(crate) fn put_wide(&mut self, value: u128, width: u32) {
        self.put(value as u64, width.min(STEP));
        if width > STEP {
            self.put((value >> STEP) as u64, width - STEP);
        }
    }

    /// The number of bytes written to.
    pub(crate) fn finish(self) -> usize {
        self.at + usize::from(self.pending_bits > 0)
    }
}

/// The eight bytes from `at`, in a register.
#[inline(always)]
fn word<S: Source + ?Sized>(source: &S, at: usize) -> Option<u64> {
    #[cold]
    fn last_word<S: Source + ?Sized>(source: &S, at: usize) -> Option<u64> {
        array(source, at).ok().map(u64::from_le_bytes)
    }
    match source.get(at..at.wrapping_add(8)).and_then(<[u8]>::first_chunk) {
        Some(bytes) => Some(u64::from_le_bytes(*bytes)),
        None => last_word(source, at),
    }
}

#[cold]
fn copy_last_bytes<S: Source + ?Sized>(source: &S, at: usize, padded: &mut [u8]) -> Option<()> {
    let len = source.len().saturating_sub(at).min(padded.len());
    padded.fill(0);
    if len > 0 {
        padded[..len].copy_from_slice(source.get(at..at + len)?);
    }
    Some(())
}
