//! One committed state of a store, for readers.

use std::{collections::HashMap, fmt, sync::Arc};

use bytes::Bytes;
use zeroize::Zeroizing;

use super::{Root, Store, exact::Exact};
use crate::{
    Error, Id, Manifest, PieceRef, Snapshot,
    piece::Piece,
    shelf::{ROOT, Role, Shelf},
};

/// One epoch: its secret, its manifest and its published pieces. Later commits do not disturb it.
pub struct Epoch {
    pub(super) root: Root,
    secret: Zeroizing<Vec<u8>>,
    manifest_bytes: Bytes,
    id: Id,
    pieces: HashMap<Id, Arc<Piece>>,
}

impl Epoch {
    pub(super) fn open(shelf: &Shelf, root: Root, earlier: Option<&Self>) -> Result<Self, Error> {
        let open = |piece: PieceRef| match earlier.and_then(|epoch| epoch.pieces.get(&piece.id)) {
            Some(shared) => Ok((piece.id, Arc::clone(shared))),
            None => Ok((piece.id, shelf.open(Role::Public, &piece)?.into())),
        };
        let pieces = root.public().map(open).collect::<Result<_, Error>>()?;
        let secret = shelf.open(Role::Key, &root.secret)?.section(0).bytes()?.to_vec().into();
        let manifest_bytes = Bytes::from(root.manifest.to_bytes());
        Ok(Self { id: Id::of(&manifest_bytes), root, secret, manifest_bytes, pieces })
    }

    /// What clients are told.
    pub fn manifest(&self) -> &Manifest {
        &self.root.manifest
    }

    /// The manifest as it is sent.
    pub fn manifest_bytes(&self) -> &Bytes {
        &self.manifest_bytes
    }

    /// The hash of the manifest as it is sent.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The application's secret.
    pub fn secret(&self) -> &[u8] {
        &self.secret
    }

    /// How many keys have entered the set under this secret, including those removed since.
    pub fn ever_added(&self) -> u64 {
        self.root.ever_added
    }

    /// Whether the store has only the secret and the manifest, and so none of the pieces.
    pub fn is_replica(&self) -> bool {
        self.root.is_replica()
    }

    /// A piece that the manifest lists, as it is sent. Reading it may wait for the disk.
    pub fn piece(&self, id: &Id) -> Option<Bytes> {
        self.pieces.get(id).map(|piece| piece.raw().clone())
    }

    /// Every value of the set, back to back.
    pub fn values(&self) -> Result<Vec<u8>, Error> {
        if self.is_replica() {
            return Err(Error::Replica("the database".into()));
        }
        self.snapshot().all_values()
    }

    /// The snapshot that a new client ends up with.
    fn snapshot(&self) -> Snapshot {
        let manifest = self.manifest();
        let piece = |piece: PieceRef| Arc::clone(&self.pieces[&piece.id]);
        let shards = manifest.base.shards.iter().map(|shard| Some(piece(shard.piece))).collect();
        let deltas = manifest.current_deltas().iter().map(|delta| piece(delta.piece)).collect();
        Snapshot::new(manifest, shards, deltas)
    }
}

impl fmt::Debug for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("id", &self.id).finish_non_exhaustive()
    }
}

pub(super) fn verify(store: &Store) -> Result<(), Vec<Error>> {
    let shelf = &store.shelf;
    // Every file is opened before any is read, so that a writer cannot take one away meanwhile.
    let (opened, files) = loop {
        let root = store.committed_root().map_err(|error| vec![error])?;
        let open = |(role, piece)| Ok((piece, shelf.open(role, &piece)?));
        let files: Vec<Result<_, Error>> = root.files().map(open).collect();
        let opened = Exact::open(shelf, &root)
            .and_then(|exact| Ok((exact, Epoch::open(shelf, root.clone(), None)?)));
        if store.committed_root().is_ok_and(|latest| latest == root) {
            break (opened, files);
        }
    };
    let check = |file: Result<(PieceRef, Piece), Error>| {
        file.and_then(|(listed, piece)| piece.verify(&listed.id)).err()
    };
    let damaged: Vec<Error> = files
        .into_iter()
        .filter_map(check)
        .chain(store.usage.read::<super::Usage>().err())
        .collect();
    if !damaged.is_empty() {
        return Err(damaged);
    }
    let agree = opened.and_then(|(exact, epoch)| publishes(&epoch, exact));
    match agree {
        Ok(true) => Ok(()),
        Ok(false) => Err(vec![Error::Damaged(shelf.path(ROOT))]),
        Err(error) => Err(vec![error]),
    }
}

/// Whether the counts are right and clients find every key of the exact set.
fn publishes(epoch: &Epoch, exact: Exact) -> Result<bool, Error> {
    let snapshot = epoch.snapshot();
    let filtered = epoch.manifest().shape.filter.is_some();
    for (rows, &count) in exact.into_stream().zip(&epoch.root.counts) {
        let keys = rows?.keys;
        let found = |keys| snapshot.lookup(keys).map(|hits| hits.len());
        if keys.len() as u64 != count || filtered && found(&keys)? != keys.len() {
            return Ok(false);
        }
    }
    Ok(true)
}
