//! Lookups against a plain set, what a server sees, and what is refused.

mod common;

use common::{Published, Set, params, random_set, rng};
use proptest::prelude::*;
use psi_pir::{
    Entries, Error, Layout, MAX_BATCH, MAX_PASS, MAX_REPLY_LEN, Params, Query, Request, Table,
};
use rand::{Rng, RngExt, rngs::StdRng, seq::SliceRandom};
use serde_json::json;

/// Members, as many strangers and a repeat, shuffled.
fn probes(set: &Set, members: usize, rng: &mut StdRng) -> Vec<u128> {
    let mut digests: Vec<u128> = set.keys().step_by(set.len() / members + 1).copied().collect();
    digests.extend((0..members).map(|_| rng.random::<u128>()));
    digests.push(digests[0]);
    digests.shuffle(rng);
    digests
}

/// Removes, relabels and adds about `count` entries each, and returns the net change.
fn edit(set: &mut Set, count: usize, label_len: usize, rng: &mut StdRng) -> (Set, Vec<u128>) {
    let mut members: Vec<u128> = set.keys().copied().collect();
    let (chosen, _) = members.partial_shuffle(rng, 2 * count);
    let (gone, relabelled) = chosen.split_at(chosen.len() / 2);
    let mut added = random_set(rng, count, label_len);
    added.extend(relabelled.iter().copied().zip(random_set(rng, count, label_len).into_values()));
    gone.iter().for_each(|digest| drop(set.remove(digest)));
    set.extend(added.clone());
    // Some new labels come with a removal of the old one, and some without.
    (added, [gone, &relabelled[..relabelled.len() / 2]].concat())
}

fn layout_with(changes: serde_json::Value) -> Result<Layout, serde_json::Error> {
    let mut fields = json!({
        "fpp_bits": 40, "partition_bits": 0, "label_len": 0, "piece_rows": 21_868,
        "base_pieces": 819, "overlay_pieces": 0, "tail_changes": 0,
    });
    fields.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(fields)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn lookups_agree_with_a_plain_set_through_changes(
        size in prop_oneof![0..4usize, 0..100usize, 0..4000usize],
        label_len in prop_oneof![Just(0), 1..40usize, 100..1001usize],
        fpp_bits in prop_oneof![Just(40u8), 30..=64u8],
        members in prop_oneof![1..7usize, 1..200usize],
        seed: u64,
    ) {
        let rng = &mut rng(seed);
        let base = random_set(rng, size, label_len);
        let mut published = Published::new(&base, Params { fpp_bits, ..params(&base, label_len) })?;
        published.assert_holds(&base, &probes(&base, members, rng), rng);
        for count in [size / 24 + 1, 1, 0] {
            let mut set = base.clone();
            let (added, removed) = edit(&mut set, count, label_len, rng);
            published.change(&added, &removed, None);
            let mut digests = probes(&set, members, rng);
            digests.extend(added.keys().chain(&removed));
            published.assert_holds(&set, &digests, rng);
        }
    }
}

#[test]
fn a_table_of_several_pieces_holds_every_entry() {
    for (size, label_len) in [(2_700_000, 0), (45_000, 1000)] {
        let rng = &mut rng(1);
        let mut set = random_set(rng, size, label_len);
        let mut published = Published::new(&set, params(&set, label_len)).unwrap();
        assert!(published.layout.base_pieces() > 1);
        let (added, removed) = edit(&mut set, size / 14, label_len, rng);
        published.change(&added, &removed, None);
        assert!(published.layout.overlay_pieces() > 1);
        let mut digests = probes(&set, 50_000, rng);
        digests.extend(removed.iter().take(10_000));
        digests.shuffle(rng);
        published.assert_holds(&set, &digests, rng);
    }
}

#[test]
fn a_whole_batch_may_fall_in_one_small_partition() {
    let partitions = [0, 49, 50, u16::MAX];
    let in_partition = |number: u16, digest: u128| u128::from(number) << 112 | digest >> 16;
    for (sizes, label_len) in [([200_000, 3000, 0, 1], 0), ([30_000, 1000, 0, 1], 900)] {
        let rng = &mut rng(2);
        let mut set = Set::new();
        for (number, size) in partitions.into_iter().zip(sizes) {
            let entries = random_set(rng, size, label_len).into_iter();
            set.extend(entries.map(|(digest, label)| (in_partition(number, digest), label)));
        }
        let params = Params { partitions: Some(&partitions), ..params(&set, label_len) };
        let mut published = Published::new(&set, params).unwrap();
        let mut digests: Vec<u128> = set.keys().copied().filter(|key| key >> 112 == 49).collect();
        // The same low bits in another partition are another digest.
        let moved = in_partition(7, digests[0] << 16);
        digests.insert(1, moved);
        digests.extend(set.keys().step_by(7));
        published.assert_holds(&set, &digests, rng);

        let added = Set::from([(moved, set.remove(&digests[0]).unwrap())]);
        published.change(&added, &digests[..1], Some(&[7, 49]));
        set.extend(added);
        published.assert_holds(&set, &digests, rng);
    }
}

#[test]
fn removing_a_digest_spares_another_with_its_fingerprint() {
    for label_len in [0, 20] {
        let rng = &mut rng(3);
        let mut set = random_set(rng, 500, label_len);
        let kept = *set.keys().next().unwrap();
        set.insert(kept ^ 4, vec![7; label_len]);
        let mut published = Published::new(&set, params(&set, label_len)).unwrap();
        published.change(&Set::new(), &[kept ^ 4], None);
        let found = published.private_lookup(&[kept, kept ^ 4], rng);
        let labels = &found[0].as_ref().unwrap().labels;
        assert!(label_len == 0 || labels.len() == 2 && labels.contains(&set[&kept]));
        assert_eq!(found[1], None);
    }
}

#[test]
fn false_matches_follow_the_chosen_rate() {
    for (fpp_bits, label_len) in [(8, 0), (8, 1), (17, 0)] {
        let rng = &mut rng(4);
        let set = random_set(rng, 100_000, label_len);
        let published =
            Published::new(&set, Params { fpp_bits, ..params(&set, label_len) }).unwrap();
        let strangers: Vec<u128> = rng.random_iter().take(1 << 20).collect();
        let found = published.with_table(|table| table.lookup(&strangers)).unwrap();
        let (matches, allowed) = (found.iter().flatten().count(), (1 << 20 >> fpp_bits) as f64);
        assert!((matches as f64) < allowed + 4.0 * allowed.sqrt(), "{matches} at 2^-{fpp_bits}");
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_order_of_reading() {
    for label_len in [0, 20] {
        let set = random_set(&mut rng(5), 5000, label_len);
        let mut pieces = Vec::new();
        let backwards = |_, entries: &mut Entries| {
            set.iter().rev().try_for_each(|(&digest, label)| entries.add(&[digest], label))
        };
        let emit = |piece| {
            pieces.push(piece);
            Ok(())
        };
        psi_pir::build(params(&set, label_len), backwards, emit).unwrap();
        assert!(pieces == Published::new(&set, params(&set, label_len)).unwrap().pieces);
    }
}

#[test]
fn a_request_shows_only_the_padded_size() {
    let (layout, rng) = (layout_with(json!({})).unwrap(), &mut rng(6));
    let spread: Vec<u128> = rng.random_iter().take(1024).collect();
    let batches = [&spread[..], &spread[..897], &[0; 1000], &[u128::MAX; 1024], &spread[..]];
    let requests = batches.map(|digests| Query::new(&layout, digests, rng).unwrap().1).concat();
    for request in &requests {
        assert_eq!(request.len(), requests[0].len());
        assert_eq!(Request::parse(&layout, request).unwrap().batch(), 1024);
        let (blocks, _) = request[8..].as_chunks::<16>();
        for bit in 0..128 {
            let ones = blocks.iter().filter(|block| block[bit / 8] >> (bit % 8) & 1 == 1).count();
            let deviation =
                (2.0 * ones as f64 - blocks.len() as f64) / (blocks.len() as f64).sqrt();
            assert!(deviation.abs() < 5.0, "bit {bit} is {deviation} deviations off");
        }
    }
    // No key material repeats, among padding slots or between queries.
    let firsts = requests.iter().step_by(2);
    let mut blocks: Vec<_> = firsts.flat_map(|request| request[8..].as_chunks::<16>().0).collect();
    blocks.sort_unstable();
    assert!(blocks.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn traffic_at_a_billion_entries_is_within_the_documented_bounds() {
    let (layout, rng) = (layout_with(json!({})).unwrap(), &mut rng(7));
    for (contacts, limit) in [(1, 2000), (1024, 1_500_000), (10_000, 12_500_000)] {
        let digests: Vec<u128> = rng.random_iter().take(contacts).collect();
        let (query, requests) = Query::new(&layout, &digests, rng).unwrap();
        assert!(2 * (requests[0].len() + query.reply_len()) < limit);
    }
}

#[test]
fn an_overflow_is_an_error_that_the_requests_do_not_show() {
    let layout = layout_with(json!({})).unwrap();
    let neighbours: Vec<u128> = (0..100).map(|row| row << 105).collect();
    let (query, requests) = Query::new(&layout, &neighbours, &mut rng(8)).unwrap();
    for request in &requests {
        assert_eq!(Request::parse(&layout, request).unwrap().batch(), 112);
    }
    let reply = vec![0; query.reply_len()];
    assert_eq!(query.finish([&reply, &reply]), Err(Error::Overflow));
}

#[test]
fn long_labels_lower_the_batch_limit() {
    let (plain, rng) = (layout_with(json!({})).unwrap(), &mut rng(9));
    let labelled = layout_with(json!({ "label_len": 1000 })).unwrap();
    assert_eq!(plain.max_batch(), MAX_BATCH);
    assert!(labelled.max_batch() < MAX_BATCH);
    for layout in [plain, labelled] {
        let limit = layout.max_batch();
        let (query, _) = Query::new(&layout, &vec![1; limit], rng).unwrap();
        assert!(query.reply_len() <= MAX_REPLY_LEN);
        let error = Query::new(&layout, &vec![1; limit + 1], rng).unwrap_err();
        assert_eq!(error, Error::BatchTooLarge { given: limit + 1, limit });
    }
}

#[test]
fn layouts_are_validated_and_the_extreme_ones_are_harmless() {
    for invalid in [
        json!({ "fpp_bits": 0 }),
        json!({ "fpp_bits": 65 }),
        json!({ "partition_bits": 8 }),
        json!({ "label_len": 4097 }),
        json!({ "piece_rows": 0 }),
        json!({ "base_pieces": 0 }),
        json!({ "base_pieces": 1 << 20 }),
        json!({ "base_pieces": 1, "piece_rows": u32::MAX }),
        json!({ "overlay_pieces": 820, "tail_changes": 1 }),
        json!({ "overlay_pieces": 1 }),
        json!({ "tail_changes": 1 }),
    ] {
        assert!(layout_with(invalid.clone()).is_err(), "{invalid}");
    }
    let rng = &mut rng(10);
    for extreme in [
        json!({ "piece_rows": 1, "base_pieces": u32::MAX, "fpp_bits": 1 }),
        json!({ "piece_rows": 1, "base_pieces": 1, "label_len": 1, "partition_bits": 16 }),
        json!({ "label_len": 4096, "fpp_bits": 64, "overlay_pieces": 1, "tail_changes": 255 }),
    ] {
        let layout = layout_with(extreme).unwrap();
        assert_eq!(serde_json::from_value::<Layout>(json!(layout)).unwrap(), layout);
        let digests: Vec<u128> = rng.random_iter().take(layout.max_batch().min(500)).collect();
        assert!(!digests.is_empty());
        // Any reply of the right length gives results: an error would tell a liar what was read.
        for pattern in [Some(0), Some(0xff), None] {
            let (query, _) = Query::new(&layout, &digests, rng).unwrap();
            let mut lie = vec![pattern.unwrap_or(0); query.reply_len()];
            if pattern.is_none() {
                rng.fill_bytes(&mut lie);
            }
            let honest = vec![0; lie.len()];
            assert_eq!(query.finish([&lie, &honest]).unwrap().len(), digests.len());
        }
    }
}

#[test]
fn malformed_messages_are_refused() {
    let rng = &mut rng(11);
    let set = random_set(rng, 20_000, 0);
    let published = Published::new(&set, params(&set, 0)).unwrap();
    let layout = published.layout;
    let (query, [request, _]) = Query::new(&layout, &[1, 2, 3], rng).unwrap();
    let with = |start: usize, bytes: &[u8]| {
        let mut changed = request.clone();
        changed[start..][..bytes.len()].copy_from_slice(bytes);
        Request::parse(&layout, &changed).unwrap_err()
    };
    for (start, bytes) in [(0, [2]), (1, [2]), (2, [0]), (2, [9]), (request.len() - 1, [0x80])] {
        assert!(matches!(with(start, &bytes), Error::BadRequest(_)), "byte {start}");
    }
    assert_eq!(with(2, &[0xff; 2]), Error::BatchTooLarge { given: 65_535, limit: MAX_BATCH });
    assert!(matches!(with(2, &[4]), Error::RequestLength { .. }));
    assert_eq!(with(7, &[1]), Error::WrongTable);
    assert!((0..request.len()).all(|len| Request::parse(&layout, &request[..len]).is_err()));
    assert!(Request::parse(&layout, &[&request[..], &[0]].concat()).is_err());

    let other = layout_with(json!({})).unwrap();
    let (_, [foreign, _]) = Query::new(&other, &[1], rng).unwrap();
    let (foreign, request) = (Request::parse(&other, &foreign), Request::parse(&layout, &request));
    let request = request.unwrap();
    let reply = published.with_table(|table| {
        assert_eq!(table.answer(&[foreign.unwrap()]), Err(Error::WrongTable));
        assert_eq!(table.answer(&[request; MAX_PASS + 1]), Err(Error::PassTooLarge(MAX_PASS + 1)));
        table.answer(&[request]).unwrap().remove(0)
    });
    let error = Error::ReplyLength { given: reply.len() - 1, expected: reply.len() };
    assert_eq!(query.finish([&reply, &reply[1..]]), Err(error));
}

#[test]
fn damaged_pieces_are_refused() {
    let rng = &mut rng(12);
    let set = random_set(rng, 100, 0);
    let mut published = Published::new(&set, params(&set, 0)).unwrap();
    published.change(&Set::new(), &[5], None);
    let (layout, [base, overlay]) = (published.layout, &published.pieces[..]) else { panic!() };
    let wrong: [&[&[u8]]; 4] = [&[], &[base], &[&base[1..], overlay], &[base, &overlay[1..]]];
    for pieces in wrong {
        assert!(matches!(Table::new(&layout, pieces), Err(Error::BadTable(_))));
    }
    let (_, [request, _]) = Query::new(&layout, &[5], rng).unwrap();
    let request = Request::parse(&layout, &request).unwrap();
    for field in [0, 4, 5] {
        let mut overlay = overlay.clone();
        overlay[field] = 200;
        let pieces = [&base[..], &overlay[..]];
        let table = Table::new(&layout, &pieces).unwrap();
        assert!(matches!(table.answer(&[request]), Err(Error::BadTable(_))));
        assert!(matches!(table.lookup(&[5]), Err(Error::BadTable(_))));
    }
}

#[test]
fn the_builder_refuses_what_it_cannot_hold_exactly() {
    let set = random_set(&mut rng(13), 1000, 0);
    let good = params(&set, 0);
    let error = |set: &Set, params| Published::new(set, params).err().unwrap();
    assert_eq!(error(&set, Params { fpp_bits: 65, ..good }), Error::FppBits(65));
    assert_eq!(error(&set, Params { label_len: 4097, ..good }), Error::LabelTooLong(4097));
    assert_eq!(error(&set, Params { entries: 1 << 40, ..good }), Error::TooManyEntries(1 << 40));
    assert!(matches!(error(&set, Params { label_len: 1, ..good }), Error::BadEntries(_)));
    assert_eq!(
        error(&set, Params { partitions: Some(&[]), ..good }),
        Error::EntryCount { expected: 1000, read: 0 }
    );
    for label in [vec![], vec![1]] {
        let clustered: Set = (0..1000).map(|digest| (digest, label.clone())).collect();
        assert_eq!(error(&clustered, params(&clustered, label.len())), Error::Crowded);
    }
    let twice = psi_pir::build(good, |_, entries| entries.add(&[1, 1], &[]), |_| Ok(()));
    assert!(matches!(twice, Err(Error::BadEntries(_))));
    let base = Published::new(&set, good).unwrap().layout;
    let undeclared =
        psi_pir::overlay(&base, 0, None, |_, entries| entries.add(&[1], &[]), |_| Ok(()));
    assert_eq!(undeclared, Err(Error::EntryCount { expected: 0, read: 1 }));
}
