//! The filters and their deltas, and the lookup table with its requests and replies.

use std::sync::LazyLock;

use psi_filter::{Cuckoo, Filter, Kind, Occupancy, Params};
use psi_pir::{Entries, Layout, Query, Request, Table};
use rand::RngExt;

use crate::{
    Decoder,
    input::{PART, choose, encode, for_each, join, parts, rng, split},
    sessions::shown,
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: filter, seeds: filters, mutations: 1000 },
    Decoder { run: table, seeds: tables, mutations: 150 },
    Decoder { run: request, seeds: requests, mutations: 150 },
    Decoder { run: reply, seeds: replies, mutations: 150 },
];

/// Ascending, from the least digest to the greatest.
static DIGESTS: LazyLock<Vec<u128>> = LazyLock::new(|| {
    let mut digests: Vec<u128> = rng().random_iter().take(600).chain([0, u128::MAX]).collect();
    digests.sort_unstable();
    digests
});

/// With and without labels, and with and without an overlay.
static TABLES: LazyLock<[(Layout, Vec<Vec<u8>>); 4]> =
    LazyLock::new(|| [(0, false), (0, true), (3, false), (3, true)].map(build_table));

/// Parameters, a filter and deltas. No lookup may fail on bytes that have been validated.
fn filter(input: &[u8]) -> Option<()> {
    let [params, filter, ref deltas @ ..] = split(input, PART)[..] else { return None };
    let params: Params = postcard::from_bytes(params).ok()?;
    assert_eq!(postcard::from_bytes(&encode(&params)), Ok(params));
    let valid = params.validate(filter).is_ok()
        && deltas.iter().all(|delta| params.validate_delta(delta).is_ok());
    let look_up = |digests: &[u128]| {
        let mut found = vec![false; digests.len()];
        let result = params.contains(filter, deltas, digests, &mut found);
        assert!(result.is_ok() || !valid);
        found
    };
    let mut digests = every(7);
    let mut ascending = look_up(&digests);
    digests.reverse();
    ascending.reverse();
    assert!(look_up(&digests) == ascending || !valid);
    params.validate(&shown(params.apply(filter, deltas))?).unwrap();
    valid.then_some(())
}

fn filters() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (step, fpp_bits) in [(70, 20), (1, 3)] {
        let digests = every(step);
        let mut all = Kind::ALL.map(|kind| Params::new(kind, 400, fpp_bits).unwrap()).to_vec();
        let unusual = Cuckoo::with_shape(700, 180, 5, fpp_bits + 6).unwrap();
        all.push(Params::Cuckoo(unusual.with_encoding(Occupancy::Bitmap)));
        for params in all {
            let (added, set) = digests.split_at(3);
            let removed = if params.can_remove() { &set[..2] } else { &[] };
            let deltas = [params.delta(&added[1..], removed), params.delta(&added[..1], &[])];
            let parts = [Ok(encode(&params)), params.build(set)].into_iter().chain(deltas);
            seeds.push(join(parts.map(Result::unwrap)));
        }
    }
    seeds
}

/// A layout and pieces. A private lookup gives what one in the clear gives.
fn table(input: &[u8]) -> Option<()> {
    let [layout, ref pieces @ ..] = split(input, PART)[..] else { return None };
    let layout: Layout = postcard::from_bytes(layout).ok()?;
    let (table, digests) = (shown(Table::new(&layout, pieces))?, every(150));
    let clear = table.lookup(&digests);
    let (query, requests) = Query::new(&layout, &digests, &mut rng()).ok()?;
    let requests = requests.each_ref().map(|request| Request::parse(&layout, request).unwrap());
    let replies = table.answer(&requests).ok()?;
    let private = query.finish([&replies[0], &replies[1]]).unwrap();
    // The two read an overlay differently if it is out of order.
    assert!(private == clear.unwrap() || layout.overlay_pieces() > 0);
    Some(())
}

fn tables() -> Vec<Vec<u8>> {
    TABLES
        .iter()
        .map(|(layout, pieces)| join([&encode(layout)].into_iter().chain(pieces)))
        .collect()
}

fn request(input: &[u8]) -> Option<()> {
    let ((layout, pieces), request) = choose(&*TABLES, input)?;
    let request = shown(Request::parse(layout, request))?;
    let pieces: Vec<_> = pieces.iter().map(Vec::as_slice).collect();
    Table::new(layout, &pieces).unwrap().answer(&[request]).unwrap();
    Some(())
}

fn requests() -> Vec<Vec<u8>> {
    for_each(&*TABLES, |(layout, _)| Query::new(layout, &every(300), &mut rng()).unwrap().1.into())
}

/// A layout, and the sum of the replies, repeated to their length. Any such reply is accepted.
fn reply(input: &[u8]) -> Option<()> {
    let [layout, rows] = parts(input);
    let layout: Layout = postcard::from_bytes(layout).ok()?;
    let (query, _) = shown(Query::new(&layout, &every(300), &mut rng()))?;
    let len = query.reply_len();
    let rows = rows.repeat(len.checked_div(rows.len())? + 1);
    query.finish([&rows[..len], &vec![0; len]]).unwrap();
    Some(())
}

fn replies() -> Vec<Vec<u8>> {
    let seed = |(layout, pieces): &(Layout, Vec<Vec<u8>>)| {
        let (_, requests) = Query::new(layout, &every(300), &mut rng()).unwrap();
        let requests = requests.each_ref().map(|request| Request::parse(layout, request).unwrap());
        let pieces: Vec<_> = pieces.iter().map(Vec::as_slice).collect();
        let replies = Table::new(layout, &pieces).unwrap().answer(&requests).unwrap();
        join([encode(layout), replies[0].iter().zip(&replies[1]).map(|(a, b)| a ^ b).collect()])
    };
    TABLES.iter().map(seed).collect()
}

/// Some of the digests, among them the first and the last.
fn every(step: usize) -> Vec<u128> {
    let (last, others) = DIGESTS.split_last().unwrap();
    others.iter().step_by(step).chain([last]).copied().collect()
}

fn build_table((label_len, changed): (usize, bool)) -> (Layout, Vec<Vec<u8>>) {
    let (set, mut pieces) = (every(6), Vec::new());
    let (added, set) = set.split_at(1);
    let add =
        |entries: &mut Entries, set: &[u128]| entries.add(set, &vec![9; set.len() * label_len]);
    let mut emit = |piece| {
        pieces.push(piece);
        Ok(())
    };
    let entries = set.len() as u64;
    let params = psi_pir::Params { entries, fpp_bits: 20, label_len, partitions: None };
    let mut layout = psi_pir::build(params, |_, entries| add(entries, set), &mut emit).unwrap();
    if changed {
        let change = |_, entries: &mut Entries| {
            entries.remove(&set[set.len() - 1..]);
            add(entries, added)
        };
        layout = psi_pir::overlay(&layout, 2, None, change, &mut emit).unwrap();
    }
    (layout, pieces)
}
