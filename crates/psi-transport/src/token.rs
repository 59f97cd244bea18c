//! The bearer secret inside an address.

use std::fmt;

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
