//! Building, checking, querying and updating each filter.

use criterion::{Criterion, Throughput};
use psi_filter::{Filter, Kind, Params};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const ITEMS: usize = 1 << 18;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let (set, added) = (digests(0, ITEMS), digests(1, 1000));
    let sparse: Vec<u128> = set.iter().copied().step_by(256).collect();
    for kind in Kind::ALL {
        let params = Params::new(kind, ITEMS as u64, 40)?;
        let (filter, delta) = (params.build(&set)?, params.delta(&added, &[])?);
        let mut group = criterion.benchmark_group(kind.to_string());
        group.throughput(Throughput::Elements(ITEMS as u64));
        group.bench_function("build", |b| b.iter(|| params.build(&set).unwrap()));
        group.bench_function("validate", |b| b.iter(|| params.validate(&filter).unwrap()));
        group.bench_function("apply", |b| b.iter(|| params.apply(&filter, &[&delta]).unwrap()));
        for (name, queries, deltas) in [
            ("dense lookup", &set, 0),
            ("sparse lookup", &sparse, 0),
            ("sparse lookup, 16 deltas", &sparse, 16),
        ] {
            let (deltas, mut found) = (vec![&delta[..]; deltas], vec![false; queries.len()]);
            group.throughput(Throughput::Elements(queries.len() as u64));
            group.bench_function(name, |b| {
                b.iter(|| params.contains(&filter[..], &deltas, queries, &mut found).unwrap());
            });
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}

fn digests(seed: u64, count: usize) -> Vec<u128> {
    let mut digests: Vec<u128> = StdRng::seed_from_u64(seed).random_iter().take(count).collect();
    digests.sort_unstable();
    digests
}
