//! Phone numbers as people write them, to E.164.
//!
//! This module finds the digits in a value; [`plan`] reads them by libphonenumber's metadata.
//! Tests hold the result equal to the `phonenumber` crate's in every region, except where that
//! crate damages a valid number, as it does by taking the 8 of `+7 812 …` for a national prefix.

mod plan;

pub use plan::{Region, UnknownRegion};

use crate::{Unusable, canonical::is_invisible};

/// Shorter national numbers are service codes, which name nobody. The upper end is libphonenumber's.
const NATIONAL_DIGITS: std::ops::RangeInclusive<usize> = 4..=17;

/// Room for the longest number behind an exit code and a calling code.
const MAX_DIGITS: usize = 32;

/// Digits without a plus sign and fewer than these are not worth asking for a region.
const MIN_DIGITS_FOR_REGION: usize = 7;

/// The zeros of the decimal scripts, each followed by its other nine digits.
const ZEROS: [char; 16] =
    ['０', '٠', '۰', '߀', '०', '০', '੦', '૦', '୦', '௦', '౦', '೦', '൦', '๐', '໐', '၀'];

pub(crate) fn append(
    text: &str,
    region: Option<Region>,
    out: &mut Vec<u8>,
) -> Result<(), Unusable> {
    let written = Written::scan(text).ok_or(Unusable::NotPhone)?;
    let digits = &written.digits[..written.length];
    let number = match region {
        _ if written.plus => plan::international(digits),
        Some(region) => plan::dialled(region, digits),
        None if digits.len() >= MIN_DIGITS_FOR_REGION => return Err(Unusable::NeedsRegion),
        None => None,
    };
    let (code, national) = number
        .filter(|(_, national)| NATIONAL_DIGITS.contains(&national.len()))
        .ok_or(Unusable::NotPhone)?;
    out.push(b'+');
    out.extend_from_slice(code.as_bytes());
    out.extend_from_slice(&national);
    Ok(())
}

/// The digits of a number, without punctuation, extension or the words around it.
struct Written {
    plus: bool,
    digits: [u8; MAX_DIGITS],
    length: usize,
}

impl Written {
    fn scan(text: &str) -> Option<Self> {
        let mut written = Self { plus: false, digits: [0; MAX_DIGITS], length: 0 };
        // A data frame writes a column of numbers with gaps as floating point.
        let whole =
            text.strip_suffix(".0").filter(|whole| whole.bytes().all(|b| b.is_ascii_digit()));
        let text = whole.unwrap_or(text);

        for (at, character) in text.char_indices() {
            match character {
                '0'..='9' => written.push(character as u8)?,
                ' ' | '-' | '(' | ')' | '.' | '/' | '[' | ']' => {}
                '+' | '＋' if written.length == 0 => written.plus = true,
                '*' | '@' => return None,
                '#' if written.length == 0 => return None,
                _ if is_punctuation(character) => {}
                _ => match decimal(character) {
                    Some(digit) => written.push(digit)?,
                    None if written.length > 0 => return written.finish(text, at),
                    // A caption such as `tel:`, or the quote that keeps a spreadsheet's hands off.
                    None => {}
                },
            }
        }
        Some(written)
    }

    /// Deals with what follows the digits at `at`.
    fn finish(mut self, text: &str, at: usize) -> Option<Self> {
        let (head, tail) = text.split_at(at);
        if let Some((_, context)) = tail.split_once(";phone-context=+").filter(|_| !self.plus) {
            let mut whole = Self::scan(context.split(';').next()?)?;
            whole.plus = true;
            self.digits[..self.length].iter().try_for_each(|&digit| whole.push(digit))?;
            return Some(whole);
        }
        if is_extension(tail) {
            return Some(self);
        }
        // 1-800-FLOWERS
        let spelled =
            tail.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'-');
        if spelled
            && head.ends_with('-')
            && tail.bytes().filter(u8::is_ascii_uppercase).count() >= 3
        {
            for byte in tail.bytes().filter(|&byte| byte != b'-') {
                let letter = byte.checked_sub(b'A').map(usize::from);
                self.push(letter.map_or(byte, |letter| b"22233344455566677778889999"[letter]))?;
            }
            return Some(self);
        }
        // A remark may follow, but no more digits: they would be a second number or no number.
        let remark = !tail.chars().any(char::is_numeric) && !tail.contains('@');
        remark.then_some(self)
    }

    fn push(&mut self, digit: u8) -> Option<()> {
        *self.digits.get_mut(self.length)? = digit;
        self.length += 1;
        Some(())
    }
}

/// Whether this begins with an extension, a dialling pause or a `tel:` URI's parameter.
fn is_extension(tail: &str) -> bool {
    let tail = tail.trim_start_matches([',', ';', ' ']).to_ascii_lowercase();
    let words = ["extension", "extn", "ext", "x", "int", "anexo", "isub", "#", "~", "p", "w", ""];
    tail.starts_with("phone-context=")
        || words.iter().filter_map(|word| tail.strip_prefix(word)).any(|rest| {
            let digits = rest.trim_matches([' ', '.', ':', '=', '#', ')']);
            (1..=7).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
        })
}

fn is_punctuation(character: char) -> bool {
    is_invisible(character)
        || matches!(character, '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{30FC}' | '\u{FE63}')
        || matches!(character, '\u{FF0D}'..='\u{FF0F}' | '（' | '）' | '［' | '］' | '·')
}

/// The ASCII digit for a digit of another script.
fn decimal(character: char) -> Option<u8> {
    let value =
        |zero: char| (character as u32).checked_sub(zero as u32).filter(|&value| value < 10);
    ZEROS.into_iter().find_map(value).map(|value| b'0' + value as u8)
}
