//! What the items of a set are.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// What the items of a set are, which decides the spellings that count as the same item.
///
/// Manifests store a kind by its position here, so new kinds go last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// UTF-8, trimmed and in Unicode normal form C.
    #[default]
    Text,
    /// As `Text`, and case-folded.
    Caseless,
    /// The bytes as they are.
    Exact,
    /// A phone number in E.164 form.
    Phone,
    /// An email address, trimmed and case-folded.
    Email,
    /// Hexadecimal digits, in lower case.
    Hex,
    /// A decimal number below 2^32 or an IPv4 address, as four big-endian bytes.
    U32,
}

/// The text names no [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown kind {0:?}: the kinds are {kinds}", kinds = Kind::ALL.map(Kind::name).join(", "))]
pub struct UnknownKind(String);

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 7] =
        [Self::Text, Self::Caseless, Self::Exact, Self::Phone, Self::Email, Self::Hex, Self::U32];

    /// The version of this kind's canonical form. Items of different versions may fail to match.
    pub const fn version(self) -> u16 {
        1
    }

    /// The name that `--kind` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Caseless => "caseless",
            Self::Exact => "exact",
            Self::Phone => "phone",
            Self::Email => "email",
            Self::Hex => "hex",
            Self::U32 => "u32",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Self, UnknownKind> {
        let named = |kind: &Self| kind.name().eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(named).ok_or_else(|| UnknownKind(name.into()))
    }
}
