//! An opened file, and the batches of items that it gives.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    mem,
    path::Path,
};

use super::{
    Error, ReadOptions, Records, Report,
    choose::choose,
    extract::{Extracted, Extractor},
    formats::{self, Syntax},
    layout::Layout,
    rows::{Rows, Source},
    stream::Bytes,
};
use crate::{Batch, KeyShape};

/// Before the end of the input, so many values must be read to call most of them unusable.
const MIN_VALUES_TO_JUDGE: u64 = 1000;

/// A file whose format, columns and kind are settled.
///
/// It is an iterator of [`Batch`]es, in bounded memory, which ends after the first error. A client,
/// which needs the records again for its result, calls [`into_records`](Self::into_records).
/// `Display` says what was picked, in one line for standard error.
pub struct Input {
    source: Box<dyn Source>,
    /// The rows that come next. None are left when it is empty.
    ahead: Rows,
    pub(super) layout: Layout,
    extractor: Extractor,
    label_names: Vec<String>,
    report: Report,
}

impl Input {
    /// Opens a file, or standard input for `-`, and examines its first rows.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self, Error> {
        match path.as_ref() {
            path if path == Path::new("-") => Self::from_reader(io::stdin(), options),
            path => Self::new(Box::new(File::open(path)?), Some(path), options),
        }
    }

    /// Examines the first rows of a stream, which has no name to tell its format.
    pub fn from_reader(
        reader: impl Read + Send + 'static,
        options: &ReadOptions,
    ) -> Result<Self, Error> {
        Self::new(Box::new(reader), None, options)
    }

    /// How items are made from this file: what a server records for its clients.
    pub fn shape(&self) -> &KeyShape {
        &self.extractor.choice.shape
    }

    /// The names of the label columns, in the order in which labels are packed.
    pub fn label_names(&self) -> &[String] {
        &self.label_names
    }

    /// What became of the rows that were read so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Reads all remaining keys, and keeps their records for writing the result.
    pub fn into_records(self) -> Result<Records, Error> {
        Records::read(self)
    }

    fn new(bytes: Bytes, path: Option<&Path>, options: &ReadOptions) -> Result<Self, Error> {
        let mut opened = formats::open(bytes, path, options)?;
        let mut ahead = opened.source.batch()?;
        let layout = Layout::new(&opened, &mut ahead, options);
        if ahead.is_empty() {
            ahead = opened.source.batch()?;
        }
        let choice = choose(&layout, &ahead, options)?;
        let label_names = match &options.label_columns {
            Some(names) if ahead.is_empty() && layout.header.is_empty() => names.clone(),
            _ => choice.labels.iter().map(|&column| layout.title(column)).collect(),
        };
        let extractor = Extractor::new(choice, &layout, options);
        Ok(Self {
            source: opened.source,
            ahead,
            layout,
            extractor,
            label_names,
            report: Report::default(),
        })
    }

    /// Canonicalises the next rows while those after them are read.
    pub(super) fn advance(&mut self) -> Result<Option<(Rows, Extracted)>, Error> {
        let rows = mem::take(&mut self.ahead);
        if rows.is_empty() {
            return Ok(None);
        }
        // Reading may block, so it stays on this thread and out of the pool.
        let mut extracted = Ok(Extracted::default());
        let ahead = rayon::in_place_scope(|scope| {
            scope.spawn(|_| extracted = self.extractor.extract(&rows));
            self.source.batch()
        });
        let (extracted, ahead) = (extracted?, ahead?);
        self.report.add(&extracted.report);
        if ahead.is_empty() || self.report.usable + self.report.unusable >= MIN_VALUES_TO_JUDGE {
            self.report.check(self.shape())?;
        }
        self.ahead = ahead;
        Ok(Some((rows, extracted)))
    }
}

impl Iterator for Input {
    type Item = Result<Batch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map(|next| next.map(|(_, extracted)| extracted.batch)).transpose()
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (layout, choice) = (&self.layout, &self.extractor.choice);
        let columns = |columns: &[usize]| {
            let plural = if columns.len() == 1 { "" } else { "s" };
            format!("column{plural} {}", layout.describe(columns.iter().copied()))
        };
        match choice.password_hash {
            Some(hash) => write!(f, "passwords, hashed with {},", hash.name())?,
            None => write!(f, "kind {}", choice.shape)?,
        }
        match layout.syntax {
            Syntax::Lines => f.write_str(" from whole lines")?,
            _ => write!(f, " from {}", columns(&choice.keys))?,
        }
        if !choice.labels.is_empty() {
            write!(f, ", labels from {}", columns(&choice.labels))?;
        }
        match layout.header.iter().next() {
            Some(header) if header.line > 0 => write!(f, "; line {} is the header", header.line)?,
            None if matches!(layout.syntax, Syntax::Table(_)) => f.write_str("; no header")?,
            _ => {}
        }
        match choice.passed_over {
            Some(kind) => write!(f, "; most values, but not all, would suit --kind {kind}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("shape", self.shape()).finish_non_exhaustive()
    }
}
