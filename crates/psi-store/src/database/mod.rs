//! The server's side: the exact set, its secrets, and what it publishes.

mod change;
mod epoch;
mod exact;
mod export;
mod lookup_table;
mod publish;
mod run;
mod sorter;
mod stream;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map::Entry},
    fs,
    path::Path,
};

pub use epoch::Epoch;
use exact::{Exact, row_format};
pub use export::{Export, Published};
use serde::{Deserialize, Serialize};
pub use sorter::{Sorted, Sorter};
pub use writer::{Description, Outcome, Writer};

use crate::{
    Error, Id, Manifest, PieceRef, PrivateFile,
    manifest::total_len,
    piece,
    shelf::{LOCK, PIECES, ROOT, Role, Shelf},
};

/// A database in a directory or in memory. Clones share it.
#[derive(Clone, Debug)]
pub struct Store {
    shelf: Shelf,
    /// Apart from the rest, since servers write it while a writer holds the lock.
    usage: PrivateFile,
    /// What one publication leaves for the next. Its lock keeps publishers apart.
    publishing: Shelf,
}

/// The uses of each secret.
type Usage = BTreeMap<Id, u64>;

/// The file that a commit replaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Root {
    manifest: Manifest,
    secret: PieceRef,
    /// The exact rows behind each shard of the manifest's base.
    shards: Vec<PieceRef>,
    /// The exact rows behind each delta since the base.
    changes: Vec<PieceRef>,
    /// The keys in each shard now.
    counts: Vec<u64>,
    /// The keys that have entered the set under this secret.
    ever_added: u64,
}

impl Store {
    /// An empty store that lasts as long as its clones. Large builds spill to a temporary file.
    pub fn memory() -> Self {
        Self { shelf: Shelf::memory(), usage: PrivateFile::memory(), publishing: Shelf::memory() }
    }

    /// The database in this directory.
    pub fn open(path: &Path) -> Self {
        Self {
            shelf: Shelf::directory(path, true),
            usage: PrivateFile::directory(&path.join("usage")),
            publishing: Shelf::directory(&path.join("publishing"), false),
        }
    }

    /// A place for a database: a directory that is missing, empty or a database's own.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let store = Self::open(path);
        let names: Vec<_> = fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.file_name())
            .collect();
        let has = |name: &str| names.iter().any(|file| file == name);
        let ours = has(LOCK) && has(PIECES) || matches!(store.root(), Ok(Some(_)));
        let only_pieces =
            fs::read_dir(path.join(PIECES)).is_ok_and(|mut files| files.next().is_none());
        let foreign = |name| name != "lost+found" && !(name == PIECES && only_pieces);
        if !ours && names.iter().any(foreign) {
            return Err(Error::NotEmpty(path.to_owned()));
        }
        Ok(store)
    }

    /// The directory, unless the store is in memory.
    pub fn location(&self) -> Option<&Path> {
        self.shelf.location()
    }

    /// Whether an epoch has been committed here, even if it is damaged.
    pub fn exists(&self) -> Result<bool, Error> {
        Ok(self.shelf.read(ROOT)?.is_some())
    }

    /// Takes the right to change the store. It waits for other threads, and for a few seconds
    /// for another process.
    pub fn writer(&self) -> Result<Writer, Error> {
        Writer::new(self.clone())
    }

    /// Opens the latest epoch, sharing what it can with an earlier one.
    pub fn load(&self, earlier: Option<&Epoch>) -> Result<Epoch, Error> {
        self.consistently(|root| Epoch::open(&self.shelf, root, earlier))
    }

    /// Whether nothing has been committed since this epoch.
    pub fn is_latest(&self, epoch: &Epoch) -> Result<bool, Error> {
        Ok(self.committed_root()? == epoch.root)
    }

    /// Which of these keys the latest epoch holds, exactly.
    pub fn contains(&self, keys: &[u128]) -> Result<Vec<bool>, Error> {
        self.consistently(|root| {
            let (exact, mut readers) = (Exact::open(&self.shelf, &root)?, HashMap::new());
            let shards = &root.manifest.base.shards;
            let contains = |&key: &u128| {
                let shard = shards.partition_point(|shard| shard.span.last() < key);
                let reader = match readers.entry(shard) {
                    _ if shard == shards.len() => return Ok(false),
                    Entry::Occupied(open) => open.into_mut(),
                    Entry::Vacant(new) => new.insert(exact.reader(&self.shelf, &root, shard)?),
                };
                Ok(reader.get(key)?.is_some())
            };
            keys.iter().map(contains).collect()
        })
    }

    /// Durably counts uses of an epoch's secret, and gives their total.
    pub fn count_uses(&self, epoch: &Epoch, uses: u64) -> Result<u64, Error> {
        self.usage.update(|totals: &mut Usage| {
            let total = totals.entry(epoch.root.secret.id).or_default();
            *total = total.saturating_add(uses);
            *total
        })
    }

    /// Raises that count to a total that was counted elsewhere, and gives the result.
    pub fn raise_uses(&self, epoch: &Epoch, total: u64) -> Result<u64, Error> {
        let secret = epoch.root.secret.id;
        let known = self.usage.read::<Usage>()?.and_then(|totals| totals.get(&secret).copied());
        if total <= known.unwrap_or(0) {
            return Ok(known.unwrap_or(0));
        }
        self.usage.update(|totals: &mut Usage| {
            *totals.entry(secret).and_modify(|known| *known = total.max(*known)).or_insert(total)
        })
    }

    /// Checks every byte of every file against its hash, and the published snapshot against the
    /// exact set. It names all damaged files.
    pub fn verify(&self) -> Result<(), Vec<Error>> {
        epoch::verify(self)
    }

    /// Opens files of the latest epoch, again if a writer has removed one meanwhile.
    fn consistently<T>(&self, open: impl Fn(Root) -> Result<T, Error>) -> Result<T, Error> {
        loop {
            let root = self.committed_root()?;
            let result = open(root.clone());
            if result.is_ok() || self.committed_root()? == root {
                return result;
            }
        }
    }

    fn committed_root(&self) -> Result<Root, Error> {
        self.root()?.ok_or_else(|| Error::NoDatabase(self.shelf.path("")))
    }

    fn root(&self) -> Result<Option<Root>, Error> {
        let Some(bytes) = self.shelf.read(ROOT)? else { return Ok(None) };
        let path = self.shelf.path(ROOT);
        let root: Root = piece::decode(&path, bytes.into())?;
        if root.is_consistent() { Ok(Some(root)) } else { Err(Error::Damaged(path)) }
    }
}

impl Root {
    fn is_consistent(&self) -> bool {
        let manifest = &self.manifest;
        let counted = self.counts.iter().try_fold(0, |sum, &count| count.checked_add(sum));
        let row_len = row_format(manifest.shape.value_len.into()).width() as u64;
        let whole = [self.shards.len(), self.counts.len()] == [manifest.base.shards.len(); 2]
            && self.changes.len() == manifest.current_deltas().len()
            && counted == Some(manifest.items)
            && manifest.items
                <= total_len(self.shards.iter().chain(&self.changes).copied()) / row_len;
        manifest.is_consistent() && (whole || self.is_replica())
    }

    /// A replica has the secret and the manifest, and none of the set's pieces.
    fn is_replica(&self) -> bool {
        self.shards.is_empty() && self.manifest.shard_count() > 0
    }

    fn check_whole(&self, shelf: &Shelf) -> Result<(), Error> {
        if self.is_replica() { Err(Error::Replica(shelf.path(""))) } else { Ok(()) }
    }

    /// The published pieces that are here.
    fn public(&self) -> impl Iterator<Item = PieceRef> {
        self.manifest.pieces().filter(|_| !self.is_replica())
    }

    fn files(&self) -> impl Iterator<Item = (Role, PieceRef)> {
        let exact = self.shards.iter().chain(&self.changes).map(|piece| (Role::Exact, *piece));
        let public = self.public().map(|piece| (Role::Public, piece));
        [(Role::Key, self.secret)].into_iter().chain(exact).chain(public)
    }

    fn file_names(&self) -> HashSet<String> {
        self.files().map(|(role, piece)| role.name(&piece)).collect()
    }
}
