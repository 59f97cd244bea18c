//! Uses the project the three ways that users get it, in debug builds. The git URL sees only what is
//! committed.

use std::{fs, process::Command};

use anyhow::Result;

use crate::shell::{self, cargo, root, target};

pub(crate) fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let by_path = ["--path".into(), root().join("crates/psi-cli").display().to_string()];
    let by_git = ["--git".into(), format!("file://{}", root().display()), "psi-cli".into()];
    for source in [&by_path[..], &by_git] {
        let mut install = cargo("install --debug --locked --force --root");
        shell::run(install.arg(scratch.path()).args(source).arg("--target-dir").arg(target()))?;
        shell::run(Command::new(scratch.path().join("bin/psi-cli")).args([
            "demo",
            "--server-items",
            "1000",
        ]))?;
    }

    let outside = scratch.path().join("outside");
    let in_outside = |arguments| {
        let mut command = cargo(arguments);
        command.current_dir(&outside).env("CARGO_TARGET_DIR", target());
        command
    };
    shell::run(cargo("new --vcs none").arg(&outside))?;
    shell::run(in_outside("add psi-service --path").arg(root().join("crates/psi-service")))?;
    shell::run(&mut in_outside("add tokio --features macros,rt-multi-thread"))?;
    fs::copy(root().join("examples/examples/embedded.rs"), outside.join("src/main.rs"))?;
    shell::run(&mut in_outside("run"))
}
