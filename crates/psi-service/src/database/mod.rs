//! The server's set under its key.

mod builder;
mod ingest;
mod publish;
mod rows;
mod runs;
mod served;

use std::{
    collections::VecDeque,
    path::Path,
    sync::{Arc, Mutex, PoisonError, RwLock},
    time::{Duration, Instant},
};

pub use builder::DatabaseBuilder;
use psi_store::{Id, Outcome, Store, Writer};
pub use publish::PublishOptions;
pub use rows::{Batch, Rows};
pub(crate) use served::Served;

use self::ingest::{Target, ingest};
use crate::{Error, Info, compute::blocking, steps::Responder};

/// The superseded epochs that are remembered: an hour of them, at five a second.
const HISTORY: usize = 18_000;

/// A set of items, in a directory or in memory. It holds no item in the clear. Clones share it.
///
/// Each change commits a new epoch, all or nothing. Queries go on meanwhile, and each sees one
/// epoch.
#[derive(Clone, Debug)]
pub struct Database(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    store: Store,
    tokens: crate::Tokens,
    current: RwLock<Arc<Served>>,
    /// Keeps a slow refresh from putting an older epoch back.
    refreshing: Mutex<()>,
    /// The manifests of earlier epochs, newest first, and when each stopped being served.
    superseded: Mutex<VecDeque<(Id, Instant)>>,
}

impl Database {
    /// Settings for a new database.
    pub fn builder() -> DatabaseBuilder {
        DatabaseBuilder::default()
    }

    /// Opens the database in a directory. This takes no time to speak of, whatever its size.
    pub async fn open(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let store = Store::open(directory.as_ref());
        blocking(|| Self::load(store)).await
    }

    /// Checks every file of the database in a directory, and names all that are damaged.
    pub async fn verify(directory: impl AsRef<Path>) -> Result<Info, Error> {
        let store = Store::open(directory.as_ref());
        let check = move || store.verify().map_err(Error::Damaged).and_then(|()| Self::load(store));
        blocking(check).await.map(|database| database.info())
    }

    /// The public facts about the epoch that is being served.
    pub fn info(&self) -> Info {
        self.current().info()
    }

    /// Adds items. One that is there already stays once, and takes the new labels.
    pub async fn add(&self, rows: impl Into<Rows>) -> Result<Outcome, Error> {
        let rows = rows.into();
        self.change(|writer, served, store| {
            let ([sorted], count) = ingest(|len| writer.sorter(len), rows, [Target::new(served)])?;
            served.check_data_limit(store, count)?;
            Ok(writer.add(&sorted)?)
        })
        .await
    }

    /// Removes items. Those that are not there are ignored, and so are labels.
    pub async fn remove(&self, rows: impl Into<Rows>) -> Result<Outcome, Error> {
        let rows = rows.into();
        self.change(|writer, served, _| {
            let ([sorted], count) =
                ingest(|len| writer.sorter(len), rows, [Target::new(served).keys_only()])?;
            let outcome = writer.remove(&sorted)?;
            // In a set that a column splits, each item was looked for in every partition.
            Ok(Outcome {
                unchanged: outcome.unchanged.min(count.saturating_sub(outcome.removed)),
                ..outcome
            })
        })
        .await
    }

    /// Puts the set under a new key, which ends what clients can do with earlier answers.
    ///
    /// The database has no items to start from, so this takes them again, and refuses rows that
    /// are not exactly the current set. The server's address stays the same.
    pub async fn rotate_key(&self, rows: impl Into<Rows>) -> Result<Outcome, Error> {
        let rows = rows.into();
        self.change(|writer, served, _| {
            let new = served.keys.rotated()?;
            let ([old_rows, new_rows], _) = ingest(
                |len| writer.sorter(len),
                rows,
                [Target::new(served), Target::under(&new, &served.partitions)],
            )?;
            let Outcome { added: extra, removed: missing, changed, .. } =
                writer.compare(&old_rows)?;
            if extra + missing + changed > 0 {
                return Err(Error::NotTheSet { missing, extra, changed });
            }
            Ok(writer.replace(new.description(), &new_rows)?)
        })
        .await
    }

    /// Picks up what other processes have committed. A running server does this by itself.
    pub async fn refresh(&self) -> Result<(), Error> {
        let database = self.clone();
        blocking(move || database.latest().map(drop)).await
    }

    /// The current epoch, for a service that brings its own requests and replies.
    pub fn responder(&self) -> Responder {
        Responder(self.current())
    }

    /// The named tokens that are kept in the database's directory, and that its servers admit.
    pub fn tokens(&self) -> crate::Tokens {
        self.0.tokens.clone()
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn current(&self) -> Arc<Served> {
        Arc::clone(&self.0.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether the epoch with this manifest is being served, or was less than this long ago.
    pub(crate) fn served_within(&self, manifest: Id, time: Duration) -> bool {
        let superseded = self.0.superseded.lock().unwrap_or_else(PoisonError::into_inner);
        let mut recent = superseded.iter().take_while(|(_, until)| until.elapsed() < time);
        self.current().epoch.id() == manifest || recent.any(|(id, _)| *id == manifest)
    }

    fn load(store: Store) -> Result<Self, Error> {
        let current = RwLock::new(Served::new(store.load(None)?, None)?.into());
        let (refreshing, superseded) = Default::default();
        let tokens = store.location().map(|path| crate::Tokens::directory(path.join("tokens")));
        let tokens = tokens.unwrap_or_else(crate::Tokens::memory);
        Ok(Self(Arc::new(Inner { store, tokens, current, refreshing, superseded })))
    }

    fn latest(&self) -> Result<Arc<Served>, Error> {
        let _alone = self.0.refreshing.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = self.current();
        if !self.store().is_latest(&earlier.epoch)? {
            let latest = Served::new(self.store().load(Some(&earlier.epoch))?, Some(&earlier))?;
            let mut superseded = self.0.superseded.lock().unwrap_or_else(PoisonError::into_inner);
            superseded.truncate(HISTORY - 1);
            superseded.push_front((earlier.epoch.id(), Instant::now()));
            *self.0.current.write().unwrap_or_else(PoisonError::into_inner) = latest.into();
        }
        Ok(self.current())
    }

    /// Runs an operation on the latest epoch, with the right to write, and serves its result.
    async fn change(
        &self,
        operation: impl FnOnce(&Writer, &Served, &Store) -> Result<Outcome, Error> + Send + 'static,
    ) -> Result<Outcome, Error> {
        let database = self.clone();
        blocking(move || {
            let writer = database.store().writer()?;
            let outcome = operation(&writer, &*database.latest()?, database.store())?;
            database.latest().map(|_| outcome)
        })
        .await
    }
}
