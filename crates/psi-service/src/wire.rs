//! The messages between client and server. `docs/formats.md` shows a whole session.
//!
//! The server answers requests in their order, so a client may send many before it reads.

use std::{ops::Range, time::Duration};

use bytes::Bytes;
use psi_store::{Id, Seal, TableName};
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

/// The most tables that a lookup server lists.
pub(crate) const LISTED_TABLES: usize = 8;

/// The most items that one pool serves.
pub(crate) const POOL_ITEMS: u64 = 1 << 20;
/// How long a client may use a pool. The server keeps it a little longer.
pub(crate) const POOL_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) const OUT_OF_TURN: Error = Error::Unexpected("a message out of turn");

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
    /// A step of `ole`, which also uses `AcceptPool`, `KeepPool`, `Spend` and `Share`.
    Ole(OleStep),
    /// Answered by [`Reply::Data`] with the mirror's URL.
    NameMirror,
    /// Asks which of these lookup tables to use. Answered by [`Reply::Vouched`].
    Vouch(Vec<Seal>),
    /// All that a lookup server takes. It needs no `Hello`.
    Lookup(LookupStep),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum OleStep {
    /// The body is the plan of a run, whose tuples are kept or else spent at once. Answered by
    /// [`Reply::Offer`] with the source's offer or the dealer's ticket.
    Start { keep: bool },
    /// Orders a range's tuples from the server or the dealer. Answered by [`Reply::Data`].
    Supply { range: usize },
    /// Answered by [`Reply::Data`].
    Compare { range: usize },
    /// From a server to a dealer, with a plan. Answered by [`Reply::Offer`] with a ticket, and the
    /// server's half in the body.
    OpenDeal,
    /// From a client to a dealer, with the same plan. No reply.
    ClaimDeal(PoolName),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum LookupStep {
    /// Answered by [`Reply::Tables`]. Later steps name one of those.
    List,
    /// A private batch, whose request of this length follows. Answered by [`Reply::Rows`].
    Retrieve { table: TableName, len: usize },
    /// The body is the next part of that request.
    Keys,
    /// The body has digests in the clear. Answered by [`Reply::Rows`].
    Reveal(TableName),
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
    /// In place of `Welcome` from a server that runs `ole`. The body describes its list.
    OleWelcome(Terms),
    /// The position of the table to use, if any is good.
    Vouched(Option<usize>),
    /// Newest first.
    Tables(Vec<Seal>),
    /// A batch's answer from this table. Its bytes follow as [`Reply::Data`].
    Rows {
        table: TableName,
        len: usize,
    },
}

/// How a server runs, as opposed to what its set is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) count_only: bool,
    pub(crate) accepts_result: bool,
    pub(crate) names_mirror: bool,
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

/// Waits for [`Reply::Done`].
pub(crate) async fn receive_done(receiver: &mut Receiver<Reply>) -> Result<(), Error> {
    match receive(receiver).await? {
        (Reply::Done, _) => Ok(()),
        _ => Err(OUT_OF_TURN),
    }
}

/// The name and the body of the next reply, which must be [`Reply::Offer`].
pub(crate) async fn receive_offer(
    receiver: &mut Receiver<Reply>,
) -> Result<(PoolName, Bytes), Error> {
    match receive(receiver).await? {
        (Reply::Offer(name), offer) => Ok((name, offer)),
        _ => Err(OUT_OF_TURN),
    }
}

/// Asks the server to spend a pool's next slots. `false` means that the pool is void.
pub(crate) async fn release(
    link: &mut ClientLink,
    pool: PoolName,
    slots: Range<u64>,
) -> Result<bool, Error> {
    _ = link.sender.send(&Request::Spend { pool, slots }, Vec::new()).await;
    match receive(&mut link.receiver).await?.0 {
        Reply::Done => Ok(true),
        Reply::PoolVoid => Ok(false),
        _ => Err(OUT_OF_TURN),
    }
}

/// A structured body.
pub(crate) fn encode(body: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(body).expect("bodies serialize")
}

/// Reads what the peer made with [`encode`].
pub(crate) fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Error> {
    postcard::from_bytes(body).map_err(|_| psi_transport::Error::Malformed.into())
}
