//! Resende and Aranha, "Faster Unbalanced Private Set Intersection" (2018), tables 1, 2 and 4:
//! the rows of their optimised protocol, beside `dh` on their curve.

use anyhow::Result;
use psi_benches::{inputs::capped_bits, measure::once};
use psi_filter::{Filter, Params};
use psi_service::{Cipher, FilterKind, GroupName, Protocol};
use psi_transport::link::Shape;
use rayon::prelude::*;

use super::{
    cell::{Cell, Comparison, MIB},
    rig::{Rig, link, on_links},
};

const DH: Protocol = Protocol::Dh { group: GroupName::Gls254, verifiable: false };
/// The paper's filter errs once in 2^13.4.
const FPP_BITS: u8 = 14;
const LINKS: [Shape; 4] = [
    link(10_000.0, 10_000.0, 200),
    link(100.0, 100.0, 80_000),
    link(10.0, 10.0, 80_000),
    link(1.0, 1.0, 80_000),
];
const SET_BITS: [u32; 3] = [16, 20, 24];

/// MiB, then seconds on each link.
type Row<T> = [T; 5];

/// Table 1 for each of [`SET_BITS`]: the seconds of preprocessing, and the download.
const SETUP: [(f64, Row<f64>); 3] = [
    (1.3, [0.19, 0.0, 0.01, 0.19, 1.56]),
    (20.78, [3.0, 0.0, 0.6, 2.55, 25.63]),
    (333.62, [48.0, 0.06, 4.82, 40.71, 403.68]),
];

/// Table 2: the client's size, and a row for each of [`SET_BITS`].
const UNBALANCED: [(u64, [Row<f64>; 3]); 2] = [
    (
        5535,
        [
            [0.34, 0.33, 0.82, 0.99, 3.93],
            [0.34, 0.34, 0.83, 1.0, 3.97],
            [0.34, 0.54, 1.04, 1.21, 4.31],
        ],
    ),
    (
        11_041,
        [
            [0.67, 0.66, 1.29, 1.64, 7.57],
            [0.67, 0.67, 1.31, 1.65, 7.59],
            [0.67, 0.87, 1.52, 1.86, 7.81],
        ],
    ),
];

/// Table 4. Like table 2, it leaves out setup.
const BALANCED: [(u32, Row<f64>); 4] = [
    (8, [0.02, 0.02, 0.25, 0.25, 0.26]),
    (12, [0.25, 0.24, 0.72, 0.8, 2.51]),
    (16, [4.0, 3.87, 5.24, 7.81, 38.68]),
    (20, [64.0, 62.0, 68.77, 116.41, 600.66]),
];

pub(super) fn run() -> Result<()> {
    let rigs = [Rig::new(DH, SET_BITS[0], FPP_BITS)?, Rig::new(DH, SET_BITS[1], FPP_BITS)?];
    setup(&rigs)?;
    unbalanced(&rigs)?;

    let table = links_table("table 4: online phase for two sets of one size", "each set");
    for (bits, published) in BALANCED {
        let row = match rigs.iter().find(|rig| rig.bits == capped_bits(bits)) {
            Some(rig) => query(rig, 1 << rig.bits)?,
            None => query(&Rig::new(DH, bits, FPP_BITS)?, 1 << capped_bits(bits))?,
        };
        let row = row.map(|cell| cell.scaled(capped_bits(bits), bits));
        table.row(&format!("2^{bits}"), row, published);
    }
    Ok(())
}

fn setup([small, large]: &[Rig; 2]) -> Result<()> {
    let table = Comparison::new(
        "Resende and Aranha, table 1: setup at an error rate of 2^-14. The filter of 2^24 is that of gc-aes",
        [
            "set",
            "server, CPU s",
            "MiB",
            "10 Gbit/s, s",
            "100 Mbit/s, s",
            "10 Mbit/s, s",
            "1 Mbit/s, s",
        ],
    );
    let stand_in = Rig::new(Protocol::Gc(Cipher::Aes), SET_BITS[2], FPP_BITS)?;
    let rigs = [(small, small), (large, large), (large, &stand_in)];
    for ((bits, (built, served)), (cpu, download)) in SET_BITS.into_iter().zip(rigs).zip(SETUP) {
        let (seconds, run) = on_links(LINKS, |link| served.download(link))?;
        let ours = row(run.bytes(), seconds).map(|cell| cell.scaled(served.bits, bits));
        let setup = Cell::measured(built.setup.cpu).scaled(built.bits, bits);
        table.row::<6>(&format!("2^{bits}"), prepend(setup, ours), prepend(cpu, download));
    }
    Ok(())
}

fn unbalanced([small, large]: &[Rig; 2]) -> Result<()> {
    let table = links_table(
        "table 2: online phase. For 2^24, lookups among random digests are added to the run on 2^20",
        "sets",
    );
    let mut digests: Vec<u128> =
        (0..1 << capped_bits(SET_BITS[2])).map(|_| rand::random()).collect();
    digests.par_sort_unstable();
    let (params, filter) = Params::fit(FilterKind::default(), FPP_BITS, &digests)?;
    for (items, published) in UNBALANCED {
        let probes: Vec<u128> = (0..items).map(|_| rand::random()).collect();
        let mut found = vec![false; probes.len()];
        let (looked, lookups) = once(|| params.contains(&filter[..], &[], &probes, &mut found));
        looked?;
        let (first, second) = (query(small, items)?, query(large, items)?);
        let mut third = second.map(|cell| cell + Cell::estimated(lookups.wall));
        third[0] = second[0];

        let rows = [(small.bits, first), (large.bits, second), (SET_BITS[2], third)];
        for ((bits, ours), published) in rows.into_iter().zip(published) {
            table.row(&format!("2^{bits} by {items}"), ours, published);
        }
    }
    Ok(())
}

fn query(rig: &Rig, items: u64) -> Result<Row<Cell>> {
    let (seconds, run) = on_links(LINKS, |link| rig.query(link, items))?;
    Ok(row(run.bytes(), seconds))
}

fn row(bytes: f64, seconds: [Cell; 4]) -> Row<Cell> {
    prepend(Cell::measured(bytes / MIB), seconds)
}

fn prepend<T: Copy, const N: usize, const M: usize>(first: T, rest: [T; N]) -> [T; M] {
    const { assert!(M == N + 1) };
    std::array::from_fn(|index| index.checked_sub(1).map_or(first, |index| rest[index]))
}

fn links_table(title: &str, sets: &str) -> Comparison<6> {
    Comparison::new(
        &format!("Resende and Aranha, {title}"),
        [sets, "MiB", "10 Gbit/s, s", "100 Mbit/s, s", "10 Mbit/s, s", "1 Mbit/s, s"],
    )
}
