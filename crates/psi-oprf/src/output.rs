//! What every OPRF yields for an item.

use std::fmt;

/// An item's digest and label key: two independent halves of the hashed PRF value.
///
/// The digest may be published. The label key is never stored or sent.
#[derive(Clone)]
pub struct Output([u8; 32]);

impl Output {
    /// Takes 32 bytes of a hash of the PRF value: the digest, big-endian, then the label key.
    pub fn from_hash(hash: [u8; 32]) -> Self {
        Self(hash)
    }

    /// The value that stands for the item in filters and databases.
    pub fn digest(&self) -> u128 {
        u128::from_be_bytes(self.0.as_chunks().0[0])
    }

    /// The key of the item's label.
    pub fn label_key(&self) -> &[u8; 16] {
        &self.0.as_chunks().0[1]
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // `Zeroize` writes byte by byte, which costs as much as the fastest PRF.
        self.0 = [0; 32];
        zeroize::optimization_barrier(&self.0);
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Output(..)")
    }
}
