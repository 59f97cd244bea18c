//! What a manifest tells clients about the protocol, so that they need no settings of their own.

use psi_oprf::Protocol;
use psi_records::{Canonicalizer, Items, KeyShape, Region, Unusable};
use psi_store::Manifest;
use serde::{Deserialize, Serialize};

use crate::{Error, FilterKind, Partitioning, labels, partition};

/// The application's part of a manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) protocol: Protocol,
    pub(crate) public_key: Vec<u8>,
    pub(crate) key_id: KeyId,
    pub(crate) key_shape: KeyShape,
    pub(crate) label_names: Vec<String>,
    /// Also for commutative Diffie-Hellman, where the client builds it.
    pub(crate) filter: FilterKind,
    pub(crate) partitioning: Option<Partitioning>,
}

/// A hash of the secret key.
pub(crate) type KeyId = [u8; 16];

/// The public facts about one epoch of a set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The protocol.
    pub protocol: Protocol,
    /// The filter.
    pub filter: FilterKind,
    /// A lookup falsely matches with probability at most 2 to the minus this.
    pub fpp_bits: u8,
    /// How records become items.
    pub key_shape: KeyShape,
    /// The names of each item's labels. They come from the server: escape them for display.
    pub label_names: Vec<String>,
    /// The bytes that an item's labels are padded to.
    pub label_size: usize,
    /// How the set is split, if it is. A column's name comes from the server too.
    pub partitioning: Option<Partitioning>,
    /// Changes when the key is rotated.
    pub key_id: String,
    /// Counts the set's changes.
    pub epoch: u64,
    /// The size of the set.
    pub items: u64,
    /// The bytes that a new client downloads.
    pub snapshot_bytes: u64,
}

impl About {
    pub(crate) fn of(manifest: &Manifest) -> Result<Self, Error> {
        let about: Self = postcard::from_bytes(&manifest.about).map_err(|_| Error::Incompatible)?;
        let commutative = matches!(about.protocol, Protocol::CommutativeDh(_));
        let agrees = manifest.shape.filter == (!commutative).then_some(about.filter)
            && (manifest.shape.value_len > 0) == (commutative || !about.label_names.is_empty())
            && manifest.shape.partition_bits
                == about.partitioning.as_ref().map_or(0, |_| partition::BITS)
            && (!matches!(about.partitioning, Some(Partitioning::Column(_)))
                || manifest.partitions().len() <= 1 << partition::COLUMN_BITS);
        if agrees && about.key_shape.is_supported() { Ok(about) } else { Err(Error::Incompatible) }
    }

    pub(crate) fn info(&self, manifest: &Manifest) -> Info {
        let labelled = !self.label_names.is_empty();
        Info {
            protocol: self.protocol,
            filter: self.filter,
            fpp_bits: manifest.shape.fpp_bits,
            key_shape: self.key_shape.clone(),
            label_names: self.label_names.clone(),
            label_size: if labelled { labels::size(manifest.shape.value_len) } else { 0 },
            partitioning: self.partitioning.clone(),
            key_id: format!("{:032x}", u128::from_be_bytes(self.key_id)),
            epoch: manifest.epoch,
            items: manifest.items,
            snapshot_bytes: manifest.snapshot_len(),
        }
    }
}

/// Brings single values into a set's canonical form.
pub(crate) struct Spelling {
    canonicalizer: Canonicalizer,
    hex_digits: Option<u16>,
    scratch: Vec<u8>,
}

impl Spelling {
    pub(crate) fn new(shape: &KeyShape, region: Option<Region>) -> Self {
        let canonicalizer = Canonicalizer::new(shape.kind(), region);
        Self { canonicalizer, hex_digits: shape.hex_digits(), scratch: Vec::new() }
    }

    pub(crate) fn push(&mut self, raw: &[u8], items: &mut Items) -> Result<(), Unusable> {
        self.scratch.clear();
        self.canonicalizer.append(raw, &mut self.scratch)?;
        if self.hex_digits.is_some_and(|digits| self.scratch.len() != usize::from(digits)) {
            return Err(Unusable::HashLength);
        }
        items.push(&self.scratch);
        Ok(())
    }
}
