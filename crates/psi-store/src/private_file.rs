//! One small value that only its owner can read, replaced atomically.

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, piece,
    shelf::{ROOT, Shelf},
};

/// A checksummed value in a directory of its own, or in memory. Clones share it.
#[derive(Clone, Debug)]
pub struct PrivateFile(Shelf);

impl PrivateFile {
    /// A value that lasts as long as its clones.
    pub fn memory() -> Self {
        Self(Shelf::memory())
    }

    /// A value in this directory, which is created when it is first written.
    pub fn directory(path: &Path) -> Self {
        Self(Shelf::directory(path, true))
    }

    /// The value, if one has been written.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let decode = |bytes: Vec<u8>| piece::decode(&self.0.path(ROOT), bytes.into());
        self.0.read(ROOT)?.map(decode).transpose()
    }

    /// Replaces the value.
    pub fn write(&self, value: &impl Serialize) -> Result<(), Error> {
        let _lock = self.0.lock(None)?;
        self.0.commit(value)
    }

    /// Changes the value, starting from the default, while other threads and processes wait.
    pub fn update<T, R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R, Error>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        let _lock = self.0.lock(None)?;
        let mut value = self.read()?.unwrap_or_default();
        let result = change(&mut value);
        self.0.commit(&value).map(|()| result)
    }
}
