//! Building a lookup table, and each step of a private lookup.

use criterion::{Criterion, Throughput};
use psi_pir::{Entries, Error, Params, Query, Request, Table};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const ENTRIES: usize = 1 << 22;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut rng = StdRng::seed_from_u64(0);
    let mut set: Vec<u128> = (&mut rng).random_iter().take(ENTRIES).collect();
    let contacts = set[..10_000].to_vec();
    set.sort_unstable();

    let build = || {
        let params =
            Params { entries: ENTRIES as u64, fpp_bits: 40, label_len: 0, partitions: None };
        let mut pieces = Vec::new();
        let emit = |piece| {
            pieces.push(piece);
            Ok::<_, Error>(())
        };
        let read = |_, entries: &mut Entries| entries.add(&set, &[]);
        psi_pir::build(params, read, emit).map(|layout| (layout, pieces))
    };
    (criterion.benchmark_group("table").throughput(Throughput::Elements(ENTRIES as u64)))
        .bench_function("build", |b| b.iter(|| build().unwrap()));

    let (layout, pieces) = build()?;
    let pieces: Vec<&[u8]> = pieces.iter().map(Vec::as_slice).collect();
    let table = Table::new(&layout, &pieces)?;
    for count in [1, 1024, 10_000] {
        let contacts = &contacts[..count];
        let (_, [request, _]) = Query::new(&layout, contacts, &mut rng)?;
        let request = Request::parse(&layout, &request)?;
        (criterion.benchmark_group(format!("{count} contacts")))
            .throughput(Throughput::Elements(count as u64))
            .bench_function("query", |b| {
                b.iter(|| Query::new(&layout, contacts, &mut rng).unwrap())
            })
            .bench_function("answer", |b| b.iter(|| table.answer(&[request]).unwrap()))
            .bench_function("trusted lookup", |b| b.iter(|| table.lookup(contacts).unwrap()));
    }
    criterion.final_summary();
    Ok(())
}
