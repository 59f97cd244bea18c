//! The client's copy of a server's snapshot.

mod plan;
mod snapshot;
mod synchronizer;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
pub use snapshot::{Hit, Snapshot};
pub use synchronizer::{Step, Synchronizer, Want};

use crate::{
    Error, Manifest,
    manifest::Delta,
    piece,
    shelf::{LOCK, ROOT, Shelf},
};

/// One server's snapshot, in memory or in a directory that several processes may share.
#[derive(Clone, Debug)]
pub struct Cache(Shelf);

/// What a cache holds: the manifest's base, and deltas from it to the manifest's state. These
/// may be finer than the manifest's, which merges old ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct View {
    manifest: Manifest,
    deltas: Vec<Delta>,
    /// The partitions whose shards it holds, unless that is all.
    partitions: Option<BTreeSet<u16>>,
}

impl Cache {
    /// A cache that lasts as long as its clones.
    pub fn memory() -> Self {
        Self(Shelf::memory())
    }

    /// A cache in this directory, which is created when it is first needed.
    pub fn directory(path: &Path) -> Self {
        Self(Shelf::directory(path, false))
    }

    /// The manifest that the cache last followed. A damaged cache has none.
    pub fn manifest(&self) -> Option<Manifest> {
        self.view().map(|view| view.manifest)
    }

    /// Starts to follow a manifest. Other users of the cache wait until that has ended.
    pub fn sync(&self, manifest: Manifest) -> Result<Synchronizer, Error> {
        let lock = self.0.lock(None)?;
        Ok(Synchronizer::new(self.0.clone(), lock, self.view(), manifest))
    }

    /// Forgets everything.
    ///
    /// This is the remedy for damage that a lookup runs into. Fetching only the damaged piece
    /// would tell the server that one of the client's keys lies in it.
    pub fn clear(&self) -> Result<(), Error> {
        let _lock = self.0.lock(None)?;
        self.0.remove(ROOT)?;
        self.0.sweep(&Default::default())
    }

    /// Of the caches in this directory, removes all but the most recently used, as far as it can.
    pub fn keep_recent(parent: &Path, keep: usize) {
        let paths = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
        let used =
            |path: PathBuf| Some((fs::metadata(path.join(LOCK)).ok()?.modified().ok()?, path));
        let mut caches: Vec<_> = paths.filter_map(used).collect();
        caches.sort_unstable();
        for (_, path) in caches.into_iter().rev().skip(keep) {
            if let Ok(_lock) = Shelf::directory(&path, false).lock(Some(Duration::ZERO)) {
                _ = fs::remove_dir_all(path);
            }
        }
    }

    fn view(&self) -> Option<View> {
        let view: View = piece::decode(Path::new(ROOT), self.0.read(ROOT).ok()??.into()).ok()?;
        view.manifest.is_consistent().then_some(view)
    }
}
