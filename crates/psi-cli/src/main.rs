//! Private set intersection on the command line: flags, progress, messages and exit codes.

mod args;
mod commands;
mod console;
mod failure;
mod output;
mod source;
mod version;

use std::{num::NonZero, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{args::Cli, console::Console, failure::Usage};

/// glibc gives each batch's megabytes back to the kernel and faults them in again, which costs more
/// than garbling them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let result = match Cli::try_parse() {
        Ok(cli) => run(cli),
        Err(stop) if version::is_verbose(&stop) => version::print(&stop),
        Err(stop) => stop.exit(),
    };
    result.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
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
