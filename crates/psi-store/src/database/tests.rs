//! The store and the cache together. Under test, shards, runs and the log are tiny, so that small
//! sets exercise all of them.

use std::{collections::BTreeMap, fs, path::Path};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use psi_filter::Kind;

use crate::{
    Cache, Description, Epoch, Error, Id, Manifest, Outcome, Shape, Snapshot, Sorted, Step, Store,
    Writer,
};

fn key(item: u32) -> u128 {
    u128::from_be_bytes(*Id::of(&item.to_be_bytes()).as_bytes().first_chunk().unwrap())
}

fn sorted(writer: &Writer, rows: impl IntoIterator<Item = (u128, Vec<u8>)>, len: usize) -> Sorted {
    let mut sorter = writer.sorter(len);
    for ((key, value), line) in rows.into_iter().zip(1..) {
        sorter.push(key, &value, line).unwrap();
    }
    sorter.finish().unwrap()
}

fn plain(writer: &Writer, items: impl IntoIterator<Item = u32>) -> Sorted {
    sorted(writer, items.into_iter().map(|item| (key(item), vec![])), 0)
}

fn describe(shape: Shape) -> Description {
    Description { shape, about: b"about".to_vec(), secret: b"secret".to_vec().into() }
}

fn build(store: &Store, items: impl IntoIterator<Item = u32>) -> Epoch {
    let writer = store.writer().unwrap();
    writer.replace(describe(Shape::default()), &plain(&writer, items)).unwrap();
    store.load(None).unwrap()
}

fn add(store: &Store, items: impl IntoIterator<Item = u32>) -> Epoch {
    let writer = store.writer().unwrap();
    writer.add(&plain(&writer, items)).unwrap();
    store.load(None).unwrap()
}

/// Follows an epoch, unless that takes more bytes than the limit. Gives the bytes fetched too.
fn sync_up_to(cache: &Cache, epoch: &Epoch, limit: usize) -> Option<(Snapshot, usize)> {
    let manifest = Manifest::from_bytes(epoch.manifest_bytes().clone()).unwrap();
    let (mut sync, mut fetched) = (cache.sync(manifest).unwrap(), 0);
    loop {
        let wants = match sync.step().unwrap() {
            Step::Ready(snapshot) => return Some((snapshot, fetched)),
            Step::Fetch(wants) => wants,
        };
        for want in wants {
            for chunk in epoch.piece(&want.piece.id).unwrap()[want.offset as usize..].chunks(100) {
                if fetched >= limit {
                    return None;
                }
                sync.receive(chunk).unwrap();
                fetched += chunk.len();
            }
        }
    }
}

fn sync(cache: &Cache, epoch: &Epoch) -> (Snapshot, usize) {
    sync_up_to(cache, epoch, usize::MAX).unwrap()
}

fn members(snapshot: &Snapshot, below: u32) -> Vec<u32> {
    let keys: Vec<_> = (0..below).map(key).collect();
    snapshot.lookup(&keys).unwrap().iter().map(|hit| hit.index as u32).collect()
}

fn files(directory: &Path) -> Vec<std::path::PathBuf> {
    let pieces = fs::read_dir(directory.join("pieces")).unwrap().map(|file| file.unwrap().path());
    pieces.chain([directory.join("manifest")]).collect()
}

fn flip(path: &Path, position: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let position = position(bytes.len());
    bytes[position] ^= 0x10;
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

#[derive(Clone, Debug)]
enum Action {
    Add(std::ops::Range<u32>, u8),
    Remove(std::ops::Range<u32>),
    Sync(usize),
}

const UNIVERSE: u32 = 3000;

fn action() -> impl Strategy<Value = Action> {
    let range = || {
        (0..UNIVERSE, prop_oneof![12 => 0..6u32, 3 => 0..200u32, 1 => 0..UNIVERSE])
            .prop_map(|(start, len)| start..UNIVERSE.min(start + len))
    };
    prop_oneof![
        (range(), 0..2u8).prop_map(|(range, value)| Action::Add(range, value)),
        range().prop_map(Action::Remove),
        prop_oneof![4 => Just(0), 1 => Just(1)].prop_map(Action::Sync),
    ]
}

fn follow_model(shape: Shape, initial: u32, actions: Vec<Action>) -> Result<(), TestCaseError> {
    let len = usize::from(shape.value_len);
    // In a partitioned set, each run of 500 items is a partition.
    let key = |item: u32| match shape.partition_bits {
        0 => key(item),
        _ => u128::from(item / 500 * 7) << 112 | key(item) >> 16,
    };
    let rows = |range: std::ops::Range<u32>, value| range.map(move |n| (key(n), vec![value; len]));
    let universe: Vec<_> = (0..UNIVERSE).map(key).collect();
    let (store, caches) = (Store::memory(), [Cache::memory(), Cache::memory()]);
    let mut model: BTreeMap<_, _> = rows(0..initial, 0).collect();
    let writer = store.writer()?;
    writer.replace(describe(shape), &sorted(&writer, model.clone(), len))?;
    drop(writer);

    for action in actions.into_iter().chain([Action::Sync(0), Action::Sync(1)]) {
        let (writer, mut expected) = (store.writer()?, Outcome::default());
        match action {
            Action::Add(range, value) => {
                for (key, value) in rows(range.clone(), value) {
                    match model.insert(key, value.clone()) {
                        None => expected.added += 1,
                        Some(old) if old == value => expected.unchanged += 1,
                        Some(_) => expected.changed += 1,
                    }
                }
                prop_assert_eq!(writer.add(&sorted(&writer, rows(range, value), len))?, expected);
            }
            Action::Remove(range) => {
                for item in range.clone() {
                    match model.remove(&key(item)) {
                        Some(_) => expected.removed += 1,
                        None => expected.unchanged += 1,
                    }
                }
                let keys = sorted(&writer, range.map(|item| (key(item), vec![])), 0);
                prop_assert_eq!(writer.remove(&keys)?, expected);
            }
            Action::Sync(client) => {
                let epoch = store.load(None)?;
                prop_assert_eq!(epoch.manifest().items, model.len() as u64);
                let hits = sync(&caches[client], &epoch).0.lookup(&universe)?;
                let found: BTreeMap<_, _> = hits
                    .into_iter()
                    .map(|hit| (universe[hit.index], hit.values.concat()))
                    .collect();
                prop_assert!(found == model);
            }
        }
    }
    let exact: Vec<_> = universe.iter().map(|key| model.contains_key(key)).collect();
    prop_assert!(store.contains(&universe)? == exact);
    prop_assert!(store.verify().is_ok());
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_filter_follows_a_plain_set(
        initial in prop_oneof![Just(0), 0..UNIVERSE, 1500..UNIVERSE],
        actions in vec(action(), 0..60),
        value_len in prop_oneof![Just(0), Just(3u16)],
        partition_bits in prop_oneof![Just(0), Just(16u8)],
    ) {
        for kind in Kind::ALL {
            let shape = Shape { filter: Some(kind), value_len, partition_bits, ..Shape::default() };
            follow_model(shape, initial, actions.clone())?;
        }
    }
}

#[test]
fn the_same_set_gives_the_same_bytes_in_any_order() {
    let forward = build(&Store::memory(), 0..2000);
    let shuffled = build(&Store::memory(), (0..4000).rev().map(|item| item * 7 % 2000));
    assert!(forward.manifest().shard_count() > 1);
    assert_eq!(forward.id(), shuffled.id());
}

#[test]
fn two_values_for_one_key_name_both_lines_even_across_runs() {
    let writer = Store::memory().writer().unwrap();
    let rows =
        (0..1000).map(|item| (key(item), vec![0])).chain([(key(4), vec![0]), (key(9), vec![1])]);
    let shape = Shape { value_len: 1, ..Shape::default() };
    let result = writer.replace(describe(shape), &sorted(&writer, rows, 1));
    assert!(matches!(result, Err(Error::Conflict(10, 1002))), "{result:?}");
}

#[test]
fn a_returning_client_fetches_only_deltas_even_across_a_compaction() {
    let (store, cache) = (Store::memory(), Cache::memory());
    let first = build(&store, 0..2000);
    let (_, whole) = sync(&cache, &first);
    assert_eq!(sync(&cache, &first).1, 0);
    assert!(sync(&cache, &add(&store, 2000..2003)).1 < 100);

    let compacted = add(&store, 2003..2400);
    assert_ne!(compacted.manifest().base, first.manifest().base);
    let (snapshot, fetched) = sync(&cache, &compacted);
    assert!(fetched < whole / 4, "{fetched} of {whole}");
    assert_eq!(members(&snapshot, 3000), Vec::from_iter(0..2400));
}

#[test]
fn a_client_takes_the_snapshot_when_that_is_smaller() {
    let (store, cache) = (Store::memory(), Cache::memory());
    sync(&cache, &build(&store, 0..2000));
    let writer = store.writer().unwrap();
    writer.remove(&plain(&writer, 100..2000)).unwrap();
    let epoch = store.load(None).unwrap();
    assert!(sync(&cache, &epoch).1 as u64 <= epoch.manifest().snapshot_len());
}

#[test]
fn a_restored_database_is_not_confused_by_its_epoch_number() {
    let [original, restored] = [(); 2].map(|()| Store::memory());
    let cache = Cache::memory();
    build(&original, 0..2000);
    build(&restored, 0..2000);
    let (before, after) = (add(&original, [2001]), add(&restored, [2002]));
    assert_eq!(before.manifest().epoch, after.manifest().epoch);
    sync(&cache, &before);
    assert_eq!(members(&sync(&cache, &after).0, 3000)[1999..], [1999, 2002]);
}

#[test]
fn an_interrupted_download_resumes() {
    let (directory, epoch) = (tempfile::tempdir().unwrap(), build(&Store::memory(), 0..60));
    let cache = Cache::directory(directory.path());
    assert!(sync_up_to(&cache, &epoch, 200).is_none());
    let (snapshot, fetched) = sync(&cache, &epoch);
    assert_eq!(fetched as u64, epoch.manifest().snapshot_len() - 200);
    assert_eq!(members(&snapshot, 100).len(), 60);
}

#[test]
fn a_piece_that_is_not_the_manifests_is_refused() {
    let epoch = build(&Store::memory(), 0..60);
    let mut sync = Cache::memory().sync(epoch.manifest().clone()).unwrap();
    let Step::Fetch(wants) = sync.step().unwrap() else { panic!("the cache is empty") };
    let mut bytes = epoch.piece(&wants[0].piece.id).unwrap().to_vec();
    bytes[0] ^= 1;
    assert!(matches!(sync.receive(&bytes), Err(Error::Invalid(_))));
}

#[test]
fn a_malformed_filter_is_refused_before_any_lookup() {
    let mut manifest = build(&Store::memory(), 0..60).manifest().clone();
    let (bytes, piece) = crate::piece::assemble(&[&[0xff; 40]]);
    manifest.base.shards[0].piece = piece;
    let mut sync = Cache::memory().sync(manifest).unwrap();
    sync.step().unwrap();
    assert!(matches!(sync.receive(&bytes), Err(Error::Invalid(_))));
}

#[test]
fn a_malformed_delta_is_refused_before_any_lookup() {
    let store = Store::memory();
    build(&store, 0..60);
    let epoch = add(&store, [60]);
    let mut manifest = epoch.manifest().clone();
    let (bytes, piece) = crate::piece::assemble(&[&[0xff; 40]]);
    manifest.log[0].piece = piece;
    let shard = epoch.piece(&manifest.base.shards[0].piece.id).unwrap();
    let mut sync = Cache::memory().sync(manifest).unwrap();
    assert!(matches!(sync.step().unwrap(), Step::Fetch(wants) if wants.len() == 2));
    sync.receive(&shard).unwrap();
    assert!(matches!(sync.receive(&bytes), Err(Error::Invalid(_))));
}

#[test]
fn a_flipped_bit_in_any_database_file_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(directory.path());
    build(&store, 0..200);
    add(&store, [200]);
    for file in files(directory.path()) {
        for position in [|_| 0, |len| len / 2, |len| len - 1] {
            flip(&file, position);
            let errors = store.verify().unwrap_err();
            assert!(matches!(&errors[..], [Error::Damaged(path)] if *path == file), "{errors:?}");
            flip(&file, position);
        }
    }
    store.verify().unwrap();
}

#[test]
fn damage_in_a_cache_never_changes_a_result() {
    let (directory, store) = (tempfile::tempdir().unwrap(), Store::memory());
    let cache = Cache::directory(directory.path());
    build(&store, 0..200);
    let epoch = add(&store, [200]);
    let keys: Vec<_> = (0..300).map(key).collect();
    sync(&cache, &epoch);
    for file in files(directory.path()) {
        for position in [|_| 0, |len| len - 1] {
            flip(&file, position);
            if let Err(error) = sync(&cache, &epoch).0.lookup(&keys) {
                assert!(matches!(error, Error::Damaged(_)));
                cache.clear().unwrap();
            }
            assert_eq!(members(&sync(&cache, &epoch).0, 300), Vec::from_iter(0..=200));
        }
    }
}

#[test]
fn a_second_writer_is_turned_away() {
    let directory = tempfile::tempdir().unwrap();
    let _first = Store::open(directory.path()).writer().unwrap();
    assert!(matches!(Store::open(directory.path()).writer(), Err(Error::Busy(_))));
}

#[test]
fn a_directory_with_other_files_is_not_taken() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("manifest"), "a shipping manifest").unwrap();
    assert!(matches!(Store::create(directory.path()), Err(Error::NotEmpty(_))));
}

#[test]
fn values_alone_reach_a_client_by_either_route() {
    let store = Store::memory();
    let writer = store.writer().unwrap();
    let rows = |items: std::ops::Range<u32>| {
        sorted(&writer, items.map(|item| (key(item), item.to_be_bytes().to_vec())), 4)
    };
    let shape = Shape { filter: None, value_len: 4, ..Shape::default() };
    writer.replace(describe(shape), &rows(0..500)).unwrap();
    let state = store.load(None).unwrap().manifest().state();
    writer.add(&rows(500..503)).unwrap();
    writer.remove(&rows(0..2)).unwrap();

    let epoch = store.load(None).unwrap();
    let totals = |from| {
        let legs = epoch.manifest().route(from).legs;
        let read = legs.iter().map(|leg| leg.read(epoch.piece(&leg.piece.id).unwrap()).unwrap());
        read.fold((0, 0), |sum, leg| (sum.0 + leg.added.len() / 4, sum.1 + leg.removed.len() / 4))
    };
    assert_eq!((totals(None), totals(Some(state))), ((503, 2), (3, 2)));
    assert_eq!(epoch.values().unwrap().len(), 501 * 4);

    let legs = epoch.manifest().route(None).legs;
    let swapped = legs[0].read(epoch.piece(&legs[1].piece.id).unwrap());
    assert!(matches!(swapped, Err(Error::Invalid(_))));
}

/// A store of 50 items, whose root was changed under a valid checksum.
fn with_root(change: impl FnOnce(&mut super::Root)) -> Store {
    let store = Store::memory();
    let mut root = build(&store, 0..50).root;
    change(&mut root);
    store.shelf.commit(&root).unwrap();
    store
}

#[test]
fn a_root_that_miscounts_is_damaged() {
    for (items, count) in [(50, u64::MAX), (u64::MAX, u64::MAX), (1 << 30, 1 << 30), (1, 1)] {
        let store = with_root(|root| (root.manifest.items, root.counts) = (items, vec![count]));
        let writer = store.writer().unwrap();
        let rows = plain(&writer, 0..50);
        assert!(matches!(writer.compare(&rows), Err(Error::Damaged(_))));
        assert!(matches!(writer.remove(&rows), Err(Error::Damaged(_))));
    }
}

#[test]
fn counters_at_their_end_do_not_overflow() {
    let store = with_root(|root| (root.manifest.epoch, root.ever_added) = (u64::MAX, u64::MAX));
    assert_eq!(add(&store, 50..51).ever_added(), u64::MAX);
}
