//! Correlated OT for each `k`, and the setup of `nr`.

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use psi_benches::inputs::{phone_numbers, slices};
use psi_block::Block;
use psi_group::Ristretto255;
use psi_oprf::{Key, nr::NrKey};
use psi_ot::{
    ROW,
    extension::{FieldBits, Offer, Receiver},
};

const ROWS: usize = 1024;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    correlated(&mut criterion);
    nr_setup(&mut criterion);
    criterion.final_summary();
}

fn correlated(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("correlated OT");
    group.throughput(Throughput::Elements((ROWS * ROW) as u64));
    for bits in [1, 2, 4, 8] {
        let (rng, k) = (&mut rand::rng(), FieldBits::new(bits).unwrap());
        let (offer, message) = Offer::<Ristretto255>::new(b"bench", k, Block::random(rng), rng);
        let (receiver, acceptance) =
            Receiver::new::<Ristretto255>(b"bench", k, &message, rng).unwrap();
        let sender = offer.open(&acceptance).unwrap();

        let [mut chosen, mut zeros] = [(); 2].map(|()| vec![Block::ZERO; ROWS * ROW]);
        let mut first_rows = (0..).step_by(ROWS);
        let mut request = || {
            let row = first_rows.next().unwrap();
            (row, receiver.correlated(row, &[Block::ONES; ROWS], &mut chosen).unwrap())
        };
        group.bench_function(BenchmarkId::new("receiver", bits), |b| b.iter(&mut request));
        group.bench_function(BenchmarkId::new("sender", bits), |b| {
            let serve = |(row, request): (u64, Vec<u8>)| {
                sender.correlated(row, &request, &mut zeros).unwrap()
            };
            b.iter_batched(&mut request, serve, BatchSize::PerIteration);
        });
    }
}

fn nr_setup(criterion: &mut Criterion) {
    let (key, items) = (NrKey::<Ristretto255>::generate(&mut rand::rng()), phone_numbers(0..1024));
    let items = slices(&items);
    let mut group = criterion.benchmark_group("nr");
    group.throughput(Throughput::Elements(items.len() as u64));
    group.bench_function("setup", |b| b.iter(|| key.evaluate(&items)));
}
