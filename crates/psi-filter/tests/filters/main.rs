//! Every filter, through the public interface.

mod damage;
mod model;
mod parameters;
mod promises;

use psi_filter::{Cuckoo, Filter, Kind, Occupancy, Params};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Ascending digests whose low 16 bits are zero, as in a shard.
fn digests(seed: u64, count: usize) -> Vec<u128> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut digests: Vec<u128> = (0..count).map(|_| rng.random::<u128>() << 16).collect();
    digests.sort_unstable();
    digests
}

/// Each kind, and a Cuckoo filter of an unusual shape.
fn filters(items: usize, fpp_bits: u8) -> Vec<Params> {
    let mut all = Kind::ALL.map(|kind| Params::new(kind, items as u64, fpp_bits).unwrap()).to_vec();
    let capacity = all[0].capacity();
    let unusual = Cuckoo::with_shape(capacity, capacity / 4 + 3, 5, (fpp_bits + 4).clamp(9, 64));
    all.push(Params::Cuckoo(unusual.unwrap().with_encoding(Occupancy::Bitmap)));
    all
}

fn lookup(params: &impl Filter, filter: &[u8], deltas: &[&[u8]], digests: &[u128]) -> Vec<bool> {
    let mut found = vec![false; digests.len()];
    params.contains(filter, deltas, digests, &mut found).unwrap();
    found
}

fn matches(params: &impl Filter, filter: &[u8], digests: &[u128]) -> usize {
    lookup(params, filter, &[], digests).into_iter().filter(|&found| found).count()
}
