//! From items to the cipher's inputs, and from its outputs to [`Output`]s.

use std::slice;

use psi_block::{Block, derive_pairs};
use psi_ot::Blocks;
use sha2::{Digest, Sha256, block_api::compress256};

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
        let mut blocks = [[0; 64]; GROUP];
        let hashes = inputs.chunks_mut(GROUP).zip(contexts.chunks_mut(GROUP));
        for (items, (inputs, contexts)) in items.chunks(GROUP).zip(hashes) {
            items.iter().zip(&mut blocks).for_each(|(item, block)| pad(item, block));
            for (i, item) in items.iter().enumerate() {
                [inputs[i], contexts[i]] = bytemuck::cast(hash(item, &blocks[i]));
            }
        }
        Block::wipe(bytemuck::cast_slice_mut(&mut blocks));
        Self { inputs, contexts }
    }
}

pub(super) fn append_outputs(ciphertexts: &[Block], contexts: &[Block], outputs: &mut Vec<Output>) {
    let mut blocks = Blocks::zeroed(2 * ciphertexts.len());
    let (pairs, _) = blocks.as_chunks_mut();
    derive_pairs(ciphertexts, contexts, pairs);
    outputs.extend(pairs.iter().map(|&pair| Output::from_hash(bytemuck::cast(pair))));
}

const DOMAIN: &[u8] = b"psi-oprf v1 gc";

/// The longest item that fits one block of SHA-256 with [`DOMAIN`] and the padding.
const SHORT: usize = 55 - DOMAIN.len();

/// Items that are padded before any is hashed, so that no compression waits for its stores.
const GROUP: usize = 16;

/// FIPS 180-4, section 5.3.3.
const INITIAL_STATE: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

/// Writes the only block of a short item.
fn pad(item: &[u8], block: &mut [u8; 64]) {
    if item.len() <= SHORT {
        let end = DOMAIN.len() + item.len();
        *block = [0; 64];
        block[..DOMAIN.len()].copy_from_slice(DOMAIN);
        block[DOMAIN.len()..end].copy_from_slice(item);
        block[end] = 0x80;
        block[56..].copy_from_slice(&(8 * end as u64).to_be_bytes());
    }
}

/// SHA-256 of [`DOMAIN`] and the item. For a short item the streaming interface would take longer
/// than the compression does.
fn hash(item: &[u8], padded: &[u8; 64]) -> [u8; 32] {
    if item.len() > SHORT {
        return Sha256::new().chain_update(DOMAIN).chain_update(item).finalize().0;
    }
    let mut state = INITIAL_STATE;
    compress256(&mut state, slice::from_ref(padded));
    bytemuck::cast(state.map(u32::to_be))
}
