//! Servers of every kind: their settings here, admission in `door`, and an endpoint for each role.

mod access;
mod budget;
mod certificate;
mod count;
mod door;
mod hosting;
mod kept;
mod listener;
mod log;
mod lookup;
mod metrics;
#[cfg(feature = "ole")]
pub(crate) mod ole;
mod outbox;
mod pools;
mod proxy;
mod schedule;
mod seats;
mod session;
mod share;
mod state;
#[cfg(test)]
mod tests;
mod tokens;
mod vouch;

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use access::{Access, Account, Caller};
pub use hosting::{Hosting, Limits};
pub use listener::Listening;
pub use lookup::{LookupTables, TableSource};
use psi_transport::{Pin, Stream, Token};
pub(crate) use schedule::spawn;
pub use state::State;
pub use tokens::{TokenInfo, Tokens};

use self::{
    door::{Door, Endpoint},
    hosting::Secret,
    share::ResultSink,
    vouch::Publishing,
};
use crate::{Database, Error, Items, Mirror, wire::Terms};

/// How often a server looks for epochs that other processes have committed.
const REFRESH: Duration = Duration::from_millis(200);

/// A server for one [`Database`], or in another role such as [`Server::lookup`].
///
/// By default only holders of its address may query, for ten million items a day in all.
#[must_use]
pub struct Server {
    subject: Subject,
    hosting: Hosting,
    count_only: bool,
    results: Option<ResultSink>,
    publishing: Publishing,
}

enum Subject {
    Database(Database),
    Lookup(LookupTables),
    #[cfg(feature = "ole")]
    Ole(ole::Role),
}

/// A server that takes streams from the caller. Clones share budgets and pools.
#[derive(Clone, Debug)]
pub struct Acceptor(Arc<Door>);

impl Server {
    /// A server with the default settings.
    pub fn new(database: Database) -> Self {
        Self::of(Subject::Database(database))
    }

    /// A lookup server. It has the same tokens, budgets and limits as any other.
    pub fn lookup(tables: LookupTables) -> Self {
        Self::of(Subject::Lookup(tables))
    }

    fn of(subject: Subject) -> Self {
        let (hosting, count_only, results, publishing) = Default::default();
        Self { subject, hosting, count_only, results, publishing }
    }

    /// Says who may use the server, how much, and where it keeps count. It replaces what the four
    /// shorthands below have set.
    pub fn hosting(self, hosting: Hosting) -> Self {
        Self { hosting, ..self }
    }

    /// Short for [`Hosting::public`].
    pub fn public(self, public: bool) -> Self {
        Self { hosting: self.hosting.public(public), ..self }
    }

    /// Short for [`Hosting::budget`].
    pub fn budget(self, items_a_day: u64) -> Self {
        Self { hosting: self.hosting.budget(items_a_day), ..self }
    }

    /// Short for [`Hosting::access`].
    pub fn access(self, access: impl Access) -> Self {
        Self { hosting: self.hosting.access(access), ..self }
    }

    /// Short for [`Hosting::state`] with [`State::directory`].
    pub fn state_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { hosting: self.hosting.state(State::directory(directory)), ..self }
    }

    /// Sends clients here for the snapshot. They come back for what the mirror does not deliver.
    pub fn mirror(mut self, mirror: Mirror) -> Self {
        self.publishing.mirror = Some(mirror);
        self
    }

    /// How long after an epoch has been superseded clients may still use its lookup table.
    ///
    /// The default is ten minutes. It must cover the time from a change until the lookup servers
    /// have it, and it bounds how far back they can lead a client.
    pub fn max_lag(mut self, max_lag: Duration) -> Self {
        self.publishing.max_lag = max_lag;
        self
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
        let secret = self.secret();
        let (hosting, endpoint) = self.into_parts()?;
        Listening::bind(address, hosting, &secret, endpoint).await
    }

    /// For streams that the caller accepts, encrypts and authenticates itself.
    pub fn acceptor(self) -> Result<Acceptor, Error> {
        let secret = self.secret();
        let (hosting, endpoint) = self.into_parts()?;
        Ok(Acceptor(Door::new(hosting, &secret, endpoint)))
    }

    /// The token that clients need by default. It persists with the database.
    pub fn token(&self) -> Token {
        self.secret().token()
    }

    /// The pin of the server's own certificate. It persists with the database.
    pub fn pin(&self) -> Result<Pin, Error> {
        Ok(self.secret().identity()?.pin())
    }

    /// Names the database without revealing anything, whatever its key or directory.
    pub fn name(&self) -> String {
        format!("{:.32}", psi_store::Id::of(&*self.secret().derive("psi server name v1")))
    }

    fn into_parts(self) -> Result<(Hosting, Arc<dyn Endpoint>), Error> {
        let served = match &self.subject {
            Subject::Database(database) => Some(database.current()),
            _ => None,
        };
        let commutative = served.as_ref().is_some_and(|served| served.keys.exponent.is_some());
        if self.count_only && !commutative {
            return Err(count::NEEDS_COMMUTATIVE);
        }
        if self.count_only && self.results.is_some() {
            return Err(Error::Unsupported(
                "a count has no result to share; choose one of the two",
            ));
        }
        let replica = served.is_some_and(|served| served.epoch.is_replica());
        if replica && (self.count_only || self.results.is_some()) {
            return Err(Error::Unsupported(
                "counting and taking results need the whole set, which a replica lacks",
            ));
        }
        let Self { subject, mut hosting, count_only, results, publishing } = self;
        let names_mirror = publishing.mirror.is_some();
        let terms = Terms { count_only, accepts_result: results.is_some(), names_mirror };
        let endpoint: Arc<dyn Endpoint> = match subject {
            Subject::Database(database) => {
                hosting.tokens.get_or_insert_with(|| database.tokens());
                Arc::new(session::Shared::new(database, terms, results, publishing))
            }
            Subject::Lookup(tables) => Arc::new(tables),
            #[cfg(feature = "ole")]
            Subject::Ole(role) => {
                hosting.budgets.counts_bins = true;
                role.endpoint(hosting.public, terms, results)
            }
        };
        Ok((hosting, endpoint))
    }

    fn secret(&self) -> Secret {
        match &self.subject {
            Subject::Database(database) => Secret::new(&database.current().keys.identity),
            Subject::Lookup(tables) => Secret::new(&tables.0.identity),
            #[cfg(feature = "ole")]
            Subject::Ole(role) => Secret::new(&role.identity),
        }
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
        let ticket = self.0.seats.arrive(&Account::anonymous(peer)).await;
        self.0.serve(ticket, async { Ok((stream, peer)) }).await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("hosting", &self.hosting).finish_non_exhaustive()
    }
}

/// What these locks guard stays valid if a thread panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Looks for new epochs for ever. A fault is logged when it begins.
async fn follow<F: Future<Output = Result<(), Error>>>(
    period: Duration,
    refresh: impl Fn() -> F,
) -> Error {
    let mut last_fault = None;
    loop {
        tokio::time::sleep(period).await;
        let fault = refresh().await.err().map(|error| error.to_string());
        if let Some(error) = fault.as_ref().filter(|_| fault != last_fault) {
            tracing::warn!(error, "cannot load the latest epoch; still serving the last one");
        }
        last_fault = fault;
    }
}
