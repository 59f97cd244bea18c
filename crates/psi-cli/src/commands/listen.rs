//! What every kind of server does: take its port, announce its address, run until a signal.

use std::{
    fs,
    io::{Write, stdout},
    net::TcpListener,
    path::Path,
};

use anyhow::{Context, Result, bail};
use psi_service::{Address, Identity, Listening};

use crate::{args::ListenArgs, console::Console, failure::Usage, output::Output};

/// Finds what is wrong with the flags before a long setup, and reads the operator's certificate.
pub(super) fn prepare(args: &ListenArgs) -> Result<Option<Identity>> {
    if let Err(cause) = TcpListener::bind(&args.listen) {
        bail!(psi_service::Error::Listen { address: args.listen.clone(), cause });
    }
    if args.advertise.as_ref().is_some_and(|host| advertised(host).is_none()) {
        bail!(Usage::new("--advertise takes a host name or an IP address, with or without a port"));
    }
    args.address_file.as_deref().map(Output::check).transpose()?;
    let Some(chain) = &args.tls_cert else { return Ok(None) };
    let read =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    Ok(Some(Identity::from_pem(&read(chain)?, &read(args.tls_key.as_ref().unwrap_or(chain))?)?))
}

/// The first signal lets running sessions finish; a second one ends them.
pub(super) async fn serve(server: Listening, args: &ListenArgs, console: Console) -> Result<()> {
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
