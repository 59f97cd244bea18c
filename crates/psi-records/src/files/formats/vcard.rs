//! vCard 2.1, 3.0 and 4.0: the name, numbers and addresses of each contact, beside its whole text.

use super::lines::Lines;
use crate::files::{
    Error,
    limits::MAX_RECORD_BYTES,
    rows::{ReadRecord, Rows, VALUE_SEPARATOR, is_blank},
    stream::Text,
};

/// The columns of a contact, and the properties that fill them.
pub(super) const COLUMNS: [&str; 3] = ["name", "phone", "email"];
const PROPERTIES: [&[u8]; 3] = [b"FN", b"TEL", b"EMAIL"];

pub(super) struct Vcards {
    newline: &'static [u8],
    lines: Lines,
}

impl Vcards {
    pub(super) fn new(text: Text) -> Self {
        Self { newline: text.newline(), lines: Lines::new(text) }
    }
}

impl ReadRecord for Vcards {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, Error> {
        let (line, mut text) = match self.lines.next()? {
            None => return Ok(false),
            Some((_, first)) if is_blank(first) => return Ok(true),
            Some((line, first)) if is_begin(first) => (line, first.to_vec()),
            Some((line, _)) => {
                let problem = "expected BEGIN:VCARD; remove what stands between the contacts";
                return Err(Error::Malformed { line, problem });
            }
        };
        let mut cells = [const { Vec::new() }; COLUMNS.len()];
        let mut property = Property::default();
        // A version 2.1 card may hold the card of an agent, whose numbers are not the contact's.
        let mut depth = 1;
        while depth > 0 {
            let problem = "the contact has no END:VCARD; the file is cut short, so export it again";
            let (_, next) = self.lines.next()?.ok_or(Error::Malformed { line, problem })?;
            text.extend_from_slice(self.newline);
            text.extend_from_slice(next);
            if text.len() > MAX_RECORD_BYTES {
                return Err(Error::RecordTooLarge { line });
            }
            let is_end = next.trim_ascii().eq_ignore_ascii_case(b"END:VCARD");
            if !is_end && property.continues_with(next) {
                continue;
            }
            if depth == 1 {
                property.add_to(&mut cells);
            }
            depth += i32::from(is_begin(next)) - i32::from(is_end);
            property = Property::new(next);
        }
        rows.push(line, &text, cells);
        Ok(true)
    }
}

pub(super) fn is_begin(line: &[u8]) -> bool {
    // Files that were joined keep their byte order marks.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.trim_ascii().eq_ignore_ascii_case(b"BEGIN:VCARD")
}

/// One unfolded line: `group.NAME;parameters:value`.
#[derive(Default)]
struct Property {
    text: Vec<u8>,
    quoted_printable: bool,
}

impl Property {
    fn new(line: &[u8]) -> Self {
        let head = split_value(line).map_or(line, |(head, _)| head).to_ascii_uppercase();
        let quoted_printable = memchr::memmem::find(&head, b"QUOTED-PRINTABLE").is_some();
        Self { text: line.to_vec(), quoted_printable }
    }

    /// Takes `line` if it is a folded part of this property.
    fn continues_with(&mut self, line: &[u8]) -> bool {
        let rest = match line {
            _ if self.quoted_printable && self.text.pop_if(|last| *last == b'=').is_some() => line,
            [b' ' | b'\t', rest @ ..] => rest,
            [] => line,
            _ => return false,
        };
        self.text.extend_from_slice(rest);
        true
    }

    fn add_to(&self, cells: &mut [Vec<u8>; COLUMNS.len()]) -> Option<()> {
        let (head, value) = split_value(&self.text)?;
        let mut parameters = head.split(|&byte| byte == b';');
        let name = parameters.next()?.rsplit(|&byte| byte == b'.').next()?;
        let column = PROPERTIES.iter().position(|known| known.eq_ignore_ascii_case(name))?;

        let mut value = if self.quoted_printable {
            quoted_printable::decode(value, quoted_printable::ParseMode::Robust).ok()?
        } else {
            value.to_vec()
        };
        let charset = parameters.find_map(|parameter| {
            encoding_rs::Encoding::for_label(
                parameter.to_ascii_uppercase().strip_prefix(b"CHARSET=")?,
            )
        });
        if let Some(charset) = charset.filter(|_| str::from_utf8(&value).is_err()) {
            value = charset.decode(&value).0.as_bytes().to_vec();
        }
        // These values hold backslashes only to escape commas and semicolons.
        value.retain(|&byte| byte != b'\\');

        let cell = &mut cells[column];
        if !cell.is_empty() {
            cell.push(VALUE_SEPARATOR);
        }
        cell.extend(value);
        Some(())
    }
}

/// Splits at the first colon outside a quoted parameter.
fn split_value(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut quoted = false;
    let colon = line.iter().position(|&byte| {
        quoted ^= byte == b'"';
        byte == b':' && !quoted
    })?;
    Some((&line[..colon], &line[colon + 1..]))
}
