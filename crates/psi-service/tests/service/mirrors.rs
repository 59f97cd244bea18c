use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use psi_service::{
    Database, Directory, Error, GroupName, LookupTables, Mirror, Protocol, PublishOptions, Refusal,
    Server, TableSource,
};
use tempfile::{TempDir, tempdir};

use crate::support::{Running, check, database, files, items};

/// How a web server treats a file.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Manner {
    Honest,
    /// Breaks off halfway, unless it is asked for a later part.
    Flaky,
    /// Breaks off halfway the first time, and knows no ranges.
    Simple,
    Forging,
    Redirecting,
}

/// A web server for a directory, and the heads of the requests that it got.
struct Web {
    url: Mirror,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    fn start(root: &Path, manner: Manner) -> Self {
        let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), root.to_owned());
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                let repeated = log
                    .lock()
                    .unwrap()
                    .iter()
                    .any(|old: &String| old.split(' ').nth(1) == head.split(' ').nth(1));
                log.lock().unwrap().push(head.clone());
                _ = stream.write_all(&respond(&root, &head, manner, repeated));
            }
        });
        Self { url, requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn respond(root: &Path, head: &str, manner: Manner, repeated: bool) -> Vec<u8> {
    let file = fs::read(root.join(&head.split(' ').nth(1).unwrap_or("/")[1..]));
    let range =
        head.split_once("bytes=").and_then(|(_, range)| range.split('-').next()?.parse().ok());
    let start = range.filter(|_| manner != Manner::Simple).unwrap_or(0);
    let (status, mut body) = match file {
        _ if manner == Manner::Redirecting => ("302 Found\r\nlocation: /elsewhere", Vec::new()),
        Ok(file) if start > 0 => ("206 Partial Content", file[start..].to_vec()),
        Ok(file) => ("200 OK", file),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let len = body.len();
    match manner {
        Manner::Flaky if start == 0 => body.truncate(len / 2),
        Manner::Simple if !repeated => body.truncate(len / 2),
        Manner::Forging if head.contains("/pieces/") && len > 0 => body[len / 2] ^= 1,
        _ => {}
    }
    let head = format!("HTTP/1.1 {status}\r\ncontent-length: {len}\r\nconnection: close\r\n\r\n");
    [head.into_bytes(), body].concat()
}

/// Publishes to `public`, and makes `replica`.
async fn publish(database: &Database, home: &TempDir) {
    let mut options = PublishOptions::default();
    options.replica = Some(home.path().join("replica"));
    database.publish(Directory::new(&home.path().join("public")), options).await.unwrap();
}

async fn published(protocol: Protocol) -> (Database, Database, TempDir) {
    let (home, database) = (tempdir().unwrap(), database(protocol, 2..500).await);
    publish(&database, &home).await;
    (database, Database::open(home.path().join("replica")).await.unwrap(), home)
}

async fn serve(database: &Database, web: &Web) -> Running {
    Running::start(Server::new(database.clone()).mirror(web.url.clone())).await
}

#[tokio::test]
async fn a_replica_has_two_files_and_its_clients_resume_from_the_mirror() {
    for protocol in [Protocol::default(), Protocol::CommutativeDh(GroupName::Ristretto255)] {
        let (database, replica, home) = published(protocol).await;
        let held = files(&home.path().join("replica"));
        assert_eq!(held.iter().filter(|file| !file.ends_with("lock")).count(), 2);
        for manner in [Manner::Honest, Manner::Flaky, Manner::Simple] {
            let web = Web::start(&home.path().join("public"), manner);
            let result = check(&serve(&replica, &web).await.client(), 5, 2..5).await;
            assert!(result.stats.setup.received > database.info().snapshot_bytes);
            assert_eq!(web.requests().len(), if manner == Manner::Honest { 1 } else { 2 });
            for head in web.requests() {
                let plain = ["GET /pieces/", "host: ", "accept: ", "range: "];
                assert!(
                    head.lines().all(|line| plain.iter().any(|ok| line.starts_with(ok))),
                    "{head}"
                );
            }
        }
        database.add(items(1..2)).await.unwrap();
        publish(&database, &home).await;
        replica.refresh().await.unwrap();
        let web = Web::start(&home.path().join("public"), Manner::Honest);
        let server = serve(&replica, &web).await;
        check(&server.client(), 5, 1..5).await;
        let alone = server.client().mirror(None).intersect(["a"]).await;
        assert!(matches!(alone, Err(Error::Refused(Refusal::Replica))));
        assert!(matches!(
            replica.add(["a"]).await,
            Err(Error::Store(psi_store::Error::Replica(_)))
        ));
    }
}

#[tokio::test]
async fn a_stale_or_hostile_mirror_cannot_change_a_result() {
    for protocol in [Protocol::default(), Protocol::CommutativeDh(GroupName::Ristretto255)] {
        let (database, replica, home) = published(protocol).await;
        database.remove(items(2..3)).await.unwrap();
        for manner in [Manner::Honest, Manner::Forging, Manner::Redirecting] {
            let web = Web::start(&home.path().join("public"), manner);
            check(&Running::of(&database).await.client().mirror(Some(web.url.clone())), 5, 3..5)
                .await;
            assert_eq!(web.requests().len(), if manner == Manner::Honest { 2 } else { 1 });
            if manner != Manner::Honest {
                let failed = serve(&replica, &web).await.client().intersect(["a"]).await;
                assert!(matches!(failed, Err(Error::Mirror { .. })), "{failed:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_lookup_server_copies_a_mirror_and_outlasts_it() {
    let (database, replica, home) = published(Protocol::default()).await;
    let (public, state) = (home.path().join("public"), home.path().join("state"));
    let open =
        |manner| LookupTables::open(TableSource::Mirror(Web::start(&public, manner).url), &state);
    assert!(matches!(open(Manner::Forging).await, Err(Error::Mirror { .. })));

    let tables = open(Manner::Honest).await.unwrap();
    database.add(items(1..2)).await.unwrap();
    publish(&database, &home).await;
    tables.refresh().await.unwrap();
    drop(tables);
    replica.refresh().await.unwrap();

    let lookup = Running::start(Server::lookup(open(Manner::Redirecting).await.unwrap())).await;
    let main = Running::of(&replica).await;
    check(&main.client().trusted_lookup(lookup.address.clone()), 5, 1..5).await;
}

#[tokio::test]
async fn a_replica_never_replaces_a_database_or_another_replica() {
    let (_, _, home) = published(Protocol::default()).await;
    let own = home.path().join("db");
    let database = Database::builder().directory(&own).build(["a"]).await.unwrap();
    for taken in [own.clone(), home.path().join("replica"), home.path().join("public")] {
        let mut options = PublishOptions::default();
        options.replica = Some(taken);
        let refused = database.publish(Directory::new(&home.path().join("new")), options).await;
        assert!(matches!(refused, Err(Error::Store(psi_store::Error::NotEmpty(_)))));
    }
    assert!(database.publish(Directory::new(&own), PublishOptions::default()).await.is_err());
    Database::verify(&own).await.unwrap();
}
