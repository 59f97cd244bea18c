//! Makes text harmless where it is going: a terminal, a spreadsheet, JSON or a vCard.

use std::fmt::Write;

/// Text that a terminal shows and does not obey: control characters become `\u{1b}` or `\n`.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for character in String::from_utf8_lossy(bytes).chars() {
        if is_control(character) {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

/// A printable cell that a spreadsheet takes for text or a plain number, never for a formula.
pub(super) fn inert(bytes: &[u8]) -> String {
    let is_formula = |text: &str| {
        let text = text.trim_start_matches(|c| c == '"' || crate::canonical::is_invisible(c));
        let is_number = |digits: &str| {
            !digits.is_empty() && digits.chars().all(|c| c.is_ascii_digit() || c == '.')
        };
        text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            && !text.strip_prefix(['+', '-']).is_some_and(is_number)
    };
    // A spreadsheet that expects another delimiter ignores our quotes, and starts a cell there.
    let mut cell = String::new();
    for piece in printable(bytes).split_inclusive([',', ';', '|']) {
        if is_formula(piece) {
            cell.push('\'');
        }
        cell.push_str(piece);
    }
    cell
}

/// Appends cells as a CSV row, without a line break.
pub(super) fn append_cells<T: AsRef<[u8]>>(
    cells: impl IntoIterator<Item = T>,
    delimiter: u8,
    out: &mut Vec<u8>,
) {
    for (index, cell) in cells.into_iter().enumerate() {
        if index > 0 {
            out.push(delimiter);
        }
        let cell = cell.as_ref();
        if cell.iter().any(|&byte| byte == delimiter || matches!(byte, b'"' | b'\r' | b'\n')) {
            out.push(b'"');
            for &byte in cell {
                out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
            }
            out.push(b'"');
        } else {
            out.extend_from_slice(cell);
        }
    }
}

/// A JSON string in which even the control characters that JSON allows are escaped.
pub(super) fn json_string(bytes: &[u8]) -> String {
    let mut json = String::new();
    for character in serde_json::Value::from(String::from_utf8_lossy(bytes)).to_string().chars() {
        if is_control(character) {
            _ = write!(json, "\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json
}

/// An extension property, `X-PSI-NAME:value`, without a line break.
pub(super) fn vcard_property(name: &str, value: &[u8]) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_ascii_uppercase();
    let value = printable(value).replace('\\', "\\\\").replace(',', "\\,").replace(';', "\\;");
    format!("X-PSI-{name}:{value}")
}

/// C0 and C1 controls, line separators, and the marks that reorder what a terminal shows.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}
