//! What became of the rows of an input.

use std::fmt;

use super::Error;
use crate::{KeyShape, Unusable};

/// How many unusable values are named by their line.
const NAMED: usize = 5;

/// What became of the rows of an input. `Display` gives one line for standard error.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Records, without blank rows, the header and a title.
    pub rows: u64,
    /// Values that gave an item. A contact can have several.
    pub usable: u64,
    /// Records whose key is empty, in whole or in part.
    pub empty: u64,
    /// Values that were skipped.
    pub unusable: u64,
    /// The line and the fault of the first few that were skipped.
    pub first_unusable: Vec<(u64, Unusable)>,
}

impl Report {
    pub(super) fn skip(&mut self, line: u64, cause: Unusable) {
        self.unusable += 1;
        if self.first_unusable.len() < NAMED {
            self.first_unusable.push((line, cause));
        }
    }

    pub(super) fn add(&mut self, later: &Self) {
        self.rows += later.rows;
        self.usable += later.usable;
        self.empty += later.empty;
        self.unusable += later.unusable;
        self.first_unusable.extend(&later.first_unusable);
        self.first_unusable.truncate(NAMED);
    }

    /// Fails if most values so far are unusable: the column or the kind must be wrong.
    pub(super) fn check(&self, shape: &KeyShape) -> Result<(), Error> {
        match self.first_unusable.first() {
            Some(&(line, cause)) if self.unusable > self.usable => {
                let (unusable, values) = (self.unusable, self.unusable + self.usable);
                Err(Error::MostlyUnusable { shape: shape.clone(), values, unusable, line, cause })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", counted(self.usable, "item"), counted(self.rows, "record"))?;
        if self.empty > 0 {
            write!(f, ", {} with an empty key", self.empty)?;
        }
        let Some((line, cause)) = self.first_unusable.first() else { return Ok(()) };
        write!(f, "; skipped {} (line {line}: {cause}", counted(self.unusable, "unusable value"))?;
        for (index, (line, _)) in self.first_unusable[1..].iter().enumerate() {
            write!(f, "{} line {line}", if index == 0 { "; also" } else { "," })?;
        }
        f.write_str(if self.unusable > NAMED as u64 { " and more)" } else { ")" })
    }
}

/// `1 record`, `2 records`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
