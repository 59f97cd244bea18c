//! Sorts any number of rows in bounded memory, and drops repeats.

use std::{
    fmt,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::PathBuf,
    sync::Mutex,
};

use super::{
    exact::row_format,
    run,
    stream::{Cursor, Stream, merge},
};
use crate::{
    Error,
    error::At,
    piece::Piece,
    shelf::hold,
    table::{RowFormat, Table},
};

/// The rows that are sorted in memory before they go to the spill file.
const RUN_BYTES: usize = if cfg!(test) { 4 << 10 } else { 64 << 20 };
/// The rows that one step of the merge takes from all runs together.
const STEP_BYTES: usize = RUN_BYTES / 8;
/// A row with a value carries its line number too, to name it in a conflict.
const LINE: usize = 8;

/// Collects rows in any order.
pub struct Sorter(Sorted);

/// Rows sorted by key, each key once.
pub struct Sorted {
    pub(super) value_len: usize,
    /// The last run, which stays in memory.
    run: Table,
    directory: PathBuf,
    /// A file with no name, so that it goes with the process. It holds the other runs.
    spill: Option<Mutex<File>>,
    spilled: Vec<Range<u64>>,
    /// Runs that were sorted elsewhere.
    pub(super) runs: Vec<Piece>,
}

impl Sorter {
    /// A sorter for rows with values of this length, which spills into this directory.
    pub fn new(directory: PathBuf, value_len: usize) -> Self {
        let run = Table::new(with_line(value_len));
        Self(Sorted {
            value_len,
            run,
            directory,
            spill: None,
            spilled: Vec::new(),
            runs: Vec::new(),
        })
    }

    /// Adds a row. The line names it if the key turns out to have another value too.
    pub fn push(&mut self, key: u128, value: &[u8], line: u64) -> Result<(), Error> {
        let rows = &mut self.0;
        match value.len() {
            given if given != rows.value_len => {
                return Err(Error::ValueLength { given, expected: rows.value_len });
            }
            0 => rows.run.keys.push(key),
            _ => rows.run.push((key, &[value, &line.to_be_bytes()].concat())),
        }
        if rows.run.len() * rows.format().width() >= RUN_BYTES { rows.spill() } else { Ok(()) }
    }

    /// Ends the input.
    pub fn finish(mut self) -> Result<Sorted, Error> {
        self.0.run = distinct(std::mem::take(&mut self.0.run))?;
        Ok(self.0)
    }
}

impl Sorted {
    /// The rows in order. It may be called again.
    pub(super) fn stream(&self) -> Stream<'_> {
        Box::new(self.carried().map(|rows| Ok(rows?.with_values_cut_to(self.value_len))))
    }

    /// The rows in order, with their lines.
    pub(super) fn carried(&self) -> Stream<'_> {
        let (carried, step) = (with_line(self.value_len), STEP_BYTES / self.format().width() + 1);
        let share = step / (self.spilled.len() + self.runs.len() + 1) + 1;
        let in_memory = (0..self.run.len()).step_by(share).map(move |start| {
            let mut chunk = Table::new(carried);
            chunk.extend(&self.run, start..self.run.len().min(start + share));
            Ok(chunk)
        });
        let mut runs: Vec<Stream<'_>> = Vec::new();
        if let Some(spill) = &self.spill {
            runs.extend(self.spilled.iter().map(|run| self.read_run(spill, run.clone(), share)));
        }
        runs.extend(self.runs.iter().map(|piece| run::read(piece, self.format(), share)));
        if runs.is_empty() {
            return Box::new(in_memory);
        }
        runs.push(Box::new(in_memory));
        merge(runs.into_iter().map(|run| Cursor::new(run, carried)).collect(), step, move |parts| {
            let mut rows = Table::new(carried);
            parts.iter().for_each(|part| rows.extend(part, 0..part.len()));
            distinct(rows)
        })
    }

    pub(super) fn format(&self) -> RowFormat {
        row_format(with_line(self.value_len))
    }

    fn spill(&mut self) -> Result<(), Error> {
        let mut run = distinct(std::mem::take(&mut self.run))?;
        let bytes = self.format().encode(&run);
        let file = match self.spill.take() {
            Some(file) => file,
            None => tempfile::tempfile_in(&self.directory).at(&self.directory)?.into(),
        };
        hold(self.spill.insert(file)).write_all(&bytes).at(&self.directory)?;
        let start = self.spilled.last().map_or(0, |run| run.end);
        self.spilled.push(start..start + bytes.len() as u64);
        run.drop_front(run.len());
        self.run = run;
        Ok(())
    }

    fn read_run<'a>(&'a self, spill: &'a Mutex<File>, run: Range<u64>, rows: usize) -> Stream<'a> {
        let (chunk, end) = (rows * self.format().width(), run.end);
        Box::new(run.step_by(chunk).map(move |start| {
            let mut bytes = vec![0; (end - start).min(chunk as u64) as usize];
            let mut file = hold(spill);
            let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes));
            read.at(&self.directory)?;
            Ok(self.format().decode(&bytes))
        }))
    }
}

impl fmt::Debug for Sorter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sorter(..)")
    }
}

impl fmt::Debug for Sorted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sorted(..)")
    }
}

fn with_line(value_len: usize) -> usize {
    if value_len == 0 { 0 } else { value_len + LINE }
}

/// Sorts rows that carry their lines, and keeps the first of each key.
fn distinct(mut rows: Table) -> Result<Table, Error> {
    rows.sort();
    if rows.value_len() == 0 {
        rows.keys.dedup();
        return Ok(rows);
    }
    let (mut kept, mut previous) = (Table::new(rows.value_len()), None);
    for (key, carried) in rows.rows() {
        let (value, line) = carried.split_last_chunk().expect("the row carries its line");
        let line = u64::from_be_bytes(*line);
        match previous {
            Some((same, first, _)) if same == key && first == value => {}
            Some((same, _, other)) if same == key => {
                return Err(Error::Conflict(line.min(other), line.max(other)));
            }
            _ => {
                kept.push((key, carried));
                previous = Some((key, value, line));
            }
        }
    }
    Ok(kept)
}
