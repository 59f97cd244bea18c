//! Key derivation, by BLAKE3.

use psi_block::Block;
use zeroize::Zeroizing;

/// The first `N` blocks of the hash of `parts`, whose lengths the key must determine.
pub(crate) fn derive<const N: usize>(key: &[u8; 32], parts: &[&[u8]]) -> [Block; N] {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(key));
    for part in parts {
        hasher.update(part);
    }
    let mut blocks = [Block::ZERO; N];
    Zeroizing::new(hasher.finalize_xof()).fill(bytemuck::cast_slice_mut(&mut blocks));
    blocks
}

/// A key for one `purpose` that commits to public `parts` of any lengths.
pub(crate) fn bind(purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new_derive_key(purpose);
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}
