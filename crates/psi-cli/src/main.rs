//! Private set intersection on the command line: flags, progress, messages and exit codes.

mod args;
mod commands;
mod console;
mod failure;
mod output;
mod source;

use std::{num::NonZero, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{args::Cli, console::Console, failure::Usage};

fn main() -> ExitCode {
    run(Cli::parse()).map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}

fn run(cli: Cli) -> Result<()> {
    psi_cpu::ceiling().map_err(|unknown| Usage(unknown.to_string()))?;
    let threads = cli.threads.map_or(0, NonZero::get);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .context("cannot start threads")?;

    // The runtime only moves bytes. One thread is enough for that, except in a server.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    if cli.command.serves() {
        runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(rayon::current_num_threads());
    }
    let runtime = runtime.enable_all().build().context("cannot start the runtime")?;
    let result = runtime.block_on(commands::run(cli.command, Console::new(cli.quiet)));
    // A thread may still be waiting for standard input.
    runtime.shutdown_background();
    result
}
