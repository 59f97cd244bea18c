//! NEON with the ARMv8 AES and PMULL instructions.
#![allow(unsafe_code)]

use std::arch::{aarch64::*, is_aarch64_feature_detected};

use bytemuck::cast;

use super::{Kernel, Lanes};
use crate::{
    Aes, Block,
    cipher::{ROTATED_LAST_WORD, round_constant},
};

/// Made only by `detect`, which is what makes every intrinsic below safe to call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Armv8(());

impl Armv8 {
    /// The `aes` feature includes PMULL and implies NEON.
    pub(super) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("aes").then_some(Self(()))
    }

    #[inline]
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "aes")]
        fn enabled<K: Kernel>(lanes: Armv8, kernel: K) -> K::Output {
            kernel.run(lanes)
        }
        // SAFETY: `self` proves that the processor has this feature.
        unsafe { enabled(self, kernel) }
    }
}

impl Lanes for Armv8 {
    const BLOCKS: usize = 1;
    type Vector = uint8x16_t;
    type Schedule<'key> = &'key [Block; 11];

    #[inline(always)]
    fn xor(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves that the processor has the instruction.
        unsafe { veorq_u8(a, b) }
    }

    #[inline(always)]
    fn and(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves that the processor has the instruction.
        unsafe { vandq_u8(a, b) }
    }

    #[inline(always)]
    fn add_halves(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves that the processor has the instruction.
        cast(unsafe { vaddq_u64(cast(a), cast(b)) })
    }

    #[inline(always)]
    fn shift_halves_left(self, a: uint8x16_t, bits: u8) -> uint8x16_t {
        // SAFETY: `self` proves that the processor has the instructions.
        cast(unsafe { vshlq_u64(cast(a), vdupq_n_s64(bits.into())) })
    }

    #[inline(always)]
    fn shift_halves_right(self, a: uint8x16_t, bits: u8) -> uint8x16_t {
        // SAFETY: `self` proves that the processor has the instructions.
        cast(unsafe { vshlq_u64(cast(a), vdupq_n_s64(-i64::from(bits))) })
    }

    #[inline(always)]
    fn spread_low_bit(self, a: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { vtstq_u8(vdupq_laneq_u8::<0>(a), vdupq_n_u8(1)) }
    }

    #[inline(always)]
    fn interleave_bytes(self, a: uint8x16_t, b: uint8x16_t) -> [uint8x16_t; 2] {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { [vzip1q_u8(a, b), vzip2q_u8(a, b)] }
    }

    #[inline(always)]
    fn carryless_mul(self, a: uint8x16_t, b: uint8x16_t) -> [uint8x16_t; 3] {
        let [[a_low, a_high], [b_low, b_high]]: [[u64; 2]; 2] = cast([a, b]);
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            let middle = veorq_u8(cast(vmull_p64(a_low, b_high)), cast(vmull_p64(a_high, b_low)));
            [cast(vmull_p64(a_low, b_low)), middle, cast(vmull_p64(a_high, b_high))]
        }
    }

    #[inline(always)]
    fn schedule(self, key: &Aes) -> &[Block; 11] {
        key.round_keys()
    }

    #[inline(always)]
    fn encrypt<const N: usize>(self, keys: &&[Block; 11], vectors: &mut [uint8x16_t; N]) {
        // AESE adds its key before the S-boxes, so the last key is left over.
        let [full @ .., penultimate, last] = *keys;
        for key in full {
            for vector in vectors.iter_mut() {
                // SAFETY: `self` proves that the processor has the instructions.
                *vector = unsafe { vaesmcq_u8(vaeseq_u8(*vector, cast(*key))) };
            }
        }
        for vector in vectors {
            // SAFETY: `self` proves that the processor has the instruction.
            *vector = self.xor(unsafe { vaeseq_u8(*vector, cast(*penultimate)) }, cast(*last));
        }
    }

    #[inline(always)]
    fn encrypt_pairs<const N: usize>(
        self,
        mut keys: [uint8x16_t; N],
        pairs: &mut [[uint8x16_t; 2]; N],
    ) {
        let zero = cast(Block::ZERO);
        for round in 0..10 {
            for (key, [a, b]) in keys.iter_mut().zip(pairs.iter_mut()) {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe {
                    (*a, *b) = (vaeseq_u8(*a, *key), vaeseq_u8(*b, *key));
                    let word = vaeseq_u8(vqtbl1q_u8(*key, cast(ROTATED_LAST_WORD)), zero);
                    let word = veorq_u8(word, cast(round_constant(round)));
                    *key = veorq_u8(*key, vextq_u8::<12>(zero, *key));
                    *key = veorq_u8(veorq_u8(*key, vextq_u8::<8>(zero, *key)), word);
                    (*a, *b) = match round {
                        9 => (veorq_u8(*a, *key), veorq_u8(*b, *key)),
                        _ => (vaesmcq_u8(*a), vaesmcq_u8(*b)),
                    };
                }
            }
        }
    }
}
