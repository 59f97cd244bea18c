//! Eight lanes on AVX-512 with IFMA.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use psi_cpu::Level;

use super::{Lanes, MAX_LANES, Madd52, OnMadd52, operators};

/// Runs `code` on IFMA lanes, if the processor has them and `PSI_BACKEND` allows them.
pub(crate) fn with_madd52<C: OnMadd52>(code: C) -> Option<C::Output> {
    let detected = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512ifma");
    (psi_cpu::allows(Level::Avx512) && detected).then(|| code.run::<Ifma>())
}

/// Only [`with_madd52`] names this type, so code that uses it runs after AVX-512 F, DQ and IFMA
/// were detected.
#[derive(Clone, Copy)]
struct Ifma(__m512i);

operators!(Ifma: Add add _mm512_add_epi64, Sub sub _mm512_sub_epi64);
operators!(Ifma: BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512);
operators!(Ifma: BitXor bitxor _mm512_xor_si512);

impl Lanes for Ifma {
    const COUNT: usize = 8;
    const NAME: &'static str = "avx512-ifma";

    #[inline(never)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512dq,avx512ifma")]
        fn ifma_kernel<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: AVX-512 F, DQ and IFMA were detected.
        unsafe { ifma_kernel(body) }
    }

    #[inline(always)]
    fn splat(value: u64) -> Self {
        // SAFETY: AVX-512 F was detected.
        Self(unsafe { _mm512_set1_epi64(value as i64) })
    }

    #[inline(always)]
    fn from_array(values: [u64; MAX_LANES]) -> Self {
        // SAFETY: AVX-512 F was detected, and the array is at least as long as the vector.
        Self(unsafe { _mm512_loadu_si512(values.as_ptr().cast()) })
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        let mut values = [0; MAX_LANES];
        // SAFETY: AVX-512 F was detected, and the array is at least as long as the vector.
        unsafe { _mm512_storeu_si512(values.as_mut_ptr().cast(), self.0) };
        values
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        // SAFETY: AVX-512 F was detected.
        Self(unsafe { _mm512_sllv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        // SAFETY: AVX-512 F was detected.
        Self(unsafe { _mm512_srlv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        // SAFETY: AVX-512 F and DQ were detected.
        Self(unsafe { _mm512_movm_epi64(_mm512_cmpeq_epi64_mask(self.0, other.0)) })
    }
}

impl Madd52 for Ifma {
    #[inline(always)]
    fn madd52lo(self, a: Self, b: Self) -> Self {
        // SAFETY: AVX-512 IFMA was detected.
        Self(unsafe { _mm512_madd52lo_epu64(self.0, a.0, b.0) })
    }

    #[inline(always)]
    fn madd52hi(self, a: Self, b: Self) -> Self {
        // SAFETY: AVX-512 IFMA was detected.
        Self(unsafe { _mm512_madd52hi_epu64(self.0, a.0, b.0) })
    }

    #[inline(always)]
    fn times(self, factor: u64) -> Self {
        // SAFETY: AVX-512 DQ was detected.
        Self(unsafe { _mm512_mullo_epi64(self.0, Self::splat(factor).0) })
    }
}
