//! What a database puts on a static server: hash-named pieces, and a manifest that is written last.
//!
//! Clients take their manifest from the main server and only pieces from here. The manifest here
//! is for lookup servers and for the next publisher.

mod directory;
mod upload;

use std::{path::Path, time::SystemTime};

use bytes::Bytes;
pub use directory::Directory;
use psi_pir::Layout;
use serde::{Deserialize, Serialize};
pub(crate) use upload::Upload;
use zeroize::Zeroizing;

use crate::{Error, Id, PieceRef, Seal, piece, shelf::ROOT};

/// Tells a publication's manifest from a database's or a cache's, which have the same file name.
const KIND: [u8; 15] = *b"psi publication";
/// The tables that a manifest lists. Lookup servers that read it at different moments then still
/// have one in common.
pub(crate) const VERSIONS: usize = 4;

/// A directory or a bucket. Names are relative to it.
pub trait Destination: Sync {
    /// Where it is, for messages.
    fn location(&self) -> String;

    /// A file's bytes, if it exists.
    fn get(&self, name: &str) -> Result<Option<Bytes>, Error>;

    /// Writes a file durably. Readers see all of it or none.
    fn put(&self, name: &str, bytes: Bytes) -> Result<(), Error>;

    /// The names of the files in a folder, without the folder's. A missing folder is empty.
    fn list(&self, folder: &str) -> Result<Vec<String>, Error>;

    /// Removes a file, if it exists.
    fn remove(&self, name: &str) -> Result<(), Error>;
}

/// A publication's manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publication {
    kind: [u8; 15],
    /// Names the database, whatever its key.
    pub(crate) owner: Id,
    pub(crate) tables: Option<Tables>,
    /// Pieces that nothing lists any more, and since when.
    pub(crate) retired: Vec<(Id, u64)>,
}

/// A base table, and the overlays that make it the table of recent epochs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub(crate) origin: Origin,
    pub(crate) layout: Layout,
    pub(crate) base: Vec<PieceRef>,
    /// A MAC of the fields above, for the next publisher.
    tag: [u8; 32],
    /// Newest first.
    pub(crate) versions: Vec<(Seal, Vec<PieceRef>)>,
}

/// The state of the exact set that a base table was built from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The hash of the set's shape and of its list of shards.
    pub(crate) shards: Id,
    pub(crate) changes: Vec<PieceRef>,
}

impl Publication {
    /// The file that holds it.
    pub const NAME: &str = ROOT;

    /// Reads and checks a manifest that came from this location.
    pub fn from_bytes(location: &str, bytes: Bytes) -> Result<Self, Error> {
        let is_named = |(seal, pieces): (Seal, Vec<PieceRef>)| {
            seal.name.contents == contents(&seal.layout, &pieces)
        };
        match piece::decode::<Self>(Path::new(location), bytes) {
            Ok(read)
                if read.kind == KIND
                    && read.tables.as_ref().is_none_or(|all| all.versions.len() <= VERSIONS)
                    && read.tables().all(is_named) =>
            {
                Ok(read)
            }
            Err(newer @ Error::Version { .. }) => Err(newer),
            _ => Err(Error::NotPublication(location.to_owned())),
        }
    }

    /// The lookup tables of recent epochs, newest first, each with all its pieces.
    pub fn tables(&self) -> impl Iterator<Item = (Seal, Vec<PieceRef>)> {
        self.tables.iter().flat_map(|Tables { base, versions, .. }| {
            versions.iter().map(move |(seal, overlay)| (*seal, [&base[..], overlay].concat()))
        })
    }

    pub(crate) fn new(owner: Id, tables: Option<Tables>) -> Self {
        Self { kind: KIND, owner, tables, retired: Vec::new() }
    }
}

impl Tables {
    pub(crate) fn new(origin: Origin, layout: Layout, base: Vec<PieceRef>, secret: &[u8]) -> Self {
        let blank = Self { origin, layout, base, tag: [0; 32], versions: Vec::new() };
        Self { tag: blank.mac(secret).into(), ..blank }
    }

    pub(crate) fn is_genuine(&self, secret: &[u8]) -> bool {
        self.mac(secret) == self.tag
    }

    fn mac(&self, secret: &[u8]) -> blake3::Hash {
        mac("psi base table v1", secret, &(&self.origin, self.layout, &self.base))
    }
}

/// Comparing the result takes constant time.
pub(crate) fn mac(purpose: &str, secret: &[u8], value: &impl Serialize) -> blake3::Hash {
    let key = Zeroizing::new(blake3::derive_key(purpose, secret));
    blake3::keyed_hash(&key, &piece::encode(value))
}

pub(crate) fn contents(layout: &Layout, pieces: &[PieceRef]) -> Id {
    Id::of(&piece::encode(&(layout, pieces)))
}

/// Seconds since 1970.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

/// The pieces at a destination. Files with other names are somebody else's.
pub(crate) fn listed(destination: &dyn Destination) -> Result<Vec<Id>, Error> {
    let folder = crate::shelf::PIECES;
    let piece = |file: String| {
        let id: Id = file.split('.').next()?.parse().ok()?;
        (id.published_name() == format!("{folder}/{file}")).then_some(id)
    };
    Ok(destination.list(folder)?.into_iter().filter_map(piece).collect())
}
