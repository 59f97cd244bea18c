//! De Cristofaro and Tsudik, "Experimenting with Fast Private Set Intersection" (2012), table 3.

use anyhow::Result;
use psi_service::{Protocol, RsaBits};

use super::{
    cell::{Cell, Comparison},
    rig::{Rig, link},
};

const SET_BITS: u32 = 10;

pub(super) fn run() -> Result<()> {
    let table = Comparison::new(
        "De Cristofaro and Tsudik, table 3: 1,024 by 1,024 items with nothing precomputed but the \
         key, at 100 Mbit/s, beside their upper bounds",
        ["modulus", "elapsed s", "CPU s, both parties"],
    );
    let [shorter, longer] = [whole_run(RsaBits::Rsa2048)?, whole_run(RsaBits::Rsa3072)?];
    let quarter = shorter.map(|seconds| Cell::estimated(seconds / 4.0));
    table.row("1024 bits, which we refuse: a quarter of 2048", quarter, [1.0; 2]);
    table.row("2048 bits", shorter.map(Cell::measured), [2.0; 2]);
    table.row("3072 bits", longer.map(Cell::measured), [5.0; 2]);
    Ok(())
}

/// Elapsed and CPU seconds of setup, download and query, one after the other.
fn whole_run(bits: RsaBits) -> Result<[f64; 2]> {
    let (rig, lan) = (Rig::new(Protocol::Rsa(bits), SET_BITS, 40)?, Some(link(100.0, 100.0, 200)));
    let times = [rig.setup, rig.download(lan)?.time, rig.query(lan, 1 << SET_BITS)?.time];
    Ok([times.iter().map(|time| time.wall).sum(), times.iter().map(|time| time.cpu).sum()])
}
