//! Builds the CLI and the load generator as users build the product, and runs one on the other.

use std::process::Command;

use anyhow::Result;

use crate::shell::{self, cargo, target};

pub(crate) fn run(seconds: u64) -> Result<()> {
    shell::run(&mut cargo("build --release --package psi-cli"))?;
    let generator = "--package psi-benches --bin load --no-default-features --features load";
    shell::run(&mut cargo(&format!("build --release {generator}")))?;
    let mut load = Command::new(target().join("release/load"));
    shell::run(load.arg(seconds.to_string()).env("PSI_CLI", target().join("release/psi-cli")))
}
