//! OT extension, and the Naor-Reingold OPRF that runs on it. Everything is on one thread.

use std::{hint::black_box, ops::Range};

use anyhow::{Context, Result, ensure};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::{once, side_by_side},
    table::{Table, figure},
};
use psi_block::Block;
use psi_group::{Gls254, Group, P256, Ristretto255};
use psi_oprf::{
    Key, Output, Querier,
    base::Ticket,
    nr::{NrKey, NrQuerier},
};
use psi_ot::{
    ROW,
    extension::{FieldBits, Offer, Receiver},
};

/// The items of a query, and so the rows of a batch of OTs.
const ITEMS: usize = 1024;
const ROUNDS: usize = 5;

pub(super) fn run() -> Result<()> {
    let table = Table::new(
        "OT extension with its consistency check, batches of 2^17",
        ["k", "kind", "sender, million/s", "receiver, million/s", "bytes an OT"],
    );
    for k in [1, 2, 3, 4, 5, 8] {
        for (kind, cost) in ["correlated", "random", "chosen"].into_iter().zip(extension(k)?) {
            let ots = (ITEMS * ROW) as f64;
            let [sender, receiver] = cost.seconds.map(|seconds| figure(ots / seconds / 1e6));
            let bytes = figure(cost.bytes.iter().sum::<usize>() as f64 / ots);
            table.row([&k.to_string(), kind, &sender, &receiver, &bytes]);
        }
    }

    let table = Table::new("nr setup", ["group", "back end", "µs an item"]);
    setup::<Ristretto255>(&table);
    setup::<Gls254>(&table);
    setup::<P256>(&table);

    let table = Table::new(
        "nr in memory, 1,024 items",
        ["group", "phase", "server, ms", "client, ms", "both, ms", "down, KiB", "up, KiB"],
    );
    queries::<Ristretto255>(&table)?;
    queries::<Gls254>(&table)?;
    queries::<P256>(&table)
}

/// The processor time that each party took and the bytes that it sent.
#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: [f64; 2],
    bytes: [usize; 2],
}

/// The parties. The server is the sender of the OTs.
const SERVER: usize = 0;
const CLIENT: usize = 1;

impl Cost {
    fn time<T>(&mut self, party: usize, step: impl FnOnce() -> T) -> T {
        let (result, time) = once(step);
        self.seconds[party] += time.cpu;
        result
    }

    fn plus(self, other: Self) -> Self {
        Self {
            seconds: [SERVER, CLIENT].map(|party| self.seconds[party] + other.seconds[party]),
            bytes: [SERVER, CLIENT].map(|party| self.bytes[party] + other.bytes[party]),
        }
    }

    /// Each party's best time over several rounds.
    fn best<const N: usize>(mut round: impl FnMut() -> Result<[Self; N]>) -> Result<[Self; N]> {
        let mut best = round()?;
        for _ in 1..ROUNDS {
            for (best, cost) in best.iter_mut().zip(round()?) {
                best.seconds = [SERVER, CLIENT].map(|i| best.seconds[i].min(cost.seconds[i]));
            }
        }
        Ok(best)
    }
}

/// Correlated, random and chosen-message OT.
fn extension(k: u8) -> Result<[Cost; 3]> {
    let (rng, k) = (&mut rand::rng(), FieldBits::new(k).context("k is out of range")?);
    let (offer, message) = Offer::<Ristretto255>::new(b"bench", k, Block::random(rng), rng);
    let (receiver, acceptance) = Receiver::new::<Ristretto255>(b"bench", k, &message, rng)?;
    let sender = offer.open(&acceptance)?;
    let choices: Vec<_> = (0..ITEMS).map(|_| Block::random(rng)).collect();
    let (mut out, mut pairs) =
        (vec![Block::ONES; ITEMS * ROW], vec![[Block::ONES; 2]; ITEMS * ROW]);
    let mut used = 0;
    let mut next_row = || take(&mut used, ITEMS).start;

    Cost::best(|| {
        let [mut correlated, mut random, mut chosen] = [Cost::default(); 3];
        let row = next_row();
        let request = correlated.time(CLIENT, || receiver.correlated(row, &choices, &mut out))?;
        correlated.time(SERVER, || sender.correlated(row, &request, &mut out))?;
        correlated = correlated.plus(traffic(&request, &[]));

        let row = next_row();
        let (pads, request) = random.time(CLIENT, || receiver.random(row, &choices))?;
        random.time(CLIENT, || drop(black_box(pads.into_pads())));
        random.time(SERVER, || sender.random(row, ITEMS, &request)?.apply(&mut pairs))?;
        random = random.plus(traffic(&request, &[]));

        let row = next_row();
        let (pads, request) = chosen.time(CLIENT, || receiver.random(row, &choices))?;
        let reply = chosen.time(SERVER, || sender.random(row, ITEMS, &request)?.send(&pairs))?;
        chosen.time(CLIENT, || pads.receive(pairs.len(), &reply))?;
        Ok([correlated, random, chosen.plus(traffic(&request, &reply))])
    })
}

fn setup<G: Group>(table: &Table<3>) {
    let (key, items) = (NrKey::<G>::generate(&mut rand::rng()), phone_numbers(0..2048));
    let items = slices(&items);
    let [time] = side_by_side(ROUNDS, [&mut || drop(black_box(key.evaluate(&items)))]);
    table.row([G::IDENTIFIER, G::backend(), &figure(time.cpu * 1e6 / items.len() as f64)]);
}

fn queries<G: Group>(table: &Table<7>) -> Result<()> {
    let (key, querier) = (NrKey::<G>::generate(&mut rand::rng()), NrQuerier::<G>::new());
    let items = phone_numbers(0..ITEMS as u64);
    let [open, fill, online, at_once] = Cost::best(|| query(&key, &querier, &slices(&items)))?;
    let phases = [
        ("base OTs", open),
        ("base, with those", open.plus(fill)),
        ("online", online),
        ("base, then online", open.plus(fill).plus(online)),
        ("base and online at once", open.plus(at_once)),
    ];
    for (phase, Cost { seconds: [server, client], bytes }) in phases {
        let [server, client, both] = [server, client, server + client].map(|s| figure(s * 1e3));
        let [down, up] = bytes.map(|bytes| figure(bytes as f64 / 1024.0));
        table.row([G::IDENTIFIER, phase, &server, &client, &both, &down, &up]);
    }
    Ok(())
}

/// Opens a pool, fills it, spends that, and queries the same items again without stored material.
fn query(key: &dyn Key, querier: &dyn Querier, items: &[&[u8]]) -> Result<[Cost; 4]> {
    let rng = &mut rand::rng();
    let [mut open, mut fill, mut online, mut at_once] = [Cost::default(); 4];
    let (offer, message) = open.time(SERVER, || key.offer_pool(b"bench", rng))?;
    let (client, acceptance) = open.time(CLIENT, || querier.join_pool(b"bench", &message, rng))?;
    let server = open.time(SERVER, || offer.open(&acceptance))?;
    open.bytes = [message.len(), acceptance.len()];

    let mut used = 0;
    let digests = |outputs: Vec<Output>| outputs.iter().map(Output::digest).collect::<Vec<_>>();
    for items in items.chunks(querier.batch_limit()) {
        let (count, slots) = (items.len(), take(&mut used, items.len()));
        let (pending, request) = fill.time(CLIENT, || client.request_fill(slots.clone(), rng))?;
        let filled = fill.time(SERVER, || server.fill(slots.clone(), &request))?;
        let material = fill.time(CLIENT, || pending.finish(&filled.reply))?;
        fill = fill.plus(traffic(&request, &filled.reply));

        let ticket = Some(Ticket::new(&server.seed(), slots, filled.record));
        let (pending, request) =
            online.time(CLIENT, || querier.blind(Some(material), items, rng))?;
        let reply = online.time(SERVER, || key.answer(ticket, count, &request, rng))?;
        let stored = online.time(CLIENT, || pending.finish(items, &reply))?;
        online = online.plus(traffic(&request, &reply));

        let first = take(&mut used, count).start;
        let (pending, request) = at_once.time(CLIENT, || client.blind(first, items))?;
        let reply = at_once.time(SERVER, || server.answer(first, count, &request))?;
        let fresh = at_once.time(CLIENT, || pending.finish(items, &reply))?;
        at_once = at_once.plus(traffic(&request, &reply));
        ensure!(digests(stored) == digests(fresh), "the two ways to query disagree");
    }
    Ok([open, fill, online, at_once])
}

fn traffic(request: &[u8], reply: &[u8]) -> Cost {
    Cost { bytes: [reply.len(), request.len()], ..Cost::default() }
}

/// The next `count` rows or slots.
fn take(used: &mut u64, count: usize) -> Range<u64> {
    *used += count as u64;
    *used - count as u64..*used
}
