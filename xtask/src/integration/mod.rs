//! Runs the CLI against the real systems that it works with, all on loopback.
//!
//! Their programs must be on `PATH`; `.ci/run` installs them.

mod mirror;
mod spark;
mod valkey;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, target};

/// Takes the CLI's path.
type Check = fn(&Path) -> Result<()>;

const CHECKS: &[(&str, Check)] =
    &[("mirror", mirror::run), ("spark", spark::run), ("valkey", valkey::run)];

pub(crate) fn run(wanted: &[String], psi_cli: Option<&Path>) -> Result<()> {
    for name in wanted {
        ensure!(CHECKS.iter().any(|(known, _)| known == name), "there is no check {name:?}");
    }
    let built = target().join("debug/psi-cli");
    if psi_cli.is_none() {
        shell::run(&mut cargo("build --package psi-cli"))?;
    }
    let psi_cli = psi_cli.unwrap_or(&built).canonicalize()?;
    for (name, check) in CHECKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            check(&psi_cli).with_context(|| format!("the check {name} failed"))?;
            println!("{name}: passed");
        }
    }
    Ok(())
}
