//! The server of a database, and one client's session on one epoch of it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use psi_store::{Hit, Id};
use tokio::sync::Notify;

use super::{
    REFRESH,
    count::Counting,
    door::{Endpoint, Guest},
    follow,
    outbox::{Outbox, converse, next_request},
    pools::SessionPools,
    share::{ResultSink, Sharing},
    vouch::Publishing,
};
use crate::{
    Database, Error, Refusal, Resource,
    about::KeyId,
    compute::{blocking, compute},
    database::Served,
    partition::Probe,
    wire::{LISTED_TABLES, OUT_OF_TURN, Reply, Request, ServerLink, Slots, Terms},
};

/// The most items in one request; clients stay far below it.
const BATCH_LIMIT: u32 = 4096;
/// A manifest of up to this many bytes is not charged as a download.
const FREE_MANIFEST: usize = 64 << 10;

/// What all sessions on a database share.
pub(super) struct Shared {
    database: Database,
    terms: Terms,
    results: Option<ResultSink>,
    data_limit_reached: Notify,
    publishing: Publishing,
}

struct Session {
    shared: Arc<Shared>,
    served: Arc<Served>,
    guest: Guest,
    outbox: Outbox,
    /// Items that have been paid for and not yet answered.
    paid: u64,
    sharing: Sharing,
    pools: SessionPools,
    counting: Counting,
}

impl Shared {
    pub(super) fn new(
        database: Database,
        terms: Terms,
        results: Option<ResultSink>,
        publishing: Publishing,
    ) -> Self {
        Self { database, terms, results, data_limit_reached: Notify::new(), publishing }
    }
}

#[async_trait]
impl Endpoint for Shared {
    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error> {
        run(self, link, guest).await
    }

    fn gauges(&self) -> Vec<(&'static str, &'static str, u64)> {
        let served = self.database.current();
        let manifest = served.epoch.manifest();
        vec![
            ("epoch", "The epoch that is being served.", manifest.epoch),
            ("set_items", "The items in the set.", manifest.items),
        ]
    }

    async fn upkeep(&self) -> Error {
        tokio::select! {
            never = follow(REFRESH, || self.database.refresh()) => never,
            () = self.data_limit_reached.notified() => {
                Error::DataLimit(self.database.current().keys.key.data_limit().unwrap_or_default())
            }
        }
    }
}

async fn run(shared: Arc<Shared>, link: ServerLink, guest: Guest) -> Result<(), Error> {
    converse(link, |requests, outbox| {
        Box::pin(async move {
            let known_manifest = match next_request(requests).await? {
                Some((Request::Hello { known_manifest }, _)) => known_manifest,
                Some((Request::Lookup(_), _)) => return Err(Refusal::MainServer.into()),
                _ => return Err(OUT_OF_TURN),
            };
            let served = shared.database.current();
            let (manifest, terms) = (served.epoch.id(), shared.terms);
            let unknown = known_manifest != Some(manifest);
            let body = if unknown { served.epoch.manifest_bytes().clone() } else { Bytes::new() };
            if body.len() > FREE_MANIFEST {
                guest
                    .charge_download(body.len() as u64, served.epoch.manifest().snapshot_len())
                    .await?;
            }
            outbox.reply(Reply::Welcome { manifest, terms }, body).await?;

            let pools = SessionPools::new(guest.pools().clone(), Arc::clone(&served));
            let retired = retirement(
                shared.database.clone(),
                served.keys.about.key_id,
                guest.limits().key_overlap,
            );
            let (counting, sharing) = (Counting::default(), Sharing::new(shared.results.clone()));
            let mut session =
                Session { shared, served, guest, outbox, paid: 0, sharing, pools, counting };
            let serve = async {
                while let Some((request, body)) = next_request(requests).await? {
                    session.handle(request, body).await?;
                }
                Ok(())
            };
            tokio::select! {
                outcome = serve => outcome,
                () = retired => Err(Refusal::KeyRotated.into()),
            }
        })
    })
    .await
}

/// Replicas count together. Each also writes the total into its database, so that neither `add` nor
/// a state that has lost its data starts from nothing.
async fn count_uses(
    guest: &Guest,
    database: Database,
    served: &Arc<Served>,
    items: u64,
) -> Result<u64, Error> {
    let (store, epoch) = (database.store().clone(), Arc::clone(served));
    let known = blocking(move || store.raise_uses(&epoch.epoch, 0)).await?;
    let shared = guest.state().0.count_uses(served.keys.about.key_id, known, items).await?;
    let served = Arc::clone(served);
    let record = move || match shared {
        Some(total) => database.store().raise_uses(&served.epoch, total).map(|_| total),
        None => database.store().count_uses(&served.epoch, items),
    };
    Ok(blocking(record).await?)
}

/// Completes when a key has been out of date for this long.
async fn retirement(database: Database, key: KeyId, overlap: Duration) {
    while database.current().keys.about.key_id == key {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tokio::time::sleep(overlap).await;
}

impl Session {
    async fn handle(&mut self, request: Request, body: Bytes) -> Result<(), Error> {
        match (request, self.shared.terms.count_only) {
            (Request::Pay { items }, _) => self.pay(items).await,
            (Request::Collect, true) => {
                let items = self.counting.collect(&self.served, &body, &self.guest)?;
                self.spend(items)
            }
            (Request::Shuffle, true) => {
                self.counting.answer(&self.served, &self.guest, &self.outbox).await
            }
            (Request::Fetch(pieces), false) => self.fetch(pieces).await,
            (Request::Query { items, slots }, false) => self.query(items, slots, body).await,
            (Request::OpenPool { kept_slots }, false) => {
                self.pools.open(kept_slots, &self.guest, &self.outbox).await
            }
            (Request::AcceptPool, false) => self.pools.accept(body).await,
            (Request::Fill { slots }, false) => self.pools.fill(slots, body, &self.outbox).await,
            (Request::KeepPool, false) => self.pools.keep(&self.outbox).await,
            (Request::Spend { pool, slots }, false) => {
                self.pools.spend(pool, slots, &self.guest, &self.outbox).await
            }
            (Request::Share, false) => self.share(body).await,
            (Request::NameMirror, false) => {
                let mirror = self.shared.publishing.mirror.as_ref().ok_or(OUT_OF_TURN)?;
                self.outbox.reply(Reply::Data, mirror.to_string()).await
            }
            (Request::Vouch(seals), false) if seals.len() <= 2 * LISTED_TABLES => {
                let best =
                    self.shared.publishing.vouch(&self.shared.database, &self.served, &seals);
                self.outbox.reply(Reply::Vouched(best), Vec::new()).await
            }
            _ => Err(OUT_OF_TURN),
        }
    }

    async fn fetch(&mut self, pieces: Vec<(Id, u64)>) -> Result<(), Error> {
        if self.served.epoch.is_replica() {
            return Err(Refusal::Replica.into());
        }
        let find = |(id, offset): (Id, u64)| {
            let piece = self.served.epoch.piece(&id).filter(|piece| offset < piece.len() as u64);
            piece.map(|piece| piece.slice(offset as usize..))
        };
        let pieces: Option<Vec<_>> = pieces.into_iter().map(find).collect();
        let pieces = pieces.ok_or(Error::Unexpected("a piece that the manifest does not list"))?;
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        self.guest.charge_download(bytes, self.served.epoch.manifest().snapshot_len()).await?;
        self.outbox.stream(pieces).await
    }

    async fn pay(&mut self, items: u64) -> Result<(), Error> {
        self.guest.charge(Resource::Items, items).await?;
        if items > 0 && self.served.keys.key.data_limit().is_some() {
            let (database, served) = (self.shared.database.clone(), Arc::clone(&self.served));
            // The latest epoch knows of items that were added since this session began.
            let latest = database.current();
            let same_key = latest.keys.about.key_id == served.keys.about.key_id;
            let served = if same_key { latest } else { served };
            let checked =
                served.check_uses(count_uses(&self.guest, database, &served, items).await?);
            if same_key && matches!(checked, Err(Error::DataLimit(_))) {
                self.shared.data_limit_reached.notify_one();
            }
            checked?;
        }
        self.paid = self.paid.saturating_add(items);
        Ok(())
    }

    fn spend(&mut self, items: u64) -> Result<(), Error> {
        self.paid = self.paid.checked_sub(items).ok_or(Error::Unexpected("items not paid for"))?;
        self.sharing.allow(items);
        Ok(())
    }

    async fn query(&mut self, items: u32, slots: Slots, body: Bytes) -> Result<(), Error> {
        if !(1..=BATCH_LIMIT).contains(&items) {
            return Err(Error::Unexpected("an empty or oversized batch"));
        }
        self.spend(items.into())?;
        let (key, items) = (Arc::clone(&self.served.keys.key), items as usize);
        match slots {
            Slots::None => {
                let answer = move || Ok(key.answer(None, items, &body, &mut rand::rng())?);
                self.outbox.compute(answer).await
            }
            Slots::Stored => {
                let ticket = self.pools.ticket(items)?;
                let answer =
                    move || Ok(key.answer(Some(ticket()), items, &body, &mut rand::rng())?);
                self.outbox.compute(answer).await
            }
            Slots::Fresh => {
                let (pool, first_slot) = self.pools.fresh(items)?;
                self.outbox.compute(move || Ok(pool.answer(first_slot, items, &body)?)).await
            }
        }
    }

    async fn share(&mut self, body: Bytes) -> Result<(), Error> {
        let claimed = self.sharing.take(&body)?;
        let (database, key) = (self.shared.database.clone(), self.shared.database.current());
        let (claimed, probe) = compute(move || -> (_, Result<_, Error>) {
            let (slices, by) =
                (Vec::from_iter(claimed.items.iter()), key.keys.about.partitioning.as_ref());
            let outputs = key.keys.key.evaluate(&slices).map_err(Error::from);
            let probe = outputs.map(|outputs| Probe::new(by, &key.partitions, &slices, &outputs));
            (claimed, probe)
        })
        .await;
        let probe = probe?;
        blocking(move || {
            let found = database.store().contains(&probe.keys)?.into_iter().enumerate();
            let hits =
                found.filter(|(_, found)| *found).map(|(index, _)| Hit { index, values: vec![] });
            let mut hits = probe.items(hits.collect());
            hits.dedup();
            let members = hits.iter().map(|hit| claimed.items.get(hit.index));
            claimed.pass_on(members.collect())
        })
        .await?;
        self.outbox.reply(Reply::Done, Vec::new()).await
    }
}
