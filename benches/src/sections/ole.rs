//! Balanced PSI from OLE tuples: each party's work in memory. `lists` times whole processes.

use std::sync::Arc;

use anyhow::{Result, ensure};
use psi_benches::{
    measure::once,
    table::{Table, figure},
};
use psi_ole::{
    ClientTable, Domain, Method, Plan, ServerTable, Set,
    source::{Dealer, Dealt, Offer, Source, Supplier, join},
};

use super::lists::scatter;

const ITEMS: u32 = 1 << 20;
const MIB: f64 = (1 << 20) as f64;
/// Tuples without a dealer are timed on this many ranges. All ranges cost the same.
const SAMPLE: usize = 24;

pub(super) fn run() -> Result<()> {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let table = Table::new(
        "ole online with hashing to bins, 2^20 by 2^20 in memory, one thread a party, CPU ms",
        [
            "items",
            "server bins",
            "server answers",
            "client bins",
            "client compares",
            "bits an item",
        ],
    );
    for domain in [Domain::U32, Domain::Bytes] {
        let plan = Plan::new(domain, ITEMS as usize, ITEMS as usize, Method::Dealer)?;
        let mut best = [f64::INFINITY; 4];
        for _ in 0..3 {
            let seconds = one_thread.install(|| online(plan))?;
            best = std::array::from_fn(|step| best[step].min(seconds[step]));
        }
        let [a, b, c, d] = best.map(|seconds| figure(seconds * 1e3));
        let bits = plan.traffic().online as f64 * 8.0 / f64::from(ITEMS);
        table.row([name(domain), &a, &b, &c, &d, &figure(bits)]);
    }

    let table = Table::new(
        "ole tuples for 2^20 by 2^20, scaled from 24 ranges",
        ["items", "source", "supplier, CPU s", "client, CPU s", "MiB"],
    );
    for domain in [Domain::U32, Domain::Bytes] {
        for &method in [Method::Dealer].iter().chain(Method::TWO_PARTY) {
            let plan = Plan::new(domain, ITEMS as usize, ITEMS as usize, method)?;
            let [supplier, client] = offline(plan)?.map(figure);
            let traffic = figure(plan.traffic().offline as f64 / MIB);
            table.row([name(domain), &method.to_string(), &supplier, &client, &traffic]);
        }
    }
    Ok(())
}

fn name(domain: Domain) -> &'static str {
    if domain == Domain::U32 { "32-bit" } else { "any" }
}

fn timed<T>(seconds: &mut f64, step: impl FnOnce() -> T) -> T {
    let (result, time) = once(step);
    *seconds += time.cpu;
    result
}

/// The seconds of the four steps of the first table. Half of the client's items match.
pub(super) fn online(plan: Plan) -> Result<[f64; 4]> {
    let set = |first: usize, count: usize| {
        let items: Vec<_> =
            (first..first + count).map(|index| scatter(index as u32).to_be_bytes()).collect();
        Set::new(plan.domain(), items.len(), |index| &items[index]).map(Arc::new)
    };
    let half = plan.client_items() / 2;
    let (ours, theirs) = (set(0, plan.client_items())?, set(half, plan.server_items())?);
    let (rng, key) = (&mut rand::rng(), rand::random());
    let ((dealer, tuples), mut seconds) = (Dealer::new(plan, rng), [0.0; 4]);
    let server = timed(&mut seconds[0], || ServerTable::new(tuples, theirs, key, rng))?;
    let client = timed(&mut seconds[2], || ClientTable::new(plan, ours, key))?;
    let mut hits = Vec::new();
    for range in 0..plan.ranges() {
        let (order, request) = Dealt::new(plan).order(range, rng)?;
        let tuples = order.receive(&dealer.supply(range, &request, rng)?)?;
        let (comparison, request) = timed(&mut seconds[3], || client.ask(tuples))?;
        let answer = timed(&mut seconds[1], || server.answer(range, &request))?;
        hits.push(timed(&mut seconds[3], || comparison.finish(&answer))?);
    }
    let matches = timed(&mut seconds[3], || client.matches(&hits).count());
    ensure!(matches == half, "a wrong result");
    Ok(seconds)
}

/// The seconds of the supplier and of the client.
pub(super) fn offline(plan: Plan) -> Result<[f64; 2]> {
    let (rng, mut seconds) = (&mut rand::rng(), [0.0; 2]);
    let (source, supplier): (Box<dyn Source>, Box<dyn Supplier>) =
        if plan.method() == Method::Dealer {
            (Box::new(Dealt::new(plan)), Box::new(Dealer::new(plan, rng).0))
        } else {
            let (offer, _, message) = Offer::new(plan, rng)?;
            let (source, acceptance) = join(plan, &message, rng)?;
            (source, offer.open(&acceptance)?)
        };
    let sample = SAMPLE.min(plan.ranges());
    for range in 0..sample {
        let (order, request) = timed(&mut seconds[1], || source.order(range, rng))?;
        let reply = timed(&mut seconds[0], || supplier.supply(range, &request, rng))?;
        timed(&mut seconds[1], || order.receive(&reply))?;
    }
    Ok(seconds.map(|seconds| seconds * plan.ranges() as f64 / sample as f64))
}
