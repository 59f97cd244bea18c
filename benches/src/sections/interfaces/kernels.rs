//! A job's arithmetic alone: both parties in memory, with no files, spelling, filter or TLS.

use std::{hint::black_box, sync::Arc};

use anyhow::Result;
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::once,
};
use psi_ole::{Domain, Method, Plan};
use psi_oprf::{Key, Protocol, Querier};
use rayon::prelude::*;

use super::{
    super::{ole, pir},
    Job, LARGE, Lookup,
};

/// The OPRFs are timed on this many items, since every batch costs the same.
const SAMPLE: usize = 16_384;

/// The processor seconds of the large query.
pub(super) fn seconds(job: &Job) -> Result<f64> {
    let Some(protocol) = job.protocol else {
        let plans =
            Method::TWO_PARTY.iter().map(|&how| Plan::new(Domain::Bytes, LARGE, job.members, how));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;
        let plan = plans.into_iter().min_by_key(Plan::cost).expect("there is a method");
        return Ok(ole::online(plan)?.iter().chain(&ole::offline(plan)?).sum());
    };
    let lookup = match job.lookup {
        Lookup::Pir => pir::seconds(job.members, LARGE)?,
        Lookup::Snapshot | Lookup::Trusted => 0.0,
    };
    Ok(oprf(protocol, job.members)? + lookup)
}

fn oprf(protocol: Protocol, members: usize) -> Result<f64> {
    let rng = &mut rand::rng();
    let (key, numbers) = (protocol.generate(rng), phone_numbers(0..SAMPLE as u64));
    let items = slices(&numbers);
    let (querier, raising): (Arc<dyn Querier>, _) = match protocol {
        // The client also raises the server's whole set, in every run.
        Protocol::CommutativeDh(group) => {
            let exponent = group.generate_exponent(rng);
            let set = exponent.raise_items(&items);
            let (raised, time) = once(|| exponent.raise(&set));
            raised?;
            (exponent, time.cpu * members as f64 / SAMPLE as f64)
        }
        _ => (protocol.querier(&key.public())?, 0.0),
    };
    let (result, time) = once(|| query(&*key, &*querier, &items));
    result?;
    Ok(raising + time.cpu * LARGE as f64 / SAMPLE as f64)
}

/// Keeps all cores busy, as a real query does.
fn query(key: &dyn Key, querier: &dyn Querier, items: &[&[u8]]) -> Result<()> {
    let (rng, size) = (&mut rand::rng(), querier.batch_limit());
    let batches = items.par_chunks(size).enumerate();
    let Some(layout) = key.layout() else {
        return batches.try_for_each(|(_, items)| {
            let (pending, request) = querier.blind(None, items, &mut rand::rng())?;
            let reply = key.answer(None, items.len(), &request, &mut rand::rng())?;
            black_box(pending.finish(items, &reply)?);
            Ok(())
        });
    };
    let (offer, message) = key.offer_pool(b"bench", rng)?;
    let (client, acceptance) = querier.join_pool(b"bench", &message, rng)?;
    let server = offer.open(&acceptance)?;
    batches.try_for_each(|(batch, items)| {
        let first = layout.slots_for(batch * size);
        let (pending, request) = client.blind(first, items)?;
        black_box(pending.finish(items, &server.answer(first, items.len(), &request)?)?);
        Ok(())
    })
}
