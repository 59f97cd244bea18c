//! OT extension, and the Naor-Reingold OPRF that runs on it. Everything is on one thread.

use std::hint::black_box;

use anyhow::{Context, Result};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::side_by_side,
    table::{Table, figure},
};
use psi_block::Block;
use psi_group::{Gls254, Group, P256, Ristretto255};
use psi_oprf::{
    Key,
    nr::{NrKey, NrQuerier},
};
use psi_ot::{
    ROW,
    extension::{FieldBits, Offer, Receiver},
};

use super::pools::{self, CLIENT, Cost, ITEMS, Phases, ROUNDS, SERVER, take};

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

    let table = pools::table("nr", "group");
    queries::<Ristretto255>(&table)?;
    queries::<Gls254>(&table)?;
    queries::<P256>(&table)
}

/// Correlated, random and chosen-message OT, in batches of a row for each item of a query.
fn extension(k: u8) -> Result<[Cost; 3]> {
    let (rng, k) = (&mut rand::rng(), FieldBits::new(k).context("k is out of range")?);
    let (offer, message) = Offer::<Ristretto255>::new(b"bench", k, Block::random(rng), rng);
    let (receiver, acceptance) = Receiver::new::<Ristretto255>(b"bench", k, &message, rng)?;
    let sender = offer.open(&acceptance)?;
    let choices: Vec<_> = (0..ITEMS).map(|_| Block::random(rng)).collect();
    let (mut out, mut pairs) =
        (vec![Block::ONES; ITEMS * ROW], vec![[Block::ONES; 2]; ITEMS * ROW]);
    let mut used = 0;
    let mut next_row = || take(&mut used, ITEMS as u64).start;

    Cost::best(|| {
        let [mut correlated, mut random, mut chosen] = [Cost::default(); 3];
        let row = next_row();
        let request = correlated.time(CLIENT, || receiver.correlated(row, &choices, &mut out))?;
        correlated.time(SERVER, || sender.correlated(row, &request, &mut out))?;
        correlated.exchange(&request, &[]);

        let row = next_row();
        let (pads, request) = random.time(CLIENT, || receiver.random(row, &choices))?;
        random.time(CLIENT, || drop(black_box(pads.into_pads())));
        random.time(SERVER, || sender.random(row, ITEMS, &request)?.apply(&mut pairs))?;
        random.exchange(&request, &[]);

        let row = next_row();
        let (pads, request) = chosen.time(CLIENT, || receiver.random(row, &choices))?;
        let reply = chosen.time(SERVER, || sender.random(row, ITEMS, &request)?.send(&pairs))?;
        chosen.time(CLIENT, || pads.receive(pairs.len(), &reply))?;
        chosen.exchange(&request, &reply);
        Ok([correlated, random, chosen])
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
    let phases = Phases::measure(&key, &querier)?;
    phases.open.row(table, G::IDENTIFIER, "base OTs");
    phases.rows(table, G::IDENTIFIER, "base, with those");
    Ok(())
}
