//! AES-NI and VAES. The three widths differ only in the names of their intrinsics.
#![allow(unsafe_code)]

use std::{arch::x86_64::*, hint::black_box};

use super::{Kernel, Lanes};
use crate::{
    Aes, Block,
    cipher::{ROTATED_LAST_WORD, round_constant},
};

pub(super) struct RoundKeys<'a> {
    first: &'a Block,
    middle: &'a [Block],
    last: &'a Block,
}

impl<'a> RoundKeys<'a> {
    /// Hides the number of rounds, so that they stay a loop. Once they are unrolled, the compiler
    /// saves registers by running the vectors one after another, at half the speed.
    #[inline(always)]
    fn new(key: &'a Aes) -> Self {
        let [first, middle @ .., last] = key.round_keys();
        Self { first, middle: black_box(middle.as_slice()), last }
    }
}

macro_rules! lanes {
    (
        $name:ident, $vector:ty, $blocks:literal, [$($feature:tt),+],
        $broadcast:path, $xor:ident, $and:ident, $add:ident, $left:ident, $right:ident,
        $left32:ident, $sign32:ident, $shuffle32:ident, $unpack_low:ident, $unpack_high:ident,
        $shuffle8:ident, $left_bytes:ident, $clmul:ident, $round:ident, $last_round:ident
    ) => {
        /// Made only by `detect`, which is what makes every intrinsic below safe to call.
        #[derive(Clone, Copy, Debug)]
        pub(super) struct $name(());

        impl $name {
            pub(super) fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }

            #[inline]
            pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
                $(#[target_feature(enable = $feature)])+
                fn enabled<K: Kernel>(lanes: $name, kernel: K) -> K::Output {
                    kernel.run(lanes)
                }
                // SAFETY: `self` proves that the processor has these features.
                unsafe { enabled(self, kernel) }
            }
        }

        impl Lanes for $name {
            const BLOCKS: usize = $blocks;
            type Vector = $vector;
            type Schedule<'key> = RoundKeys<'key>;

            #[inline(always)]
            fn splat(self, block: Block) -> $vector {
                // SAFETY: `self` proves that the processor has the instruction.
                unsafe { $broadcast(bytemuck::cast(block)) }
            }

            #[inline(always)]
            fn xor(self, a: $vector, b: $vector) -> $vector {
                // SAFETY: `self` proves that the processor has the instruction.
                unsafe { $xor(a, b) }
            }

            #[inline(always)]
            fn and(self, a: $vector, b: $vector) -> $vector {
                // SAFETY: `self` proves that the processor has the instruction.
                unsafe { $and(a, b) }
            }

            #[inline(always)]
            fn add_halves(self, a: $vector, b: $vector) -> $vector {
                // SAFETY: `self` proves that the processor has the instruction.
                unsafe { $add(a, b) }
            }

            #[inline(always)]
            fn shift_halves_left(self, a: $vector, bits: u8) -> $vector {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe { $left(a, _mm_cvtsi32_si128(bits.into())) }
            }

            #[inline(always)]
            fn shift_halves_right(self, a: $vector, bits: u8) -> $vector {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe { $right(a, _mm_cvtsi32_si128(bits.into())) }
            }

            #[inline(always)]
            fn spread_low_bit(self, a: $vector) -> $vector {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe { $shuffle32::<0>($sign32::<31>($left32::<31>(a))) }
            }

            #[inline(always)]
            fn interleave_bytes(self, a: $vector, b: $vector) -> [$vector; 2] {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe { [$unpack_low(a, b), $unpack_high(a, b)] }
            }

            #[inline(always)]
            fn carryless_mul(self, a: $vector, b: $vector) -> [$vector; 3] {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe {
                    let middle = $xor($clmul::<0x01>(a, b), $clmul::<0x10>(a, b));
                    [$clmul::<0x00>(a, b), middle, $clmul::<0x11>(a, b)]
                }
            }

            #[inline(always)]
            fn schedule(self, key: &Aes) -> RoundKeys<'_> {
                RoundKeys::new(key)
            }

            #[inline(always)]
            fn encrypt<const N: usize>(self, keys: &RoundKeys<'_>, vectors: &mut [$vector; N]) {
                let RoundKeys { first, middle, last } = *keys;
                for vector in vectors.iter_mut() {
                    *vector = self.xor(*vector, self.splat(*first));
                }
                for key in middle {
                    for vector in vectors.iter_mut() {
                        // SAFETY: `self` proves that the processor has the instruction.
                        *vector = unsafe { $round(*vector, self.splat(*key)) };
                    }
                }
                for vector in vectors {
                    // SAFETY: `self` proves that the processor has the instruction.
                    *vector = unsafe { $last_round(*vector, self.splat(*last)) };
                }
            }

            #[inline(always)]
            fn encrypt_pairs<const N: usize>(
                self,
                mut keys: [$vector; N],
                pairs: &mut [[$vector; 2]; N],
            ) {
                for (key, [a, b]) in keys.iter().zip(pairs.iter_mut()) {
                    (*a, *b) = (self.xor(*a, *key), self.xor(*b, *key));
                }
                for round in 0..10 {
                    for (key, [a, b]) in keys.iter_mut().zip(pairs.iter_mut()) {
                        // SAFETY: `self` proves that the processor has the instructions.
                        unsafe {
                            let word = $shuffle8(*key, self.splat(ROTATED_LAST_WORD.into()));
                            let word = $last_round(word, self.splat(round_constant(round)));
                            *key = $xor(*key, $left_bytes::<4>(*key));
                            *key = $xor($xor(*key, $left_bytes::<8>(*key)), word);
                            (*a, *b) = match round {
                                9 => ($last_round(*a, *key), $last_round(*b, *key)),
                                _ => ($round(*a, *key), $round(*b, *key)),
                            };
                        }
                    }
                }
            }
        }
    };
}

lanes! {
    Vaes512, __m512i, 4, ["avx512f", "avx512bw", "avx512vl", "vaes", "vpclmulqdq"],
    _mm512_broadcast_i32x4, _mm512_xor_si512, _mm512_and_si512, _mm512_add_epi64,
    _mm512_sll_epi64, _mm512_srl_epi64, _mm512_slli_epi32, _mm512_srai_epi32,
    _mm512_shuffle_epi32, _mm512_unpacklo_epi8, _mm512_unpackhi_epi8,
    _mm512_shuffle_epi8, _mm512_bslli_epi128,
    _mm512_clmulepi64_epi128, _mm512_aesenc_epi128, _mm512_aesenclast_epi128
}

lanes! {
    Vaes256, __m256i, 2, ["avx2", "vaes", "vpclmulqdq"],
    _mm256_broadcastsi128_si256, _mm256_xor_si256, _mm256_and_si256, _mm256_add_epi64,
    _mm256_sll_epi64, _mm256_srl_epi64, _mm256_slli_epi32, _mm256_srai_epi32,
    _mm256_shuffle_epi32, _mm256_unpacklo_epi8, _mm256_unpackhi_epi8,
    _mm256_shuffle_epi8, _mm256_bslli_epi128,
    _mm256_clmulepi64_epi128, _mm256_aesenc_epi128, _mm256_aesenclast_epi128
}

lanes! {
    AesNi, __m128i, 1, ["aes", "pclmulqdq", "ssse3"],
    _mm_castps_si128, _mm_xor_si128, _mm_and_si128, _mm_add_epi64,
    _mm_sll_epi64, _mm_srl_epi64, _mm_slli_epi32, _mm_srai_epi32,
    _mm_shuffle_epi32, _mm_unpacklo_epi8, _mm_unpackhi_epi8,
    _mm_shuffle_epi8, _mm_bslli_si128,
    _mm_clmulepi64_si128, _mm_aesenc_si128, _mm_aesenclast_si128
}
