//! The batch operations of GLS-254 and P-256.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use psi_benches::inputs::{phone_numbers, slices};
use psi_group::{Gls254, Group, P256, Scalar};

const ITEMS: u64 = 256;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    operations::<Gls254>(&mut criterion);
    operations::<P256>(&mut criterion);
    criterion.final_summary();
}

fn operations<G: Group>(criterion: &mut Criterion) {
    let numbers = phone_numbers(0..ITEMS);
    let items = slices(&numbers);
    let hash = || G::hash_to_group(black_box(&items), b"benchmark");
    let scalars = G::Scalar::random_batch(items.len(), &mut rand::rng());
    let points = hash();
    let encoded = G::encode(&points);

    let mut group = criterion.benchmark_group(format!("{} on {}", G::IDENTIFIER, G::backend()));
    group.throughput(Throughput::Elements(ITEMS));
    group.bench_function("hash to group", |b| b.iter(hash));
    group.bench_function("one scalar for all", |b| b.iter(|| G::mul(&points, &scalars[0])));
    group.bench_function("one scalar each", |b| b.iter(|| G::mul_each(&points, &scalars)));
    group.bench_function("fixed base", |b| b.iter(|| G::mul_base(&scalars)));
    group.bench_function("encode", |b| b.iter(|| G::encode(&points)));
    group.bench_function("decode", |b| b.iter(|| G::decode(&encoded)));
    group.finish();
}
