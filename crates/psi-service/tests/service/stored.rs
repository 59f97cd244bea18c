//! Databases in each stored format. Every later version must open them; never regenerate them.

use std::path::Path;

use psi_service::{Database, Rows};

use crate::support::{Running, copy};

/// Holds +4915100000000 to +4915100000299, each labelled with its last three digits; then the first
/// was removed and +4915100000300 added.
#[tokio::test]
async fn a_database_of_format_1_opens_serves_and_changes() {
    let directory = tempfile::tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1"), directory.path());
    assert_eq!(Database::verify(directory.path()).await.unwrap().items, 300);
    let database = Database::open(directory.path()).await.unwrap();
    database.add(Rows::labelled([("+4915100000301", ["301"])])).await.unwrap();

    let server = Running::of(&database).await;
    let numbers = (0..303).map(|number| format!("+4915100000{number:03}"));
    let found = server.client().intersect(numbers).await.unwrap().matches;
    let found: Vec<_> =
        found.into_iter().map(|found| (found.index, found.labels.concat())).collect();
    assert_eq!(
        found,
        Vec::from_iter((1..302).map(|number| (number, format!("{number:03}").into())))
    );
}
