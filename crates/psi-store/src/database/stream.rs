//! Sorted rows that arrive in chunks, so that memory does not grow with the set.

use crate::{Error, span::Span, table::Table};

/// A shard has at most this many rows: a little over a power of two, so that a set whose size is
/// a power of two splits evenly.
const SHARD_ROWS: usize = if cfg!(test) { 68 } else { (1 << 20) + (1 << 16) };
/// Long values make shards shorter.
const SHARD_BYTES: usize = 64 << 20;

/// Chunks of rows whose keys ascend strictly.
pub(super) type Stream<'a> = Box<dyn Iterator<Item = Result<Table, Error>> + Send + 'a>;

/// Takes rows off a stream by key.
pub(super) struct Cursor<'a> {
    stream: Stream<'a>,
    chunk: Table,
    taken: usize,
    value_len: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(stream: Stream<'a>, value_len: usize) -> Self {
        Self { stream, chunk: Table::new(value_len), taken: 0, value_len }
    }

    /// The key so many rows ahead, if the stream is that long.
    pub(super) fn peek(&mut self, ahead: usize) -> Result<Option<u128>, Error> {
        while self.taken + ahead >= self.chunk.len() {
            let Some(next) = self.stream.next().transpose()? else { return Ok(None) };
            if self.taken == self.chunk.len() {
                self.chunk = next;
            } else {
                self.chunk.drop_front(self.taken);
                self.chunk.extend(&next, 0..next.len());
            }
            self.taken = 0;
        }
        Ok(Some(self.chunk.keys[self.taken + ahead]))
    }

    /// Takes the next row, if its key is at most this.
    pub(super) fn next_through(&mut self, last: u128) -> Result<Option<(u128, &[u8])>, Error> {
        if self.peek(0)?.is_none_or(|key| key > last) {
            return Ok(None);
        }
        self.taken += 1;
        Ok(Some(self.chunk.row(self.taken - 1)))
    }

    /// Takes the rows up to this key, and gives its value if it is there.
    pub(super) fn skip_to(&mut self, key: u128) -> Result<Option<&[u8]>, Error> {
        while self.peek(0)?.is_some_and(|next| next < key) {
            self.taken += 1;
        }
        Ok(self.next_through(key)?.map(|(_, value)| value))
    }

    /// Moves the rows up to this key to the end of a table.
    pub(super) fn take_through(&mut self, last: u128, table: &mut Table) -> Result<(), Error> {
        while self.peek(0)?.is_some_and(|key| key <= last) {
            let end = self.chunk.keys.partition_point(|&key| key <= last);
            table.extend(&self.chunk, self.taken..end);
            self.taken = end;
        }
        Ok(())
    }

    /// Cuts the stream into shards: at each point, the widest span that is short enough. So the
    /// layout depends on the set alone.
    pub(super) fn shards(
        mut self,
        partition_bits: u8,
    ) -> impl Iterator<Item = Result<(Span, Table), Error>> {
        let limit = shard_rows(self.value_len);
        let mut start = Some(0u128);
        let mut next = move || {
            let Some(mut first) = start else { return Ok(None) };
            // Empty partitions get no shard.
            if partition_bits > 0 && first << partition_bits == 0 {
                let Some(key) = self.peek(0)? else { return Ok(None) };
                first = Span::around(key, partition_bits).first();
            }
            let aligned = 128 - first.trailing_zeros();
            let short = self.peek(limit)?.map_or(0, |beyond| (beyond ^ first).leading_zeros() + 1);
            let bits = aligned.max(short).clamp(partition_bits.into(), Span::MAX_BITS.into());
            let (span, mut rows) = (Span::around(first, bits as u8), Table::new(self.value_len));
            self.take_through(span.last(), &mut rows)?;
            start = span.last().checked_add(1);
            Ok(Some((span, rows)))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

/// The most rows in a new shard.
pub(super) fn shard_rows(value_len: usize) -> usize {
    SHARD_ROWS.min(SHARD_BYTES / (16 + value_len))
}

/// Merges streams in steps of about this many rows in all. `combine` gets each stream's rows for
/// one range of keys.
pub(super) fn merge<'a>(
    mut cursors: Vec<Cursor<'a>>,
    rows: usize,
    combine: impl Fn(Vec<Table>) -> Result<Table, Error> + Send + 'a,
) -> Stream<'a> {
    let mut next = move || {
        let (share, mut last, mut any) = (rows / cursors.len().max(1), u128::MAX, false);
        for cursor in &mut cursors {
            any |= cursor.peek(0)?.is_some();
            last = cursor.peek(share)?.map_or(last, |key| last.min(key));
        }
        let take = |cursor: &mut Cursor<'_>| {
            let mut part = Table::new(cursor.value_len);
            cursor.take_through(last, &mut part).map(|()| part)
        };
        let parts = cursors.iter_mut().map(take).collect::<Result<_, _>>()?;
        any.then(|| combine(parts)).transpose()
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}
