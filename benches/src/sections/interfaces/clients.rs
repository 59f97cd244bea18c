//! The same query through each interface.

use std::{
    collections::HashMap,
    env, fs,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use psi_benches::{
    measure::{Time, once},
    process::{Scratch, number},
};
use psi_service::{Address, Client};
use tokio::runtime::Runtime;

use super::{Job, Lookup, Servers};

#[derive(Clone, Copy)]
pub(super) enum Interface {
    Library,
    Cli,
    Python,
    Kotlin,
}

/// What the client alone spent, and what it found.
pub(super) struct Outcome {
    pub(super) time: Time,
    pub(super) matches: usize,
}

pub(super) trait Asker {
    /// Queries the lines of a file. A cache that has been named before has the same client.
    fn ask(&mut self, file: &str, cache: &str) -> Result<Outcome>;
}

struct Library<'a> {
    scratch: &'a Scratch,
    addresses: Vec<Address>,
    clients: HashMap<String, Client>,
    runtime: Runtime,
}

struct Cli<'a> {
    scratch: &'a Scratch,
    servers: String,
}

/// A program of `benches/bindings`. It reads `FILE CACHE` and prints `ELAPSED CPU MATCHES`.
struct Timer {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Interface {
    pub(super) const ALL: [Self; 4] = [Self::Library, Self::Cli, Self::Python, Self::Kotlin];

    pub(super) fn name(self) -> &'static str {
        ["library", "command line", "Python", "Kotlin"][self as usize]
    }

    /// Gives none if the interface is not installed or does not offer the job.
    pub(super) fn start<'a>(
        self,
        job: &Job,
        servers: &'a Servers,
    ) -> Result<Option<Box<dyn Asker + 'a>>> {
        let (scratch, addresses) = (&servers.scratch, servers.addresses());
        let timer = match self {
            Self::Library => {
                let addresses = addresses.into_iter().map(str::parse).collect::<Result<_, _>>()?;
                let (clients, runtime) = (HashMap::new(), Runtime::new()?);
                return Ok(Some(Box::new(Library { scratch, addresses, clients, runtime })));
            }
            Self::Cli => {
                let flag = if job.lookup == Lookup::Pir { " --pir " } else { " --trusted-lookup " };
                return Ok(Some(Box::new(Cli { scratch, servers: addresses.join(flag) })));
            }
            _ if job.protocol.is_none() || job.lookup == Lookup::Trusted => None,
            Self::Python => scratch.python("PSI_BINDINGS_PYTHON", "bindings/timer.py"),
            Self::Kotlin => env::var_os("PSI_KOTLIN_TIMER").map(|classes| {
                let mut java = Command::new("java");
                java.current_dir(scratch.path("")).arg("-cp").arg(classes);
                java.args(["--enable-native-access=ALL-UNNAMED", "TimerKt"]);
                java
            }),
        };
        let Some(mut timer) = timer else { return Ok(None) };
        let mut process =
            timer.args(addresses).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(process.stdout.take().context("no pipe")?);
        Ok(Some(Box::new(Timer { process, output })))
    }
}

impl Asker for Library<'_> {
    fn ask(&mut self, file: &str, cache: &str) -> Result<Outcome> {
        let (contacts, region) = (fs::read_to_string(self.scratch.path(file))?, "GB".parse()?);
        let client = self.clients.entry(cache.to_owned()).or_insert_with(|| {
            let client = Client::new(self.addresses[0].clone()).region(region);
            match &self.addresses[1..] {
                [first, second] => client.pir(first.clone(), second.clone()),
                [trusted] => client.trusted_lookup(trusted.clone()),
                _ => client,
            }
            .cache_directory(self.scratch.path(cache))
        });
        let (found, time) = once(|| self.runtime.block_on(client.intersect(contacts.lines())));
        Ok(Outcome { time, matches: found?.matches.len() })
    }
}

impl Asker for Cli<'_> {
    fn ask(&mut self, file: &str, cache: &str) -> Result<Outcome> {
        let files = format!("--input {file} --cache {cache} --output found --stats stats");
        let cost = self.scratch.run(&format!("client {} --region GB {files}", self.servers))?;
        let matches = number(&self.scratch.stats("stats")?, "/matches")? as usize;
        Ok(Outcome { time: Time { wall: cost.wall, cpu: cost.cpu }, matches })
    }
}

impl Asker for Timer {
    fn ask(&mut self, file: &str, cache: &str) -> Result<Outcome> {
        writeln!(self.process.stdin.as_ref().context("no pipe")?, "{file} {cache}")?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        let [wall, cpu, matches] = Vec::from_iter(line.split_whitespace())[..] else {
            bail!("the timer failed");
        };
        let time = Time { wall: wall.parse()?, cpu: cpu.parse()? };
        Ok(Outcome { time, matches: matches.parse()? })
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.process.wait();
    }
}
