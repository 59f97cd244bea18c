//! From items to the cipher's inputs, and from its outputs to [`Output`]s.

use psi_block::{Block, derive_pairs};
use psi_ot::Blocks;
use sha2::{Digest, Sha256};

use crate::Output;

/// The two halves of each item's hash.
#[derive(Debug)]
pub(super) struct Hashed {
    pub(super) inputs: Blocks,
    /// Bound into the output, so that items whose inputs collide still do not match.
    pub(super) contexts: Blocks,
}

impl Hashed {
    pub(super) fn new(items: &[&[u8]]) -> Self {
        let [mut inputs, mut contexts] = [items.len(); 2].map(Blocks::zeroed);
        for ((item, input), context) in items.iter().zip(&mut *inputs).zip(&mut *contexts) {
            let hash = Sha256::new().chain_update(DOMAIN).chain_update(item).finalize();
            [*input, *context] = bytemuck::cast(hash.0);
        }
        Self { inputs, contexts }
    }
}

pub(super) fn append_outputs(ciphertexts: &[Block], contexts: &[Block], outputs: &mut Vec<Output>) {
    let mut blocks = Blocks::zeroed(2 * ciphertexts.len());
    let (pairs, _) = blocks.as_chunks_mut();
    derive_pairs(ciphertexts, contexts, pairs);
    outputs.extend(pairs.iter().map(|&pair| Output::from_hash(bytemuck::cast(pair))));
}

/// Short, so that an item of up to 41 bytes takes one compression.
const DOMAIN: &[u8] = b"psi-oprf v1 gc";
