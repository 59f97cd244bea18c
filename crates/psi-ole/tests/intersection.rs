//! Whole runs against a plain intersection, and what the steps refuse.

use std::{collections::HashSet, sync::Arc};

use proptest::prelude::*;
use psi_ole::{
    ClientTable, ClientTuples, Domain, Error, Method, Plan, ServerTable, ServerTuples, Set,
    source::{Dealer, Dealt, Offer, Source, Supplier, join},
};
use rand::{SeedableRng, rngs::StdRng};

const DOMAINS: [Domain; 2] = [Domain::U32, Domain::Bytes];
const KEY: [u8; 16] = [5; 16];

struct Tuples {
    source: Box<dyn Source>,
    supplier: Box<dyn Supplier>,
    server: ServerTuples,
}

fn methods() -> impl Iterator<Item = Method> {
    Method::TWO_PARTY.iter().copied().chain([Method::Dealer])
}

fn tuples(plan: Plan, rng: &mut StdRng) -> Tuples {
    if plan.method() == Method::Dealer {
        let (dealer, server) = Dealer::new(plan, rng);
        return Tuples { source: Box::new(Dealt::new(plan)), supplier: Box::new(dealer), server };
    }
    let (offer, server, message) = Offer::new(plan, rng).unwrap();
    let (source, acceptance) = join(plan, &message, rng).unwrap();
    Tuples { source, supplier: offer.open(&acceptance).unwrap(), server }
}

fn first_range(tuples: &Tuples, rng: &mut StdRng) -> ClientTuples {
    let (order, request) = tuples.source.order(0, rng).unwrap();
    order.receive(&tuples.supplier.supply(0, &request, rng).unwrap()).unwrap()
}

fn set(domain: Domain, numbers: &[u32]) -> Arc<Set> {
    let items: Vec<_> = numbers.iter().map(|number| number.to_be_bytes()).collect();
    Arc::new(Set::new(domain, items.len(), |index| &items[index]).unwrap())
}

fn intersect(
    domain: Domain,
    method: Method,
    ours: &[u32],
    theirs: &[u32],
) -> Result<Vec<usize>, Error> {
    let rng = &mut StdRng::seed_from_u64((ours.len() + theirs.len()) as u64);
    let plan = Plan::new(domain, ours.len(), theirs.len(), method)?;
    let Tuples { source, supplier, server } = tuples(plan, rng);
    let client = ClientTable::new(plan, set(domain, ours), KEY)?;
    let server = ServerTable::new(server, set(domain, theirs), KEY, rng)?;
    let (mut hits, mut offline, mut online) = (Vec::new(), 0, 0);
    for range in (0..plan.ranges()).rev() {
        let (order, request) = source.order(range, rng)?;
        let reply = supplier.supply(range, &request, rng)?;
        offline += (request.len() + reply.len()) as u64;
        let (comparison, request) = client.ask(order.receive(&reply)?)?;
        let answer = server.answer(range, &request)?;
        online += (request.len() + answer.len()) as u64;
        hits.push(comparison.finish(&answer)?);
    }
    assert_eq!(plan.traffic(), psi_ole::Traffic { offline, online });
    let mut matches: Vec<_> = client.matches(&hits).collect();
    matches.sort_unstable();
    Ok(matches)
}

fn check(domain: Domain, method: Method, ours: &[u32], theirs: &[u32]) {
    let members: HashSet<_> = theirs.iter().collect();
    let expected: Vec<_> =
        (0..ours.len()).filter(|&index| members.contains(&ours[index])).collect();
    let found = intersect(domain, method, ours, theirs).unwrap();
    assert!(found == expected, "{domain:?}, {method}, {} by {}", ours.len(), theirs.len());
}

/// Scattered lists in which about half of the shorter is common.
fn check_sizes(domain: Domain, method: Method, ours: u32, theirs: u32) {
    let scatter = |index: u32| index.wrapping_mul(0x9e37_79b9);
    let ours: Vec<_> = (0..ours).map(|index| scatter(2 * index)).collect();
    check(domain, method, &ours, &(0..theirs).map(scatter).collect::<Vec<_>>());
}

#[test]
fn sizes_around_powers_of_two_and_ten_give_the_plain_intersection() {
    let powers = (0..=12).map(|bits| 1 << bits).chain([10, 100, 1000, 10_000]);
    for size in powers.flat_map(|power| [power - 1, power, power + 1]) {
        DOMAINS.into_iter().for_each(|domain| check_sizes(domain, Method::Dealer, size, size));
    }
}

#[test]
fn very_unequal_sizes_give_the_plain_intersection() {
    for (ours, theirs) in [(0, 5000), (5000, 0), (1, 140_000), (140_000, 1), (300, 70_000)] {
        DOMAINS.into_iter().for_each(|domain| check_sizes(domain, Method::Dealer, ours, theirs));
    }
}

#[test]
fn two_parties_alone_get_the_plain_intersection() {
    for &method in Method::TWO_PARTY {
        for (ours, theirs) in [(0, 0), (1, 1), (1025, 1000), (3, 5000)] {
            DOMAINS.into_iter().for_each(|domain| check_sizes(domain, method, ours, theirs));
        }
        // Full-width ranges, and a field of 16 bits or fewer for transfers.
        check_sizes(Domain::U32, method, 150_000, 300);
    }
}

#[test]
fn structured_numbers_give_the_plain_intersection() {
    let table = Plan::new(Domain::U32, 3000, 3000, Method::Dealer).unwrap().bins() as u32 / 3;
    let list = |first: u32, step: u32| -> Vec<_> {
        (0..3000_u32).map(|index| first.wrapping_add(index * step)).collect()
    };
    for step in [1, 256, 1 << 20, table - 1, table, table + 1] {
        check(
            Domain::U32,
            Method::Dealer,
            &list(0, step),
            &list(step.wrapping_mul(1500).wrapping_neg(), step),
        );
    }
}

#[test]
fn repeated_items_overflow_rather_than_get_dropped() {
    assert_eq!(intersect(Domain::U32, Method::Dealer, &[7; 4], &[7]), Err(Error::Overflow));
    assert_eq!(intersect(Domain::U32, Method::Dealer, &[7], &[7; 100]), Err(Error::Overflow));
}

#[test]
fn deduplicated_sets_know_their_members() {
    let items: [&[u8]; 4] = [b"abcd", b"wxyz", b"abcd", b"0123"];
    for domain in DOMAINS {
        let parts = [0, 1].map(|first| Set::new(domain, 2, |index| items[first + index]).unwrap());
        let set = Set::deduplicate(domain, parts.into()).unwrap();
        assert_eq!(set.len(), 2);
        assert_eq!(
            set.contains(items.into_iter().chain([&b"a"[..]])),
            [true, true, true, false, false]
        );
    }
    assert_eq!(Set::new(Domain::U32, 1, |_| b"abc").unwrap_err(), Error::NotU32);
}

#[test]
fn a_range_is_supplied_once_and_answered_once() {
    let rng = &mut StdRng::seed_from_u64(1);
    for method in methods() {
        let plan = Plan::new(Domain::U32, 1, 1, method).unwrap();
        let tuples = tuples(plan, rng);
        let (order, request) = tuples.source.order(0, rng).unwrap();
        let half = order.receive(&tuples.supplier.supply(0, &request, rng).unwrap()).unwrap();
        for range in [0, plan.ranges(), usize::MAX] {
            assert_eq!(
                tuples.supplier.supply(range, &request, rng),
                Err(Error::RangeUnavailable(range))
            );
        }
        let client = ClientTable::new(plan, set(Domain::U32, &[1]), KEY).unwrap();
        let server = ServerTable::new(tuples.server, set(Domain::U32, &[1]), KEY, rng).unwrap();
        let (_, request) = client.ask(half).unwrap();
        server.answer(0, &request).unwrap();
        assert_eq!(server.answer(0, &request), Err(Error::RangeUnavailable(0)));
    }
}

#[test]
fn tuples_of_another_run_range_or_hash_key_are_an_error() {
    let (rng, items) = (&mut StdRng::seed_from_u64(1), || set(Domain::Bytes, &[1]));
    for method in methods() {
        let plan = Plan::new(Domain::Bytes, 1, 1, method).unwrap();
        for (same_run, range, key) in [(false, 0, KEY), (true, 1, KEY), (true, 0, [6; 16])] {
            let ours = tuples(plan, rng);
            let client = ClientTable::new(plan, items(), KEY).unwrap();
            let (_, request) = client.ask(first_range(&ours, rng)).unwrap();
            let theirs = if same_run { ours } else { tuples(plan, rng) };
            let server = ServerTable::new(theirs.server, items(), key, rng).unwrap();
            assert_eq!(server.answer(range, &request), Err(Error::ForeignTuples));
        }
    }
}

#[test]
fn malformed_messages_are_errors() {
    let rng = &mut StdRng::seed_from_u64(1);
    for &method in Method::TWO_PARTY {
        let plan = Plan::new(Domain::U32, 1, 1, method).unwrap();
        assert!(join(plan, &[0; 5], rng).is_err());
        assert!(Offer::new(plan, rng).unwrap().0.open(&[0; 5]).is_err());
        let tuples = tuples(plan, rng);
        let half = first_range(&tuples, rng);
        let (order, request) = tuples.source.order(1, rng).unwrap();
        assert!(tuples.supplier.supply(1, &request[1..], rng).is_err());
        assert!(tuples.supplier.supply(2, &vec![0xff; request.len()], rng).is_err());
        assert!(matches!(order.receive(&[0; 5]), Err(Error::Length { .. })));

        let client = ClientTable::new(plan, set(Domain::U32, &[1]), KEY).unwrap();
        let server = ServerTable::new(tuples.server, set(Domain::U32, &[1]), KEY, rng).unwrap();
        let (comparison, mut request) = client.ask(half).unwrap();
        assert!(matches!(server.answer(0, &request[1..]), Err(Error::Length { .. })));
        request[16..].fill(0xff);
        assert_eq!(server.answer(0, &request), Err(Error::OutOfField));
        assert!(matches!(comparison.finish(&[]), Err(Error::Length { .. })));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_lists_give_the_plain_intersection(
        ours in prop::collection::btree_set(prop_oneof![0..600_u32, any::<u32>()], 0..500),
        theirs in prop::collection::btree_set(prop_oneof![0..600_u32, any::<u32>()], 0..500),
    ) {
        let [ours, theirs] = [ours, theirs].map(Vec::from_iter);
        DOMAINS.into_iter().for_each(|domain| check(domain, Method::Dealer, &ours, &theirs));
    }
}
