//! Asks a server which of some items are in its set.

mod commutative;
mod download;
mod online;
mod pipeline;
mod pools;
mod query;
mod session;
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
    Error, Region,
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
    share_result: bool,
    reuse_key: bool,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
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
        };
        Self { storage, ..self }
    }

    /// Where phone numbers without a country code are from.
    pub fn region(self, region: Region) -> Self {
        Self { region: Some(region), ..self }
    }

    /// Gives the server the matches too. It is an error if the server does not take them.
    pub fn share_result(self, share_result: bool) -> Self {
        Self { share_result, ..self }
    }

    /// With commutative Diffie-Hellman, keeps the client's exponent and filter between runs.
    ///
    /// That saves a pass over the server's set, but lets the server see which items are repeated.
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
        self.connect().await?.intersect(items).await
    }

    /// Opens a session on the server's current epoch.
    pub async fn connect(&self) -> Result<Session, Error> {
        Session::open(self.clone()).await
    }

    fn with(remote: Remote) -> Self {
        let (cache, built) = (Cache::memory(), PrivateFile::memory());
        Self {
            remote,
            storage: Storage { snapshots: None, cache, pools: None, built },
            region: None,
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
