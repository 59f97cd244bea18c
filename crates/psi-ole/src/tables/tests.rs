//! What the client sees of the server's bins.

use rand::{SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    ClientTuples, Domain, Method,
    field::Field,
    packing::Packer,
    source::{Dealer, Supplier},
    tuples::TAG_BYTES,
};

fn numbers(numbers: impl Iterator<Item = u32>) -> Arc<Set> {
    Arc::new(Set(Keys::Numbers(numbers.collect())))
}

/// How often each place in a bin matched, dummies included, if the client asks for its values less
/// `shift`.
fn matches_by_place(ours: Arc<Set>, theirs: Arc<Set>, shift: u32) -> Vec<usize> {
    let rng = &mut StdRng::seed_from_u64(1);
    let plan = Plan::new(Domain::U32, ours.len(), theirs.len(), Method::Dealer).unwrap();
    let (dealer, tuples) = Dealer::new(plan, rng);
    let client = ClientTable::new(plan, ours, [7; 16]).unwrap();
    let server = ServerTable::new(tuples, theirs, [7; 16], rng).unwrap();
    let field = Field::<u32>::new(plan.modulus());
    let mut packer = Packer::new(field, plan.width());
    let mut counts = vec![0; plan.bin_size()];
    for range in 0..plan.ranges() {
        let bytes = dealer.supply(range, &[], rng).unwrap();
        let tuples = || ClientTuples::from_bytes(plan, range, bytes.clone()).unwrap();
        let (mut request, mut row) = (client.ask(tuples()).unwrap().1, vec![0; plan.width()]);
        packer.read(&request.split_off(TAG_BYTES), &mut row).unwrap();
        row.iter_mut().for_each(|masked| *masked = field.add(*masked, shift));
        packer.append(&row, &mut request);
        let answer = server.answer(range, &request).unwrap();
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
    let counts = matches_by_place(set(), set(), 0);
    assert_eq!(counts.iter().sum::<usize>(), 20_000);
    let expected = 20_000.0 / counts.len() as f64;
    let chi_squared: f64 =
        counts.iter().map(|&count| (count as f64 - expected).powi(2) / expected).sum();
    assert!(chi_squared < 2.5 * counts.len() as f64, "{counts:?}");
}

#[test]
fn dummies_match_neither_each_other_nor_the_extreme_values() {
    let (low, high) = (|| numbers(0..500), || numbers(u32::MAX - 499..=u32::MAX));
    for counts in [matches_by_place(low(), high(), 0), matches_by_place(high(), low(), 0)] {
        assert_eq!(counts.iter().sum::<usize>(), 0);
    }
}

#[test]
fn a_client_cannot_count_the_empty_places_of_a_bin() {
    let plan = Plan::new(Domain::U32, 0, 500, Method::Dealer).unwrap();
    let dummies = (plan.modulus() - 1 - plan.item_values()) as u32;
    for shift in [1, 2, dummies / 2, dummies] {
        let counts = matches_by_place(numbers(0..0), numbers(0..500), shift);
        assert_eq!(counts.iter().sum::<usize>(), 0);
    }
}

#[test]
fn runs_of_numbers_fit_because_they_are_scrambled() {
    let runs = || (0..6000_u32).map(|index| (index / 1000) << 24 | (index % 1000));
    let plan = Plan::new(Domain::U32, 6000, 0, Method::Dealer).unwrap();
    let fits = |set: &Arc<Set>, key: u128| {
        ClientTable::new(plan, Arc::clone(set), key.to_le_bytes()).is_ok()
    };
    let (plain, items): (_, Vec<_>) = (numbers(runs()), runs().map(u32::to_be_bytes).collect());
    let unlucky = (0..20_000).find(|&key| !fits(&plain, key)).unwrap();
    let set = Set::new(Domain::U32, items.len(), |index| &items[index]).unwrap();
    assert!(fits(&Arc::new(set), unlucky));
}
