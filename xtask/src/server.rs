//! Servers on loopback for a task's checks.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, target};

/// The CLI, at work in a scratch directory.
pub(crate) struct Cli {
    program: PathBuf,
    scratch: tempfile::TempDir,
}

/// A listening process. It ends when this is dropped.
pub(crate) struct Server {
    pub(crate) address: String,
    process: Child,
}

impl Cli {
    /// Builds the CLI unless one is given.
    pub(crate) fn new(given: Option<&Path>) -> Result<Self> {
        if given.is_none() {
            shell::run(&mut cargo("build --package psi-cli"))?;
        }
        let program = given.unwrap_or(&target().join("debug/psi-cli")).canonicalize()?;
        Ok(Self { program, scratch: tempfile::tempdir()? })
    }

    pub(crate) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The CLI with these arguments, which are separated by spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(self.scratch()).arg("--quiet").args(arguments.split(' '));
        command.env("XDG_STATE_HOME", self.scratch()).env("XDG_CACHE_HOME", self.scratch());
        command
    }

    /// Starts a command that listens, and waits for its address.
    pub(crate) fn serve(&self, arguments: &str) -> Result<Server> {
        let mut command = self.command(arguments);
        let mut process =
            command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn()?;
        let output = process.stdout.take().context("the server has no output")?;
        let mut server = Server { address: String::new(), process };
        server.address = BufReader::new(output).lines().next().transpose()?.unwrap_or_default();
        ensure!(!server.address.is_empty(), "psi-cli {arguments} printed no address");
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
