//! Peers that do not follow the protocol, and the sharing of passes.

use std::{collections::VecDeque, time::Duration};

use psi_store::{Directory, Id, Seal, TableName};
use psi_transport::{Address, Connection, Greeting, Identity};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::oneshot};

use super::{
    follow::Loaded,
    passes::{Job, enqueue, next_pass},
    *,
};
use crate::{
    Client, Database, PublishOptions, Refusal, Server,
    server::vouch::Publishing,
    wire::{ClientLink, LookupStep, REPLY_LIMIT, Reply, Request, receive},
};

async fn published() -> (Database, LookupTables, TempDir) {
    let home = TempDir::new().unwrap();
    let database = Database::builder().build((0..300).map(|n| n.to_string())).await.unwrap();
    database.publish(Directory::new(home.path()), PublishOptions::default()).await.unwrap();
    let tables = LookupTables::open(TableSource::Directory(home.path().into()), home.path()).await;
    (database, tables.unwrap(), home)
}

async fn start(server: Server) -> Address {
    let listening = server.listen("127.0.0.1:0").await.unwrap();
    let address = listening.address().clone();
    tokio::spawn(listening.run());
    address
}

/// Why a lookup server rejects these steps.
async fn fault(tables: &LookupTables, steps: Vec<(LookupStep, Vec<u8>)>) -> String {
    let address = start(Server::lookup(tables.clone())).await;
    let stream = psi_transport::dial(&address).await.unwrap();
    let mut link: ClientLink = Connection::open(stream, address.token.as_ref(), REPLY_LIMIT);
    for (step, body) in [(LookupStep::List, Vec::new())].into_iter().chain(steps) {
        _ = link.sender.send(&Request::Lookup(step), body).await;
    }
    loop {
        match receive(&mut link.receiver).await {
            Ok((Reply::Tables(_), _)) => {}
            Err(Error::Refused(Refusal::Invalid(reason))) => return reason,
            other => panic!("the server did not reject it: {other:?}"),
        }
    }
}

/// A lookup server that shows a seal, announces rows of this table, sends one byte and dies.
async fn impostor(seal: Seal, table: TableName) -> Address {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (identity, port) =
        (Identity::from_seed(&[7; 32]).unwrap(), listener.local_addr().unwrap().port());
    let address =
        Address { host: "127.0.0.1".into(), port, token: None, pin: Some(identity.pin()) };
    tokio::spawn(async move {
        let stream = identity.accept(listener.accept().await.unwrap().0).await.unwrap();
        let mut link: ServerLink = Greeting::read(stream).await.unwrap().accept(1 << 20);
        while let Ok((Request::Lookup(LookupStep::List), _)) = link.receiver.receive().await {
            _ = link.sender.send(&Reply::Tables(vec![seal]), Vec::new()).await;
        }
        _ = link.sender.send(&Reply::Rows { table, len: 384 }, Vec::new()).await;
        _ = link.sender.send(&Reply::Data, vec![0]).await;
        link.close().await;
    });
    address
}

#[tokio::test]
async fn malformed_keys_and_oversized_batches_are_refused_with_the_reason() {
    let (_, tables, _home) = published().await;
    let Seal { name: table, layout, .. } = tables.0.tables()[0].seal;
    let (_, [keys, _]) = psi_pir::Query::new(&layout, &[1], &mut rand::rng()).unwrap();
    let retrieve = |keys: &[u8]| {
        vec![
            (LookupStep::Retrieve { table, len: keys.len() }, vec![]),
            (LookupStep::Keys, keys.to_vec()),
        ]
    };
    let huge_batch = [&keys[..2], &[0xff; 2], &keys[4..]].concat();
    let unlisted = TableName { contents: Id::of(b""), ..table };
    for (steps, reason) in [
        (retrieve(&keys[..keys.len() - 1]), "bytes instead of"),
        (retrieve(&[1]), "malformed"),
        (retrieve(&huge_batch), "split the query"),
        (vec![(LookupStep::Retrieve { table, len: 1 << 30 }, vec![])], "past the limit"),
        (
            vec![(LookupStep::Reveal(table), vec![0; 16 * (psi_pir::MAX_BATCH + 1)])],
            "split the query",
        ),
        (vec![(LookupStep::Reveal(table), vec![0; 17])], "malformed"),
        (vec![(LookupStep::Reveal(unlisted), vec![0; 16])], "not listed"),
        (vec![(LookupStep::Keys, keys.clone())], "out of turn"),
    ] {
        let given = fault(&tables, steps).await;
        assert!(given.contains(reason), "{given}");
    }
}

#[tokio::test]
async fn a_server_that_dies_mid_reply_or_names_another_epoch_is_an_error() {
    let (database, tables, _home) = published().await;
    let seal = tables.0.tables()[0].seal;
    let (main, honest) = (start(Server::new(database)).await, start(Server::lookup(tables)).await);
    let other = TableName { manifest: Id::of(b""), ..seal.name };
    for (table, reason) in [(seal.name, "try again"), (other, "another table")] {
        let impostor = impostor(seal, table).await;
        let client = Client::new(main.clone()).pir(honest.clone(), impostor.clone());
        let message = client.intersect(["1"]).await.unwrap_err().to_string();
        assert!(message.contains(&impostor.endpoint()) && message.contains(reason), "{message}");
    }
}

#[tokio::test]
async fn only_an_unaltered_seal_of_a_recent_epoch_is_vouched_for() {
    let (database, tables, _home) = published().await;
    let seal = tables.0.tables()[0].seal;
    let publishing = Publishing { mirror: None, max_lag: Duration::from_secs(1) };
    let vouch = |seal| publishing.vouch(&database, &database.current(), &[seal]).is_some();
    let (mut later, mut other_table) = (seal, seal);
    (later.time, other_table.name.contents) = (seal.time + 60, Id::of(b""));
    assert_eq!([seal, later, other_table].map(vouch), [true, false, false]);

    // The lag counts from the change, however old the publication is.
    tokio::time::sleep(publishing.max_lag).await;
    database.add(["new"]).await.unwrap();
    assert!(vouch(seal));
    tokio::time::sleep(publishing.max_lag).await;
    assert!(!vouch(seal));
}

fn job(table: &Arc<Loaded>, party: u64, batch: usize) -> (Job, oneshot::Receiver<Vec<u8>>) {
    let (done, waiter) = oneshot::channel();
    (Job { party, round: 0, table: Arc::clone(table), request: Vec::new(), batch, done }, waiter)
}

#[tokio::test]
async fn a_newcomer_does_not_wait_for_another_partys_backlog() {
    let (_, tables, _home) = published().await;
    let (table, mut waiting) = (&tables.0.tables()[0], VecDeque::new());
    let arrive = |party| {
        let (job, waiter) = job(table, party, table.seal.layout.max_batch());
        enqueue(&mut waiting, job);
        waiter
    };
    let _waiters: Vec<_> = [1; 100].into_iter().chain([2, 2]).map(arrive).collect();
    let mut next = || Vec::from_iter(next_pass(&mut waiting).iter().map(|job| job.party));
    assert_eq!([next(), next()], [[1, 1, 2, 1], [2, 1, 1, 1]]);
}

#[tokio::test]
async fn those_who_wait_share_a_pass_as_far_as_memory_allows() {
    let (_, tables, _home) = published().await;
    let table = &tables.0.tables()[0];
    let full = table.seal.layout.max_batch();
    let (mut waiting, mut waiters): (VecDeque<_>, Vec<_>) =
        [full, full, full, 2, full, 1, 3].map(|batch| job(table, 0, batch)).into_iter().unzip();
    waiters.pop();
    let mut next = || Vec::from_iter(next_pass(&mut waiting).iter().map(|job| job.batch));
    assert_eq!([next(), next()], [vec![full, full, full, 2, 1], vec![full]]);
}
