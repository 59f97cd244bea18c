//! `psi-cli db`.

use std::{
    io::{Write, stdout},
    path::Path,
};

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use psi_records::{ReadOptions, printable};
use psi_service::{Database, DatabaseBuilder, Info, Outcome, Rows};
use serde_json::json;

use crate::{
    args::{ChangeArgs, DbCommand, InputArgs, SetArgs},
    console::Console,
    source::Source,
};

pub(super) async fn run(command: DbCommand, console: Console) -> Result<()> {
    match command {
        DbCommand::Build { db, input, force, read, settings } => {
            let builder = settings.protocol.builder()?.directory(db).replace(force);
            console.say(summary(&build(builder, &input, &read, &settings, console).await?.info()));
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
        DbCommand::Verify { db } => {
            console.say(format_args!("intact: {}", summary(&Database::verify(db).await?)));
        }
    }
    Ok(())
}

/// Builds a set from a file, with the kind and the labels that the file and the flags give.
pub(super) async fn build(
    builder: DatabaseBuilder,
    input: &Path,
    read: &InputArgs,
    settings: &SetArgs,
    console: Console,
) -> Result<Database> {
    let source = Source::open(input, settings.read_options(read), console)?;
    let mut builder = builder.kind(source.input.shape().clone());
    if let names @ [_, ..] = source.input.label_names() {
        builder =
            builder.labels(names, settings.label_size.map_or_else(|| source.label_size(), Ok)?);
    }
    Ok(builder.build(source.into_rows()).await?)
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
    let Info { key_shape, label_names, .. } = database.info();
    let columns =
        if args.label_column.is_empty() { label_names } else { args.label_column.clone() };
    let label_columns = Some(if labelled { columns } else { Vec::new() });
    let options = ReadOptions { shape: Some(key_shape), label_columns, ..args.read.options() };
    Ok((database, Source::open(&args.input, options, console)?.into_rows()))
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
