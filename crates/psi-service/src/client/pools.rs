//! The client's side of the base phase.
//!
//! A stored slot is used only after the server has confirmed that it is the pool's next one, and
//! after it is recorded as spent on disk. So between honest parties, neither side's rollback alone
//! leads to reuse.

use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use psi_oprf::{
    Protocol, Querier,
    base::{ClientPool, Layout, Material},
};
use psi_store::{Filling, Pools, Spent};

use super::{
    Phase, Session,
    online::batches,
    pipeline::{Exchange, pipeline},
};
use crate::{
    Error,
    about::KeyId,
    compute::{blocking, compute, parallelism},
    wire::{POOL_ITEMS, POOL_LIFETIME, PoolName, Request, receive_done, receive_offer, release},
};

impl Session {
    /// Stores material for this many items, less what is left from earlier, so that later queries
    /// have no base phase. It needs a cache directory, and lasts for 30 days or until the key is
    /// rotated. Gives the number of items that there is material for; none in a protocol that has
    /// no base phase.
    pub async fn precompute(&mut self, items: u64) -> Result<u64, Error> {
        self.meter.resume();
        if matches!(self.about.protocol, Protocol::CommutativeDh(_)) {
            return Ok(0);
        }
        let querier = self.querier().await?;
        let Some(layout) = querier.layout().or(querier.local_layout()) else { return Ok(0) };
        let pools = self.client.storage.pools.clone();
        let pools = pools.ok_or(Error::Unsupported("precomputing needs a cache directory"))?;
        if items > POOL_ITEMS {
            return Err(Error::Unsupported("at most 1,048,576 items can be precomputed for"));
        }

        let held = self.confirm_pools(&pools, querier.layout().is_some()).await?;
        let slots = layout.slots_for(items as usize).saturating_sub(held);
        if slots > 0 {
            self.fill(&pools, &querier, layout, slots).await?;
        }
        self.book(Phase::Base);
        Ok((held + slots) * layout.items as u64)
    }

    /// Spends stored slots for as many of these items as there are slots for. The server has a part
    /// in `shared` pools.
    pub(super) async fn spend(
        &mut self,
        layout: Layout,
        items: usize,
        shared: bool,
    ) -> Result<Vec<Spent>, Error> {
        let Some(pools) = self.client.storage.pools.clone() else { return Ok(Vec::new()) };
        let (mut wanted, mut spent) = (layout.slots_for(items), Vec::new());
        for name in names(&pools).await {
            if wanted == 0 {
                break;
            }
            if let Some(slots) = self.spend_from(&pools, name, wanted, shared).await? {
                wanted -= slots.slots().count() as u64;
                spent.push(slots);
            }
        }
        Ok(spent)
    }

    pub(super) async fn open_pool(
        &mut self,
        querier: &Arc<dyn Querier>,
        kept_slots: Option<u64>,
    ) -> Result<(PoolName, Arc<dyn ClientPool>), Error> {
        self.send(Request::OpenPool { kept_slots }, Vec::new()).await;
        let (name, offer) = receive_offer(&mut self.link.receiver).await?;
        let querier = Arc::clone(querier);
        let (pool, acceptance) =
            compute(move || querier.join_pool(&name, &offer, &mut rand::rng())).await?;
        self.send(Request::AcceptPool, acceptance).await;
        Ok((name, pool.into()))
    }

    /// The pool stays locked until the server has answered, so parallel runs take turns.
    async fn spend_from(
        &mut self,
        pools: &Pools,
        name: PoolName,
        wanted: u64,
        shared: bool,
    ) -> Result<Option<Spent>, Error> {
        let turns = Arc::clone(&self.client.storage.turns);
        let _turn = turns.pools.lock().await;
        let (pools, key_id) = (pools.clone(), self.about.key_id);
        let opened = blocking(move || -> Result<_, Error> {
            let Some(mut pool) = pools.open(name)? else { return Ok(None) };
            match read_header(pool.header(), &key_id).filter(|_| pool.is_intact(wanted)) {
                Some(remote) => Ok(Some((pool, remote))),
                None => Ok(pool.void().map(|()| None)?),
            }
        });
        let Some((mut pool, remote)) = opened.await? else { return Ok(None) };
        let confirmed = !shared || release(&mut self.link, remote, pool.next(wanted)).await?;
        let spend = move || match confirmed {
            true => pool.spend(wanted).map(Some),
            false => pool.void().map(|()| None),
        };
        Ok(blocking(spend).await?)
    }

    /// Drops the pools that are of no more use, and counts the slots of the others.
    async fn confirm_pools(&mut self, pools: &Pools, shared: bool) -> Result<u64, Error> {
        for name in names(pools).await {
            self.spend_from(pools, name, 0, shared).await?;
        }
        let pools = pools.clone();
        let claims = blocking(move || pools.list()).await;
        Ok(claims.iter().map(|claim| claim.unspent.end - claim.unspent.start).sum())
    }

    async fn fill(
        &mut self,
        pools: &Pools,
        querier: &Arc<dyn Querier>,
        layout: Layout,
        slots: u64,
    ) -> Result<(), Error> {
        let opened = match querier.layout() {
            Some(_) => Some(self.open_pool(querier, Some(slots)).await?),
            None => None,
        };
        // The local name is the client's own, so that a server cannot make two pools collide.
        let remote = opened.as_ref().map_or([0; 16], |(name, _)| *name);
        let (pools, header) = (pools.clone(), [self.about.key_id, remote].concat().into());
        let create =
            move || pools.create(rand::random(), header, layout.material_bytes, POOL_LIFETIME);
        let file = Arc::new(Mutex::new(blocking(create).await?));

        let mut advance = self.progress(Phase::Base, slots * layout.items as u64);
        let mut store = |material: Material| {
            let (file, slots) = (Arc::clone(&file), material.slots().count());
            advance(slots * layout.items);
            let push = move || {
                file.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(slots as u64, material.bytes())
            };
            async { Ok(blocking(push).await?) }
        };
        let fills = batches(0..slots as usize, layout.fill_limit);
        let fills: Vec<_> = fills.map(|fill| fill.start as u64..fill.end as u64).collect();
        if let Some((_, pool)) = opened {
            let exchanges = fills.into_iter().map(|slots| fill_exchange(&pool, slots)).collect();
            pipeline(&mut self.link, exchanges, false, &mut store).await?;
            self.send(Request::KeepPool, Vec::new()).await;
            receive_done(&mut self.link.receiver).await?;
        } else {
            for group in fills.chunks(parallelism()) {
                let start = |slots: &Range<u64>| {
                    let (querier, slots) = (Arc::clone(querier), slots.clone());
                    compute(move || querier.precompute(slots, &mut rand::rng()))
                };
                for material in group.iter().map(start).collect::<Vec<_>>() {
                    store(material.await?).await?;
                }
            }
        }
        let file: Filling = Arc::into_inner(file)
            .and_then(|file| file.into_inner().ok())
            .expect("every write has returned");
        Ok(blocking(|| file.finish()).await?)
    }
}

fn fill_exchange(pool: &Arc<dyn ClientPool>, slots: Range<u64>) -> Exchange<Material> {
    let pool = Arc::clone(pool);
    Box::new(move || {
        let request = Request::Fill { slots: (slots.end - slots.start) as u32 };
        let (pending, body) = pool.request_fill(slots, &mut rand::rng())?;
        Ok((request, body, Box::new(|reply| Ok(pending.finish(&reply)?))))
    })
}

/// The server's name for a pool that was made under this key.
fn read_header(header: &[u8], key_id: &KeyId) -> Option<PoolName> {
    header.strip_prefix(key_id)?.try_into().ok()
}

async fn names(pools: &Pools) -> Vec<PoolName> {
    let pools = pools.clone();
    blocking(move || pools.list().iter().map(|claim| claim.name).collect()).await
}
