//! AES under a different key for every block.

use crate::{
    Block,
    lanes::{Backend, Kernel, Lanes, MAX_BLOCKS},
};

/// Derives two independent blocks from each secret key, bound to the matching context.
///
/// `pairs[i]` becomes AES-128 under `keys[i]` of `contexts[i]` and of `contexts[i] ^ 1`. The key
/// schedules run side by side in vector registers, so a pair takes a few nanoseconds.
///
/// # Panics
///
/// If the lengths differ.
pub fn derive_pairs(keys: &[Block], contexts: &[Block], pairs: &mut [[Block; 2]]) {
    assert!(keys.len() == contexts.len() && keys.len() == pairs.len(), "the lengths must be equal");
    Backend::detect().run(Derive { keys, contexts, pairs });
}

/// Vectors of keys in flight. With their pairs they fill twelve of sixteen registers.
const UNROLL: usize = 4;

struct Derive<'a> {
    keys: &'a [Block],
    contexts: &'a [Block],
    pairs: &'a mut [[Block; 2]],
}

impl Kernel for Derive<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let size = UNROLL * L::BLOCKS;
        let (keys, contexts) = (self.keys.chunks_exact(size), self.contexts.chunks_exact(size));
        let rest = keys.remainder().len();
        if rest > 0 {
            let mut padded = [[Block::ZERO; UNROLL * MAX_BLOCKS]; 2];
            let mut pairs = [[Block::ZERO; 2]; UNROLL * MAX_BLOCKS];
            padded[0][..rest].copy_from_slice(keys.remainder());
            padded[1][..rest].copy_from_slice(contexts.remainder());
            group(lanes, &padded[0], &padded[1], &mut pairs);
            self.pairs[self.keys.len() - rest..].copy_from_slice(&pairs[..rest]);
        }
        for ((keys, contexts), pairs) in keys.zip(contexts).zip(self.pairs.chunks_exact_mut(size)) {
            group(lanes, keys, contexts, pairs);
        }
    }
}

#[inline(always)]
fn group<L: Lanes>(lanes: L, keys: &[Block], contexts: &[Block], pairs: &mut [[Block; 2]]) {
    let one = lanes.splat(1.into());
    let (mut key_vectors, mut vectors) = ([one; UNROLL], [[one; 2]; UNROLL]);
    for i in 0..UNROLL {
        key_vectors[i] = lanes.load(&keys[i * L::BLOCKS..]);
        let context = lanes.load(&contexts[i * L::BLOCKS..]);
        vectors[i] = [context, lanes.xor(context, one)];
    }
    lanes.encrypt_pairs(key_vectors, &mut vectors);
    for (pairs, vectors) in pairs.chunks_exact_mut(L::BLOCKS).zip(&vectors) {
        let blocks: &[Block] = bytemuck::cast_slice(vectors);
        for (i, pair) in pairs.iter_mut().enumerate() {
            *pair = [blocks[i], blocks[L::BLOCKS + i]];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TEST_LENGTHS, cipher::oracle, seeded_blocks};

    #[test]
    fn every_backend_agrees_with_the_aes_crate() {
        for backend in Backend::supported() {
            for length in TEST_LENGTHS {
                let (keys, contexts) = (&seeded_blocks(1, length), &seeded_blocks(2, length));
                let mut pairs = vec![[Block::ZERO; 2]; length];
                backend.run(Derive { keys, contexts, pairs: &mut pairs });
                for ((&key, &context), pair) in keys.iter().zip(contexts).zip(pairs) {
                    let expected = [context, context ^ 1.into()].map(|block| oracle(key, block));
                    assert_eq!(pair, expected, "{backend:?}, {length} keys");
                }
            }
        }
    }
}
