//! One client's session on a list: at most one stored run, then at most one comparison.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use psi_ole::{
    HashKey, Method, Plan, ServerTable, ServerTuples,
    source::{Offer, Supplier},
};

use super::{Shared, dealer, supply};
use crate::{
    Error, Refusal, Resource,
    compute::{blocking, compute},
    ole::Welcome,
    server::{
        door::Guest,
        outbox::{Outbox, converse, next_request},
        seats::Hold,
        share::Sharing,
    },
    wire::{OUT_OF_TURN, OleStep, PoolName, Reply, Request, ServerLink, decode, encode},
};

/// A table has each item in three bins, at up to ten bytes an entry.
const TABLE_BYTES: u64 = 30;

struct Session {
    shared: Arc<Shared>,
    guest: Guest,
    outbox: Outbox,
    hash_key: HashKey,
    offer: Option<Offer>,
    supplier: Option<Arc<dyn Supplier>>,
    /// Tuples that are to be stored once the client has its half.
    unkept: Option<(PoolName, Plan, ServerTuples)>,
    table: Option<Arc<ServerTable>>,
    table_memory: Option<Hold>,
    sharing: Sharing,
}

pub(super) async fn run(shared: Arc<Shared>, link: ServerLink, guest: Guest) -> Result<(), Error> {
    converse(link, |requests, outbox| {
        Box::pin(async move {
            let Some((Request::Hello { .. }, _)) = next_request(requests).await? else {
                return Err(OUT_OF_TURN);
            };
            let (set, hash_key) = (&shared.set, rand::random());
            let welcome = Welcome {
                key_shape: set.key_shape.clone(),
                items: set.items(),
                hash_key,
                dealer: set.dealer.as_ref().map(|dealer| dealer.server_id()),
                methods: shared.methods.iter().map(|&method| method as u8).collect(),
            };
            outbox.reply(Reply::OleWelcome(shared.terms), encode(&welcome)).await?;

            let (offer, supplier, unkept, table) = (None, None, None, None);
            let sharing = Sharing::new(shared.results.clone());
            let mut session = Session {
                shared,
                guest,
                outbox,
                hash_key,
                offer,
                supplier,
                unkept,
                table,
                table_memory: None,
                sharing,
            };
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
        let idle = self.table.is_none() && self.unkept.is_none();
        match request {
            Request::Ole(OleStep::Start { keep }) if idle => self.start(decode(&body)?, keep).await,
            Request::Spend { pool, slots } if idle => self.spend(pool, slots).await,
            Request::AcceptPool => {
                let offer = self.offer.take().ok_or(OUT_OF_TURN)?;
                self.supplier = Some(compute(move || offer.open(&body)).await?.into());
                Ok(())
            }
            Request::Ole(OleStep::Supply { range }) => {
                supply(self.supplier.as_ref().ok_or(OUT_OF_TURN)?, range, body, &self.outbox).await
            }
            Request::KeepPool => self.keep().await,
            Request::Ole(OleStep::Compare { range }) => {
                let table = self.table.clone().ok_or(OUT_OF_TURN)?;
                self.outbox.compute(move || Ok(table.answer(range, &body)?)).await
            }
            Request::Share => self.share(&body).await,
            _ => Err(OUT_OF_TURN),
        }
    }

    async fn start(&mut self, plan: Plan, keep: bool) -> Result<(), Error> {
        let set = &self.shared.set;
        let dealer = set.dealer.clone().filter(|_| plan.method() == Method::Dealer);
        if !self.is_for_our_set(&plan)
            || (dealer.is_none() && !self.shared.methods.contains(&plan.method()))
        {
            return Err(Error::Unexpected("a plan that the server did not offer"));
        }
        let resource = if keep { Resource::Precomputed } else { Resource::Items };
        self.guest.charge(resource, plan.bins() as u64).await?;
        self.guest.charge(Resource::BasePhases, 1).await?;
        self.guest.charge_pass(set.items() as u64).await?;
        let (tuples, message) = match dealer {
            Some(dealer) => {
                let failed = |error| Refusal::Policy(format!("its dealer failed: {error}"));
                let (tuples, ticket) = dealer::request(&dealer, plan).await.map_err(failed)?;
                (tuples, encode(&ticket))
            }
            None => {
                let (offer, tuples, message) =
                    compute(move || Offer::new(plan, &mut rand::rng())).await?;
                self.offer = Some(offer);
                (tuples, message)
            }
        };
        let name = self.guest.pools().name(self.guest.account());
        self.outbox.reply(Reply::Offer(name), message).await?;
        if keep {
            self.unkept = Some((name, plan, tuples));
            return Ok(());
        }
        self.hash(plan, tuples).await
    }

    /// The server's pool has one slot, and its seed in the header.
    async fn keep(&mut self) -> Result<(), Error> {
        let (name, plan, tuples) = self.unkept.take().ok_or(OUT_OF_TURN)?;
        (self.offer, self.supplier) = (None, None);
        let header = encode(&(plan, &**tuples.into_bytes()));
        let mut file = self.guest.pools().create(name, header.into(), 0, 1).await?;
        file.push(1, Vec::new()).await?;
        file.finish().await?;
        self.outbox.reply(Reply::Done, Vec::new()).await
    }

    /// Confirms a pool, and unless `slots` is empty, records it as spent and starts its run.
    async fn spend(&mut self, name: PoolName, slots: Range<u64>) -> Result<(), Error> {
        let pool = self.guest.pools().spend(name, 0..0).await?;
        let stored = pool.and_then(|(header, _)| read_header(&header));
        let Some((plan, tuples)) = stored.filter(|(plan, _)| self.is_for_our_set(plan)) else {
            return self.outbox.reply(Reply::PoolVoid, Vec::new()).await;
        };
        if slots.is_empty() {
            return self.outbox.reply(Reply::Done, Vec::new()).await;
        }
        self.guest.charge(Resource::Items, plan.bins() as u64).await?;
        if self.guest.pools().spend(name, 0..1).await?.is_none() {
            return self.outbox.reply(Reply::PoolVoid, Vec::new()).await;
        }
        self.outbox.reply(Reply::Done, Vec::new()).await?;
        self.hash(plan, tuples).await
    }

    async fn hash(&mut self, plan: Plan, tuples: ServerTuples) -> Result<(), Error> {
        let (set, key) = (Arc::clone(&self.shared.set.items), self.hash_key);
        self.table_memory = Some(self.guest.hold(set.len() as u64 * TABLE_BYTES));
        let table = compute(move || ServerTable::new(tuples, set, key, &mut rand::rng())).await?;
        self.table = Some(Arc::new(table));
        self.sharing.allow(plan.client_items() as u64);
        Ok(())
    }

    async fn share(&mut self, body: &[u8]) -> Result<(), Error> {
        let claimed = self.sharing.take(body)?;
        let set = Arc::clone(&self.shared.set.items);
        blocking(move || {
            let members = claimed.items.iter().zip(set.contains(claimed.items.iter()));
            claimed.pass_on(members.filter_map(|(item, member)| member.then_some(item)).collect())
        })
        .await?;
        self.outbox.reply(Reply::Done, Vec::new()).await
    }

    fn is_for_our_set(&self, plan: &Plan) -> bool {
        let set = &self.shared.set.items;
        plan.domain() == set.domain() && plan.server_items() == set.len()
    }
}

fn read_header(header: &[u8]) -> Option<(Plan, ServerTuples)> {
    let (plan, seed) = postcard::from_bytes(header).ok()?;
    Some((plan, ServerTuples::from_bytes(plan, seed).ok()?))
}
