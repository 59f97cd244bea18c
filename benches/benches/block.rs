//! The kernels of `psi-block`, on 16 KiB of blocks.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use psi_block::{Aes, Block, Prg, TweakableHash, derive_pairs, gf128, transpose};

const BLOCKS: usize = 1024;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let key = Block::random(&mut rand::rng());
    criterion.bench_function("key schedule", |b| b.iter(|| Aes::new(black_box(key))));

    let (aes, prg, hash) = (Aes::new(key), Prg::new(key), TweakableHash::new(key));
    let (mut input, mut output) = (vec![Block::ZERO; BLOCKS], vec![Block::ZERO; BLOCKS]);
    let mut pairs = vec![[Block::ZERO; 2]; BLOCKS];
    prg.fill(0, &mut input);

    let mut group = criterion.benchmark_group("blocks");
    group.throughput(Throughput::Elements(BLOCKS as u64));
    group.bench_function("encrypt", |b| b.iter(|| aes.encrypt(black_box(&mut output))));
    group.bench_function("PRG", |b| b.iter(|| prg.fill(0, black_box(&mut output))));
    group.bench_function("hash", |b| b.iter(|| hash.apply(0, black_box(&mut output))));
    group.bench_function("derive pairs", |b| {
        b.iter(|| derive_pairs(&input, &output, black_box(&mut pairs)));
    });
    group.bench_function("inner product", |b| {
        b.iter(|| gf128::inner_product(&input, black_box(&output)));
    });
    group.bench_function("transpose", |b| b.iter(|| transpose(&input, black_box(&mut output))));
    group.finish();
    criterion.final_summary();
}
