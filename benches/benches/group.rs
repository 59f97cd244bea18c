//! The batch operations of ristretto255, per element.

use criterion::{Criterion, Throughput};
use psi_benches::inputs::{phone_numbers, slices};
use psi_group::{Group, Ristretto255, Scalar};

const ITEMS: u64 = 256;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    operations::<Ristretto255>(&mut criterion);
    criterion.final_summary();
}

fn operations<G: Group>(criterion: &mut Criterion) {
    let numbers = phone_numbers(0..ITEMS);
    let items = slices(&numbers);
    let scalars = G::Scalar::random_batch(items.len(), &mut rand::rng());
    let batch = G::hash_to_group(&items, b"bench");
    let bytes = G::encode(&batch);

    let mut group = criterion.benchmark_group(format!("{}/{}", G::IDENTIFIER, G::backend()));
    group.throughput(Throughput::Elements(ITEMS));
    group.bench_function("hash_to_group", |b| b.iter(|| G::hash_to_group(&items, b"bench")));
    group.bench_function("mul_encode", |b| b.iter(|| G::mul_encode(&batch, &scalars[0])));
    group.bench_function("mul_each_encode", |b| b.iter(|| G::mul_each_encode(&batch, &scalars)));
    group.bench_function("mul_base_encode", |b| b.iter(|| G::mul_base_encode(&scalars)));
    group
        .bench_function("multiscalar", |b| b.iter(|| G::vartime_multiscalar_mul(&batch, &scalars)));
    group.bench_function("encode", |b| b.iter(|| G::encode(&batch)));
    group.bench_function("decode", |b| b.iter(|| G::decode(&bytes)));
}
