//! The crate as its callers meet it.

#[cfg(all(feature = "xlsx", feature = "parquet"))]
mod binary;
#[cfg(feature = "files")]
mod choosing;
#[cfg(feature = "files")]
mod harness;
mod kinds;
#[cfg(feature = "files")]
mod limits;
mod phone;
#[cfg(feature = "files")]
mod reading;
#[cfg(feature = "files")]
mod writing;

use proptest::test_runner::{Config, RngSeed};
use psi_records::{Canonicalizer, Kind, Unusable};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The canonical form of a value; `region` may be empty.
fn canonical(kind: Kind, region: &str, value: &str) -> Result<String, Unusable> {
    let mut item = Vec::new();
    Canonicalizer::new(kind, region.parse().ok()).append(value.as_bytes(), &mut item)?;
    Ok(String::from_utf8_lossy(&item).into())
}
