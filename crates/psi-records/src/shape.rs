//! What two parties must agree on for their items to be comparable.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Kind;

/// How the items of a set were made from records.
///
/// The server records it. Clients and later updates read their files with it, so that a different
/// kind, number of key columns or hash function is an error and not an empty result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyShape {
    /// The kind of each key column and the [version](Kind::version) of its canonical form.
    parts: Vec<(Kind, u16)>,
    /// The length that all items have, if they are hexadecimal and as long as a well-known hash.
    hex_digits: Option<u16>,
}

impl KeyShape {
    /// A key of one part for each kind. Parts are joined with [`pack_fields`](crate::pack_fields).
    pub fn new(kinds: impl IntoIterator<Item = Kind>) -> Self {
        let parts = kinds.into_iter().map(|kind| (kind, kind.version())).collect();
        Self { parts, hex_digits: None }
    }

    /// A key that is one hash of this many hexadecimal digits: 40 for SHA-1, 32 for NTLM.
    pub fn hash(hex_digits: u16) -> Self {
        Self { hex_digits: Some(hex_digits), ..Kind::Hex.into() }
    }

    /// The kind of each part.
    pub fn kinds(&self) -> impl ExactSizeIterator<Item = Kind> {
        self.parts.iter().map(|&(kind, _)| kind)
    }

    /// The kind of the whole item: that of the only part, or [`Kind::Exact`] for a compound key.
    pub fn kind(&self) -> Kind {
        match self.parts[..] {
            [(kind, _)] => kind,
            _ => Kind::Exact,
        }
    }

    /// The number of digits in every item, if the items are hashes.
    pub fn hex_digits(&self) -> Option<u16> {
        self.hex_digits
    }

    /// Whether this build makes the same canonical forms as the one that recorded the shape.
    pub fn is_supported(&self) -> bool {
        !self.parts.is_empty()
            && self.parts.iter().all(|&(kind, version)| version == kind.version())
    }
}

impl From<Kind> for KeyShape {
    fn from(kind: Kind) -> Self {
        Self::new([kind])
    }
}

impl Default for KeyShape {
    fn default() -> Self {
        Kind::default().into()
    }
}

impl fmt::Display for KeyShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kinds().map(Kind::name).collect::<Vec<_>>().join(" + "))?;
        self.hex_digits.map_or(Ok(()), |digits| write!(f, " ({digits} digits)"))
    }
}
