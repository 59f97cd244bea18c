//! The messages: their sizes, and the request as a server reads it.

use std::{fmt, ops::Range};

use crate::{Error, Layout, dpf::Keys, grid::Grid};

const VERSION: u8 = 1;
/// The version, the party, the padded batch size (16 bits) and the table's rows (32 bits).
const HEADER_LEN: usize = 8;

/// A well-formed request. Parse each on arrival, so that a bad one cannot fail a shared pass.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) shape: Shape,
    pub(crate) keys: Keys<'a>,
}

impl<'a> Request<'a> {
    /// Checks `bytes` against `layout`, without allocating.
    pub fn parse(layout: &Layout, bytes: &'a [u8]) -> Result<Self, Error> {
        let Some((&[version, party, low, high, rows @ ..], keys)) =
            bytes.split_first_chunk::<HEADER_LEN>()
        else {
            return Err(Error::BadRequest("it has no header"));
        };
        if version != VERSION {
            return Err(Error::BadRequest("it is of another version; upgrade the older side"));
        }
        if u32::from_le_bytes(rows) as usize != layout.rows() {
            return Err(Error::WrongTable);
        }
        let batch = usize::from(u16::from_le_bytes([low, high]));
        if layout.padded(batch)? != batch {
            return Err(Error::BadRequest("its batch size is not a padded one"));
        }
        let shape = Shape::new(layout, batch);
        let expected = shape.request_len() as usize;
        if bytes.len() != expected {
            return Err(Error::RequestLength { given: bytes.len(), expected });
        }
        Ok(Self { shape, keys: Keys::parse(keys, party, shape.slots(), shape.grid.line_rows())? })
    }

    /// The padded number of digests, which is all that the request reveals.
    pub fn batch(&self) -> usize {
        self.shape.batch
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("batch", &self.batch()).finish_non_exhaustive()
    }
}

/// What both sides derive from the layout and the padded batch size.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) layout: Layout,
    pub(crate) grid: Grid,
    batch: usize,
}

impl Shape {
    pub(crate) fn new(layout: &Layout, batch: usize) -> Self {
        Self { layout: *layout, grid: Grid::new(layout.rows(), batch), batch }
    }

    pub(crate) fn header(&self, party: u8) -> Vec<u8> {
        let (batch, rows) = (self.batch as u16, self.layout.rows() as u32);
        [&[VERSION, party][..], &batch.to_le_bytes(), &rows.to_le_bytes()].concat()
    }

    /// The slots of all planes, one plane after another.
    pub(crate) fn slots(&self) -> usize {
        self.layout.planes() * self.grid.slots()
    }

    #[inline(always)]
    pub(crate) fn slots_of(&self, plane: usize, side: usize, line: usize) -> Range<usize> {
        let (first, slots) = (plane * self.grid.slots(), self.grid.slots_of(side, line));
        first + slots.start..first + slots.end
    }

    pub(crate) fn request_len(&self) -> u64 {
        HEADER_LEN as u64 + Keys::len(self.slots(), self.grid.line_rows())
    }

    /// A reply is the row of every slot, then the tail of every slot.
    pub(crate) fn reply_len(&self) -> u64 {
        self.slots() as u64 * (self.layout.row_len() + self.layout.tail_len()) as u64
    }
}
