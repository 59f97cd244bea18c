use crrl::{
    blake2s::Blake2s256,
    gls254::{Point, Scalar as Residue},
};

use super::*;
use crate::{
    curve::oracle::{self, Contest},
    lanes::Software,
};

fn contests() -> impl Iterator<Item = Contest<Gls254>> {
    let backends = vector_backends().into_iter().chain([Vector::<Software>::boxed()]);
    backends.map(|ours| Contest { ours, library: &Portable })
}

#[test]
fn random_batches_equal_crrl() {
    contests().for_each(|contest| contest.random_batches());
}

#[test]
fn edge_scalars_equal_crrl() {
    // Multiples of the endomorphism's eigenvalue, and the scalars whose halves are largest.
    let (mu, one) = (Residue::MU, Residue::ONE);
    let corner = (mu + one).half();
    let special = [mu, mu + one, mu - one, mu.mul8(), one.half(), corner, corner + one, mu.half()];
    contests().for_each(|contest| contest.edge_scalars(&special.map(Scalar)));
}

#[test]
fn sums_are_complete() {
    contests().for_each(|contest| contest.special_sums());
}

#[test]
fn extreme_and_opposite_maps_equal_crrl() {
    let mut opposite = vec![0; 32];
    opposite[16] = 1;
    let inputs = [vec![0; 32], opposite, vec![0xff; 32]];
    contests().for_each(|contest| contest.special_maps(&inputs));
}

#[test]
fn the_map_is_the_one_inside_crrl() {
    for message in 0..32 {
        let uniform = [1, 2].map(|half| Blake2s256::hash(&[half, 0x52, message]));
        let ours = Portable.encode(&Portable.map_pairs(uniform.as_flattened()));
        assert_eq!(ours, Point::hash_to_curve("", &[message]).encode());
    }
}

#[test]
fn invalid_encodings_are_refused() {
    // The generator plus the modulus, in either half, is the same field element.
    let unreduced = [0, 16].map(|half| {
        let mut bytes = Point::BASE.encode().to_vec();
        [(0, 1), (7, 0x80), (15, 0x80)].iter().for_each(|(i, bit)| bytes[half + i] ^= bit);
        bytes
    });
    let off_curve = (1..).map(|byte| vec![byte; 32]).find(|w| Point::decode(w).is_none()).unwrap();
    let invalid = [&unreduced[..], &[vec![0; 32], off_curve]].concat();
    contests().for_each(|contest| contest.decoding(&invalid));
}

#[test]
fn batches_of_any_length_work() {
    oracle::check_chunking::<Gls254>();
}
