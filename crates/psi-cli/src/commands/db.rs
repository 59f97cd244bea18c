//! `psi-cli db`.

use std::{
    io::{Write, stdout},
    path::Path,
    time::Duration,
};

use anyhow::{Result, bail};
use indicatif::{HumanBytes, HumanCount};
use psi_records::{ReadOptions, printable};
use psi_service::{
    Bucket, Database, DatabaseBuilder, Directory, Info, Outcome, Partitioning, PublishOptions,
    Published, Rows,
};
use serde_json::json;

use crate::{
    args::{ChangeArgs, DbCommand, InputArgs, PublishArgs, SetArgs, as_url},
    console::Console,
    failure::Usage,
    output::Output,
    source::Source,
};

pub(super) async fn run(command: DbCommand, console: Console) -> Result<()> {
    match command {
        DbCommand::Build { db, input, force, empty, read, settings } => {
            let builder = settings.protocol.builder()?.directory(db).replace(force);
            let (builder, rows) = prepare(builder, &input, &read, &settings, console)?;
            let database = builder.build(if empty { [""; 0].into() } else { rows }).await?;
            console.say(summary(&database.info()));
        }
        DbCommand::Evaluate { slice, output } => {
            let output = Output::create(&output)?;
            let (database, rows) = open_for_change(&slice, true, console).await?;
            database.evaluate(rows, output).await?.finish()?;
        }
        DbCommand::Merge { db, runs } => {
            let database = Database::open(db).await?;
            let added = database.merge(runs).await?.added;
            console.say(format_args!("{added} added; now {}", summary(&database.info())));
        }
        DbCommand::Add(args) => {
            let (database, rows) = open_for_change(&args, true, console).await?;
            let Outcome { added, changed, unchanged, .. } = database.add(rows).await?;
            let changed =
                if changed > 0 { format!(", {changed} relabelled") } else { String::new() };
            let now = summary(&database.info());
            console
                .say(format_args!("{added} added{changed}, {unchanged} already there; now {now}"));
        }
        DbCommand::Remove(args) => {
            let (database, rows) = open_for_change(&args, false, console).await?;
            let Outcome { removed, unchanged, .. } = database.remove(rows).await?;
            let now = summary(&database.info());
            console.say(format_args!("{removed} removed, {unchanged} not there; now {now}"));
        }
        DbCommand::RotateKey(args) => {
            let (database, rows) = open_for_change(&args, true, console).await?;
            database.rotate_key(rows).await?;
            let info = database.info();
            console.say(format_args!("new key {}; {}", info.key_id, summary(&info)));
        }
        DbCommand::Info { db, json } => describe(&Database::open(db).await?.info(), json)?,
        DbCommand::Publish(args) => publish(args, console).await?,
        DbCommand::Verify { db } => {
            console.say(format_args!("intact: {}", summary(&Database::verify(db).await?)));
        }
    }
    Ok(())
}

/// A file's rows, and a builder with the kind and the labels that the file and the flags give.
pub(super) fn prepare(
    builder: DatabaseBuilder,
    input: &Path,
    read: &InputArgs,
    settings: &SetArgs,
    console: Console,
) -> Result<(DatabaseBuilder, Rows)> {
    let source = Source::open(input, settings.read_options(read), console)?;
    let mut names = source.input.label_names().to_vec();
    let mut builder = builder.kind(source.input.shape().clone());
    builder =
        settings.partitioning(&mut names).into_iter().fold(builder, DatabaseBuilder::partition_by);
    if !names.is_empty() {
        builder =
            builder.labels(names, settings.label_size.map_or_else(|| source.label_size(), Ok)?);
    } else if settings.label_size.is_some() {
        bail!("--label-size is given but the set has no labels; add --label-column");
    }
    Ok((builder, source.into_rows()))
}

pub(super) fn summary(info: &Info) -> String {
    let Info { key_shape, protocol, epoch, .. } = info;
    let (items, size) = (HumanCount(info.items), HumanBytes(info.snapshot_bytes));
    format!("{items} items of kind {key_shape}, {protocol}, epoch {epoch}, snapshot {size}")
}

async fn open_for_change(
    args: &ChangeArgs,
    labelled: bool,
    console: Console,
) -> Result<(Database, Rows)> {
    let database = Database::open(&args.db).await?;
    let Info { key_shape, label_names, partitioning, .. } = database.info();
    let mut columns =
        if args.label_column.is_empty() { label_names } else { args.label_column.clone() };
    if let Some(Partitioning::Column(name)) = partitioning {
        columns.push(name);
    }
    let label_columns = Some(if labelled { columns } else { Vec::new() });
    let options = ReadOptions { shape: Some(key_shape), label_columns, ..args.read.options() };
    Ok((database, Source::open(&args.input, options, console)?.into_rows()))
}

async fn publish(args: PublishArgs, console: Console) -> Result<()> {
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

fn describe(info: &Info, as_json: bool) -> Result<()> {
    let facts = json!({
        "items": info.items,
        "epoch": info.epoch,
        "kind": info.key_shape.kinds().map(|kind| kind.name()).collect::<Vec<_>>().join("+"),
        "kind_version": info.key_shape.kind().version(),
        "protocol": info.protocol.name(),
        "group": info.protocol.group().map(|group| group.name()),
        "parameters": info.protocol.to_string(),
        "security_bits": info.protocol.security_bits(),
        "filter": info.filter.to_string(),
        "fpp_bits": info.fpp_bits,
        "labels": info.label_names,
        "label_size": info.label_size,
        "partitioned_by": info.partitioning.as_ref().map(|by| match by {
            Partitioning::Country => "country code",
            Partitioning::Column(name) => name,
        }),
        "key_id": info.key_id,
        "snapshot_bytes": info.snapshot_bytes,
    });
    if as_json {
        return Ok(writeln!(stdout(), "{facts:#}")?);
    }
    for (name, value) in
        facts.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
    {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        writeln!(stdout(), "{:<15} {}", name.replace('_', " "), printable(value.as_bytes()))?;
    }
    Ok(())
}
