//! Builds the benchmarks as users build the product, and installs what they run beside.

use std::{ffi::OsString, fs, process::Command};

use anyhow::Result;

use crate::{
    bindings,
    shell::{self, cargo, root, target},
};

pub(crate) fn run(sections: &[String]) -> Result<()> {
    let mut benches = program("psi-benches")?;
    // The peers have no builds for a later Python.
    let peers = python("python3.11", "python-peers", "-r benches/peers/requirements.txt");
    offer(&mut benches, "PSI_PEER_PYTHON", peers);
    if sections.is_empty() || sections.iter().any(|name| name == "interfaces") {
        let bindings = python("python3", "python-bindings", "crates/psi-mobile");
        offer(&mut benches, "PSI_BINDINGS_PYTHON", bindings);
        offer(&mut benches, "PSI_KOTLIN_TIMER", kotlin());
    }
    shell::run(benches.args(sections))
}

/// A program of `psi-benches`, which knows where the CLI is.
pub(crate) fn program(name: &str) -> Result<Command> {
    shell::run(&mut cargo("build --release --package psi-cli --package psi-benches"))?;
    let mut program = Command::new(target().join("release").join(name));
    program.current_dir(root()).env("PSI_CLI", target().join("release/psi-cli"));
    // `cargo run` has put the debug builds there, and JNA would load one.
    program.env_remove("LD_LIBRARY_PATH");
    Ok(program)
}

/// What cannot be installed is left out of the tables.
fn offer(benches: &mut Command, variable: &str, installed: Result<OsString>) {
    match installed {
        Ok(value) => _ = benches.env(variable, value),
        Err(error) => eprintln!("going on without {variable}: {error:#}"),
    }
}

/// The interpreter of a virtual environment that has these packages.
fn python(interpreter: &str, name: &str, packages: &str) -> Result<OsString> {
    let environment = target().join(name);
    shell::run(Command::new(interpreter).args(["-m", "venv"]).arg(&environment))?;
    let mut pip = Command::new(environment.join("bin/pip"));
    shell::run(pip.current_dir(root()).args(["install", "-q"]).args(packages.split(' ')))?;
    Ok(environment.join("bin/python").into())
}

/// The class path of the Kotlin timer. JNA finds the library there too.
fn kotlin() -> Result<OsString> {
    shell::run(&mut cargo("build --release --package psi-mobile"))?;
    let (library, directory) = (bindings::library(&target().join("release")), target().join("jvm"));
    let timer = [root().join("benches/bindings/Timer.kt")];
    let classes = bindings::compile_kotlin(bindings::generator(), &library, &timer, &directory)?;
    fs::copy(library, bindings::library(&directory.join("classes")))?;
    Ok(classes)
}
