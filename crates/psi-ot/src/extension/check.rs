//! The check that a receiver corrected every tree to the same choices.
//!
//! Both sides apply one linear hash to each column: the padding row, plus every other row times a
//! random element of GF(2^128). The receiver reveals the hash of its choices, which the padding
//! makes uniform, and a digest of the hashes of its columns. The sender's columns differ from those
//! by the choices' hash wherever the offset has a one.
//!
//! A tree's choices are its corrections plus the sum of its streams, so a row's coefficient is
//! drawn after the trees, the row's corrections and all earlier ones are fixed. Then two trees with
//! different choices have the same hash with probability 2^-128 for each attempt: the last tile in
//! which they differ adds a uniform term, and if only the padding differs nothing cancels it. Short
//! of such a collision, the receiver must guess the offset's bits to pass.

use psi_block::{Block, gf128::inner_product};

use super::{COLUMNS, vole::TILE_ROWS};
use crate::Blocks;

/// The hash of the choices, then the digest.
pub(super) const PROOF_BLOCKS: usize = 3;

/// The hashes of the columns so far.
pub(super) struct Check {
    transcript: [u8; 32],
    hashes: Blocks,
    coefficients: [Block; TILE_ROWS],
}

impl Check {
    /// Starts with the padding row's corrections and columns.
    pub(super) fn new(
        key: &[u8; 32],
        first_row: u64,
        rows: usize,
        corrections: &[Block],
        columns: &[Block],
    ) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(key);
        hasher.update(&first_row.to_le_bytes()).update(&(rows as u64).to_le_bytes());
        let transcript = hasher.update(bytemuck::cast_slice(corrections)).finalize().into();
        Self { transcript, hashes: columns.to_vec().into(), coefficients: [Block::ZERO; TILE_ROWS] }
    }

    /// Adds a tile, and gives the coefficients of its rows.
    pub(super) fn absorb(&mut self, corrections: &[Block], columns: &[Block]) -> &[Block] {
        let rows = columns.len() / COLUMNS;
        let coefficients = &mut self.coefficients[..rows];
        let mut hasher = blake3::Hasher::new_keyed(&self.transcript);
        let mut challenge = hasher.update(bytemuck::cast_slice(corrections)).finalize_xof();
        challenge.fill(&mut self.transcript);
        challenge.fill(bytemuck::cast_slice_mut(coefficients));
        for (hash, column) in self.hashes.iter_mut().zip(columns.chunks_exact(rows)) {
            *hash ^= inner_product(coefficients, column);
        }
        coefficients
    }

    /// The receiver's proof.
    pub(super) fn prove(self, choices_hash: Block) -> [Block; PROOF_BLOCKS] {
        let [low, high] = bytemuck::cast(*self.digest().as_bytes());
        [choices_hash, low, high]
    }

    /// Whether the proof fits the sender's columns, in constant time.
    pub(super) fn verify(mut self, offset: Block, proof: &[Block; PROOF_BLOCKS]) -> bool {
        let [choices_hash, digest @ ..] = *proof;
        for (column, hash) in self.hashes.iter_mut().enumerate() {
            *hash ^= choices_hash & Block::mask(offset.bit(column));
        }
        self.digest() == bytemuck::cast::<_, [u8; 32]>(digest)
    }

    fn digest(&self) -> blake3::Hash {
        let key = blake3::derive_key("psi-ot v1 extension proof", &self.transcript);
        blake3::keyed_hash(&key, bytemuck::cast_slice(&self.hashes))
    }
}
