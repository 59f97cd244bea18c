//! Runs ARM builds under qemu: the cryptographic crates' tests, and a client against this
//! machine's server.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{
    server::Cli,
    shell::{self, cross_cargo, cross_target},
};

const TRIPLE: &str = "aarch64-unknown-linux-gnu";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a72";

/// One selection for the tests and the client, so that they share every build.
const PACKAGES: &str = "--no-default-features -p psi-block -p psi-group -p psi-ot -p psi-garble \
                        -p psi-oprf -p psi-pir -p psi-ole -p psi-mobile";

/// The tests spend little time in these, and the optimiser would spend much.
const UNOPTIMISED: [&str; 3] = ["psi-records", "regex-automata", "ring"];

/// Tests that are slow under qemu and reach no ARM code of ours.
const SKIPPED: [&str; 5] = ["with_probability", "modp::", "modular::", "p256::", "rsa::"];

const BACKENDS: [&str; 3] = ["ristretto255: neon", "gls254: pmull", "aes: armv8-aes"];

const PROTOCOLS: [&str; 11] = [
    "dh",
    "dh --verifiable",
    "dh --group p256",
    "dh --group gls254",
    "dh --group modp2048",
    "commutative-dh",
    "rsa",
    "nr",
    "gc-aes",
    "gc-lowmc",
    "ole",
];

pub(crate) fn run(psi_cli: Option<&Path>) -> Result<()> {
    shell::run(&mut arm_cargo("build", "--examples"))?;
    check_backends()?;
    check_protocols(&Cli::new(psi_cli)?)?;
    let skip = SKIPPED.iter().flat_map(|name| ["--skip", name]);
    shell::run(arm_cargo("test", "--lib --no-fail-fast").arg("--").args(skip))
}

fn check_backends() -> Result<()> {
    let chosen = shell::output(client().arg("backends").env_remove("PSI_BACKEND"))?;
    print!("{chosen}");
    for backend in BACKENDS {
        ensure!(chosen.lines().any(|line| line == backend), "expected {backend}");
    }
    let limited = shell::output(client().arg("backends").env("PSI_BACKEND", "portable"))?;
    ensure!(limited.lines().all(|line| line.ends_with("portable")), "not portable:\n{limited}");
    Ok(())
}

fn check_protocols(cli: &Cli) -> Result<()> {
    let multiples = |of| (0..60).step_by(of).map(|n| format!("item {n}\n")).collect::<String>();
    fs::write(cli.scratch().join("theirs"), multiples(2))?;
    fs::write(cli.scratch().join("mine"), multiples(3))?;
    for protocol in PROTOCOLS {
        let server = cli.serve(&format!("server --input theirs --protocol {protocol}"))?;
        let mine = File::open(cli.scratch().join("mine"))?;
        let found = shell::output(client().env("PSI_ADDRESS", &server.address).stdin(mine))?;
        ensure!(found == multiples(6), "with {protocol}, the ARM client found:\n{found}");
        println!("{protocol}: passed");
    }
    Ok(())
}

fn arm_cargo(action: &str, targets: &str) -> Command {
    let mut command = cross_cargo(&format!("{action} --target {TRIPLE} {PACKAGES} {targets}"));
    for package in UNOPTIMISED {
        command.arg("--config").arg(format!("profile.dev.package.{package}.opt-level=0"));
    }
    command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", QEMU);
    command
}

fn client() -> Command {
    let mut qemu = QEMU.split(' ');
    let mut command = Command::new(qemu.next().expect("a program's name"));
    command.args(qemu).arg(cross_target().join(TRIPLE).join("debug/examples/query"));
    command
}
