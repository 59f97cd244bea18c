//! Builds lookup tables from the exact set, one range of keys at a time.

use std::ops::{Range, RangeInclusive};

use psi_filter::Source;
use psi_pir::{Entries, Layout, Params};

use super::{Root, exact::row_format};
use crate::{
    Error, Id, PieceRef, Shape,
    manifest::DeltaSections,
    piece::{self, Piece, Section},
    publication::{Origin, Upload},
    shelf::{ROOT, Role, Shelf},
    span::Span,
    table::{Difference, Table},
};

/// The base table is rebuilt when more than one row in this many differs from it. Every batch pays
/// for every change, and every publication writes them all.
const REBUILD_AT: u64 = 100;
/// The base tables whose origins are kept: one for each destination that is in use.
const ORIGINS: usize = 4;

/// One epoch's exact set. All its files are open, so later commits do not disturb it.
pub(super) struct Rows {
    pub(super) origin: Origin,
    shape: Shape,
    items: u64,
    partitions: Option<Vec<u16>>,
    spans: Vec<Span>,
    shards: Vec<Option<Piece>>,
    changes: Vec<Piece>,
}

impl Rows {
    pub(super) fn open(shelf: &Shelf, root: &Root) -> Result<Self, Error> {
        root.check_whole(shelf)?;
        let (manifest, open) = (&root.manifest, |piece| shelf.open(Role::Exact, piece));
        let shards = Id::of(&piece::encode(&(manifest.shape, root.secret, &root.shards)));
        let partitioned = manifest.shape.partition_bits > 0;
        Ok(Self {
            origin: Origin { shards, changes: root.changes.clone() },
            shape: manifest.shape,
            items: manifest.items,
            partitions: partitioned.then(|| manifest.partitions().into_iter().collect()),
            spans: manifest.base.shards.iter().map(|shard| shard.span).collect(),
            shards: root
                .shards
                .iter()
                .map(|piece| open(piece).map(Some))
                .collect::<Result<_, _>>()?,
            changes: root.changes.iter().map(open).collect::<Result<_, _>>()?,
        })
    }

    /// Builds a base table, and notes what later overlays need to know of its origin.
    pub(super) fn base(
        mut self,
        notes: &Shelf,
        upload: &mut Upload<'_, '_>,
    ) -> Result<(Layout, Vec<PieceRef>), Error> {
        let partitions = self.partitions.clone();
        let params = Params {
            entries: self.items,
            fpp_bits: self.shape.fpp_bits,
            label_len: self.shape.value_len.into(),
            partitions: partitions.as_deref(),
        };
        let read = |keys: RangeInclusive<u128>, entries: &mut Entries| {
            let shards = self.overlapping(&keys);
            // Without partitions the ranges ascend, so what lies behind can be unmapped.
            if partitions.is_none() {
                self.shards[..shards.start].fill_with(|| None);
            }
            for shard in shards {
                let piece = self.shards[shard].as_ref().expect("only earlier shards are closed");
                let rows = self.slice(&piece.section(0), &keys)?;
                let rows = self.difference(&self.changes, shard, &keys)?.apply(rows);
                entries.add(&rows.keys, rows.values())?;
            }
            Ok::<_, Error>(())
        };
        let mut pieces = Vec::new();
        let layout = psi_pir::build(params, read, |rows| {
            upload.put_section(&rows).map(|one| pieces.push(one))
        })?;
        self.note(notes)?;
        Ok((layout, pieces))
    }

    /// Builds the overlay for an earlier base table, unless that table is due to be rebuilt.
    pub(super) fn overlay(
        &self,
        (base, origin): (&Layout, &Origin),
        notes: &Shelf,
        upload: &mut Upload<'_, '_>,
    ) -> Result<Option<(Layout, Vec<PieceRef>)>, Error> {
        // The store merges old changes. Those that both lists still begin with cancel out.
        let pairs = origin.changes.iter().zip(&self.origin.changes);
        let common = pairs.take_while(|(then, now)| then == now).count();
        let noted = origin.changes[common..]
            .iter()
            .map(|piece| notes.open(Role::Exact, piece).ok().filter(|noted| noted.check().is_ok()));
        let undone: Option<Vec<_>> = noted.collect();
        let Some(undone) = undone.filter(|_| origin.shards == self.origin.shards) else {
            return Ok(None);
        };
        let net = |shard, keys: &RangeInclusive<u128>| -> Result<_, Error> {
            let Difference { added, removed } = self.difference(&undone, shard, keys)?;
            let undo = Difference { added: removed, removed: added };
            Ok(undo.then(&self.difference(&self.changes[common..], shard, keys)?))
        };

        let mut changes = 0;
        for shard in 0..self.spans.len() {
            let Difference { added, removed } = net(shard, &(0..=u128::MAX))?;
            changes += (added.len() + removed.len()) as u64;
            if changes > self.items / REBUILD_AT {
                return Ok(None);
            }
        }
        let read = |keys: RangeInclusive<u128>, entries: &mut Entries| {
            self.overlapping(&keys).try_for_each(|shard| -> Result<_, Error> {
                let Difference { added, removed } = net(shard, &keys)?;
                entries.remove(&removed.keys);
                Ok(entries.add(&added.keys, added.values())?)
            })
        };
        let mut pieces = Vec::new();
        let emit = |records: Vec<u8>| upload.put_section(&records).map(|one| pieces.push(one));
        let layout = psi_pir::overlay(base, changes, self.partitions.as_deref(), read, emit)?;
        Ok(Some((layout, pieces)))
    }

    /// Copies the changes that the base table includes, since the store may merge them with others.
    fn note(&self, notes: &Shelf) -> Result<(), Error> {
        let decode = |bytes: Vec<u8>| piece::decode(&notes.path(ROOT), bytes.into()).ok();
        let mut origins: Vec<Origin> = notes.read(ROOT)?.and_then(decode).unwrap_or_default();
        origins.retain(|other| other.shards == self.origin.shards && *other != self.origin);
        origins.insert(0, self.origin.clone());
        origins.truncate(ORIGINS);
        for (listed, piece) in self.origin.changes.iter().zip(&self.changes) {
            if notes.open(Role::Exact, listed).is_err() {
                notes.copy(Role::Exact, listed, piece)?;
            }
        }
        notes.commit(&origins)?;
        let changes = origins.iter().flat_map(|origin| &origin.changes);
        notes.sweep(&changes.map(|piece| Role::Exact.name(piece)).collect())
    }

    fn overlapping(&self, keys: &RangeInclusive<u128>) -> Range<usize> {
        let first = self.spans.partition_point(|span| span.last() < *keys.start());
        first..self.spans.partition_point(|span| span.first() <= *keys.end())
    }

    /// What these changes, in order, do to a shard's rows in a range.
    fn difference(
        &self,
        changes: &[Piece],
        shard: usize,
        keys: &RangeInclusive<u128>,
    ) -> Result<Difference, Error> {
        let read = |section: &Section<'_>| self.slice(section, keys);
        DeltaSections::of(shard).read_with(self.shape.value_len.into(), changes, read)
    }

    /// The rows of a sorted section that lie in a range.
    fn slice(&self, section: &Section<'_>, keys: &RangeInclusive<u128>) -> Result<Table, Error> {
        let format = row_format(self.shape.value_len.into());
        let (width, damaged) = (format.width(), || section.piece.damaged());
        let first_not = |is_before: &dyn Fn(u128) -> bool| -> Result<_, Error> {
            let (mut low, mut high) = (0, section.len() / width);
            while low < high {
                let middle = low.midpoint(high);
                let row = section.get(middle * width..(middle + 1) * width);
                let key =
                    u128::from_be_bytes(*row.and_then(<[u8]>::first_chunk).ok_or_else(damaged)?);
                if is_before(key) { low = middle + 1 } else { high = middle }
            }
            Ok(low * width)
        };
        let bytes = first_not(&|key| key < *keys.start())?..first_not(&|key| key <= *keys.end())?;
        Ok(format.decode(section.get(bytes).ok_or_else(damaged)?))
    }
}
