//! One item a line, and Have I Been Pwned's `HASH:count` lines.

use std::io::{BufRead, BufReader, Read};

use crate::files::{
    Error,
    limits::MAX_RECORD_BYTES,
    rows::{ReadRecord, Rows, is_blank},
    stream::{Bytes, Text},
};

/// Numbered lines of bounded length. As a [`ReadRecord`], each is a record of one cell.
pub(super) struct Lines {
    reader: BufReader<Bytes>,
    line_end: u8,
    buffer: Vec<u8>,
    number: u64,
}

impl Lines {
    pub(super) fn new(text: Text) -> Self {
        Self { line_end: text.line_end(), reader: text.reader, buffer: Vec::new(), number: 0 }
    }

    /// The next line's number, and the line without its break.
    pub(super) fn next(&mut self) -> Result<Option<(u64, &[u8])>, Error> {
        self.buffer.clear();
        self.number += 1;
        let mut bounded = self.reader.by_ref().take(MAX_RECORD_BYTES as u64 + 1);
        match bounded.read_until(self.line_end, &mut self.buffer)? {
            0 => Ok(None),
            1..=MAX_RECORD_BYTES => Ok(Some((self.number, without_line_break(&self.buffer)))),
            _ => Err(Error::RecordTooLarge { line: self.number }),
        }
    }
}

impl ReadRecord for Lines {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, Error> {
        let Some((number, line)) = self.next()? else { return Ok(false) };
        if !line.is_empty() {
            rows.push(number, line, [line]);
        }
        Ok(true)
    }
}

/// `HASH:count` lines, as records of these two cells.
pub(super) struct Counts {
    pub(super) lines: Lines,
    /// The digits that a file for one range leaves out of its lines.
    pub(super) prefix: Vec<u8>,
}

impl ReadRecord for Counts {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, Error> {
        let Some((number, line)) = self.lines.next()? else { return Ok(false) };
        let (hash, count) = split_count(line).unwrap_or((line, b""));
        if is_blank(line) {
            return Ok(true);
        }
        if self.prefix.is_empty() {
            rows.push(number, line, [hash, count]);
        } else {
            rows.push(number, line, [&[&self.prefix, hash].concat(), count]);
        }
        Ok(true)
    }
}

/// What comes before and after the colon of a line that ends in a count.
pub(super) fn split_count(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = memchr::memrchr(b':', line)?;
    let count = line[colon + 1..].trim_ascii();
    let is_count = !count.is_empty() && count.iter().all(u8::is_ascii_digit);
    is_count.then_some((line[..colon].trim_ascii(), count))
}

/// Drops LF, CR LF, the CR CR LF of iPhones, and the end-of-file mark of DOS.
pub(super) fn without_line_break(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = line {
        line = rest;
    }
    if line == b"\x1a" { b"" } else { line }
}
