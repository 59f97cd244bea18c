use std::{fs, ops::Range, path::Path};

use psi_service::{Address, Client, Database, Error, Intersection, Protocol, Server};
use tokio::task::JoinHandle;

/// A server that stops when this is dropped.
pub(crate) struct Running {
    pub(crate) address: Address,
    pub(crate) task: JoinHandle<Result<(), Error>>,
}

impl Running {
    pub(crate) async fn start(server: Server) -> Self {
        let listening = server.listen("127.0.0.1:0").await.unwrap();
        Self { address: listening.address().clone(), task: tokio::spawn(listening.run()) }
    }

    pub(crate) async fn of(database: &Database) -> Self {
        Self::start(Server::new(database.clone())).await
    }

    pub(crate) fn client(&self) -> Client {
        Client::new(self.address.clone())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) fn items(range: Range<usize>) -> Vec<String> {
    range.map(|number| format!("item {number}")).collect()
}

pub(crate) async fn database(protocol: Protocol, set: Range<usize>) -> Database {
    Database::builder().protocol(protocol).build(items(set)).await.unwrap()
}

pub(crate) fn indices(result: &Intersection) -> Vec<usize> {
    result.indices().collect()
}

/// Asks for items `0..count`, and checks that exactly the expected ones match.
pub(crate) async fn check(client: &Client, count: usize, expected: Range<usize>) -> Intersection {
    let result = client.intersect(items(0..count)).await.unwrap();
    assert_eq!(indices(&result), Vec::from_iter(expected));
    result
}

/// Copies a directory over another, as a backup or a restore does.
pub(crate) fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            _ = fs::remove_file(&target);
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// Every file under a directory.
pub(crate) fn files(directory: &Path) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}
