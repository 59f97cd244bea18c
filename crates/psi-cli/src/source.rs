//! An input file as the rows of a set.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use psi_records::{Input, ReadOptions};
use psi_service::Rows;

use crate::console::Console;

/// Labels from a stream cannot be measured first, so they get this much room by default.
const STREAMED_LABEL_SIZE: usize = 64;

/// An open input file of a server.
pub(crate) struct Source {
    pub(crate) input: Input,
    path: PathBuf,
    options: ReadOptions,
    console: Console,
}

impl Source {
    /// Opens the file and says how it is read.
    pub(crate) fn open(path: &Path, options: ReadOptions, console: Console) -> Result<Self> {
        let input = open(path, &options)?;
        console.say(format_args!("{}: {input}", name(path)));
        Ok(Self { input, path: path.to_owned(), options, console })
    }

    /// Room for the longest label, and a little more for later ones.
    pub(crate) fn label_size(&self) -> Result<usize> {
        if self.path == Path::new("-") || !self.path.is_file() {
            return Ok(STREAMED_LABEL_SIZE);
        }
        let longest = open(&self.path, &self.options)?.try_fold(0, |longest, batch| {
            batch.map(|batch| batch.labels.iter().map(<[u8]>::len).fold(longest, usize::max))
        });
        let longest = longest.with_context(|| name(&self.path))?;
        Ok((longest + longest / 4).max(1).next_multiple_of(16))
    }

    /// The rows, which show their progress and finally say what became of them.
    pub(crate) fn into_rows(self) -> Rows {
        let Self { mut input, path, console, .. } = self;
        let mut counter = Some(console.counter());
        Rows::canonical(std::iter::from_fn(move || match input.next() {
            Some(batch) => {
                let items = batch.as_ref().map_or(0, |batch| batch.items.len() as u64);
                counter.iter().for_each(|counter| counter.inc(items));
                Some(batch.map_err(|error| format!("{}: {error}", name(&path))))
            }
            None => {
                drop(counter.take()?);
                console.say(format_args!("{}: {}", name(&path), input.report()));
                None
            }
        }))
    }
}

pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    Input::open(path, options).with_context(|| name(path))
}

/// What messages call an input.
pub(crate) fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}
