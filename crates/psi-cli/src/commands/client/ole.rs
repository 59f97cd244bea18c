//! `psi-cli client` against a server that runs ole.

use anyhow::{Result, bail};
use indicatif::{HumanBytes, HumanCount};
use psi_service::ole::{Method, OleSession, Plan, Traffic};

use super::files::{self, Totals};
use crate::{args::ClientArgs, console::Console, failure::Usage};

pub(super) async fn run(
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
    let mut records = files::read(input, session.key_shape().clone(), args, console).await?;
    let items = records.items().len();
    let result = session.intersect_canonical(records.items().clone()).await?;
    console.say(files::write(&mut records, &result, Vec::new(), args)?);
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
