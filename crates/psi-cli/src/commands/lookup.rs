//! `psi-cli db publish` and `psi-cli lookup-server`, and the client's side of both.

use std::{
    path::{self, Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use indicatif::HumanBytes;
use psi_service::{
    Bucket, Client, Database, Directory, Error, LookupTables, Mirror, PublishOptions, Published,
    Server, TableSource,
};
use psi_store::Id;

use super::{client::parse_address, listen};
use crate::{
    args::{LookupArgs, LookupServerArgs, PublishArgs},
    console::Console,
    failure::Usage,
};

pub(super) async fn publish(args: PublishArgs, console: Console) -> Result<()> {
    let mut options = PublishOptions::default();
    (options.table, options.keep) = (!args.no_table, Duration::from_secs(args.keep));
    options.replica = args.replica;
    let database = Database::open(&args.db).await?;
    let published = match as_url(&args.to) {
        None => database.publish(Directory::new(&args.to), options).await?,
        Some(url) if url.starts_with("s3://") => {
            database.publish(Bucket::from_env(url)?, options).await?
        }
        Some(_) => bail!(Usage::new("--to takes a directory or s3://BUCKET/PREFIX")),
    };
    let Published { epoch, pieces_written, pieces_removed, .. } = published;
    let table = published.table_bytes.map(|len| format!("a lookup table of {}", HumanBytes(len)));
    console.say(format_args!(
        "published epoch {epoch} with {}; {pieces_written} pieces written ({}), {pieces_removed} removed",
        table.as_deref().unwrap_or("no lookup table"),
        HumanBytes(published.bytes_written),
    ));
    Ok(())
}

pub(super) async fn serve(args: LookupServerArgs, console: Console) -> Result<()> {
    let source = match as_url(&args.snapshot) {
        Some(url) => TableSource::Mirror(parse_mirror(url)?),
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

pub(super) fn configure(client: Client, args: &LookupArgs) -> Result<Client> {
    Ok(match (&args.pir[..], &args.trusted_lookup, &args.mirror) {
        ([first, second], ..) => client.pir(parse_address(first)?, parse_address(second)?),
        ([_, ..], ..) => bail!(Usage::new("give --pir exactly twice, once for each lookup server")),
        (_, Some(trusted), _) => client.trusted_lookup(parse_address(trusted)?),
        (.., Some(url)) => client.mirror(Some(parse_mirror(url)?)),
        _ if args.no_mirror => client.mirror(None),
        _ => client,
    })
}

pub(super) fn parse_mirror(url: &str) -> Result<Mirror, Usage> {
    url.parse::<Mirror>().map_err(|error| Usage(error.to_string()))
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

fn as_url(place: &Path) -> Option<&str> {
    place.to_str().filter(|text| text.contains("://"))
}
