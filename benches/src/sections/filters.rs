//! The four filters: sizes, error rates, and speed beside `cuckoofilter` and `fastbloom`.

use std::{collections::hash_map::DefaultHasher, hint::black_box};

use anyhow::{Result, ensure};
use cuckoofilter::CuckooFilter;
use fastbloom::BloomFilter;
use psi_benches::{
    measure::{Time, side_by_side},
    table::{Table, figure, ratio},
};
use psi_filter::{Cuckoo, Filter, Golomb, Kind, Occupancy, Params};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const ITEMS: usize = 1 << 20;
const FPP_BITS: u8 = 40;
const ROUNDS: usize = 3;

pub(super) fn run() -> Result<()> {
    let set = sorted(random(0, ITEMS));
    sizes(&set)?;
    paper(&set)?;
    error_rates()?;
    speed(&set)
}

fn sizes(set: &[u128]) -> Result<()> {
    let table = Table::new(
        "Filter size in bits an item, with 25% room to grow",
        ["filter", "2^18 items, 2^-40", "2^20 items, 2^-40", "2^20 items, 2^-29"],
    );
    let quarter = sorted(random(1, ITEMS / 4));
    for kind in Kind::ALL {
        let bits = |set: &[u128], fpp_bits| {
            let filter = Params::new(kind, set.len() as u64, fpp_bits)?.build(set)?;
            anyhow::Ok(format!("{:.2}", bits_each(&filter, set.len())))
        };
        table.row([&kind.to_string(), &bits(&quarter, 40)?, &bits(set, 40)?, &bits(set, 29)?]);
    }
    Ok(())
}

fn paper(set: &[u128]) -> Result<()> {
    let table = Table::new(
        "Beside Kales et al., at 2^-29 or better; changes are to 2^28 items",
        ["filter", "MiB for 2^20 items", "bytes for 1 change", "bits each for 16", "for 1,000"],
    );
    table.row(["as published", "4.19", "7.4", "59", "59"]);
    let row = |name: &str, choose: &dyn Fn(u64) -> Result<Params, psi_filter::Error>| {
        let size = choose(ITEMS as u64)?.build(set)?.len() as f64 / f64::from(1 << 20);
        let delta = |changes: usize| {
            let [added, removed] = [changes.div_ceil(2), changes / 2];
            choose(1 << 28)?.delta(&sorted(random(2, added)), &sorted(random(3, removed)))
        };
        let each = |changes| anyhow::Ok(figure(bits_each(&delta(changes)?, changes)));
        table.row([name, &figure(size), &delta(1)?.len().to_string(), &each(16)?, &each(1000)?]);
        anyhow::Ok(())
    };
    for (name, encoding) in [("bitmap", Occupancy::Bitmap), ("counts", Occupancy::Counts)] {
        row(&format!("cuckoo, the paper's parameters, {name}"), &|items| {
            Ok(Params::Cuckoo(Cuckoo::with_shape(items, items / 2, 3, 32)?.with_encoding(encoding)))
        })?;
    }
    row("golomb, no room to grow", &|items| Golomb::new(items, 29).map(Params::Golomb))?;
    for kind in [Kind::Golomb, Kind::Cuckoo, Kind::CountingBloom] {
        row(&format!("{kind}, 25% room"), &|items| Params::new(kind, items, 29))?;
    }
    Ok(())
}

fn error_rates() -> Result<()> {
    const RATES: [u8; 4] = [4, 8, 12, 16];
    const BATCHES: u64 = 16;
    let table = Table::new(
        "False matches in 2^24 lookups, in full filters of 327,680 items",
        ["filter", "2^-4", "2^-8", "2^-12", "2^-16"],
    );
    let row = |name: &str, counts: [usize; 4]| {
        let [a, b, c, d] = counts.map(|count| count.to_string());
        table.row([name, &a, &b, &c, &d]);
    };
    row("promised, on average", RATES.map(|fpp_bits| (BATCHES as usize * ITEMS) >> fpp_bits));
    let set = sorted(random(4, ITEMS / 4 * 5 / 4));
    let strangers: Vec<_> = (0..BATCHES).map(|batch| sorted(random(100 + batch, ITEMS))).collect();
    for kind in Kind::ALL {
        let mut errors = [0; 4];
        for (fpp_bits, errors) in RATES.into_iter().zip(&mut errors) {
            let params = Params::new(kind, ITEMS as u64 / 4, fpp_bits)?;
            ensure!(params.capacity() == set.len() as u64, "the filter is not full");
            let filter = params.build(&set)?;
            *errors = strangers.iter().map(|batch| matches(&params, &filter, batch)).sum();
        }
        row(&kind.to_string(), errors);
    }
    Ok(())
}

/// `fastbloom` is given 64 bits of each digest as a ready hash. `cuckoofilter` has no such entry
/// point and only 8-bit tags, so it errs on about one lookup in 64.
fn speed(set: &[u128]) -> Result<()> {
    let build_bloom = || {
        let rate = 0.5f64.powi(FPP_BITS.into());
        let mut bloom = BloomFilter::with_false_pos(rate).expected_items(ITEMS * 5 / 4);
        for &digest in set {
            bloom.insert_hash(digest as u64);
        }
        bloom
    };
    let build_cuckoo = || {
        let mut cuckoo = CuckooFilter::<DefaultHasher>::with_capacity(ITEMS * 5 / 4);
        for &digest in set {
            cuckoo.add(&(digest as u64)).expect("the filter is half empty");
        }
        cuckoo
    };
    let mut ours = Vec::new();
    for kind in Kind::ALL {
        let params = Params::new(kind, ITEMS as u64, FPP_BITS)?;
        let filter = params.build(set)?;
        ensure!(matches(&params, &filter, set) == ITEMS, "{kind} missed a member");
        ours.push((params, filter));
    }

    let table = Table::new(
        "Filters of 2^20 items at 2^-40: ns an item, and speed against cuckoofilter / fastbloom",
        ["task", "cuckoofilter", "fastbloom", "golomb", "cuckoo", "bloom", "counting-bloom"],
    );
    let race = |task: &str, items: usize, peers: [&dyn Fn(); 2], work: &dyn Fn(&Params, &[u8])| {
        let [mut a, mut b] = peers;
        let [mut c, mut d, mut e, mut f] = [0, 1, 2, 3].map(|at| {
            let (params, filter) = &ours[at];
            move || work(params, filter)
        });
        let times = side_by_side(ROUNDS, [&mut a, &mut b, &mut c, &mut d, &mut e, &mut f]);
        let each = |time: Time| figure(time.cpu * 1e9 / items as f64);
        let [a, b, rest @ ..] = times;
        let [c, d, e, f] = rest.map(|time| {
            format!("{} ({} / {})", each(time), ratio(a.cpu, time.cpu), ratio(b.cpu, time.cpu))
        });
        table.row([task, &each(a), &each(b), &c, &d, &e, &f]);
    };
    race(
        "build from sorted digests",
        ITEMS,
        [&|| drop(black_box(build_cuckoo())), &|| drop(black_box(build_bloom()))],
        &|params, _| drop(black_box(params.build(set))),
    );

    let (cuckoo, bloom) = (build_cuckoo(), build_bloom());
    let mut rng = StdRng::seed_from_u64(5);
    for (task, batch, percent, in_order) in [
        ("2^20 sorted, half members", ITEMS, 50, true),
        ("2^20 sorted, no members", ITEMS, 0, true),
        ("1,024 sorted, half members", 1024, 50, true),
        ("1,024 sorted, no members", 1024, 0, true),
        ("2^20 unsorted, half members", ITEMS, 50, false),
    ] {
        let mut queries = random(6, ITEMS);
        for query in &mut queries {
            if rng.random_ratio(percent, 100) {
                *query = set[rng.random_range(..ITEMS)];
            }
        }
        if in_order {
            queries.chunks_mut(batch).for_each(<[u128]>::sort_unstable);
        }
        race(
            &format!("look up {task}"),
            ITEMS,
            [&|| each(&queries, |hash| cuckoo.contains(&hash)), &|| {
                each(&queries, |hash| bloom.contains_hash(hash));
            }],
            &|params, filter| {
                black_box(queries.chunks(batch).map(|b| matches(params, filter, b)).sum::<usize>());
            },
        );
    }
    Ok(())
}

fn each(digests: &[u128], contains: impl Fn(u64) -> bool) {
    black_box(digests.iter().filter(|&&digest| contains(digest as u64)).count());
}

fn matches(params: &Params, filter: &[u8], digests: &[u128]) -> usize {
    let mut found = vec![false; digests.len()];
    params.contains(filter, &[], digests, &mut found).expect("the filter was just built");
    found.into_iter().filter(|&found| found).count()
}

fn bits_each(bytes: &[u8], items: usize) -> f64 {
    8.0 * bytes.len() as f64 / items as f64
}

fn random(seed: u64, count: usize) -> Vec<u128> {
    StdRng::seed_from_u64(seed).random_iter().take(count).collect()
}

fn sorted(mut digests: Vec<u128>) -> Vec<u128> {
    digests.sort_unstable();
    digests
}
