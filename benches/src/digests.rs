//! Grows a database by random digests, for sizes whose real setup would take hours.

use std::{env, path::Path, process::Command};

use anyhow::Result;
use psi_store::Store;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::process::{self, Cost};

/// The first argument that makes this program call [`add_here`].
pub const COMMAND: &str = "--add-digests";

/// Works in a process of its own: a child's peak memory starts at its parent's.
pub fn add(database: &Path, digests: u64) -> Result<Cost> {
    let mut command = Command::new(env::current_exe()?);
    process::run(command.arg(COMMAND).arg(database).arg(digests.to_string()))
}

/// What that process does.
pub fn add_here(database: &Path, digests: u64) -> Result<()> {
    let (writer, mut rng) = (Store::open(database).writer()?, SmallRng::seed_from_u64(1));
    let mut rows = writer.sorter(0);
    (0..digests).try_for_each(|line| rows.push(rng.random(), &[], line))?;
    writer.add(&rows.finish()?)?;
    Ok(())
}
