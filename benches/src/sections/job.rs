//! The main job through the command line, with every default, beside `voprf` and OpenMined PSI.

use std::hint::black_box;

use anyhow::{Result, ensure};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::side_by_side,
    process::{Scratch, median_wall, number, report},
    table::{Table, figure, ratio},
};
use voprf::OprfServer;
use voprf_rand::{SeedableRng, rngs::StdRng};

use super::dh::{Suite, peer_query};

const SERVER_ITEMS: u64 = 1 << 18;
/// The peers' costs are linear, so a sample gives their cost an item.
const SAMPLE: u64 = 1 << 12;
const ROUNDS: usize = 3;

pub(super) fn run() -> Result<()> {
    let scratch = Scratch::new()?;
    let (voprf, openmined) = (voprf(), openmined(&scratch)?);
    let table = Table::new(
        "The main job through the command line, whole processes, CPU µs an item",
        ["step", "ours", "voprf", "speed-up", "OpenMined PSI", "speed-up"],
    );
    let row = |step: &str, ours: f64, index: usize| {
        let peer = openmined.map(|costs| costs[index]);
        let [cost, gain] =
            peer.map_or_else(Default::default, |peer| [figure(peer), ratio(peer, ours)]);
        table.row([
            step,
            &figure(ours),
            &figure(voprf[index]),
            &ratio(voprf[index], ours),
            &cost,
            &gain,
        ]);
    };

    scratch.write_numbers("set", 0..SERVER_ITEMS)?;
    let build =
        |threads| scratch.run(&format!("db build --db db --input set --force --threads {threads}"));
    let (mut cpu, mut one, mut two) = (f64::MAX, f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        let alone = build(1)?;
        (cpu, one, two) = (cpu.min(alone.cpu), one.min(alone.wall), two.min(build(2)?.wall));
    }
    row("setup, 2^18 items", cpu * 1e6 / SERVER_ITEMS as f64, 0);

    let mut traffic = [0.0; 2];
    for (name, items, runs) in [("1,024", 1 << 10, 20), ("2^20", 1 << 20, 1)] {
        scratch.write_numbers("mine", SERVER_ITEMS - 512..SERVER_ITEMS - 512 + items)?;
        let (server, mut cpu) = (scratch.serve("server --db db")?, 0.0);
        for run in 0..runs {
            cpu +=
                scratch.run(&format!("client {} --input mine --stats stats", server.address))?.cpu;
            let stats = scratch.stats("stats")?;
            ensure!(stats["matches"] == 512, "a wrong result");
            if items == 1 << 10 && run == 0 {
                let online = number(&stats, "/phases/online/sent")?
                    + number(&stats, "/phases/online/received")?;
                traffic = [
                    number(&stats, "/phases/setup/received")? * 8.0 / SERVER_ITEMS as f64,
                    online / 1024.0,
                ];
            }
        }
        let cpu = (cpu + server.stop()?.cpu) * 1e6 / (runs * items) as f64;
        row(&format!("online, both parties, {name} items"), cpu, 1);
    }

    scratch.write_numbers("set", 0..1 << 16)?;
    scratch.write_numbers("mine", 0..1)?;
    let server = scratch.serve("server --input set")?;
    let mut caches = 0..;
    let first_run = median_wall(21, || {
        let cache = caches.next().unwrap_or_default();
        scratch.run(&format!("client {} --input mine --cache cache-{cache}", server.address))
    })?;

    let table = Table::new("Other figures of the main job", ["figure", "ours"]);
    table.row(["setup on two threads against one", &ratio(one, two)]);
    table.row(["one item against 2^16, start to exit, empty cache, ms", &figure(first_run * 1e3)]);
    table.row(["bits a server item, 2^18 items", &format!("{:.2}", traffic[0])]);
    table.row(["bytes a client item, 1,024 items", &format!("{:.2}", traffic[1])]);
    Ok(())
}

/// Setup and online, in memory and with no messages encoded.
fn voprf() -> [f64; 2] {
    let (numbers, rng) = (phone_numbers(0..SAMPLE), &mut StdRng::from_entropy());
    let (items, server) = (slices(&numbers), OprfServer::<Suite>::new(rng).expect("a key"));
    let mut setup = || items.iter().for_each(|item| _ = black_box(server.evaluate(item)));
    side_by_side(ROUNDS, [&mut setup, &mut || peer_query(&server, &items, rng)])
        .map(|time| time.cpu * 1e6 / SAMPLE as f64)
}

fn openmined(scratch: &Scratch) -> Result<Option<[f64; 2]>> {
    let Some(mut peer) = scratch.peer("openmined.py") else { return Ok(None) };
    scratch.write_numbers("sample", 0..SAMPLE)?;
    let costs = report(peer.arg("sample"))?;
    Ok(Some(
        [number(&costs, "/setup")?, number(&costs, "/online")?]
            .map(|cpu| cpu * 1e6 / SAMPLE as f64),
    ))
}
