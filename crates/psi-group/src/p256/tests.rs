use super::*;
use crate::{
    curve::oracle::{self, Contest},
    lanes::Software,
};

const MODULUS: &str = "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff";

fn contests() -> impl Iterator<Item = Contest<P256>> {
    let software = [Vector::<Software, 5>::boxed(), Vector::<Software, 9>::boxed()];
    vector_backends().chain(software).map(|ours| Contest { ours, library: &Portable })
}

#[test]
fn random_batches_equal_the_library() {
    contests().for_each(|contest| contest.random_batches());
}

/// These include `n - 2d` for every digit and `d (2^256 - n)`, where a loop comes nearest to adding
/// equal points.
#[test]
fn edge_scalars_equal_the_library() {
    contests().for_each(|contest| contest.edge_scalars(&[]));
}

#[test]
fn sums_are_complete() {
    contests().for_each(|contest| contest.special_sums());
}

#[test]
fn exceptional_maps_equal_the_library() {
    // The map's denominator vanishes at zero and at the roots of 1/10.
    let root = "95d527d249c8dc5cadbf4c70bb59aaab72c14fffbad5622bd147b86a639ec6d9";
    let inputs = ["", MODULUS, root, &"f".repeat(96)];
    let inputs = inputs.map(|digits| hex::decode(format!("{digits:0>96}")).unwrap());
    contests().for_each(|contest| contest.special_maps(&inputs));
}

#[test]
fn invalid_encodings_are_refused() {
    // There is a point with `x = 0`, so with `x = p` too unless it is refused; none has `x = 1`.
    let encoding = |tag: u8, x: &str| hex::decode(format!("{tag:02x}{x:0>64}")).unwrap();
    let mut invalid = vec![encoding(2, MODULUS), encoding(3, "1")];
    invalid.extend([0, 1, 4, 5, 6, 0x82].map(|tag| encoding(tag, "0")));
    for contest in contests() {
        contest.decoding(&invalid);
        let (ours, zero_x) = (contest.ours, encoding(2, "0"));
        let point = ours.decode(&zero_x).unwrap();
        assert_eq!(ours.encode(&ours.add(&ours.mul_base(&[Scalar::ZERO]), &point, false)), zero_x);
    }
}

#[test]
fn batches_of_any_length_work() {
    oracle::check_chunking::<P256>();
}
