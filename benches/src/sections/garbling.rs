//! Garbling, and the two OPRFs that are built on it. Everything is on one thread.

use std::hint::black_box;

use anyhow::{Result, ensure};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::{once, side_by_side},
    table::{Table, figure},
};
use psi_block::Block;
use psi_garble::{Circuit, Evaluator, Garbler, LOCKSTEP, Offset, aes, lowmc::Instance};
use psi_oprf::{
    Key, Output, Querier,
    base::Ticket,
    gc::{Cipher, GcKey, GcQuerier},
};

const ITEMS: usize = 1024;
const ROUNDS: usize = 5;
const PROTOCOLS: [(&str, Cipher); 2] = [("gc-aes", Cipher::Aes), ("gc-lowmc", Cipher::LOWMC)];

pub(super) fn run() -> Result<()> {
    let table = Table::new(
        "Half-gates, with the time of the free gates included",
        ["circuit", "AND", "free", "build, ms", "garble, M AND/s", "evaluate, M AND/s"],
    );
    gates(&table, "AES-128", aes::circuit)?;
    for instance in Instance::ALL {
        gates(&table, &format!("LowMC {instance:?}"), || instance.circuit())?;
    }

    let table = Table::new(
        "gc setup, ns an item",
        ["protocol", "phone numbers", "128-bit values, not hashed first"],
    );
    PROTOCOLS.into_iter().for_each(|(name, cipher)| setup(&table, name, cipher));

    let table = Table::new(
        "gc in memory, 1,024 items",
        ["protocol", "phase", "server, ms", "client, ms", "both, ms", "down, KiB", "up, KiB"],
    );
    PROTOCOLS.into_iter().try_for_each(|(name, cipher)| queries(&table, name, cipher))
}

fn gates(table: &Table<6>, name: &str, build: impl Fn() -> &'static Circuit) -> Result<()> {
    const CALLS: usize = 32;
    let (rng, (circuit, built)) = (&mut rand::rng(), once(build));
    let key = vec![true; circuit.garbler_inputs()];
    let mut garbler = Garbler::new(circuit, &Offset::random(rng), &key)?;
    let mut evaluator = Evaluator::new(circuit);
    let labels: Vec<_> = (0..LOCKSTEP * 128).map(|_| Block::random(rng)).collect();
    let (mut garbled, mut scratch) = (Vec::new(), Vec::new());
    garbler.garble(LOCKSTEP, &labels, Block::random(rng), &mut garbled)?;

    let mut garble = || {
        for _ in 0..CALLS {
            scratch.clear();
            garbler.garble(LOCKSTEP, &labels, Block::random(rng), black_box(&mut scratch)).unwrap();
        }
    };
    let mut evaluate = || {
        for _ in 0..CALLS {
            black_box(evaluator.evaluate(LOCKSTEP, &labels, &garbled).unwrap());
        }
    };
    let millions = (CALLS * LOCKSTEP * circuit.and_gates()) as f64 / 1e6;
    let [garble, evaluate] =
        side_by_side(ROUNDS, [&mut garble, &mut evaluate]).map(|time| figure(millions / time.cpu));
    let [and, free] = [circuit.and_gates(), circuit.free_gates()].map(|count| count.to_string());
    table.row([name, &and, &free, &figure(built.cpu * 1e3), &garble, &evaluate]);
    Ok(())
}

fn setup(table: &Table<3>, name: &str, cipher: Cipher) {
    const COUNT: u64 = 1 << 16;
    const BATCH: usize = 4096;
    let key = GcKey::generate(cipher, &mut rand::rng());
    let numbers = phone_numbers(0..COUNT);
    let numbers = slices(&numbers);
    let values: Vec<[u8; 16]> = (0..COUNT).map(|_| rand::random()).collect();
    let mut hashed =
        || numbers.chunks(BATCH).for_each(|batch| drop(black_box(key.evaluate(batch))));
    let mut unhashed =
        || values.chunks(BATCH).for_each(|batch| drop(black_box(key.evaluate_unhashed(batch))));
    let [hashed, unhashed] = side_by_side(ROUNDS, [&mut hashed, &mut unhashed])
        .map(|time| figure(time.cpu * 1e9 / COUNT as f64));
    table.row([name, &hashed, &unhashed]);
}

fn queries(table: &Table<7>, name: &str, cipher: Cipher) -> Result<()> {
    let (key, querier) = (GcKey::generate(cipher, &mut rand::rng()), GcQuerier::new(cipher));
    let items = phone_numbers(0..ITEMS as u64);
    let fastest = |stored| -> Result<[Phase; 2]> {
        let runs = (0..ROUNDS).map(|_| query(&key, &querier, &slices(&items), stored));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| Phase::seconds(a).total_cmp(&Phase::seconds(b)));
        Ok(runs[0])
    };
    let (stored, at_once) = (fastest(true)?, fastest(false)?);
    let rows = [
        ("base", &stored[..1]),
        ("online", &stored[1..]),
        ("base, then online", &stored[..]),
        ("base and online at once", &at_once[..]),
    ];
    for (label, phases) in rows {
        let sum = |part: fn(&Phase) -> f64| figure(phases.iter().map(part).sum());
        table.row([
            name,
            label,
            &sum(|phase| phase.server * 1e3),
            &sum(|phase| phase.client * 1e3),
            &figure(Phase::seconds(phases) * 1e3),
            &sum(|phase| phase.down as f64 / 1024.0),
            &sum(|phase| phase.up as f64 / 1024.0),
        ]);
    }
    Ok(())
}

/// Each party's processor seconds, and the bytes each way.
#[derive(Clone, Copy, Default)]
struct Phase {
    server: f64,
    client: f64,
    down: usize,
    up: usize,
}

impl Phase {
    fn seconds(phases: &[Self]) -> f64 {
        phases.iter().map(|phase| phase.server + phase.client).sum()
    }

    fn exchange(&mut self, up: &[u8], down: &[u8]) {
        self.up += up.len();
        self.down += down.len();
    }
}

fn charge<T>(seconds: &mut f64, step: impl FnOnce() -> T) -> T {
    let (result, time) = once(step);
    *seconds += time.cpu;
    result
}

/// The base and online phases of one query on a new pool, with or without stored material.
fn query(key: &GcKey, querier: &GcQuerier, items: &[&[u8]], stored: bool) -> Result<[Phase; 2]> {
    let (rng, [mut base, mut online]) = (&mut rand::rng(), [Phase::default(); 2]);
    let (offer, down) = charge(&mut base.server, || key.offer_pool(b"bench", rng))?;
    let (client, up) = charge(&mut base.client, || querier.join_pool(b"bench", &down, rng))?;
    let server = charge(&mut base.server, || offer.open(&up))?;
    base.exchange(&up, &down);

    let batch_slots = key.layout().map_or(0, |layout| layout.fill_limit);
    for (first, items) in (0..).step_by(batch_slots).zip(items.chunks(querier.batch_limit())) {
        let (pending, up, down);
        if stored {
            let slots = first..first + batch_slots as u64;
            let (fill, ask) = charge(&mut base.client, || client.request_fill(slots.clone(), rng))?;
            let filled = charge(&mut base.server, || server.fill(slots.clone(), &ask))?;
            let material = Some(charge(&mut base.client, || fill.finish(&filled.reply))?);
            base.exchange(&ask, &filled.reply);

            let ticket = Some(Ticket::new(&server.seed(), slots, filled.record));
            (pending, up) = charge(&mut online.client, || querier.blind(material, items, rng))?;
            down = charge(&mut online.server, || key.answer(ticket, items.len(), &up, rng))?;
        } else {
            (pending, up) = charge(&mut online.client, || client.blind(first, items))?;
            down = charge(&mut online.server, || server.answer(first, items.len(), &up))?;
        }
        online.exchange(&up, &down);
        let outputs = charge(&mut online.client, || pending.finish(items, &down))?;
        let expected = key.evaluate(items)?;
        ensure!(outputs.iter().map(Output::digest).eq(expected.iter().map(Output::digest)));
    }
    Ok([base, online])
}
