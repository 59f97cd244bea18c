//! The two charts of the documentation. Paths are relative to the repository's root.

use std::fs;

use anyhow::{Context, Result};
use psi_benches::table::{Table, figure};
use psi_service::{Cipher, GroupName, Protocol, RsaBits};

use super::{
    bars::{Bar, Panel, Scale, draw},
    rig::Rig,
};

const TABLES: &str = "docs/benchmarks.md";
const QUERY: u64 = 1024;

/// Measures the protocols, prints their table and draws `docs/protocols.svg`.
pub(crate) fn protocols() -> Result<()> {
    let dh = |group| Protocol::Dh { group, verifiable: false };
    // Each set is large enough to hide the fixed costs.
    let contestants = [
        (Protocol::default(), 15),
        (dh(GroupName::Gls254), 16),
        (dh(GroupName::P256), 14),
        (dh(GroupName::Modp3072), 8),
        (Protocol::Rsa(RsaBits::Rsa3072), 8),
        (Protocol::Nr(GroupName::Ristretto255), 16),
        (Protocol::Gc(Cipher::LOWMC), 20),
        (Protocol::Gc(Cipher::Aes), 20),
    ];
    let titles = [
        "Setup, CPU µs a server item",
        "Query, CPU µs a client item",
        "Query, bytes a client item",
    ];
    let table = Table::new(
        "The protocols side by side, in one process, 1,024 client items with nothing precomputed",
        ["protocol", titles[0], titles[1], titles[2]],
    );
    let mut panels = titles.map(|title| Panel { title, bars: Vec::new() });
    for (protocol, bits) in contestants {
        let (rig, name) = (Rig::new(protocol, bits, 40)?, protocol.to_string());
        let query = rig.query(None, QUERY)?;
        let values = [
            rig.setup.cpu * 1e6 / f64::from(rig.bits).exp2(),
            query.time.cpu * 1e6 / QUERY as f64,
            query.bytes() / QUERY as f64,
        ];
        let [setup, cpu, bytes] = values.map(figure);
        table.row([&name, &setup, &cpu, &bytes]);
        for (panel, value) in panels.iter_mut().zip(values) {
            let marked = protocol == Protocol::default();
            panel.bars.push(Bar { name: name.clone(), value, marked });
        }
    }
    let note = format!(
        "Shorter is better; logarithmic scales. A query is 1,024 items, both parties, nothing \
         precomputed. The default is blue, and ran on {}.",
        GroupName::default().backend()
    );
    draw("docs/protocols.svg", &panels, Scale::Logarithmic, &note)
}

/// Draws `docs/peers.svg` from the tables that the sections `job` and `lists` print.
pub(crate) fn peers() -> Result<()> {
    let document = fs::read_to_string(TABLES).with_context(|| format!("cannot read {TABLES}"))?;
    let job = table(&document, "The main job through the command line")?;
    let step = |name: &str| {
        let row = job.iter().find(|row| row[0].starts_with(name));
        let row = row.with_context(|| format!("{TABLES} has no row {name:?}"))?;
        let columns = [("ours, dh", 1), ("voprf", 2), ("OpenMined PSI", 4)];
        columns.into_iter().map(|(name, column)| bar(name, row, column)).collect::<Result<_>>()
    };
    let lists = table(&document, "Two lists of 2^20 email addresses")?;
    let lists = lists.iter().map(|row| match row[0].starts_with("SecretFlow") {
        true => bar(row[0], row, 1),
        false => bar(&format!("ours, {}", row[0]), row, 1),
    });
    let mut lists: Vec<Bar> = lists.collect::<Result<_>>()?;
    lists.sort_by(|one, other| one.value.total_cmp(&other.value));

    let panels = [
        Panel { title: "Setup, CPU µs a server item", bars: step("setup")? },
        Panel { title: "Query, CPU µs a client item", bars: step("online, both parties, 1,024")? },
        Panel { title: "Two lists of 2^20, elapsed s", bars: lists },
    ];
    let note =
        "Shorter is better. Ours are whole processes with TLS; the peers' start-up is left out.";
    draw("docs/peers.svg", &panels, Scale::Linear, note)
}

/// The cells of the first table after this text, without its header.
fn table<'a>(document: &'a str, title: &str) -> Result<Vec<Vec<&'a str>>> {
    let (_, rest) =
        document.split_once(title).with_context(|| format!("{TABLES} lacks {title:?}"))?;
    let is_row = |line: &&str| line.starts_with('|');
    let rows = rest.lines().skip_while(|line| !is_row(line)).take_while(is_row).skip(2);
    Ok(rows.map(|row| row.trim_matches('|').split('|').map(str::trim).collect()).collect())
}

fn bar(name: &str, row: &[&str], column: usize) -> Result<Bar> {
    let value = row.get(column).and_then(|cell| cell.parse().ok());
    let value = value.with_context(|| format!("{TABLES} has no figure for {name}"))?;
    Ok(Bar { name: name.to_owned(), value, marked: name.starts_with("ours") })
}
