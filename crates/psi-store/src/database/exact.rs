//! Reads the exact set: the base's shards with the changes since.

use super::Root;
use crate::{
    Error, PieceRef,
    manifest::DeltaSections,
    piece::Piece,
    shelf::{Role, Shelf},
    span::Span,
    table::{Difference, RowFormat, Table},
};

pub(super) struct Exact {
    format: RowFormat,
    shards: Vec<(Span, Piece)>,
    changes: Vec<Piece>,
}

/// Whole keys, so that the set is exact.
pub(super) fn row_format(value_len: usize) -> RowFormat {
    RowFormat { key_len: 16, value_len }
}

impl Exact {
    pub(super) fn open(shelf: &Shelf, root: &Root) -> Result<Self, Error> {
        root.check_whole(shelf)?;
        let open = |pieces: &[PieceRef]| -> Result<Vec<_>, Error> {
            pieces.iter().map(|piece| shelf.open(Role::Exact, piece)).collect()
        };
        let spans = root.manifest.base.shards.iter().map(|shard| shard.span);
        Ok(Self {
            format: row_format(root.manifest.shape.value_len.into()),
            shards: spans.zip(open(&root.shards)?).collect(),
            changes: open(&root.changes)?,
        })
    }

    /// Each shard's rows now. A shard is unmapped as soon as it is read.
    pub(super) fn into_stream(self) -> impl Iterator<Item = Result<Table, Error>> {
        let Self { format, shards, changes } = self;
        shards.into_iter().enumerate().map(move |(shard, (_, piece))| {
            let difference = DeltaSections::of(shard).read(format, &changes)?;
            Ok(difference.apply(format.read(&piece.section(0))?))
        })
    }

    /// What has happened to a shard since the base.
    pub(super) fn difference(&self, shard: usize) -> Result<Difference, Error> {
        DeltaSections::of(shard).read(self.format, &self.changes)
    }
}

/// One shard of the exact set, mapped only while it is searched.
pub(super) struct ShardReader<'a> {
    format: RowFormat,
    span: Span,
    sections: DeltaSections,
    base: Piece,
    changes: &'a [Piece],
}

impl Exact {
    pub(super) fn reader(
        &self,
        shelf: &Shelf,
        root: &Root,
        shard: usize,
    ) -> Result<ShardReader<'_>, Error> {
        Ok(ShardReader {
            format: self.format,
            span: self.shards[shard].0,
            sections: DeltaSections::of(shard),
            base: shelf.open(Role::Exact, &root.shards[shard])?,
            changes: &self.changes,
        })
    }
}

impl ShardReader<'_> {
    /// The key's value, if the set holds it.
    pub(super) fn get(&self, key: u128) -> Result<Option<Vec<u8>>, Error> {
        let find = |piece: &Piece, section| -> Result<_, Error> {
            let section = piece.section(section);
            Ok(self.format.find(&section, self.span, key)?.pop().map(<[u8]>::to_vec))
        };
        for change in self.changes.iter().rev() {
            if let Some(value) = find(change, self.sections.added)? {
                return Ok(Some(value));
            }
            if find(change, self.sections.removed)?.is_some() {
                return Ok(None);
            }
        }
        find(&self.base, 0)
    }

    pub(super) fn base_rows(&self) -> Result<Table, Error> {
        self.format.read(&self.base.section(0))
    }
}
