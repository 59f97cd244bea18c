//! The job as plain steps from bytes to bytes, for a service that has its own requests and replies
//! (HTTP or gRPC, say). They compute on the calling thread and rayon's pool.
//!
//! The caller provides what the built-in transport otherwise does: a confidential, authenticated
//! channel, and a budget for each client. The steps cover the protocols that need one round trip:
//! `dh` and `rsa`.
//!
//! ```
//! use psi_service::{Database, steps::{Download, Step}};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), psi_service::Error> {
//! let server = Database::builder().build(["ada", "bob"]).await?.responder();
//!
//! let mut download = Download::new(server.manifest())?;
//! let set = loop {
//!     match download.step()? {
//!         Step::Ready(set) => break set,
//!         Step::Fetch(name) => download.receive(&server.piece(&name)?)?,
//!     }
//! };
//! let (pending, request) = set.query(["eve", "bob"], None)?;
//! let reply = server.answer(&request, 1_000)?;
//! assert_eq!(pending.finish(&reply.bytes)?.indices().collect::<Vec<_>>(), [1]);
//! # Ok(())
//! # }
//! ```

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use psi_oprf::{Pending, Protocol, Querier};
use psi_store::{Cache, Id, Manifest, Snapshot, Synchronizer};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Info, Intersection, Region,
    about::{About, KeyId},
    client::Query,
    partition::Probe,
    wire::{decode, encode},
};

/// Fetches a set's snapshot into memory.
#[derive(Debug)]
pub struct Download {
    about: About,
    info: Info,
    partitions: BTreeSet<u16>,
    sync: Synchronizer,
    wanted: VecDeque<Id>,
}

/// What a [`Download`] does next.
#[derive(Debug)]
pub enum Step {
    /// Fetch the piece of this name and pass it to [`Download::receive`].
    Fetch(String),
    /// The download is complete.
    Ready(RemoteSet),
}

/// One epoch of a server's set, ready for any number of queries.
#[derive(Clone, Debug)]
pub struct RemoteSet(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    about: About,
    info: Info,
    querier: Arc<dyn Querier>,
    snapshot: Snapshot,
    partitions: BTreeSet<u16>,
}

/// A query that waits for its reply.
#[derive(Debug)]
pub struct PendingQuery {
    set: RemoteSet,
    query: Query,
    batches: Vec<Box<dyn Pending>>,
}

#[derive(Serialize, Deserialize)]
struct Request {
    key_id: KeyId,
    /// Each batch's number of items and message.
    batches: Vec<(u32, Vec<u8>)>,
}

const ONE_ROUND: Error = Error::Unsupported(
    "this protocol needs a connection; use `Client::over` and `Server::acceptor`",
);

impl Download {
    /// Starts from the server's manifest.
    pub fn new(manifest: impl Into<Bytes>) -> Result<Self, Error> {
        let manifest = Manifest::from_bytes(manifest.into())?;
        let about = About::of(&manifest)?;
        check_one_round(about.protocol)?;
        let (info, partitions) = (about.info(&manifest), manifest.partitions());
        Ok(Self {
            about,
            info,
            partitions,
            sync: Cache::memory().sync(manifest)?,
            wanted: VecDeque::new(),
        })
    }

    /// The next piece to fetch, or the finished set.
    pub fn step(&mut self) -> Result<Step, Error> {
        loop {
            if let Some(id) = self.wanted.front() {
                return Ok(Step::Fetch(id.to_string()));
            }
            match self.sync.step()? {
                psi_store::Step::Fetch(wants) => {
                    self.wanted = wants.iter().map(|want| want.piece.id).collect();
                }
                psi_store::Step::Ready(snapshot) => {
                    let (about, info) = (self.about.clone(), self.info.clone());
                    let querier = about.protocol.querier(&about.public_key)?;
                    return Ok(Step::Ready(RemoteSet(
                        Inner {
                            about,
                            info,
                            querier,
                            snapshot,
                            partitions: self.partitions.clone(),
                        }
                        .into(),
                    )));
                }
            }
        }
    }

    /// Takes the whole piece that was asked for.
    pub fn receive(&mut self, piece: &[u8]) -> Result<(), Error> {
        if self.wanted.front() != Some(&Id::of(piece)) {
            return Err(psi_store::Error::Invalid("a piece does not match the manifest").into());
        }
        self.wanted.pop_front();
        Ok(self.sync.receive(piece)?)
    }
}

impl RemoteSet {
    /// The public facts about the set.
    pub fn info(&self) -> &Info {
        &self.0.info
    }

    /// Hides the items in a request. The region is where national phone numbers are from.
    pub fn query(
        &self,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
        region: Option<Region>,
    ) -> Result<(PendingQuery, Vec<u8>), Error> {
        let Inner { about, querier, .. } = &*self.0;
        let query = Query::from_raw(&items.into_iter().collect(), &about.key_shape, region, false)?;
        let blind = |items: &[&[u8]]| {
            let (pending, message) = querier.blind(None, items, &mut rand::rng())?;
            Ok((pending, (items.len() as u32, message)))
        };
        let blinded: Result<_, Error> =
            query.slices(0..query.len()).par_chunks(querier.batch_limit()).map(blind).collect();
        let (pending, batches): (Vec<_>, Vec<_>) = blinded?;
        let request = encode(&Request { key_id: about.key_id, batches });
        Ok((PendingQuery { set: self.clone(), query, batches: pending }, request))
    }
}

impl PendingQuery {
    /// Finds the matches.
    pub fn finish(self, reply: &[u8]) -> Result<Intersection, Error> {
        let Inner { about, querier, snapshot, partitions, .. } = &*self.set.0;
        let replies: Vec<&[u8]> = decode(reply)?;
        if replies.len() != self.batches.len() {
            return Err(Error::Unexpected("a reply to another request"));
        }
        let items = self.query.slices(0..self.query.len());
        let batches = self.batches.into_par_iter().zip(items.par_chunks(querier.batch_limit()));
        let outputs: Result<Vec<_>, _> = batches
            .zip(replies)
            .map(|((pending, items), reply)| pending.finish(items, reply))
            .collect();
        let outputs: Vec<_> = outputs?.into_iter().flatten().collect();
        let probe = Probe::new(about.partitioning.as_ref(), partitions, &items, &outputs);
        let hits = probe.items(snapshot.lookup(&probe.keys)?);
        Ok(self.query.resolve(hits, &outputs, about.label_names.len()))
    }
}

/// The server's side of one epoch. Keep it for as long as a download may take.
#[cfg(feature = "server")]
#[derive(Clone, Debug)]
pub struct Responder(pub(crate) Arc<crate::database::Served>);

/// The reply to a request.
#[cfg(feature = "server")]
#[derive(Debug)]
pub struct Answer {
    /// The items that it answers: take them off the client's budget.
    pub items: u64,
    /// The bytes for [`PendingQuery::finish`].
    pub bytes: Vec<u8>,
}

#[cfg(feature = "server")]
impl Responder {
    /// The bytes for [`Download::new`].
    pub fn manifest(&self) -> Bytes {
        self.0.epoch.manifest_bytes().clone()
    }

    /// The piece that a [`Step::Fetch`] names. A name always means the same bytes.
    pub fn piece(&self, name: &str) -> Result<Bytes, Error> {
        let piece = name.parse().ok().and_then(|id| self.0.epoch.piece(&id));
        piece.ok_or(Error::Unsupported("this epoch has no such piece; fetch the manifest again"))
    }

    /// Answers a request, unless it has more items than the client has left.
    pub fn answer(&self, request: &[u8], items_left: u64) -> Result<Answer, Error> {
        let Request { key_id, batches } = decode(request)?;
        check_one_round(self.0.keys.about.protocol)?;
        if key_id != self.0.keys.about.key_id {
            return Err(Error::Unsupported("the key has been rotated; fetch the manifest again"));
        }
        let items = batches.iter().map(|(items, _)| u64::from(*items)).sum();
        if items > items_left {
            return Err(Error::Unsupported("the request has more items than the client has left"));
        }
        let answer = |(items, message): &(u32, Vec<u8>)| {
            self.0.keys.key.answer(None, *items as usize, message, &mut rand::rng())
        };
        let replies: Result<Vec<_>, _> = batches.par_iter().map(answer).collect();
        Ok(Answer { items, bytes: encode(&replies?) })
    }
}

fn check_one_round(protocol: Protocol) -> Result<(), Error> {
    if matches!(protocol, Protocol::Dh { .. } | Protocol::Rsa(_)) { Ok(()) } else { Err(ONE_ROUND) }
}
