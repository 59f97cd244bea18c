//! The public description of one epoch: everything a client fetches is checked against it.

use std::{collections::BTreeSet, path::Path};

use bytes::Bytes;
use psi_filter::{Kind, Params};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Id, PieceRef,
    piece::{self, Piece, Section},
    span::Span,
    table::{Difference, RowFormat, Table},
};

/// One epoch as clients see it. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// Counts commits. It repeats after a restore, so only hashes identify a state.
    pub epoch: u64,
    /// The size of the set.
    pub items: u64,
    /// How the set is published.
    pub shape: Shape,
    /// Whatever the application tells its clients.
    pub about: Vec<u8>,
    pub(crate) base: Base,
    /// Consecutive deltas up to the current state. The first may precede the base, for clients
    /// that still hold an earlier one.
    pub(crate) log: Vec<Delta>,
}

/// How a set is published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The filter. Without one, clients get only the values, and no part of their keys.
    pub filter: Option<Kind>,
    /// A lookup falsely matches with probability at most 2 to the minus this.
    pub fpp_bits: u8,
    /// The bytes of each key's value.
    pub value_len: u16,
    /// The leading bits of a key that name its partition. No shard spans two partitions.
    pub partition_bits: u8,
}

/// The whole set at one state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Base {
    pub(crate) state: Id,
    pub(crate) shards: Vec<Shard>,
}

/// A piece with the sections [`FILTER`] and [`VALUES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub(crate) span: Span,
    pub(crate) filter: Option<Params>,
    pub(crate) piece: PieceRef,
}

/// A piece with the [`DeltaSections`] of each shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub(crate) from: Id,
    pub(crate) to: Id,
    pub(crate) piece: PieceRef,
}

pub(crate) const FILTER: usize = 0;
pub(crate) const VALUES: usize = 1;

/// The numbers of one shard's sections in a delta.
pub(crate) struct DeltaSections {
    pub(crate) filter: usize,
    pub(crate) added: usize,
    pub(crate) removed: usize,
}

impl DeltaSections {
    pub(crate) fn of(shard: usize) -> Self {
        Self { filter: 3 * shard, added: 3 * shard + 1, removed: 3 * shard + 2 }
    }

    /// What these pieces, in order, do to the shard's rows.
    pub(crate) fn read<'a>(
        &self,
        format: RowFormat,
        pieces: impl IntoIterator<Item = &'a Piece>,
    ) -> Result<Difference, Error> {
        self.read_with(format.value_len, pieces, |section| format.read(section))
    }

    /// Likewise, for the rows that `read` takes from each section.
    pub(crate) fn read_with<'a>(
        &self,
        value_len: usize,
        pieces: impl IntoIterator<Item = &'a Piece>,
        read: impl Fn(&Section<'_>) -> Result<Table, Error>,
    ) -> Result<Difference, Error> {
        // Newest first: the newer pieces are the smaller ones.
        let pieces: Vec<_> = pieces.into_iter().collect();
        pieces.iter().try_rfold(Difference::new(value_len), |later, piece| {
            let added = read(&piece.section(self.added))?;
            let removed = read(&piece.section(self.removed))?;
            Ok(Difference { added, removed }.then(&later))
        })
    }
}

impl Default for Shape {
    fn default() -> Self {
        Self { filter: Some(Kind::default()), fpp_bits: 40, value_len: 0, partition_bits: 0 }
    }
}

impl Shape {
    /// Published values are found by the first half of their key. Clients try all that share it.
    pub(crate) fn published_rows(&self) -> RowFormat {
        let key_len = if self.filter.is_some() && self.value_len > 0 { 8 } else { 0 };
        RowFormat { key_len, value_len: self.value_len.into() }
    }
}

impl Manifest {
    /// The most deltas that a manifest lists.
    pub(crate) const LOG_LIMIT: usize = 128;

    /// The bytes that are sent. Their hash identifies the epoch.
    pub fn to_bytes(&self) -> Vec<u8> {
        piece::encode(self)
    }

    /// Reads and checks a manifest from a server.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, Error> {
        match piece::decode::<Self>(Path::new("the server's manifest"), bytes) {
            Ok(manifest) if manifest.is_consistent() => Ok(manifest),
            Err(newer @ Error::Version { .. }) => Err(newer),
            _ => Err(Error::Invalid("a malformed manifest")),
        }
    }

    pub(crate) fn shard_count(&self) -> usize {
        self.base.shards.len()
    }

    /// The numbers of the partitions that have a shard, if the set is partitioned by up to 16 bits.
    pub fn partitions(&self) -> BTreeSet<u16> {
        self.base.shards.iter().filter_map(|shard| self.partition_of(shard)).collect()
    }

    pub(crate) fn partition_of(&self, shard: &Shard) -> Option<u16> {
        let bits = Some(self.shape.partition_bits).filter(|bits| *bits > 0)?;
        Span::around(shard.span.first(), bits).prefix.try_into().ok()
    }

    /// The bytes that a new client downloads.
    pub fn snapshot_len(&self) -> u64 {
        let shards = self.base.shards.iter().map(|shard| shard.piece);
        total_len(shards.chain(self.current_deltas().iter().map(|delta| delta.piece)))
    }

    /// Every piece that a client may ask for.
    pub fn pieces(&self) -> impl Iterator<Item = PieceRef> {
        let shards = self.base.shards.iter().map(|shard| shard.piece);
        shards.chain(self.log.iter().map(|delta| delta.piece))
    }

    /// Names the set's contents and history, whatever the epoch's number.
    pub fn state(&self) -> Id {
        self.log.last().map_or(self.base.state, |delta| delta.to)
    }

    /// The deltas from a state to the current one, if the log reaches back to it.
    pub(crate) fn deltas_since(&self, state: Id) -> Option<&[Delta]> {
        match self.log.iter().position(|delta| delta.from == state) {
            Some(start) => Some(&self.log[start..]),
            None => (state == self.state()).then_some(&[]),
        }
    }

    pub(crate) fn current_deltas(&self) -> &[Delta] {
        self.deltas_since(self.base.state).unwrap_or_default()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let shards = &self.base.shards;
        let filter = |shard: &Shard| shard.filter.map(|params| params.kind());
        shards.iter().all(|shard| shard.span.is_valid() && filter(shard) == self.shape.filter)
            && shards.is_sorted_by(|left, right| left.span.last() < right.span.first())
            && self.shape.partition_bits <= Span::MAX_BITS
            && self.log.len() <= Self::LOG_LIMIT
            && self.log.is_sorted_by(|earlier, later| earlier.to == later.from)
            && self.deltas_since(self.base.state).is_some()
    }
}

impl Base {
    /// Whether deltas for one base mean the same for the other.
    pub(crate) fn has_layout_of(&self, other: &Self) -> bool {
        let layout = |shard: &Shard| (shard.span, shard.filter);
        self.shards.iter().map(layout).eq(other.shards.iter().map(layout))
    }
}

pub(crate) fn total_len(pieces: impl IntoIterator<Item = PieceRef>) -> u64 {
    pieces.into_iter().fold(0, |sum, piece| sum.saturating_add(piece.len))
}
