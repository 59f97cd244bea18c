//! Looks keys up on other servers rather than in a downloaded snapshot.
//!
//! What is sent, and when, depends on the number of keys and on the servers' epochs. Replies are
//! opened on other threads, and nothing that the servers see waits for that.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use psi_oprf::Output;
use psi_pir::Found;
use psi_store::{Hit, Seal};
use psi_transport::{Address, Connection, Pin, Traffic};
use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::{Instant, sleep},
};

use super::{Phase, Query, Session, stats::Meter};
use crate::{
    Error,
    compute::compute,
    wire::{
        CHUNK, ClientLink, LISTED_TABLES, LookupStep, OUT_OF_TURN, REPLY_LIMIT, Reply, Request,
        decode, receive, receive_data,
    },
};

/// How long servers that disagree get to pick up the same publication.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A pair of lookup servers or a trusted one, on a table that the main server has vouched for.
pub(super) struct Lookups {
    peers: Vec<Peer>,
    pub(super) seal: Seal,
}

struct Peer {
    endpoint: String,
    /// Of the key that it proved to have.
    pin: Pin,
    link: ClientLink,
    tables: Vec<Seal>,
}

/// A batch whose replies are being opened.
type Opening = JoinHandle<Result<Vec<Option<Found>>, Error>>;

impl Session {
    /// Runs the OPRF, and meanwhile connects to the lookup servers.
    pub(super) async fn evaluate_for_lookups(
        &mut self,
        query: &Query,
    ) -> Result<(Vec<Output>, Lookups), Error> {
        let addresses = self.client.lookups.clone();
        if self.manifest.shape.filter.is_none() {
            return Err(Error::Unsupported(
                "commutative-dh has no lookup table; query without one",
            ));
        }
        // Where the addresses show it, this is found before any budget is spent.
        if matches!(&addresses[..], [one, other] if one.server_id() == other.server_id()) {
            return Err(Error::SameLookupServer);
        }
        let connect = async {
            match try_join_all(addresses.iter().map(Peer::connect)).await? {
                peers if matches!(&peers[..], [one, other] if one.pin == other.pin) => {
                    Err(Error::SameLookupServer)
                }
                peers => Ok(peers),
            }
        };
        let evaluate = async { self.evaluate(self.querier().await?, query).await };
        let (outputs, mut peers) = tokio::try_join!(evaluate, connect)?;
        let seal = self.agree(&mut peers).await?;
        self.book(Phase::Online);
        Ok((outputs, Lookups { peers, seal }))
    }

    /// Finds a table that all lookup servers have and that the main server vouches for.
    async fn agree(&mut self, peers: &mut [Peer]) -> Result<Seal, Error> {
        let give_up = Instant::now() + PATIENCE;
        loop {
            let has =
                |peer: &Peer, seal: &Seal| peer.tables.iter().any(|own| own.name == seal.name);
            let seals = peers.iter().flat_map(|peer| &peer.tables).copied();
            let common: Vec<_> =
                seals.filter(|seal| peers.iter().all(|peer| has(peer, seal))).collect();
            self.send(Request::Vouch(common.clone()), Vec::new()).await;
            match receive(&mut self.link.receiver).await? {
                (Reply::Vouched(Some(index)), _) => {
                    return common.get(index).copied().ok_or(OUT_OF_TURN);
                }
                (Reply::Vouched(None), _) if Instant::now() < give_up => sleep(RETRY_PAUSE).await,
                (Reply::Vouched(None), _) => {
                    let latest = |peer: &Peer| peer.tables.first().map_or(0, |seal| seal.epoch);
                    let (main, lookup) = (self.manifest.epoch, peers.iter().map(latest).collect());
                    return Err(match common.is_empty() {
                        true => Error::LookupsDisagree { main, lookup },
                        false => Error::LookupsStale { main, lookup },
                    });
                }
                _ => return Err(OUT_OF_TURN),
            }
            try_join_all(peers.iter_mut().map(Peer::list)).await?;
        }
    }
}

impl Lookups {
    /// Finds the keys that the table holds, in their order.
    pub(super) async fn find(
        mut self,
        keys: &[u128],
        meter: &mut Meter,
    ) -> Result<Vec<Hit>, Error> {
        let mut openings = Vec::new();
        for batch in keys.chunks(self.seal.layout.max_batch().max(1)) {
            openings.push(match &mut self.peers[..] {
                [first, second] => retrieve([first, second], self.seal, batch.to_vec()).await?,
                trusted => reveal(&mut trusted[0], self.seal, batch).await?,
            });
        }
        let traffic = self.peers.drain(..).map(|peer| peer.link.traffic());
        meter.add(Phase::Online, traffic.fold(Traffic::default(), |sum, part| sum + part));

        let mut found = Vec::with_capacity(keys.len());
        for opening in openings {
            found.extend(opening.await.expect("opening a reply does not panic")?);
        }
        let hit = |(index, found): (_, Option<Found>)| Some(Hit { index, values: found?.labels });
        Ok(found.into_iter().enumerate().filter_map(hit).collect())
    }
}

async fn retrieve(peers: [&mut Peer; 2], seal: Seal, keys: Vec<u128>) -> Result<Opening, Error> {
    let make = move || psi_pir::Query::new(&seal.layout, &keys, &mut rand::rng());
    let (query, requests) = compute(make).await?;
    let limit = query.reply_len();
    let ask = async |(peer, request): (&mut Peer, Vec<u8>)| {
        let mut request = Bytes::from(request);
        peer.send(LookupStep::Retrieve { table: seal.name, len: request.len() }, Bytes::new())
            .await;
        while !request.is_empty() {
            peer.send(LookupStep::Keys, request.split_to(CHUNK.min(request.len()))).await;
        }
        peer.rows(&seal, limit).await
    };
    let ([first, second], [one, other]) = (peers, requests);
    let (first, second) = tokio::try_join!(ask((first, one)), ask((second, other)))?;
    Ok(spawn_blocking(move || Ok(query.finish([&first, &second])?)))
}

async fn reveal(peer: &mut Peer, seal: Seal, keys: &[u128]) -> Result<Opening, Error> {
    let digests: Vec<_> = keys.iter().flat_map(|key| key.to_be_bytes()).collect();
    peer.send(LookupStep::Reveal(seal.name), digests.into()).await;
    // A result has one label, and rarely also those of similar digests.
    let count = keys.len();
    let reply = peer.rows(&seal, (2 * count + 128) * (seal.layout.label_len() + 4)).await?;
    Ok(spawn_blocking(move || {
        let found: Vec<Option<Found>> = decode(&reply)?;
        if found.len() == count { Ok(found) } else { Err(psi_transport::Error::Malformed.into()) }
    }))
}

impl Peer {
    async fn connect(address: &Address) -> Result<Self, Error> {
        let endpoint = address.endpoint();
        let dialed = psi_transport::dial_and_identify(address).await;
        let (stream, pin) = dialed.map_err(|error| blame(&endpoint, error.into()))?;
        let link = Connection::open(stream, address.token.as_ref(), REPLY_LIMIT);
        let mut peer = Self { endpoint, pin, link, tables: Vec::new() };
        peer.list().await.map(|()| peer)
    }

    async fn list(&mut self) -> Result<(), Error> {
        self.send(LookupStep::List, Bytes::new()).await;
        self.tables = match receive(&mut self.link.receiver).await {
            Ok((Reply::Tables(tables), _)) if tables.len() <= LISTED_TABLES => tables,
            other => return Err(blame(&self.endpoint, other.err().unwrap_or(OUT_OF_TURN))),
        };
        Ok(())
    }

    async fn send(&self, step: LookupStep, body: Bytes) {
        // If the connection is gone, the next receive finds the reason.
        _ = self.link.sender.send(&Request::Lookup(step), body).await;
    }

    /// A reply of at most `limit` bytes, which must name the table.
    async fn rows(&mut self, seal: &Seal, limit: usize) -> Result<Vec<u8>, Error> {
        let replies = &mut self.link.receiver;
        let rows = async {
            let len = match receive(replies).await? {
                (Reply::Rows { table, .. }, _) if table != seal.name => {
                    return Err(Error::Unexpected("rows of another table"));
                }
                (Reply::Rows { len, .. }, _) if len <= limit => len,
                _ => return Err(OUT_OF_TURN),
            };
            let mut rows = Vec::with_capacity(len);
            while rows.len() < len {
                match receive_data(replies).await? {
                    part if (1..=len - rows.len()).contains(&part.len()) => {
                        rows.extend_from_slice(&part)
                    }
                    _ => return Err(Error::Unexpected("other bytes than were announced")),
                }
            }
            Ok(rows)
        };
        rows.await.map_err(|error| blame(&self.endpoint, error))
    }
}

fn blame(endpoint: &str, cause: Error) -> Error {
    Error::LookupServer { endpoint: endpoint.to_owned(), cause: cause.into() }
}
