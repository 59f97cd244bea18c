use psi_service::{Database, Error, FilterKind, GroupName, Items, Protocol, Server};
use tempfile::tempdir;

use crate::support::{Running, check, database, items};

const COMMUTATIVE: Protocol = Protocol::CommutativeDh(GroupName::Ristretto255);

#[tokio::test]
async fn the_cached_form_takes_updates_as_elements() {
    for filter in FilterKind::ALL {
        let builder = Database::builder().protocol(COMMUTATIVE).filter(filter);
        let (database, cache) = (builder.build(items(4..500)).await.unwrap(), tempdir().unwrap());
        let server = Running::of(&database).await;
        let received = async |expected| {
            let client = server.client().cache_directory(cache.path()).reuse_key(true);
            check(&client, 10, expected).await.stats.setup.received
        };
        let whole = received(4..10).await;
        database.add(items(2..4)).await.unwrap();
        assert!(received(2..10).await < whole / 10);
        database.remove(items(8..10)).await.unwrap();
        assert_eq!(received(2..8).await < whole / 10, filter != FilterKind::Bloom);
        database.add(items(500..1500)).await.unwrap();
        received(2..8).await;
        database.rotate_key([items(2..8), items(10..1500)].concat()).await.unwrap();
        assert!(received(2..8).await > whole);
    }
}

#[tokio::test]
async fn by_default_each_run_has_a_key_of_its_own() {
    let (database, cache) = (database(COMMUTATIVE, 0..500).await, tempdir().unwrap());
    let server = Running::of(&database).await;
    let client = server.client().cache_directory(cache.path());
    for _ in 0..2 {
        assert!(check(&client, 3, 0..3).await.stats.setup.received > 500 * 32);
    }
}

#[tokio::test]
async fn a_count_only_server_gives_the_count_and_nothing_else() {
    let database = database(COMMUTATIVE, 100..1500).await;
    database.remove(items(100..110)).await.unwrap();
    let server = Running::start(Server::new(database).count_only(true)).await;
    for (asked, expected) in [(0, 0), (50, 0), (1200, 1090)] {
        let twice = Items::from_iter([items(0..asked), items(0..asked)].concat());
        let count = server.client().connect().await.unwrap().count(twice).await.unwrap();
        assert_eq!(count.matches, expected);
    }
    assert!(matches!(server.client().intersect(["item 200"]).await, Err(Error::Unsupported(_))));
}

#[tokio::test]
async fn counting_excludes_other_protocols_labels_and_sharing() {
    let count_only = async |protocol| Server::new(database(protocol, 0..1).await).count_only(true);
    assert!(count_only(Protocol::default()).await.acceptor().is_err());
    assert!(count_only(COMMUTATIVE).await.share_result(|_| Ok(())).acceptor().is_err());
    let labelled = Database::builder().protocol(COMMUTATIVE).labels(["tier"], 4);
    assert!(matches!(labelled.build(items(0..0)).await, Err(Error::Unsupported(_))));
}
