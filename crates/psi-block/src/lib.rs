//! 128-bit blocks and the batched operations on them that oblivious transfer and garbling need:
//! [`Aes`], a seekable [`Prg`], a correlation-robust [`TweakableHash`], key derivation by
//! [`derive_pairs`], [`gf128`] arithmetic and bit [`transpose`].
//!
//! Each is written once over [`lanes::Lanes`] and runs on the widest back end that the processor
//! has and `PSI_BACKEND` allows: 512- or 256-bit VAES, AES-NI, the ARMv8 AES and PMULL
//! instructions, or the `aes` crate. All run in constant time.
//!
//! ```
//! use psi_block::{Block, Prg, TweakableHash};
//!
//! let prg = Prg::new(Block::random(&mut rand::rng()));
//! let mut blocks = [Block::ZERO; 100];
//! prg.fill(0, &mut blocks);
//! assert_eq!(blocks[42], prg.block(42));
//!
//! // Block `i` is hashed under tweak `1000 + i`.
//! let hash = TweakableHash::new(Block::random(&mut rand::rng()));
//! hash.apply(1000, &mut blocks);
//! assert_ne!(blocks[42], prg.block(42));
//! ```

mod block;
mod cipher;
mod derive;
pub mod gf128;
mod hash;
pub mod lanes;
mod map;
mod prg;
mod transpose;

pub use block::Block;
pub use cipher::Aes;
pub use derive::derive_pairs;
pub use hash::TweakableHash;
pub use prg::Prg;
pub use transpose::transpose;

/// Lengths on both sides of every vector and unrolling boundary.
#[cfg(test)]
const TEST_LENGTHS: [usize; 14] = [0, 1, 2, 3, 4, 5, 7, 8, 9, 16, 31, 32, 33, 131];

#[cfg(test)]
fn seeded_blocks(seed: u64, count: usize) -> Vec<Block> {
    let mut rng = <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(seed);
    (0..count).map(|_| Block::random(&mut rng)).collect()
}
