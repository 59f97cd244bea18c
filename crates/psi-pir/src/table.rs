//! The server's view of a table.

use std::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering},
};

use psi_block::lanes::Backend;
use rayon::prelude::*;

use crate::{
    Error, Found, Layout, MAX_PASS, Request,
    dpf::Shares,
    record::Record,
    row,
    scan::{Scan, Sums},
};

/// Each thread of a pass holds its own copy of the replies. This many saturate the memory bus.
const MAX_THREADS: usize = 16;

/// A table's pieces, borrowed. They scan fastest when aligned to 64 bytes.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    layout: Layout,
    base: &'a [&'a [u8]],
    overlay: &'a [&'a [u8]],
}

impl<'a> Table<'a> {
    /// Takes the base pieces followed by the overlay pieces. It checks only their lengths.
    pub fn new(layout: &Layout, pieces: &'a [&'a [u8]]) -> Result<Self, Error> {
        let (base, overlay) = (pieces.split_at_checked(layout.base_pieces()))
            .filter(|(_, overlay)| overlay.len() == layout.overlay_pieces())
            .ok_or(Error::BadTable("it has the wrong number of pieces"))?;
        if base.iter().any(|piece| piece.len() != layout.base_piece_len())
            || overlay.iter().any(|piece| !piece.len().is_multiple_of(Record::len(layout)))
        {
            return Err(Error::BadTable("a piece has the wrong length"));
        }
        Ok(Self { layout: *layout, base, overlay })
    }

    /// Answers up to [`MAX_PASS`] requests in one pass over the table, on the current rayon pool.
    pub fn answer(&self, requests: &[Request<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        self.answer_on(Backend::detect(), requests)
    }

    /// Looks digests up in the clear, with the same results as a private [`Query`](crate::Query).
    pub fn lookup(&self, digests: &[u128]) -> Result<Vec<Option<Found>>, Error> {
        let find = |&digest: &u128| {
            let key = self.layout.key(digest);
            let rows = self.layout.rows_of(key).into_iter().enumerate().take(self.layout.planes());
            let rows: Result<Vec<_>, _> = rows.map(|(plane, row)| self.row(plane, row)).collect();
            Ok(row::find(&self.layout, key, &rows?))
        };
        digests.iter().map(find).collect()
    }

    pub(crate) fn answer_on(
        &self,
        backend: Backend,
        requests: &[Request<'_>],
    ) -> Result<Vec<Vec<u8>>, Error> {
        if requests.len() > MAX_PASS {
            return Err(Error::PassTooLarge(requests.len()));
        }
        if requests.iter().any(|request| request.shape.layout != self.layout) {
            return Err(Error::WrongTable);
        }
        let shares: Vec<Shares> =
            requests.par_iter().map(|request| request.keys.expand()).collect();
        let next_piece = AtomicUsize::new(0);
        let work = |_| {
            let mut sums: Vec<Sums<'_>> = (requests.iter().zip(&shares))
                .map(|(request, shares)| Sums::new(request.shape, shares))
                .collect();
            while self.add_piece(backend, next_piece.fetch_add(1, Ordering::Relaxed), &mut sums)? {}
            Ok(sums)
        };
        let threads = rayon::current_num_threads().min(MAX_THREADS).min(self.base.len());
        let merged = (0..threads).into_par_iter().map(work).try_reduce_with(|mut sums, others| {
            sums.iter_mut().zip(others).for_each(|(sums, other)| sums.merge(&other));
            Ok(sums)
        });
        Ok(merged.transpose()?.into_iter().flatten().map(Sums::into_reply).collect())
    }

    /// Adds the `index`th piece to `sums`, and says whether there is one.
    fn add_piece(
        &self,
        backend: Backend,
        index: usize,
        sums: &mut [Sums<'_>],
    ) -> Result<bool, Error> {
        let layout = &self.layout;
        if let Some(piece) = self.base.get(index) {
            let first_row = index * layout.piece_rows();
            for (plane, rows) in piece.chunks_exact(piece.len() / layout.planes()).enumerate() {
                backend.run(Scan { plane, first_row, row_len: layout.row_len(), rows, sums });
            }
        } else if let Some(piece) = self.overlay.get(index - self.base.len()) {
            for sums in sums {
                for bytes in piece.chunks_exact(Record::len(layout)) {
                    let (record, change) = Record::read(layout, bytes)?;
                    sums.add_change(record, change);
                }
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// A row and its tail, as a client would put them together.
    fn row(&self, plane: usize, row: usize) -> Result<Vec<u8>, Error> {
        let layout = &self.layout;
        let (piece, row_len) = (row / layout.piece_rows(), layout.row_len());
        let start = (plane * layout.piece_rows() + row % layout.piece_rows()) * row_len;
        let mut bytes = self.base[piece][start..][..row_len].to_vec();
        bytes.resize(row_len + layout.tail_len(), 0);

        let records = self.overlay.get(piece / layout.overlay_span()).copied().unwrap_or_default();
        let len = Record::len(layout);
        let (mut low, mut high) = (0, records.len() / len);
        while low < high {
            let middle = low.midpoint(high);
            let (record, _) = Record::read(layout, &records[middle * len..][..len])?;
            if (record.row, record.plane) < (row, plane) { low = middle + 1 } else { high = middle }
        }
        for record in records[low * len..].chunks_exact(len) {
            let (record, change) = Record::read(layout, record)?;
            if (record.row, record.plane) != (row, plane) {
                break;
            }
            bytes[row_len + record.position * change.len()..][..change.len()]
                .copy_from_slice(change);
        }
        Ok(bytes)
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("layout", &self.layout).finish_non_exhaustive()
    }
}
