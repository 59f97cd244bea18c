//! Builds the benchmarks as users build the product, and installs the peers that come from PyPI.

use std::process::Command;

use anyhow::Result;

use crate::shell::{self, cargo, root, target};

pub(crate) fn run(sections: &[String]) -> Result<()> {
    shell::run(&mut cargo("build --release --package psi-cli"))?;
    shell::run(&mut cargo("build --release --package psi-benches"))?;
    let mut benches = Command::new(target().join("release/psi-benches"));
    benches.current_dir(root()).args(sections).env("PSI_CLI", target().join("release/psi-cli"));

    let peers = target().join("python-peers");
    let installed =
        shell::run(Command::new("python3").args(["-m", "venv"]).arg(&peers)).and_then(|()| {
            let mut pip = Command::new(peers.join("bin/pip"));
            shell::run(
                pip.args(["install", "-qr"]).arg(root().join("benches/peers/requirements.txt")),
            )
        });
    match installed {
        Ok(()) => _ = benches.env("PSI_PEER_PYTHON", peers.join("bin/python")),
        Err(error) => eprintln!("leaving out the Python peers: {error:#}"),
    }
    shell::run(&mut benches)
}
