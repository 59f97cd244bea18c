//! What cells and column names look like. Every guess about a file rests on these.

use super::rows::{Row, VALUE_SEPARATOR, is_blank};
use crate::{Canonicalizer, Kind, Unusable, canonical::is_invisible};

/// The digits of MD5 and NTLM, SHA-1 and the SHA-2 family.
pub(super) const HASH_DIGITS: [usize; 6] = [32, 40, 56, 64, 96, 128];

const PHONE_WORDS: [&str; 20] = [
    "phone",
    "phones",
    "phonenumber",
    "telephone",
    "téléphone",
    "tel",
    "telefon",
    "telefono",
    "teléfono",
    "telefone",
    "telefonnummer",
    "mobile",
    "mobil",
    "mobiltelefon",
    "handy",
    "cell",
    "msisdn",
    "fax",
    "pager",
    "callback",
];
const EMAIL_WORDS: [&str; 6] = ["email", "emails", "mail", "emailaddress", "courriel", "correo"];
const PASSWORD_WORDS: [&str; 4] = ["password", "passwords", "passwort", "pwd"];
const OTHER_WORDS: [&str; 28] = [
    "id",
    "ids",
    "identifier",
    "uuid",
    "name",
    "names",
    "firstname",
    "lastname",
    "surname",
    "vorname",
    "nachname",
    "nom",
    "nombre",
    "user",
    "username",
    "login",
    "customer",
    "account",
    "number",
    "key",
    "value",
    "item",
    "hash",
    "sha1",
    "sha256",
    "ip",
    "address",
    "sku",
];
/// Words that make `Phone 1 - Type` a column about numbers, not of numbers.
const ABOUT_WORDS: [&str; 9] =
    ["type", "label", "display", "code", "extension", "at", "date", "count", "hash"];

/// What people write where they have no value.
const PLACEHOLDERS: [&str; 8] = ["n/a", "#n/a", "na", "nan", "null", "none", "unknown", "\\n"];

/// Whether a value has the plain form of `kind`, in which canonicalising loses only its spelling.
pub(super) fn like(kind: Kind, value: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(value) else { return false };
    let text = text.trim_matches(is_invisible);
    match kind {
        Kind::Phone => like_phone(text),
        Kind::Email => {
            let dotted = text.split_once('@').is_some_and(|(_, domain)| domain.contains('.'));
            dotted && !text.bytes().any(|byte| matches!(byte, b' ' | b'<' | b':' | b'/'))
        }
        Kind::Hex => {
            HASH_DIGITS.contains(&text.len())
                && text.bytes().fold(true, |all, byte| all & byte.is_ascii_hexdigit())
        }
        Kind::U32 => fits(kind, value),
        Kind::Text | Kind::Caseless | Kind::Exact => false,
    }
}

/// Whether a value is of `kind` beyond doubt. For a phone number, that takes a country code.
pub(super) fn surely(kind: Kind, value: &[u8]) -> bool {
    like(kind, value) && Canonicalizer::new(kind, None).append(value, &mut Vec::new()).is_ok()
}

/// Whether a value is meant as one of `kind`, even if a region or its last digits are missing.
pub(super) fn fits(kind: Kind, value: &[u8]) -> bool {
    let outcome = Canonicalizer::new(kind, None).append(value, &mut Vec::new());
    matches!(outcome, Ok(()) | Err(Unusable::NeedsRegion | Unusable::Mangled))
}

/// Whether a value could be or hold one of `kind`, unlike the `true` under `phone_verified`.
pub(super) fn hints_at(kind: Kind, value: &[u8]) -> bool {
    let is_short_code =
        kind == Kind::Phone && value.len() > 2 && value.iter().all(u8::is_ascii_digit);
    is_short_code || typed_values(value).any(|part| fits(kind, part))
}

/// The numbers or addresses that somebody typed into one cell.
pub(super) fn typed_values(cell: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    cell.split(|byte| b",;\n".contains(byte)).filter(|part| !is_blank(part))
}

/// Whether `test` holds for more than half of the values in these cells.
pub(super) fn mostly<'a>(
    cells: impl Iterator<Item = &'a [u8]>,
    test: impl Fn(&[u8]) -> bool,
) -> bool {
    values(cells).map(|value| if test(value) { 1 } else { -1 }).sum::<i64>() > 0
}

/// The values in these cells, without blanks and placeholders.
pub(super) fn values<'a>(cells: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
    let values = cells.flat_map(|cell| cell.split(|&byte| byte == VALUE_SEPARATOR));
    values.flat_map(google_values).filter(|value| !is_placeholder(value))
}

/// The values of a cell in which Google Contacts has joined several with ` ::: `.
pub(super) fn google_values(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(cell);
    std::iter::from_fn(move || {
        let cell = rest.take()?;
        let joint = memchr::memchr_iter(b':', cell).find(|&at| cell[at..].starts_with(b":::"));
        rest = joint.map(|at| &cell[at + 3..]);
        Some(&cell[..joint.unwrap_or(cell.len())])
    })
}

/// Whether a value identifies nobody: a blank, `n/a`, a dash, a dialler code such as `*#06#`.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let value = value.trim_ascii();
    value.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        || PLACEHOLDERS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value))
        || (value.starts_with(b"*") && value.iter().all(|byte| b"*#0123456789".contains(byte)))
}

/// Whether a cell is something that no title or column name would be.
pub(super) fn is_identifier(cell: &[u8]) -> bool {
    [Kind::Phone, Kind::Email, Kind::Hex].into_iter().any(|kind| like(kind, cell))
}

/// Whether `row` has the usual name of a column, in a place where the `next` row has not.
pub(super) fn names_columns(row: Row<'_>, next: Option<Row<'_>>) -> bool {
    let differs = |column| next.is_none_or(|next| !is_column_name(next.cell(column)));
    !row.cells().any(is_identifier)
        && (0..row.width).any(|column| is_column_name(row.cell(column)) && differs(column))
}

/// Whether a cell is a usual name for a column.
pub(super) fn is_column_name(cell: &[u8]) -> bool {
    let lists = [&PHONE_WORDS[..], &EMAIL_WORDS, &PASSWORD_WORDS, &OTHER_WORDS];
    if cell.len() > 40 || is_blank(cell) || cell.contains(&b'@') || cell.contains(&b':') {
        return false;
    }
    let words = words(&String::from_utf8_lossy(cell));
    // `Phone 2` is a name, but `user-1017` is a value.
    let numbered = cell.windows(2).any(|pair| pair.iter().all(u8::is_ascii_digit));
    (words.len() == 1 || !numbered)
        && words.len() <= 4
        && lists.iter().any(|list| has_any(&words, list))
}

/// Whether a column's name says that it holds this kind.
pub(super) fn names_kind(name: &str, kind: Kind) -> bool {
    let words = words(name);
    let words: Vec<_> = words.iter().map(|word| word.trim_end_matches(char::is_numeric)).collect();
    let list: &[&str] = match kind {
        Kind::Phone => &PHONE_WORDS,
        Kind::Email => &EMAIL_WORDS,
        _ => &[],
    };
    has_any(&words, list) && !has_any(&words, &ABOUT_WORDS)
}

pub(super) fn names_password(name: &str) -> bool {
    has_any(&words(name), &PASSWORD_WORDS)
}

/// A column's name without case, spacing and punctuation.
pub(super) fn name_key(name: &str) -> String {
    let mut folded = Vec::new();
    // A name that has no canonical form has no key either.
    _ = Canonicalizer::new(Kind::Caseless, None).append(name.as_bytes(), &mut folded);
    String::from_utf8_lossy(&folded).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// Seven to seventeen digits among punctuation, which are neither a date nor a decimal fraction.
fn like_phone(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let number = text.strip_prefix('+');
    if !(7..=17).contains(&digits) {
        return false;
    }
    if digits == number.unwrap_or(text).len() {
        return true;
    }
    let allowed =
        |c: char| if c.is_ascii() { "0123456789+-()./ ".contains(c) } else { !c.is_alphabetic() };
    let groups = || text.split(['-', '.', '/']).map(str::len);
    let is_date = number.is_none()
        && matches!(groups().collect::<Vec<_>>()[..], [4, 1..=2, 1..=2] | [1..=2, 1..=2, 4]);
    let is_fraction = text.contains('.') && text.parse::<f64>().is_ok() && !text.ends_with(".0");
    text.chars().all(allowed)
        && !is_date
        && !is_fraction
        && text.parse::<std::net::Ipv4Addr>().is_err()
}

/// The lower-case words of `E-mail Address`, `home_phone` or `customerId`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if previous.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn has_any(words: &[impl AsRef<str>], list: &[&str]) -> bool {
    words.iter().any(|word| list.contains(&word.as_ref()))
}
