//! Two lists, file to file: email addresses beside SecretFlow, and 32-bit numbers. Half of each
//! list matches.

use std::{fs, iter::once, ops::Range, time::Instant};

use anyhow::{Result, ensure};
use psi_benches::{
    inputs::{capped_bits, phone_number},
    process::{Scratch, number, report},
    table::{Table, figure, ratio},
};

/// A row's name and the program's arguments.
type Contestant = (&'static str, &'static str);

const DH_GLS254: Contestant = ("dh, gls254", "--group gls254");
const DEALER: &str = "DEALER";

/// What all parties of one run spent.
#[derive(Clone, Copy)]
struct Spent {
    wall: f64,
    cpu: f64,
    bytes: f64,
}

pub(super) fn run() -> Result<()> {
    compare(
        18,
        &[DH_GLS254, ("commutative-dh, gls254", "--protocol commutative-dh --group gls254")],
        &[("SecretFlow ECDH, X25519", "ECDH 25519"), ("SecretFlow ECDH, FourQ", "ECDH FOURQ")],
    )?;
    compare(
        20,
        &[
            ("ole, dealer", "--protocol ole DEALER"),
            ("ole, no dealer", "--protocol ole"),
            DH_GLS254,
            ("dh, ristretto255", "--group ristretto255"),
        ],
        &[("SecretFlow RR22", "RR22 25519"), ("SecretFlow KKRT", "KKRT 25519")],
    )?;
    numbers(20)
}

/// Distinct 32-bit numbers for distinct indices.
pub(super) fn scatter(index: u32) -> u32 {
    index.wrapping_mul(0x9e37_79b9)
}

fn compare(bits: u32, ours: &[Contestant], peers: &[Contestant]) -> Result<()> {
    let (scratch, bits) = (Scratch::new()?, capped_bits(bits));
    let (items, half) = (1 << bits, 1 << (bits - 1));
    for (name, indices) in [("theirs.csv", 0..items), ("ours.csv", half..items + half)] {
        scratch.write(name, once("email".to_owned()).chain(indices.map(email)))?;
    }
    let table = Table::new(
        &format!("Two lists of 2^{bits} email addresses, file to file"),
        ["program", "elapsed s", "CPU s, all parties", "traffic, MB", "speed-up on the best peer"],
    );
    let row = |name: &str, spent: Spent, best: Option<f64>| {
        let [wall, cpu, traffic] = [spent.wall, spent.cpu, spent.bytes / 1e6].map(figure);
        let gain = best.map(|best| ratio(best, spent.wall)).unwrap_or_default();
        table.row([name, &wall, &cpu, &traffic, &gain]);
        check(&scratch, half..items)
    };

    let mut times = Vec::new();
    for (name, arguments) in peers {
        if let Some(spent) = secretflow(&scratch, arguments)? {
            times.push(spent.wall);
            row(name, spent, None)?;
        }
    }
    let best = times.into_iter().reduce(f64::min);
    ours.iter().try_for_each(|(name, arguments)| row(name, cli(&scratch, ".csv", arguments)?, best))
}

/// The items of Kerschbaum et al., which `ole` compares in a small field.
fn numbers(bits: u32) -> Result<()> {
    let (scratch, bits) = (Scratch::new()?, capped_bits(bits));
    let (items, half) = (1 << bits, 1 << (bits - 1));
    for (name, indices) in [("theirs", 0..items), ("ours", half..items + half)] {
        scratch.write(name, indices.map(|index| scatter(index).to_string()))?;
    }
    let table = Table::new(
        &format!("Two lists of 2^{bits} 32-bit numbers, file to file"),
        ["items", "protocol", "wall, s", "CPU, s", "MiB"],
    );
    for (name, dealer) in [("ole with a dealer", DEALER), ("ole", "")] {
        let spent = cli(&scratch, "", &format!("--kind u32 --protocol ole {dealer}"))?;
        ensure!(scratch.stats("stats")?["matches"] == half, "a wrong result");
        fs::remove_file(scratch.path("both"))?;
        let [wall, cpu, traffic] =
            [spent.wall, spent.cpu, spent.bytes / f64::from(1 << 20)].map(figure);
        table.row(["u32", name, &wall, &cpu, &traffic]);
    }
    Ok(())
}

/// Whole processes, from the start of the first to the client's exit. They read the files `theirs`
/// and `ours` and write `both`, each with this suffix.
fn cli(scratch: &Scratch, suffix: &str, arguments: &str) -> Result<Spent> {
    let start = Instant::now();
    let dealer = arguments.contains(DEALER).then(|| scratch.serve("dealer")).transpose()?;
    let flag = dealer.as_ref().map(|dealer| format!("--dealer {}", dealer.address));
    let flag = flag.unwrap_or_default();
    let arguments = arguments.replace(DEALER, &flag);
    let server = scratch.serve(&format!("server --input theirs{suffix} {arguments}"))?;
    let client = scratch.run(&format!(
        "client {} --input ours{suffix} --output both{suffix} --stats stats --no-cache {flag}",
        server.address
    ))?;
    let (wall, stats) = (start.elapsed().as_secs_f64(), scratch.stats("stats")?);

    let mut spent = Spent { wall, cpu: client.cpu, bytes: 0.0 };
    for served in dealer.into_iter().chain([server]) {
        spent.cpu += served.stop()?.cpu;
    }
    for phase in ["base", "setup", "online"] {
        spent.bytes += number(&stats, &format!("/phases/{phase}/sent"))?
            + number(&stats, &format!("/phases/{phase}/received"))?;
    }
    Ok(spent)
}

fn secretflow(scratch: &Scratch, arguments: &str) -> Result<Option<Spent>> {
    let Some(mut peer) = scratch.peer("secretflow.py") else { return Ok(None) };
    let cost =
        report(peer.args(arguments.split(' ')).args(["ours.csv", "theirs.csv", "both.csv"]))?;
    let [wall, cpu, bytes] = ["/wall", "/cpu", "/bytes"].map(|name| number(&cost, name));
    Ok(Some(Spent { wall: wall?, cpu: cpu?, bytes: bytes? }))
}

/// Removes the output too, so that it cannot pass for the next program's.
fn check(scratch: &Scratch, expected: Range<u64>) -> Result<()> {
    let output = fs::read_to_string(scratch.path("both.csv"))?;
    let mut found: Vec<_> = output.lines().skip(1).map(|line| line.trim_matches('"')).collect();
    let mut expected: Vec<_> = expected.map(email).collect();
    found.sort_unstable();
    expected.sort_unstable();
    ensure!(found == expected, "a wrong result");
    Ok(fs::remove_file(scratch.path("both.csv"))?)
}

fn email(index: u64) -> String {
    format!("user{}@example.org", &phone_number(index)[5..])
}
