//! From a value as somebody wrote it to the bytes that are compared.

use std::net::Ipv4Addr;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use crate::{Kind, Region, phone};

/// The length of the longest item. RFC 9497 writes an input's length in two bytes.
pub const MAX_ITEM_BYTES: usize = 65_535;

/// Brings values of one [`Kind`] into its canonical form.
#[derive(Clone, Debug)]
pub struct Canonicalizer {
    kind: Kind,
    region: Option<Region>,
}

/// Why a value gives no item. It never holds the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unusable {
    /// Nothing, or only white space.
    #[error("the value is empty")]
    Empty,
    /// A national phone number, and no region to read it in.
    #[error("the phone number has no country code")]
    NeedsRegion,
    /// A number such as `4.91511E+11`, whose last digits are lost.
    #[error("a spreadsheet rounded the number to scientific notation")]
    Mangled,
    /// Bytes that are not UTF-8, in a kind that is text.
    #[error("the value is not UTF-8")]
    NotUtf8,
    /// More than [`MAX_ITEM_BYTES`].
    #[error("the value is longer than {MAX_ITEM_BYTES} bytes")]
    TooLong,
    /// Not a phone number.
    #[error("the value is not a phone number")]
    NotPhone,
    /// Not one email address.
    #[error("the value is not an email address")]
    NotEmail,
    /// Not hexadecimal digits.
    #[error("the value is not hexadecimal")]
    NotHex,
    /// Hexadecimal, but not as long as the hashes of the set.
    #[error("the value is not as long as the set's hashes")]
    HashLength,
    /// Neither a decimal number below 2^32 nor an IPv4 address.
    #[error("the value is neither a number below 2^32 nor an IPv4 address")]
    NotU32,
}

impl Unusable {
    /// Whether a run must stop, because the value is a real item that skipping would lose.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::NeedsRegion | Self::Mangled | Self::NotUtf8 | Self::TooLong)
    }
}

impl Canonicalizer {
    /// `region` is where phone numbers without a country code are from; other kinds ignore it.
    pub fn new(kind: Kind, region: Option<Region>) -> Self {
        Self { kind, region }
    }

    /// The kind that this produces.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Appends the canonical form of `raw` to `out`, which an error leaves unchanged.
    ///
    /// A canonical form is its own canonical form, except for [`Kind::U32`], whose four bytes are
    /// not text and must not be passed in again.
    pub fn append(&self, raw: &[u8], out: &mut Vec<u8>) -> Result<(), Unusable> {
        if raw.len() > MAX_ITEM_BYTES {
            return Err(Unusable::TooLong);
        }
        let start = out.len();
        match self.kind {
            Kind::Exact if raw.is_empty() => return Err(Unusable::Empty),
            Kind::Exact => out.extend_from_slice(raw),
            Kind::Text => append_composed(trimmed(raw)?, out),
            Kind::Caseless => append_folded(trimmed(raw)?, out),
            Kind::Email => append_folded(address(trimmed(raw)?)?, out),
            Kind::Phone => phone::append(unrounded(trimmed(raw)?)?, self.region, out)?,
            Kind::Hex => append_folded(hex_digits(trimmed(raw)?)?, out),
            Kind::U32 => out.extend(number(trimmed(raw)?)?.to_be_bytes()),
        }
        // Normalising and folding can lengthen text.
        if out.len() - start > MAX_ITEM_BYTES {
            out.truncate(start);
            return Err(Unusable::TooLong);
        }
        Ok(())
    }
}

/// White space, and the zero-width and direction marks that come along when text is copied.
pub(crate) fn is_invisible(character: char) -> bool {
    character.is_whitespace()
        || matches!(character, '\u{AD}' | '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{FEFF}')
        || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}')
}

fn trimmed(raw: &[u8]) -> Result<&str, Unusable> {
    let text = str::from_utf8(raw).map_err(|_| Unusable::NotUtf8)?.trim_matches(is_invisible);
    if text.is_empty() { Err(Unusable::Empty) } else { Ok(text) }
}

fn append_composed(text: &str, out: &mut Vec<u8>) {
    if text.is_ascii() || unicode_normalization::is_nfc(text) {
        out.extend_from_slice(text.as_bytes());
    } else {
        out.extend_from_slice(text.nfc().collect::<String>().as_bytes());
    }
}

/// Unicode's canonical caseless form (definition D145), composed.
fn append_folded(text: &str, out: &mut Vec<u8>) {
    if text.is_ascii() {
        out.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
    } else {
        out.extend_from_slice(text.nfd().default_case_fold().nfc().collect::<String>().as_bytes());
    }
}

/// The address in `a@b`, `mailto:a@b` or `Name <a@b>`.
fn address(text: &str) -> Result<&str, Unusable> {
    let bracketed = text.strip_suffix('>').and_then(|text| text.split_once('<'));
    let text = bracketed.map_or(text, |(_, address)| address.trim_matches(is_invisible));
    let text = strip_prefix_caseless(text, "mailto:");
    let is_part = |part: &str| {
        let stray =
            |c| matches!(c, '@' | '<' | '>' | ',' | ';' | ':' | '\u{37E}') || c.is_whitespace();
        !part.starts_with(is_invisible) && !part.is_empty() && !part.contains(stray)
    };
    match text.split_once('@') {
        Some((local, domain)) if is_part(local) && is_part(domain) => Ok(text),
        _ => Err(Unusable::NotEmail),
    }
}

fn hex_digits(text: &str) -> Result<&str, Unusable> {
    let digits = strip_prefix_caseless(unrounded(text)?, "0x");
    // No early exit, so that the loop is vectorised.
    let all_hex = digits.bytes().fold(true, |all, byte| all & byte.is_ascii_hexdigit());
    if all_hex && !digits.is_empty() { Ok(digits) } else { Err(Unusable::NotHex) }
}

fn number(text: &str) -> Result<u32, Unusable> {
    let decimal = unrounded(text)?.strip_suffix(".0").unwrap_or(text).parse();
    decimal.or_else(|_| text.parse().map(Ipv4Addr::to_bits)).map_err(|_| Unusable::NotU32)
}

/// Refuses `4.91511E+11`, `4,91511E+11` and `5E+11`.
pub(crate) fn unrounded(text: &str) -> Result<&str, Unusable> {
    let is_digit = |c: char| c.is_ascii_digit();
    let tail = text.len().saturating_sub(5);
    let rounded = text.as_bytes()[tail..].iter().any(|byte| matches!(byte, b'E' | b'e'))
        && text.split_once(['E', 'e']).is_some_and(|(mantissa, exponent)| {
            let fraction = mantissa.trim_start_matches(['+', '-']).strip_prefix(is_digit);
            let power = exponent.trim_start_matches('+');
            (!power.is_empty() && power.chars().all(is_digit))
                && fraction.is_some_and(|fraction| match fraction.strip_prefix(['.', ',']) {
                    Some(digits) => digits.chars().all(is_digit),
                    None => fraction.is_empty() && exponent.starts_with('+'),
                })
        });
    if rounded { Err(Unusable::Mangled) } else { Ok(text) }
}

fn strip_prefix_caseless<'a>(text: &'a str, prefix: &str) -> &'a str {
    match text.split_at_checked(prefix.len()) {
        Some((head, rest)) if head.eq_ignore_ascii_case(prefix) => rest,
        _ => text,
    }
}
