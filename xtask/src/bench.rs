//! Builds the benchmarks as users build the product, and installs what they run beside.

use std::{ffi::OsString, fs, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    bindings,
    shell::{self, cargo, root, target},
};

pub(crate) fn run(sections: &[String]) -> Result<()> {
    let mut benches = program("psi-benches")?;
    let with_bindings = sections.is_empty() || sections.iter().any(|name| name == "interfaces");
    match python(with_bindings) {
        Ok(python) => _ = benches.env("PSI_PEER_PYTHON", python),
        Err(error) => eprintln!("leaving out Python: {error:#}"),
    }
    match with_bindings.then(kotlin) {
        Some(Ok(classes)) => _ = benches.env("PSI_KOTLIN_TIMER", classes),
        Some(Err(error)) => eprintln!("leaving out Kotlin: {error:#}"),
        None => {}
    }
    shell::run(benches.args(sections))
}

/// A program of `psi-benches`, which knows where the CLI is.
pub(crate) fn program(name: &str) -> Result<Command> {
    shell::run(&mut cargo("build --release --package psi-cli --package psi-benches"))?;
    let mut program = Command::new(target().join("release").join(name));
    program.current_dir(root()).env("PSI_CLI", target().join("release/psi-cli"));
    Ok(program)
}

/// An interpreter that has the peers from PyPI.
fn python(with_bindings: bool) -> Result<PathBuf> {
    let environment = target().join("python-peers");
    shell::run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    let mut pip = Command::new(environment.join("bin/pip"));
    pip.current_dir(root()).args(["install", "-qr", "benches/peers/requirements.txt"]);
    shell::run(pip.args(with_bindings.then_some("crates/psi-mobile")))?;
    Ok(environment.join("bin/python"))
}

/// The class path of the Kotlin timer. JNA finds the library there too.
fn kotlin() -> Result<OsString> {
    shell::run(&mut cargo("build --release --package psi-mobile"))?;
    let (library, directory) = (bindings::library(&target().join("release")), target().join("jvm"));
    let generator = cargo("run --quiet --package uniffi-bindgen --");
    let timer = [root().join("benches/bindings/Timer.kt")];
    let classes = bindings::compile_kotlin(generator, &library, &timer, &directory)?;
    fs::copy(library, bindings::library(&directory.join("classes")))?;
    Ok(classes)
}
