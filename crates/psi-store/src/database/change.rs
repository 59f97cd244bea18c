//! Writes changes: the exact rows, and the delta that clients get.

use psi_filter::Filter;

use super::{Root, exact::row_format, publish::published_values};
use crate::{
    Error, Id, Manifest, PieceRef,
    error::At,
    manifest::{Delta, DeltaSections},
    piece::Encoder,
    shelf::{Draft, PIECES, Role, Shelf},
    table::Difference,
};

/// More deltas than this since the base are merged.
const DELTAS: usize = if cfg!(test) { 4 } else { 48 };

/// A change being written, shard by shard.
pub(super) struct ChangeWriter<'a> {
    shelf: &'a Shelf,
    manifest: &'a Manifest,
    exact: Encoder<Draft>,
    public: Encoder<Draft>,
    /// A filter could not express a removal, so its shard must be published again.
    pub(super) needs_compaction: bool,
}

/// A written change.
pub(super) struct Change {
    exact: PieceRef,
    public: PieceRef,
}

impl<'a> ChangeWriter<'a> {
    pub(super) fn new(shelf: &'a Shelf, manifest: &'a Manifest) -> Result<Self, Error> {
        let (exact, public) = (Encoder::new(shelf.draft()?), Encoder::new(shelf.draft()?));
        Ok(Self { shelf, manifest, exact, public, needs_compaction: false })
    }

    pub(super) fn shard(&mut self, index: usize, difference: &Difference) -> Result<(), Error> {
        let Difference { added, removed } = difference;
        let (shape, shard) = (&self.manifest.shape, &self.manifest.base.shards[index]);

        // A key whose value changed is on both sides, and means nothing to the filter.
        let only = |ours: &[u128], theirs: &[u128]| {
            let keys = ours.iter().filter(|key| theirs.binary_search(key).is_err());
            shard.span.strip(&keys.copied().collect::<Vec<_>>())
        };
        let (new, mut gone) = (only(&added.keys, &removed.keys), only(&removed.keys, &added.keys));
        let mut filter_delta = Vec::new();
        if let Some(filter) = shard.filter {
            if !filter.can_remove() {
                self.needs_compaction |= !gone.is_empty();
                gone.clear();
            }
            if new.len() + gone.len() > 0 {
                filter_delta = filter.delta(&new, &gone)?;
            }
        }

        let (sections, format) = (DeltaSections::of(index), row_format(added.value_len()));
        (|| {
            self.exact.section(sections.added, &format.encode(added))?;
            self.exact.section(sections.removed, &format.encode(removed))?;
            self.public.section(sections.filter, &filter_delta)?;
            self.public.section(sections.added, &published_values(shape, added))?;
            self.public.section(sections.removed, &published_values(shape, removed))
        })()
        .at(&self.shelf.path(PIECES))
    }

    pub(super) fn finish(self) -> Result<Change, Error> {
        let exact = self.shelf.finish(Role::Exact, self.exact)?;
        Ok(Change { exact, public: self.shelf.finish(Role::Public, self.public)? })
    }
}

impl Root {
    pub(super) fn append(&mut self, change: Change) {
        let from = self.manifest.state();
        let to = Id::of(&[*from.as_bytes(), *change.public.id.as_bytes()].concat());
        self.manifest.log.push(Delta { from, to, piece: change.public });
        self.changes.push(change.exact);
    }

    /// Keeps the number of deltas down by merging two neighbours: those that are smallest against
    /// all that came after them. A client between the two then fetches little more than it needs.
    pub(super) fn merge_deltas(&mut self, shelf: &Shelf) -> Result<(), Error> {
        if self.changes.len() <= DELTAS {
            return Ok(());
        }
        let cost = |at: usize| {
            let len =
                |pieces: &[PieceRef]| pieces.iter().map(|piece| piece.len).sum::<u64>() as f64;
            len(&self.changes[at..at + 2]) / len(&self.changes[at + 2..])
        };
        let pairs = 0..self.changes.len() - 2;
        let at = pairs.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).expect("there are many");

        let open = |at: usize| shelf.open(Role::Exact, &self.changes[at]);
        let (pair, mut writer) =
            ([open(at)?, open(at + 1)?], ChangeWriter::new(shelf, &self.manifest)?);
        let format = row_format(self.manifest.shape.value_len.into());
        for shard in 0..self.shards.len() {
            writer.shard(shard, &DeltaSections::of(shard).read(format, &pair)?)?;
        }
        let merged = writer.finish()?;

        let log = &mut self.manifest.log;
        let in_log = log.len() - self.changes.len() + at;
        let to = log.remove(in_log + 1).to;
        log[in_log] = Delta { to, piece: merged.public, ..log[in_log] };
        self.changes.splice(at..at + 2, [merged.exact]);
        Ok(())
    }
}
