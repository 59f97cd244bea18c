//! A publication in a directory, which a web server or other users' processes may read.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;

use super::{Destination, listed};
use crate::{
    Error, Id, PieceRef,
    error::At,
    piece::Piece,
    shelf::{PIECES, ROOT, map, optional},
};

/// How the name of a file begins while it is written.
const DRAFT: &str = ".psi-draft-";
/// A draft that has been left alone for this long belongs to a writer that was killed.
const ABANDONED: Duration = Duration::from_secs(60 * 60);

/// A directory that holds a publication, or is to.
#[derive(Clone, Debug)]
pub struct Directory(PathBuf);

impl Directory {
    /// The directory at this path, which is created when it is first written.
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// Maps a piece of a lookup table, checks all of it, and gives its rows.
    pub fn table_piece(&self, listed: &PieceRef) -> Result<Bytes, Error> {
        let path = self.0.join(listed.id.published_name());
        let piece = Piece::parse(path.clone(), map(&path).at(&path)?)?;
        piece.verify(&listed.id)?;
        Ok(piece.raw().slice_ref(piece.section(0).bytes()?))
    }

    /// Removes every piece but these. Readers that have one mapped are not disturbed.
    pub fn keep_only(&self, keep: &HashSet<Id>) -> Result<(), Error> {
        let mut stale = listed(self)?.into_iter().filter(|id| !keep.contains(id));
        stale.try_for_each(|id| self.remove(&id.published_name()))
    }

    fn remove_abandoned_drafts(&self) -> Result<(), Error> {
        let idle =
            |name: &String| self.0.join(name).metadata().ok()?.modified().ok()?.elapsed().ok();
        let drafts = self.list(PIECES)?.into_iter().filter(|file| file.starts_with(DRAFT));
        let drafts = drafts.map(|file| format!("{PIECES}/{file}"));
        drafts.filter(|name| idle(name) > Some(ABANDONED)).try_for_each(|name| self.remove(&name))
    }
}

impl Destination for Directory {
    fn location(&self) -> String {
        self.0.display().to_string()
    }

    fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        let path = self.0.join(name);
        Ok(optional(fs::read(&path)).at(&path)?.map(Bytes::from))
    }

    fn put(&self, name: &str, bytes: Bytes) -> Result<(), Error> {
        let (path, pieces) = (self.0.join(name), self.0.join(PIECES));
        let mut builder = tempfile::Builder::new();
        // The umask decides who reads it. Only the owner may write what others map.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
        let mut write = || {
            fs::create_dir_all(&pieces)?;
            let mut draft = builder.prefix(DRAFT).tempfile_in(&pieces)?;
            draft.as_file_mut().write_all(&bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(&path)?;
            let folder = path.parent().filter(|_| cfg!(unix));
            folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all())
        };
        write().at(&path)?;
        if name == ROOT { self.remove_abandoned_drafts() } else { Ok(()) }
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Error> {
        let path = self.0.join(folder);
        let files = optional(fs::read_dir(&path)).at(&path)?.into_iter().flatten();
        files.map(|file| Ok(file.at(&path)?.file_name().display().to_string())).collect()
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.0.join(name);
        optional(fs::remove_file(&path)).map(drop).at(&path)
    }
}
