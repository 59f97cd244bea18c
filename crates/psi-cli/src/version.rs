//! `psi-cli --version --verbose`.

use std::{
    env,
    io::{self, Write},
};

use anyhow::Result;
use clap::error::ErrorKind;

use crate::failure::Usage;

/// The parser stops at `--version`, before it has seen what follows.
pub(crate) fn is_verbose(stop: &clap::Error) -> bool {
    stop.kind() == ErrorKind::DisplayVersion && env::args_os().any(|flag| flag == "--verbose")
}

pub(crate) fn print(version: &clap::Error) -> Result<()> {
    psi_cpu::ceiling().map_err(|unknown| Usage(unknown.to_string()))?;
    let mut out = io::stdout();
    write!(out, "{version}")?;
    for (arithmetic, backend) in psi_service::backends() {
        writeln!(out, "{arithmetic}: {backend}")?;
    }
    Ok(())
}
