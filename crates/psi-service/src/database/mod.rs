//! The server's set under its key.

mod builder;
mod ingest;
mod rows;
mod served;

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError, RwLock},
};

pub use builder::DatabaseBuilder;
use psi_store::{Outcome, Store, Writer};
pub use rows::{Batch, Rows};
pub(crate) use served::Served;

use self::ingest::{Target, ingest};
use crate::{Error, Info, compute::blocking, steps::Responder};

/// A set of items, in a directory or in memory. It holds no item in the clear. Clones share it.
///
/// Each change commits a new epoch, all or nothing. Queries go on meanwhile, and each sees one
/// epoch.
#[derive(Clone, Debug)]
pub struct Database(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    store: Store,
    current: RwLock<Arc<Served>>,
    /// Keeps a slow refresh from putting an older epoch back.
    refreshing: Mutex<()>,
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
            let ([sorted], count) = ingest(writer, rows, [Target::new(&served.keys)])?;
            served.check_data_limit(store, 0, count)?;
            Ok(writer.add(&sorted)?)
        })
        .await
    }

    /// Removes items. Those that are not there are ignored, and so are labels.
    pub async fn remove(&self, rows: impl Into<Rows>) -> Result<Outcome, Error> {
        let rows = rows.into();
        self.change(|writer, served, _| {
            let ([sorted], _) = ingest(writer, rows, [Target::new(&served.keys).keys_only()])?;
            Ok(writer.remove(&sorted)?)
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
            let ([old_rows, new_rows], _) =
                ingest(writer, rows, [Target::new(&served.keys), Target::new(&new)])?;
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

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn current(&self) -> Arc<Served> {
        Arc::clone(&self.0.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn load(store: Store) -> Result<Self, Error> {
        let current = RwLock::new(Served::new(store.load(None)?, None)?.into());
        Ok(Self(Arc::new(Inner { store, current, refreshing: Mutex::default() })))
    }

    fn latest(&self) -> Result<Arc<Served>, Error> {
        let _alone = self.0.refreshing.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = self.current();
        if !self.store().is_latest(&earlier.epoch)? {
            let latest = Served::new(self.store().load(Some(&earlier.epoch))?, Some(&earlier))?;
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
