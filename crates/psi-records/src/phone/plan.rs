//! Numbering plans: what libphonenumber's metadata says about the digits of a number.

use std::{borrow::Cow, fmt, str::FromStr, sync::OnceLock};

use regex::bytes::Regex;

/// The country or territory in which national phone numbers are read, such as `DE`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Region(usize);

/// The text is not a region that has a numbering plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown region {0:?}: give a two-letter ISO 3166 country code, such as US, GB or DE")]
pub struct UnknownRegion(String);

impl FromStr for Region {
    type Err = UnknownRegion;

    fn from_str(name: &str) -> Result<Self, UnknownRegion> {
        let position =
            REGIONS.iter().position(|plan| plan.region.eq_ignore_ascii_case(name.trim()));
        position.map(Self).ok_or_else(|| UnknownRegion(name.into()))
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REGIONS[self.0].region)
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({self})")
    }
}

/// The calling code and the national significant number.
pub(super) type Number<'a> = (&'static str, Cow<'a, [u8]>);

/// Reads the digits after a plus sign. `None` if they begin with no calling code.
pub(super) fn international(digits: &[u8]) -> Option<Number<'_>> {
    let plan = (1..=3).find_map(|length| by_code(digits.get(..length)?))?;
    Some((plan.code, plan.after_code(&digits[plan.code.len()..])))
}

/// Reads digits as they are dialled in a region.
pub(super) fn dialled(region: Region, digits: &[u8]) -> Option<Number<'_>> {
    let plan = &REGIONS[region.0];
    if let Some(exit) = plan.exit.as_ref().and_then(|exit| exit.regex().find(digits))
        && digits.get(exit.end()) != Some(&b'0')
    {
        return international(&digits[exit.end()..]);
    }
    let main = by_code(plan.code.as_bytes())?;
    let national = plan.without_prefix(digits).unwrap_or_else(|| main.after_code(digits));

    // An international number that lost its plus sign, unless it reads better as a national one.
    if let Some(rest) = digits.strip_prefix(plan.code.as_bytes()) {
        let rest = main.after_code(rest);
        let better = |pattern| matches(pattern, &rest) && !matches(pattern, &national);
        if better(&main.number) || better(&main.mobile) {
            return Some((plan.code, rest));
        }
    }
    Some((plan.code, national))
}

struct Plan {
    region: &'static str,
    /// The country calling code.
    code: &'static str,
    /// The usual national prefix; empty where there is none.
    trunk: &'static str,
    /// What replaces a match of `prefix` whose last group took part.
    rewrite: Option<&'static str>,
    /// The prefix for calls abroad.
    exit: Option<Pattern>,
    /// Every national prefix, where there are more than `trunk`: carrier codes, local forms.
    prefix: Option<Pattern>,
    /// The national significant numbers under this calling code.
    number: Option<Pattern>,
    /// Those of them that are mobile.
    mobile: Option<Pattern>,
}

impl Plan {
    /// The national significant number in digits that follow the calling code.
    ///
    /// Digits that are a number as they stand are never changed, and so neither is a result.
    fn after_code<'a>(&self, mut digits: &'a [u8]) -> Cow<'a, [u8]> {
        loop {
            let after_trunk = self.after_trunk(digits);
            let prefixed = after_trunk.is_some() || matches(&self.prefix, digits);
            if !prefixed || matches(&self.number, digits) {
                return digits.into();
            }
            if let Some(number) = self.without_prefix(digits) {
                return number;
            }
            // A leading zero is a prefix even in a range that the metadata does not know yet.
            match after_trunk {
                Some(rest) if self.trunk.starts_with('0') => digits = rest,
                _ => return digits.into(),
            }
        }
    }

    /// Removes or rewrites a national prefix, if there is one and that leaves a number.
    fn without_prefix<'a>(&self, digits: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let rest = match &self.prefix {
            None => self.after_trunk(digits)?.into(),
            Some(prefix) => {
                let found = prefix.regex().find(digits)?;
                let rewrite = self.rewrite.filter(|_| {
                    let groups = prefix.regex().captures(digits);
                    groups.is_some_and(|groups| groups.get(groups.len() - 1).is_some())
                });
                match rewrite {
                    Some(rewrite) => prefix.regex().replace(digits, rewrite.as_bytes()),
                    None => Cow::from(&digits[found.end()..]),
                }
            }
        };
        matches(&self.number, &rest).then_some(rest)
    }

    fn after_trunk<'a>(&self, digits: &'a [u8]) -> Option<&'a [u8]> {
        digits.strip_prefix(self.trunk.as_bytes()).filter(|_| !self.trunk.is_empty())
    }
}

/// A regular expression that is compiled when first used.
struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(self.source).expect("a test compiles every pattern"))
    }
}

fn matches(pattern: &Option<Pattern>, digits: &[u8]) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.regex().is_match(digits))
}

include!(concat!(env!("OUT_DIR"), "/plans.rs"));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        let codes = (1..1000).filter_map(|code| by_code(code.to_string().as_bytes()));
        assert!(REGIONS.len() > 200 && NETWORKS.len() > 5 && codes.count() > 200);
        for plan in REGIONS.iter().chain(&NETWORKS) {
            for pattern in [&plan.exit, &plan.prefix, &plan.number, &plan.mobile] {
                assert!(pattern.as_ref().is_none_or(|pattern| Regex::new(pattern.source).is_ok()));
            }
        }
    }
}
