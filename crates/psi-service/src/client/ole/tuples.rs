//! Where a client's tuples come from: a stored pool, the dealer or the server.
//!
//! A pool holds the tuples of one run, a slot for each range, and is spent whole.

use std::{future::ready, ops::Range, sync::Arc};

use psi_ole::{
    ClientTuples, Method, Plan,
    source::{Dealt, Source, join},
};
use psi_store::{Pool, Pools, Spent};
use psi_transport::Traffic;

use super::{OleSession, groups};
use crate::{
    Error, Phase,
    client::{
        Remote,
        pipeline::{Exchange, pipeline},
    },
    compute::{blocking, compute},
    ole::{domain, from_dealer},
    wire::{
        ClientLink, OleStep, POOL_LIFETIME, PoolName, Request, decode, encode, receive_done,
        receive_offer, release,
    },
};

/// Gives the tuples of one range. It may wait for the disk.
pub(super) type Fetch = Box<dyn FnOnce() -> Result<ClientTuples, Error> + Send>;

/// The tuples of a run.
pub(super) enum Supply {
    Stored(Plan, Spent),
    Fresh(Fresh),
}

pub(super) struct Fresh {
    source: Arc<dyn Source>,
    /// Without a dealer, the server supplies.
    dealer: Option<ClientLink>,
    booked: Traffic,
}

/// What a pool was made for, and the server's name for it.
type Header = (Plan, PoolName);

impl Supply {
    /// The phase that obtaining it belongs to.
    pub(super) fn phase(&self) -> Phase {
        if matches!(self, Self::Stored(..)) { Phase::Online } else { Phase::Base }
    }
}

impl OleSession {
    /// Stores the tuples for one later run of up to this many items, unless such tuples are stored.
    /// That run then has no base phase. It needs a cache directory, and lasts for 30 days or until
    /// the server stops. Gives the number of items that the tuples serve.
    pub async fn precompute(&mut self, items: u64) -> Result<u64, Error> {
        self.meter.resume();
        let pools = self.client.storage.pools.clone();
        let pools = pools.ok_or(Error::Unsupported("precomputing needs a cache directory"))?;
        let items = usize::try_from(items).unwrap_or(usize::MAX);
        if let Some((plan, _)) = self.confirm(&pools, items, 0..0).await? {
            self.book(Phase::Base);
            return Ok(plan.client_items() as u64);
        }

        let plan = self.plan(items)?;
        let (remote, mut fresh) = self.start(plan, true).await?;
        // The local name is the client's own, so that a server cannot make two pools collide.
        let (name, header) = (rand::random(), encode(&(plan, remote)).into());
        let create = move || pools.create(name, header, plan.tuple_bytes(), POOL_LIFETIME);
        let mut file = blocking(create).await?;
        for group in groups(&plan) {
            self.report(Phase::Base, &plan, group.start);
            let tuples = self.order(&mut fresh, group).await?;
            let push = move || {
                let stored = |tuples: ClientTuples| tuples.store(|bytes| file.push(1, bytes));
                tuples.into_iter().try_for_each(stored).map(|()| file)
            };
            file = blocking(push).await?;
        }
        _ = self.link.sender.send(&Request::KeepPool, Vec::new()).await;
        receive_done(&mut self.link.receiver).await?;
        blocking(|| file.finish()).await?;
        self.report(Phase::Base, &plan, plan.ranges());
        self.book(Phase::Base);
        Ok(items as u64)
    }

    /// Starts a run, on stored tuples if there are any for so many items.
    pub(super) async fn supply(&mut self, items: usize) -> Result<(Plan, Supply), Error> {
        if let Some(pools) = self.client.storage.pools.clone()
            && let Some((plan, mut pool)) = self.confirm(&pools, items, 0..1).await?
        {
            (self.announce)(&plan, true);
            let spent = blocking(move || pool.spend(plan.ranges() as u64)).await?;
            return Ok((plan, Supply::Stored(plan, spent)));
        }
        let plan = self.plan(items)?;
        Ok((plan, Supply::Fresh(self.start(plan, false).await?.1)))
    }

    /// The tuples of the next ranges.
    pub(super) async fn take(
        &mut self,
        supply: &mut Supply,
        ranges: Range<usize>,
    ) -> Result<Vec<(usize, Fetch)>, Error> {
        match supply {
            Supply::Stored(plan, spent) => {
                let (plan, short) = (*plan, psi_ole::Error::RangeUnavailable);
                let next = |range| {
                    let slot = spent.take(1).ok_or(short(range))?;
                    let fetch =
                        move || Ok(ClientTuples::from_bytes(plan, range, slot.into_bytes())?);
                    Ok((range, Box::new(fetch) as Fetch))
                };
                ranges.map(next).collect()
            }
            Supply::Fresh(fresh) => {
                let tuples = self.order(fresh, ranges.clone()).await?.into_iter();
                Ok(ranges.zip(tuples.map(|tuples| Box::new(|| Ok(tuples)) as Fetch)).collect())
            }
        }
    }

    /// With the dealer if both sides name it, and otherwise with the method that costs least.
    fn plan(&self, items: usize) -> Result<Plan, Error> {
        let welcome = &self.welcome;
        let plan = |method| Plan::new(domain(&welcome.key_shape), items, welcome.items, method);
        if let (Some(ours), Some(theirs)) = (&self.client.dealer, &welcome.dealer) {
            if ours.server_id() != *theirs {
                return Err(Error::Unsupported(
                    "the server names another dealer; both sides must name the same one",
                ));
            }
            return Ok(plan(Method::Dealer)?);
        }
        let allowed =
            Method::TWO_PARTY.iter().filter(|&&method| welcome.methods.contains(&(method as u8)));
        let plans = allowed.map(|&method| plan(method)).collect::<Result<Vec<_>, _>>()?;
        plans.into_iter().min_by_key(Plan::cost).ok_or(Error::Unsupported(
            "the server allows no source of tuples that this client has; name its dealer",
        ))
    }

    async fn start(&mut self, plan: Plan, keep: bool) -> Result<(PoolName, Fresh), Error> {
        (self.announce)(&plan, false);
        _ = self.link.sender.send(&Request::Ole(OleStep::Start { keep }), encode(&plan)).await;
        let (name, offer) = receive_offer(&mut self.link.receiver).await?;
        let booked = Traffic::default();
        if let Some(dealer) = self.client.dealer.clone().filter(|_| plan.method() == Method::Dealer)
        {
            let link = Remote::at(dealer).connect().await.map_err(from_dealer)?;
            let claim = Request::Ole(OleStep::ClaimDeal(decode(&offer)?));
            _ = link.sender.send(&claim, encode(&plan)).await;
            return Ok((
                name,
                Fresh { source: Arc::new(Dealt::new(plan)), dealer: Some(link), booked },
            ));
        }
        let (source, acceptance) = compute(move || join(plan, &offer, &mut rand::rng())).await?;
        _ = self.link.sender.send(&Request::AcceptPool, acceptance).await;
        Ok((name, Fresh { source: source.into(), dealer: None, booked }))
    }

    async fn order(
        &mut self,
        fresh: &mut Fresh,
        ranges: Range<usize>,
    ) -> Result<Vec<ClientTuples>, Error> {
        let exchanges = ranges.map(|range| order(&fresh.source, range)).collect();
        let mut all = Vec::new();
        let keep = |tuples| {
            all.push(tuples);
            ready(Ok(()))
        };
        match &mut fresh.dealer {
            Some(link) => {
                pipeline(link, exchanges, false, keep).await.map_err(from_dealer)?;
                self.meter.add(Phase::Base, link.traffic() - fresh.booked);
                fresh.booked = link.traffic();
            }
            None => pipeline(&mut self.link, exchanges, true, keep).await?,
        }
        self.book(Phase::Base);
        Ok(all)
    }

    /// The smallest pool for so many items that the server still holds its half of, locked. The
    /// server spends its half if `slots` is its one slot, and only looks if it is empty.
    async fn confirm(
        &mut self,
        pools: &Pools,
        items: usize,
        slots: Range<u64>,
    ) -> Result<Option<(Plan, Pool)>, Error> {
        let listed = pools.clone();
        let mut claims = blocking(move || listed.list()).await;
        claims.sort_by_key(|claim| claim.unspent.end);
        for claim in claims {
            let pools = pools.clone();
            let opened = blocking(move || open(&pools, claim.name, items)).await?;
            let Some(((plan, remote), mut pool)) = opened else { continue };
            if release(&mut self.link, remote, slots.clone()).await? {
                return Ok(Some((plan, pool)));
            }
            blocking(move || pool.void()).await?;
        }
        Ok(None)
    }
}

/// Locks a pool if it serves so many items. One that is damaged is removed.
fn open(pools: &Pools, name: PoolName, items: usize) -> Result<Option<(Header, Pool)>, Error> {
    let Some(mut pool) = pools.open(name)? else { return Ok(None) };
    match decode::<Header>(pool.header()) {
        Ok((plan, _)) if plan.client_items() < items => Ok(None),
        Ok(header) if pool.unspent().start == 0 && pool.is_intact(u64::MAX) => {
            Ok(Some((header, pool)))
        }
        _ => Ok(pool.void().map(|()| None)?),
    }
}

fn order(source: &Arc<dyn Source>, range: usize) -> Exchange<ClientTuples> {
    let source = Arc::clone(source);
    Box::new(move || {
        let (order, body) = source.order(range, &mut rand::rng())?;
        let request = Request::Ole(OleStep::Supply { range });
        Ok((request, body, Box::new(|reply| Ok(order.receive(&reply)?))))
    })
}
