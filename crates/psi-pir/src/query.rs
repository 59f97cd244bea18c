//! The client.

use std::fmt;

use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{Error, Found, Layout, dpf::Keys, place::place, request::Shape, row};

/// A batch that waits for its two replies.
pub struct Query {
    shape: Shape,
    keys: Zeroizing<Vec<u128>>,
    /// For each plane, the slot of each key's row.
    slots: Vec<Zeroizing<Vec<usize>>>,
    overflowed: bool,
}

impl Query {
    /// Makes a request for each server, for up to [`Layout::max_batch`] digests in any order.
    ///
    /// The digests must be uniform below their partition number. So cut a larger query into
    /// batches in the order of its items: a batch of neighbours in sorted order overflows. That
    /// depends on the digests, so its requests look like any others and [`Self::finish`] fails.
    ///
    /// Each request must reach only its own server. To hide the number of digests better than
    /// [`Layout::padded`] does, repeat one of them.
    pub fn new<R: CryptoRng + ?Sized>(
        layout: &Layout,
        digests: &[u128],
        rng: &mut R,
    ) -> Result<(Self, [Vec<u8>; 2]), Error> {
        let shape = Shape::new(layout, layout.padded(digests.len())?);
        let grid = shape.grid;
        let keys: Zeroizing<Vec<_>> =
            Zeroizing::new(digests.iter().map(|&digest| layout.key(digest)).collect());
        // An unused slot gets a key like any other, to the first row of its line.
        let mut points = Zeroizing::new(vec![0; shape.slots()]);
        let (mut slots, mut overflowed) = (Vec::new(), false);

        for (plane, points) in points.chunks_exact_mut(grid.slots()).enumerate() {
            let row_of = |&key: &u128| layout.rows_of(key)[plane];
            let mut rows: Zeroizing<Vec<_>> = Zeroizing::new(keys.iter().map(row_of).collect());
            rows.sort_unstable();
            rows.dedup();
            let lines_of = |&row: &usize| grid.locate(row).map(|position| position.line as u32);
            let lines: Zeroizing<Vec<_>> = Zeroizing::new(rows.iter().map(lines_of).collect());
            let Some(placed) = place(&lines, grid.lines, grid.capacity) else {
                overflowed = true;
                continue;
            };
            let placed = Zeroizing::new(placed);
            for (&row, &slot) in rows.iter().zip(placed.iter()) {
                points[slot as usize] = grid.locate(row)[grid.side_of(slot as usize)].index as u32;
            }
            let slot_of = |wanted: usize| {
                plane * grid.slots() + placed[rows.partition_point(|&row| row < wanted)] as usize
            };
            slots.push(Zeroizing::new(keys.iter().map(row_of).map(slot_of).collect()));
        }

        let mut requests = [0, 1].map(|party| shape.header(party));
        for request in &mut requests {
            request.reserve_exact(shape.request_len() as usize - request.len());
        }
        Keys::generate(&points, grid.line_rows(), &mut requests, rng);
        Ok((Self { shape, keys, slots, overflowed }, requests))
    }

    /// The length of each reply in bytes.
    pub fn reply_len(&self) -> usize {
        self.shape.reply_len() as usize
    }

    /// The result for each digest, in the order given. The servers must not see whether it fails.
    pub fn finish(self, replies: [&[u8]; 2]) -> Result<Vec<Option<Found>>, Error> {
        let expected = self.reply_len();
        if let Some(reply) = replies.iter().find(|reply| reply.len() != expected) {
            return Err(Error::ReplyLength { given: reply.len(), expected });
        }
        if self.overflowed {
            return Err(Error::Overflow);
        }
        let layout = &self.shape.layout;
        let (row_len, tail_len) = (layout.row_len(), layout.tail_len());
        let [first, second] = replies.map(|reply| reply.split_at(self.shape.slots() * row_len));
        let open = |slot: usize| -> Vec<u8> {
            let [mut row, other] = [first, second].map(|(rows, tails)| {
                [&rows[slot * row_len..][..row_len], &tails[slot * tail_len..][..tail_len]].concat()
            });
            row.iter_mut().zip(other).for_each(|(byte, other)| *byte ^= other);
            row
        };
        let find = |(index, &key): (usize, &u128)| {
            let rows: Vec<_> = self.slots.iter().map(|slots| open(slots[index])).collect();
            row::find(layout, key, &rows)
        };
        Ok(self.keys.iter().enumerate().map(find).collect())
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Query(..)")
    }
}
