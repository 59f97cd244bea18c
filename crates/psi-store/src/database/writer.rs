//! The operations that commit an epoch.
//!
//! Each writes new pieces and then replaces the root file, so a crash or a full disk at any
//! moment leaves the old epoch or the new one.

use std::{fmt, time::Duration};

use psi_filter::Filter;
use zeroize::Zeroizing;

use super::{
    Root, Sorted, Sorter, Store,
    change::ChangeWriter,
    exact::{Exact, row_format},
    publish::{compact, republish},
    stream::{Cursor, Stream, merge},
};
use crate::{
    Error, Shape,
    manifest::total_len,
    shelf::{Lock, PIECES, ROOT, Role, Shelf},
    span::Span,
    table::{Difference, Table},
};

/// How long a writer waits for another process.
const PATIENCE: Duration = Duration::from_secs(3);
/// Changes are folded into the base when they reach this fraction of the set.
const COMPACT_AT: u64 = 8;
/// A set is published anew when it has shrunk to this fraction of its filters' capacity.
const SHRINK_AT: u64 = 8;

/// The right to change a store.
#[derive(Debug)]
pub struct Writer {
    store: Store,
    _lock: Lock,
}

/// Everything about a set but its rows.
pub struct Description {
    /// How it is published.
    pub shape: Shape,
    /// Goes into the manifest.
    pub about: Vec<u8>,
    /// Goes into a file that only the owner can read.
    pub secret: Zeroizing<Vec<u8>>,
}

/// What an operation did to the set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Keys that are new.
    pub added: u64,
    /// Keys that are gone.
    pub removed: u64,
    /// Keys that have another value.
    pub changed: u64,
    /// Keys of the input that made no difference.
    pub unchanged: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Remove,
}

impl Writer {
    pub(super) fn new(store: Store) -> Result<Self, Error> {
        Ok(Self { _lock: store.shelf.lock(Some(PATIENCE))?, store })
    }

    /// A sorter for rows with values of this length, which spills beside the database.
    pub fn sorter(&self, value_len: usize) -> Sorter {
        let beside = self.shelf().location().map(|path| path.join(PIECES));
        Sorter::new(beside.unwrap_or_else(std::env::temp_dir), value_len)
    }

    /// Makes these rows the whole set, under a new secret.
    pub fn replace(&self, description: Description, rows: &Sorted) -> Result<Outcome, Error> {
        let Description { shape, about, secret } = description;
        check_values(&shape, rows)?;
        let secret = self.shelf().put(Role::Key, &[&secret]);
        let written =
            secret.and_then(|secret| republish(self.shelf(), shape, about, secret, rows.stream()));
        if written.is_err() && !self.store.exists()? {
            _ = self.shelf().sweep(&Default::default());
        }
        let mut root = written?;
        root.manifest.epoch = self.store.root().ok().flatten().map_or(0, |old| old.manifest.epoch);
        let added = root.manifest.items;
        self.commit(root).map(|()| Outcome { added, ..Outcome::default() })
    }

    /// Adds rows. A key that is there already takes the new value.
    pub fn add(&self, rows: &Sorted) -> Result<Outcome, Error> {
        self.update(Operation::Add, rows)
    }

    /// Removes the keys of these rows, whatever their values.
    pub fn remove(&self, rows: &Sorted) -> Result<Outcome, Error> {
        self.update(Operation::Remove, rows)
    }

    /// What [`Writer::replace`] with these rows would do to the set. It changes nothing.
    pub fn compare(&self, rows: &Sorted) -> Result<Outcome, Error> {
        let root = self.store.committed_root()?;
        check_values(&root.manifest.shape, rows)?;
        let mut outcome = Outcome::default();
        let exact = Box::new(Exact::open(self.shelf(), &root)?.into_stream());
        let mut current = Cursor::new(exact, rows.value_len);
        for chunk in rows.stream() {
            for (key, value) in chunk?.rows() {
                match current.skip_to(key)? {
                    None => outcome.added += 1,
                    Some(old) if old == value => outcome.unchanged += 1,
                    Some(_) => outcome.changed += 1,
                }
            }
        }
        let removed = root.manifest.items.checked_sub(outcome.unchanged + outcome.changed);
        Ok(Outcome { removed: removed.ok_or_else(|| self.miscounted())?, ..outcome })
    }

    fn update(&self, operation: Operation, rows: &Sorted) -> Result<Outcome, Error> {
        let mut root = self.store.committed_root()?;
        // The first rows of a set decide its layout, however few they are.
        let first = operation == Operation::Add && root.manifest.items == 0;
        let recorded = if first { None } else { self.record(&mut root, operation, rows)? };
        let outcome = match recorded {
            Some(outcome) => outcome,
            None if first => {
                check_values(&root.manifest.shape, rows)?;
                self.republish(&mut root, Some(rows))?;
                Outcome { added: root.manifest.items, ..Outcome::default() }
            }
            None => {
                let outcome = Outcome { removed: 0, ..self.compare(rows)? };
                self.republish(&mut root, Some(rows))?;
                outcome
            }
        };
        if outcome.added + outcome.removed + outcome.changed > 0 {
            root.ever_added = root.ever_added.saturating_add(outcome.added);
            self.commit(root)?;
        }
        Ok(outcome)
    }

    /// Writes the operation as a delta, unless the set outgrows its filters or shards.
    fn record(
        &self,
        root: &mut Root,
        operation: Operation,
        rows: &Sorted,
    ) -> Result<Option<Outcome>, Error> {
        let (shelf, manifest) = (self.shelf(), &root.manifest);
        if operation == Operation::Add {
            check_values(&manifest.shape, rows)?;
        }
        let (exact, mut writer) = (Exact::open(shelf, root)?, ChangeWriter::new(shelf, manifest)?);
        let mut input = Cursor::new(rows.stream(), rows.value_len);
        let (mut counts, mut outcome) = (root.counts.clone(), Outcome::default());

        for (index, shard) in manifest.base.shards.iter().enumerate() {
            let mut difference = Difference::new(manifest.shape.value_len.into());
            let mut reader = None;
            while let Some((key, value)) = input.next_through(shard.span.last())? {
                let reader = match &mut reader {
                    Some(reader) => reader,
                    unopened => unopened.insert(exact.reader(shelf, root, index)?),
                };
                match (operation, reader.get(key)?) {
                    (Operation::Add, None) => {
                        (outcome.added, counts[index]) = (outcome.added + 1, counts[index] + 1);
                        difference.added.push((key, value));
                        if key < shard.span.first() || counts[index] > capacity(root, index) {
                            return Ok(None);
                        }
                    }
                    (Operation::Add, Some(old)) if old != value => {
                        outcome.changed += 1;
                        difference.removed.push((key, &old));
                        difference.added.push((key, value));
                    }
                    (Operation::Remove, Some(old)) => {
                        let left = counts[index].checked_sub(1).ok_or_else(|| self.miscounted())?;
                        (outcome.removed, counts[index]) = (outcome.removed + 1, left);
                        difference.removed.push((key, &old));
                    }
                    _ => outcome.unchanged += 1,
                }
            }
            writer.shard(index, &difference)?;
        }
        // Keys beyond the last shard are in new partitions.
        while input.next_through(u128::MAX)?.is_some() {
            match operation {
                Operation::Add => return Ok(None),
                Operation::Remove => outcome.unchanged += 1,
            }
        }
        if outcome.added + outcome.removed + outcome.changed > 0 {
            let needs_compaction = writer.needs_compaction;
            let change = writer.finish()?;
            (root.manifest.items, root.counts) = (counts.iter().sum(), counts);
            root.append(change);
            self.tidy(root, needs_compaction)?;
        }
        Ok(Some(outcome))
    }

    /// Keeps the snapshot close to the smallest that it could be.
    fn tidy(&self, root: &mut Root, needs_compaction: bool) -> Result<(), Error> {
        let items = root.manifest.items;
        let room: u64 = (0..root.counts.len()).map(|shard| capacity(root, shard)).sum();
        let set_len = items * row_format(root.manifest.shape.value_len.into()).width() as u64;
        if root.manifest.shape.filter.is_some()
            && room / SHRINK_AT > items + 256 * root.counts.len() as u64
        {
            self.republish(root, None)
        } else if needs_compaction || total_len(root.changes.iter().copied()) * COMPACT_AT > set_len
        {
            match compact(self.shelf(), root) {
                Err(Error::Filter(psi_filter::Error::Full)) => self.republish(root, None),
                result => result,
            }
        } else {
            root.merge_deltas(self.shelf())
        }
    }

    fn republish(&self, root: &mut Root, with: Option<&Sorted>) -> Result<(), Error> {
        let Root { manifest, secret, ever_added, .. } = root.clone();
        let mut rows: Stream<'_> = Box::new(Exact::open(self.shelf(), root)?.into_stream());
        if let Some(new) = with {
            let cursors = [rows, new.stream()].map(|rows| Cursor::new(rows, new.value_len));
            rows = merge(cursors.into(), 1 << 14, |parts| Ok(overwrite(&parts[0], &parts[1])));
        }
        *root = republish(self.shelf(), manifest.shape, manifest.about, secret, rows)?;
        (root.manifest.epoch, root.ever_added) = (manifest.epoch, ever_added);
        Ok(())
    }

    fn commit(&self, mut root: Root) -> Result<(), Error> {
        root.manifest.epoch = root.manifest.epoch.wrapping_add(1);
        self.shelf().commit(&root)
    }

    /// The root counts fewer rows than the pieces hold.
    fn miscounted(&self) -> Error {
        Error::Damaged(self.shelf().path(ROOT))
    }

    fn shelf(&self) -> &Shelf {
        &self.store.shelf
    }
}

/// Removes what no epoch needs any more, and whatever a failed or killed writer left.
impl Drop for Writer {
    fn drop(&mut self) {
        // Without a readable root, the pieces may be all that is left of a database.
        if let Ok(Some(root)) = self.store.root() {
            _ = self.shelf().sweep(&root.file_names());
        }
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Description").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// The keys that a shard may hold. One without a filter may double before it is split.
fn capacity(root: &Root, shard: usize) -> u64 {
    let filter = root.manifest.base.shards[shard].filter;
    let rows = super::stream::shard_rows(root.manifest.shape.value_len.into());
    filter.map_or(2 * rows as u64, |filter| filter.capacity())
}

fn check_values(shape: &Shape, rows: &Sorted) -> Result<(), Error> {
    match (rows.value_len, shape.value_len.into()) {
        (given, expected) if given != expected => Err(Error::ValueLength { given, expected }),
        _ if shape.partition_bits > Span::MAX_BITS => Err(Error::Invalid("too many partitions")),
        _ => Ok(()),
    }
}

/// The old rows with the new ones in place of those with the same key.
fn overwrite(old: &Table, new: &Table) -> Table {
    let mut kept = Table::new(old.value_len());
    let mut replaced = new.keys.iter().peekable();
    for row in old.rows() {
        while replaced.next_if(|&&key| key < row.0).is_some() {}
        if replaced.peek() != Some(&&row.0) {
            kept.push(row);
        }
    }
    kept.plus(new)
}
