//! The field GF(2^128), modulo x^128 + x^7 + x^2 + x + 1.
//!
//! Bit `i` of a block is the coefficient of x^i, so `Block::from(1)` is one and addition is XOR.

use crate::{
    Block,
    lanes::{Backend, Kernel, Lanes, MAX_BLOCKS},
};

/// The product of `a` and `b`.
pub fn mul(a: Block, b: Block) -> Block {
    inner_product(&[a], &[b])
}

/// The sum of `a[i] * b[i]`, reduced once at the end.
///
/// # Panics
///
/// If the lengths differ.
pub fn inner_product(a: &[Block], b: &[Block]) -> Block {
    assert_eq!(a.len(), b.len(), "an inner product needs equal lengths");
    Backend::detect().run(InnerProduct(a, b))
}

struct InnerProduct<'a>(&'a [Block], &'a [Block]);

impl Kernel for InnerProduct<'_> {
    type Output = Block;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> Block {
        let (a, b) = (self.0.chunks_exact(L::BLOCKS), self.1.chunks_exact(L::BLOCKS));
        let mut sums = [lanes.splat(Block::ZERO); 3];
        if !a.remainder().is_empty() {
            let (a, b) = (lanes.load_partial(a.remainder()), lanes.load_partial(b.remainder()));
            sums = lanes.carryless_mul(a, b);
        }
        for (a, b) in a.zip(b) {
            let product = lanes.carryless_mul(lanes.load(a), lanes.load(b));
            for (sum, part) in sums.iter_mut().zip(product) {
                *sum = lanes.xor(*sum, part);
            }
        }
        let mut parts = [[Block::ZERO; MAX_BLOCKS]; 3];
        for (part, sum) in parts.iter_mut().zip(sums) {
            lanes.store(sum, part);
        }
        let [low, middle, high] =
            parts.map(|part| part.into_iter().fold(0, |sum, block| sum ^ u128::from(block)));
        reduce(low ^ middle << 64, high ^ middle >> 64).into()
    }
}

/// `low + high * x^128`, where x^128 = x^7 + x^2 + x + 1.
#[inline]
fn reduce(low: u128, high: u128) -> u128 {
    let high = high ^ high >> 121 ^ high >> 126 ^ high >> 127;
    low ^ high ^ high << 1 ^ high << 2 ^ high << 7
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TEST_LENGTHS, seeded_blocks};

    fn schoolbook(a: Block, b: Block) -> Block {
        let product = (0..128).rev().fold(0_u128, |sum, bit| {
            let doubled = (sum << 1) ^ ((sum >> 127) * 0x87);
            if b.bit(bit) { doubled ^ u128::from(a) } else { doubled }
        });
        product.into()
    }

    /// Test case 2 of the GCM specification, which numbers its bits from the other end.
    #[test]
    fn multiplies_as_ghash_does() {
        let element = |value: u128| Block::from(value.reverse_bits());
        let key = element(0x66e94bd4_ef8a2c3b_884cfa59_ca342b2e);
        let ciphertext = element(0x0388dace_60b6a392_f328c2b9_71b2fe78);
        assert_eq!(mul(key, ciphertext), element(0x5e2ec746_91706288_2c85b068_5353deb7));
    }

    #[test]
    fn every_backend_agrees_with_schoolbook_multiplication() {
        for backend in Backend::supported() {
            let dense = [Block::ONES];
            assert_eq!(backend.run(InnerProduct(&dense, &dense)), schoolbook(dense[0], dense[0]));
            for length in TEST_LENGTHS {
                let (a, b) = (seeded_blocks(1, length), seeded_blocks(2, length));
                let products = a.iter().zip(&b).map(|(&a, &b)| schoolbook(a, b));
                let expected = products.fold(Block::ZERO, |sum, product| sum ^ product);
                assert_eq!(backend.run(InnerProduct(&a, &b)), expected, "{backend:?}, {length}");
            }
        }
    }
}
