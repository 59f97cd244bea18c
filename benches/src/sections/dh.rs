//! The Diffie-Hellman OPRF on ristretto255, beside the `voprf` crate.

use std::hint::black_box;

use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::side_by_side,
    table::{Table, figure, ratio},
};
use psi_group::{Group, Ristretto255};
use psi_oprf::{
    Key, Querier,
    dh::{DhKey, DhQuerier, Mode},
};
use rayon::prelude::*;
use voprf::{OprfClient, OprfServer, VoprfClient, VoprfServer};
use voprf_rand::{SeedableRng, rngs::StdRng};

pub(super) type Suite = voprf::Ristretto255;

const ITEMS: u64 = 1024;
const ROUNDS: usize = 3;

pub(super) fn run() -> anyhow::Result<()> {
    let numbers = phone_numbers(0..ITEMS);
    let items = slices(&numbers);
    let table = Table::new(
        &format!("ristretto255 OPRF on the {} back end, CPU µs an item", Ristretto255::backend()),
        ["step", "ours", "voprf", "speed-up"],
    );
    let row = |step: &str, count: usize, ours: &mut dyn FnMut(), peer: &mut dyn FnMut()| {
        let [ours, peer] = side_by_side(ROUNDS, [ours, peer]).map(|t| t.cpu * 1e6 / count as f64);
        table.row([step, &figure(ours), &figure(peer), &ratio(peer, ours)]);
    };

    let rng = &mut StdRng::from_entropy();
    let [plain, verifiable] = [Mode::Plain, Mode::Verifiable]
        .map(|mode| DhKey::<Ristretto255>::generate(mode, &mut rand::rng()));
    let server = OprfServer::<Suite>::new(rng).expect("a key");
    let prover = VoprfServer::<Suite>::new(rng).expect("a key");
    row(
        "setup, one core",
        items.len(),
        &mut || drop(black_box(plain.evaluate(&items))),
        &mut || items.iter().for_each(|item| _ = black_box(server.evaluate(item))),
    );
    for (step, items) in [("1 item", &items[..1]), ("1,024 items", &items[..])] {
        row(
            &format!("online, both parties, {step}"),
            items.len(),
            &mut || query(Mode::Plain, &plain, items),
            &mut || peer_query(&server, items, rng),
        );
    }
    row(
        "online, both parties, 1,024 items, verifiable",
        items.len(),
        &mut || query(Mode::Verifiable, &verifiable, &items),
        &mut || peer_verifiable_query(&prover, &items, rng),
    );
    println!("\nOur online figures include encoding and validating messages; voprf's do not.");
    scaling(&plain)
}

fn scaling(key: &DhKey<Ristretto255>) -> anyhow::Result<()> {
    let numbers = phone_numbers(0..8 * ITEMS);
    let items = slices(&numbers);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let setup = |pool: &rayon::ThreadPool| {
        pool.install(|| {
            items.par_chunks(256).for_each(|items| drop(black_box(key.evaluate(items))))
        });
    };
    let (one, two) = (pool(1)?, pool(2)?);
    let [one, two] = side_by_side(ROUNDS, [&mut || setup(&one), &mut || setup(&two)])
        .map(|time| time.wall * 1e6 / items.len() as f64);
    Table::new("ristretto255 setup, elapsed µs an item", ["one core", "two cores", "speed-up"])
        .row([&figure(one), &figure(two), &ratio(one, two)]);
    Ok(())
}

/// Includes encoding and validating the messages, which the peer's queries leave out.
pub(super) fn query<G: Group>(mode: Mode, key: &DhKey<G>, items: &[&[u8]]) {
    let rng = &mut rand::rng();
    let querier = DhQuerier::<G>::new(mode, &key.public()).expect("a valid key");
    for items in items.chunks(querier.batch_limit()) {
        let (pending, request) = querier.blind(None, items, rng).expect("short items");
        let reply = key.answer(None, items.len(), &request, rng).expect("a valid request");
        black_box(pending.finish(items, &reply).expect("a valid reply"));
    }
}

pub(super) fn peer_query(server: &OprfServer<Suite>, items: &[&[u8]], rng: &mut StdRng) {
    for item in items {
        let blinded = OprfClient::<Suite>::blind(item, rng).expect("a short item");
        let reply = server.blind_evaluate(&blinded.message);
        black_box(blinded.state.finalize(item, &reply).expect("a valid reply"));
    }
}

/// One proof for the whole query.
fn peer_verifiable_query(server: &VoprfServer<Suite>, items: &[&[u8]], rng: &mut StdRng) {
    let blind = |item| VoprfClient::<Suite>::blind(item, rng).expect("a short item");
    let (clients, request): (Vec<_>, Vec<_>) =
        items.iter().copied().map(blind).map(|blinded| (blinded.state, blinded.message)).unzip();
    let reply = server.batch_blind_evaluate(rng, &request).expect("a small batch");
    let (items, public) = (items.to_vec(), server.get_public_key());
    let outputs =
        VoprfClient::batch_finalize(&items, &clients, &reply.messages, &reply.proof, public);
    outputs.expect("a valid proof").for_each(|output| _ = black_box(output));
}
