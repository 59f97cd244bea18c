//! `psi-cli lookup-server`.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use psi_service::{Error, LookupTables, Server, TableSource};
use psi_store::Id;

use super::listen;
use crate::{
    args::{LookupServerArgs, as_url, parse},
    console::Console,
};

pub(super) async fn run(args: LookupServerArgs, console: Console) -> Result<()> {
    let source = match as_url(&args.snapshot) {
        Some(url) => TableSource::Mirror(parse(url)?),
        None => TableSource::Directory(path::absolute(&args.snapshot)?),
    };
    let mut hosting = listen::prepare(&args.listen, console)?;
    let tables = match args.listen.operation.state_directory() {
        Some(state) => LookupTables::open(source, state).await?,
        None => {
            let (tables, name) = open_with_default_state(source, &args.listen.listen).await?;
            hosting = listen::default_state(hosting, &args.listen, &name);
            tables
        }
    };
    console.say(format_args!("serving lookups, from epoch {} on", tables.epoch()));
    listen::serve(Server::lookup(tables).hosting(hosting), &args.listen, console).await
}

/// Takes the first state for these flags that no running server has, and gives its name. So a
/// restart keeps its address, and a second server gets another certificate.
async fn open_with_default_state(
    source: TableSource,
    listen: &str,
) -> Result<(LookupTables, String)> {
    let place = match &source {
        TableSource::Directory(path) => PathBuf::from_iter(path).display().to_string(),
        TableSource::Mirror(mirror) => mirror.to_string(),
    };
    let (flags, mut number) = (Id::of(format!("{listen} {place}").as_bytes()), 1);
    loop {
        let name = format!("lookup-{flags:.16}-{number}");
        let state = listen::state_directory(&name).context("there is no home; give --state DIR")?;
        match LookupTables::open(source.clone(), state).await {
            Err(Error::StateInUse(_)) => number += 1,
            opened => return Ok((opened?, name)),
        }
    }
}
