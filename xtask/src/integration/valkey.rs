//! Two replicas behind one address share their state in Valkey, and lose parts under load.

use std::{
    fs, io,
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::{
    server::{Cli, Server},
    shell,
};

const PASSWORD: &str = "kept-out-of-logs";
/// Every query has this many items, of which the first two match.
const ITEMS: usize = 8;
const MATCHES: &str = "item-0\nitem-1\n";
/// The queries that a budget pays for under load, and those that are precomputed for.
const QUERIES: usize = 24;
const STORED: usize = 16;

const NO_STATE: &str = "cannot reach the store that holds its budgets";
const NO_BUDGET: &str = "over the server's daily budget";

/// Valkey, set up as docs/operations.md asks. It is killed when this is dropped.
struct Valkey {
    port: u16,
    process: Child,
}

/// What a client's run came to: whether it used stored slots alone, or its error.
type Outcome = Result<bool, String>;

pub(super) fn run(psi_cli: &Path) -> Result<()> {
    let cli = Cli::new(Some(psi_cli))?;
    let lines = |numbers: &mut dyn Iterator<Item = usize>| -> String {
        numbers.map(|number| format!("item-{number}\n")).collect()
    };
    fs::write(cli.scratch().join("set"), lines(&mut (0..2).chain(100..200)))?;
    fs::write(cli.scratch().join("mine"), lines(&mut (0..ITEMS)))?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut valkey = Valkey::start(cli.scratch(), port)?;
    data_limit_is_shared(&cli, &valkey)?;

    shell::run(&mut cli.command("db build --db db --input set --protocol nr"))?;
    let [doomed, lasting] = [valkey.replica(&cli, "db")?, valkey.replica(&cli, "db")?];
    let address = balance([&doomed, &lasting])?;
    let token =
        |name: &str, queries: usize| {
            let budget = queries * ITEMS;
            output(&mut cli.command(&format!(
                "token create {name} --db db --budget {budget} --address {address}"
            )))
        };

    let first = token("first", QUERIES)?;
    let outcomes = load(&cli, &first, "first", || {
        drop(doomed);
        Ok(())
    })?;
    let clear = ["try again", "TLS handshake failed"];
    judge("a replica was killed", &outcomes, &clear, STORED)?;

    let second = token("second", QUERIES)?;
    let outcomes = load(&cli, &second, "second", || {
        valkey.stop()?;
        let refused = query(&cli, &second, "none");
        ensure!(refused.as_ref().is_err_and(|error| error.contains(NO_STATE)), "{refused:?}");
        Valkey::start(cli.scratch(), port).map(|again| valkey = again)
    })?;
    judge("Valkey was killed", &outcomes, &[NO_STATE], STORED - 1)?;

    // Both counters agree in these cases, but nothing could show that none was lost.
    let third = token("third", 100)?;
    for event in ["restart", "failover"] {
        precompute(&cli, &third, event, 2)?;
        ensure!(query(&cli, &third, event) == Ok(true), "a pool was not used");
        if event == "restart" {
            valkey.stop()?;
            valkey = Valkey::start(cli.scratch(), port)?;
        } else {
            valkey.ask("DEBUG CHANGE-REPL-ID")?;
        }
        wait_until("the replica answers", || query(&cli, &third, "none").is_ok())?;
        ensure!(query(&cli, &third, event) == Ok(false), "a pool survived a {event}");
    }

    shell::run(Command::new("cp").args(["-a", "db", "copy"]).current_dir(cli.scratch()))?;
    let copy = valkey.replica(&cli, "copy")?;
    let at_copy = third.replace(endpoint(&third)?, endpoint(&copy.address)?);
    ensure!(query(&cli, &at_copy, "none").is_ok(), "a copy of the database lacks its tokens");
    shell::run(&mut cli.command("token revoke third --db db"))?;
    wait_until("a revocation reaches a replica with its own copy", || {
        query(&cli, &at_copy, "none").is_err_and(|error| error.contains("not accept this token"))
    })
}

fn data_limit_is_shared(cli: &Cli, valkey: &Valkey) -> Result<()> {
    shell::run(
        &mut cli.command("db build --db one --input set --protocol gc-lowmc --lowmc m1-r192"),
    )?;
    shell::run(Command::new("cp").args(["-a", "one", "two"]).current_dir(cli.scratch()))?;
    let [one, two] = [valkey.replica(cli, "one")?, valkey.replica(cli, "two")?];
    query(cli, &one.address, "none").map_err(anyhow::Error::msg)?;
    let counter = valkey.ask("KEYS psi:uses:*")?;
    // That leaves room for one query beside the set's 102 items.
    valkey.ask(&format!("INCRBY {counter} {}", (1 << 32) - 102 - 2 * ITEMS))?;
    query(cli, &two.address, "none").map_err(anyhow::Error::msg)?;
    let refused = query(cli, &one.address, "none");
    ensure!(refused.as_ref().is_err_and(|error| error.contains("data limit")), "{refused:?}");
    Ok(())
}

/// Runs clients on one pool until the budget is gone, and has `upset` happen early on.
fn load(
    cli: &Cli,
    address: &str,
    cache: &str,
    upset: impl FnOnce() -> Result<()>,
) -> Result<Vec<Outcome>> {
    precompute(cli, address, cache, STORED)?;
    let (runs, start) = (AtomicUsize::new(0), Instant::now());
    let client = || {
        let mut outcomes = Vec::new();
        while start.elapsed() < Duration::from_secs(60) {
            match query(cli, address, cache) {
                Err(error) if error.contains(NO_BUDGET) => return Ok(outcomes),
                outcome => outcomes.push(outcome),
            }
            runs.fetch_add(1, Relaxed);
        }
        anyhow::bail!("the budget never ran out; the last run gave {:?}", outcomes.last())
    };
    thread::scope(|scope| {
        let clients = [(); 4].map(|()| scope.spawn(client));
        wait_until("the load runs", || runs.load(Relaxed) >= 4)?;
        upset()?;
        let outcomes = clients.into_iter().map(|client| client.join().expect("it returns"));
        Ok(outcomes.collect::<Result<Vec<_>>>()?.concat())
    })
}

/// A failed run may have been charged, but no more runs succeed than were paid for.
fn judge(event: &str, outcomes: &[Outcome], clear: &[&str], most_stored: usize) -> Result<()> {
    let errors = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
    let (answered, failed) = (outcomes.len() - errors.len(), errors.len());
    let stored = outcomes.iter().filter(|outcome| **outcome == Ok(true)).count();
    println!(
        "{event}: {answered} of {QUERIES} runs answered, {stored} from the pool, {failed} failed"
    );
    for error in errors {
        ensure!(clear.iter().any(|words| error.contains(words)), "an unclear error: {error}");
    }
    ensure!(answered <= QUERIES && answered + failed >= QUERIES, "the budget was not kept");
    ensure!((1..=most_stored).contains(&stored), "the pool served {stored} runs");
    Ok(())
}

fn precompute(cli: &Cli, address: &str, cache: &str, queries: usize) -> Result<()> {
    let items = queries * ITEMS;
    shell::run(
        &mut cli.command(&format!("client {address} --cache cache-{cache} --precompute {items}")),
    )
}

fn query(cli: &Cli, address: &str, cache: &str) -> Outcome {
    let run = || {
        let stats = tempfile::NamedTempFile::new_in(cli.scratch())?.into_temp_path();
        let mut client =
            cli.command(&format!("client {address} --input mine --cache cache-{cache}"));
        let found = output(client.arg("--stats").arg(&stats))?;
        ensure!(found == MATCHES.trim(), "a wrong result");
        let stats: serde_json::Value = fs::read_to_string(&stats)?.parse()?;
        Ok(stats["phases"]["base"]["received"] == 0)
    };
    run().map_err(|error| error.to_string())
}

/// Starts a TCP balancer that takes the replicas in turn, and gives its address.
fn balance(replicas: [&Server; 2]) -> Result<String> {
    let [first, second] = replicas.map(|replica| endpoint(&replica.address));
    let mut backends: [SocketAddr; 2] = [first?.parse()?, second?.parse()?];
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address =
        replicas[0].address.replace(&backends[0].to_string(), &listener.local_addr()?.to_string());
    let pipe = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || {
            _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
            to.shutdown(Shutdown::Write)
        })
    };
    thread::spawn(move || -> io::Result<()> {
        loop {
            let client = listener.accept()?.0;
            backends.reverse();
            if let Ok(replica) = TcpStream::connect(&backends[..]) {
                pipe(client.try_clone()?, replica.try_clone()?);
                pipe(replica, client);
            }
        }
    });
    Ok(address)
}

impl Valkey {
    fn start(directory: &Path, port: u16) -> Result<Self> {
        let settings = format!(
            "--bind 127.0.0.1 --port {port} --requirepass {PASSWORD} --appendonly yes \
             --appendfsync always --enable-debug-command local"
        );
        let mut command = Command::new("valkey-server");
        command.args(settings.split(' ')).current_dir(directory).stdout(Stdio::null());
        let valkey = Self { port, process: command.spawn().context("cannot run valkey-server")? };
        wait_until("Valkey answers", || valkey.ask("PING").is_ok_and(|reply| reply == "PONG"))?;
        Ok(valkey)
    }

    fn stop(&mut self) -> Result<()> {
        self.process.kill()?;
        Ok(self.process.wait().map(drop)?)
    }

    fn ask(&self, words: &str) -> Result<String> {
        let mut command = Command::new("valkey-cli");
        command.args(["-e", "--no-auth-warning", "-a", PASSWORD, "-h", "127.0.0.1", "-p"]);
        output(command.arg(self.port.to_string()).args(words.split(' ')))
    }

    fn replica(&self, cli: &Cli, database: &str) -> Result<Server> {
        let port = self.port;
        cli.serve(&format!("server --db {database} --state redis://:{PASSWORD}@127.0.0.1:{port}"))
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        _ = self.stop();
    }
}

fn endpoint(address: &str) -> Result<&str> {
    address.rsplit(['@', '/']).nth(1).context("that is no address")
}

/// What a command prints; its error if it fails.
fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !holds() {
        ensure!(start.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
