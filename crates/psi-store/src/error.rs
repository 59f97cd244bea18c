//! What can go wrong on disk, and whose fault it is.

use std::{
    io,
    path::{Path, PathBuf},
};

/// A store or cache operation failed. No variant holds a key or a value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// A file is missing, cut short or fails its checksum.
    #[error("{} is damaged or missing; restore it from a backup or rebuild", .0.display())]
    Damaged(PathBuf),
    /// A file was written in a later format.
    #[error("{} has format version {version}; upgrade this program", path.display())]
    Version {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: u16,
    },
    /// The directory holds no database.
    #[error("there is no database in {}; check the path, or build one first", .0.display())]
    NoDatabase(PathBuf),
    /// Building would overwrite a database.
    #[error("{} already holds a database; add to it, or ask to replace it", .0.display())]
    Exists(PathBuf),
    /// Building would mix a database with other files.
    #[error("{} holds other files; choose a new or empty directory", .0.display())]
    NotEmpty(PathBuf),
    /// Another process is writing.
    #[error("another process is changing {}; try again when it has finished", .0.display())]
    Busy(PathBuf),
    /// A run was made for another database, or before its key was rotated.
    #[error("{} was not evaluated with this database's key; evaluate its slice again", .0.display())]
    ForeignRun(PathBuf),
    /// One key was given two values.
    #[error("lines {0} and {1} have the same item with different labels; keep one of them")]
    Conflict(u64, u64),
    /// A value does not have the length that the set was built with.
    #[error("a value has {given} bytes, but this set's values have {expected}")]
    ValueLength {
        /// The value's length.
        given: usize,
        /// The set's.
        expected: usize,
    },
    /// The filter cannot be built as asked.
    #[error(transparent)]
    Filter(#[from] psi_filter::Error),
    /// What the server sent contradicts its manifest, or the manifest contradicts itself.
    #[error("the server's snapshot is invalid ({0}); its operator should verify the database")]
    Invalid(&'static str),
    /// The lookup table cannot be built or read.
    #[error(transparent)]
    Table(#[from] psi_pir::Error),
    /// A place has a file named like a publication's manifest that is none.
    #[error("the manifest in {0} is damaged or not a publication's; choose another place")]
    NotPublication(String),
    /// Publishing would replace another database's publication.
    #[error("{0} holds the publication of another database; empty it or choose another place")]
    ForeignPublication(String),
    /// A place to publish to failed.
    #[error("cannot use {location} ({cause}); check its name, endpoint and credentials")]
    Destination {
        /// Where it is.
        location: String,
        /// What went wrong.
        cause: String,
    },
    /// The set itself is needed, and a replica has none of it.
    #[error("{} is a replica, with only the key and the manifest; use the whole database", .0.display())]
    Replica(PathBuf),
}

/// Attaches a path to a failure of the file system.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}
