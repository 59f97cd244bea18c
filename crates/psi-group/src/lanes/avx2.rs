//! Four lanes on AVX2 with FMA.

#![allow(unsafe_code)]

use std::arch::{asm, x86_64::*};

use psi_cpu::Level;

use super::{Fma, Lanes, MAX_LANES, Mul32, OnFma, OnMul32, operators};

/// Runs `code` on AVX2 lanes, if the processor has them and `PSI_BACKEND` allows them.
pub(crate) fn with_mul32<C: OnMul32>(code: C) -> Option<C::Output> {
    available().then(|| code.run::<Avx2>())
}

/// Likewise.
pub(crate) fn with_fma<C: OnFma>(code: C) -> Option<C::Output> {
    available().then(|| code.run::<Avx2>())
}

fn available() -> bool {
    psi_cpu::allows(Level::Avx2)
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
}

/// Only the functions above name this type, so code that uses it runs after AVX2 and FMA were
/// detected.
#[derive(Clone, Copy)]
struct Avx2(__m256i);

operators!(Avx2: Add add _mm256_add_epi64, Sub sub _mm256_sub_epi64);
operators!(Avx2: BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256);
operators!(Avx2: BitXor bitxor _mm256_xor_si256);

impl Lanes for Avx2 {
    const COUNT: usize = 4;
    const NAME: &'static str = "avx2";

    #[inline(never)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        fn avx2_kernel<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: AVX2 and FMA were detected.
        unsafe { avx2_kernel(body) }
    }

    #[inline(always)]
    fn splat(value: u64) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_set1_epi64x(value as i64) })
    }

    #[inline(always)]
    fn from_array(values: [u64; MAX_LANES]) -> Self {
        // SAFETY: AVX2 was detected, and the array is at least as long as the vector.
        Self(unsafe { _mm256_loadu_si256(values.as_ptr().cast()) })
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        let mut values = [0; MAX_LANES];
        // SAFETY: AVX2 was detected, and the array is at least as long as the vector.
        unsafe { _mm256_storeu_si256(values.as_mut_ptr().cast(), self.0) };
        values
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_sllv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_srlv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_cmpeq_epi64(self.0, other.0) })
    }
}

impl Mul32 for Avx2 {
    #[inline(always)]
    fn mul32(self, other: Self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_mul_epu32(self.0, other.0) })
    }
}

impl Fma for Avx2 {
    #[inline(always)]
    fn float_add(self, other: Self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_castpd_si256(_mm256_add_pd(self.floats(), other.floats())) })
    }

    #[inline(always)]
    fn float_sub(self, other: Self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_castpd_si256(_mm256_sub_pd(self.floats(), other.floats())) })
    }

    #[inline(always)]
    fn float_madd(self, a: Self, b: Self) -> Self {
        // SAFETY: AVX2 and FMA were detected.
        Self(unsafe { _mm256_castpd_si256(_mm256_fmadd_pd(a.floats(), b.floats(), self.floats())) })
    }

    #[inline(always)]
    fn pin(self) -> Self {
        #[inline]
        #[target_feature(enable = "avx2")]
        fn pin(mut value: __m256i) -> __m256i {
            // SAFETY: there is no instruction.
            unsafe {
                asm!("/* {} */", inout(ymm_reg) value, options(nomem, nostack, preserves_flags));
            }
            value
        }
        // SAFETY: AVX2 was detected.
        Self(unsafe { pin(self.0) })
    }
}

impl Avx2 {
    #[inline(always)]
    fn floats(self) -> __m256d {
        // SAFETY: AVX2 was detected.
        unsafe { _mm256_castsi256_pd(self.0) }
    }
}
