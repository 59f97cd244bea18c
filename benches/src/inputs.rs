//! Generated inputs.

use std::{env, ops::Range};

/// The `index`th of a billion distinct, valid, scattered phone numbers in E.164 form.
pub fn phone_number(index: u64) -> String {
    // The multiplier is coprime to the modulus, so this permutes 0..10^9.
    let scattered = index * 387_420_489 % 1_000_000_000;
    format!("+4917{scattered:09}")
}

/// The phone numbers with these indices.
pub fn phone_numbers(indices: Range<u64>) -> Vec<String> {
    indices.map(phone_number).collect()
}

/// Items as the batch interfaces take them.
pub fn slices<T: AsRef<[u8]>>(items: &[T]) -> Vec<&[u8]> {
    items.iter().map(AsRef::as_ref).collect()
}

/// The logarithm of a set's size, but at most `PSI_BENCH_MAX_BITS`, which makes a trial run short.
pub fn capped_bits(bits: u32) -> u32 {
    let cap = env::var("PSI_BENCH_MAX_BITS").ok();
    cap.map_or(bits, |cap| bits.min(cap.parse().expect("PSI_BENCH_MAX_BITS is a number")))
}
