//! The hashes under which leaked passwords are published.

use md4::Md4;
use sha1::{Digest, Sha1};

use super::Error;
use crate::{KeyShape, Unusable};

#[derive(Clone, Copy)]
pub(super) enum PasswordHash {
    Sha1,
    /// MD4 of UTF-16.
    Ntlm,
}

impl PasswordHash {
    /// The function whose hashes a set holds.
    pub(super) fn of(shape: &KeyShape) -> Result<Self, Error> {
        match shape.hex_digits() {
            Some(40) => Ok(Self::Sha1),
            Some(32) => Ok(Self::Ntlm),
            _ => Err(Error::NotPasswordHashes(shape.clone())),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "SHA-1",
            Self::Ntlm => "NTLM",
        }
    }

    /// Appends the hash as an item of the kind `hex`. Spaces belong to the password.
    pub(super) fn append(self, password: &[u8], out: &mut Vec<u8>) -> Result<(), Unusable> {
        let text = str::from_utf8(password).map_err(|_| Unusable::NotUtf8)?;
        let digits = match self {
            _ if text.is_empty() => return Err(Unusable::Empty),
            Self::Sha1 => hex::encode(Sha1::digest(text)),
            Self::Ntlm => {
                let mut hasher = Md4::new();
                text.encode_utf16().for_each(|unit| hasher.update(unit.to_le_bytes()));
                hex::encode(hasher.finalize())
            }
        };
        out.extend_from_slice(digits.as_bytes());
        Ok(())
    }
}
