//! The Bloom and counting Bloom filters of Kiss et al., "Private Set Intersection for Unequal Set
//! Sizes with Mobile Applications" (2017).
//!
//! Departures from the paper:
//!
//! - All of an item's cells lie in one block of at most 2^15 cells. A lookup reads one place in the
//!   filter and one in each delta, for a few percent more cells.
//! - Counters are unary, so they never saturate and take about 1.6 bits each.
//! - An update by element carries only the digest bits that choose the cells.

mod counting;
mod marks;
mod plain;
mod shape;

pub use self::{counting::CountingBloom, plain::Bloom};

use self::{marks::Marks, shape::Shape};
use crate::{
    Error, Source, bits,
    error::well_formed,
    lanes::{accelerated, prefetch},
    space::fits,
};

/// Both filters start with their number of items, followed by one bit for each cell.
const HEADER: usize = 4;

/// Digests whose memory accesses overlap.
const FLIGHT: usize = 32;

/// The number of items in a filter.
fn items<S: Source + ?Sized>(shape: &Shape, filter: &S) -> Result<u64, Error> {
    let items = bits::field(filter, 0, 32)?;
    well_formed(items <= shape.capacity)?;
    Ok(items)
}

/// The header of a filter with this many items.
fn header(shape: &Shape, items: u64) -> Result<[u8; HEADER], Error> {
    fits(items.try_into().map_err(|_| Error::Full)?, shape.capacity)?;
    Ok((items as u32).to_le_bytes())
}

/// Where the cells' bits end.
fn bitmap_end(shape: &Shape) -> u64 {
    HEADER as u64 + shape.total_cells() / 8
}

/// A block's bits.
#[inline(always)]
fn bitmap<'a, S: Source + ?Sized>(
    shape: &Shape,
    filter: &'a S,
    block: usize,
) -> Result<&'a [u8], Error> {
    let start = HEADER + block * (shape.cells / 8);
    filter.get(start..start + shape.cells / 8).ok_or(Error::Malformed)
}

/// Looks digests up. `subtract` redoes a block's bits for deltas that remove from it.
fn contains<S: Source + ?Sized>(
    shape: &Shape,
    filter: &S,
    deltas: &[Marks<'_, S>],
    digests: &[u128],
    found: &mut [bool],
    subtract: impl Fn(usize, &mut Vec<u8>) -> Result<(), Error>,
) -> Result<(), Error> {
    assert_eq!(digests.len(), found.len(), "one answer for each digest");
    let space = shape.space;
    if deltas.is_empty() {
        return accelerated(
            #[inline(always)]
            || probe(shape, filter, digests, found),
        );
    }

    // Each block is brought up to date once, for all the digests that fall into it.
    let mut queries: Vec<(u128, usize)> = space.keys(digests).zip(0..).collect();
    queries.sort_unstable();
    let mut current = Vec::new();
    for queries in queries.chunk_by(|a, b| space.slot(a.0) == space.slot(b.0)) {
        let block = space.slot(queries[0].0);
        bitmap(shape, filter, block)?.clone_into(&mut current);
        let mut removals = false;
        for delta in deltas {
            delta.each(block, |cell, removed| {
                current[cell / 8] |= 1 << (cell % 8);
                removals |= removed;
            })?;
        }
        if removals && queries.iter().any(|&(key, _)| shape.holds(&current, key)) {
            subtract(block, &mut current)?;
        }
        for &(key, at) in queries {
            found[at] = shape.holds(&current, key);
        }
    }
    Ok(())
}

/// Looks digests up in a filter without deltas.
#[inline(always)]
fn probe<S: Source + ?Sized>(
    shape: &Shape,
    filter: &S,
    digests: &[u128],
    found: &mut [bool],
) -> Result<(), Error> {
    let mut probes: [(u128, &[u8]); FLIGHT] = [(0, &[]); FLIGHT];
    for (digests, found) in digests.chunks(FLIGHT).zip(found.chunks_mut(FLIGHT)) {
        for (key, probe) in shape.space.keys(digests).zip(&mut probes) {
            let bitmap = bitmap(shape, filter, shape.space.slot(key))?;
            shape.first_cells(key).iter().for_each(|cell| prefetch(&bitmap[cell / 8]));
            *probe = (key, bitmap);
        }
        for (found, &(key, bitmap)) in found.iter_mut().zip(&probes) {
            *found = shape.holds(bitmap, key);
        }
    }
    Ok(())
}
