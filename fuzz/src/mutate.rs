//! The seeded test's mutations. libFuzzer uses them beside its own, which seldom change a varint's
//! length and leave the rest in place.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::input::encode;

/// An input with one change. The first byte stays, since it chooses the decoder.
pub fn mutate(input: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, rng) = (input.to_vec(), &mut StdRng::seed_from_u64(seed));
    if bytes.len() < 2 {
        return bytes;
    }
    let at = rng.random_range(1..bytes.len());
    let end = bytes.len().min(at + rng.random_range(1..=8));
    match rng.random_range(0..12) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => drop(bytes.splice(at..at, input[at..end].iter().copied())),
        3 => bytes[at..end].fill([0, 0xff][rng.random_range(0..2)]),
        4 | 5 => bytes[at] ^= 1 << rng.random_range(0..8),
        _ => {
            let (old, rest) =
                postcard::take_from_bytes(&input[at..]).unwrap_or((0_u64, &input[end..]));
            let power = 1_u64 << rng.random_range(0..64);
            let numbers =
                [0, 1, old.wrapping_sub(1), old.wrapping_add(1), power - 1, power, u64::MAX];
            bytes = [&input[..at], &encode(&numbers[rng.random_range(0..numbers.len())]), rest]
                .concat();
        }
    }
    bytes
}
