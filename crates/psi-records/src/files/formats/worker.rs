//! Runs the library of a binary format on a thread of its own.
//!
//! The libraries' cursors borrow their files, and they panic on some damaged ones. A thread gives
//! the cursor a stack to live on, and turns the panic into an error.

use std::{
    fmt::Display,
    mem,
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread::{self, JoinHandle},
};

use crate::files::{
    Error,
    escape::{append_cells, printable},
    limits::{MAX_COLUMNS, MAX_RECORD_BYTES},
    rows::{Rows, Source, is_blank},
};

pub(super) struct Worker {
    format: &'static str,
    batches: Receiver<Rows>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

/// Where the worker puts its rows.
pub(super) struct Sink {
    rows: Rows,
    batches: SyncSender<Rows>,
}

impl Worker {
    pub(super) fn spawn(
        format: &'static str,
        work: impl FnOnce(&mut Sink) -> Result<(), Error> + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, batches) = sync_channel(1);
        let thread = thread::Builder::new().name(format.into()).spawn(move || {
            let mut sink = Sink { rows: Rows::default(), batches: sender };
            work(&mut sink)?;
            sink.flush()
        })?;
        Ok(Self { format, batches, thread: Some(thread) })
    }
}

impl Source for Worker {
    fn batch(&mut self) -> Result<Rows, Error> {
        if let Ok(rows) = self.batches.recv() {
            return Ok(rows);
        }
        if let Some(thread) = self.thread.take() {
            thread
                .join()
                .map_err(|_| damaged(self.format, "it is damaged or of a rare type"))??;
        }
        Ok(Rows::default())
    }
}

impl Sink {
    /// Adds a row, whose text is its CSV form. Fails when the reader has gone.
    pub(super) fn push(&mut self, line: u64, cells: &[Vec<u8>]) -> Result<(), Error> {
        if cells.len() > MAX_COLUMNS || cells.iter().map(Vec::len).sum::<usize>() > MAX_RECORD_BYTES
        {
            return Err(Error::RecordTooLarge { line });
        }
        if !cells.iter().all(|cell| is_blank(cell)) {
            let mut text = Vec::new();
            append_cells(cells, b',', &mut text);
            self.rows.push(line, &text, cells);
        }
        if self.rows.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let sent = self.batches.send(mem::take(&mut self.rows));
        sent.map_err(|_| Error::Read(std::io::ErrorKind::BrokenPipe.into()))
    }
}

pub(super) fn damaged(format: &'static str, cause: impl Display) -> Error {
    Error::Damaged { format, cause: printable(cause.to_string().as_bytes()) }
}

/// A floating-point cell. Beyond 15 digits it has lost some, and its scientific form says so.
pub(super) fn float(value: f64) -> String {
    if value.abs() < 1e15 { value.to_string() } else { format!("{value:E}").replace('E', "E+") }
}
