//! Plain integers and the `aes` crate. It is as wide as the widest back end, so kernels are
//! tested at that width on every machine.

use std::array;

use aes::{
    Aes128Enc,
    cipher::{Array, BlockCipherEncrypt, KeyInit},
};

use super::{Kernel, Lanes, MAX_BLOCKS};
use crate::{Aes, Block};

type Vector = [Block; MAX_BLOCKS];

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Portable {
    /// Out of line, so that callers on another back end do not pay for its stack frame.
    #[inline(never)]
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        kernel.run(self)
    }
}

impl Lanes for Portable {
    const BLOCKS: usize = MAX_BLOCKS;
    type Vector = Vector;
    type Schedule<'key> = Aes128Enc;

    #[inline]
    fn xor(self, a: Vector, b: Vector) -> Vector {
        array::from_fn(|i| a[i] ^ b[i])
    }

    #[inline]
    fn and(self, a: Vector, b: Vector) -> Vector {
        array::from_fn(|i| a[i] & b[i])
    }

    #[inline]
    fn add_halves(self, a: Vector, b: Vector) -> Vector {
        array::from_fn(|i| {
            let (a, b) = (halves(a[i]), halves(b[i]));
            join([a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])])
        })
    }

    #[inline]
    fn shift_halves_left(self, a: Vector, bits: u8) -> Vector {
        a.map(|block| join(halves(block).map(|half| half << bits)))
    }

    #[inline]
    fn shift_halves_right(self, a: Vector, bits: u8) -> Vector {
        a.map(|block| join(halves(block).map(|half| half >> bits)))
    }

    #[inline]
    fn spread_low_bit(self, a: Vector) -> Vector {
        a.map(|block| Block::mask(block.bit(0)))
    }

    fn interleave_bytes(self, a: Vector, b: Vector) -> [Vector; 2] {
        [0, 8].map(|start| {
            array::from_fn(|i| {
                let sources = [a[i].as_bytes(), b[i].as_bytes()];
                Block::from(array::from_fn(|byte| sources[byte % 2][start + byte / 2]))
            })
        })
    }

    fn carryless_mul(self, a: Vector, b: Vector) -> [Vector; 3] {
        let products = |a_half: usize, b_half: usize| -> Vector {
            array::from_fn(|i| carryless(halves(a[i])[a_half], halves(b[i])[b_half]).into())
        };
        [products(0, 0), self.xor(products(0, 1), products(1, 0)), products(1, 1)]
    }

    fn schedule(self, key: &Aes) -> Aes128Enc {
        Aes128Enc::new(key.round_keys()[0].as_bytes().into())
    }

    fn encrypt<const N: usize>(self, key: &Aes128Enc, vectors: &mut [Vector; N]) {
        let blocks: &mut [[u8; 16]] = bytemuck::cast_slice_mut(vectors);
        key.encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }

    fn encrypt_pairs<const N: usize>(self, keys: [Vector; N], pairs: &mut [[Vector; 2]; N]) {
        for (keys, [a, b]) in keys.iter().zip(pairs) {
            for (i, key) in keys.iter().enumerate() {
                let mut pair = [a[i], b[i]].map(|block| Array(block.into()));
                Aes128Enc::new(key.as_bytes().into()).encrypt_blocks(&mut pair);
                [a[i], b[i]] = pair.map(|block| block.0.into());
            }
        }
    }
}

#[inline]
fn halves(block: Block) -> [u64; 2] {
    let value = u128::from(block);
    [value as u64, (value >> 64) as u64]
}

#[inline]
fn join([low, high]: [u64; 2]) -> Block {
    (u128::from(high) << 64 | u128::from(low)).into()
}

/// A carry-less product from integer products. Each factor keeps every fifth bit, so at most 13
/// terms meet in a position and their carries stay in the four unused bits above it.
fn carryless(a: u64, b: u64) -> u128 {
    const EVERY_FIFTH: u128 = 0x2108_4210_8421_0842_1084_2108_4210_8421;
    let part = |value: u64, phase: usize| u128::from(value) & EVERY_FIFTH << phase;
    let mut product = 0;
    for i in 0..5 {
        for j in 0..5 {
            product ^= part(a, i).wrapping_mul(part(b, j)) & EVERY_FIFTH << ((i + j) % 5);
        }
    }
    product
}
