//! `psi-cli client`.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use indicatif::HumanCount;
use psi_records::{OutputFormat, ReadOptions, Records, WriteOptions, pack_fields};
use psi_service::{Address, Client, Intersection, Items, Protocol, Session, Stats};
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
struct Totals {
    items: usize,
    matches: u64,
    phases: Stats,
}

pub(super) async fn run(args: ClientArgs, console: Console) -> Result<()> {
    let client = configure(&args, console)?;
    check_files(&args)?;
    let mut session = client.connect().await?;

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
    let Some(path) = &args.stats else { return Ok(()) };
    let Totals { items, matches, phases } = totals;
    let mut file = Output::create(path)?;
    writeln!(file, "{:#}", json!({ "items": items, "matches": matches, "phases": phases }))?;
    file.finish()
}

fn configure(args: &ClientArgs, console: Console) -> Result<Client> {
    let address = parse_address(&args.address)?;
    let client = Client::new(address).share_result(args.share_result).reuse_key(args.reuse_key);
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
    let written: Vec<&PathBuf> =
        [&args.output, &args.unmatched, &args.stats].into_iter().flatten().collect();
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

async fn query(
    session: Session,
    input: &Path,
    args: &ClientArgs,
    console: Console,
) -> Result<Totals> {
    let info = session.info();
    let options = ReadOptions { shape: Some(info.key_shape), ..args.read.options() };
    let (name, path) = (source::name(input), input.to_owned());
    // On another thread, so that the connection stays alive while a pipe is silent.
    let read = spawn_blocking(move || {
        let input = source::open(&path, &options)?;
        let picked = input.to_string();
        input.into_records().map(|records| (picked, records)).with_context(|| source::name(&path))
    });
    let (picked, mut records) = read.await??;
    console.say(format_args!("{name}: {picked}; {}", records.report()));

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
    let options = WriteOptions { format: args.format, label_names: info.label_names };
    console.say(write(&mut records, &result, &options, output, args.unmatched.as_deref())?);
    Ok(Totals { items, matches: result.matches.len() as u64, phases: result.stats })
}

fn write(
    records: &mut Records,
    result: &Intersection,
    options: &WriteOptions,
    output: &Path,
    unmatched: Option<&Path>,
) -> Result<psi_records::Summary> {
    let (mut labels, mut places) = (Items::default(), vec![None; records.items().len()]);
    for found in &result.matches {
        let mut packed = Vec::new();
        pack_fields(&found.labels, &mut packed);
        places[found.index] = Some(labels.len());
        labels.push(&packed);
    }
    let (mut output, mut unmatched) =
        (Output::create(output)?, unmatched.map(Output::create).transpose()?);
    let outcome = |item: usize| places[item].map(|place| labels.get(place));
    let summary =
        records.write(outcome, options, &mut output, unmatched.as_mut().map(|file| file as _))?;
    unmatched.map(Output::finish).transpose()?;
    output.finish().map(|()| summary)
}
