//! The rows that one side has used.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Mutex, PoisonError},
};

use crate::Error;

/// Rows are numbered below this. The streams' positions from here on pad the checks.
pub(super) const ROW_LIMIT: u64 = 1 << 48;

/// Disjoint ranges, as start and end. Neighbours merge, so rows used in about their order take
/// constant memory.
#[derive(Debug, Default)]
pub(super) struct Ledger(Mutex<BTreeMap<u64, u64>>);

impl Ledger {
    /// Marks rows as used, unless one of them already is.
    pub(super) fn claim(&self, first_row: u64, rows: usize) -> Result<(), Error> {
        // An empty batch would share its padding with the next one that starts at the same row.
        Error::misuse_unless(rows > 0, "a batch has at least one row")?;
        let Range { mut start, end } = row_range(first_row, rows)?;
        let mut used = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match used.range(..end).next_back() {
            Some((_, &last_end)) if last_end > start => return Err(Error::RowsUnavailable),
            Some((&last_start, &last_end)) if last_end == start => start = last_start,
            _ => {}
        }
        let end = used.remove(&end).unwrap_or(end);
        used.insert(start, end);
        Ok(())
    }
}

/// The rows of a batch, if they all exist.
pub(crate) fn row_range(first_row: u64, rows: usize) -> Result<Range<u64>, Error> {
    let end = first_row.checked_add(rows as u64).filter(|&end| end <= ROW_LIMIT);
    Ok(first_row..end.ok_or(Error::RowsUnavailable)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_a_bitmap(claims in prop::collection::vec((0..40_usize, 1..5_usize), 0..40)) {
            let (ledger, mut bitmap) = (Ledger::default(), [false; 45]);
            for (first, rows) in claims {
                let free = !bitmap[first..first + rows].contains(&true);
                prop_assert_eq!(ledger.claim(first as u64, rows).is_ok(), free);
                if free {
                    bitmap[first..first + rows].fill(true);
                }
            }
            let runs = bitmap.chunk_by(|a, b| a == b).filter(|run| run[0]).count();
            prop_assert_eq!(ledger.0.lock().unwrap().len(), runs);
        }
    }
}
