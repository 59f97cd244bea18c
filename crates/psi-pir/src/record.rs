//! The records of an overlay piece.

use crate::{Error, Layout, row};

/// The place of a change. An overlay piece is a sorted list of these, each followed by its change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Record {
    pub(crate) row: usize,
    pub(crate) plane: usize,
    /// In the row's tail.
    pub(crate) position: usize,
}

impl Record {
    /// The row (32 bits), the plane and the position.
    const HEADER_LEN: usize = 6;

    pub(crate) fn len(layout: &Layout) -> usize {
        Self::HEADER_LEN + layout.change_len()
    }

    /// Appends the record that gives `key` this label, or removes it.
    pub(crate) fn write(self, layout: &Layout, key: u128, label: Option<&[u8]>, to: &mut Vec<u8>) {
        let end = to.len() + Self::len(layout);
        to.extend((self.row as u32).to_le_bytes());
        to.extend([self.plane as u8, self.position as u8]);
        to.extend(row::change_head(key, label.is_some()));
        to.extend(label.unwrap_or_default());
        to.resize(end, 0);
    }

    #[inline]
    pub(crate) fn read<'b>(layout: &Layout, bytes: &'b [u8]) -> Result<(Self, &'b [u8]), Error> {
        let parsed = bytes.split_first_chunk::<{ Self::HEADER_LEN }>().and_then(
            |(&[row @ .., plane, position], change)| {
                let (row, plane) = (u32::from_le_bytes(row) as usize, usize::from(plane));
                (row < layout.rows() && plane < layout.planes() && position < layout.0.tail_changes)
                    .then_some((Self { row, plane, position: position.into() }, change))
            },
        );
        parsed.ok_or(Error::BadTable("a change lies outside it"))
    }
}
