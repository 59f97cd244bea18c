//! The project's tasks beyond `cargo build` and `cargo test`. Run them with `cargo xtask`.

mod bench;
mod install;
mod shell;

use clap::Parser;

/// Benchmarks, integration runs and cross builds.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run ours beside the peers and print the tables of docs/benchmarks.md
    Bench {
        /// The sections to run [default: all]
        sections: Vec<String>,
    },
    /// Install the CLI by path and by git URL, build an outside crate on the library, and run each
    Install,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench { sections } => bench::run(&sections),
        Task::Install => install::run(),
    }
}
