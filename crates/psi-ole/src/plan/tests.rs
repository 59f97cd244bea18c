//! What every plan promises, over all sizes, domains and methods.

use super::{bins::OVERFLOW, *};

fn plans() -> impl Iterator<Item = Plan> {
    let sizes = [0, 1, 2, 100, 1 << 10, 10_000, 1 << 16, 1 << 20, 1 << 24, MAX_ITEMS];
    let pairs = sizes.into_iter().flat_map(move |client| sizes.map(|server| (client, server)));
    pairs.flat_map(|(client, server)| {
        let methods = Method::TWO_PARTY.iter().chain(&[Method::Dealer]);
        methods.flat_map(move |&method| {
            [Domain::U32, Domain::Bytes]
                .map(|domain| Plan::new(domain, client, server, method).unwrap())
        })
    })
}

#[test]
fn the_binomial_tail_of_a_bin_is_within_bounds() {
    for plan in plans() {
        let (items, chance) = (plan.server_items(), 1.0 / plan.table_bins as f64);
        let (mut term, mut tail) = ((items as f64 * (-chance).ln_1p()).exp(), 0.0);
        for count in 1..=items.min(1000) {
            term *= (items - count + 1) as f64 / count as f64 * chance / (1.0 - chance);
            tail += if count > plan.bin_size { term } else { 0.0 };
        }
        assert!(tail * plan.bins() as f64 <= OVERFLOW, "{plan:?}");
    }
}

#[test]
fn fields_are_large_enough_and_messages_bounded() {
    for plan in plans() {
        let (values, dummies) = (plan.item_values(), plan.modulus - 1 - plan.item_values());
        match plan.domain() {
            Domain::U32 => {
                assert!(values * plan.table_bins as u64 >= 1 << 32 && 2 * dummies >= values);
            }
            Domain::Bytes => {
                assert!(values / plan.bin_size as u64 > 1 << 54 && dummies > 1 << 55);
            }
        }
        let Traffic { offline, online } = plan.traffic();
        assert!(offline.max(online) / (plan.ranges() as u64) < 10 << 20, "{plan:?}");
        assert!(plan.method() != Method::Ot || transfer::request_bytes(&plan) <= 1 << 20);
    }
    let too_many = Plan::new(Domain::U32, 1, MAX_ITEMS + 1, Method::Ot);
    assert_eq!(too_many, Err(Error::TooManyItems(MAX_ITEMS + 1)));
}

#[test]
fn traffic_is_within_the_papers() {
    let traffic = |method| Plan::new(Domain::U32, 1 << 20, 1 << 20, method).unwrap().traffic();
    assert!(traffic(Method::Dealer).online * 8 <= 516 << 20);
    assert!(traffic(Method::Dealer).offline <= 62 << 20);
    assert!(traffic(Method::Ot).offline * 7 <= 23_896 << 20);
    #[cfg(feature = "lattice")]
    assert!(traffic(Method::Lattice).offline <= 482 << 20);
}
