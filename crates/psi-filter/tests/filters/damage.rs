//! Damaged bytes, and what a lookup reads.

use std::{cell::RefCell, collections::BTreeSet, ops::Range};

use psi_filter::{Error, Filter, Kind, Params, Source};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{digests, filters};

const PAGE: usize = 4096;

#[test]
fn damaged_bytes_never_panic_and_validated_ones_never_fail_a_lookup() {
    let mut rng = StdRng::seed_from_u64(3);
    for (items, fpp_bits) in [(3, 40), (600, 1), (700, 12), (300, 64)] {
        for params in filters(items, fpp_bits) {
            let set = digests(4, items);
            let removed = if params.can_remove() { &set[..items / 2] } else { &[] };
            let whole = [params.build(&set), params.delta(&digests(5, 200), removed)];
            let whole = whole.map(Result::unwrap);
            let mut queries = [&set[..], &[0, u128::MAX], &digests(6, 300)].concat();
            let unsorted = queries.clone();
            queries.sort_unstable();

            let mut accepted = 0;
            for round in 0..400 {
                let mut parts = whole.clone();
                damage(&mut parts[round % 2], &mut rng);
                let [filter, delta] = &parts;
                let valid = params.validate(filter).and(params.validate_delta(delta)).is_ok();
                for queries in [&queries, &unsorted] {
                    let mut found = vec![false; queries.len()];
                    let result = params.contains(&filter[..], &[delta], queries, &mut found);
                    assert!(result.is_ok() || !valid, "{params:?}");
                }
                if let Ok(folded) = params.apply(filter, &[delta]) {
                    params.validate(&folded).unwrap();
                }
                accepted += usize::from(valid);
            }
            assert!((20..380).contains(&accepted), "{params:?} accepted {accepted}");
        }
    }
}

#[test]
fn a_digests_answer_does_not_depend_on_the_others_in_a_list_that_is_out_of_order() {
    let mut rng = StdRng::seed_from_u64(9);
    let (params, set) = (Params::new(Kind::Golomb, 200, 12).unwrap(), digests(4, 200));
    let whole = params.build(&set).unwrap();
    let mut disordered = 0;
    for _ in 0..3000 {
        let mut filter = whole.clone();
        damage(&mut filter, &mut rng);
        if params.validate(&filter).is_err() {
            continue;
        }
        disordered += usize::from(params.apply(&filter, &[]).is_err());
        let look_up = |digests: &[u128]| {
            let mut found = vec![false; digests.len()];
            params.contains(&filter[..], &[], digests, &mut found).unwrap();
            found
        };
        assert_eq!(look_up(&set), set.chunks(1).flat_map(look_up).collect::<Vec<_>>());
    }
    assert!(disordered > 20, "{disordered}");
}

/// Favours the two ends, where headers and indices lie.
fn damage(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    let near = rng.random_range(0..bytes.len().min(24));
    let at =
        [near, bytes.len() - 1 - near, rng.random_range(0..bytes.len())][rng.random_range(0..3)];
    match rng.random_range(0..8) {
        0 => bytes.truncate(at),
        1 => bytes.push(rng.random()),
        2 => rng.fill(&mut bytes[at..]),
        3 => bytes[at..].fill([0, 0xff][rng.random_range(0..2)]),
        _ => bytes[at] ^= 1 << rng.random_range(0..8),
    }
}

#[test]
fn a_header_cannot_ask_for_more_memory_than_its_bytes_justify() {
    for kind in Kind::ALL {
        let huge = Params::new(kind, 1 << 29, 40).unwrap();
        for bytes in [&[0xff, 0xff, 0xff, 0x7f, 9][..], &[0, 0, 0, 0x10], &[0xff; 64], &[]] {
            assert_eq!(huge.apply(bytes, &[]), Err(Error::Malformed));
            assert_eq!(huge.validate_delta(bytes), Err(Error::Malformed));
        }
    }
}

#[test]
fn one_lookup_reads_a_few_pages_and_never_guesses_an_unreadable_one() {
    let set = digests(7, 1 << 17);
    let removed: Vec<u128> = set.iter().copied().step_by(8).collect();
    for params in Kind::ALL.map(|kind| Params::new(kind, 1 << 17, 40).unwrap()) {
        let removed = if params.can_remove() { &removed[..] } else { &[] };
        let parts = [params.build(&set), params.delta(&digests(8, 1 << 14), removed)];
        let parts = parts.map(Result::unwrap);
        for &digest in set[1..].iter().step_by(8000) {
            let run = |unreadable: [Option<usize>; 2]| {
                let [filter, delta] = [0, 1].map(|part| Pages {
                    bytes: &parts[part],
                    unreadable: unreadable[part],
                    read: RefCell::default(),
                });
                let mut found = [false];
                let result = params.contains(&filter, &[&delta], &[digest], &mut found);
                (result.map(|()| found), [filter.read.take(), delta.read.take()])
            };
            let (found, read) = run([None; 2]);
            assert_eq!(found, Ok([true]));
            assert!(read.iter().all(|pages| pages.len() <= 8), "{params:?} read {read:?}");
            for (part, pages) in read.iter().enumerate() {
                let without = |&page| run([0, 1].map(|each| (each == part).then_some(page))).0;
                let results: Vec<_> = pages.iter().map(without).collect();
                // A page that is only prefetched does not matter.
                assert!(!results.contains(&Ok([false])), "{params:?}");
                assert!(results.contains(&Err(Error::Malformed)), "{params:?}");
            }
        }
    }
}

/// Notes which pages are read.
struct Pages<'a> {
    bytes: &'a [u8],
    unreadable: Option<usize>,
    read: RefCell<BTreeSet<usize>>,
}

impl Source for Pages<'_> {
    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        let bytes = self.bytes.get(range.clone())?;
        let pages = range.start / PAGE..range.end.div_ceil(PAGE);
        self.read.borrow_mut().extend(pages.clone());
        self.unreadable.is_none_or(|page| !pages.contains(&page)).then_some(bytes)
    }
}
