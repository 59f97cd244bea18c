//! The files that a client reads and writes, whatever the protocol.

use std::{
    io::{Write, sink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use psi_records::{ReadOptions, Records, Summary, WriteOptions, pack_fields};
use psi_service::{Intersection, Items, KeyShape, Stats};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{
    args::ClientArgs,
    console::Console,
    failure::Usage,
    output::{Output, is_same_file},
    source,
};

/// What `--stats` reports.
pub(super) struct Totals {
    pub(super) items: usize,
    pub(super) matches: u64,
    pub(super) phases: Stats,
}

/// Mistakes in paths show before any of the budget is spent.
pub(super) fn check(args: &ClientArgs) -> Result<()> {
    if let Some(input) = args.input.as_deref().filter(|input| *input != Path::new("-")) {
        input.metadata().with_context(|| format!("cannot read {}", input.display()))?;
    }
    let lists = [Some(output_path(args)), args.unmatched.as_deref(), args.unchecked.as_deref()];
    if lists.into_iter().flatten().filter(|path| *path == Path::new("-")).count() > 1 {
        bail!(Usage::new("two lists of records would mix on standard output; send one to a file"));
    }
    let written: Vec<&PathBuf> = [&args.output, &args.unmatched, &args.unchecked, &args.stats]
        .into_iter()
        .flatten()
        .collect();
    for (index, path) in written.iter().enumerate() {
        if written[..index]
            .iter()
            .copied()
            .chain(&args.input)
            .any(|other| is_same_file(path, other))
        {
            bail!(Usage(format!("{} is named twice; give each file its own name", path.display())));
        }
        Output::check(path)?;
    }
    Ok(())
}

pub(super) async fn read(
    input: &Path,
    shape: KeyShape,
    args: &ClientArgs,
    console: Console,
) -> Result<Records> {
    let options = ReadOptions { shape: Some(shape), ..args.read.options() };
    let (name, path) = (source::name(input), input.to_owned());
    // On another thread, so that the connection stays alive while a pipe is silent.
    let read = spawn_blocking(move || {
        let input = source::open(&path, &options)?;
        let picked = input.to_string();
        input.into_records().map(|records| (picked, records)).with_context(|| source::name(&path))
    });
    let (picked, records) = read.await??;
    console.say(format_args!("{name}: {picked}; {}", records.report()));
    Ok(records)
}

/// Where the matches go.
pub(super) fn output_path(args: &ClientArgs) -> &Path {
    args.output.as_deref().unwrap_or("-".as_ref())
}

pub(super) fn write(
    records: &mut Records,
    result: &Intersection,
    label_names: Vec<String>,
    args: &ClientArgs,
) -> Result<Summary> {
    let options = WriteOptions { format: args.format, label_names };
    let (mut labels, mut places) = (Items::default(), vec![None; records.items().len()]);
    for found in &result.matches {
        let mut packed = Vec::new();
        pack_fields(&found.labels, &mut packed);
        places[found.index] = Some(labels.len());
        labels.push(&packed);
    }
    let create = |path: &Path| Output::create(path).map(Output::outliving_reader);
    let mut output = create(output_path(args))?;
    let mut unmatched = args.unmatched.as_deref().map(create).transpose()?;
    let mut unchecked = args.unchecked.as_deref().map(create).transpose()?;
    let outcome = |item: usize| places[item].map(|place| labels.get(place));
    let rest = unmatched.as_mut().filter(|_| result.unchecked.is_empty());
    let summary = records.write(outcome, &options, &mut output, rest.map(|file| file as _))?;

    // A record with an unchecked item is not known to be unmatched.
    let unlabelled = WriteOptions { label_names: Vec::new(), ..options };
    let open = |item: usize| result.unchecked.binary_search(&item).ok().map(|_| &[][..]);
    if let Some(file) = unmatched.as_mut().filter(|_| !result.unchecked.is_empty()) {
        let not_excluded = |item: usize| places[item].map(|_| &[][..]).or(open(item));
        records.write(not_excluded, &unlabelled, &mut sink(), Some(file))?;
    }
    if let Some(file) = &mut unchecked {
        records.write(open, &unlabelled, file, None)?;
    }
    [unmatched, unchecked].into_iter().flatten().try_for_each(Output::finish)?;
    output.finish().map(|()| summary)
}

pub(super) fn write_stats(totals: Totals, args: &ClientArgs) -> Result<()> {
    let Some(path) = &args.stats else { return Ok(()) };
    let Totals { items, matches, phases } = totals;
    let mut file = Output::create(path)?;
    writeln!(file, "{:#}", json!({ "items": items, "matches": matches, "phases": phases }))?;
    file.finish()
}
