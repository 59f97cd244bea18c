//! Large databases through the command line.
//!
//! The store does the same work under every protocol, so building uses the one whose PRF costs least.

use std::fs;

use anyhow::{Result, ensure};
use psi_benches::{
    digests,
    inputs::capped_bits,
    process::{Scratch, median_wall, number},
    table::{Table, figure},
};

const BUILD: &str = "db build --db db --input - --force --protocol gc-aes";

pub(super) fn run() -> Result<()> {
    let scratch = Scratch::new()?;
    let table = Table::new(
        "Building a database from phone numbers on standard input (gc-aes)",
        ["items", "elapsed s", "CPU ns an item, reading and PRF included", "peak MB"],
    );
    for bits in [22, 24, 26, 28].into_iter().filter(|&bits| capped_bits(bits) == bits) {
        _ = fs::remove_dir_all(scratch.path("db"));
        let cost = scratch.run_on_numbers(BUILD, 0..1 << bits)?;
        let each = cost.cpu * 1e9 / f64::from(1 << bits);
        table.row([&format!("2^{bits}"), &figure(cost.wall), &figure(each), &figure(cost.memory)]);
    }

    let title = "Keeping a `dh` set of 2^26 entries: 1,024 real items and random digests";
    let table = Table::new(title, ["figure", "ours"]);
    scratch.run_on_numbers("db build --db db --input - --force", 0..1024)?;
    let stored = digests::add(&scratch.path("db"), (1 << 26) - 1024)?;
    table.row([
        "sorting, storing and filtering, CPU ns an item",
        &figure(stored.cpu * 1e9 / f64::from(1 << 26)),
    ]);
    let server = scratch.serve("server --db db")?;
    scratch.write_numbers("mine", 7..8)?;
    let query = format!("client {} --input mine --stats stats", server.address);
    table.row(["a new client with one item, s", &figure(scratch.run(&query)?.wall)]);

    let (before, mut batches) = (disk_bytes(&scratch)?, (1 << 26..).step_by(1000));
    let add = median_wall(9, || {
        let first = batches.next().unwrap_or_default();
        scratch.write_numbers("new", first..first + 1000)?;
        scratch.run("db add --db db --input new")
    })?;
    table.row(["adding 1,000 items, ms", &figure(add * 1e3)]);
    table.row(["new files for that, kB", &figure((disk_bytes(&scratch)? - before) as f64 / 9e3)]);

    std::thread::sleep(std::time::Duration::from_secs(1));
    let catching_up = scratch.run(&query)?.wall;
    let fetched = number(&scratch.stats("stats")?, "/phases/setup/received")?;
    table.row(["a client nine updates behind, one item, ms", &figure(catching_up * 1e3)]);
    table.row(["bits it fetches a change, manifest included", &figure(fetched * 8.0 / 9e3)]);
    table.row([
        "a current client, one item, ms",
        &figure(median_wall(21, || scratch.run(&query))? * 1e3),
    ]);
    ensure!(scratch.stats("stats")?["matches"] == 1, "a wrong result");
    drop(server);

    scratch.write_numbers("set", 0..1 << 24)?;
    let in_memory = scratch.serve("server --input set --protocol gc-aes")?.stop()?;
    table.row(["peak MB of `server --input` with 2^24 items (gc-aes)", &figure(in_memory.memory)]);
    Ok(())
}

fn disk_bytes(scratch: &Scratch) -> Result<u64> {
    fs::read_dir(scratch.path("db/pieces"))?.map(|file| Ok(file?.metadata()?.len())).sum()
}
