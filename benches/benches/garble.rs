//! Garbling and evaluation, counted in AND gates, and LowMC in the clear.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use psi_block::Block;
use psi_garble::{
    Circuit, Evaluator, Garbler, LOCKSTEP, Offset, aes,
    lowmc::{Instance, LowMc},
};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    half_gates(&mut criterion, "AES", aes::circuit());
    half_gates(&mut criterion, "LowMC", Instance::M1R208.circuit());

    let (cipher, mut blocks) = (LowMc::new(Instance::M1R208, Block::ONES), [Block::ZERO; 1024]);
    criterion
        .benchmark_group("LowMC in the clear")
        .throughput(Throughput::Elements(blocks.len() as u64))
        .bench_function("encrypt", |b| b.iter(|| cipher.encrypt(black_box(&mut blocks))));
    criterion.final_summary();
}

fn half_gates(criterion: &mut Criterion, name: &str, circuit: &Circuit) {
    let (offset, key) = (Offset::from_secret(Block::ONES), vec![true; circuit.garbler_inputs()]);
    let (mut garbler, labels) =
        (Garbler::new(circuit, &offset, &key).unwrap(), [Block::ONES; 1024]);
    let (mut evaluator, mut garbled) = (Evaluator::new(circuit), Vec::new());
    let mut garble = |garbled: &mut Vec<u8>| {
        garbled.clear();
        garbler.garble(LOCKSTEP, &labels, Block::ZERO, garbled).unwrap();
    };
    garble(&mut garbled);

    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements((LOCKSTEP * circuit.and_gates()) as u64));
    group.bench_function("garble", |b| b.iter(|| garble(black_box(&mut garbled))));
    group
        .bench_function("evaluate", |b| b.iter(|| evaluator.evaluate(LOCKSTEP, &labels, &garbled)));
}
