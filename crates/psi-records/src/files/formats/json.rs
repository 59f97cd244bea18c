//! JSON Lines. The members of the objects are the columns.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::value::RawValue;

use super::lines::Lines;
use crate::files::{
    Error,
    limits::MAX_COLUMNS,
    rows::{ReadRecord, Rows, VALUE_SEPARATOR, is_blank},
    stream::Text,
};

/// The column of a line that is not an object.
const WHOLE_LINE: &str = "value";

pub(super) struct JsonLines {
    lines: Lines,
    names: Vec<String>,
}

impl JsonLines {
    /// Takes the columns from the first lines, in the order in which they are written.
    pub(super) fn new(text: Text, wanted: &[&String]) -> (Self, Vec<String>) {
        let mut names = Vec::new();
        for line in text.head_lines() {
            let line = String::from_utf8_lossy(line);
            let mut members: Vec<_> = members(&line).into_iter().flatten().collect();
            members.sort_by_key(|(_, value)| value.get().as_ptr());
            for (name, _) in members {
                if names.len() < MAX_COLUMNS && !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        if names.is_empty() {
            // The first line is longer than what was examined.
            names.extend(wanted.iter().copied().cloned());
        }
        (Self { lines: Lines::new(text), names: names.clone() }, names)
    }
}

impl ReadRecord for JsonLines {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, Error> {
        let Some((line, text)) = self.lines.next()? else { return Ok(false) };
        if is_blank(text) {
            return Ok(true);
        }
        let malformed = |problem| Error::Malformed { line, problem };
        let json = str::from_utf8(text)
            .map_err(|_| malformed("JSON must be UTF-8; pass the file's --encoding"))?;
        let members = members(json).ok_or_else(|| {
            malformed("not one whole JSON object; write one to a line, as `jq -c '.[]'` does")
        })?;
        let cell = |name| members.get(name).map(|value| cell(value)).unwrap_or_default();
        rows.push(line, text.trim_ascii(), self.names.iter().map(cell));
        Ok(true)
    }
}

/// Whether a line is a JSON object.
pub(super) fn is_object(line: &[u8]) -> bool {
    line.starts_with(b"{") && serde_json::from_slice::<&RawValue>(line).is_ok()
}

fn members(line: &str) -> Option<BTreeMap<String, &RawValue>> {
    match line.trim_start().as_bytes().first()? {
        b'{' => serde_json::from_str(line).ok(),
        b'[' => None,
        _ => Some([(WHOLE_LINE.into(), serde_json::from_str(line).ok()?)].into()),
    }
}

/// The text of a value. An array gives several values.
fn cell(value: &RawValue) -> Cow<'_, [u8]> {
    let elements = value.get().starts_with('[').then(|| serde_json::from_str(value.get()).ok());
    match elements.flatten() {
        Some::<Vec<&RawValue>>(elements) => {
            elements.into_iter().map(scalar).collect::<Vec<_>>().join(&VALUE_SEPARATOR).into()
        }
        None => scalar(value),
    }
}

/// Numbers keep their digits, however many.
fn scalar(value: &RawValue) -> Cow<'_, [u8]> {
    match value.get().as_bytes() {
        b"null" => Cow::default(),
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => text.into(),
        json => serde_json::from_slice(json).map_or(json.into(), |s: String| s.into_bytes().into()),
    }
}
