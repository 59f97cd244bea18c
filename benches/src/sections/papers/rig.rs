//! A server and its clients in this process, with one phase measured at a time.

use std::{fs, future::ready, path::Path, time::Duration};

use anyhow::{Result, ensure};
use psi_benches::{
    inputs::{capped_bits, phone_number, phone_numbers},
    measure::{Time, once},
};
use psi_service::{
    Acceptor, Client, Database, FilterKind, Kind, PhaseStats, Protocol, Server, Session, Token,
};
use psi_transport::link::Shape;
use tempfile::TempDir;
use tokio::{io::duplex, runtime::Runtime};

use super::cell::Cell;

/// The seconds of pure transfer past which a link's time is estimated rather than waited for.
pub(super) const LONGEST_TRANSFER: f64 = 7.0;
/// An index that no set reaches.
const STRANGERS: u64 = 1 << 29;

/// A modelled network, or none for a plain pipe.
pub(super) type Link = Option<Shape>;

/// A running server, and the cache of its one client.
pub(super) struct Rig {
    /// The set has two to the power of this many items, which may be fewer than were asked for.
    pub(super) bits: u32,
    /// What the server's setup took, without making an RSA key.
    pub(super) setup: Time,
    runtime: Runtime,
    database: Database,
    acceptor: Acceptor,
    token: Token,
    cache: TempDir,
}

/// What a phase cost both parties.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) time: Time,
    /// Bytes to the client.
    pub(super) down: f64,
    /// Bytes from the client.
    pub(super) up: f64,
}

pub(super) const fn link(down_mbit: f64, up_mbit: f64, round_trip_us: u64) -> Shape {
    let round_trip = Duration::from_micros(round_trip_us);
    Shape { download_mbit: down_mbit, upload_mbit: up_mbit, round_trip }
}

/// A phase's seconds on each link, fastest link first, and its run on that one.
pub(super) fn on_links<const N: usize>(
    links: [Shape; N],
    mut phase: impl FnMut(Link) -> Result<Run>,
) -> Result<([Cell; N], Run)> {
    let first = phase(Some(links[0]))?;
    let mut seconds = [Cell::measured(first.time.wall); N];
    for (seconds, link) in seconds.iter_mut().zip(links).skip(1) {
        let added = first.transfer(link) - first.transfer(links[0]);
        *seconds = match first.transfer(link) > LONGEST_TRANSFER {
            true => Cell::estimated(first.time.wall + added),
            false => Cell::measured(phase(Some(link))?.time.wall),
        };
    }
    Ok((seconds, first))
}

impl Rig {
    /// Builds a set of `2^bits` phone numbers, with the default filter.
    pub(super) fn new(protocol: Protocol, bits: u32, fpp_bits: u8) -> Result<Self> {
        Self::with_filter(protocol, bits, FilterKind::default(), fpp_bits)
    }

    pub(super) fn with_filter(
        protocol: Protocol,
        bits: u32,
        filter: FilterKind,
        fpp_bits: u8,
    ) -> Result<Self> {
        let (runtime, bits) = (Runtime::new()?, capped_bits(bits));
        let builder = Database::builder()
            .protocol(protocol)
            .kind(Kind::Exact)
            .filter(filter)
            .fpp_bits(fpp_bits);
        // Spelling the numbers costs more than the fastest PRFs, so it is done beforehand.
        let items: Vec<[u8; 14]> = (0..1 << bits)
            .map(|index| phone_number(index).as_bytes().try_into())
            .collect::<Result<_, _>>()?;
        let (database, setup) = if let Protocol::Rsa(_) = protocol {
            let database = runtime.block_on(builder.build([""; 0]))?;
            let (added, time) = once(|| runtime.block_on(database.add(items)));
            (added.map(|_| database), time)
        } else {
            once(|| runtime.block_on(builder.build(items)))
        };
        let database = database?;
        let server = Server::new(database.clone()).budget(u32::MAX.into());
        let (token, acceptor) = (server.token(), server.acceptor()?);
        Ok(Self { bits, setup, runtime, database, acceptor, token, cache: TempDir::new()? })
    }

    /// The setup phase of a new client, connecting included.
    pub(super) fn download(&self, link: Link) -> Result<Run> {
        self.catch_up(&self.client(link))
    }

    /// The base phase for this many items. The material stays for the next query.
    pub(super) fn base(&self, link: Link, items: u64) -> Result<Run> {
        let mut session = self.session(link)?;
        let (stored, time) = once(|| self.runtime.block_on(session.precompute(items)));
        stored?;
        Ok(Run::of(time, &[self.runtime.block_on(session.close()).base]))
    }

    /// A query of a connected, current client, with a base phase if no material is stored.
    /// Half of its items match, if the set has that many.
    pub(super) fn query(&self, link: Link, items: u64) -> Result<Run> {
        let members = items.div_ceil(2).min(1 << self.bits);
        let strangers = STRANGERS..STRANGERS + items - members;
        let values = (0..members).chain(strangers).map(phone_number).collect();
        let session = self.session(link)?;
        let (found, time) = once(|| self.runtime.block_on(session.intersect(values)));
        let found = found?;

        let right = found.indices().filter(|&index| (index as u64) < members).count();
        let expected = (items - members) as f64 / f64::from(self.database.info().fpp_bits).exp2();
        let wrong = (found.matches.len() - right) as f64;
        ensure!(
            right as u64 == members && wrong <= expected + 12.0 * expected.sqrt(),
            "a wrong result"
        );
        Ok(Run::of(time, &[found.stats.base, found.stats.online]))
    }

    /// Adding items to the set and bringing a current client up to date.
    pub(super) fn update(&self, items: u64) -> Result<Run> {
        let client = self.cached_client(None);
        self.catch_up(&client)?;
        let new = phone_numbers(1 << self.bits..(1 << self.bits) + items);
        let (run, time) = once(|| {
            self.runtime.block_on(self.database.add(new))?;
            self.catch_up(&client)
        });
        Ok(Run { time, ..run? })
    }

    /// The bytes of precomputed material that the client holds.
    pub(super) fn material(&self) -> Result<f64> {
        let pools = self.cache.path().join("pools");
        Ok(if pools.exists() { size(&pools)? as f64 } else { 0.0 })
    }

    fn catch_up(&self, client: &Client) -> Result<Run> {
        let (session, time) = once(|| self.runtime.block_on(synchronized(client)));
        Ok(Run::of(time, &[self.runtime.block_on(session?.close()).setup]))
    }

    /// The snapshot comes over a plain pipe, so that a slow link need not carry it.
    fn session(&self, link: Link) -> Result<Session> {
        self.catch_up(&self.cached_client(None))?;
        self.runtime.block_on(synchronized(&self.cached_client(link)))
    }

    fn cached_client(&self, link: Link) -> Client {
        self.client(link).cache_directory(self.cache.path())
    }

    fn client(&self, link: Link) -> Client {
        let acceptor = self.acceptor.clone();
        let connect = move || {
            let (near, far) = link.map_or_else(|| duplex(1 << 20), |shape| shape.link());
            let acceptor = acceptor.clone();
            tokio::spawn(async move { acceptor.serve(far, None).await });
            ready(Ok(near))
        };
        Client::over("rig", Some(self.token.clone()), connect).reuse_key(true)
    }
}

impl Run {
    /// Bytes in both directions.
    pub(super) fn bytes(self) -> f64 {
        self.down + self.up
    }

    fn of(time: Time, phases: &[PhaseStats]) -> Self {
        let down = phases.iter().map(|phase| phase.received as f64).sum();
        Self { time, down, up: phases.iter().map(|phase| phase.sent as f64).sum() }
    }

    /// The seconds that the busier direction takes. The two overlap.
    fn transfer(self, link: Shape) -> f64 {
        (self.down / link.download_mbit).max(self.up / link.upload_mbit) * 8e-6
    }
}

async fn synchronized(client: &Client) -> Result<Session> {
    let mut session = client.connect().await?;
    session.sync().await?;
    Ok(session)
}

fn size(path: &Path) -> Result<u64> {
    match path.is_dir() {
        true => fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum(),
        false => Ok(path.metadata()?.len()),
    }
}
