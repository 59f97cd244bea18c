use psi_service::{Database, Error, Kind, Partitioning, Partitions, Rows};
use tempfile::tempdir;

use crate::support::{Running, indices, items};

fn named(names: &[&str]) -> Partitions {
    Partitions::Named(names.iter().map(|name| name.to_string()).collect())
}

#[tokio::test]
async fn a_client_fetches_only_the_countries_it_chooses_and_is_told_what_is_unchecked() {
    let germans = (0..2000).map(|number| format!("+491510000{number:04}"));
    let builder = Database::builder().kind(Kind::Phone).partition_by(Partitioning::Country);
    let database = builder.build(germans.chain(["+14155550123".into()])).await.unwrap();
    database.add(["+447911123456"]).await.unwrap();
    let (server, cache) = (Running::of(&database).await, tempdir().unwrap());
    let contacts =
        ["+4915100000007", "+14155550123", "+14155550124", "+447911123456", "+33612345678"];
    let ask = async |partitions, contacts: &[&str]| {
        let client = server.client().cache_directory(cache.path()).partitions(partitions);
        client.intersect(contacts).await
    };

    let american = ask(named(&["+1"]), &contacts).await.unwrap();
    assert_eq!((indices(&american), american.unchecked), (vec![1], vec![0, 3]));
    let needed = ask(Partitions::Needed, &contacts[1..]).await.unwrap();
    assert_eq!((indices(&needed), needed.unchecked.len()), (vec![0, 2], 0));
    let all = ask(Partitions::All, &contacts).await.unwrap();
    assert_eq!((indices(&all), all.unchecked.len()), (vec![0, 1, 3], 0));
    assert!(
        10 * (american.stats.setup.received + needed.stats.setup.received)
            < all.stats.setup.received
    );
    assert!(matches!(ask(named(&["33"]), &contacts).await, Err(Error::NoPartition(_))));
}

#[tokio::test]
async fn a_column_splits_a_labelled_set() {
    let rows = [("ada", ["gold", "EU"]), ("bob", ["tin", " us "]), ("cy", ["lead", "eu"])];
    let builder = Database::builder().labels(["tier"], 4);
    let builder = builder.partition_by(Partitioning::Column("region".into()));
    let database = builder.build(Rows::labelled(rows)).await.unwrap();
    let removed = database.remove(["cy", "eve"]).await.unwrap();
    assert_eq!((removed.removed, removed.unchanged), (1, 1));
    let (server, names) = (Running::of(&database).await, ["ada", "bob", "cy"]);

    let all = server.client().intersect(names).await.unwrap();
    assert_eq!(
        Vec::from_iter(all.matches.iter().map(|found| found.labels.concat())),
        [&b"gold"[..], b"tin"]
    );
    let european = server.client().partitions(named(&["eu"])).intersect(names).await.unwrap();
    assert_eq!((indices(&european), european.unchecked), (vec![0], vec![1, 2]));
    assert!(server.client().partitions(Partitions::Needed).intersect(names).await.is_err());

    let crowd =
        Rows::labelled(items(0..300).into_iter().map(|item| (item.clone(), ["".into(), item])));
    assert!(matches!(database.add(crowd).await, Err(Error::Unsupported(_))));
}
