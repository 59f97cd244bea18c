//! The project's tasks beyond `cargo build` and `cargo test`. Run them with `cargo xtask`.

mod android;
mod arm;
mod bench;
mod bindings;
mod fuzz;
mod install;
mod integration;
mod load;
mod server;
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
    /// Test the hand-written kernels for secret-dependent time
    Timing,
    /// Fuzz the decoders with libFuzzer, one target at a time
    Fuzz {
        /// The targets to run [default: all]
        targets: Vec<String>,
        /// For how long each
        #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
        seconds: u32,
    },
    /// Install the CLI by path and by git URL, build an outside crate on the library, and run each
    Install,
    /// Run the CLI against real Valkey, S3, nginx and Spark on loopback
    Integration {
        /// The checks to run [default: all]
        checks: Vec<String>,
        /// Use this build of the CLI
        #[arg(long, value_name = "FILE")]
        psi_cli: Option<std::path::PathBuf>,
    },
    /// Run a thousand clients against a server whose set keeps changing, and check every result
    Load {
        /// For how long
        #[arg(default_value_t = 120)]
        seconds: u64,
        /// The group that `dh` runs on
        #[arg(long, default_value = "ristretto255")]
        group: String,
    },
    /// Build the phone's library; with ANDROID_NDK_HOME, as a shared library too
    Android {
        /// Build only an unoptimised static library
        #[arg(long)]
        check: bool,
    },
    /// Run the cryptographic crates' tests and a client on ARM, under qemu
    Arm {
        /// Use this build of the CLI
        #[arg(long, value_name = "FILE")]
        psi_cli: Option<std::path::PathBuf>,
    },
    /// Run the Python tests and the Kotlin example against real servers
    Bindings {
        /// Use this build of the CLI
        #[arg(long, value_name = "FILE")]
        psi_cli: Option<std::path::PathBuf>,
        /// Take the library and uniffi-bindgen from this directory, and do without pip
        #[arg(long, value_name = "DIR")]
        built: Option<std::path::PathBuf>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Android { check } => android::run(check),
        Task::Arm { psi_cli } => arm::run(psi_cli.as_deref()),
        Task::Bindings { psi_cli, built } => bindings::run(psi_cli.as_deref(), built.as_deref()),
        Task::Bench { sections } => bench::run(&sections),
        Task::Load { seconds, group } => load::run(seconds, &group),
        Task::Timing => bench::run(&["timing".to_owned()]),
        Task::Fuzz { targets, seconds } => fuzz::run(seconds, &targets),
        Task::Install => install::run(),
        Task::Integration { checks, psi_cli } => integration::run(&checks, psi_cli.as_deref()),
    }
}
