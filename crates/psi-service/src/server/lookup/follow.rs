//! Keeps a publication's recent tables mapped.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use psi_pir::Table;
use psi_store::{Destination, Directory, Id, PieceRef, Publication, Seal};

use super::TableSource;
use crate::{
    Error,
    mirror::Fetcher,
    server::{REFRESH, vouch::MAX_LAG},
    wire::LISTED_TABLES,
};

/// How often a mirror is asked for its manifest.
const MIRROR_REFRESH: Duration = Duration::from_secs(1);
/// No table has longer pieces.
const PIECE_LIMIT: u64 = 1 << 30;

/// One epoch's table.
pub(super) struct Loaded {
    pub(super) seal: Seal,
    pieces: Vec<(Id, Bytes)>,
}

/// All its methods block.
pub(super) struct Follower {
    /// The publication itself, or the copy of a mirror.
    directory: Directory,
    mirror: Option<Fetcher>,
    /// The manifest that was last loaded.
    manifest: Bytes,
    /// Each table, and since when the manifest has not listed it.
    held: Vec<(Arc<Loaded>, Option<Instant>)>,
    /// Pieces that have been checked, among them those of a table that is not yet whole.
    checked: HashMap<Id, Bytes>,
}

impl Loaded {
    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(Table<'_>) -> Result<T, psi_pir::Error>,
    ) -> Result<T, psi_pir::Error> {
        let pieces: Vec<&[u8]> = self.pieces.iter().map(|(_, bytes)| &bytes[..]).collect();
        work(Table::new(&self.seal.layout, &pieces)?)
    }
}

impl Follower {
    pub(super) fn new(source: TableSource, copy: &Path) -> Self {
        let (directory, mirror) = match source {
            TableSource::Directory(path) => (Directory::new(&path), None),
            TableSource::Mirror(mirror) => (Directory::new(copy), Some(Fetcher::new(mirror))),
        };
        let (manifest, held, checked) = Default::default();
        Self { directory, mirror, manifest, held, checked }
    }

    pub(super) fn period(&self) -> Duration {
        if self.mirror.is_some() { MIRROR_REFRESH } else { REFRESH }
    }

    /// The first tables. A copy serves even while its mirror is down.
    pub(super) fn start(&mut self) -> Result<Vec<Arc<Loaded>>, Error> {
        if self.mirror.is_some()
            && let Ok(Some(manifest)) = self.directory.get(Publication::NAME)
        {
            _ = self.load(manifest);
        }
        self.refresh()
            .or_else(|error| if self.held.is_empty() { Err(error) } else { Ok(self.tables()) })
    }

    /// The tables to serve now, newest first.
    pub(super) fn refresh(&mut self) -> Result<Vec<Arc<Loaded>>, Error> {
        let manifest = match &self.mirror {
            Some(mirror) => Some(mirror.manifest().map_err(|fault| mirror.error(&fault))?),
            None => self.directory.get(Publication::NAME)?,
        };
        let manifest = manifest.ok_or_else(|| Error::NoTable(self.location()))?;
        if manifest != self.manifest || self.held.is_empty() {
            self.load(manifest)?;
        }
        // The other server of a pair may take a while to get the new table.
        let before = self.held.len();
        self.held.retain(|(_, unlisted)| unlisted.is_none_or(|since| since.elapsed() < MAX_LAG));
        if self.held.len() < before {
            self.release(HashSet::new())?;
        }
        Ok(self.tables())
    }

    fn load(&mut self, manifest: Bytes) -> Result<(), Error> {
        let publication = Publication::from_bytes(&self.location(), manifest.clone())?;
        self.release(
            publication.tables().flat_map(|(_, all)| all).map(|piece| piece.id).collect(),
        )?;
        let mut held = Vec::new();
        for (seal, pieces) in publication.tables() {
            let pieces = pieces.into_iter().map(|piece| Ok((piece.id, self.piece(piece)?)));
            let table = Loaded { seal, pieces: pieces.collect::<Result<_, Error>>()? };
            table.with(|_| Ok(())).map_err(psi_store::Error::from)?;
            held.push((Arc::new(table), None));
        }
        let Some((latest, _)) = held.first() else { return Err(Error::NoTable(self.location())) };
        tracing::info!(epoch = latest.seal.epoch, "loaded a lookup table");
        if self.mirror.is_some() {
            self.directory.put(Publication::NAME, manifest.clone())?;
        }
        for (table, unlisted) in self.held.drain(..) {
            if held.iter().all(|(listed, _)| listed.seal.name != table.seal.name) {
                held.push((table, unlisted.or(Some(Instant::now()))));
            }
        }
        held.truncate(LISTED_TABLES);
        (self.held, self.manifest) = (held, manifest);
        self.release(HashSet::new())
    }

    fn piece(&mut self, piece: PieceRef) -> Result<Bytes, Error> {
        if let Some(bytes) = self.checked.get(&piece.id) {
            return Ok(bytes.clone());
        }
        let bytes = match (self.directory.table_piece(&piece), &self.mirror) {
            (Err(_), Some(mirror)) if piece.len <= PIECE_LIMIT => {
                let fetched = mirror.piece(piece).map_err(|fault| mirror.error(&fault))?;
                self.directory.put(&piece.id.published_name(), fetched)?;
                self.directory.table_piece(&piece)?
            }
            (opened, _) => opened?,
        };
        self.checked.insert(piece.id, bytes.clone());
        Ok(bytes)
    }

    /// Lets go of the pieces that are neither wanted nor part of a held table.
    fn release(&mut self, mut wanted: HashSet<Id>) -> Result<(), Error> {
        wanted.extend(self.held.iter().flat_map(|(table, _)| &table.pieces).map(|(id, _)| *id));
        self.checked.retain(|id, _| wanted.contains(id));
        if self.mirror.is_some() {
            self.directory.keep_only(&wanted)?;
        }
        Ok(())
    }

    fn tables(&self) -> Vec<Arc<Loaded>> {
        self.held.iter().map(|(table, _)| Arc::clone(table)).collect()
    }

    fn location(&self) -> String {
        self.mirror.as_ref().map_or_else(|| self.directory.location(), |one| one.mirror.to_string())
    }
}
