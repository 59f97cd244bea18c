//! Tokens, budgets that last, and the limits of a server under load.

use std::{fs, net::SocketAddr, path::Path, time::Duration};

use futures_util::future::{join_all, try_join_all};
use psi_service::{
    Address, Client, Database, Error, GroupName, Hosting, Limits, Protocol, Refusal, Resource,
    Server, Session, State, Token,
};
use tempfile::tempdir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    time::sleep,
};

use crate::support::{Running, check, copy, database, items};

async fn small() -> Database {
    database(Protocol::default(), 0..3).await
}

async fn start(database: &Database, hosting: Hosting) -> Running {
    Running::start(Server::new(database.clone()).hosting(hosting)).await
}

fn limited(change: impl FnOnce(&mut Limits)) -> Hosting {
    let mut limits = Limits::default();
    change(&mut limits);
    Hosting::default().limits(limits)
}

fn client(server: &Running, token: &Token) -> Client {
    Client::new(Address { token: Some(token.clone()), ..server.address.clone() })
}

fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> Refusal {
    match result {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("no refusal: {other:?}"),
    }
}

async fn finish(session: Session) -> Result<usize, Error> {
    Ok(session.intersect(items(0..5).iter().collect()).await?.matches.len())
}

/// A client on an in-memory stream.
fn direct(server: Server) -> Client {
    let (token, acceptor) = (server.token(), server.acceptor().unwrap());
    Client::over("direct", Some(token), move || {
        let ((near, far), acceptor) = (tokio::io::duplex(1 << 16), acceptor.clone());
        tokio::spawn(async move { acceptor.serve(far, None).await });
        async { Ok(near) }
    })
}

async fn get(address: SocketAddr, path: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).await.unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n").as_bytes()).await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_on_one_state_directory_share_a_budget_that_outlives_them() {
    let (database, state) = (small().await, tempdir().unwrap());
    let hosting = || Hosting::default().budget(52).state(State::directory(state.path()));
    let servers = [start(&database, hosting()).await, start(&database, hosting()).await];
    let runs = (0..30).map(|run| {
        let client = servers[run % 2].client();
        tokio::spawn(async move { client.intersect(items(0..5)).await })
    });
    let runs = join_all(runs).await;
    assert_eq!(runs.into_iter().flatten().flatten().count(), 10);
    drop(servers);
    let refused = start(&database, hosting()).await.client().intersect(items(0..3)).await;
    assert!(matches!(refusal(refused), Refusal::Budget { left: 2, .. }));
}

#[tokio::test]
async fn a_server_that_cannot_record_a_charge_does_not_answer() {
    let (database, state) = (small().await, tempdir().unwrap());
    let hosting = || Hosting::default().state(State::directory(state.path()));
    let server = start(&database, hosting()).await;
    fs::write(state.path().join("ledger"), "something else").unwrap();
    assert_eq!(refusal(server.client().intersect(["item 0"]).await), Refusal::StateDown);
    let restarted = Server::new(database).hosting(hosting()).listen("127.0.0.1:0").await;
    assert!(restarted.unwrap_err().to_string().contains("ledger is damaged"));
}

#[tokio::test]
async fn a_named_token_has_its_own_budget_until_it_is_revoked() {
    let database = small().await;
    let server = Running::of(&database).await;
    let token = database.tokens().create("acme", Some(12)).await.unwrap();
    assert!(matches!(database.tokens().create("acme", None).await, Err(Error::TokenExists(_))));
    check(&client(&server, &token), 7, 0..3).await;
    let refused = client(&server, &token).intersect(items(0..7)).await;
    assert!(matches!(refusal(refused), Refusal::Budget { left: 5, limit: 12, .. }));

    let mut running = client(&server, &token).connect().await.unwrap();
    running.sync().await.unwrap();
    database.tokens().revoke("acme").await.unwrap();
    while client(&server, &token).connect().await.is_ok() {
        sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(refusal(finish(running).await), Refusal::Token);
    check(&server.client(), 5, 0..3).await;
}

#[tokio::test(start_paused = true)]
async fn a_revocation_ends_a_session_that_asks_for_nothing_more() {
    let database = small().await;
    let server = Server::new(database.clone());
    let (token, acceptor) = (server.token(), server.acceptor().unwrap());
    let (near, far) = tokio::io::duplex(1 << 16);
    let _client = psi_transport::Connection::<(), ()>::open(near, Some(&token), 0);
    let session = tokio::spawn(async move { acceptor.serve(far, None).await });
    sleep(Duration::from_secs(2)).await;
    assert!(!session.is_finished());
    database.tokens().revoke("default").await.unwrap();
    assert_eq!(refusal(session.await.unwrap()), Refusal::Token);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_sessions_at_once_are_each_charged_once() {
    // The cap on sessions follows this limit, even for streams in memory.
    rlimit::increase_nofile_limit(2048).unwrap();
    let state = tempdir().unwrap();
    let hosting = Hosting::default().budget(1000).state(State::directory(state.path()));
    let server = Server::new(small().await).hosting(hosting);
    let client = direct(server);
    let sessions = try_join_all((0..1000).map(|_| client.connect())).await.unwrap();
    let runs = sessions
        .into_iter()
        .map(|session| tokio::spawn(session.intersect(["item 1"].into_iter().collect())));
    for run in try_join_all(runs).await.unwrap() {
        assert_eq!(run.unwrap().matches.len(), 1);
    }
    assert!(matches!(refusal(client.intersect(["item 1"]).await), Refusal::Budget { left: 0, .. }));
}

#[tokio::test]
async fn restoring_a_backup_does_not_undo_a_revocation() {
    let [directory, backup, state] = [(); 3].map(|()| tempdir().unwrap());
    let builder = Database::builder().directory(directory.path());
    let database = builder.build(items(0..3)).await.unwrap();
    let default = Server::new(database.clone()).token();
    let named = database.tokens().create("acme", None).await.unwrap();
    let restart = async |directory: &Path| {
        let hosting = Hosting::default().state(State::directory(state.path()));
        start(&Database::open(directory).await.unwrap(), hosting).await
    };
    copy(directory.path(), backup.path());
    check(&client(&restart(backup.path()).await, &named), 5, 0..3).await;
    for name in ["acme", "default"] {
        database.tokens().revoke(name).await.unwrap();
    }
    for directory in [directory.path(), backup.path()] {
        let server = restart(directory).await;
        assert!(server.address.token.is_none());
        for token in [&named, &default] {
            assert_eq!(refusal(client(&server, token).connect().await), Refusal::Token);
        }
    }
}

#[tokio::test]
async fn stalled_sessions_and_handshakes_give_way_on_a_full_server() {
    let server = start(&small().await, limited(|limits| limits.connections = 2)).await;
    let mut silent = Vec::new();
    for _ in 0..30 {
        silent.push(TcpStream::connect(server.address.endpoint()).await.unwrap());
    }
    let longest = server.client().connect().await.unwrap();
    let recent = server.client().connect().await.unwrap();
    assert_eq!(silent[0].read(&mut [0]).await.unwrap(), 0);
    check(&server.client(), 10, 0..3).await;
    assert_eq!(refusal(finish(longest).await), Refusal::Busy);
    assert_eq!(finish(recent).await.unwrap(), 3);
}

#[tokio::test]
async fn an_account_at_its_cap_displaces_only_its_own_sessions() {
    let database = small().await;
    let server = start(&database, limited(|limits| limits.connections_per_client = 1)).await;
    let token = database.tokens().create("other", None).await.unwrap();
    let other = client(&server, &token).connect().await.unwrap();
    let own = server.client().connect().await.unwrap();
    check(&server.client(), 5, 0..3).await;
    assert_eq!(refusal(finish(own).await), Refusal::Busy);
    assert_eq!(finish(other).await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn keep_alives_hold_a_session_for_an_hour_and_no_longer() {
    let client = direct(Server::new(small().await));
    let (mut busy, mut idle) = (client.connect().await.unwrap(), client.connect().await.unwrap());
    sleep(Duration::from_secs(3500)).await;
    busy.sync().await.unwrap();
    sleep(Duration::from_secs(200)).await;
    tokio::time::resume();
    assert_eq!(finish(busy).await.unwrap(), 3);
    let ended = async { idle.sync().await.and(finish(idle).await) };
    assert_eq!(refusal(ended.await), Refusal::Idle);
}

#[tokio::test]
async fn running_sessions_keep_a_rotated_key_only_for_the_overlap() {
    let database = small().await;
    let patient = Running::of(&database).await;
    let strict = start(&database, limited(|limits| limits.key_overlap = Duration::ZERO)).await;
    let kept = patient.client().connect().await.unwrap();
    let ended = strict.client().connect().await.unwrap();
    database.rotate_key(items(0..3)).await.unwrap();
    // The servers share this thread, so their timers fire before this one.
    sleep(Duration::from_millis(1500)).await;
    sleep(Duration::from_millis(50)).await;
    assert_eq!(finish(kept).await.unwrap(), 3);
    assert_eq!(refusal(finish(ended).await), Refusal::KeyRotated);
}

#[tokio::test]
async fn the_largest_session_is_exempt_from_the_memory_limit() {
    let hosting = limited(|limits| limits.memory = 0);
    check(&start(&small().await, hosting).await.client(), 2000, 0..3).await;
}

#[tokio::test]
async fn downloads_base_phases_and_passes_are_charged_and_exported() {
    let group = GroupName::Ristretto255;
    for (protocol, charged) in [
        (Protocol::default(), Resource::Downloads),
        (Protocol::Nr(group), Resource::BasePhases),
        (Protocol::CommutativeDh(group), Resource::Passes),
    ] {
        let server = Server::new(database(protocol, 0..3).await);
        let server = server.hosting(Hosting::default().metrics("127.0.0.1:0"));
        let server = server.count_only(charged == Resource::Passes);
        let listening = server.listen("127.0.0.1:0").await.unwrap();
        let (address, metrics) =
            (listening.address().clone(), listening.metrics_address().unwrap());
        let server = Running { address, task: tokio::spawn(listening.run()) };
        let session = server.client().connect().await.unwrap();
        assert_eq!(session.count(items(0..5).iter().collect()).await.unwrap().matches, 3);
        let (text, label) = (get(metrics, "/metrics").await, format!("{charged:?}").to_lowercase());
        assert!(text.contains(&format!("psi_charged_total{{resource=\"{label}\"}} 1\n")), "{text}");
        assert!(text.contains("psi_charged_total{resource=\"items\"} 5\n"), "{text}");
    }
}

#[tokio::test]
async fn a_draining_server_is_unhealthy_and_finishes_its_sessions() {
    let server = Server::new(small().await).hosting(Hosting::default().metrics("127.0.0.1:0"));
    let listening = server.listen("127.0.0.1:0").await.unwrap();
    let (client, metrics) =
        (Client::new(listening.address().clone()), listening.metrics_address().unwrap());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = tokio::spawn(listening.run_until(async { _ = stopped.await }));
    let session = client.connect().await.unwrap();
    assert!(get(metrics, "/health").await.starts_with("HTTP/1.1 200"));
    drop(stop);
    assert!(get(metrics, "/health").await.starts_with("HTTP/1.1 503"));
    assert_eq!(finish(session).await.unwrap(), 3);
    server.await.unwrap().unwrap();
}

#[tokio::test]
async fn the_proxy_protocol_counts_only_when_it_is_configured() {
    let through = async |server: &Running, peer: &str| {
        let balancer = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address =
            Address { port: balancer.local_addr().unwrap().port(), ..server.address.clone() };
        let mut far = TcpStream::connect(server.address.endpoint()).await.unwrap();
        far.write_all(format!("PROXY TCP6 {peer} ::1 1 1\r\n").as_bytes()).await.unwrap();
        tokio::spawn(
            async move { copy_bidirectional(&mut balancer.accept().await?.0, &mut far).await },
        );
        Client::new(address).intersect(items(0..5)).await
    };
    let (database, hosting) = (small().await, Hosting::default().public(true).budget(5));
    assert!(through(&start(&database, hosting.clone()).await, "2001:db8::1").await.is_err());
    let server = start(&database, hosting.proxy_protocol(true)).await;
    assert!(server.client().connect().await.is_err());
    through(&server, "2001:db8::1").await.unwrap();
    assert!(matches!(refusal(through(&server, "2001:db8::2").await), Refusal::Budget { .. }));
    through(&server, "2001:db8:0:1::1").await.unwrap();
}

#[tokio::test]
async fn a_renewed_certificate_is_served_without_a_restart() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("tls.pem");
    let renew = || {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let pem = made.cert.pem() + &made.signing_key.serialize_pem();
        fs::write(&path, &pem).unwrap();
        psi_service::Identity::from_pem(pem.as_bytes(), pem.as_bytes()).unwrap().pin()
    };
    renew();
    let hosting = Hosting::default().certificate_files(path.clone(), path.clone()).unwrap();
    let server = start(&small().await, hosting).await;
    let running = server.client().connect().await.unwrap();
    let pin = Some(renew());
    while server.client().connect().await.is_ok() {
        sleep(Duration::from_millis(100)).await;
    }
    check(&Client::new(Address { pin, ..server.address.clone() }), 5, 0..3).await;
    assert_eq!(finish(running).await.unwrap(), 3);
}
