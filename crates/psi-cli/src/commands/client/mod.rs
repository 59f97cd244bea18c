//! `psi-cli client`.

mod files;
mod ole;

use std::{io::Write, path::Path};

use anyhow::{Result, bail};
use indicatif::HumanCount;
use psi_records::OutputFormat;
use psi_service::{Client, Connected, Partitions, Protocol, Session};
use serde_json::json;

use self::files::Totals;
use crate::{
    args::{ClientArgs, LookupArgs, parse},
    console::Console,
    failure::Usage,
    output::Output,
};

pub(super) async fn run(args: ClientArgs, console: Console) -> Result<()> {
    let client = configure(&args, console)?;
    files::check(&args)?;
    let mut session = match client.open().await? {
        Connected::Database(session) => *session,
        Connected::Ole(session) => {
            return files::write_stats(ole::run(*session, &args, console).await?, &args);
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
    files::write_stats(totals, &args)
}

fn configure(args: &ClientArgs, console: Console) -> Result<Client> {
    let address = parse(&args.address)?;
    let client = Client::new(address).share_result(args.share_result).reuse_key(args.reuse_key);
    let client = client.partitions(match (&args.partition[..], args.needed_partitions) {
        ([], false) => Partitions::All,
        ([], true) => Partitions::Needed,
        (names, _) => Partitions::Named(names.to_vec()),
    });
    if args.needed_partitions || !args.partition.is_empty() {
        console.say("the server learns which partitions are fetched, and so where your items are");
    }
    let dealer = args.dealer.as_deref().map(parse).transpose()?;
    let client = dealer.into_iter().fold(client, Client::dealer);
    let client = configure_lookups(client, &args.lookup)?;
    let default = || Some(dirs::cache_dir()?.join("psi"));
    let cache = args.cache.clone().or_else(default).filter(|_| !args.no_cache);
    Ok(cache.into_iter().fold(client, Client::cache_directory).on_progress(console.phases()))
}

fn configure_lookups(client: Client, args: &LookupArgs) -> Result<Client> {
    Ok(match (&args.pir[..], &args.trusted_lookup, &args.mirror) {
        ([first, second], ..) => client.pir(parse(first)?, parse(second)?),
        ([_, ..], ..) => bail!(Usage::new("give --pir exactly twice, once for each lookup server")),
        (_, Some(trusted), _) => client.trusted_lookup(parse(trusted)?),
        (.., Some(url)) => client.mirror(Some(parse(url)?)),
        _ if args.no_mirror => client.mirror(None),
        _ => client,
    })
}

async fn query(
    session: Session,
    input: &Path,
    args: &ClientArgs,
    console: Console,
) -> Result<Totals> {
    let info = session.info();
    let mut records = files::read(input, info.key_shape, args, console).await?;
    let canonical = records.items().clone();
    let items = canonical.len();
    if session.is_count_only() {
        if args.unmatched.is_some() {
            bail!(Usage::new("this server reveals only how many items match; drop --unmatched"));
        }
        let count = session.count_canonical(canonical).await?;
        let mut output = Output::create(files::output_path(args))?;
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
    console.say(files::write(&mut records, &result, info.label_names, args)?);
    if !result.unchecked.is_empty() {
        let unchecked = result.unchecked.len();
        console.say(format_args!(
            "{unchecked} items are unchecked: their partitions were not fetched"
        ));
    }
    Ok(Totals { items, matches: result.matches.len() as u64, phases: result.stats })
}
