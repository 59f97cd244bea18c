//! Every target on its seeds, and on seeded mutations of them.

use std::{
    panic,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use psi_fuzz::{TARGETS, Target, mutate};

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
            for (round, seed) in (0..).zip(seeds.iter().cycle().take(target.mutations(choice))) {
                accepts(target, &mutate(seed, round));
            }
        }
    }
}

fn accepts(target: &Target, input: &[u8]) -> bool {
    let outcome = panic::catch_unwind(|| target.run(input));
    assert!(!PANICKED.load(SeqCst), "{} panicked on b\"{}\"", target.name, input.escape_ascii());
    outcome.unwrap()
}
