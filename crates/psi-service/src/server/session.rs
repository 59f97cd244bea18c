//! One client's session on one epoch.

use std::sync::Arc;

use bytes::Bytes;
use psi_store::Id;

use super::{
    Shared,
    count::Counting,
    listener::Guest,
    outbox::{Outbox, converse, next_request},
    pools::SessionPools,
};
use crate::{
    Error, Items, Resource,
    compute::{blocking, compute},
    database::Served,
    wire::{OUT_OF_TURN, Reply, Request, ServerLink, Slots},
};

/// The most items in one request; clients stay far below it.
const BATCH_LIMIT: u32 = 4096;

struct Session {
    shared: Arc<Shared>,
    served: Arc<Served>,
    guest: Guest,
    outbox: Outbox,
    /// Items that have been paid for and not yet answered.
    paid: u64,
    /// Items that have been answered and not yet shared back.
    shareable: u64,
    pools: SessionPools,
    counting: Counting,
}

pub(super) async fn run(shared: Arc<Shared>, link: ServerLink, guest: Guest) -> Result<(), Error> {
    converse(link, |requests, outbox| {
        Box::pin(async move {
            let Some((Request::Hello { known_manifest }, _)) = next_request(requests).await? else {
                return Err(OUT_OF_TURN);
            };
            let served = shared.database.current();
            let (manifest, terms) = (served.epoch.id(), shared.terms);
            let unknown = known_manifest != Some(manifest);
            let body = if unknown { served.epoch.manifest_bytes().clone() } else { Bytes::new() };
            outbox.reply(Reply::Welcome { manifest, terms }, body).await?;

            let pools = SessionPools::new(shared.pools.clone(), Arc::clone(&served));
            let counting = Counting::default();
            let mut session =
                Session { shared, served, guest, outbox, paid: 0, shareable: 0, pools, counting };
            while let Some((request, body)) = next_request(requests).await? {
                session.handle(request, body).await?;
            }
            Ok(())
        })
    })
    .await
}

impl Session {
    async fn handle(&mut self, request: Request, body: Bytes) -> Result<(), Error> {
        match (request, self.shared.terms.count_only) {
            (Request::Pay { items }, _) => self.pay(items).await,
            (Request::Collect, true) => {
                let items = self.counting.collect(&self.served, &body)?;
                self.spend(items)
            }
            (Request::Shuffle, true) => self.counting.answer(&self.served, &self.outbox).await,
            (Request::Fetch(pieces), false) => self.fetch(pieces).await,
            (Request::Query { items, slots }, false) => self.query(items, slots, body).await,
            (Request::OpenPool { kept_slots }, false) => {
                self.pools.open(kept_slots, &self.guest, &self.outbox).await
            }
            (Request::AcceptPool, false) => self.pools.accept(body).await,
            (Request::Fill { slots }, false) => self.pools.fill(slots, body, &self.outbox).await,
            (Request::KeepPool, false) => self.pools.keep(&self.outbox).await,
            (Request::Spend { pool, slots }, false) => {
                self.pools.spend(pool, slots, &self.outbox).await
            }
            (Request::Share, false) => self.share(body).await,
            _ => Err(OUT_OF_TURN),
        }
    }

    async fn fetch(&mut self, pieces: Vec<(Id, u64)>) -> Result<(), Error> {
        for (id, offset) in pieces {
            let piece = self.served.epoch.piece(&id).filter(|piece| offset < piece.len() as u64);
            let piece =
                piece.ok_or(Error::Unexpected("a piece that the manifest does not list"))?;
            self.outbox.stream(piece.slice(offset as usize..)).await?;
        }
        Ok(())
    }

    async fn pay(&mut self, items: u64) -> Result<(), Error> {
        self.guest.charge(Resource::Items, items).await?;
        if self.served.keys.key.data_limit().is_some() {
            let (database, served) = (self.shared.database.clone(), Arc::clone(&self.served));
            // The latest epoch knows of items that were added since this session began.
            let latest = database.current();
            let same_key = latest.keys.about.key_id == served.keys.about.key_id;
            let served = if same_key { latest } else { served };
            let checked =
                blocking(move || served.check_data_limit(database.store(), items, 0)).await;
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
        self.shareable += items;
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

    /// Passes on the items that really are in the set, so a client cannot plant text.
    async fn share(&mut self, body: Bytes) -> Result<(), Error> {
        let sink = self.shared.results.clone().ok_or(OUT_OF_TURN)?;
        let items = unpack(&body).ok_or(psi_transport::Error::Malformed)?;
        let left = self.shareable.checked_sub(items.len() as u64);
        self.shareable = left.ok_or(Error::Unexpected("more matches than items"))?;

        let (database, key) = (self.shared.database.clone(), self.shared.database.current());
        let (items, outputs) = compute(move || {
            let outputs = key.keys.key.evaluate(&items.iter().collect::<Vec<_>>());
            (items, outputs)
        })
        .await;
        let digests: Vec<_> = outputs?.iter().map(|output| output.digest()).collect();
        blocking(move || {
            let members = items.iter().zip(database.store().contains(&digests)?);
            let members = members.filter_map(|(item, member)| member.then_some(item));
            sink(members.collect()).map_err(|error| Error::Input(error.into()))
        })
        .await?;
        self.outbox.reply(Reply::Done, Vec::new()).await
    }
}

fn unpack(mut body: &[u8]) -> Option<Items> {
    let mut items = Items::default();
    while !body.is_empty() && items.len() < BATCH_LIMIT as usize {
        let (len, rest) = body.split_first_chunk()?;
        let (item, rest) = rest.split_at_checked(u16::from_be_bytes(*len).into())?;
        items.push(item);
        body = rest;
    }
    body.is_empty().then_some(items)
}
