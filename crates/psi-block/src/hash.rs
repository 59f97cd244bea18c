//! The tweakable circular correlation-robust hash of Guo, Katz, Wang and Yu.

use crate::{
    Aes, Block,
    lanes::{Backend, Lanes},
    map::{BlockFunction, Map},
};

/// `H(x, i) = π(π(x) ⊕ i) ⊕ π(x)`, where π is AES-128 under a public key (Guo, Katz, Wang and Yu,
/// "Efficient and Secure Multiparty Computation from Fixed-Key Block Ciphers", 2020).
///
/// For a secret `Δ`, the values `H(x ⊕ Δ, i) ⊕ bΔ` look random even to one who chooses `x`, `i`
/// and `b`. The proven advantage grows with the product of the attacker's work and the number of
/// hashes under one key, so draw a fresh key for each batch and give each `x` its own tweak.
#[derive(Clone, Debug)]
pub struct TweakableHash(Aes);

impl TweakableHash {
    /// The hash whose permutation is AES under `key`.
    pub fn new(key: Block) -> Self {
        Self(Aes::new(key))
    }

    /// Replaces `blocks[i]` by its hash under the tweak `first_tweak + i`.
    pub fn apply(&self, first_tweak: u64, blocks: &mut [Block]) {
        Backend::detect().run(Map { function: Hash, key: &self.0, first: first_tweak, blocks });
    }

    /// The permutation, to be [scheduled](Lanes::schedule) for [`Self::apply_inline`].
    #[inline]
    pub fn permutation(&self) -> &Aes {
        &self.0
    }

    /// The same hash inside a [kernel](crate::lanes::Kernel), with a tweak for every block.
    #[inline(always)]
    pub fn apply_inline<L: Lanes, const N: usize>(
        lanes: L,
        permutation: &L::Schedule<'_>,
        mut tweaks: [L::Vector; N],
        vectors: &mut [L::Vector; N],
    ) {
        lanes.encrypt(permutation, vectors);
        for i in 0..N {
            tweaks[i] = lanes.xor(tweaks[i], vectors[i]);
        }
        lanes.encrypt(permutation, &mut tweaks);
        for i in 0..N {
            vectors[i] = lanes.xor(tweaks[i], vectors[i]);
        }
    }
}

struct Hash;

impl BlockFunction for Hash {
    #[inline(always)]
    fn apply<L: Lanes, const N: usize>(
        &self,
        lanes: L,
        key: &L::Schedule<'_>,
        positions: [L::Vector; N],
        vectors: &mut [L::Vector; N],
    ) {
        TweakableHash::apply_inline(lanes, key, positions, vectors);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TEST_LENGTHS, cipher::oracle, seeded_blocks};

    #[test]
    fn every_backend_follows_the_definition() {
        let seed = seeded_blocks(1, 1)[0];
        let key = &Aes::new(seed);
        for backend in Backend::supported() {
            for length in TEST_LENGTHS {
                let inputs = seeded_blocks(2, length);
                let mut blocks = inputs.clone();
                backend.run(Map { function: Hash, key, first: 77, blocks: &mut blocks });
                for ((tweak, input), hash) in (77_u128..).zip(inputs).zip(blocks) {
                    let permuted = oracle(seed, input);
                    let expected = oracle(seed, permuted ^ tweak.into()) ^ permuted;
                    assert_eq!(hash, expected, "{backend:?}");
                }
            }
        }
    }
}
