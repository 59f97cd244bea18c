//! Carry-less lanes in 128, 256 and 512 bits.

#![allow(unsafe_code)]

use std::{arch::x86_64::*, mem::transmute_copy};

use psi_cpu::Level;

use super::{Carryless, OnCarryless};
use crate::lanes::{Lanes, MAX_LANES, operators};

/// Runs `code` on the lanes that the processor has and `PSI_BACKEND` allows, widest first.
pub(crate) fn with_each(code: &mut impl OnCarryless) {
    if psi_cpu::allows(Level::Avx512) && Zmm::detected() {
        code.run::<Zmm>();
    }
    if psi_cpu::allows(Level::Avx2) && Ymm::detected() {
        code.run::<Ymm>();
    }
    if psi_cpu::allows(Level::Simd128) && Xmm::detected() {
        code.run::<Xmm>();
    }
}

/// Defines a lane type. Only [`with_each`] names it, so its code runs after its features were
/// detected; and each intrinsic given here needs no more than those features.
macro_rules! lanes {
    (
        $lanes:ident($vector:ty), $name:literal, features [$($feature:tt),*],
        $add:ident $sub:ident $and:ident $or:ident $xor:ident $splat:ident $shl:ident $shr:ident
        $clmul:ident $unpack_low:ident $unpack_high:ident, $equals:expr, $($overrides:item)*
    ) => {
        #[derive(Clone, Copy)]
        struct $lanes($vector);

        impl $lanes {
            fn detected() -> bool {
                $(is_x86_feature_detected!($feature))&&*
            }
        }

        operators!($lanes: Add add $add, Sub sub $sub);
        operators!($lanes: BitAnd bitand $and, BitOr bitor $or, BitXor bitxor $xor);

        impl Lanes for $lanes {
            const COUNT: usize = size_of::<$vector>() / 8;
            const NAME: &'static str = $name;

            #[inline(always)]
            fn enter<R>(body: impl FnOnce() -> R) -> R {
                #[inline(never)]
                $(#[target_feature(enable = $feature)])*
                fn carryless_kernel<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: the features were detected.
                unsafe { carryless_kernel(body) }
            }

            #[inline(always)]
            fn splat(value: u64) -> Self {
                // SAFETY: the features were detected.
                Self(unsafe { $splat(value as i64) })
            }

            #[inline(always)]
            fn from_array(values: [u64; MAX_LANES]) -> Self {
                // SAFETY: the array is at least as long as the vector, and any bits are a vector.
                Self(unsafe { transmute_copy(&values) })
            }

            #[inline(always)]
            fn to_array(self) -> [u64; MAX_LANES] {
                let mut values = [0; MAX_LANES];
                // SAFETY: the array is at least as long as the vector.
                unsafe { values.as_mut_ptr().cast::<$vector>().write_unaligned(self.0) };
                values
            }

            #[inline(always)]
            fn shl(self, bits: u32) -> Self {
                // SAFETY: the features were detected.
                Self(unsafe { $shl(self.0, _mm_cvtsi32_si128(bits as i32)) })
            }

            #[inline(always)]
            fn shr(self, bits: u32) -> Self {
                // SAFETY: the features were detected.
                Self(unsafe { $shr(self.0, _mm_cvtsi32_si128(bits as i32)) })
            }

            #[inline(always)]
            fn equals(self, other: Self) -> Self {
                // SAFETY: the features were detected.
                Self(unsafe { $equals(self.0, other.0) })
            }
        }

        impl Carryless for $lanes {
            #[inline(always)]
            fn clmul(self, other: Self) -> [Self; 2] {
                let (a, b) = (self.0, other.0);
                // SAFETY: the features were detected.
                unsafe { [Self($clmul::<0x00>(a, b)), Self($clmul::<0x11>(a, b))] }
            }

            #[inline(always)]
            fn words([even, odd]: [Self; 2]) -> [Self; 2] {
                // SAFETY: the features were detected.
                unsafe { [Self($unpack_low(even.0, odd.0)), Self($unpack_high(even.0, odd.0))] }
            }

            $($overrides)*
        }
    };
}

lanes! {
    Xmm(__m128i), "pclmul", features ["sse4.1", "pclmulqdq"],
    _mm_add_epi64 _mm_sub_epi64 _mm_and_si128 _mm_or_si128 _mm_xor_si128
    _mm_set1_epi64x _mm_sll_epi64 _mm_srl_epi64
    _mm_clmulepi64_si128 _mm_unpacklo_epi64 _mm_unpackhi_epi64, _mm_cmpeq_epi64,
}

lanes! {
    Ymm(__m256i), "avx2-vpclmul", features ["avx2", "vpclmulqdq"],
    _mm256_add_epi64 _mm256_sub_epi64 _mm256_and_si256 _mm256_or_si256 _mm256_xor_si256
    _mm256_set1_epi64x _mm256_sll_epi64 _mm256_srl_epi64
    _mm256_clmulepi64_epi128 _mm256_unpacklo_epi64 _mm256_unpackhi_epi64, _mm256_cmpeq_epi64,

    /// Spreads nibbles by byte shuffles, which leaves the multiplier to the products.
    #[inline(always)]
    fn interleave(self, odd: Self) -> [Self; 2] {
        let (low, high) = (0x1514_1110_0504_0100, 0x5554_5150_4544_4140);
        let to_even = Self::from_array([low, high, low, high, 0, 0, 0, 0]);
        let to_odd = to_even.shl(1);
        let (even, odd) = (self.low_halves_first(), odd.low_halves_first());
        let low = to_even.by_nibble(even) | to_odd.by_nibble(odd);
        let high = to_even.by_nibble(even.shr(4)) | to_odd.by_nibble(odd.shr(4));
        // SAFETY: AVX2 was detected.
        unsafe {
            [Self(_mm256_unpacklo_epi8(low.0, high.0)), Self(_mm256_unpackhi_epi8(low.0, high.0))]
        }
    }
}

lanes! {
    Zmm(__m512i), "avx512-vpclmul", features ["avx512f", "avx512dq", "vpclmulqdq"],
    _mm512_add_epi64 _mm512_sub_epi64 _mm512_and_si512 _mm512_or_si512 _mm512_xor_si512
    _mm512_set1_epi64 _mm512_sll_epi64 _mm512_srl_epi64
    _mm512_clmulepi64_epi128 _mm512_unpacklo_epi64 _mm512_unpackhi_epi64, equal_lanes,
}

impl Ymm {
    /// For each pair of lanes, their low halves and then their high halves.
    #[inline(always)]
    fn low_halves_first(self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_shuffle_epi32::<0b11_01_10_00>(self.0) })
    }

    /// The bytes of this table at the low nibbles of the bytes of `indices`.
    #[inline(always)]
    fn by_nibble(self, indices: Self) -> Self {
        let nibbles = indices & Self::splat(0x0f0f_0f0f_0f0f_0f0f);
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_shuffle_epi8(self.0, nibbles.0) })
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn equal_lanes(a: __m512i, b: __m512i) -> __m512i {
    _mm512_movm_epi64(_mm512_cmpeq_epi64_mask(a, b))
}
