//! Sorted rows as a file, so that many machines can share the work of making them.
//!
//! A run is a piece. Its first section names the key that it was made under, and the others hold
//! rows as the sorter carries them.

use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
};

use psi_filter::Source;

use super::{Sorted, Sorter, stream::Stream};
use crate::{
    Error,
    error::At,
    piece::{Encoder, Piece},
    shelf::map,
    table::RowFormat,
};

impl Sorted {
    /// Writes the rows as a run under this label.
    pub fn write_run(&self, label: &[u8], output: impl Write) -> Result<(), Error> {
        let (mut encoder, name) = (Encoder::new(output), Path::new("the run's file"));
        encoder.section(0, &header(label, self.value_len)).at(name)?;
        for (rows, number) in self.carried().zip(1..) {
            encoder.section(number, &self.format().encode(&rows?)).at(name)?;
        }
        encoder.finish().map(drop).at(name)
    }

    /// The rows of these runs together. All must have this label.
    pub fn of_runs(paths: &[PathBuf], label: &[u8], value_len: usize) -> Result<Self, Error> {
        let mut sorted = Sorter::new(PathBuf::new(), value_len).finish()?;
        for path in paths {
            let run = Piece::parse(path.clone(), map(path).at(path)?)?;
            if run.section(0).bytes()? != header(label, value_len) {
                return Err(Error::ForeignRun(path.clone()));
            }
            sorted.runs.push(run);
        }
        Ok(sorted)
    }

    /// The values that the keys' first 16 bits take.
    pub fn partitions(&self) -> Result<BTreeSet<u16>, Error> {
        self.stream().try_fold(BTreeSet::new(), |mut found, rows| {
            found.extend(rows?.keys.iter().map(|key| (key >> 112) as u16));
            Ok(found)
        })
    }

    /// The rows in the runs, with those that several have counted each time.
    pub fn run_rows(&self) -> u64 {
        let sections = self.runs.iter().flat_map(|run| run.sections().skip(1));
        sections.map(|section| (section.len() / self.format().width()) as u64).sum()
    }
}

/// A run's rows, so many at a time.
pub(super) fn read(run: &Piece, format: RowFormat, rows: usize) -> Stream<'_> {
    let step = rows * format.width();
    let mut previous = None;
    let chunks = run.sections().skip(1).flat_map(move |section| {
        (0..section.len()).step_by(step).map(move |start| {
            let bytes = section.get(start..section.len().min(start + step));
            bytes.map(|bytes| format.decode(bytes))
        })
    });
    Box::new(chunks.map(move |chunk| {
        let ascends = |key: &u128| previous.replace(*key) < Some(*key);
        chunk.filter(|chunk| chunk.keys.iter().all(ascends)).ok_or_else(|| run.damaged())
    }))
}

fn header(label: &[u8], value_len: usize) -> Vec<u8> {
    [b"run", label, &(value_len as u64).to_le_bytes()].concat()
}
