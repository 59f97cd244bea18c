//! Additions and removals against a plain set.

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use psi_filter::{Cuckoo, Error, Filter, Kind, Params};
use rand::{
    SeedableRng,
    rngs::StdRng,
    seq::{IteratorRandom, SliceRandom},
};

use crate::{digests, filters, lookup, matches};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn deltas_follow_a_plain_set(
        seed: u64,
        items in prop_oneof![0..4usize, 60..140usize, 0..5000usize],
        fpp_bits in prop_oneof![1..4u8, 4..=64u8],
        steps in prop::collection::vec(prop_oneof![(0..3usize, 0..3usize), (0..900usize, 0..900usize)], 0..6),
    ) {
        for params in filters(items, fpp_bits) {
            follow(params, seed, items, fpp_bits, &steps);
        }
    }
}

fn follow(params: Params, seed: u64, items: usize, fpp_bits: u8, steps: &[(usize, usize)]) {
    let mut rng = StdRng::seed_from_u64(seed);
    // The pool is small, so removed items come back.
    let pool = digests(seed, items * 2 + 300);
    let mut set: BTreeSet<u128> =
        pool.iter().copied().sample(&mut rng, items).into_iter().collect();
    let filter = params.build(&Vec::from_iter(set.iter().copied())).unwrap();
    params.validate(&filter).unwrap();

    let mut deltas = Vec::new();
    for &(additions, removals) in steps {
        let removals = if params.can_remove() { removals } else { 0 };
        let mut removed = set.iter().copied().sample(&mut rng, removals);
        let room = params.capacity() as usize - set.len() + removed.len();
        let absent = pool.iter().copied().filter(|digest| !set.contains(digest));
        let mut added = absent.sample(&mut rng, additions.min(room));
        added.sort_unstable();
        removed.sort_unstable();
        let delta = params.delta(&added, &removed).unwrap();
        params.validate_delta(&delta).unwrap();
        deltas.push(delta);
        set.retain(|digest| removed.binary_search(digest).is_err());
        set.extend(added);
    }
    let deltas: Vec<&[u8]> = deltas.iter().map(Vec::as_slice).collect();
    let rebuilt = params.build(&Vec::from_iter(set.iter().copied())).unwrap();
    assert!(params.apply(&filter, &deltas).unwrap() == rebuilt, "{params:?}");

    let mut shuffled = pool.clone();
    shuffled.shuffle(&mut rng);
    let sparse = pool.iter().copied().step_by(41).collect();
    let doubled = pool.iter().flat_map(|&digest| [digest; 2]).collect();
    for queries in [doubled, sparse, shuffled, vec![0, u128::MAX], vec![pool[7]], vec![]] {
        let found = lookup(&params, &filter, &deltas, &queries);
        assert!(found == lookup(&params, &rebuilt, &[], &queries), "{params:?}");
        for (digest, found) in queries.iter().zip(found) {
            assert!(found || !set.contains(digest), "{params:?} missed a member");
            assert!(!found || set.contains(digest) || fpp_bits < 32, "{params:?} took a stranger");
        }
    }
}

#[test]
fn a_shared_fingerprint_stays_until_its_last_item_goes() {
    for params in filters(1000, 40).into_iter().filter(Params::can_remove) {
        let mut set = digests(1, 1000);
        let twins = [set[500], set[500] + 1];
        set.insert(501, twins[1]);
        let filter = params.build(&set).unwrap();
        let [first, second] = twins.map(|twin| params.delta(&[], &[twin]).unwrap());
        assert_eq!(lookup(&params, &filter, &[&first], &twins[1..]), [true]);
        assert_eq!(lookup(&params, &filter, &[&first, &second], &twins), [false; 2]);
    }
}

#[test]
fn counters_do_not_saturate() {
    let params = Params::new(Kind::CountingBloom, 1000, 20).unwrap();
    let crowd: Vec<u128> = (0..300).map(|low| 1 << 127 | low).collect();
    let filter = params.build(&crowd).unwrap();
    let delta = params.delta(&[], &crowd[1..]).unwrap();
    assert_eq!(lookup(&params, &filter, &[&delta], &crowd[..1]), [true]);
    assert_eq!(params.apply(&filter, &[&delta]), params.build(&crowd[..1]));
}

#[test]
fn the_lowest_and_highest_digests_are_items_like_any_other() {
    for params in filters(0, 64) {
        let ends = [0, u128::MAX];
        assert_eq!(matches(&params, &params.build(&[]).unwrap(), &ends), 0);
        assert_eq!(matches(&params, &params.build(&ends).unwrap(), &ends), 2);
    }
}

#[test]
fn cuckoo_filters_of_every_shape_keep_all_items_or_refuse() {
    let (mut kept, mut refused) = (0, 0);
    for (seed, size) in (0..).zip([1, 2, 3, 4, 7, 8, 64]) {
        for buckets in [1, 2, 63, 64, 65, 301] {
            for (percent, tag_bits) in [(40, 2), (40, 17), (90, 57), (97, 64), (100, 32)] {
                let slots = buckets * u64::from(size);
                let cuckoo = Cuckoo::with_shape(slots, buckets, size, tag_bits).unwrap();
                let set = digests(seed, slots as usize * percent / 100);
                match cuckoo.build(&set) {
                    Ok(filter) => {
                        assert_eq!(matches(&cuckoo, &filter, &set), set.len(), "{cuckoo:?}");
                        assert!(cuckoo.apply(&filter, &[]).unwrap() == filter, "{cuckoo:?}");
                        kept += 1;
                    }
                    Err(error) => {
                        assert_eq!(error, Error::Full);
                        refused += 1;
                    }
                }
            }
        }
    }
    assert!(kept > 140 && refused > 10, "{kept} kept, {refused} refused");
}

#[test]
fn small_cuckoo_filters_fill_to_capacity() {
    for seed in 0..3000 {
        let cuckoo = Cuckoo::new(1 + seed % 400, 1 + (seed % 13) as u8).unwrap();
        cuckoo.build(&digests(seed, cuckoo.capacity() as usize)).unwrap();
    }
}

#[test]
fn mistakes_are_named() {
    for params in filters(500, 40) {
        let set = digests(2, params.capacity() as usize + 1);
        assert_eq!(params.build(&set), Err(Error::Full));
        assert_eq!(params.build(&[set[9], set[0]]), Err(Error::Unsorted));
        assert_eq!(params.delta(&[set[9], set[0]], &[]), Err(Error::Unsorted));

        let full = params.build(&set[1..]).unwrap();
        let addition = params.delta(&set[..1], &[]).unwrap();
        assert_eq!(params.apply(&full, &[&addition]), Err(Error::Full));
        let removal = params.delta(&[], &set[..1]).and_then(|delta| params.apply(&full, &[&delta]));
        let expected = if params.can_remove() { Error::Absent } else { Error::CannotRemove };
        assert_eq!(removal, Err(expected));
    }
}

#[test]
fn crowds_that_would_slow_lookups_are_refused() {
    for kind in [Kind::Golomb, Kind::Cuckoo, Kind::CountingBloom] {
        let crowd = Vec::from_iter(0..5000);
        assert_eq!(Params::new(kind, 5000, 40).unwrap().build(&crowd), Err(Error::Full));
    }
}
