//! Each step of the Diffie-Hellman OPRF on one full batch.

use criterion::{BatchSize, Criterion, Throughput};
use psi_benches::inputs::{phone_numbers, slices};
use psi_group::Ristretto255;
use psi_oprf::{
    Key, Querier,
    dh::{DhKey, DhQuerier, Mode},
};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for mode in [Mode::Plain, Mode::Verifiable] {
        let key = DhKey::<Ristretto255>::generate(mode, &mut rand::rng());
        let querier = DhQuerier::<Ristretto255>::new(mode, &key.public()).unwrap();
        steps(&mut criterion, &format!("dh/{mode:?}"), &key, &querier);
    }
    criterion.final_summary();
}

fn steps(criterion: &mut Criterion, name: &str, key: &dyn Key, querier: &dyn Querier) {
    let count = querier.batch_limit();
    let numbers = phone_numbers(0..count as u64);
    let items = slices(&numbers);
    let blind = || querier.blind(None, &items, &mut rand::rng()).unwrap();
    let answer = |request: &[u8]| key.answer(None, count, request, &mut rand::rng()).unwrap();
    let answered = || {
        let (pending, request) = blind();
        (pending, answer(&request))
    };
    let (_, request) = blind();

    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(count as u64));
    group.bench_function("evaluate", |b| b.iter(|| key.evaluate(&items)));
    group.bench_function("blind", |b| b.iter(blind));
    group.bench_function("answer", |b| b.iter(|| answer(&request)));
    group.bench_function("finish", |b| {
        let size = BatchSize::PerIteration;
        b.iter_batched(answered, |(pending, reply)| pending.finish(&items, &reply), size);
    });
}
