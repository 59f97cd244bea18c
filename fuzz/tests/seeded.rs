//! Every target on its seeds, and on seeded mutations of them.

use std::{
    panic,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use psi_fuzz::{TARGETS, Target};
use rand::{RngExt, SeedableRng, rngs::StdRng};

static PANICKED: AtomicBool = AtomicBool::new(false);

/// One test, so that the targets share their databases and a panic is laid at the right door.
#[test]
fn seeds_are_accepted_and_their_mutations_cause_no_panic() {
    psi_fuzz::on_panic(|| PANICKED.store(true, SeqCst));
    for target in &TARGETS {
        let seeds = target.seeds();
        for (choice, seeds) in (0..).zip(seeds.chunk_by(|one, next| one[0] == next[0])) {
            let decoder = format!("decoder {choice} of {}", target.name);
            assert_eq!(seeds[0][0], choice, "{decoder} has no seed");
            for (number, seed) in seeds.iter().enumerate() {
                assert!(accepts(target, seed), "{decoder} refuses its seed {number}");
            }
            let rng = &mut StdRng::seed_from_u64(choice.into());
            for seed in seeds.iter().cycle().take(target.mutations(choice)) {
                accepts(target, &mutated(seed, rng));
            }
        }
    }
}

fn accepts(target: &Target, input: &[u8]) -> bool {
    let outcome: thread::Result<_> = panic::catch_unwind(|| target.run(input));
    assert!(!PANICKED.load(SeqCst), "{} panicked on b\"{}\"", target.name, input.escape_ascii());
    outcome.unwrap()
}

/// The first byte stays, since it chooses the decoder.
fn mutated(seed: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    let at = rng.random_range(1..bytes.len());
    let end = bytes.len().min(at + rng.random_range(1..=8));
    match rng.random_range(0..8) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => drop(bytes.splice(at..at, seed[at..end].iter().copied())),
        // In front of a varint, this makes a huge number.
        3 => drop(bytes.splice(at..at, vec![0xff; rng.random_range(1..10)])),
        4 => bytes[at..end].fill([0, 0xff][rng.random_range(0..2)]),
        5 => bytes[at] = rng.random(),
        _ => bytes[at] ^= 1 << rng.random_range(0..8),
    }
    bytes
}
