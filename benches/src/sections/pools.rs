//! A query in memory by an OPRF that precomputes in a pool, with each party's cost in each phase.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::once,
    table::{Table, figure},
};
use psi_oprf::{Key, Output, Querier, base::Ticket};

/// The items of a query.
pub(super) const ITEMS: usize = 1024;
pub(super) const ROUNDS: usize = 5;

/// The parties. The server is the sender of the OTs.
pub(super) const SERVER: usize = 0;
pub(super) const CLIENT: usize = 1;

/// The processor time that each party took and the bytes that it sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) seconds: [f64; 2],
    pub(super) bytes: [usize; 2],
}

/// What a query costs on stored material, and without.
pub(super) struct Phases {
    /// Opening the pool, which both ways need.
    pub(super) open: Cost,
    fill: Cost,
    online: Cost,
    at_once: Cost,
}

impl Cost {
    /// Each party's best time over several rounds.
    pub(super) fn best<const N: usize>(
        mut round: impl FnMut() -> Result<[Self; N]>,
    ) -> Result<[Self; N]> {
        let mut best = round()?;
        for _ in 1..ROUNDS {
            for (best, cost) in best.iter_mut().zip(round()?) {
                best.seconds = [SERVER, CLIENT].map(|i| best.seconds[i].min(cost.seconds[i]));
            }
        }
        Ok(best)
    }

    pub(super) fn time<T>(&mut self, party: usize, step: impl FnOnce() -> T) -> T {
        let (result, time) = once(step);
        self.seconds[party] += time.cpu;
        result
    }

    /// Counts a message from the client and one from the server.
    pub(super) fn exchange(&mut self, up: &[u8], down: &[u8]) {
        self.bytes[CLIENT] += up.len();
        self.bytes[SERVER] += down.len();
    }

    /// Prints a row of a [`table`].
    pub(super) fn row(self, table: &Table<7>, name: &str, phase: &str) {
        let [server, client] = self.seconds;
        let [server, client, both] = [server, client, server + client].map(|s| figure(s * 1e3));
        let [down, up] = self.bytes.map(|bytes| figure(bytes as f64 / 1024.0));
        table.row([name, phase, &server, &client, &both, &down, &up]);
    }

    fn plus(self, other: Self) -> Self {
        Self {
            seconds: [SERVER, CLIENT].map(|party| self.seconds[party] + other.seconds[party]),
            bytes: [SERVER, CLIENT].map(|party| self.bytes[party] + other.bytes[party]),
        }
    }
}

impl Phases {
    pub(super) fn measure(key: &dyn Key, querier: &dyn Querier) -> Result<Self> {
        let items = phone_numbers(0..ITEMS as u64);
        let [open, fill, online, at_once] = Cost::best(|| query(key, querier, &slices(&items)))?;
        Ok(Self { open, fill, online, at_once })
    }

    /// Prints rows of a [`table`]. `base` names the first: opening the pool and filling it.
    pub(super) fn rows(self, table: &Table<7>, name: &str, base: &str) {
        let Self { open, fill, online, at_once } = self;
        open.plus(fill).row(table, name, base);
        online.row(table, name, "online");
        open.plus(fill).plus(online).row(table, name, "base, then online");
        open.plus(at_once).row(table, name, "base and online at once");
    }
}

/// A table of phases, whose first column tells the contestants apart.
pub(super) fn table(protocol: &str, first_column: &str) -> Table<7> {
    Table::new(
        &format!("{protocol} in memory, 1,024 items"),
        [first_column, "phase", "server, ms", "client, ms", "both, ms", "down, KiB", "up, KiB"],
    )
}

/// The next `count` rows or slots.
pub(super) fn take(used: &mut u64, count: u64) -> Range<u64> {
    *used += count;
    *used - count..*used
}

/// Opens a pool, fills it, spends that, and queries the same items again without stored material.
fn query(key: &dyn Key, querier: &dyn Querier, items: &[&[u8]]) -> Result<[Cost; 4]> {
    let (rng, layout) = (&mut rand::rng(), key.layout().context("the protocol has no pools")?);
    let [mut open, mut fill, mut online, mut at_once] = [Cost::default(); 4];
    let (offer, message) = open.time(SERVER, || key.offer_pool(b"bench", rng))?;
    let (client, acceptance) = open.time(CLIENT, || querier.join_pool(b"bench", &message, rng))?;
    let server = open.time(SERVER, || offer.open(&acceptance))?;
    open.exchange(&acceptance, &message);

    let mut used = 0;
    let digests = |outputs: Vec<Output>| outputs.iter().map(Output::digest).collect::<Vec<_>>();
    for items in items.chunks(querier.batch_limit()) {
        let count = items.len();
        let slots = take(&mut used, layout.slots_for(count));
        let (pending, request) = fill.time(CLIENT, || client.request_fill(slots.clone(), rng))?;
        let filled = fill.time(SERVER, || server.fill(slots.clone(), &request))?;
        let material = fill.time(CLIENT, || pending.finish(&filled.reply))?;
        fill.exchange(&request, &filled.reply);

        let ticket = Some(Ticket::new(&server.seed(), slots, filled.record));
        let (pending, request) =
            online.time(CLIENT, || querier.blind(Some(material), items, rng))?;
        let reply = online.time(SERVER, || key.answer(ticket, count, &request, rng))?;
        let stored = online.time(CLIENT, || pending.finish(items, &reply))?;
        online.exchange(&request, &reply);

        let first = take(&mut used, layout.slots_for(count)).start;
        let (pending, request) = at_once.time(CLIENT, || client.blind(first, items))?;
        let reply = at_once.time(SERVER, || server.answer(first, count, &request))?;
        let fresh = at_once.time(CLIENT, || pending.finish(items, &reply))?;
        at_once.exchange(&request, &reply);

        let expected = digests(key.evaluate(items)?);
        ensure!(digests(stored) == expected && digests(fresh) == expected, "a wrong result");
    }
    Ok([open, fill, online, at_once])
}
