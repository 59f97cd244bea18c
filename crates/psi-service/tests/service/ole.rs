use psi_service::{
    Client, Connected, Error, Kind, Refusal, Rows, Server,
    ole::{Method, OleSession, OleSet},
};
use tempfile::TempDir;

use crate::support::{Running, check, copy, items};

async fn set(range: std::ops::Range<usize>) -> OleSet {
    OleSet::build(Kind::Text, items(range)).await.unwrap()
}

async fn session(client: &Client) -> Box<OleSession> {
    let Connected::Ole(session) = client.open().await.unwrap() else { panic!("not ole") };
    session
}

#[tokio::test]
async fn every_source_gives_the_intersection() {
    let dealer = Running::start(Server::dealer()).await;
    for (ours, theirs) in [(0, 0), (0, 10), (10, 0), (1, 1), (700, 300)] {
        let set = set(0..theirs).await.dealer(dealer.address.clone());
        for &method in Method::TWO_PARTY {
            let server = Running::start(Server::ole(set.clone().only(method))).await;
            check(&server.client(), ours, 0..ours.min(theirs)).await;
        }
        let server = Running::start(Server::ole(set.only(Method::Dealer))).await;
        check(&server.client().dealer(dealer.address.clone()), ours, 0..ours.min(theirs)).await;
        assert!(matches!(server.client().intersect([""]).await, Err(Error::Unsupported(_))));
    }
}

#[tokio::test]
async fn tuples_and_comparisons_take_turns_on_long_lists() {
    let dealer = Running::start(Server::dealer()).await;
    let set = set(50_000..160_000).await.dealer(dealer.address.clone());
    let server = Running::start(Server::ole(set)).await;
    let stats = check(&server.client().dealer(dealer.address.clone()), 110_000, 50_000..110_000)
        .await
        .stats;
    assert!(stats.base.received > 24 << 20 && stats.online.received > 24 << 20, "{stats:?}");
}

#[tokio::test]
async fn a_restored_pool_is_not_spent_again() {
    let (cache, backup) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let server = Running::start(Server::ole(set(5..20).await)).await;
    let client = server.client().cache_directory(cache.path());
    for items in [100, 50] {
        assert_eq!(session(&client).await.precompute(items).await.unwrap(), 100);
    }
    copy(cache.path(), backup.path());
    // Too many items leave the pool alone.
    assert_ne!(check(&client, 101, 5..20).await.stats.base.received, 0);
    assert_eq!(check(&client, 10, 5..10).await.stats.base.received, 0);
    copy(backup.path(), cache.path());
    assert_ne!(check(&client, 10, 5..10).await.stats.base.received, 0);
}

#[tokio::test]
async fn a_pool_whose_other_half_is_gone_is_dropped() {
    let (cache, state) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let server = Running::start(Server::ole(set(5..20).await).state_directory(state.path())).await;
    let client = server.client().cache_directory(cache.path());
    session(&client).await.precompute(10).await.unwrap();
    std::fs::remove_dir_all(state.path().join("pools")).unwrap();
    assert_ne!(check(&client, 10, 5..10).await.stats.base.received, 0);
}

#[tokio::test]
async fn budgets_count_bins_and_the_dealer_has_its_own_token() {
    let dealer = Running::start(Server::dealer()).await;
    let set = set(0..10).await.dealer(dealer.address.clone());
    let server = Running::start(Server::ole(set).budget(1000)).await;
    let stranger = psi_service::Address { token: None, ..dealer.address.clone() };
    let refused = server.client().dealer(stranger).intersect(["item 1"]).await;
    assert!(matches!(refused, Err(Error::Dealer(_))), "{refused:?}");
    check(&server.client(), 1, 0..1).await;
    let refused = server.client().intersect(["item 1"]).await;
    assert!(
        matches!(refused, Err(Error::Refused(Refusal::Budget { asked: 387, .. }))),
        "{refused:?}"
    );
}

#[tokio::test]
async fn labels_and_database_sessions_are_refused() {
    let labelled = OleSet::build(Kind::Text, Rows::labelled([("a", ["label"])])).await;
    assert!(matches!(labelled, Err(Error::Unsupported(_))));
    let server = Running::start(Server::ole(set(0..1).await)).await;
    assert!(matches!(server.client().connect().await, Err(Error::Unsupported(_))));
}
