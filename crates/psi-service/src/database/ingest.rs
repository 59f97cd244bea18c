//! The setup phase: items through the PRF and into a sorter.
//!
//! The calling thread reads and sorts while rayon's pool evaluates, a few short chunks ahead, so
//! the pool never waits for input and queries never wait long for the pool.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{Arc, mpsc},
};

use psi_records::{Batch, unpack_fields};
use psi_store::{Sorted, Sorter, Writer};

use super::{Rows, served::Keys};
use crate::{Error, compute::parallelism, labels};

/// The most items in a chunk. Bit-sliced ciphers need hundreds to fill their lanes.
const CHUNK: usize = 1024;

/// One key to evaluate the rows under.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    keys: &'a Keys,
    value_len: usize,
}

/// A chunk's digests, and their values back to back.
type Evaluated = (Vec<u128>, Vec<u8>);

impl<'a> Target<'a> {
    pub(super) fn new(keys: &'a Keys) -> Self {
        Self { keys, value_len: keys.shape.value_len.into() }
    }

    pub(super) fn keys_only(self) -> Self {
        Self { value_len: 0, ..self }
    }

    fn check_labels(&self, batch: &Batch) -> Result<(), Error> {
        let count = self.keys.about.label_names.len();
        // Removing needs no labels.
        if count > 0 && self.value_len == 0 {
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
        if let Some(exponent) = self.keys.exponent.as_ref().filter(|_| self.value_len > 0) {
            let elements = exponent.raise_items(&items);
            return Ok((exponent.digests(&elements), elements));
        }
        let outputs = self.keys.key.evaluate(&items)?;
        let mut values = Vec::with_capacity(outputs.len() * self.value_len);
        if self.value_len > 0 {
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
    writer: &Writer,
    rows: Rows,
    targets: [Target<'_>; N],
) -> Result<([Sorted; N], u64), Error> {
    let mut sorters = targets.map(|target| writer.sorter(target.value_len));
    let mut count = 0;
    rayon::in_place_scope_fifo(|scope| {
        let mut running = VecDeque::new();
        for batch in rows.into_canonical(&targets[0].keys.about.key_shape) {
            let batch = Arc::new(batch?);
            if batch.lines.len() != batch.items.len() {
                return Err(Error::Unsupported("a batch needs one line number for each item"));
            }
            targets[0].check_labels(&batch)?;
            let len = batch.items.len();
            count += len as u64;
            let chunk = len.div_ceil(parallelism() + 1).next_multiple_of(16).clamp(16, CHUNK);
            for rows in (0..len).step_by(chunk).map(|start| start..len.min(start + chunk)) {
                if running.len() >= 2 * parallelism() {
                    running.pop_front().map_or(Ok(()), |job| collect(job, &mut sorters))?;
                }
                let (done, result) = mpsc::sync_channel(1);
                running.push_back(Job { batch: Arc::clone(&batch), first: rows.start, result });
                let batch = Arc::clone(&batch);
                scope.spawn_fifo(move |_| {
                    _ = done.send(targets.map(|target| target.evaluate(&batch, rows.clone())));
                });
            }
        }
        running.into_iter().try_for_each(|job| collect(job, &mut sorters))
    })?;
    let sorted: Vec<_> = sorters.into_iter().map(Sorter::finish).collect::<Result<_, _>>()?;
    Ok((sorted.try_into().expect("there is one for each target"), count))
}

struct Job<const N: usize> {
    batch: Arc<Batch>,
    first: usize,
    result: mpsc::Receiver<[Result<Evaluated, Error>; N]>,
}

fn collect<const N: usize>(job: Job<N>, sorters: &mut [Sorter; N]) -> Result<(), Error> {
    // A job that gives no result has panicked, and the scope passes that on.
    for (evaluated, sorter) in job.result.recv().into_iter().flatten().zip(sorters) {
        let (digests, values) = evaluated?;
        let value_len = values.len() / digests.len();
        for (row, (digest, line)) in
            digests.into_iter().zip(&job.batch.lines[job.first..]).enumerate()
        {
            sorter.push(digest, &values[row * value_len..][..value_len], *line)?;
        }
    }
    Ok(())
}
