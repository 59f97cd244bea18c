//! CSV and its relatives.

use std::io::BufRead;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::lines::without_line_break;
use crate::files::{
    Error,
    limits::{MAX_COLUMNS, MAX_RECORD_BYTES},
    rows::{ReadRecord, Rows, is_blank},
    stream::Text,
};

/// In order of preference. Commas come last, because they also occur in names and numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";

/// The delimiter of a table with one column. Text does not hold it, so commas stay in the value.
pub(in crate::files) const NO_DELIMITER: u8 = 0;

/// Keeps each record's text beside its cells.
pub(super) struct Delimited<R> {
    reader: R,
    parser: Reader,
    delimiter: u8,
    line_end: u8,
    line: u64,
    text: Vec<u8>,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl<R: BufRead> Delimited<R> {
    pub(super) fn new(reader: R, delimiter: u8, line_end: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        let (cells, ends) = (vec![0; 1024], vec![0; MAX_COLUMNS]);
        Self { reader, parser, delimiter, line_end, line: 1, text: Vec::new(), cells, ends }
    }

    /// Passes over blank lines, so that a record's text and line number start with the record.
    fn skip_line_breaks(&mut self) -> Result<(), Error> {
        while let Some(&byte @ (b'\r' | b'\n')) = self.reader.fill_buf()?.first() {
            self.line += u64::from(byte == self.line_end);
            self.reader.consume(1);
        }
        Ok(())
    }

    /// Fills the buffers with the next record and gives its number of cells.
    fn parse(&mut self) -> Result<Option<usize>, Error> {
        self.text.clear();
        let (mut written, mut width) = (0, 0);
        loop {
            let input = self.reader.fill_buf()?;
            let (result, taken, bytes, cells) =
                self.parser.read_record(input, &mut self.cells[written..], &mut self.ends[width..]);
            self.text.extend_from_slice(&input[..taken]);
            self.reader.consume(taken);
            written += bytes;
            width += cells;
            if self.text.len() > MAX_RECORD_BYTES || result == ReadRecordResult::OutputEndsFull {
                return Err(Error::RecordTooLarge { line: self.line });
            }
            match result {
                ReadRecordResult::OutputFull => self.cells.resize(self.cells.len() * 2, 0),
                ReadRecordResult::Record => return Ok(Some(width)),
                ReadRecordResult::End => return Ok(None),
                _ => {}
            }
        }
    }
}

impl<R: BufRead + Send> ReadRecord for Delimited<R> {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, Error> {
        self.skip_line_breaks()?;
        let Some(width) = self.parse()? else { return Ok(false) };
        let (line, text) = (self.line, without_line_break(&self.text));
        let breaks = memchr::memchr_iter(self.line_end, text).count();
        self.line += (breaks
            + self.text[text.len()..].iter().filter(|&&b| b == self.line_end).count())
            as u64;

        // The parser forgives a stray quote, and would swallow the rows up to the next one.
        if breaks > 0 && !quotes_close(text, self.delimiter) {
            let problem = "a quote is opened and not closed; close or remove it";
            return Err(Error::Malformed { line, problem });
        }
        let cells = (0..width).map(|column| {
            let start = column.checked_sub(1).map_or(0, |previous| self.ends[previous]);
            unquoted(&self.cells[start..self.ends[column]])
        });
        if !text.is_empty() && !is_hint(text) && !cells.clone().all(is_blank) {
            rows.push(line, text, cells);
        }
        Ok(true)
    }
}

/// The delimiter that gives most rows the same number of cells.
pub(super) fn delimiter(text: &Text) -> u8 {
    if let Some(hint) = text.head_lines().next().filter(|line| is_hint(line)) {
        return hint[4];
    }
    let scored = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
        let rows = head_rows(text, delimiter);
        let mut widths: Vec<_> = rows.iter().map(|row| row.width).filter(|&n| n > 1).collect();
        widths.sort_unstable();
        let agreeing = widths.chunk_by(usize::eq).map(|same| (same.len(), same[0])).max()?;
        (widths.len() * 2 >= rows.len()).then_some((agreeing, delimiter))
    });
    scored.max_by_key(|&(agreeing, _)| agreeing).map_or(NO_DELIMITER, |(_, delimiter)| delimiter)
}

/// The first rows under this delimiter, up to the first that is malformed.
pub(super) fn head_rows(text: &Text, delimiter: u8) -> Rows {
    let mut source = Delimited::new(&text.head[..], delimiter, text.line_end());
    let mut rows = Rows::default();
    while rows.len() < 200 && matches!(source.read(&mut rows), Ok(true)) {}
    rows
}

/// Excel's `sep=;` line.
fn is_hint(line: &[u8]) -> bool {
    matches!(line, [b's', b'e', b'p', b'=', delimiter] if DELIMITERS.contains(delimiter))
}

/// Drops quotes that the parser kept because a space or an equals sign came before them.
fn unquoted(cell: &[u8]) -> &[u8] {
    match (cell.first(), cell.trim_ascii()) {
        (Some(b' '), [b'"', inner @ .., b'"']) | (_, [b'=', b'"', inner @ .., b'"']) => inner,
        _ => cell,
    }
}

/// Whether every quoted cell ends with a quote, directly before a delimiter or the end.
fn quotes_close(mut text: &[u8], delimiter: u8) -> bool {
    loop {
        if text.first() == Some(&b'"') {
            while text.first() == Some(&b'"') {
                let Some(close) = memchr::memchr(b'"', &text[1..]) else { return false };
                text = &text[close + 2..];
            }
            if text.iter().find(|&&byte| byte != b' ').is_some_and(|&next| next != delimiter) {
                return false;
            }
        }
        let Some(end) = memchr::memchr(delimiter, text) else { return true };
        text = &text[end + 1..];
    }
}
