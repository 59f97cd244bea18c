//! Kales, Rechberger, Schneider, Senker and Weinert, "Mobile Private Contact Discovery at Scale"
//! (2019), tables 3 to 5.

use anyhow::{Result, ensure};
use psi_benches::{
    process::Scratch,
    table::{Table, figure},
};
use psi_service::{Cipher, GroupName, Protocol};
use psi_transport::link::Shape;

use super::{
    cell::{Cell, Comparison, KIB, MIB},
    rig::{Rig, Run, link, on_links},
};

/// Wi-Fi and LTE.
const LINKS: [Shape; 2] = [link(230.0, 230.0, 70_000), link(42.0, 4.0, 80_000)];
/// The paper's filter errs once in 2^29.4.
const FPP_BITS: u8 = 30;
const ITEMS: u64 = 1024;
const SET_BITS: [u32; 4] = [20, 24, 26, 28];

/// Times are in seconds, and the links' columns are Wi-Fi, LTE, down and up.
struct Published {
    protocol: Protocol,
    /// The largest set that we build.
    built_bits: u32,
    /// Table 3, in MiB.
    base: [f64; 4],
    /// Table 4, for each of [`SET_BITS`].
    setup: [f64; 4],
    /// Table 5, in KiB, for 1,024, 256 and one item.
    online: [[f64; 4]; 3],
}

const PUBLISHED: [Published; 3] = [
    Published {
        protocol: Protocol::Gc(Cipher::Aes),
        built_bits: 24,
        base: [7.14, 38.98, 162.52, 2.02],
        setup: [0.06, 1.12, 4.87, 23.94],
        online: [[1.43, 1.86, 2048.0, 16.0], [0.34, 0.47, 512.0, 4.0], [0.03, 0.03, 2.0, 0.02]],
    },
    Published {
        protocol: Protocol::Gc(Cipher::LOWMC),
        built_bits: 24,
        base: [1.85, 6.57, 22.01, 2.02],
        setup: [7.27, 116.66, 467.29, 1869.13],
        online: [[1.71, 2.02, 2048.0, 16.0], [0.37, 0.48, 512.0, 4.0], [0.04, 0.05, 2.0, 0.02]],
    },
    Published {
        protocol: Protocol::Nr(GroupName::Ristretto255),
        built_bits: 20,
        base: [0.61, 4.21, 0.01, 1.99],
        setup: [241.54, 3297.96, 12787.79, 52332.38],
        online: [[2.31, 2.32, 4147.0, 16.0], [0.61, 0.61, 1037.0, 4.0], [0.01, 0.02, 4.06, 0.04]],
    },
];

/// Table 4: Wi-Fi, LTE and MiB for each of [`SET_BITS`].
const DOWNLOADS: [[f64; 3]; 4] =
    [[0.25, 0.63, 4.19], [2.13, 13.05, 67.0], [8.13, 52.55, 268.0], [32.66, 211.3, 1072.0]];

pub(super) fn run() -> Result<()> {
    base()?;
    setup()?;
    online()?;
    pipelined()?;
    command_line()
}

fn base() -> Result<()> {
    let table = links_table("table 3: base phase for 1,024 items", "MiB");
    for Published { protocol, base, .. } in PUBLISHED {
        let runs = on_links(LINKS, |link| small(protocol)?.base(link, ITEMS))?;
        table.row(&protocol.to_string(), cells(runs, MIB), base);
    }
    Ok(())
}

fn setup() -> Result<()> {
    let table = Comparison::new(
        "Kales et al., table 4: the server's setup, CPU s",
        ["protocol", "2^20", "2^24", "2^26", "2^28"],
    );
    let mut downloads = Vec::new();
    for Published { protocol, built_bits, setup, .. } in PUBLISHED {
        let mut built = Vec::new();
        for bits in SET_BITS.into_iter().filter(|&bits| bits <= built_bits) {
            let rig = Rig::new(protocol, bits, FPP_BITS)?;
            built.push((rig.bits, Cell::measured(rig.setup.cpu)));
            // The filter is the same under every protocol.
            if protocol == Protocol::Gc(Cipher::Aes) {
                let ([wifi, lte], run) = on_links(LINKS, |link| rig.download(link))?;
                downloads.push((rig.bits, [wifi, lte, Cell::measured(run.down / MIB)]));
            }
        }
        let ours = std::array::from_fn(|index| {
            let (bits, cpu) = built[index.min(built.len() - 1)];
            cpu.scaled(bits, SET_BITS[index])
        });
        table.row(&protocol.to_string(), ours, setup);
    }

    let table = Comparison::new(
        "Kales et al., table 4: the download, at an error rate of 2^-30",
        ["set", "Wi-Fi, s", "LTE, s", "MiB"],
    );
    for (index, (bits, published)) in SET_BITS.into_iter().zip(DOWNLOADS).enumerate() {
        let (from, cells) = downloads[index.min(downloads.len() - 1)];
        table.row(&format!("2^{bits}"), cells.map(|cell| cell.scaled(from, bits)), published);
    }
    Ok(())
}

fn online() -> Result<()> {
    let table = links_table("table 5: online phase, on stored material", "KiB");
    for Published { protocol, online, .. } in PUBLISHED {
        let rig = small(protocol)?;
        for (items, published) in [ITEMS, 256, 1].into_iter().zip(online) {
            let query = |link| rig.base(None, items).and_then(|_| rig.query(link, items));
            table.row(
                &format!("{protocol}, {items}"),
                cells(on_links(LINKS, query)?, KIB),
                published,
            );
        }
    }
    Ok(())
}

fn pipelined() -> Result<()> {
    let table = links_table("tables 3 and 5 added: base and online in one run, 1,024 items", "MiB");
    for Published { protocol, base, online: [online, ..], .. } in PUBLISHED {
        let rig = small(protocol)?;
        let units = [1.0, 1.0, KIB, KIB];
        let sum = |column: usize| base[column] + online[column] / units[column];
        let published = std::array::from_fn(|column| (sum(column) * 100.0).round() / 100.0);
        let runs = on_links(LINKS, |link| rig.query(link, ITEMS))?;
        table.row(&protocol.to_string(), cells(runs, MIB), published);
    }
    Ok(())
}

/// Whole processes, the server's start shared among the runs.
fn command_line() -> Result<()> {
    const RUNS: u32 = 10;
    let table = Table::new(
        "Base and online for 1,024 items through the command line, with TLS, CPU ms",
        ["protocol", "server", "client", "both", "both, with `--precompute` in a run before"],
    );
    for Published { protocol, .. } in PUBLISHED {
        let (scratch, name) = (Scratch::new()?, protocol.name());
        scratch.write_numbers("set", 0..ITEMS)?;
        scratch.write_numbers("mine", ITEMS / 2..ITEMS * 3 / 2)?;
        scratch.run(&format!("db build --db db --input set --protocol {name}"))?;
        let measure = |steps: &[&str]| {
            let (server, mut client) = (scratch.serve("server --db db")?, 0.0);
            for _ in 0..RUNS {
                for step in steps {
                    client += scratch.run(&format!("client {} {step}", server.address))?.cpu;
                }
                ensure!(scratch.stats("stats")?["matches"] == ITEMS / 2, "a wrong result");
            }
            Ok([server.stop()?.cpu, client].map(|cpu| cpu * 1e3 / f64::from(RUNS)))
        };
        let query = "--input mine --stats stats";
        let [server, client] = measure(&[query])?;
        let apart: f64 = measure(&[&format!("--precompute {ITEMS}"), query])?.iter().sum();
        let [server, client, both, apart] = [server, client, server + client, apart].map(figure);
        table.row([name, &server, &client, &both, &apart]);
    }
    Ok(())
}

/// The set's size does not matter to the base and online phases.
fn small(protocol: Protocol) -> Result<Rig> {
    Rig::new(protocol, 10, FPP_BITS)
}

fn links_table(title: &str, unit: &str) -> Comparison<5> {
    Comparison::new(
        &format!("Kales et al., {title}"),
        ["protocol", "Wi-Fi, s", "LTE, s", &format!("down, {unit}"), &format!("up, {unit}")],
    )
}

fn cells(([wifi, lte], run): ([Cell; 2], Run), unit: f64) -> [Cell; 4] {
    [wifi, lte, Cell::measured(run.down / unit), Cell::measured(run.up / unit)]
}
