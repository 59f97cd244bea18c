//! Rows of a key and a fixed-length value: in memory, and sorted in a section of a piece.

use std::{cmp::Ordering, ops::Range};

use psi_filter::Source;
use rayon::prelude::*;

use crate::{Error, piece::Section, span::Span};

/// Rows in memory. Sorted means by key, then by value.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Table {
    pub(crate) keys: Vec<u128>,
    values: Vec<u8>,
    value_len: usize,
}

/// How a row is stored: the first bytes of its key, big-endian, then its value.
#[derive(Clone, Copy)]
pub(crate) struct RowFormat {
    pub(crate) key_len: usize,
    pub(crate) value_len: usize,
}

impl Table {
    pub(crate) fn new(value_len: usize) -> Self {
        Self { value_len, ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn value_len(&self) -> usize {
        self.value_len
    }

    /// All values, back to back.
    pub(crate) fn values(&self) -> &[u8] {
        &self.values
    }

    pub(crate) fn row(&self, index: usize) -> (u128, &[u8]) {
        (self.keys[index], &self.values[index * self.value_len..][..self.value_len])
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = (u128, &[u8])> {
        (0..self.len()).map(|index| self.row(index))
    }

    pub(crate) fn push(&mut self, (key, value): (u128, &[u8])) {
        debug_assert_eq!(value.len(), self.value_len);
        self.keys.push(key);
        if !value.is_empty() {
            self.values.extend_from_slice(value);
        }
    }

    pub(crate) fn extend(&mut self, other: &Self, rows: Range<usize>) {
        self.values.extend(&other.values[rows.start * self.value_len..rows.end * self.value_len]);
        self.keys.extend(&other.keys[rows]);
    }

    pub(crate) fn drop_front(&mut self, rows: usize) {
        self.keys.drain(..rows);
        self.values.drain(..rows * self.value_len);
    }

    pub(crate) fn with_values_cut_to(self, value_len: usize) -> Self {
        if value_len == self.value_len {
            return self;
        }
        let values = self.values.chunks(self.value_len).flat_map(|value| &value[..value_len]);
        Self { values: values.copied().collect(), keys: self.keys, value_len }
    }

    pub(crate) fn sort(&mut self) {
        if self.value_len == 0 {
            return self.keys.par_sort_unstable();
        }
        let mut order: Vec<_> = self.rows().collect();
        order.par_sort_unstable();
        let mut sorted = Self::new(self.value_len);
        order.into_iter().for_each(|row| sorted.push(row));
        *self = sorted;
    }

    /// The rows of two sorted tables, sorted.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        self.merge(other, true)
    }

    /// This sorted table without one copy of each row of another.
    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.merge(other, false)
    }

    /// Copies whole stretches between the other's rows, which are usually few.
    fn merge(&self, other: &Self, add: bool) -> Self {
        let (mut merged, mut done) = (Self::new(self.value_len), 0);
        merged.keys.reserve(self.len() + other.len());
        for row in other.rows() {
            let smaller = (done..self.len()).take_while(|&index| self.row(index) < row).count();
            merged.extend(self, done..done + smaller);
            done += smaller;
            if add {
                merged.push(row);
            } else if done < self.len() && self.row(done) == row {
                done += 1;
            }
        }
        merged.extend(self, done..self.len());
        merged
    }
}

/// What differs between two states of a shard, as sorted tables with no row in common.
#[derive(Clone)]
pub(crate) struct Difference {
    pub(crate) added: Table,
    pub(crate) removed: Table,
}

impl Difference {
    pub(crate) fn new(value_len: usize) -> Self {
        Self { added: Table::new(value_len), removed: Table::new(value_len) }
    }

    /// This difference followed by a later one.
    pub(crate) fn then(&self, later: &Self) -> Self {
        let (added, removed) = (self.added.plus(&later.added), self.removed.plus(&later.removed));
        Self { added: added.minus(&removed), removed: removed.minus(&added) }
    }

    pub(crate) fn apply(&self, table: Table) -> Table {
        match (self.removed.len(), self.added.len()) {
            (0, 0) => table,
            _ => table.minus(&self.removed).plus(&self.added),
        }
    }
}

impl RowFormat {
    pub(crate) fn width(self) -> usize {
        self.key_len + self.value_len
    }

    /// The part of a key that is stored.
    pub(crate) fn cut(self, key: u128) -> u128 {
        key & !u128::MAX.unbounded_shr(8 * self.key_len as u32)
    }

    pub(crate) fn encode(self, table: &Table) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(table.len() * self.width());
        if (self.key_len, self.value_len) == (16, 0) {
            table.keys.iter().for_each(|key| bytes.extend(key.to_be_bytes()));
            return bytes;
        }
        for (key, value) in table.rows() {
            bytes.extend(&key.to_be_bytes()[..self.key_len]);
            bytes.extend(value);
        }
        bytes
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Table {
        let mut table = Table::new(self.value_len);
        if (self.key_len, self.value_len) == (16, 0) {
            table.keys.extend(bytes.as_chunks().0.iter().copied().map(u128::from_be_bytes));
        } else if self.width() > 0 {
            bytes.chunks_exact(self.width()).for_each(|row| table.push(self.split(row)));
        }
        table
    }

    pub(crate) fn read(self, section: &Section<'_>) -> Result<Table, Error> {
        section.bytes().map(|bytes| self.decode(bytes))
    }

    /// The values under a key in a sorted section of this span's rows.
    ///
    /// Keys are uniform, so a few guesses land beside the row and few pages are touched.
    pub(crate) fn find<'a>(
        self,
        section: &'a Section<'_>,
        span: Span,
        key: u128,
    ) -> Result<Vec<&'a [u8]>, Error> {
        let (key, rows) = (self.cut(key), section.len().checked_div(self.width()).unwrap_or(0));
        let row = |index: usize| {
            let bytes = section.get(index * self.width()..(index + 1) * self.width());
            bytes.map(|bytes| self.split(bytes)).ok_or_else(|| section.piece.damaged())
        };
        let expected = |key: u128| (((key << span.bits >> 64) * rows as u128) >> 64) as usize;

        // The first row that is not below the key lies in low..=high.
        let (mut low, mut high, mut guess) = (0, rows, expected(key));
        let mut guesses_left = 8u32;
        while low < high {
            let at = if guesses_left > 0 { guess.clamp(low, high - 1) } else { low.midpoint(high) };
            guesses_left = guesses_left.saturating_sub(1);
            let found = row(at)?.0;
            let distance = expected(key).abs_diff(expected(found)) + 1;
            match found.cmp(&key) {
                Ordering::Less => (low, guess) = (at + 1, at + distance),
                _ => (high, guess) = (at, at.saturating_sub(distance)),
            }
        }
        let mut values = Vec::new();
        for index in low..rows {
            match row(index)? {
                (found, value) if found == key => values.push(value),
                _ => break,
            }
        }
        Ok(values)
    }

    fn split(self, row: &[u8]) -> (u128, &[u8]) {
        let mut key = [0; 16];
        key[..self.key_len].copy_from_slice(&row[..self.key_len]);
        (u128::from_be_bytes(key), &row[self.key_len..])
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::piece::{Piece, assemble};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Skewed keys defeat the guesses, and short stored keys collide.
        #[test]
        fn find_agrees_with_a_scan(rows in vec((any::<u128>(), 0..70u32, any::<u8>()), 0..300)) {
            let format = RowFormat { key_len: 8, value_len: 1 };
            let mut table = Table::new(1);
            for &(key, skew, value) in &rows {
                table.push((format.cut(key >> skew), &[value]));
            }
            table.sort();
            let piece = Piece::parse("".into(), assemble(&[&format.encode(&table)]).0.into())?;
            let section = piece.section(0);
            for key in rows.iter().flat_map(|&(key, skew, _)| [key >> skew, !key]) {
                let scan = table.rows().filter(|row| row.0 == format.cut(key)).map(|row| row.1);
                let found = format.find(&section, Span::around(0, 0), key)?;
                prop_assert_eq!(found, scan.collect::<Vec<_>>());
            }
        }
    }
}
