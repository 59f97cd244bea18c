//! From rows to canonical items and their labels.

use rayon::prelude::*;

use super::{
    Error, ReadOptions, Report,
    choose::Choice,
    formats::Syntax,
    layout::Layout,
    looks::{self, HASH_DIGITS},
    rows::{Row, Rows, VALUE_SEPARATOR, is_blank},
};
use crate::{Batch, Canonicalizer, Items, Kind, MAX_ITEM_BYTES, Unusable, pack_fields};

/// The rows of one parallel task.
const TASK_ROWS: usize = 1024;

/// What some rows gave.
#[derive(Default)]
pub(super) struct Extracted {
    pub(super) batch: Batch,
    /// How many items each row gave.
    pub(super) counts: Vec<usize>,
    pub(super) report: Report,
}

pub(super) struct Extractor {
    pub(super) choice: Choice,
    /// One for each part of the key.
    canonicalizers: Vec<Canonicalizer>,
    /// Whether the format has lists, joined by [`VALUE_SEPARATOR`].
    has_lists: bool,
    /// The header's width, where a longer row means that its cells have shifted.
    max_width: usize,
    /// Whether the set is being made from this input, and its shape was taken from the first rows.
    defines_shape: bool,
}

impl Extractor {
    pub(super) fn new(choice: Choice, layout: &Layout, options: &ReadOptions) -> Self {
        let kinds = choice.shape.kinds();
        // Cells beyond the header do no harm if no column that is used can have moved.
        let used = choice.keys.iter().chain(&choice.labels);
        let may_shift = !layout.header.is_empty() && used.max().is_some_and(|&last| last > 0);
        Self {
            canonicalizers: kinds.map(|kind| Canonicalizer::new(kind, options.region)).collect(),
            has_lists: matches!(layout.syntax, Syntax::Json | Syntax::Vcard),
            max_width: if may_shift { layout.width } else { usize::MAX },
            defines_shape: options.shape.is_none(),
            choice,
        }
    }

    /// Fails with the error of the earliest line, whatever the number of threads.
    pub(super) fn extract(&self, rows: &Rows) -> Result<Extracted, Error> {
        let tasks = (0..rows.len().div_ceil(TASK_ROWS)).into_par_iter().map(|task| {
            let range = task * TASK_ROWS..rows.len().min((task + 1) * TASK_ROWS);
            let mut task = Task { extractor: self, out: Extracted::default(), item: Vec::new() };
            rows.range(range).try_for_each(|row| task.row(row)).map(|()| task.out)
        });
        let mut all = Extracted::default();
        for part in tasks.collect::<Vec<_>>() {
            let Extracted { batch, counts, report } = part?;
            all.batch.items.append(&batch.items);
            all.batch.labels.append(&batch.labels);
            all.batch.lines.extend(batch.lines);
            all.counts.extend(counts);
            all.report.add(&report);
        }
        Ok(all)
    }

    /// Appends the canonical form of one part of a key. The outer error stops the run.
    fn part(
        &self,
        part: usize,
        value: &[u8],
        line: u64,
        out: &mut Vec<u8>,
    ) -> Result<Result<(), Unusable>, Error> {
        let (canonicalizer, start) = (&self.canonicalizers[part], out.len());
        let mut outcome = match self.choice.password_hash {
            Some(hash) => hash.append(value, out),
            None => canonicalizer.append(value, out),
        };
        let length = out.len() - start;
        if outcome.is_ok()
            && self.choice.shape.hex_digits().is_some_and(|digits| length != usize::from(digits))
        {
            if self.defines_shape && HASH_DIGITS.contains(&length) {
                return Err(Error::MixedHashes { line });
            }
            outcome = Err(Unusable::HashLength);
        }
        let kind = canonicalizer.kind();
        let is_harmless =
            || looks::is_placeholder(value) || (line == 1 && looks::is_column_name(value));
        match outcome {
            Err(Unusable::Empty) => Ok(outcome),
            Err(cause) if cause.is_fatal() => Err(Error::Value { line, cause }),
            _ if !self.choice.guessed[part] => Ok(outcome),
            Ok(()) if looks::like(kind, value) => Ok(outcome),
            Err(_) if is_harmless() => Ok(outcome),
            _ => Err(Error::WrongGuess { line, kind }),
        }
    }
}

struct Task<'a> {
    extractor: &'a Extractor,
    out: Extracted,
    item: Vec<u8>,
}

impl Task<'_> {
    fn row(&mut self, row: Row<'_>) -> Result<(), Error> {
        let Extractor { choice, canonicalizers, max_width, .. } = self.extractor;
        if !(*max_width..row.width).all(|column| is_blank(row.cell(column))) {
            let problem =
                "the row has more cells than the header; quote values that hold the separator";
            return Err(Error::Malformed { line: row.line, problem });
        }
        let (items_before, unusable_before) =
            (self.out.batch.items.len(), self.out.report.unusable);
        if canonicalizers.len() > 1 {
            self.compound(row)?;
        } else {
            choice.keys.iter().try_for_each(|&column| self.cell(row.cell(column), row.line))?;
        }

        let Extracted { batch, counts, report } = &mut self.out;
        let count = batch.items.len() - items_before;
        counts.push(count);
        batch.lines.resize(batch.items.len(), row.line);
        if !choice.labels.is_empty() {
            self.item.clear();
            pack_fields(choice.labels.iter().map(|&column| row.cell(column)), &mut self.item);
            // Each of a contact's items carries a copy.
            if count.saturating_mul(self.item.len()) > super::limits::MAX_RECORD_BYTES {
                return Err(Error::RecordTooLarge { line: row.line });
            }
            batch.labels.extend(std::iter::repeat_n(&self.item, count));
        }
        report.rows += 1;
        report.usable += count as u64;
        report.empty += u64::from(count == 0 && report.unusable == unusable_before);
        Ok(())
    }

    fn cell(&mut self, cell: &[u8], line: u64) -> Result<(), Error> {
        if self.extractor.has_lists {
            cell.split(|&byte| byte == VALUE_SEPARATOR)
                .try_for_each(|value| self.value(value, line))
        } else if matches!(self.extractor.canonicalizers[0].kind(), Kind::Phone | Kind::Email) {
            looks::google_values(cell).try_for_each(|value| self.value(value, line))
        } else {
            self.value(cell, line)
        }
    }

    fn value(&mut self, value: &[u8], line: u64) -> Result<(), Error> {
        self.item.clear();
        match self.extractor.part(0, value, line, &mut self.item)? {
            Ok(()) => self.out.batch.items.push(&self.item),
            Err(Unusable::Empty) => {}
            Err(cause) => {
                let kind = self.extractor.canonicalizers[0].kind();
                let parts = looks::typed_values(value);
                let is_list = matches!(kind, Kind::Phone | Kind::Email)
                    && parts
                        .clone()
                        .all(|part| part.len() < value.len() && looks::like(kind, part))
                    && parts.clone().next().is_some();
                if is_list {
                    return parts.into_iter().try_for_each(|part| self.value(part, line));
                }
                self.out.report.skip(line, cause);
            }
        }
        Ok(())
    }

    /// A key with an empty or unusable part gives no item.
    fn compound(&mut self, row: Row<'_>) -> Result<(), Error> {
        let (line, mut parts) = (row.line, Items::default());
        for (part, &column) in self.extractor.choice.keys.iter().enumerate() {
            if self.extractor.has_lists && row.cell(column).contains(&VALUE_SEPARATOR) {
                let problem = "a part of the compound key has several values; use one --column";
                return Err(Error::Malformed { line, problem });
            }
            self.item.clear();
            match self.extractor.part(part, row.cell(column), line, &mut self.item)? {
                Ok(()) => parts.push(&self.item),
                Err(Unusable::Empty) => return Ok(()),
                Err(cause) => {
                    self.out.report.skip(line, cause);
                    return Ok(());
                }
            }
        }
        self.item.clear();
        pack_fields(parts.iter(), &mut self.item);
        if self.item.len() > MAX_ITEM_BYTES {
            return Err(Error::Value { line, cause: Unusable::TooLong });
        }
        self.out.batch.items.push(&self.item);
        Ok(())
    }
}
