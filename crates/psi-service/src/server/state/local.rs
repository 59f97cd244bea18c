//! The state of one machine.

use std::{
    collections::BTreeSet,
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use psi_store::{Charge, Filling, Ledger, Pools, PrivateFile, Verdict};
use tempfile::TempDir;
use tokio::sync::{OnceCell, oneshot};

use super::{Backend, Draft, NewPool, POOL_KEPT, Released, now};
use crate::{
    Error,
    about::KeyId,
    compute::blocking,
    server::{hosting::Secret, lock, tokens::TokenHash},
    wire::{OUT_OF_TURN, PoolName},
};

type Waiting = Vec<(Charge, oneshot::Sender<Result<Verdict, String>>)>;

pub(super) struct Local {
    directory: Option<PathBuf>,
    ledger: Arc<tokio::sync::Mutex<Ledger>>,
    waiting: Arc<Mutex<Waiting>>,
    revoked: PrivateFile,
    /// Pools are too large for memory, so without a directory they go here.
    temporary: OnceCell<TempDir>,
}

impl Local {
    pub(super) fn new(directory: Option<PathBuf>) -> Self {
        let ledger = directory.as_deref().map_or_else(Ledger::memory, Ledger::directory);
        let revoked = directory.as_ref().map(|path| PrivateFile::directory(&path.join("revoked")));
        Self {
            directory,
            ledger: Arc::new(ledger.into()),
            waiting: Arc::default(),
            revoked: revoked.unwrap_or_else(PrivateFile::memory),
            temporary: OnceCell::new(),
        }
    }

    async fn store(&self) -> Result<Pools, Error> {
        if let Some(directory) = &self.directory {
            return Ok(Pools::new(&directory.join("pools")).until_reboot());
        }
        let made = self.temporary.get_or_try_init(|| blocking(TempDir::new)).await;
        let made = made.map_err(|cause| psi_store::Error::Io { path: std::env::temp_dir(), cause });
        Ok(Pools::new(made?.path()))
    }
}

#[async_trait]
impl Backend for Local {
    async fn check(&self) -> Result<(), Error> {
        let nothing = Charge { counters: Vec::new(), amount: 0, synced: false, privileged: true };
        self.charge(nothing).await.map(drop)
    }

    /// Whoever gets the ledger commits all charges that wait, so they share one write to the disk.
    async fn charge(&self, charge: Charge) -> Result<Verdict, Error> {
        let (reply, mut verdict) = oneshot::channel();
        lock(&self.waiting).push((charge, reply));
        let verdict = tokio::select! {
            biased;
            verdict = &mut verdict => verdict,
            mut ledger = Arc::clone(&self.ledger).lock_owned() => {
                let waiting = Arc::clone(&self.waiting);
                blocking(move || commit(&mut ledger, &waiting)).await;
                verdict.await
            }
        };
        let verdict = verdict.unwrap_or_else(|lost| Err(lost.to_string()));
        verdict.map_err(|cause| Error::State { place: "the state directory".to_owned(), cause })
    }

    async fn revoked(&self, add: BTreeSet<TokenHash>) -> Result<BTreeSet<TokenHash>, Error> {
        let file = self.revoked.clone();
        let merge = move || match file.read()?.unwrap_or_default() {
            known if add.is_subset(&known) => Ok(known),
            _ => file.update(|known: &mut BTreeSet<_>| {
                known.extend(add);
                known.clone()
            }),
        };
        Ok(blocking(merge).await?)
    }

    async fn count_uses(&self, _: KeyId, _: u64, _: u64) -> Result<Option<u64>, Error> {
        Ok(None)
    }

    async fn pools(&self) -> Result<Vec<(PoolName, u64)>, Error> {
        let store = self.store().await?;
        Ok(blocking(move || store.list().iter().map(|pool| (pool.name, pool.bytes)).collect())
            .await)
    }

    async fn create_pool(&self, pool: NewPool, _: &Secret) -> Result<Box<dyn Draft>, Error> {
        let store = self.store().await?;
        let create = move || store.create(pool.name, pool.header, pool.slot_len, POOL_KEPT);
        Ok(Box::new(Some(blocking(create).await?)))
    }

    async fn spend(
        &self,
        name: PoolName,
        slots: Range<u64>,
        _: &Secret,
    ) -> Result<Option<Released>, Error> {
        let store = self.store().await?;
        blocking(move || {
            let Some(mut pool) = store.open(name)? else { return Ok(None) };
            let count = slots.end.saturating_sub(slots.start);
            if pool.next(count) != slots || !pool.is_intact(count) {
                return Ok(pool.void().map(|()| None)?);
            }
            Ok(Some((pool.header().to_vec().into(), pool.spend(count)?)))
        })
        .await
    }
}

/// The file moves to a thread that may block, and does not come back after a failure.
#[async_trait]
impl Draft for Option<Filling> {
    async fn push(&mut self, slots: u64, records: Vec<u8>) -> Result<(), Error> {
        let mut file = self.take().ok_or(OUT_OF_TURN)?;
        *self = Some(blocking(move || file.push(slots, &records).map(|()| file)).await?);
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<(), Error> {
        let file = self.ok_or(OUT_OF_TURN)?;
        Ok(blocking(|| file.finish()).await?)
    }
}

fn commit(ledger: &mut Ledger, waiting: &Mutex<Waiting>) {
    let (charges, replies): (Vec<_>, Vec<_>) = lock(waiting).drain(..).unzip();
    let verdicts = ledger.apply(&charges, now()).map_err(|error| match error {
        psi_store::Error::Damaged(path) => {
            format!("{} is damaged; deleting it refills all budgets", path.display())
        }
        other => other.to_string(),
    });
    for (index, reply) in replies.into_iter().enumerate() {
        _ = reply.send(verdicts.as_ref().map(|all| all[index]).map_err(String::clone));
    }
}
