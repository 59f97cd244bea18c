//! Garbling, and the two OPRFs that are built on it. Everything is on one thread.

use std::hint::black_box;

use anyhow::Result;
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::{once, side_by_side},
    table::{Table, figure},
};
use psi_block::Block;
use psi_garble::{Circuit, Evaluator, Garbler, LOCKSTEP, Offset, aes, lowmc::Instance};
use psi_oprf::{
    Key,
    gc::{Cipher, GcKey, GcQuerier},
};

use super::pools::{self, Phases, ROUNDS};

const PROTOCOLS: [(&str, Cipher); 2] = [("gc-aes", Cipher::Aes), ("gc-lowmc", Cipher::LOWMC)];

pub(super) fn run() -> Result<()> {
    let table = Table::new(
        "Half-gates, with the time of the free gates included",
        ["circuit", "AND", "free", "build, ms", "garble, M AND/s", "evaluate, M AND/s"],
    );
    gates(&table, "AES-128", aes::circuit)?;
    for instance in Instance::ALL {
        gates(&table, &format!("LowMC {instance:?}"), || instance.circuit())?;
    }

    let table = Table::new(
        "gc setup, ns an item",
        ["protocol", "phone numbers", "128-bit values, not hashed first"],
    );
    PROTOCOLS.into_iter().for_each(|(name, cipher)| setup(&table, name, cipher));

    let table = pools::table("gc", "protocol");
    for (name, cipher) in PROTOCOLS {
        let key = GcKey::generate(cipher, &mut rand::rng());
        Phases::measure(&key, &GcQuerier::new(cipher))?.rows(&table, name, "base");
    }
    Ok(())
}

fn gates(table: &Table<6>, name: &str, build: impl Fn() -> &'static Circuit) -> Result<()> {
    const CALLS: usize = 32;
    let (rng, (circuit, built)) = (&mut rand::rng(), once(build));
    let key = vec![true; circuit.garbler_inputs()];
    let mut garbler = Garbler::new(circuit, &Offset::random(rng), &key)?;
    let mut evaluator = Evaluator::new(circuit);
    let labels: Vec<_> = (0..LOCKSTEP * 128).map(|_| Block::random(rng)).collect();
    let (mut garbled, mut scratch) = (Vec::new(), Vec::new());
    garbler.garble(LOCKSTEP, &labels, Block::random(rng), &mut garbled)?;

    let mut garble = || {
        for _ in 0..CALLS {
            scratch.clear();
            garbler.garble(LOCKSTEP, &labels, Block::random(rng), black_box(&mut scratch)).unwrap();
        }
    };
    let mut evaluate = || {
        for _ in 0..CALLS {
            black_box(evaluator.evaluate(LOCKSTEP, &labels, &garbled).unwrap());
        }
    };
    let millions = (CALLS * LOCKSTEP * circuit.and_gates()) as f64 / 1e6;
    let [garble, evaluate] =
        side_by_side(ROUNDS, [&mut garble, &mut evaluate]).map(|time| figure(millions / time.cpu));
    let [and, free] = [circuit.and_gates(), circuit.free_gates()].map(|count| count.to_string());
    table.row([name, &and, &free, &figure(built.cpu * 1e3), &garble, &evaluate]);
    Ok(())
}

fn setup(table: &Table<3>, name: &str, cipher: Cipher) {
    const COUNT: u64 = 1 << 16;
    const BATCH: usize = 4096;
    let key = GcKey::generate(cipher, &mut rand::rng());
    let numbers = phone_numbers(0..COUNT);
    let numbers = slices(&numbers);
    let values: Vec<[u8; 16]> = (0..COUNT).map(|_| rand::random()).collect();
    let mut hashed =
        || numbers.chunks(BATCH).for_each(|batch| drop(black_box(key.evaluate(batch))));
    let mut unhashed =
        || values.chunks(BATCH).for_each(|batch| drop(black_box(key.evaluate_unhashed(batch))));
    let [hashed, unhashed] = side_by_side(ROUNDS, [&mut hashed, &mut unhashed])
        .map(|time| figure(time.cpu * 1e9 / COUNT as f64));
    table.row([name, &hashed, &unhashed]);
}
