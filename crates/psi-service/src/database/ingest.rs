//! The setup phase: items through the PRF and into a sorter.
//!
//! The calling thread reads and sorts while rayon's pool evaluates, a few short chunks ahead, so
//! the pool never waits for input and queries never wait long for the pool.

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    sync::{Arc, mpsc},
};

use psi_records::{Batch, Items, pack_fields, unpack_fields};
use psi_store::{Sorted, Sorter};

use super::{Rows, Served, served::Keys};
use crate::{
    Error, Partitioning,
    compute::parallelism,
    labels,
    partition::{COLUMN_BITS, calling_code, key},
};

/// The most items in a chunk. Bit-sliced ciphers need hundreds to fill their lanes.
const CHUNK: usize = 1024;

/// One key to evaluate the rows under.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    keys: &'a Keys,
    /// Those that the set has already.
    partitions: &'a BTreeSet<u16>,
    /// Removing needs no labels, and looks in every partition that an item could be in.
    removing: bool,
}

/// A chunk's digests, and their values back to back.
type Evaluated = (Vec<u128>, Vec<u8>);

impl<'a> Target<'a> {
    pub(super) fn new(served: &'a Served) -> Self {
        Self::under(&served.keys, &served.partitions)
    }

    pub(super) fn under(keys: &'a Keys, partitions: &'a BTreeSet<u16>) -> Self {
        Self { keys, partitions, removing: false }
    }

    pub(super) fn keys_only(self) -> Self {
        Self { removing: true, ..self }
    }

    fn value_len(&self) -> usize {
        if self.removing { 0 } else { self.keys.shape.value_len.into() }
    }

    /// Each row's partition, which is taken off its labels if it is a column's value.
    fn place(&self, batch: &mut Batch, seen: &mut BTreeSet<u16>) -> Result<Vec<u16>, Error> {
        let count = self.keys.about.label_names.len();
        let by = match &self.keys.about.partitioning {
            Some(Partitioning::Country) => {
                return Ok(batch.items.iter().map(calling_code).collect());
            }
            Some(by) if !self.removing => by,
            _ => return Ok(Vec::new()),
        };
        let (mut places, mut labels, mut packed) = (Vec::new(), Items::default(), Vec::new());
        for label in batch.labels.iter() {
            let mut fields = unpack_fields(label, count + 1).unwrap_or_default();
            places.extend(fields.pop().and_then(|name| by.number(name)));
            packed.clear();
            pack_fields(fields, &mut packed);
            labels.extend((count > 0).then_some(&packed));
        }
        if places.len() != batch.items.len() {
            return Err(Error::LabelCount(count + 1));
        }
        seen.extend(&places);
        check_partitions(seen)?;
        batch.labels = labels;
        Ok(places)
    }

    fn check_labels(&self, batch: &Batch) -> Result<(), Error> {
        let count = self.keys.about.label_names.len();
        if self.removing {
            return Ok(());
        }
        if batch.labels.len() != if count == 0 { 0 } else { batch.items.len() } {
            return Err(Error::LabelCount(count));
        }
        let limit = labels::size(self.keys.shape.value_len);
        batch.labels.iter().zip(&batch.lines).try_for_each(|(label, &line)| match label.len() {
            given if given > limit => Err(Error::LabelTooLong { line, given, limit }),
            _ => unpack_fields(label, count).map(drop).ok_or(Error::LabelCount(count)),
        })
    }

    fn evaluate(&self, batch: &Batch, rows: Range<usize>) -> Result<Evaluated, Error> {
        let items: Vec<_> = rows.clone().map(|row| batch.items.get(row)).collect();
        if let Some(exponent) = self.keys.exponent.as_ref().filter(|_| self.value_len() > 0) {
            let elements = exponent.raise_items(&items);
            return Ok((exponent.digests(&elements), elements));
        }
        let outputs = self.keys.key.evaluate(&items)?;
        let mut values = Vec::with_capacity(outputs.len() * self.value_len());
        if self.value_len() > 0 {
            let size = labels::size(self.keys.shape.value_len);
            for (output, row) in outputs.iter().zip(rows) {
                labels::seal(output, batch.labels.get(row), size, &mut values);
            }
        }
        Ok((outputs.iter().map(|output| output.digest()).collect(), values))
    }
}

/// Evaluates the rows under each target, and counts them.
pub(super) fn ingest<const N: usize>(
    sorter: impl Fn(usize) -> Sorter,
    rows: Rows,
    targets: [Target<'_>; N],
) -> Result<([Sorted; N], u64), Error> {
    let mut sorters = targets.map(|target| sorter(target.value_len()));
    let (first, mut count) = (targets[0], 0);
    let mut partitions = first.partitions.clone();
    rayon::in_place_scope_fifo(|scope| {
        let mut running = VecDeque::new();
        for batch in rows.into_canonical(&first.keys.about.key_shape) {
            let mut batch = batch?;
            if batch.lines.len() != batch.items.len() {
                return Err(Error::Unsupported("a batch needs one line number for each item"));
            }
            let places: Arc<[u16]> = first.place(&mut batch, &mut partitions)?.into();
            first.check_labels(&batch)?;
            let batch = Arc::new(batch);
            let len = batch.items.len();
            count += len as u64;
            let chunk = len.div_ceil(parallelism() + 1).next_multiple_of(16).clamp(16, CHUNK);
            for rows in (0..len).step_by(chunk).map(|start| start..len.min(start + chunk)) {
                if running.len() >= 2 * parallelism() {
                    running.pop_front().map_or(Ok(()), |job| collect(job, first, &mut sorters))?;
                }
                let (done, result) = mpsc::sync_channel(1);
                let (batch, places) = (Arc::clone(&batch), Arc::clone(&places));
                running.push_back(Job {
                    batch: Arc::clone(&batch),
                    places,
                    first: rows.start,
                    result,
                });
                scope.spawn_fifo(move |_| {
                    _ = done.send(targets.map(|target| target.evaluate(&batch, rows.clone())));
                });
            }
        }
        running.into_iter().try_for_each(|job| collect(job, first, &mut sorters))
    })?;
    let sorted: Vec<_> = sorters.into_iter().map(Sorter::finish).collect::<Result<_, _>>()?;
    Ok((sorted.try_into().expect("there is one for each target"), count))
}

pub(super) fn check_partitions(partitions: &BTreeSet<u16>) -> Result<(), Error> {
    if partitions.len() > 1 << COLUMN_BITS {
        return Err(Error::Unsupported("a set has at most 256 partitions; use a coarser column"));
    }
    Ok(())
}

struct Job<const N: usize> {
    batch: Arc<Batch>,
    places: Arc<[u16]>,
    first: usize,
    result: mpsc::Receiver<[Result<Evaluated, Error>; N]>,
}

fn collect<const N: usize>(
    job: Job<N>,
    target: Target<'_>,
    sorters: &mut [Sorter; N],
) -> Result<(), Error> {
    // A job that gives no result has panicked, and the scope passes that on.
    for (evaluated, sorter) in job.result.recv().into_iter().flatten().zip(sorters) {
        let (digests, values) = evaluated?;
        let value_len = values.len() / digests.len();
        for (index, digest) in digests.into_iter().enumerate() {
            let (row, value) = (job.first + index, &values[index * value_len..][..value_len]);
            let mut push = |key| sorter.push(key, value, job.batch.lines[row]);
            match (&target.keys.about.partitioning, job.places.get(row)) {
                (None, _) => push(digest)?,
                (Some(_), Some(&place)) => push(key(place, digest))?,
                (Some(_), None) => {
                    target.partitions.iter().try_for_each(|&place| push(key(place, digest)))?;
                }
            }
        }
    }
    Ok(())
}
