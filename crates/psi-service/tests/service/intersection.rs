use std::{collections::HashSet, sync::Arc};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use psi_service::{
    Cipher, Client, Database, Error, FilterKind, GroupName, Items, KeyShape, Kind, Protocol, Rows,
    RsaBits, Server, Unusable,
};
use tokio::{sync::oneshot, task::JoinSet};

use crate::support::{Running, check, database, indices, items};

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_result_is_the_plain_intersection(
        theirs in prop_oneof![vec(0..400u16, 0..3), vec(0..400u16, 0..300)],
        ours in prop_oneof![vec(0..400u16, 0..3), vec(0..400u16, 0..700)],
    ) {
        let set: HashSet<_> = theirs.iter().copied().collect();
        let expected: Vec<_> = (0..ours.len()).filter(|&index| set.contains(&ours[index])).collect();
        let found = tokio::runtime::Runtime::new()?.block_on(async {
            let database = Database::builder().build(theirs.into_iter().map(|n| n.to_string())).await?;
            Running::of(&database).await.client().intersect(ours.iter().map(u16::to_string)).await
        })?;
        prop_assert_eq!(indices(&found), expected);
    }
}

#[tokio::test]
async fn every_protocol_works_in_every_group() {
    let in_groups = GroupName::ALL.into_iter().flat_map(|group| {
        let dh = [false, true].map(|verifiable| Protocol::Dh { group, verifiable });
        dh.into_iter().chain([Protocol::CommutativeDh(group), Protocol::Nr(group)])
    });
    let others = Cipher::ALL.map(Protocol::Gc).into_iter().chain([Protocol::Rsa(RsaBits::Rsa2048)]);
    for protocol in in_groups.chain(others) {
        let slow = matches!(protocol.group(), Some(GroupName::Modp2048 | GroupName::Modp3072));
        let count = if slow { 3 } else { 150 };
        let database = database(protocol, count / 2..count + 1).await;
        let server = Running::of(&database).await;
        check(&server.client(), count, count / 2..count).await;
        check(&server.client(), 0, 0..0).await;
    }
}

#[tokio::test]
async fn labels_reach_the_client_for_its_matches_with_every_filter() {
    for filter in FilterKind::ALL {
        let rows = [
            ("ada", ["gold", ""]),
            ("bob", ["", "é\0"]),
            ("cy", ["x", "y"]),
            ("ada", ["gold", ""]),
        ];
        let builder = Database::builder().filter(filter).labels(["tier", "note"], 8);
        let database = builder.build(Rows::labelled(rows)).await.unwrap();
        let found =
            Running::of(&database).await.client().intersect(["bob", "eve", "ada"]).await.unwrap();
        let found: Vec<_> =
            found.matches.into_iter().map(|found| (found.index, found.labels)).collect();
        assert_eq!(found, [(0, vec![vec![], "é\0".into()]), (2, vec!["gold".into(), vec![]])]);
    }
}

#[tokio::test]
async fn wrong_labels_are_errors_that_name_their_rows() {
    let build = |rows: Vec<(&'static str, [&'static str; 1])>| {
        Database::builder().labels(["tier"], 4).build(Rows::labelled(rows))
    };
    let conflict = build(vec![("a", ["1"]), ("b", ["1"]), ("a", ["2"])]).await.unwrap_err();
    assert!(conflict.to_string().starts_with("lines 1 and 3 "), "{conflict}");
    let long = build(vec![("a", ["1234"]), ("b", ["12345"])]).await.unwrap_err();
    assert!(matches!(long, Error::LabelTooLong { line: 2, given: 5, limit: 4 }));
    let unlabelled = build(vec![]).await.unwrap().add(["a"]).await.unwrap_err();
    assert!(matches!(unlabelled, Error::LabelCount(1)));
}

#[tokio::test]
async fn the_client_follows_the_servers_kind() {
    let database =
        Database::builder().kind(Kind::Phone).build(["+49 151 1234-5678", ""]).await.unwrap();
    let client = Running::of(&database).await;
    let contacts = ["", "*#06#", "015112345678", "+4915112345679"];
    let without_region = client.client().intersect(contacts).await.unwrap_err();
    assert!(matches!(
        without_region,
        Error::Unusable { position: 3, cause: Unusable::NeedsRegion }
    ));

    let found = client.client().region("DE".parse().unwrap()).intersect(contacts).await.unwrap();
    assert_eq!(indices(&found), [2]);
    assert_eq!(found.unusable, [(0, Unusable::Empty), (1, Unusable::NotPhone)]);
    assert!(client.client().intersect(["ada@example.org"]).await.is_err());
}

#[tokio::test]
async fn a_hash_of_another_length_is_reported_as_that() {
    let (sha1, ntlm) = ("a".repeat(40), "a".repeat(32));
    let builder = Database::builder().kind(KeyShape::hash(40));
    let server = Running::of(&builder.build([sha1.clone()]).await.unwrap()).await;
    let found = server.client().intersect([&*sha1, &*ntlm, "xyz"]).await.unwrap();
    assert_eq!(found.unusable, [(1, Unusable::HashLength), (2, Unusable::NotHex)]);
}

#[tokio::test]
async fn a_client_item_costs_at_most_66_bytes() {
    let server = Running::of(&database(Protocol::default(), 0..10).await).await;
    let online = check(&server.client(), 1024, 0..10).await.stats.online;
    assert!((64 * 1024..=66 * 1024).contains(&(online.sent + online.received)));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_clients_are_served_at_once() {
    let server = Running::of(&database(Protocol::default(), 0..20).await).await;
    let idle = server.client().connect().await.unwrap();
    let mut clients = JoinSet::new();
    for count in 0..40 {
        let client = server.client();
        clients.spawn(async move { check(&client, count, 0..count.min(20)).await });
    }
    assert_eq!(clients.join_all().await.len(), 40);
    assert_eq!(indices(&idle.intersect(Items::from_iter(["item 3"])).await.unwrap()), [0]);
}

#[tokio::test]
async fn a_shutdown_lets_running_sessions_finish() {
    let database = database(Protocol::default(), 0..3).await;
    let server = Server::new(database).listen("127.0.0.1:0").await.unwrap();
    let (client, (stop, stopped)) = (Client::new(server.address().clone()), oneshot::channel());
    let running = tokio::spawn(server.run_until(async { stopped.await.unwrap() }));
    let session = client.connect().await.unwrap();
    stop.send(()).unwrap();
    tokio::task::yield_now().await;
    assert!(!running.is_finished());
    assert_eq!(indices(&session.intersect(Items::from_iter(items(2..4))).await.unwrap()), [0]);
    running.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_vanished_server_is_an_error_and_not_a_shorter_result() {
    let server = Running::of(&database(Protocol::default(), 0..3).await).await;
    let task = Arc::new(server.task.abort_handle());
    let client = server.client().on_progress(move |progress| {
        if progress.phase == psi_service::Phase::Online && progress.done > 0 {
            task.abort();
        }
    });
    assert!(matches!(client.intersect(items(0..100_000)).await, Err(Error::Transport(_))));
}

#[tokio::test]
async fn the_job_runs_on_the_callers_own_streams() {
    let server = Server::new(database(Protocol::Gc(Cipher::Aes), 1..3).await);
    let (token, acceptor) = (server.token(), server.acceptor().unwrap());
    let client = Client::over("in memory", Some(token), move || {
        let ((near, far), acceptor) = (tokio::io::duplex(1 << 16), acceptor.clone());
        tokio::spawn(async move { acceptor.serve(far, None).await });
        async { Ok(near) }
    });
    check(&client, 5, 1..3).await;
}
