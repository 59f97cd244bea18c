//! A lookup server: it holds the published table, and neither the key nor any item.
//!
//! Source: Kales et al. (2019), section 4.6 for the pair of servers and appendix A for the trusted
//! one. Asked by private information retrieval, it learns a batch's padded size alone, unless it
//! colludes with the other server. Asked in the clear, it sees the digests and which of them
//! match. Clients trust it for the right answer, but not for the epoch: it shows the publisher's
//! seal, and they check that with the main server.

mod follow;
mod passes;
mod session;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use async_trait::async_trait;
use psi_store::PrivateFile;
use zeroize::Zeroizing;

use self::{
    follow::{Follower, Loaded},
    passes::Passes,
};
use super::{
    door::{Endpoint, Guest},
    lock,
};
use crate::{Error, Mirror, compute::blocking, wire::ServerLink};

/// Where a lookup server finds a publication.
#[derive(Clone, Debug)]
pub enum TableSource {
    /// A directory, whose files it maps. Processes on one machine share that memory.
    Directory(PathBuf),
    /// An HTTP server, of which it keeps a copy.
    Mirror(Mirror),
}

/// The lookup tables of a publication's recent epochs, for [`Server::lookup`](crate::Server::lookup).
/// Clones share them.
#[derive(Clone)]
pub struct LookupTables(pub(super) Arc<Inner>);

pub(super) struct Inner {
    /// The TLS key and the default token derive from this.
    pub(super) identity: Zeroizing<[u8; 32]>,
    follower: Mutex<Follower>,
    period: std::time::Duration,
    /// Newest first, and never empty.
    tables: RwLock<Vec<Arc<Loaded>>>,
    passes: Passes,
    /// Keeps other servers from taking the same identity.
    _claim: File,
}

impl LookupTables {
    /// Opens the latest tables and checks every byte of them.
    ///
    /// The state directory keeps the server's identity, and the copy of a mirror. It is
    /// [`Error::StateInUse`] for two servers to have the same one.
    pub async fn open(source: TableSource, state: impl AsRef<Path>) -> Result<Self, Error> {
        let (state, passes) = (state.as_ref().join("lookup"), Passes::start());
        blocking(move || {
            let seed = |seed: &mut Option<[u8; 32]>| *seed.get_or_insert_with(rand::random);
            let identity = PrivateFile::directory(&state.join("identity")).update(seed)?.into();
            let _claim = claim(&state)?;
            let mut follower = Follower::new(source, &state.join("copy"));
            let (tables, period) = (follower.start()?.into(), follower.period());
            let follower = follower.into();
            Ok(Self(Arc::new(Inner { identity, follower, period, tables, passes, _claim })))
        })
        .await
    }

    /// The number of the latest epoch.
    pub fn epoch(&self) -> u64 {
        self.0.tables().first().map_or(0, |table| table.seal.epoch)
    }

    /// Picks up what has been published since. A running server does this by itself.
    pub async fn refresh(&self) -> Result<(), Error> {
        let inner = Arc::clone(&self.0);
        blocking(move || {
            let mut follower = lock(&inner.follower);
            let tables = follower.refresh()?;
            *inner.tables.write().unwrap_or_else(PoisonError::into_inner) = tables;
            Ok(())
        })
        .await
    }
}

impl Inner {
    fn tables(&self) -> Vec<Arc<Loaded>> {
        self.tables.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[async_trait]
impl Endpoint for LookupTables {
    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error> {
        session::run(Arc::clone(&self.0), link, guest).await
    }

    fn role(&self) -> &'static str {
        "lookup"
    }

    fn gauges(&self) -> Vec<(&'static str, &'static str, u64)> {
        vec![("epoch", "The epoch that is being served.", self.epoch())]
    }

    async fn upkeep(&self) -> Error {
        super::follow(self.0.period, || self.refresh()).await
    }
}

impl fmt::Debug for LookupTables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LookupTables").field("epoch", &self.epoch()).finish_non_exhaustive()
    }
}

fn claim(state: &Path) -> Result<File, Error> {
    let path = state.join("running");
    let failed = |cause| psi_store::Error::Io { path: path.clone(), cause };
    let file = File::create(&path).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::StateInUse(state.to_owned())),
        Err(TryLockError::Error(cause)) => Err(failed(cause).into()),
    }
}
