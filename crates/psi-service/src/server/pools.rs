//! The server's side of the base phase.
//!
//! The server, not the client, picks each slot, and always the next one. A stored slot is recorded
//! as spent on disk before anything is computed from it.

use std::{
    collections::VecDeque,
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use psi_oprf::base::{Layout, Offer, ServerPool, Ticket};
use psi_store::{Filling, Pools, Spent};
use tempfile::TempDir;
use zeroize::Zeroizing;

use super::{listener::Guest, outbox::Outbox};
use crate::{
    Error, Refusal, Resource,
    compute::{blocking, compute},
    database::Served,
    wire::{OUT_OF_TURN, POOL_ITEMS, POOL_LIFETIME, PoolName, Reply},
};

/// All unspent pools together stay within these.
const KEPT_POOLS: usize = 16_384;
const KEPT_BYTES: u64 = 4 << 30;

/// Where a server keeps pools: in the operator's directory, or in one that goes with the server.
#[derive(Clone)]
pub(super) struct KeptPools(Arc<Mutex<Place>>);

enum Place {
    Unused,
    Temporary(TempDir),
    Given(PathBuf),
}

/// The pools of one session.
pub(super) struct SessionPools {
    kept: KeptPools,
    served: Arc<Served>,
    stage: Stage,
    released: VecDeque<(Arc<Zeroizing<Vec<u8>>>, Spent)>,
}

enum Stage {
    Unopened,
    Offered {
        offer: Box<dyn Offer>,
        name: PoolName,
        kept_slots: Option<u64>,
    },
    /// Slots are spent as they are filled.
    Fresh {
        pool: Arc<dyn ServerPool>,
        next: u64,
    },
    Filling {
        pool: Arc<dyn ServerPool>,
        unfilled: Range<u64>,
        file: Arc<Mutex<Option<Filling>>>,
    },
    /// Opening a pool costs base OTs, so a session gets one.
    Closed,
}

impl KeptPools {
    pub(super) fn new(state: Option<PathBuf>) -> Self {
        let place = state.map_or(Place::Unused, |state| Place::Given(state.join("pools")));
        Self(Arc::new(place.into()))
    }

    fn pools(&self) -> Result<Pools, Error> {
        let mut place = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            match &*place {
                Place::Given(directory) => return Ok(Pools::new(directory)),
                Place::Temporary(directory) => return Ok(Pools::new(directory.path())),
                Place::Unused => {
                    let path = std::env::temp_dir();
                    let made = TempDir::new().map_err(|cause| psi_store::Error::Io { path, cause });
                    *place = Place::Temporary(made?);
                }
            }
        }
    }

    fn create(
        &self,
        name: PoolName,
        header: Vec<u8>,
        slot_len: usize,
        slots: u64,
    ) -> Result<Filling, Error> {
        let pools = self.pools()?;
        let claims = pools.list();
        let bytes: u64 = claims.iter().map(|claim| claim.bytes).sum();
        if claims.len() >= KEPT_POOLS || bytes + slots * slot_len as u64 > KEPT_BYTES {
            let reason = "it has no room for more precomputation; query without it";
            return Err(Refusal::Policy(reason.to_owned()).into());
        }
        Ok(pools.create(
            name,
            header.into(),
            slot_len,
            POOL_LIFETIME + Duration::from_secs(3600),
        )?)
    }
}

impl SessionPools {
    pub(super) fn new(kept: KeptPools, served: Arc<Served>) -> Self {
        Self { kept, served, stage: Stage::Unopened, released: VecDeque::new() }
    }

    pub(super) async fn open(
        &mut self,
        kept_slots: Option<u64>,
        guest: &Guest,
        outbox: &Outbox,
    ) -> Result<(), Error> {
        let Stage::Unopened = self.stage else { return Err(OUT_OF_TURN) };
        let items = kept_slots.unwrap_or(0).saturating_mul(self.layout()?.items as u64);
        if items > POOL_ITEMS {
            return Err(Error::Unexpected("an oversized pool"));
        }
        if kept_slots.is_some() {
            guest.charge(Resource::Precomputed, items.max(1)).await?;
        }
        let (key, name) = (Arc::clone(&self.served.keys.key), rand::random::<PoolName>());
        let (offer, message) = compute(move || key.offer_pool(&name, &mut rand::rng())).await?;
        self.stage = Stage::Offered { offer, name, kept_slots };
        outbox.reply(Reply::Offer(name), message).await
    }

    pub(super) async fn accept(&mut self, acceptance: Bytes) -> Result<(), Error> {
        let Stage::Offered { offer, name, kept_slots } = self.close() else {
            return Err(OUT_OF_TURN);
        };
        let pool: Arc<dyn ServerPool> = compute(move || offer.open(&acceptance)).await?.into();
        self.stage = match kept_slots {
            None => Stage::Fresh { pool, next: 0 },
            Some(slots) => {
                let header = [&self.served.keys.about.key_id[..], &pool.seed()].concat();
                let (kept, slot_len) = (self.kept.clone(), self.layout()?.record_bytes);
                let file = blocking(move || kept.create(name, header, slot_len, slots)).await?;
                Stage::Filling { pool, unfilled: 0..slots, file: Arc::new(Some(file).into()) }
            }
        };
        Ok(())
    }

    pub(super) async fn fill(
        &mut self,
        count: u32,
        request: Bytes,
        outbox: &Outbox,
    ) -> Result<(), Error> {
        let Stage::Filling { pool, unfilled, file } = &mut self.stage else {
            return Err(OUT_OF_TURN);
        };
        let slots = unfilled.start..unfilled.start + u64::from(count);
        if slots.end > unfilled.end {
            return Err(Error::Unexpected("slots not paid for"));
        }
        unfilled.start = slots.end;
        let (pool, file) = (Arc::clone(pool), Arc::clone(file));
        let job = || {
            let filled = compute(move || pool.fill(slots, &request));
            async move {
                let filled = filled.await?;
                blocking(move || {
                    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                    file.as_mut().ok_or(OUT_OF_TURN)?.push(count.into(), &filled.record)?;
                    Ok((Reply::Data, filled.reply.into()))
                })
                .await
            }
        };
        outbox.start(job).await
    }

    /// Runs after every fill has passed its check, so the seed of a cheater's pool is never kept.
    pub(super) async fn keep(&mut self, outbox: &Outbox) -> Result<(), Error> {
        let Stage::Filling { file, .. } = self.close() else { return Err(OUT_OF_TURN) };
        let finish = move || {
            let file = file.lock().unwrap_or_else(PoisonError::into_inner).take();
            file.ok_or(OUT_OF_TURN)?.finish()?;
            Ok((Reply::Done, Bytes::new()))
        };
        outbox.start(|| blocking(finish)).await
    }

    /// If the two sides disagree on the next slot, one of them was restored or copied.
    pub(super) async fn spend(
        &mut self,
        name: PoolName,
        slots: Range<u64>,
        outbox: &Outbox,
    ) -> Result<(), Error> {
        let (kept, key_id) = (self.kept.clone(), self.served.keys.about.key_id);
        let released = blocking(move || -> Result<_, Error> {
            let Some(mut pool) = kept.pools()?.open(name)? else { return Ok(None) };
            let count = slots.end.saturating_sub(slots.start);
            let next = pool.next(count) == slots && pool.is_intact(count);
            let Some(seed) = pool.header().strip_prefix(&key_id).filter(|_| next) else {
                return Ok(pool.void().map(|()| None)?);
            };
            let seed = Arc::new(Zeroizing::new(seed.to_vec()));
            Ok(Some((seed, pool.spend(count)?)))
        });
        let released = released.await?;
        let reply = if released.is_some() { Reply::Done } else { Reply::PoolVoid };
        self.released.extend(released.filter(|(_, spent)| !spent.slots().is_empty()));
        outbox.reply(reply, Vec::new()).await
    }

    /// Takes stored slots for a batch. The ticket is made later, since that may wait for the disk.
    pub(super) fn ticket(
        &mut self,
        items: usize,
    ) -> Result<impl FnOnce() -> Ticket + use<>, Error> {
        const UNRELEASED: Error = Error::Unexpected("slots that were not released");
        let count = self.layout()?.slots_for(items);
        let (seed, spent) = self.released.front_mut().ok_or(UNRELEASED)?;
        let (seed, taken) = (Arc::clone(seed), spent.take(count).ok_or(UNRELEASED)?);
        self.released.pop_front_if(|(_, spent)| spent.slots().is_empty());
        Ok(move || Ticket::new(&seed, taken.slots(), taken.into_bytes()))
    }

    /// Takes slots of the open pool for a batch, and gives the first.
    pub(super) fn fresh(&mut self, items: usize) -> Result<(Arc<dyn ServerPool>, u64), Error> {
        let count = self.layout()?.slots_for(items);
        let Stage::Fresh { pool, next } = &mut self.stage else { return Err(OUT_OF_TURN) };
        *next += count;
        Ok((Arc::clone(pool), *next - count))
    }

    fn layout(&self) -> Result<Layout, Error> {
        self.served.keys.key.layout().ok_or(OUT_OF_TURN)
    }

    fn close(&mut self) -> Stage {
        std::mem::replace(&mut self.stage, Stage::Closed)
    }
}
