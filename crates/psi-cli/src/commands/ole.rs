//! What `psi-cli server` and `psi-cli client` do differently for the protocol ole.

use anyhow::{Result, bail};
use indicatif::{HumanBytes, HumanCount};
use psi_records::{ReadOptions, WriteOptions};
use psi_service::{
    KeyShape, Server,
    ole::{Method, OleSession, OleSet, Plan, Traffic},
};

use super::client::{Totals, parse_address, read, write};
use crate::{
    args::{ClientArgs, ServerArgs, Tuples},
    console::Console,
    failure::Usage,
    source::Source,
};

/// Reads the server's list.
pub(super) async fn server(args: &ServerArgs, console: Console) -> Result<(Server, KeyShape)> {
    let input = args.input.as_ref().expect("the parser allows --protocol only with --input");
    let dealer = args.ole.dealer.as_deref().map(parse_address).transpose()?;
    let options =
        ReadOptions { label_columns: Some(Vec::new()), ..args.settings.read_options(&args.read) };
    let source = Source::open(input, options, console)?;
    let shape = source.input.shape().clone();
    let mut set = OleSet::build(shape.clone(), source.into_rows()).await?;
    set = dealer.into_iter().fold(set, OleSet::dealer);
    set = match args.ole.tuples {
        Some(Tuples::Ot) => set.only(Method::Ot),
        Some(Tuples::Lattice) => set.only(Method::Lattice),
        None => set,
    };
    console
        .say(format_args!("serving {} items ({shape}) with ole", HumanCount(set.items() as u64)));
    if set.methods(args.listen.public).contains(&Method::Lattice) {
        console
            .say("with lattices, a client that cheats can read the list; --tuples ot stops that");
    }
    Ok((Server::ole(set), shape))
}

pub(super) async fn client(
    session: OleSession,
    args: &ClientArgs,
    console: Console,
) -> Result<Totals> {
    if args.verifiable {
        bail!("the server runs ole, which does not prove its replies");
    }
    if args.needed_partitions || !args.partition.is_empty() {
        bail!(Usage::new("the server runs ole, which has no partitions; ask for none"));
    }
    let named_dealer = args.dealer.is_some();
    let mut session = session.on_plan(move |plan, stored| {
        if named_dealer && !stored && plan.method() != Method::Dealer {
            console.say("the server names no dealer, so this run uses none");
        }
        console.say(forecast(plan, stored));
    });
    if let Some(items) = args.precompute {
        let ready = HumanCount(session.precompute(items).await?);
        console.say(format_args!("tuples for one run of up to {ready} items are stored"));
    }
    let Some(input) = &args.input else {
        return Ok(Totals { items: 0, matches: 0, phases: session.close().await });
    };
    let mut records = read(input, session.key_shape().clone(), args, console).await?;
    let items = records.items().len();
    let result = session.intersect_canonical(records.items().clone()).await?;
    let options = WriteOptions { format: args.format, label_names: Vec::new() };
    let output = args.output.as_deref().unwrap_or("-".as_ref());
    console.say(write(&mut records, &result, &options, output, args)?);
    Ok(Totals { items, matches: result.matches.len() as u64, phases: result.stats })
}

fn forecast(plan: &Plan, stored: bool) -> String {
    let Traffic { offline, online } = plan.traffic();
    let tuples = match stored {
        true => "stored tuples".to_owned(),
        false => format!("{} for tuples from {}", HumanBytes(offline), plan.method()),
    };
    format!("ole: expect {tuples}, and {} for the comparison", HumanBytes(online))
}
