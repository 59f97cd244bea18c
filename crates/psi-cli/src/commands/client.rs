//! `psi-cli client`.

use std::{
    io::{Write, sink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use indicatif::HumanCount;
use psi_records::{OutputFormat, ReadOptions, Records, WriteOptions, pack_fields};
use psi_service::{
    Address, Client, Connected, Intersection, Items, KeyShape, Partitions, Protocol, Session, Stats,
};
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

pub(super) async fn run(args: ClientArgs, console: Console) -> Result<()> {
    let client = configure(&args, console)?;
    check_files(&args)?;
    let mut session = match client.open().await? {
        Connected::Database(session) => *session,
        Connected::Ole(session) => {
            return write_stats(super::ole::client(*session, &args, console).await?, &args);
        }
    };

    let protocol = session.info().protocol;
    if args.verifiable && !matches!(protocol, Protocol::Dh { verifiable: true, .. }) {
        bail!("the server does not prove its replies; its operator can pass --verifiable");
    }
    if protocol.security_bits() < 128 {
        let bits = protocol.security_bits();
        console.say(format_args!("the server uses {protocol}, which has {bits}-bit security"));
    }
    if let Some(items) = args.precompute {
        session.sync().await?;
        console.say(match session.precompute(items).await? {
            0 => format!("the snapshot is current; nothing is precomputed for {}", protocol.name()),
            ready => format!("material for {} items is stored", HumanCount(ready)),
        });
    }
    let totals = match &args.input {
        Some(input) => query(session, input, &args, console).await?,
        None => Totals { items: 0, matches: 0, phases: session.close().await },
    };
    write_stats(totals, &args)
}

fn write_stats(totals: Totals, args: &ClientArgs) -> Result<()> {
    let Some(path) = &args.stats else { return Ok(()) };
    let Totals { items, matches, phases } = totals;
    let mut file = Output::create(path)?;
    writeln!(file, "{:#}", json!({ "items": items, "matches": matches, "phases": phases }))?;
    file.finish()
}

fn configure(args: &ClientArgs, console: Console) -> Result<Client> {
    let address = parse_address(&args.address)?;
    let client = Client::new(address).share_result(args.share_result).reuse_key(args.reuse_key);
    let client = client.partitions(match (&args.partition[..], args.needed_partitions) {
        ([], false) => Partitions::All,
        ([], true) => Partitions::Needed,
        (names, _) => Partitions::Named(names.to_vec()),
    });
    if args.needed_partitions || !args.partition.is_empty() {
        console.say("the server learns which partitions are fetched, and so where your items are");
    }
    let dealer = args.dealer.as_deref().map(parse_address).transpose()?;
    let client = dealer.into_iter().fold(client, Client::dealer);
    let client = super::lookup::configure(client, &args.lookup)?;
    let default = || Some(dirs::cache_dir()?.join("psi"));
    let cache = args.cache.clone().or_else(default).filter(|_| !args.no_cache);
    Ok(cache.into_iter().fold(client, Client::cache_directory).on_progress(console.phases()))
}

pub(super) fn parse_address(text: &str) -> Result<Address, Usage> {
    text.parse::<Address>().map_err(|error| Usage(error.to_string()))
}

/// Mistakes in paths show before any of the budget is spent.
fn check_files(args: &ClientArgs) -> Result<()> {
    if let Some(input) = args.input.as_deref().filter(|input| *input != Path::new("-")) {
        input.metadata().with_context(|| format!("cannot read {}", input.display()))?;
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

async fn query(
    session: Session,
    input: &Path,
    args: &ClientArgs,
    console: Console,
) -> Result<Totals> {
    let info = session.info();
    let mut records = read(input, info.key_shape, args, console).await?;
    let (canonical, output) =
        (records.items().clone(), args.output.as_deref().unwrap_or("-".as_ref()));
    let items = canonical.len();
    if session.is_count_only() {
        if args.unmatched.is_some() {
            bail!(Usage::new("this server reveals only how many items match; drop --unmatched"));
        }
        let count = session.count_canonical(canonical).await?;
        let mut output = Output::create(output)?;
        match args.format {
            OutputFormat::Same => writeln!(output, "{}", count.matches)?,
            OutputFormat::Json => writeln!(output, "{}", json!({ "matches": count.matches }))?,
        }
        output.finish()?;
        console.say("the server reveals only how many distinct items match");
        return Ok(Totals { items, matches: count.matches, phases: count.stats });
    }
    let result = session.intersect_canonical(canonical).await?;
    if let behind @ 1.. = result.epochs_behind {
        let epoch = info.epoch - behind;
        console
            .say(format_args!("the lookup table is of epoch {epoch}, {behind} behind the server"));
    }
    let options = WriteOptions { format: args.format, label_names: info.label_names };
    console.say(write(&mut records, &result, &options, output, args)?);
    if !result.unchecked.is_empty() {
        let unchecked = result.unchecked.len();
        console.say(format_args!(
            "{unchecked} items are unchecked: their partitions were not fetched"
        ));
    }
    Ok(Totals { items, matches: result.matches.len() as u64, phases: result.stats })
}

pub(super) fn write(
    records: &mut Records,
    result: &Intersection,
    options: &WriteOptions,
    output: &Path,
    args: &ClientArgs,
) -> Result<psi_records::Summary> {
    let (mut labels, mut places) = (Items::default(), vec![None; records.items().len()]);
    for found in &result.matches {
        let mut packed = Vec::new();
        pack_fields(&found.labels, &mut packed);
        places[found.index] = Some(labels.len());
        labels.push(&packed);
    }
    let create = |path: &Option<PathBuf>| path.as_deref().map(Output::create).transpose();
    let (mut output, mut unmatched, mut unchecked) =
        (Output::create(output)?, create(&args.unmatched)?, create(&args.unchecked)?);
    let outcome = |item: usize| places[item].map(|place| labels.get(place));
    let rest = unmatched.as_mut().filter(|_| result.unchecked.is_empty());
    let summary = records.write(outcome, options, &mut output, rest.map(|file| file as _))?;

    // A record with an unchecked item is not known to be unmatched.
    let unlabelled = WriteOptions { label_names: Vec::new(), ..options.clone() };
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
