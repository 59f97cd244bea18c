use std::{fs, time::Duration};

use psi_service::{Cipher, Database, Error, Items, Protocol, Refusal, Rows};
use tempfile::tempdir;

use crate::support::{Running, check, copy, database, files, indices, items};

#[tokio::test]
async fn a_query_sees_one_epoch_and_a_returning_client_only_its_changes() {
    let database = database(Protocol::default(), 10..3000).await;
    let server = Running::of(&database).await;
    let client = server.client();
    let whole = check(&client, 20, 10..20).await.stats.setup.received;
    let before = client.connect().await.unwrap();

    assert_eq!(database.add(items(5..12)).await.unwrap().added, 5);
    assert_eq!(database.remove([items(15..20), items(0..1)].concat()).await.unwrap().removed, 5);
    assert!(check(&client, 20, 5..15).await.stats.setup.received < whole / 20);
    assert!(check(&client, 20, 5..15).await.stats.setup.received < 64);
    let old = before.intersect(Items::from_iter(items(0..20))).await.unwrap();
    assert_eq!(indices(&old), Vec::from_iter(10..20));
}

#[tokio::test]
async fn a_server_follows_another_writer_and_keeps_its_address() {
    let directory = tempdir().unwrap();
    let builder = Database::builder().directory(directory.path());
    let writer = builder.clone().build(items(0..3)).await.unwrap();
    let server = Running::of(&Database::open(directory.path()).await.unwrap()).await;
    let (client, epoch) = (server.client(), writer.info().epoch);
    check(&client, 9, 0..3).await;

    assert!(matches!(builder.clone().build(items(4..6)).await, Err(Error::Store(_))));
    let replaced = builder.replace(true).build(items(4..6)).await.unwrap();
    while client.connect().await.unwrap().info().epoch == epoch {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    check(&client, 9, 4..6).await;
    let restarted = Running::of(&replaced).await.address.clone();
    assert_eq!(
        (restarted.pin, restarted.token),
        (server.address.pin, server.address.token.clone())
    );
}

#[tokio::test]
async fn rotation_needs_the_current_set_and_lets_running_sessions_finish() {
    let rows = |label: &'static str| {
        Rows::labelled(items(0..4).into_iter().map(move |item| (item, [label])))
    };
    let database = Database::builder().labels(["tier"], 4).build(rows("old")).await.unwrap();
    let server = Running::of(&database).await;
    let (client, key_id) = (server.client(), database.info().key_id);
    check(&client, 9, 0..4).await;

    let shifted = Rows::labelled(items(2..5).into_iter().map(|item| (item, ["old"])));
    let refused = database.rotate_key(shifted).await.unwrap_err();
    assert!(matches!(refused, Error::NotTheSet { missing: 2, extra: 1, changed: 0 }));
    assert!(matches!(
        database.rotate_key(rows("new")).await,
        Err(Error::NotTheSet { changed: 4, .. })
    ));
    assert_eq!(database.info().key_id, key_id);

    assert_eq!(database.add(rows("new")).await.unwrap().changed, 4);
    let running = client.connect().await.unwrap();
    database.rotate_key(rows("new")).await.unwrap();
    assert_ne!(database.info().key_id, key_id);
    assert_eq!(
        running.intersect(Items::from_iter(items(3..5))).await.unwrap().matches[0].labels,
        [b"new"]
    );
    assert_eq!(check(&client, 9, 0..4).await.matches[3].labels, [b"new"]);
}

#[tokio::test]
async fn a_cache_notices_a_restored_backup() {
    let [live, backup, cache] = [(); 3].map(|()| tempdir().unwrap());
    let database = Database::builder().directory(live.path()).build(items(2..3000)).await.unwrap();
    copy(live.path(), backup.path());
    database.add(items(0..2)).await.unwrap();
    check(&Running::of(&database).await.client().cache_directory(cache.path()), 5, 0..5).await;

    let restored = Database::open(backup.path()).await.unwrap();
    restored.add(items(1..2)).await.unwrap();
    assert_eq!(restored.info().epoch, database.info().epoch);
    check(&Running::of(&restored).await.client().cache_directory(cache.path()), 5, 1..5).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn clients_share_a_cache_and_it_heals_by_fetching_everything() {
    let (cache, database) = (tempdir().unwrap(), database(Protocol::default(), 0..1000).await);
    database.add(items(1000..1001)).await.unwrap();
    let server = Running::of(&database).await;
    let client = || server.client().cache_directory(cache.path());
    let (one, two) = (client(), client());
    let (one, two) = tokio::join!(check(&one, 9, 0..9), check(&two, 9, 0..9));
    let whole = database.info().snapshot_bytes;
    assert!(one.stats.setup.received.min(two.stats.setup.received) < whole / 2);

    // Only the delta is damaged, but fetching only that would point at the client's items.
    let pieces = files(cache.path()).into_iter().filter(|file| file.extension().is_some());
    let delta = pieces.min_by_key(|file| file.metadata().unwrap().len()).unwrap();
    let mut bytes = fs::read(&delta).unwrap();
    bytes[0] ^= 1;
    fs::write(&delta, bytes).unwrap();
    assert!(check(&client(), 1002, 0..1001).await.stats.setup.received > whole);
    assert!(check(&client(), 9, 0..9).await.stats.setup.received < 64);
}

#[tokio::test]
async fn a_database_holds_no_item_or_label_in_the_clear() {
    let directory = tempdir().unwrap();
    let rows = Rows::labelled([("secret item", ["secret label"])]);
    Database::builder().directory(directory.path()).labels(["note"], 16).build(rows).await.unwrap();
    for file in files(directory.path()) {
        assert!(!fs::read(&file).unwrap().windows(6).any(|window| window == b"secret"));
        #[cfg(unix)]
        if file.extension().is_some_and(|extension| extension == "key") {
            use std::os::unix::fs::PermissionsExt;
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}

#[tokio::test]
async fn lowmcs_data_limit_stops_the_server_until_the_key_is_rotated() {
    let directory = tempdir().unwrap();
    let builder = Database::builder().protocol(Protocol::Gc(Cipher::LowMcM1R192));
    let database = builder.directory(directory.path()).build(items(0..4)).await.unwrap();
    let store = psi_store::Store::open(directory.path());
    store.count_uses(&store.load(None).unwrap(), (1 << 32) - 10).unwrap();

    check(&Running::of(&database).await.client(), 6, 0..4).await;
    assert!(matches!(database.add(items(4..5)).await, Err(Error::DataLimit(_))));
    let mut restarted = Running::of(&Database::open(directory.path()).await.unwrap()).await;
    let refused = restarted.client().intersect(["one too many"]).await.unwrap_err();
    assert!(matches!(refused, Error::Refused(Refusal::DataLimit)));
    assert!(
        (&mut restarted.task).await.unwrap().unwrap_err().to_string().contains("rotate the key")
    );

    database.rotate_key(items(0..4)).await.unwrap();
    check(&Running::of(&database).await.client(), 100, 0..4).await;
}
