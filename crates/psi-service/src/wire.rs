//! The messages between client and server. `docs/formats.md` shows a whole session.
//!
//! The server answers requests in their order, so a client may send many before it reads.

use std::{ops::Range, time::Duration};

use bytes::Bytes;
use psi_store::Id;
use psi_transport::{Connection, Receiver};
use serde::{Deserialize, Serialize};

use crate::{Error, Refusal};

/// The longest body that a client accepts: a batch of garbled circuits, or a manifest.
pub(crate) const REPLY_LIMIT: usize = 32 << 20;
/// The longest body that a server accepts.
#[cfg(feature = "server")]
pub(crate) const REQUEST_LIMIT: usize = 1 << 20;
/// Bulk data travels in bodies of about this size.
pub(crate) const CHUNK: usize = 256 << 10;

/// The most items that one pool serves.
pub(crate) const POOL_ITEMS: u64 = 1 << 20;
/// How long a client may use a pool. The server keeps it a little longer.
pub(crate) const POOL_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The client's end of a connection.
pub(crate) type ClientLink = Connection<Request, Reply>;
/// The server's end of a connection.
#[cfg(feature = "server")]
pub(crate) type ServerLink = Connection<Reply, Request>;

/// Names a pool on both sides.
pub(crate) type PoolName = [u8; 16];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Opens a session on the current epoch. Answered by [`Reply::Welcome`].
    Hello { known_manifest: Option<Id> },
    /// Pieces from an offset on. Answered by [`Reply::Data`] until all have been sent.
    Fetch(Vec<(Id, u64)>),
    /// Pays for the items of the requests that follow. No reply.
    Pay { items: u64 },
    /// Answered by [`Reply::Data`]. Body and reply are the protocol's.
    Query { items: u32, slots: Slots },
    /// Opens a pool, to be kept if it has a size. Answered by [`Reply::Offer`].
    OpenPool { kept_slots: Option<u64> },
    /// The body accepts the offer. No reply.
    AcceptPool,
    /// Fills the next slots of a pool that is to be kept. Answered by [`Reply::Data`].
    Fill { slots: u32 },
    /// Stores the filled pool. Answered by [`Reply::Done`].
    KeepPool,
    /// Spends stored slots on the queries that follow. Answered by [`Reply::Done`], or by
    /// [`Reply::PoolVoid`] unless these are exactly the pool's next slots.
    Spend { pool: PoolName, slots: Range<u64> },
    /// Count-only: the body has elements for [`Request::Shuffle`]. No reply.
    Collect,
    /// Count-only: answered by [`Reply::Data`] with the set's elements, then with the collected
    /// ones, each list shuffled whole and under a key of this session.
    Shuffle,
    /// The body has matching items, each after its two-byte length. Answered by [`Reply::Done`].
    Share,
}

/// Where a query's base phase comes from. The server picks the slots: always the next ones.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Slots {
    /// The server has no part in it.
    None,
    /// The open pool, filled and spent at once.
    Fresh,
    /// What [`Request::Spend`] released.
    Stored,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    /// Ends the connection.
    Refused(Refusal),
    /// The body is the manifest, unless the client knows it.
    Welcome {
        manifest: Id,
        terms: Terms,
    },
    Data,
    Done,
    /// The body is the protocol's offer.
    Offer(PoolName),
    PoolVoid,
}

/// How a server runs, as opposed to what its set is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) count_only: bool,
    pub(crate) accepts_result: bool,
}

/// The next reply, unless it is a refusal.
pub(crate) async fn receive(receiver: &mut Receiver<Reply>) -> Result<(Reply, Bytes), Error> {
    match receiver.receive().await? {
        (Reply::Refused(refusal), _) => Err(refusal.into()),
        reply => Ok(reply),
    }
}

/// The body of the next reply, which must be [`Reply::Data`].
pub(crate) async fn receive_data(receiver: &mut Receiver<Reply>) -> Result<Bytes, Error> {
    match receive(receiver).await? {
        (Reply::Data, body) => Ok(body),
        _ => Err(OUT_OF_TURN),
    }
}

pub(crate) const OUT_OF_TURN: Error = Error::Unexpected("a message out of turn");
