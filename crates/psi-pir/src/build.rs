//! Making the pieces of a table, one at a time.

use std::{fmt, ops::RangeInclusive};

use rayon::prelude::*;

use crate::{
    Error, Layout, MAX_FPP_BITS, MAX_LABEL_LEN,
    layout::{Dimensions, PARTITION_BITS, digests_of},
    place::place,
    record::Record,
    row::{self, Cells, ROW_LEN},
};

/// A base piece has this many bytes, or up to twice as many; an overlay piece about this many.
const PIECE_LEN: u64 = 8 << 20;
/// With fewer rows in a plane, a labelled piece would too often fail to fill.
const MIN_PIECE_ROWS: u64 = 4096;
/// How often a table of one piece may grow by an eighth to fit its entries.
const GROWTH_STEPS: usize = 8;

/// What a base table will hold.
#[derive(Clone, Copy, Debug)]
pub struct Params<'a> {
    /// The exact number of digests.
    pub entries: u64,
    /// A digest outside the set matches with probability at most 2 to the minus this.
    pub fpp_bits: u8,
    /// The length of every label in bytes, or zero.
    pub label_len: usize,
    /// If the top 16 bits of a digest are a partition number, the numbers in use, each once.
    pub partitions: Option<&'a [u16]>,
}

/// Builds a base table and hands its pieces to `emit` in order. The same set gives the same bytes.
///
/// `read` must [add](Entries::add) the set's entries in a range of digests. The ranges never
/// overlap. Without partitions they ascend, one for each piece. With partitions every piece takes
/// a slice of each, which keeps the rows evenly loaded and evenly wanted. Only one piece and its
/// entries are in memory at a time.
pub fn build<E: From<Error>>(
    params: Params<'_>,
    mut read: impl FnMut(RangeInclusive<u128>, &mut Entries) -> Result<(), E>,
    mut emit: impl FnMut(Vec<u8>) -> Result<(), E>,
) -> Result<Layout, E> {
    let mut layout = plan(params)?;
    let (mut entries, mut total) = (Entries::new(layout), 0);
    for piece in 0..layout.base_pieces() {
        entries.read(layout.keys_of(piece, piece + 1), params.partitions, &mut read)?;
        if !entries.removed.is_empty() {
            return Err(Error::BadEntries("only an overlay can remove digests").into());
        }
        total += entries.keys.len() as u64;
        let mut bytes = base_piece(&layout, piece, &entries);
        for _ in 0..GROWTH_STEPS {
            if bytes.is_err() && layout.base_pieces() == 1 {
                layout.0.piece_rows += layout.0.piece_rows.div_ceil(8);
                bytes = base_piece(&layout, piece, &entries);
            }
        }
        emit(bytes?)?;
    }
    check_count(params.entries, total)?;
    Ok(layout)
}

/// Builds the overlay that holds the net change since the `base` table was built, and returns the
/// layout of the two together. It replaces any earlier overlay and needs no base piece.
///
/// `read` is called as in [`build`]. It [adds](Entries::add) new digests and new labels, and
/// [removes](Entries::remove) digests that are gone: `changes` in all. A digest that is both
/// removed and added is present. A piece may be empty.
pub fn overlay<E: From<Error>>(
    base: &Layout,
    changes: u64,
    partitions: Option<&[u16]>,
    mut read: impl FnMut(RangeInclusive<u128>, &mut Entries) -> Result<(), E>,
    mut emit: impl FnMut(Vec<u8>) -> Result<(), E>,
) -> Result<Layout, E> {
    if partitions.is_some() != (base.0.partition_bits != 0) {
        return Err(Error::BadEntries("only one of base and overlay is partitioned").into());
    }
    let wanted = changes.saturating_mul(Record::len(base) as u64).div_ceil(PIECE_LEN);
    let mut layout = Layout(Dimensions { overlay_pieces: 0, tail_changes: 0, ..base.0 });
    if wanted > 0 {
        let pieces = base.0.base_pieces;
        layout.0.overlay_pieces = pieces.div_ceil(u64::from(pieces).div_ceil(wanted) as u32);
    }
    let (mut entries, mut total, span) = (Entries::new(layout), 0, layout.overlay_span());
    for first in (0..layout.base_pieces()).step_by(span) {
        let keys = layout.keys_of(first, layout.base_pieces().min(first + span));
        entries.read(keys, partitions, &mut read)?;
        total += (entries.keys.len() + entries.removed.len()) as u64;
        if changes > 0 {
            let (bytes, tail_changes) = overlay_piece(&layout, &entries)?;
            layout.0.tail_changes = layout.0.tail_changes.max(tail_changes);
            emit(bytes)?;
        }
    }
    check_count(changes, total)?;
    Ok(layout)
}

/// Collects the entries in the range that is being read, in any order, and ignores all others. So
/// a reader may hand over every shard that overlaps the range.
pub struct Entries {
    layout: Layout,
    range: RangeInclusive<u128>,
    keys: Vec<u128>,
    labels: Vec<u8>,
    removed: Vec<u128>,
}

impl Entries {
    /// Adds digests with their labels, which follow one another in `labels`.
    pub fn add(&mut self, digests: &[u128], labels: &[u8]) -> Result<(), Error> {
        let len = self.layout.label_len();
        if digests.len().checked_mul(len) != Some(labels.len()) {
            return Err(Error::BadEntries("the labels are not of the stated length"));
        }
        for (index, digest) in digests.iter().enumerate() {
            if self.range.contains(digest) {
                self.keys.push(self.layout.key(*digest));
                if len != 0 {
                    self.labels.extend_from_slice(&labels[index * len..][..len]);
                }
            }
        }
        Ok(())
    }

    /// Marks digests as gone, in an [`overlay`].
    pub fn remove(&mut self, digests: &[u128]) {
        let wanted = digests.iter().filter(|digest| self.range.contains(digest));
        self.removed.extend(wanted.map(|&digest| self.layout.key(digest)));
    }

    fn new(layout: Layout) -> Self {
        Self { layout, range: 0..=0, keys: Vec::new(), labels: Vec::new(), removed: Vec::new() }
    }

    /// Replaces the contents by the entries with these keys, sorted.
    fn read<E: From<Error>>(
        &mut self,
        keys: RangeInclusive<u128>,
        partitions: Option<&[u16]>,
        mut read: impl FnMut(RangeInclusive<u128>, &mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.keys.clear();
        self.labels.clear();
        self.removed.clear();
        let ranges = match partitions {
            None => vec![keys],
            Some(numbers) => numbers.iter().flat_map(|&number| digests_of(&keys, number)).collect(),
        };
        for range in ranges {
            self.range = range.clone();
            read(range, self)?;
        }
        if self.keys.is_sorted_by(|before, after| before < after) {
            return Ok(());
        }
        if self.labels.is_empty() {
            self.keys.par_sort();
        } else {
            let mut order: Vec<_> = self.iter().collect();
            order.par_sort_by_key(|&(key, _)| key);
            let (keys, labels): (Vec<_>, Vec<_>) = order.into_iter().unzip();
            (self.keys, self.labels) = (keys, labels.concat());
        }
        if self.keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::BadEntries("a digest was added twice").into());
        }
        Ok(())
    }

    fn iter(&self) -> impl Iterator<Item = (u128, &[u8])> {
        let len = self.layout.label_len();
        (self.keys.iter().enumerate()).map(move |(i, &key)| (key, &self.labels[i * len..][..len]))
    }
}

impl fmt::Debug for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entries({} added, {} removed)", self.keys.len(), self.removed.len())
    }
}

fn plan(Params { entries, fpp_bits, label_len, partitions }: Params<'_>) -> Result<Layout, Error> {
    if !(1..=MAX_FPP_BITS).contains(&fpp_bits) {
        return Err(Error::FppBits(fpp_bits));
    }
    if label_len > MAX_LABEL_LEN {
        return Err(Error::LabelTooLong(label_len));
    }
    let (rows, bytes_a_row) = if label_len == 0 {
        (row::rows_for(entries, fpp_bits), ROW_LEN)
    } else {
        let cells = Cells::new(fpp_bits, label_len);
        (cells.rows_for(entries), 2 * cells.row_len)
    };
    let rows = u32::try_from(rows.max(1)).map_err(|_| Error::TooManyEntries(entries))?;
    let base_pieces = (rows / (PIECE_LEN / bytes_a_row as u64).max(MIN_PIECE_ROWS) as u32).max(1);
    let dimensions = Dimensions {
        fpp_bits,
        partition_bits: partitions.map_or(0, |_| PARTITION_BITS),
        label_len: label_len as u16,
        piece_rows: rows.div_ceil(base_pieces),
        base_pieces,
        overlay_pieces: 0,
        tail_changes: 0,
    };
    dimensions.try_into().map_err(|_| Error::TooManyEntries(entries))
}

fn check_count(expected: u64, read: u64) -> Result<(), Error> {
    if read == expected { Ok(()) } else { Err(Error::EntryCount { expected, read }) }
}

fn base_piece(layout: &Layout, piece: usize, entries: &Entries) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0; layout.base_piece_len()];
    let Some(cells) = layout.cells() else {
        fill_with_fingerprints(layout, piece, &entries.keys, &mut bytes)?;
        return Ok(bytes);
    };
    let choices = rows_in_piece(layout, entries.keys.iter().copied());
    let slots = place(&choices, layout.piece_rows(), [cells.per_row; 2]).ok_or(Error::Crowded)?;
    for ((key, label), slot) in entries.iter().zip(slots) {
        cells.write(&mut bytes, slot as usize, layout.fraction(key), label);
    }
    Ok(bytes)
}

fn fill_with_fingerprints(
    layout: &Layout,
    piece: usize,
    keys: &[u128],
    bytes: &mut [u8],
) -> Result<(), Error> {
    const TASK_ROWS: usize = 1024;
    bytes.par_chunks_mut(TASK_ROWS * ROW_LEN).enumerate().try_for_each(|(task, bytes)| {
        let first = piece * layout.piece_rows() + task * TASK_ROWS;
        let mut rest = &keys[keys.partition_point(|&key| layout.row(key) < first)..];
        for (row, bytes) in (first..).zip(bytes.as_chunks_mut::<ROW_LEN>().0) {
            let load = rest.iter().take_while(|&&key| layout.row(key) == row).count();
            row::write_fingerprints(bytes, rest[..load].iter().map(|&key| layout.fraction(key)))?;
            rest = &rest[load..];
        }
        Ok(())
    })
}

fn rows_in_piece(layout: &Layout, keys: impl Iterator<Item = u128>) -> Vec<[u32; 2]> {
    keys.map(|key| layout.rows_of(key).map(|row| row as u32 % layout.0.piece_rows)).collect()
}

/// The piece's records in order of row, and the length of tail that they need.
fn overlay_piece(layout: &Layout, entries: &Entries) -> Result<(Vec<u8>, u8), Error> {
    let mut changes: Vec<_> = entries.iter().map(|(key, label)| (key, Some(label))).collect();
    changes.extend(entries.removed.iter().map(|&key| (key, None)));
    // The sort is stable, so an addition comes first and is kept.
    changes.par_sort_by_key(|&(key, _)| key);
    changes.dedup_by_key(|&mut (key, _)| key);

    let mut bytes = Vec::with_capacity(changes.len() * Record::len(layout));
    let (rows, mut longest) = (layout.piece_rows(), 1);
    let piece_of = |key: u128| layout.row(key) / rows;
    for changes in changes.chunk_by(|left, right| piece_of(left.0) == piece_of(right.0)) {
        let choices = rows_in_piece(layout, changes.iter().map(|&(key, _)| key));
        let fit = |length: u8| {
            let length = usize::from(length);
            Some((length, place(&choices, rows, [length, (layout.planes() - 1) * length])?))
        };
        let (length, slots) = (longest..=u8::MAX).find_map(fit).ok_or(Error::Crowded)?;
        longest = length as u8;
        let mut records: Vec<_> = (changes.iter().zip(slots))
            .map(|(&(key, label), slot)| {
                let (plane, position) = (slot as usize / (rows * length), slot as usize % length);
                (Record { row: layout.rows_of(key)[plane], plane, position }, key, label)
            })
            .collect();
        records.sort_unstable_by_key(|&(record, ..)| record);
        for (record, key, label) in records {
            record.write(layout, key, label, &mut bytes);
        }
    }
    Ok((bytes, longest))
}
