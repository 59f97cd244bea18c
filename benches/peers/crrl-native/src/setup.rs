//! A Diffie-Hellman server's setup on crrl's GLS-254.

use std::{hint::black_box, time::Instant};

use crrl::gls254::{Point, Scalar};

/// The seconds that it takes to hash an item to the curve, multiply it and encode it, at the best
/// of three rounds. The OPRF's final hash is left out.
pub(crate) fn seconds_per_item() -> f64 {
    let key = black_box(Scalar::decode_reduce(&[0xa7; 48]));
    let items: Vec<String> = (0..256).map(|index| format!("+4917{index:09}")).collect();
    let round = |_| {
        let start = Instant::now();
        for item in &items {
            black_box((Point::hash_to_curve("", item.as_bytes()) * key).encode());
        }
        start.elapsed().as_secs_f64() / items.len() as f64
    };
    (0..3).map(round).fold(f64::INFINITY, f64::min)
}
