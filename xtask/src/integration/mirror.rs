//! Publishes to SeaweedFS's S3 and to a directory that nginx serves, and queries through both.

mod outage;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    ops::Range,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::shell;

/// The test's own credentials. With these set, the S3 client looks for no others.
const KEY_ID: &str = "test-key";
const SECRET: &str = "test-secret";
const PATIENCE: Duration = Duration::from_secs(60);

/// A scratch directory in which the CLI runs.
struct Desk<'a> {
    home: TempDir,
    psi_cli: &'a Path,
    s3_port: u16,
}

/// A process that is killed when this is dropped.
struct Daemon(Child);

pub(super) fn run(psi_cli: &Path) -> Result<()> {
    let [web_port, s3_port, ports @ ..] = free_ports::<9>()?;
    let desk = Desk { home: TempDir::new()?, psi_cli, s3_port };
    let _seaweed = desk.seaweed(ports)?;
    let nginx = desk.nginx(web_port)?;
    fs::write(desk.home.path().join("mine"), lines(0..10))?;

    desk.follow("nginx", "www/psi", &format!("http://127.0.0.1:{web_port}/psi"))?;
    let log = fs::read_to_string(desk.home.path().join("access.log"))?;
    ensure!(log.contains(".psi HTTP/1.1\" 206"), "nginx served no piece");
    outage::run(&desk, nginx, &format!("http://127.0.0.1:{web_port}/psi"))?;

    eventually(|| desk.make_bucket())?;
    desk.follow("s3", "s3://sets/psi", &format!("http://127.0.0.1:{s3_port}/sets/psi"))?;
    let mut stranger = desk.cli("db publish --db s3.db --to s3://sets/psi");
    let refused = stranger.env("AWS_SECRET_ACCESS_KEY", "wrong").output()?;
    ensure!(
        str::from_utf8(&refused.stderr)?.contains("credentials"),
        "a wrong secret went unnoticed"
    );
    Ok(())
}

impl Desk<'_> {
    /// Runs a replica and two lookup servers from a URL, through an update and a new key.
    fn follow(&self, name: &str, destination: &str, url: &str) -> Result<()> {
        let change = |verb: &str, items| {
            fs::write(self.home.path().join("items"), lines(items))?;
            shell::run(&mut self.cli(&format!("db {verb} --db {name}.db --input items --quiet")))
        };
        let publish = || {
            let flags = format!("--to {destination} --replica {name}.replica --keep 0");
            let run = self.cli(&format!("db publish --db {name}.db {flags}")).output()?;
            let report = String::from_utf8(run.stderr)?;
            ensure!(run.status.success(), "{report}");
            Ok(report)
        };
        change("build", 5..500)?;
        // A new store takes a moment to accept its first write.
        eventually(|| publish().map(drop))?;
        let (_main, main) = self.serve(&format!("server --db {name}.replica --mirror {url}"))?;
        let lookup = || self.serve(&format!("lookup-server --snapshot {url}"));
        let [(_first, first), (_second, second)] = [lookup()?, lookup()?];
        let expect = |matches: Range<u32>| {
            ["".to_owned(), format!("--pir {first} --pir {second}")].iter().try_for_each(|flags| {
                let found = shell::output(
                    &mut self.cli(&format!("client {main} --input mine --quiet {flags}")),
                )?;
                ensure!(found.trim() == lines(matches.clone()).trim(), "a wrong result: {found}");
                Ok(())
            })
        };
        expect(5..10)?;
        change("add", 3..5)?;
        publish()?;
        eventually(|| expect(3..10))?;

        change("rotate-key", 3..500)?;
        publish()?;
        change("remove", 3..4)?;
        let report = publish()?;
        ensure!(!report.contains(" 0 removed"), "nothing expired: {report}");
        eventually(|| expect(4..10))
    }

    fn seaweed(&self, ports: [u16; 7]) -> Result<Daemon> {
        let identities = format!(
            r#"{{"identities": [
                {{"name": "anonymous", "actions": ["Read"]}},
                {{"name": "publisher", "actions": ["Admin", "Read", "List", "Write"],
                  "credentials": [{{"accessKey": "{KEY_ID}", "secretKey": "{SECRET}"}}]}}]}}"#
        );
        fs::write(self.home.path().join("s3.json"), identities)?;
        let flags = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
            -master.peers=none -master.volumeSizeLimitMB=16 -volume.max=32 -filer.localSocket=filer.sock \
            -s3 -s3.config=s3.json -s3.ip.bind=127.0.0.1 -s3.localSocket=s3.sock -s3.port.iceberg=0";
        let parts = ["master", "volume", "filer"]
            .map(|part| [".port", ".port.grpc"].map(|port| format!("{part}{port}")));
        let names = parts.into_iter().flatten().chain(["s3.port.grpc".into(), "s3.port".into()]);
        let ports = names.zip(ports.into_iter().chain([self.s3_port]));
        let mut command = self.command("weed".as_ref());
        command
            .args(flags.split_whitespace())
            .args(ports.map(|(name, port)| format!("-{name}={port}")));
        command.stdout(Stdio::null()).stderr(File::create(self.home.path().join("weed.log"))?);
        Ok(Daemon(command.spawn().context("cannot run weed")?))
    }

    fn nginx(&self, port: u16) -> Result<Daemon> {
        let spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let spools = spools.map(|kind| format!("{kind}_temp_path spool;")).concat();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ {spools} access_log access.log; server {{ listen 127.0.0.1:{port}; root www; }} }}"
        );
        fs::write(self.home.path().join("nginx.conf"), settings)?;
        let mut command = self.command("nginx".as_ref());
        command.args(["-e", "error.log", "-c", "nginx.conf", "-p"]).arg(self.home.path());
        let nginx = Daemon(command.spawn().context("cannot run nginx")?);
        eventually(|| Ok(TcpStream::connect(("127.0.0.1", port)).map(drop)?)).map(|()| nginx)
    }

    /// Asks with curl, which can sign a request.
    fn make_bucket(&self) -> Result<()> {
        let mut curl = self.command("curl".as_ref());
        curl.args([
            "--silent",
            "--fail",
            "--request",
            "PUT",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
        ]);
        curl.args(["--user", &format!("{KEY_ID}:{SECRET}")]);
        shell::output(curl.arg(format!("http://127.0.0.1:{}/sets", self.s3_port))).map(drop)
    }

    fn serve(&self, arguments: &str) -> Result<(Daemon, String)> {
        let mut command = self.cli(&format!("{arguments} --listen 127.0.0.1:0 --quiet"));
        let mut server = Daemon(command.stdout(Stdio::piped()).spawn()?);
        let line = BufReader::new(server.0.stdout.take().context("no pipe")?).lines().next();
        Ok((server, line.context("a server failed")??))
    }

    fn cli(&self, arguments: &str) -> Command {
        let mut command = self.command(self.psi_cli);
        command.args(arguments.split_whitespace()).env("AWS_ALLOW_HTTP", "true");
        command.env("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.s3_port));
        command.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET);
        command
    }

    /// A program that inherits no settings or credentials.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.home.path()).env_clear().env("HOME", self.home.path());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn eventually(mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
    let give_up = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Err(_) if Instant::now() < give_up => sleep(Duration::from_millis(200)),
            outcome => return outcome,
        }
    }
}

fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let held = [(); N].map(|()| TcpListener::bind("127.0.0.1:0"));
    let ports =
        held.iter().flatten().flat_map(TcpListener::local_addr).map(|address| address.port());
    Vec::from_iter(ports).try_into().ok().context("there are no free ports")
}

fn lines(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("user-{number}\n")).collect()
}
