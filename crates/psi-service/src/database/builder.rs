//! The settings of a new database.

use std::{collections::BTreeSet, path::PathBuf};

use psi_filter::Params;
use psi_store::{Shape, Store};

use super::{
    Database, Rows,
    ingest::{Target, ingest},
    served::Keys,
};
use crate::{
    Error, FilterKind, KeyShape, Kind, Partitioning, Protocol, about::About, compute::blocking,
    labels, partition,
};

/// Settings for a new [`Database`]. Clients learn them from the server.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DatabaseBuilder {
    protocol: Protocol,
    filter: FilterKind,
    shape: Shape,
    key_shape: KeyShape,
    label_names: Vec<String>,
    label_size: usize,
    partitioning: Option<Partitioning>,
    directory: Option<PathBuf>,
    replace: bool,
}

impl DatabaseBuilder {
    /// Keeps the database in a new or empty directory rather than in memory.
    pub fn directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Allows replacing a database that the directory already holds. Its address stays valid.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// The kind of the items, or the shape of a compound key. The default is trimmed text.
    pub fn kind(self, kind: impl Into<KeyShape>) -> Self {
        Self { key_shape: kind.into(), ..self }
    }

    /// The protocol. The default is `dh` on ristretto255.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol, ..self }
    }

    /// The filter. The default is `golomb`.
    pub fn filter(self, filter: FilterKind) -> Self {
        Self { filter, ..self }
    }

    /// A lookup falsely matches with probability at most 2 to the minus this. The default is 40.
    pub fn fpp_bits(self, fpp_bits: u8) -> Self {
        Self { shape: Shape { fpp_bits, ..self.shape }, ..self }
    }

    /// Gives each item one label for each name, which a client learns for its matches only.
    ///
    /// An item's labels are padded to `size` bytes in all. Each but the last takes one byte more
    /// for its length, or two from 128 bytes on.
    pub fn labels(self, names: impl IntoIterator<Item: Into<String>>, size: usize) -> Self {
        Self { label_names: names.into_iter().map(Into::into).collect(), label_size: size, ..self }
    }

    /// Splits the set, so that a client can choose to fetch only a part of it.
    ///
    /// A column may have up to 256 values, and costs eight more bits an item.
    pub fn partition_by(self, partitioning: Partitioning) -> Self {
        Self { partitioning: Some(partitioning), ..self }
    }

    /// Makes a key and runs the setup phase, on all cores and in bounded memory.
    pub async fn build(self, rows: impl Into<Rows>) -> Result<Database, Error> {
        let rows = rows.into();
        blocking(move || self.build_now(rows)).await
    }

    fn build_now(self, rows: Rows) -> Result<Database, Error> {
        let shape = self.checked_shape()?;
        let store = self.directory.as_deref().map_or(Ok(Store::memory()), Store::create)?;
        let writer = store.writer()?;
        if let Some(directory) = self.directory.filter(|_| !self.replace)
            && store.exists()?
        {
            return Err(psi_store::Error::Exists(directory).into());
        }
        let replaced = store.load(None).ok();
        let identity = replaced.and_then(|epoch| epoch.secret().first_chunk().copied());

        let Self { protocol, key_shape, label_names, filter, partitioning, .. } = self;
        let about = About {
            protocol,
            key_shape,
            label_names,
            filter,
            partitioning,
            public_key: vec![],
            key_id: [0; 16],
        };
        let key = protocol.generate(&mut rand::rng());
        let keys = Keys::new(key, about, shape, identity.unwrap_or_else(rand::random).into())?;
        let ([sorted], count) =
            ingest(|len| writer.sorter(len), rows, [Target::under(&keys, &BTreeSet::new())])?;
        if let Some(limit) = keys.key.data_limit().filter(|&limit| count > limit) {
            return Err(Error::DataLimit(limit));
        }
        writer.replace(keys.description(), &sorted)?;
        Database::load(store)
    }

    /// Finds what is wrong with the settings before the long work starts.
    fn checked_shape(&self) -> Result<Shape, Error> {
        Params::new(self.filter, 0, self.shape.fpp_bits)?;
        let mut shape = Shape { filter: Some(self.filter), ..self.shape };
        if !self.label_names.is_empty() {
            if matches!(self.protocol, Protocol::CommutativeDh(_)) {
                return Err(Error::Unsupported("commutative-dh cannot carry labels; use dh"));
            }
            shape.value_len = labels::value_len(self.label_size)
                .ok_or(Error::Unsupported("the label size is past the limit of 65,518 bytes"))?;
        }
        match (&self.partitioning, self.protocol) {
            (None, _) => return Ok(shape),
            (_, Protocol::CommutativeDh(_)) => {
                return Err(Error::Unsupported("commutative-dh cannot be partitioned; use dh"));
            }
            (Some(Partitioning::Country), _) if self.key_shape.kind() != Kind::Phone => {
                return Err(Error::Unsupported("only a set of phone numbers splits by country"));
            }
            (Some(Partitioning::Country), _) => {}
            (Some(Partitioning::Column(_)), _) => shape.fpp_bits += partition::COLUMN_BITS,
        }
        Params::new(self.filter, 0, shape.fpp_bits)?;
        Ok(Shape { partition_bits: partition::BITS, ..shape })
    }
}
