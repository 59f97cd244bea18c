//! What the client sees of the server's bins.

use rand::{SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    ClientTuples, Domain, Method,
    field::Field,
    packing::Packer,
    source::{Dealer, Supplier},
};

fn numbers(numbers: impl Iterator<Item = u32>) -> Arc<Set> {
    Arc::new(Set(Keys::Numbers(numbers.collect())))
}

/// How often each place in a bin matched, dummies included.
fn matches_by_place(ours: Arc<Set>, theirs: Arc<Set>) -> Vec<usize> {
    let rng = &mut StdRng::seed_from_u64(1);
    let plan = Plan::new(Domain::U32, ours.len(), theirs.len(), Method::Dealer).unwrap();
    let (dealer, tuples) = Dealer::new(plan, rng);
    let client = ClientTable::new(plan, ours, [7; 16]).unwrap();
    let server = ServerTable::new(tuples, theirs, [7; 16], rng).unwrap();
    let mut packer = Packer::new(Field::<u32>::new(plan.modulus()), plan.width());
    let mut counts = vec![0; plan.bin_size()];
    for range in 0..plan.ranges() {
        let bytes = dealer.supply(range, &[], rng).unwrap();
        let tuples = || ClientTuples::from_bytes(plan, range, bytes.clone()).unwrap();
        let answer = server.answer(range, &client.ask(tuples()).unwrap().1).unwrap();
        let tuples = tuples();
        let rows = answer.chunks(plan.row_bytes()).zip(tuples.products().chunks(plan.row_bytes()));
        for (count, (answers, products)) in counts.iter_mut().zip(rows) {
            let mut marks = vec![0; plan.width()];
            packer.mark_equal(answers, products, &mut marks);
            *count += marks.iter().sum::<u32>() as usize;
        }
    }
    counts
}

#[test]
fn the_place_of_a_match_is_uniform() {
    let set = || numbers((0..20_000_u32).map(|index| index.wrapping_mul(0x9e37_79b9)));
    let counts = matches_by_place(set(), set());
    assert_eq!(counts.iter().sum::<usize>(), 20_000);
    let expected = 20_000.0 / counts.len() as f64;
    let chi_squared: f64 =
        counts.iter().map(|&count| (count as f64 - expected).powi(2) / expected).sum();
    assert!(chi_squared < 2.5 * counts.len() as f64, "{counts:?}");
}

#[test]
fn dummies_match_neither_each_other_nor_the_extreme_values() {
    let (low, high) = (|| numbers(0..500), || numbers(u32::MAX - 499..=u32::MAX));
    for counts in [matches_by_place(low(), high()), matches_by_place(high(), low())] {
        assert_eq!(counts.iter().sum::<usize>(), 0);
    }
}
