//! What every kind of server does: take its port, announce its address, run until a signal.

use std::{
    io::{Write, stdout},
    net::TcpListener,
    path::PathBuf,
};

use anyhow::{Result, bail};
use psi_service::{Address, Hosting, Server, State, Tokens};

use crate::{args::ListenArgs, console::Console, failure::Usage, output::Output};

/// Finds what is wrong with the flags before a long setup, and starts the log.
pub(super) fn prepare(args: &ListenArgs, console: Console) -> Result<Hosting> {
    if let Err(cause) = TcpListener::bind(&args.listen) {
        bail!(psi_service::Error::Listen { address: args.listen.clone(), cause });
    }
    if args.advertise.as_ref().is_some_and(|host| advertised(host).is_none()) {
        bail!(Usage::new("--advertise takes a host name or an IP address, with or without a port"));
    }
    args.address_file.as_deref().map(Output::check).transpose()?;
    console.start_log(args.operation.log_format);
    // If the limit stays low, the server takes fewer connections and logs how many.
    _ = rlimit::increase_nofile_limit(u64::MAX);

    let mut hosting = Hosting::default().public(args.public).proxy_protocol(args.proxy_protocol);
    hosting = hosting.limits(args.operation.limits());
    hosting = args.budget.into_iter().fold(hosting, Hosting::budget);
    hosting = args.anonymous_budget.into_iter().fold(hosting, Hosting::anonymous_budget);
    hosting = args.tokens.iter().map(Tokens::directory).fold(hosting, Hosting::tokens);
    hosting = args.operation.metrics.iter().fold(hosting, Hosting::metrics);
    if let Some(url) = args.operation.state_url() {
        hosting = hosting.state(State::valkey(url).map_err(|error| Usage(error.to_string()))?);
    } else if let Some(directory) = args.operation.state_directory() {
        hosting = hosting.state(State::directory(directory));
    } else if (args.public || args.tokens.is_some()) && !args.listen.ends_with(":0") {
        // Anonymous addresses and named tokens outlive a server's key, so its port stands for it.
        let port = args.listen.rsplit(':').next().unwrap_or_default();
        hosting = default_state(hosting, args, &format!("port-{port}"));
    }
    let Some(chain) = args.tls_cert.clone() else { return Ok(hosting) };
    Ok(hosting.certificate_files(chain.clone(), args.tls_key.clone().unwrap_or(chain))?)
}

/// Keeps the state in the user's directory for a server of this name, unless `--state` is given.
pub(super) fn default_state(hosting: Hosting, args: &ListenArgs, name: &str) -> Hosting {
    let directory = state_directory(name).filter(|_| args.operation.state.is_none());
    directory.map(State::directory).into_iter().fold(hosting, Hosting::state)
}

/// Outside the database, so that a backup of that never holds a spent counter.
pub(super) fn state_directory(name: &str) -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::cache_dir)?.join("psi").join("servers").join(name))
}

/// The first signal lets running sessions finish; a second one ends them.
pub(super) async fn serve(server: Server, args: &ListenArgs, console: Console) -> Result<()> {
    let server = server.listen(&args.listen).await?;
    let (mut first, mut second) = (Signals::new()?, Signals::new()?);
    announce(server.address().clone(), args, console)?;
    let impatient = async {
        second.next().await;
        second.next().await;
    };
    tokio::select! {
        outcome = server.run_until(first.next()) => Ok(outcome?),
        () = impatient => Ok(()),
    }
}

fn announce(mut address: Address, args: &ListenArgs, console: Console) -> Result<()> {
    if let Some((host, port)) = args.advertise.as_deref().and_then(advertised) {
        (address.host, address.port) = (host, port.unwrap_or(address.port));
    } else if args.listen.starts_with("0.0.0.0:") || args.listen.starts_with("[::]:") {
        console
            .say("for other machines, put this one's name into the address, or pass --advertise");
    }
    let mut line = address.expose();
    if let Some(path) = &args.address_file {
        let mut file = Output::create_private(path)?;
        writeln!(file, "{line}")?;
        file.finish()?;
        line = address.to_string();
    }
    Ok(writeln!(stdout(), "{line}")?)
}

/// The host, and the port if there is one.
fn advertised(text: &str) -> Option<(String, Option<u16>)> {
    let parse = |endpoint: String| format!("psi://{endpoint}").parse::<Address>().ok();
    match parse(format!("{text}:1")) {
        Some(address) => Some((address.host, None)),
        None => parse(text.to_owned()).map(|address| (address.host, Some(address.port))),
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?))
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
