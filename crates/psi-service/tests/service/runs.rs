use std::fs::{self, File};

use psi_service::{Database, Rows};
use tempfile::tempdir;

use crate::support::{Running, check, copy, files, items};

fn rows(range: std::ops::Range<usize>) -> Rows {
    Rows::labelled(items(range).into_iter().map(|item| (item.clone(), [item])))
}

#[tokio::test]
async fn merged_runs_give_the_files_of_a_build_on_one_machine() {
    let [shared, single, runs] = [(); 3].map(|()| tempdir().unwrap());
    let builder = Database::builder().labels(["name"], 16);
    let database = builder.clone().directory(shared.path()).build(rows(0..0)).await.unwrap();
    copy(shared.path(), single.path());
    Database::open(single.path()).await.unwrap().add(rows(0..200)).await.unwrap();

    let paths = Vec::from_iter(["a", "b", "c", "foreign"].map(|name| runs.path().join(name)));
    for (slice, path) in [90..200, 0..0, 0..100].into_iter().zip(&paths) {
        database.evaluate(rows(slice), File::create(path).unwrap()).await.unwrap();
    }
    let other = builder.build(rows(0..0)).await.unwrap();
    other.evaluate(rows(0..1), File::create(&paths[3]).unwrap()).await.unwrap();
    assert!(database.merge(paths.clone()).await.unwrap_err().to_string().contains("foreign"));

    assert_eq!(database.merge(paths[..3].to_vec()).await.unwrap().added, 200);
    let contents = |directory| {
        let mut all = Vec::from_iter(files(directory).iter().map(|file| fs::read(file).unwrap()));
        all.sort();
        all
    };
    assert!(contents(shared.path()) == contents(single.path()));
    check(&Running::of(&database).await.client(), 210, 0..200).await;
}
