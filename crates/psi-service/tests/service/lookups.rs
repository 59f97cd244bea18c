use std::{fs, path::PathBuf, time::Duration};

use psi_service::{
    Address, Cipher, Client, Database, Directory, Error, GroupName, Kind, LookupTables,
    Partitioning, Protocol, PublishOptions, Published, Refusal, Rows, RsaBits, Server, TableSource,
};
use tempfile::{TempDir, tempdir};

use crate::support::{Running, check, copy, database, files, indices, items};

/// The protocol whose setup costs least.
const FAST: Protocol = Protocol::Gc(Cipher::Aes);

/// A database, its publication, its main server and two lookup servers.
struct Fleet {
    home: TempDir,
    database: Database,
    main: Running,
    pair: [(LookupTables, Running); 2],
}

impl Fleet {
    async fn start(database: Database) -> Self {
        let home = tempdir().unwrap();
        let to = Directory::new(&home.path().join("public"));
        database.publish(to, PublishOptions::default()).await.unwrap();
        let pair = [lookup(&home, "public", "a").await, lookup(&home, "public", "b").await];
        Self { main: Running::of(&database).await, home, database, pair }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn address(&self, which: usize) -> Address {
        self.pair[which].1.address.clone()
    }

    fn pir(&self) -> Client {
        self.main.client().pir(self.address(0), self.address(1))
    }

    fn trusted(&self) -> Client {
        self.main.client().trusted_lookup(self.address(0))
    }

    async fn publish(&self) -> Published {
        let to = Directory::new(&self.path("public"));
        let published = self.database.publish(to, PublishOptions::default()).await.unwrap();
        for (tables, _) in &self.pair {
            tables.refresh().await.unwrap();
        }
        published
    }
}

async fn lookup(home: &TempDir, public: &str, state: &str) -> (LookupTables, Running) {
    let source = TableSource::Directory(home.path().join(public));
    let tables = LookupTables::open(source, home.path().join(state)).await.unwrap();
    (tables.clone(), Running::start(Server::lookup(tables)).await)
}

async fn failure(client: Client) -> Error {
    client.intersect(items(0..3)).await.unwrap_err()
}

fn refusal(error: Error) -> Refusal {
    match error {
        Error::LookupServer { cause, .. } => refusal(*cause),
        Error::Refused(refusal) => refusal,
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn every_oprf_looks_up_without_a_download_or_a_cache() {
    let others = [Protocol::Nr(GroupName::Ristretto255), Protocol::Rsa(RsaBits::Rsa2048)];
    for protocol in
        others.into_iter().chain([Protocol::default(), FAST, Protocol::Gc(Cipher::ALL[1])])
    {
        let fleet = Fleet::start(database(protocol, 5..40).await).await;
        for client in [fleet.pir(), fleet.trusted()] {
            let result = check(&client.cache_directory(fleet.path("cache")), 9, 5..9).await;
            assert_eq!(result.epochs_behind, 0);
            assert!(!fleet.path("cache/snapshots").exists());
        }
    }
}

#[tokio::test]
async fn traffic_is_online_and_does_not_depend_on_the_matches() {
    let fleet = Fleet::start(database(Protocol::default(), 0..300).await).await;
    let all = fleet.pir().intersect(items(0..100)).await.unwrap();
    let none = fleet.pir().intersect(items(1000..1100)).await.unwrap();
    assert_eq!((all.matches.len(), none.matches.len()), (100, 0));
    let traffic = |stats: psi_service::Stats| (stats.online.sent, stats.online.received);
    assert_eq!(traffic(all.stats), traffic(none.stats));
    let downloading = check(&fleet.main.client(), 100, 0..100).await.stats;
    assert!(all.stats.online.received > downloading.online.received + 2 * 384);
    assert!(all.stats.setup.received + 1000 < downloading.setup.received);
}

#[tokio::test]
async fn long_labels_come_in_several_batches_and_follow_changes() {
    let row = |number: usize, text: &str| (format!("item {number}"), [format!("{text}{number}")]);
    let rows: Vec<_> = (0..1200).step_by(3).map(|number| row(number, "old")).collect();
    let builder = Database::builder().labels(["note"], 4000);
    let fleet = Fleet::start(builder.build(Rows::labelled(rows)).await.unwrap()).await;
    fleet.database.add(Rows::labelled([row(1197, "new")])).await.unwrap();
    fleet.publish().await;
    let text = |number| if number == 1197 { "new" } else { "old" };
    let expected: Vec<_> =
        (0..1200).step_by(3).map(|at| (at, row(at, text(at)).1.to_vec())).collect();
    for client in [fleet.pir(), fleet.trusted()] {
        let matches = client.intersect(items(0..1200)).await.unwrap().matches;
        let text = |labels: Vec<_>| labels.into_iter().flat_map(String::from_utf8).collect();
        let found: Vec<(_, Vec<_>)> =
            matches.into_iter().map(|one| (one.index, text(one.labels))).collect();
        assert_eq!(found, expected);
    }
}

#[tokio::test]
async fn a_partitioned_set_has_a_table_too() {
    let germans = (0..500).map(|number| format!("+491510000{number:04}"));
    let builder = Database::builder().kind(Kind::Phone).partition_by(Partitioning::Country);
    let fleet =
        Fleet::start(builder.build(germans.chain(["+14155550123".into()])).await.unwrap()).await;
    fleet.database.remove(["+4915100000008"]).await.unwrap();
    fleet.publish().await;
    let contacts = ["+4915100000007", "+4915100000008", "+14155550123", "+33612345678"];
    assert_eq!(indices(&fleet.pir().intersect(contacts).await.unwrap()), [0, 2]);
}

#[tokio::test]
async fn small_changes_go_into_an_overlay_until_the_base_is_due() {
    let fleet = Fleet::start(database(Protocol::default(), 100..10_100).await).await;
    // The second base table includes changes that the store then merges with later ones.
    for gone in [100..218, 218..219, 219..220] {
        fleet.database.remove(items(gone)).await.unwrap();
    }
    assert!(fleet.publish().await.bytes_written > 60_000);
    fleet.database.add(items(210..220)).await.unwrap();
    for number in 220..280 {
        fleet.database.remove(items(number..number + 1)).await.unwrap();
    }
    assert!(fleet.publish().await.bytes_written < 10_000);
    let found = fleet.pir().intersect(items(0..300)).await.unwrap();
    assert_eq!(indices(&found), Vec::from_iter((210..220).chain(280..300)));

    fleet.database.remove(items(210..220)).await.unwrap();
    // The new delta, two old ones merged, and the overlay.
    assert_eq!(fleet.publish().await.pieces_written, 3);
    check(&fleet.pir(), 300, 280..300).await;
    assert_eq!(fleet.publish().await.pieces_written, 0);
}

#[tokio::test]
async fn lookups_lag_only_as_far_as_the_main_server_allows() {
    let fleet = Fleet::start(database(Protocol::default(), 1..300).await).await;
    fleet.database.add(items(0..1)).await.unwrap();
    assert_eq!(check(&fleet.pir(), 3, 1..3).await.epochs_behind, 1);

    let strict = Running::start(Server::new(fleet.database.clone()).max_lag(Duration::ZERO)).await;
    let client = strict.client().pir(fleet.address(0), fleet.address(1));
    let stale = failure(client.clone()).await;
    assert!(matches!(stale, Error::LookupsStale { main: 2, lookup } if lookup == [1, 1]));

    let late = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        fleet.publish().await
    };
    assert_eq!(tokio::join!(check(&client, 3, 0..3), late).0.epochs_behind, 0);
}

#[tokio::test]
async fn a_server_that_is_behind_is_met_on_an_epoch_that_both_have() {
    let fleet = Fleet::start(database(Protocol::default(), 1..300).await).await;
    copy(&fleet.path("public"), &fleet.path("frozen"));
    let (_, behind) = lookup(&fleet.home, "frozen", "c").await;
    fleet.database.add(items(0..1)).await.unwrap();
    fleet.publish().await;
    let (_, restarted) = lookup(&fleet.home, "public", "d").await;
    let client = fleet.main.client().pir(restarted.address.clone(), behind.address.clone());
    assert_eq!(check(&client, 3, 1..3).await.epochs_behind, 1);

    fleet.database.add(items(300..400)).await.unwrap();
    fleet.publish().await;
    let (_, rebuilt) = lookup(&fleet.home, "public", "e").await;
    let error = failure(client.pir(rebuilt.address.clone(), behind.address.clone())).await;
    assert!(matches!(error, Error::LookupsDisagree { main: 3, lookup } if lookup == [3, 1]));
}

#[tokio::test]
async fn a_table_under_an_earlier_key_is_never_used() {
    let fleet = Fleet::start(database(Protocol::default(), 1..9).await).await;
    fleet.database.rotate_key(items(1..9)).await.unwrap();
    assert!(matches!(failure(fleet.trusted()).await, Error::LookupsStale { .. }));
    fleet.publish().await;
    check(&fleet.trusted(), 3, 1..3).await;
}

#[tokio::test]
async fn the_wrong_servers_are_named_as_such() {
    let fleet = Fleet::start(database(Protocol::default(), 1..9).await).await;
    let client = || fleet.main.client();
    let alias = Address { host: "localhost".into(), ..fleet.address(0) };
    assert!(matches!(
        failure(client().pir(fleet.address(0), alias)).await,
        Error::SameLookupServer
    ));
    assert_eq!(refusal(failure(Client::new(fleet.address(0))).await), Refusal::LookupServer);
    let main = fleet.main.address.clone();
    assert_eq!(refusal(failure(client().trusted_lookup(main)).await), Refusal::MainServer);
    let stranger = Address { token: fleet.address(1).token, ..fleet.address(0) };
    assert_eq!(refusal(failure(client().trusted_lookup(stranger)).await), Refusal::Token);

    let frugal = Running::start(Server::lookup(fleet.pair[1].0.clone()).budget(2)).await;
    let over = refusal(failure(client().pir(fleet.address(0), frugal.address.clone())).await);
    assert!(matches!(over, Refusal::Budget { asked: 3, .. }));
    let again = LookupTables::open(TableSource::Directory(fleet.path("public")), fleet.path("a"));
    assert!(matches!(again.await, Err(Error::StateInUse(_))));
}

#[tokio::test]
async fn stale_pieces_outlive_one_publication_and_other_files_all() {
    let (home, database) = (tempdir().unwrap(), database(FAST, 0..50).await);
    let mut options = PublishOptions::default();
    let publish = async |database: &Database, options: &PublishOptions| {
        database.publish(Directory::new(home.path()), options.clone()).await
    };
    publish(&database, &options).await.unwrap();
    let first = files(&home.path().join("pieces"));
    let others = ["index.html", "pieces/notes.psi"].map(|name| home.path().join(name));
    others.iter().for_each(|path| fs::write(path, "mine").unwrap());

    database.rotate_key(items(0..50)).await.unwrap();
    for (keep, removed) in [(0, 0), (60, 0), (0, first.len())] {
        options.keep = Duration::from_secs(keep);
        assert_eq!(publish(&database, &options).await.unwrap().pieces_removed, removed);
        assert!(first.iter().all(|piece| piece.exists() == (removed == 0)));
    }
    assert!(others.iter().all(|path| path.exists()));

    let stranger = publish(&crate::support::database(FAST, 0..1).await, &options).await;
    assert!(matches!(stranger, Err(Error::Store(psi_store::Error::ForeignPublication(_)))));
    fs::write(home.path().join("manifest"), "mine").unwrap();
    let taken = publish(&database, &options).await;
    assert!(matches!(taken, Err(Error::Store(psi_store::Error::NotPublication(_)))));
}
