//! OLE's plans, sources of tuples, stored tuples and comparisons.

use std::sync::Arc;

use psi_ole::{
    ClientTable, ClientTuples, Domain, Method, Plan, ServerTable, ServerTuples, Set,
    source::{Dealer, Dealt, Offer, Source, Supplier, join},
};

use crate::{
    Decoder,
    input::{Wire, choose, encode, for_each, rng},
    sessions::shown,
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: plan, seeds: plans, mutations: 100 },
    Decoder {
        run: |input| run(Method::Dealer, input),
        seeds: || runs(Method::Dealer),
        mutations: 100,
    },
    Decoder { run: |input| run(Method::Ot, input), seeds: || runs(Method::Ot), mutations: 4 },
    Decoder {
        run: |input| run(Method::Lattice, input),
        seeds: || runs(Method::Lattice),
        mutations: 4,
    },
];

const DOMAINS: [Domain; 2] = [Domain::U32, Domain::Bytes];
const ITEMS: [&[u8]; 2] = [b"ours", b"both"];
const HASH_KEY: [u8; 16] = [5; 16];

fn plan(input: &[u8]) -> Option<()> {
    let plan: Plan = postcard::from_bytes(input).ok()?;
    assert_eq!(postcard::from_bytes(&encode(&plan)), Ok(plan));
    assert!(plan.bins() >= plan.client_items() && plan.cost() > 0);
    // A range's tuples must fit a frame.
    assert!(plan.tuple_bytes() <= 32 << 20);
    Some(())
}

fn plans() -> Vec<Vec<u8>> {
    let methods = [Method::Dealer, Method::Ot, Method::Lattice];
    let plans =
        |domain| methods.map(|method| encode(&Plan::new(domain, 300, 1 << 22, method).unwrap()));
    DOMAINS.into_iter().flat_map(plans).collect()
}

fn run(method: Method, input: &[u8]) -> Option<()> {
    let (&domain, input) = choose(&DOMAINS, input)?;
    first_range(domain, method, &mut Wire::new(input))
}

fn runs(method: Method) -> Vec<Vec<u8>> {
    for_each(&DOMAINS, |&domain| Wire::seeds(|wire| first_range(domain, method, wire)))
}

/// Every message of one range, and both halves of its tuples as they are stored.
fn first_range(domain: Domain, method: Method, wire: &mut Wire<'_>) -> Option<()> {
    let (plan, rng) = (Plan::new(domain, 2, 1, method).unwrap(), &mut rng());
    let (source, supplier, theirs): (Box<dyn Source>, Box<dyn Supplier>, _) = match method {
        Method::Dealer => {
            let (dealer, theirs) = Dealer::new(plan, rng);
            (Box::new(Dealt::new(plan)), Box::new(dealer), theirs)
        }
        _ => {
            let (offer, theirs, message) = Offer::new(plan, rng).unwrap();
            let (source, acceptance) = shown(join(plan, &wire.carry(&message), rng))?;
            (source, shown(offer.open(&wire.carry(&acceptance)))?, theirs)
        }
    };
    let (order, request) = source.order(0, rng).unwrap();
    let reply = shown(supplier.supply(0, &wire.carry(&request), rng))?;
    let ours = shown(order.receive(&wire.carry(&reply)))?.store(|bytes| wire.carry(bytes));
    let ours = shown(ClientTuples::from_bytes(plan, 0, ours))?;
    let theirs = shown(ServerTuples::from_bytes(plan, &wire.carry(&theirs.into_bytes())))?;

    let set = |items: &[&[u8]]| Arc::new(Set::new(domain, items.len(), |at| items[at]).unwrap());
    let client = ClientTable::new(plan, set(&ITEMS), HASH_KEY).unwrap();
    let server = ServerTable::new(theirs, set(&ITEMS[1..]), HASH_KEY, rng).unwrap();
    let (comparison, request) = shown(client.ask(ours))?;
    let answer = shown(server.answer(0, &wire.carry(&request)))?;
    let hits = [shown(comparison.finish(&wire.carry(&answer)))?];
    let matches: Vec<_> = client.matches(&hits).collect();
    assert!(matches.iter().all(|&item| item < ITEMS.len()));
    assert!(!matches.contains(&0) || !wire.intact);
    Some(())
}
