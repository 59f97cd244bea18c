//! Balanced PSI from OLE tuples: each party's work in memory, and whole processes file to file.

use std::{sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use psi_benches::{
    measure::once,
    process::{Scratch, number},
    table::{Table, figure},
};
use psi_ole::{
    ClientTable, Domain, Method, Plan, ServerTable, Set,
    source::{Dealer, Dealt, Offer, Source, Supplier, join},
};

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
    files()
}

fn name(domain: Domain) -> &'static str {
    if domain == Domain::U32 { "32-bit" } else { "any" }
}

fn scatter(index: u32) -> u32 {
    index.wrapping_mul(0x9e37_79b9)
}

fn timed<T>(seconds: &mut f64, step: impl FnOnce() -> T) -> T {
    let (result, time) = once(step);
    *seconds += time.cpu;
    result
}

fn online(plan: Plan) -> Result<[f64; 4]> {
    let set = |first: u32| {
        let items: Vec<_> =
            (first..first + ITEMS).map(|index| scatter(index).to_be_bytes()).collect();
        Set::new(plan.domain(), items.len(), |index| &items[index]).map(Arc::new)
    };
    let (ours, theirs, rng, key) = (set(0)?, set(ITEMS / 2)?, &mut rand::rng(), rand::random());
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
    ensure!(matches == ITEMS as usize / 2, "a wrong result");
    Ok(seconds)
}

fn offline(plan: Plan) -> Result<[f64; 2]> {
    let (rng, mut seconds) = (&mut rand::rng(), [0.0; 2]);
    let (source, supplier): (Box<dyn Source>, Box<dyn Supplier>) =
        if plan.method() == Method::Dealer {
            (Box::new(Dealt::new(plan)), Box::new(Dealer::new(plan, rng).0))
        } else {
            let (offer, _, message) = Offer::new(plan, rng)?;
            let (source, acceptance) = join(plan, &message, rng)?;
            (source, offer.open(&acceptance)?)
        };
    for range in 0..SAMPLE {
        let (order, request) = timed(&mut seconds[1], || source.order(range, rng))?;
        let reply = timed(&mut seconds[0], || supplier.supply(range, &request, rng))?;
        timed(&mut seconds[1], || order.receive(&reply))?;
    }
    Ok(seconds.map(|seconds| seconds * plan.ranges() as f64 / SAMPLE as f64))
}

fn files() -> Result<()> {
    let table = Table::new(
        "2^20 by 2^20, file to file, all processes from the server's start to the client's exit",
        ["items", "protocol", "wall, s", "CPU, s", "MiB"],
    );
    // Diffie-Hellman costs the same for each item, so shorter lists give its figures.
    for (kind, name, protocol, scale) in [
        ("u32", "ole with a dealer", None, 1),
        ("u32", "ole", Some("ole"), 1),
        ("email", "ole with a dealer", None, 1),
        ("email", "ole", Some("ole"), 1),
        ("email", "dh on gls254, scaled from 2^16", Some("dh --group gls254"), 16),
        ("email", "dh on ristretto255, scaled from 2^16", Some("dh"), 16),
    ] {
        let costs = file_to_file(kind, protocol, ITEMS / scale)?;
        let [wall, cpu, traffic] = costs.map(|cost| figure(cost * f64::from(scale)));
        table.row([kind, name, &wall, &cpu, &traffic]);
    }
    Ok(())
}

/// Elapsed seconds, processor seconds and MiB. No protocol means `ole` with a dealer.
fn file_to_file(kind: &str, protocol: Option<&str>, items: u32) -> Result<[f64; 3]> {
    let scratch = Scratch::new()?;
    let spell = |number: u32| match kind {
        "u32" => number.to_string(),
        _ => format!("user{number}@example.org"),
    };
    for (list, first) in [("theirs", 0), ("ours", items / 2)] {
        scratch.write(list, (first..first + items).map(scatter).map(spell))?;
    }
    let dealer = protocol.is_none().then(|| scratch.serve("dealer")).transpose()?;
    let flag: String = dealer.iter().map(|dealer| format!("--dealer {}", dealer.address)).collect();
    let (protocol, start) = (protocol.unwrap_or("ole"), Instant::now());
    let server = scratch
        .serve(&format!("server --input theirs --kind {kind} --protocol {protocol} {flag}"))?;
    let client = scratch.run(&format!(
        "client {} --input ours --output both --stats stats --no-cache {flag}",
        server.address
    ))?;
    let (wall, stats) = (start.elapsed().as_secs_f64(), scratch.stats("stats")?);
    ensure!(stats["matches"] == items / 2, "a wrong result");
    let (mut cpu, mut bytes) = (client.cpu, 0.0);
    for process in dealer.into_iter().chain([server]) {
        cpu += process.stop()?.cpu;
    }
    for phase in ["base", "setup", "online"].map(|phase| &stats["phases"][phase]) {
        bytes += number(phase, "/sent")? + number(phase, "/received")?;
    }
    Ok([wall, cpu, bytes / MIB])
}
