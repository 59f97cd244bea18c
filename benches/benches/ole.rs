//! Hashing to bins, and the tuples of one range from each source.

use std::sync::Arc;

use criterion::{BatchSize, Criterion};
use psi_ole::{
    ClientTable, Domain, Method, Plan, ServerTable, Set,
    source::{Dealer, Offer, Supplier, join},
};

const ITEMS: usize = 1 << 20;

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for domain in [Domain::U32, Domain::Bytes] {
        bins(&mut criterion, domain);
        tuples(&mut criterion, domain);
    }
    criterion.final_summary();
}

fn bins(criterion: &mut Criterion, domain: Domain) {
    let item = |index: u32| index.wrapping_mul(0x9e37_79b9).to_be_bytes();
    let items: Vec<_> = (0..ITEMS as u32).map(item).collect();
    let set = Arc::new(Set::new(domain, ITEMS, |index| &items[index]).unwrap());
    let (plan, rng) = (Plan::new(domain, ITEMS, ITEMS, Method::Dealer).unwrap(), &mut rand::rng());
    let mut group = criterion.benchmark_group(format!("bins, {domain:?}"));
    group.bench_function("client", |b| {
        b.iter(|| ClientTable::new(plan, Arc::clone(&set), rand::random()).unwrap());
    });
    group.bench_function("server", |b| {
        b.iter(|| {
            ServerTable::new(Dealer::new(plan, rng).1, Arc::clone(&set), rand::random(), rng)
                .unwrap()
        });
    });
}

fn tuples(criterion: &mut Criterion, domain: Domain) {
    let (plan, rng) = (|method| Plan::new(domain, ITEMS, ITEMS, method).unwrap(), &mut rand::rng());
    let mut group = criterion.benchmark_group(format!("one range of tuples, {domain:?}"));
    let dealt = plan(Method::Dealer);
    group.bench_function("the dealer", |b| {
        b.iter(|| Dealer::new(dealt, rng).0.supply(0, &[], rng).unwrap())
    });
    for &method in Method::TWO_PARTY {
        let open = || {
            let (offer, _, message) = Offer::new(plan(method), &mut rand::rng()).unwrap();
            let (source, acceptance) = join(plan(method), &message, &mut rand::rng()).unwrap();
            (source, offer.open(&acceptance).unwrap())
        };
        group.bench_function(method.to_string(), |b| {
            b.iter_batched_ref(
                open,
                |(source, supplier)| {
                    let (order, request) = source.order(0, rng).unwrap();
                    order.receive(&supplier.supply(0, &request, rng).unwrap()).unwrap()
                },
                BatchSize::PerIteration,
            );
        });
    }
}
