//! What a server must not forget or rewind: budgets, revocations and spent precomputation.

mod local;
#[cfg(feature = "valkey")]
mod valkey;

use std::{
    collections::BTreeSet,
    fmt,
    ops::Range,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use psi_store::{Charge, Spent, Verdict};
use zeroize::Zeroizing;

use super::{hosting::Secret, tokens::TokenHash};
use crate::{
    Error,
    about::KeyId,
    wire::{POOL_LIFETIME, PoolName},
};

/// The server keeps a pool a little longer than the client may use it.
const POOL_KEPT: Duration = POOL_LIFETIME.saturating_add(Duration::from_secs(3600));

/// Where a server keeps budgets, revocations and precomputed pools. Clones share them.
#[derive(Clone)]
pub struct State(pub(super) Arc<dyn Backend>);

/// A pool's header, and slots that have been recorded as spent.
pub(super) type Released = (Zeroizing<Vec<u8>>, Spent);

pub(super) struct NewPool {
    pub(super) name: PoolName,
    pub(super) header: Zeroizing<Vec<u8>>,
    pub(super) slot_len: usize,
}

/// Each method is atomic among all servers on the same state. One that fails may have had its
/// effect, so nothing is tried twice.
#[async_trait]
pub(super) trait Backend: Send + Sync {
    /// Whether the state can be used.
    async fn check(&self) -> Result<(), Error>;

    async fn charge(&self, charge: Charge) -> Result<Verdict, Error>;

    /// Adds to the revoked tokens, and gives all of them.
    async fn revoked(&self, add: BTreeSet<TokenHash>) -> Result<BTreeSet<TokenHash>, Error>;

    /// Counts uses of a key among replicas, and gives the total. The count starts from at least
    /// `known`. Without replicas there is none: the database has the count.
    async fn count_uses(&self, key: KeyId, known: u64, uses: u64) -> Result<Option<u64>, Error>;

    /// The finished pools and their bytes.
    async fn pools(&self) -> Result<Vec<(PoolName, u64)>, Error>;

    async fn create_pool(&self, pool: NewPool, secret: &Secret) -> Result<Box<dyn Draft>, Error>;

    /// Spends these slots if they are the pool's next ones, and else removes the pool.
    async fn spend(
        &self,
        name: PoolName,
        slots: Range<u64>,
        secret: &Secret,
    ) -> Result<Option<Released>, Error>;
}

/// A pool that vanishes unless it is finished.
#[async_trait]
pub(super) trait Draft: Send + Sync {
    async fn push(&mut self, slots: u64, records: Vec<u8>) -> Result<(), Error>;

    async fn finish(self: Box<Self>) -> Result<(), Error>;
}

impl State {
    /// A state that ends with the process, so a restart refills every budget.
    pub fn memory() -> Self {
        Self(Arc::new(local::Local::new(None)))
    }

    /// A state in this directory, which the processes of one machine may share. Keep it out of
    /// backups.
    pub fn directory(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(local::Local::new(Some(path.into()))))
    }

    /// A state that replicas share in Valkey or Redis: `redis://[USER:PASSWORD@]HOST[:PORT][/DB]`,
    /// or `rediss://` for TLS. While that is down they refuse clients, and after it has restarted
    /// or failed over all pools are void.
    #[cfg(feature = "valkey")]
    pub fn valkey(url: &str) -> Result<Self, Error> {
        Ok(Self(Arc::new(valkey::Valkey::new(url)?)))
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("State(..)")
    }
}

/// Seconds since 1970.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
