//! `psi-cli demo`: a real server and client over TLS on loopback.

use std::{
    io::{Write, stdout},
    time::Instant,
};

use anyhow::{Result, ensure};
use indicatif::{HumanBytes, HumanCount};
use psi_service::{Client, Kind, Server};

use crate::{args::DemoArgs, console::Console};

pub(super) async fn run(args: DemoArgs, console: Console) -> Result<()> {
    let (accounts, contacts) = (u64::from(args.server_items), u64::from(args.client_items));
    // Every third contact has an account, as far as there are accounts.
    let contact = |index: u64| if index.is_multiple_of(3) { index } else { accounts + index };
    let expected = (0..contacts).filter(|&index| contact(index) < accounts);

    let (start, counter) = (Instant::now(), console.counter());
    let numbers = counter.wrap_iter((0..accounts).map(phone_number));
    let database = args.protocol.builder()?.kind(Kind::Phone).build(numbers).await?;
    drop(counter);
    let (info, built) = (database.info(), start.elapsed());

    let server = Server::new(database).budget(contacts).listen("127.0.0.1:0").await?;
    let client = Client::new(server.address().clone()).on_progress(console.phases());
    tokio::spawn(server.run());
    let result = client.intersect((0..contacts).map(contact).map(phone_number)).await?;
    ensure!(
        result.indices().map(|index| index as u64).eq(expected),
        "the result differs from the plain intersection"
    );

    let mut out = stdout();
    let [accounts, contacts, found] =
        [accounts, contacts, result.matches.len() as u64].map(HumanCount);
    writeln!(out, "{} with a {} filter, over TLS on loopback", info.protocol, info.filter)?;
    writeln!(out, "server: {accounts} phone numbers, set up once in {built:.2?}")?;
    writeln!(
        out,
        "client: {contacts} contacts, {found} found, the same as a plain intersection\n"
    )?;
    writeln!(out, "{:<8}{:>12}{:>13}{:>13}", "phase", "time", "sent", "received")?;
    let stats = result.stats;
    for (name, phase) in [("base", stats.base), ("setup", stats.setup), ("online", stats.online)] {
        let [sent, received] =
            [phase.sent, phase.received].map(|bytes| HumanBytes(bytes).to_string());
        writeln!(out, "{name:<8}{:>9.1} ms{sent:>13}{received:>13}", phase.seconds * 1e3)?;
    }
    Ok(())
}

fn phone_number(index: u64) -> String {
    format!("+49{}", 15_000_000_000 + index)
}
