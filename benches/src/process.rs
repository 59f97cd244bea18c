//! The CLI and the peers as whole processes, with what each cost.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Write},
    ops::Range,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use wait4::Wait4;

use crate::inputs::phone_number;

/// A scratch directory for the processes of one measurement. It is removed when dropped.
#[derive(Debug)]
pub struct Scratch(TempDir);

/// What a process cost from start to exit.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Elapsed seconds.
    pub wall: f64,
    /// Processor seconds, the kernel's included.
    pub cpu: f64,
    /// Peak resident megabytes.
    pub memory: f64,
}

/// A running server. It is killed when dropped.
#[derive(Debug)]
pub struct Served {
    /// What it printed.
    pub address: String,
    child: Option<Child>,
    start: Instant,
}

impl Scratch {
    /// An empty directory.
    pub fn new() -> Result<Self> {
        Ok(Self(TempDir::new()?))
    }

    /// A file in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file of one item a line.
    pub fn write(&self, name: &str, items: impl IntoIterator<Item = String>) -> Result<()> {
        write_lines(File::create(self.path(name))?, items)
    }

    /// Writes the phone numbers with these indices.
    pub fn write_numbers(&self, name: &str, indices: Range<u64>) -> Result<()> {
        self.write(name, indices.map(phone_number))
    }

    /// What `--stats` wrote.
    pub fn stats(&self, name: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&fs::read(self.path(name))?)?)
    }

    /// The CLI with these arguments, which are separated by spaces.
    pub fn cli(&self, arguments: &str) -> Result<Command> {
        let program = env::var_os("PSI_CLI").context("run this through `cargo xtask bench`")?;
        let mut command = self.command(program);
        command.args(arguments.split_whitespace()).arg("--quiet");
        Ok(command)
    }

    /// A script of `benches/peers`, if the Python peers are installed.
    pub fn peer(&self, script: &str) -> Option<Command> {
        self.python("PSI_PEER_PYTHON", &format!("peers/{script}"))
    }

    /// A script under `benches`, if the environment variable names an interpreter for it.
    pub fn python(&self, variable: &str, script: &str) -> Option<Command> {
        let mut command = self.command(env::var_os(variable)?);
        command.arg(format!("{}/{script}", env!("CARGO_MANIFEST_DIR")));
        Some(command)
    }

    /// Runs the CLI to its end.
    pub fn run(&self, arguments: &str) -> Result<Cost> {
        run(self.cli(arguments)?.stdout(Stdio::null()))
    }

    /// Runs the CLI with these phone numbers on its standard input, so that they need no disk.
    pub fn run_on_numbers(&self, arguments: &str, indices: Range<u64>) -> Result<Cost> {
        let (start, mut child) =
            (Instant::now(), self.cli(arguments)?.stdin(Stdio::piped()).spawn()?);
        write_lines(child.stdin.take().context("no pipe")?, indices.map(phone_number))?;
        finish(child, start)
    }

    /// Starts a command that serves, on a free port and with no budget to speak of.
    pub fn serve(&self, arguments: &str) -> Result<Served> {
        let mut command =
            self.cli(&format!("{arguments} --listen 127.0.0.1:0 --budget 4000000000"))?;
        let (start, mut child) = (Instant::now(), command.stdout(Stdio::piped()).spawn()?);
        let line = BufReader::new(child.stdout.take().context("no pipe")?).lines().next();
        Ok(Served { address: line.context("the server failed")??, child: Some(child), start })
    }

    fn command(&self, program: OsString) -> Command {
        // A child's peak memory starts at its parent's, which this resets on Linux.
        _ = fs::write("/proc/self/clear_refs", "5");
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        command.env("XDG_CACHE_HOME", self.path("cache")).env("XDG_STATE_HOME", self.path("state"));
        command
    }
}

impl Served {
    /// Its processor seconds so far, to a hundredth.
    pub fn cpu(&self) -> Result<f64> {
        let stat = self.proc_file("stat")?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        fields.skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
    }

    /// Its bytes of memory now: `Rss` counts shared pages whole, and `Pss` its share of them.
    pub fn memory(&self, field: &str) -> Result<f64> {
        let report = self.proc_file("smaps_rollup")?;
        let mut words = report.split_whitespace().skip_while(|word| *word != format!("{field}:"));
        Ok(words.nth(1).context("no such field")?.parse::<f64>()? * 1024.0)
    }

    /// One of the files in which Linux describes it.
    pub fn proc_file(&self, name: &str) -> Result<String> {
        let id = self.child.as_ref().context("already stopped")?.id();
        Ok(fs::read_to_string(format!("/proc/{id}/{name}"))?)
    }

    /// Ends the server, and gives what its whole life cost.
    pub fn stop(mut self) -> Result<Cost> {
        let mut child = self.child.take().context("already stopped")?;
        child.kill()?;
        Ok(reap(child, self.start)?.0)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    finish(command.spawn()?, start)
}

/// The JSON that a command prints.
pub fn report(command: &mut Command) -> Result<serde_json::Value> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The number at a JSON pointer.
pub fn number(json: &serde_json::Value, pointer: &str) -> Result<f64> {
    json.pointer(pointer).and_then(|value| value.as_f64()).with_context(|| format!("no {pointer}"))
}

/// The median of several runs' elapsed seconds.
pub fn median_wall(runs: usize, mut run: impl FnMut() -> Result<Cost>) -> Result<f64> {
    let mut times = (0..runs).map(|_| run().map(|cost| cost.wall)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

fn finish(child: Child, start: Instant) -> Result<Cost> {
    let (cost, succeeded) = reap(child, start)?;
    ensure!(succeeded, "a measured process failed");
    Ok(cost)
}

fn reap(child: Child, start: Instant) -> Result<(Cost, bool)> {
    let ended = child.wait4()?;
    let cpu = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    let memory = ended.rusage.maxrss as f64 / 1e6;
    Ok((Cost { wall: start.elapsed().as_secs_f64(), cpu, memory }, ended.status.success()))
}

fn write_lines(output: impl Write, items: impl IntoIterator<Item = String>) -> Result<()> {
    let mut output = BufWriter::with_capacity(1 << 16, output);
    items.into_iter().try_for_each(|item| writeln!(output, "{item}"))?;
    Ok(output.flush()?)
}
