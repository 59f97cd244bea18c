//! The bearer secret inside an address.

use std::fmt;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use zeroize::ZeroizeOnDrop;

/// A 128-bit access token. Comparison takes constant time.
#[derive(Clone, ZeroizeOnDrop)]
pub struct Token([u8; 16]);

impl Token {
    /// Takes 16 secret random bytes.
    pub fn new(secret: [u8; 16]) -> Self {
        Self(secret)
    }

    /// A hash to store in its place.
    pub fn digest(&self) -> [u8; 32] {
        Sha256::new_with_prefix("psi token v1").chain_update(self.0).finalize().into()
    }

    pub(crate) fn expose(&self) -> &[u8; 16] {
        &self.0
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for Token {}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
