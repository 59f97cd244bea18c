//! Records as every format delivers them.

use std::ops::Range;

use super::Error;
use crate::Items;

/// A batch ends at this many rows or bytes, whichever comes first.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

/// Joins the values of one cell in the formats that have lists: vCard and JSON.
pub(super) const VALUE_SEPARATOR: u8 = 0x1f;

/// A reader of one format.
pub(super) trait Source: Send {
    /// The next records; none at the end of the input.
    fn batch(&mut self) -> Result<Rows, Error>;
}

/// A reader that goes record by record.
pub(super) trait ReadRecord: Send {
    /// Reads one record, and adds it unless it is blank. `false` at the end of the input.
    fn read(&mut self, rows: &mut Rows) -> Result<bool, Error>;
}

impl<R: ReadRecord> Source for R {
    fn batch(&mut self) -> Result<Rows, Error> {
        let mut rows = Rows::default();
        while !rows.is_full() && self.read(&mut rows)? {}
        Ok(rows)
    }
}

/// Consecutive records.
#[derive(Default)]
pub(super) struct Rows {
    texts: Items,
    cells: Items,
    /// Each record's line, and where its cells end.
    index: Vec<(u64, usize)>,
}

/// One record.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// The line on which it starts, from 1.
    pub(super) line: u64,
    /// The record as it was written, without its line break.
    pub(super) text: &'a [u8],
    all_cells: &'a Items,
    first_cell: usize,
    pub(super) width: usize,
}

impl Rows {
    pub(super) fn push<T: AsRef<[u8]>>(
        &mut self,
        line: u64,
        text: &[u8],
        cells: impl IntoIterator<Item = T>,
    ) {
        self.texts.push(text);
        self.cells.extend(cells);
        self.index.push((line, self.cells.len()));
    }

    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        let bytes = self.texts.total_bytes() + self.cells.len() * size_of::<usize>();
        self.len() >= BATCH_ROWS || bytes >= BATCH_BYTES
    }

    pub(super) fn get(&self, position: usize) -> Row<'_> {
        let (line, end) = self.index[position];
        let first_cell = position.checked_sub(1).map_or(0, |previous| self.index[previous].1);
        let text = self.texts.get(position);
        Row { line, text, all_cells: &self.cells, first_cell, width: end - first_cell }
    }

    pub(super) fn range(&self, range: Range<usize>) -> impl Iterator<Item = Row<'_>> + Clone {
        range.map(|position| self.get(position))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        self.range(0..self.len())
    }

    /// A copy of the rows from `start` on.
    pub(super) fn tail(&self, start: usize) -> Self {
        let mut tail = Self::default();
        self.iter().skip(start).for_each(|row| tail.push(row.line, row.text, row.cells()));
        tail
    }
}

impl<'a> Row<'a> {
    /// A cell; empty past the end of a short row.
    pub(super) fn cell(self, column: usize) -> &'a [u8] {
        if column < self.width { self.all_cells.get(self.first_cell + column) } else { &[] }
    }

    pub(super) fn cells(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        (0..self.width).map(move |column| self.cell(column))
    }

    /// How many cells are not blank.
    pub(super) fn filled(self) -> usize {
        self.cells().filter(|cell| !is_blank(cell)).count()
    }
}

pub(super) fn is_blank(cell: &[u8]) -> bool {
    cell.iter().all(u8::is_ascii_whitespace)
}
