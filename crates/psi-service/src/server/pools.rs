//! The server's side of the base phase.
//!
//! The server, not the client, picks each slot, and always the next one. A stored slot is recorded
//! as spent in the state before anything is computed from it.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use bytes::Bytes;
use psi_oprf::base::{Layout, Offer, ServerPool, Ticket};
use psi_store::Spent;
use tokio::sync::Mutex;
use zeroize::Zeroizing;

use super::{
    door::Guest,
    kept::{Filling, KeptPools},
    outbox::Outbox,
    schedule::SEAT,
    seats::Hold,
};
use crate::{
    Error, Resource,
    compute::compute,
    database::Served,
    wire::{OUT_OF_TURN, POOL_ITEMS, PoolName, Reply},
};

/// The pools of one session.
pub(super) struct SessionPools {
    kept: KeptPools,
    served: Arc<Served>,
    stage: Stage,
    released: VecDeque<(Seed, Spent, Hold)>,
}

type Seed = Arc<Zeroizing<Vec<u8>>>;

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
        guest.charge(Resource::BasePhases, 1).await?;
        let (key, name) = (Arc::clone(&self.served.keys.key), self.kept.name(guest.account()));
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
                let slot_len = self.layout()?.record_bytes;
                let file = self.kept.create(name, header.into(), slot_len, slots).await?;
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
            let seat = SEAT.get();
            let filled = compute(move || {
                let filled = pool.fill(slots, &request)?;
                Ok::<_, Error>((
                    seat.hold((filled.reply.len() + filled.record.len()) as u64),
                    filled,
                ))
            });
            async move {
                let (_held, filled) = filled.await?;
                let mut file = file.lock().await;
                file.as_mut().ok_or(OUT_OF_TURN)?.push(count.into(), filled.record).await?;
                Ok((Reply::Data, filled.reply.into()))
            }
        };
        outbox.start(job).await
    }

    /// Runs after every fill has passed its check, so the seed of a cheater's pool is never kept.
    pub(super) async fn keep(&mut self, outbox: &Outbox) -> Result<(), Error> {
        let Stage::Filling { file, .. } = self.close() else { return Err(OUT_OF_TURN) };
        let finish = async move {
            file.lock().await.take().ok_or(OUT_OF_TURN)?.finish().await?;
            Ok((Reply::Done, Bytes::new()))
        };
        outbox.start(|| finish).await
    }

    /// If the two sides disagree on the next slot, one of them was restored or copied.
    pub(super) async fn spend(
        &mut self,
        name: PoolName,
        slots: Range<u64>,
        guest: &Guest,
        outbox: &Outbox,
    ) -> Result<(), Error> {
        let record_bytes = self.layout()?.record_bytes;
        let Some((header, spent)) = self.kept.spend(name, slots).await? else {
            return outbox.reply(Reply::PoolVoid, Vec::new()).await;
        };
        let Some(seed) = header.strip_prefix(&self.served.keys.about.key_id) else {
            self.kept.void(name).await?;
            return outbox.reply(Reply::PoolVoid, Vec::new()).await;
        };
        if !spent.slots().is_empty() {
            let held = guest.hold((seed.len() + spent.slots().count() * record_bytes) as u64);
            self.released.push_back((Arc::new(seed.to_vec().into()), spent, held));
        }
        outbox.reply(Reply::Done, Vec::new()).await
    }

    /// Takes stored slots for a batch. The ticket is made later, since that may wait for the disk.
    pub(super) fn ticket(
        &mut self,
        items: usize,
    ) -> Result<impl FnOnce() -> Ticket + use<>, Error> {
        const UNRELEASED: Error = Error::Unexpected("slots that were not released");
        let count = self.layout()?.slots_for(items);
        let (seed, spent, _) = self.released.front_mut().ok_or(UNRELEASED)?;
        let (seed, taken) = (Arc::clone(seed), spent.take(count).ok_or(UNRELEASED)?);
        self.released.pop_front_if(|(_, spent, _)| spent.slots().is_empty());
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
