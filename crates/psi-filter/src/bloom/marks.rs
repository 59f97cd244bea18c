//! Deltas: a byte that names the form, then a list of elements' keys or of cell positions.

use super::Shape;
use crate::{
    Error, Source, bits, changes,
    error::well_formed,
    rice::{Code, List},
};

const BY_ELEMENT: u8 = 0;
const BY_POSITION: u8 = 1;

/// A delta, read as the cells that it raises and lowers.
pub(super) struct Marks<'a, S: ?Sized> {
    shape: Shape,
    signed: bool,
    by_position: bool,
    list: List<'a, S>,
}

impl<'a, S: Source + ?Sized> Marks<'a, S> {
    pub(super) fn open(shape: &Shape, signed: bool, delta: &'a S) -> Result<Self, Error> {
        let [form] = bits::array(delta, 0)?;
        well_formed(form <= BY_POSITION)?;
        let by_position = form == BY_POSITION;
        let list = List::open(code(shape, signed, by_position), delta, 1)?;
        well_formed(list.len() <= most_changes(shape) * entries_per_change(shape, by_position))?;
        Ok(Self { shape: *shape, signed, by_position, list })
    }

    pub(super) fn open_all(
        shape: &Shape,
        signed: bool,
        deltas: &[&'a S],
    ) -> Result<Vec<Self>, Error> {
        deltas.iter().map(|delta| Self::open(shape, signed, delta)).collect()
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        self.list.validate()
    }

    /// The number of items added or removed.
    pub(super) fn changes(&self) -> u64 {
        self.list.len() / entries_per_change(&self.shape, self.by_position)
    }

    /// Calls `mark` with each cell that changes in a block, and whether it is lowered.
    pub(super) fn each(
        &self,
        block: usize,
        mut mark: impl FnMut(usize, bool),
    ) -> Result<(), Error> {
        let shape = &self.shape;
        let span = if self.by_position { shape.cells as u128 } else { 1 << shape.space.bits };
        let keys = block as u128 * span..=(block as u128 + 1) * span - 1;
        let mut entries = Vec::new();
        self.list.decode(keys.clone(), &mut entries)?;
        for entry in entries {
            let (key, removed) = (entry >> u32::from(self.signed), self.signed && entry & 1 == 1);
            if !keys.contains(&key) {
                continue;
            }
            if self.by_position {
                mark((key - keys.start()) as usize, removed);
            } else {
                shape.cells_of(key).for_each(|cell| mark(cell, removed));
            }
        }
        Ok(())
    }
}

/// Encodes a delta in the smaller form. `removed` is `None` for a filter that cannot remove.
pub(super) fn encode(
    shape: &Shape,
    added: &[u128],
    removed: Option<&[u128]>,
) -> Result<Vec<u8>, Error> {
    let (signed, removed) = (removed.is_some(), removed.unwrap_or_default());
    if !(added.is_sorted() && removed.is_sorted()) {
        return Err(Error::Unsorted);
    }
    let changes = (added.len() + removed.len()) as u64;
    if changes > most_changes(shape) {
        return Err(Error::Full);
    }
    let encode_as = |form| {
        let by_position = form == BY_POSITION;
        let [added, removed] = [added, removed].map(|digests| entries(shape, digests, by_position));
        let entries =
            if signed { changes::signed(added.into_iter(), removed.into_iter()) } else { added };
        Ok([vec![form], code(shape, signed, by_position).encode(entries.into_iter())?].concat())
    };
    let by_element = encode_as(BY_ELEMENT)?;
    let positions = changes * u64::from(shape.hashes);
    if code(shape, signed, true).least_bits(positions) >= 8 * by_element.len() as u64 {
        return Ok(by_element);
    }
    Ok(encode_as(BY_POSITION)
        .ok()
        .filter(|bytes| bytes.len() < by_element.len())
        .unwrap_or(by_element))
}

/// The ascending keys or positions of ascending digests.
fn entries(shape: &Shape, digests: &[u128], by_position: bool) -> Vec<u128> {
    let keys = shape.space.keys(digests);
    if !by_position {
        return keys.collect();
    }
    let positions = keys.flat_map(|key| {
        let start = shape.space.slot(key) as u128 * shape.cells as u128;
        shape.cells_of(key).map(move |cell| start + cell as u128)
    });
    let mut positions: Vec<u128> = positions.collect();
    positions.sort_unstable();
    positions
}

fn code(shape: &Shape, signed: bool, by_position: bool) -> Code {
    let keys = if by_position { shape.total_cells().into() } else { shape.space.size() };
    Code { keys, signed }
}

fn entries_per_change(shape: &Shape, by_position: bool) -> u64 {
    if by_position { shape.hashes.into() } else { 1 }
}

/// Enough to replace every item. The limit bounds the work of a lookup.
fn most_changes(shape: &Shape) -> u64 {
    2 * shape.capacity
}
