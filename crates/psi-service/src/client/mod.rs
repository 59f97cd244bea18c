//! Asks a server which of some items are in its set.

mod commutative;
mod download;
mod lookups;
mod mirrored;
#[cfg(feature = "ole")]
pub(crate) mod ole;
mod online;
mod pipeline;
mod pools;
mod query;
mod session;
mod share;
mod stats;

use std::{fmt, io, path::PathBuf, sync::Arc};

use futures_util::future::BoxFuture;
use psi_store::{Cache, Pools, PrivateFile};
use psi_transport::{Address, Connection, Stream, Token};
pub(crate) use query::Query;
pub use query::{Count, Intersection, Match};
pub use session::Session;
pub use stats::{Phase, PhaseStats, Progress, Stats};

use crate::{
    Error, Mirror, Partitions, Region,
    wire::{ClientLink, REPLY_LIMIT},
};

/// The servers whose snapshots a cache directory holds. Older ones make room.
const CACHED_SERVERS: usize = 16;

type Connector = Arc<dyn Fn() -> BoxFuture<'static, Result<Box<dyn Stream>, Error>> + Send + Sync>;

/// A client of one server. It learns the protocol and the kind of items from the server.
///
/// Clones share the snapshot, so a later query fetches only what has changed.
#[derive(Clone)]
#[must_use]
pub struct Client {
    remote: Remote,
    storage: Storage,
    region: Option<Region>,
    skip_unusable: bool,
    partitions: Partitions,
    #[cfg(feature = "ole")]
    dealer: Option<Address>,
    /// None, a trusted server, or a pair.
    lookups: Vec<Address>,
    mirror: mirrored::Choice,
    share_result: bool,
    reuse_key: bool,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// A session of the kind that the server's protocol calls for.
#[derive(Debug)]
pub enum Connected {
    /// The server has a database.
    Database(Box<Session>),
    /// The server runs `ole`.
    #[cfg(feature = "ole")]
    Ole(Box<ole::OleSession>),
}

/// A server, and how to reach it.
#[derive(Clone)]
pub(crate) struct Remote {
    connector: Connector,
    token: Option<Token>,
    /// Names the server's files in a cache directory.
    id: String,
}

#[derive(Clone)]
struct Storage {
    /// The directory that holds all servers' snapshots.
    snapshots: Option<PathBuf>,
    cache: Cache,
    pools: Option<Pools>,
    /// Commutative Diffie-Hellman's exponent and filter.
    built: PrivateFile,
    turns: Arc<Turns>,
}

/// Runs queue here for the locks of the cache and of the pools. If they all waited on the blocking
/// pool instead, they would leave no thread there for the run that holds the lock.
#[derive(Default)]
struct Turns {
    cache: tokio::sync::Mutex<()>,
    pools: tokio::sync::Mutex<()>,
}

impl Client {
    /// A client that connects over TLS.
    pub fn new(address: Address) -> Self {
        Self::with(Remote::at(address))
    }

    /// A client on streams that `connect` opens, which must be confidential and must authenticate
    /// the server. The name identifies that server in a cache directory.
    pub fn over<S, F>(
        name: &str,
        token: Option<Token>,
        connect: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Stream,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        let connector: Connector = Arc::new(move || {
            let stream = connect();
            Box::pin(async { Ok(Box::new(stream.await.map_err(psi_transport::Error::Io)?) as _) })
        });
        Self::with(Remote { connector, token, id: file_name(name) })
    }

    /// Keeps the snapshot and precomputed material in this directory rather than in memory.
    ///
    /// Any number of clients, processes and servers may share it. Keep it out of backups.
    pub fn cache_directory(self, directory: impl Into<PathBuf>) -> Self {
        let (directory, id) = (directory.into(), &self.remote.id);
        let snapshots = directory.join("snapshots");
        let storage = Storage {
            cache: Cache::directory(&snapshots.join(id)),
            built: PrivateFile::directory(&snapshots.join(id).join("built")),
            pools: Some(Pools::new(&directory.join("pools").join(id))),
            snapshots: Some(snapshots),
            turns: Arc::default(),
        };
        Self { storage, ..self }
    }

    /// Where phone numbers without a country code are from.
    pub fn region(self, region: Region) -> Self {
        Self { region: Some(region), ..self }
    }

    /// Lets no value fail a query, as suits an address book. Each one that cannot be used is listed
    /// in [`Intersection::unusable`].
    pub fn skip_unusable(self, skip_unusable: bool) -> Self {
        Self { skip_unusable, ..self }
    }

    /// Fetches only some partitions of a set that has them. The server learns which; items that
    /// could be in the others come back as unchecked.
    pub fn partitions(self, partitions: Partitions) -> Self {
        Self { partitions, ..self }
    }

    /// With `ole`, takes tuples from this dealer if the server names it too.
    #[cfg(feature = "ole")]
    pub fn dealer(self, dealer: Address) -> Self {
        Self { dealer: Some(dealer), ..self }
    }

    /// Downloads no snapshot, and looks digests up privately on two lookup servers instead.
    ///
    /// Either alone learns roughly how many there are. If the two collude, they learn enough of
    /// each digest for the key's holder to recognise a phone number.
    pub fn pir(self, first: Address, second: Address) -> Self {
        Self { lookups: vec![first, second], ..self }
    }

    /// Downloads no snapshot, and shows the digests to one lookup server instead.
    ///
    /// It learns which of them match and repeat, and with the key's holder, the items.
    pub fn trusted_lookup(self, server: Address) -> Self {
        Self { lookups: vec![server], ..self }
    }

    /// Fetches the snapshot from this mirror, or from none, whatever mirror the server names.
    pub fn mirror(self, mirror: Option<Mirror>) -> Self {
        Self { mirror: mirrored::Choice::Given(mirror), ..self }
    }

    /// Gives the server the matches too. It is an error if the server does not take them.
    pub fn share_result(self, share_result: bool) -> Self {
        Self { share_result, ..self }
    }

    /// With commutative Diffie-Hellman, keeps the client's exponent and filter between runs.
    ///
    /// That saves a pass over the server's set, but lets the server see which items are repeated,
    /// and lets one that cheats test guesses at them.
    pub fn reuse_key(self, reuse_key: bool) -> Self {
        Self { reuse_key, ..self }
    }

    /// Reports progress. The callback runs on the runtime and must return quickly.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(report), ..self }
    }

    /// Finds which of these items the server's set holds.
    pub async fn intersect(
        &self,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Intersection, Error> {
        let items = items.into_iter().collect();
        match self.open().await? {
            Connected::Database(session) => session.intersect(items).await,
            #[cfg(feature = "ole")]
            Connected::Ole(session) => session.intersect(items).await,
        }
    }

    /// Opens a session on the server's current epoch.
    pub async fn connect(&self) -> Result<Session, Error> {
        match self.open().await? {
            Connected::Database(session) => Ok(*session),
            #[cfg(feature = "ole")]
            Connected::Ole(_) => Err(Error::Unsupported(
                "the server runs ole and has no database; use `intersect` or `open`",
            )),
        }
    }

    /// Opens a session, whichever protocol the server runs.
    pub async fn open(&self) -> Result<Connected, Error> {
        Session::open(self.clone()).await
    }

    fn with(remote: Remote) -> Self {
        let (cache, built) = (Cache::memory(), PrivateFile::memory());
        Self {
            remote,
            storage: Storage { snapshots: None, cache, pools: None, built, turns: Arc::default() },
            region: None,
            skip_unusable: false,
            partitions: Partitions::All,
            #[cfg(feature = "ole")]
            dealer: None,
            lookups: Vec::new(),
            mirror: mirrored::Choice::default(),
            share_result: false,
            reuse_key: false,
            progress: Arc::new(|_| {}),
        }
    }
}

impl Remote {
    pub(crate) fn at(address: Address) -> Self {
        let (token, id) = (address.token.clone(), file_name(&address.server_id()));
        let connector: Connector = Arc::new(move || {
            let address = address.clone();
            Box::pin(async move { Ok(Box::new(psi_transport::dial(&address).await?) as _) })
        });
        Self { connector, token, id }
    }

    pub(crate) async fn connect(&self) -> Result<ClientLink, Error> {
        Ok(Connection::open((self.connector)().await?, self.token.as_ref(), REPLY_LIMIT))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.remote.id).finish_non_exhaustive()
    }
}

fn file_name(server: &str) -> String {
    format!("{:.32}", psi_store::Id::of(server.as_bytes()))
}
