//! Named files in a directory or in memory, replaced atomically.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use tempfile::NamedTempFile;

use crate::{
    Error, PieceRef,
    error::At,
    piece::{self, Encoder, Piece},
};

/// The one file that changes; it names all the others.
pub(crate) const ROOT: &str = "manifest";
pub(crate) const LOCK: &str = "lock";
pub(crate) const PIECES: &str = "pieces";

/// What a piece holds; its file is named after that.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    /// Published: a shard of the snapshot, or a delta.
    Public,
    /// The beginning of a published piece, in a cache.
    Partial,
    /// Precomputed slots.
    Slots,
    /// The exact set, or a change to it.
    Exact,
    /// The server's secrets.
    Key,
}

impl Role {
    pub(crate) fn name(self, piece: &PieceRef) -> String {
        format!("{PIECES}/{}.{}", piece.id, format!("{self:?}").to_lowercase())
    }
}

/// Where a database or a cache keeps its files. Clones share them.
#[derive(Clone)]
pub(crate) struct Shelf(Arc<Inner>);

struct Inner {
    place: Place,
    locked: Mutex<bool>,
    unlocked: Condvar,
}

enum Place {
    Memory(Mutex<HashMap<String, Bytes>>),
    /// A durable directory syncs what it writes. A cache need not: it heals itself.
    Directory {
        path: PathBuf,
        durable: bool,
    },
}

/// The right to change a shelf, among threads and processes.
pub(crate) struct Lock {
    shelf: Shelf,
    file: Option<File>,
}

/// A file that has no name yet, and vanishes unless it gets one.
pub(crate) enum Draft {
    Memory(Vec<u8>),
    File(NamedTempFile),
}

impl Shelf {
    pub(crate) fn memory() -> Self {
        Self::new(Place::Memory(Mutex::default()))
    }

    pub(crate) fn directory(path: &Path, durable: bool) -> Self {
        Self::new(Place::Directory { path: path.to_owned(), durable })
    }

    /// The directory, unless the shelf is in memory.
    pub(crate) fn location(&self) -> Option<&Path> {
        match &self.0.place {
            Place::Memory(_) => None,
            Place::Directory { path, .. } => Some(path),
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.location().unwrap_or(Path::new("(memory)")).join(name)
    }

    /// Creates the directory if need be, and waits for other writers; for other processes, only
    /// as long as `patience` says.
    pub(crate) fn lock(&self, patience: Option<Duration>) -> Result<Lock, Error> {
        let waited = self.0.unlocked.wait_while(hold(&self.0.locked), |locked| *locked);
        *waited.unwrap_or_else(PoisonError::into_inner) = true;
        let mut lock = Lock { shelf: self.clone(), file: None };
        if let Some(directory) = self.location() {
            lock.file = Some(lock_directory(directory, patience)?);
        }
        Ok(lock)
    }

    /// A small file's bytes, copied.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        match &self.0.place {
            Place::Memory(files) => Ok(hold(files).get(name).map(|bytes| bytes.to_vec())),
            Place::Directory { .. } => optional(fs::read(self.path(name))).at(&self.path(name)),
        }
    }

    /// A file's bytes, mapped.
    pub(crate) fn map(&self, name: &str) -> Result<Option<Bytes>, Error> {
        match &self.0.place {
            Place::Memory(files) => Ok(hold(files).get(name).cloned()),
            Place::Directory { .. } => optional(map(&self.path(name))).at(&self.path(name)),
        }
    }

    pub(crate) fn open(&self, role: Role, piece: &PieceRef) -> Result<Piece, Error> {
        let name = role.name(piece);
        match self.map(&name)? {
            Some(bytes) if bytes.len() as u64 == piece.len => Piece::parse(self.path(&name), bytes),
            _ => Err(Error::Damaged(self.path(&name))),
        }
    }

    pub(crate) fn draft(&self) -> Result<Draft, Error> {
        Ok(match self.location() {
            None => Draft::Memory(Vec::new()),
            Some(path) => Draft::File(NamedTempFile::new_in(path.join(PIECES)).at(path)?),
        })
    }

    /// Writes a piece made of these sections.
    pub(crate) fn put(&self, role: Role, sections: &[&[u8]]) -> Result<PieceRef, Error> {
        let mut encoder = Encoder::new(self.draft()?);
        for (number, bytes) in sections.iter().enumerate() {
            encoder.section(number, bytes).at(&self.path(PIECES))?;
        }
        self.finish(role, encoder)
    }

    /// Copies a piece from another shelf.
    pub(crate) fn copy(&self, role: Role, listed: &PieceRef, piece: &Piece) -> Result<(), Error> {
        let mut draft = self.draft()?;
        draft.write_all(piece.raw()).at(&self.path(PIECES))?;
        self.keep(draft, &role.name(listed))
    }

    pub(crate) fn finish(&self, role: Role, encoder: Encoder<Draft>) -> Result<PieceRef, Error> {
        let (draft, piece) = encoder.finish().at(&self.path(PIECES))?;
        self.keep(draft, &role.name(&piece))?;
        Ok(piece)
    }

    /// Replaces the root file. On a durable shelf, the pieces reach the disk before it does.
    pub(crate) fn commit(&self, root: &impl serde::Serialize) -> Result<(), Error> {
        let mut draft = self.draft()?;
        draft.write_all(&piece::encode(root)).at(&self.path(ROOT))?;
        self.sync_directory(PIECES)?;
        self.keep(draft, ROOT)?;
        self.sync_directory("")
    }

    pub(crate) fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        match &self.0.place {
            Place::Memory(files) => {
                let mut files = hold(files);
                let mut file = BytesMut::from(files.remove(name).unwrap_or_default());
                file.extend_from_slice(bytes);
                files.insert(name.to_owned(), file.freeze());
                Ok(())
            }
            Place::Directory { .. } => {
                let file = OpenOptions::new().create(true).append(true).open(self.path(name));
                file.and_then(|mut file| file.write_all(bytes)).at(&self.path(name))
            }
        }
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<(), Error> {
        match &self.0.place {
            Place::Memory(files) => {
                let mut files = hold(files);
                let bytes = files.remove(from).unwrap_or_default();
                files.insert(to.to_owned(), bytes);
                Ok(())
            }
            Place::Directory { .. } => {
                fs::rename(self.path(from), self.path(to)).at(&self.path(to))
            }
        }
    }

    pub(crate) fn remove(&self, name: &str) -> Result<(), Error> {
        match &self.0.place {
            Place::Memory(files) => _ = hold(files).remove(name),
            Place::Directory { .. } => {
                optional(fs::remove_file(self.path(name))).at(&self.path(name))?;
            }
        }
        Ok(())
    }

    /// Removes every piece but these. Readers that have one mapped are not disturbed.
    pub(crate) fn sweep(&self, keep: &HashSet<String>) -> Result<(), Error> {
        let names: Vec<String> = match &self.0.place {
            Place::Memory(files) => hold(files).keys().cloned().collect(),
            Place::Directory { path, .. } => {
                let entries = fs::read_dir(path.join(PIECES)).at(path)?.flatten();
                entries.map(|entry| format!("{PIECES}/{}", entry.file_name().display())).collect()
            }
        };
        let mut stale = names.iter().filter(|name| *name != ROOT && !keep.contains(*name));
        stale.try_for_each(|name| self.remove(name))
    }

    fn new(place: Place) -> Self {
        Self(Arc::new(Inner { place, locked: false.into(), unlocked: Condvar::new() }))
    }

    /// Gives a draft its name, replacing any file of that name.
    pub(crate) fn keep(&self, draft: Draft, name: &str) -> Result<(), Error> {
        let path = self.path(name);
        match (&self.0.place, draft) {
            (Place::Memory(files), Draft::Memory(bytes)) => {
                hold(files).insert(name.to_owned(), bytes.into_boxed_slice().into());
                Ok(())
            }
            (Place::Directory { durable, .. }, Draft::File(file)) => {
                if *durable {
                    file.as_file().sync_all().at(&path)?;
                }
                file.persist(&path).map(drop).map_err(|failed| failed.error).at(&path)
            }
            _ => unreachable!("a shelf keeps only its own drafts"),
        }
    }

    fn sync_directory(&self, name: &str) -> Result<(), Error> {
        match self.0.place {
            Place::Directory { durable: true, .. } if cfg!(unix) => {
                File::open(self.path(name)).and_then(|file| file.sync_all()).at(&self.path(name))
            }
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for Shelf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Shelf").field(&self.location()).finish()
    }
}

impl std::fmt::Debug for Lock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Lock").field(&self.shelf).finish()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.file = None;
        *hold(&self.shelf.0.locked) = false;
        self.shelf.0.unlocked.notify_one();
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Memory(buffer) => buffer.write(bytes),
            Self::File(file) => file.as_file_mut().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// No code panics halfway through a change under these mutexes, so poison means nothing.
pub(crate) fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn lock_directory(directory: &Path, patience: Option<Duration>) -> Result<File, Error> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory.join(PIECES)).at(directory)?;
    let path = directory.join(LOCK);
    let file = File::create(&path).at(&path)?;
    let give_up = patience.map(|patience| Instant::now() + patience);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => return Err(Error::Io { path, cause }),
            Err(_) if give_up.is_some_and(|give_up| Instant::now() > give_up) => {
                return Err(Error::Busy(directory.to_owned()));
            }
            Err(_) => thread::sleep(Duration::from_millis(5)),
        }
    }
}

pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[allow(unsafe_code)]
pub(crate) fn map(path: &Path) -> io::Result<Bytes> {
    // SAFETY: the mapped bytes of a piece never change. Its file is only ever appended to, renamed
    // or unlinked, and a shelf's directory is closed to other users.
    let map = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    Ok(Bytes::from_owner(map))
}
