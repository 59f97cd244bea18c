//! Serves a database to many clients at once.

mod access;
mod budget;
mod count;
mod listener;
mod outbox;
mod pools;
mod session;
#[cfg(test)]
mod tests;

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

pub use access::{Access, Account, Caller};
use async_trait::async_trait;
pub use listener::Listening;
use psi_transport::{Identity, Stream, Token};
use tokio::sync::Notify;

use self::{
    access::Builtin,
    listener::{Door, Endpoint, Guest},
    pools::KeptPools,
};
use crate::{
    Database, Error, Items,
    wire::{ServerLink, Terms},
};

/// How often a server looks for epochs that other processes have committed.
const REFRESH: Duration = Duration::from_millis(200);

type ResultSink = Arc<dyn Fn(Items) -> std::io::Result<()> + Send + Sync>;

/// A server for one [`Database`].
///
/// By default only holders of its address may query, for ten million items a day in all.
#[must_use]
pub struct Server {
    database: Database,
    identity: Option<Identity>,
    access: Option<Arc<dyn Access>>,
    public: bool,
    budget: Option<u64>,
    state: Option<PathBuf>,
    count_only: bool,
    results: Option<ResultSink>,
}

/// A server that takes streams from the caller. Clones share budgets and pools.
#[derive(Clone, Debug)]
pub struct Acceptor(Door);

/// What all sessions of a server share.
struct Shared {
    database: Database,
    terms: Terms,
    pools: KeptPools,
    results: Option<ResultSink>,
    data_limit_reached: Notify,
}

impl Server {
    /// A server with the default settings.
    pub fn new(database: Database) -> Self {
        let (identity, access, budget, state, results) = (None, None, None, None, None);
        Self {
            database,
            identity,
            access,
            public: false,
            budget,
            state,
            count_only: false,
            results,
        }
    }

    /// Admits clients without a token, each network address with a budget of its own.
    pub fn public(self, public: bool) -> Self {
        Self { public, ..self }
    }

    /// The items that one token or one anonymous address may query in a day.
    ///
    /// The defaults are 10,000,000 and 50,000. Whoever can query can enumerate the set, and this
    /// is the only defence.
    pub fn budget(self, items_a_day: u64) -> Self {
        Self { budget: Some(items_a_day), ..self }
    }

    /// Replaces the token and the budgets with the service's own authentication and accounting.
    pub fn access(self, access: impl Access) -> Self {
        Self { access: Some(Arc::new(access)), ..self }
    }

    /// Uses the operator's certificate rather than the database's own.
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Keeps clients' precomputed pools across restarts. Keep the directory out of backups.
    pub fn state_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { state: Some(directory.into()), ..self }
    }

    /// Tells clients only how many of their items match. It needs commutative Diffie-Hellman.
    pub fn count_only(self, count_only: bool) -> Self {
        Self { count_only, ..self }
    }

    /// Takes the matches of clients that choose to share them, in canonical form and in batches.
    /// The sink may block.
    pub fn share_result(
        self,
        sink: impl Fn(Items) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { results: Some(Arc::new(sink)), ..self }
    }

    /// Takes a `HOST:PORT`; port 0 picks a free one.
    pub async fn listen(self, address: &str) -> Result<Listening, Error> {
        let identity = match self.identity.clone() {
            Some(identity) => identity,
            None => Identity::from_seed(&self.derive("psi tls key v1"))?,
        };
        let token = (!self.public && self.access.is_none()).then(|| self.token());
        Listening::bind(address, identity, token, self.acceptor()?.0).await
    }

    /// For streams that the caller accepts, encrypts and authenticates itself.
    pub fn acceptor(self) -> Result<Acceptor, Error> {
        if self.count_only && self.database.current().keys.exponent.is_none() {
            return Err(count::NEEDS_COMMUTATIVE);
        }
        if self.count_only && self.results.is_some() {
            return Err(Error::Unsupported(
                "a count has no result to share; choose one of the two",
            ));
        }
        let builtin = || Arc::new(Builtin::new(self.token(), self.public, self.budget)) as _;
        let access = self.access.clone().unwrap_or_else(builtin);
        let Self { database, count_only, results, state, .. } = self;
        let terms = Terms { count_only, accepts_result: results.is_some() };
        let (pools, data_limit_reached) = (KeptPools::new(state), Notify::new());
        let shared = Shared { database, terms, pools, results, data_limit_reached };
        Ok(Acceptor(Door::new(Arc::new(shared), access)))
    }

    /// The token that clients need by default. It persists with the database.
    pub fn token(&self) -> Token {
        Token::new(*self.derive("psi default token v1").first_chunk().expect("the hash is longer"))
    }

    /// Names the database without revealing anything, whatever its key or directory.
    pub fn name(&self) -> String {
        format!("{:.32}", psi_store::Id::of(&*self.derive("psi server name v1")))
    }

    fn derive(&self, purpose: &str) -> zeroize::Zeroizing<[u8; 32]> {
        blake3::derive_key(purpose, &self.database.current().keys.identity[..]).into()
    }
}

impl Acceptor {
    /// Serves one client to the end. The address, if known, keys an anonymous client's budget.
    ///
    /// Call [`Database::refresh`] now and then if other processes change the database.
    pub async fn serve(
        &self,
        stream: impl Stream,
        peer: Option<std::net::IpAddr>,
    ) -> Result<(), Error> {
        self.0.serve(Box::new(stream), peer).await
    }
}

#[async_trait]
impl Endpoint for Shared {
    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error> {
        session::run(self, link, guest).await
    }

    async fn upkeep(&self) -> Error {
        let follow = async {
            let mut last_fault = None;
            loop {
                tokio::time::sleep(REFRESH).await;
                let fault = self.database.refresh().await.err().map(|error| error.to_string());
                if let Some(error) = fault.as_ref().filter(|_| fault != last_fault) {
                    tracing::warn!(
                        error,
                        "cannot load the latest epoch; still serving the last one"
                    );
                }
                last_fault = fault;
            }
        };
        tokio::select! {
            never = follow => never,
            () = self.data_limit_reached.notified() => {
                Error::DataLimit(self.database.current().keys.key.data_limit().unwrap_or_default())
            }
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("database", &self.database).finish_non_exhaustive()
    }
}
