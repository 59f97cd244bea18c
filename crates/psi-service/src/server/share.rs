//! Takes the matches that a client chooses to share.

use std::{io, sync::Arc};

use crate::{Error, Items, wire::OUT_OF_TURN};

/// The most items in one request; clients stay far below it.
const BATCH_LIMIT: usize = 4096;

/// Where the operator wants shared matches. It may block.
pub(super) type ResultSink = Arc<dyn Fn(Items) -> io::Result<()> + Send + Sync>;

/// What one session may share.
pub(super) struct Sharing {
    sink: Option<ResultSink>,
    /// Items that have been answered and not yet shared back.
    left: u64,
}

/// Items that a client says have matched.
pub(super) struct Claimed {
    pub(super) items: Items,
    sink: ResultSink,
}

impl Sharing {
    pub(super) fn new(sink: Option<ResultSink>) -> Self {
        Self { sink, left: 0 }
    }

    /// Notes items that the client has had answered.
    pub(super) fn allow(&mut self, items: u64) {
        self.left += items;
    }

    /// Reads a request, and counts its items.
    pub(super) fn take(&mut self, body: &[u8]) -> Result<Claimed, Error> {
        let sink = self.sink.clone().ok_or(OUT_OF_TURN)?;
        let items = unpack(body).ok_or(psi_transport::Error::Malformed)?;
        let left = self.left.checked_sub(items.len() as u64);
        self.left = left.ok_or(Error::Unexpected("more matches than items"))?;
        Ok(Claimed { items, sink })
    }
}

impl Claimed {
    /// Takes only those that really are in the set, so that a client cannot plant text. It may block.
    pub(super) fn pass_on(&self, members: Items) -> Result<(), Error> {
        (self.sink)(members).map_err(|error| Error::Input(error.into()))
    }
}

fn unpack(mut body: &[u8]) -> Option<Items> {
    let mut items = Items::default();
    while !body.is_empty() && items.len() < BATCH_LIMIT {
        let (len, rest) = body.split_first_chunk()?;
        let (item, rest) = rest.split_at_checked(u16::from_be_bytes(*len).into())?;
        items.push(item);
        body = rest;
    }
    body.is_empty().then_some(items)
}
