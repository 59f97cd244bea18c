//! Two lanes on NEON.

#![allow(unsafe_code)]

use std::{
    arch::{aarch64::*, asm},
    ops::{Add, BitAnd, BitOr, BitXor, Sub},
};

use psi_cpu::Level;

use super::{Fma, Lanes, MAX_LANES, Mul32, OnFma, operators};

/// Runs `code` on NEON lanes, if `PSI_BACKEND` allows them.
pub(crate) fn with_fma<C: OnFma>(code: C) -> Option<C::Output> {
    psi_cpu::allows(Level::Simd128).then(|| code.run::<Neon<false>>())
}

/// Code that uses this type with `PMULL` runs after that instruction was detected.
#[derive(Clone, Copy)]
pub(super) struct Neon<const PMULL: bool>(pub(super) uint64x2_t);

operators!(Neon<false>: Add add vaddq_u64, Sub sub vsubq_u64);
operators!(Neon<false>: BitAnd bitand vandq_u64, BitOr bitor vorrq_u64, BitXor bitxor veorq_u64);
operators!(Neon<true>: Add add vaddq_u64, Sub sub vsubq_u64);
operators!(Neon<true>: BitAnd bitand vandq_u64, BitOr bitor vorrq_u64, BitXor bitxor veorq_u64);

impl<const PMULL: bool> Lanes for Neon<PMULL>
where
    Self: Add<Output = Self> + Sub<Output = Self>,
    Self: BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>,
{
    const COUNT: usize = 2;
    const NAME: &'static str = if PMULL { "pmull" } else { "neon" };

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        fn neon_kernel<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[inline(never)]
        #[target_feature(enable = "neon,aes")]
        fn pmull_kernel<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: PMULL was detected.
        if PMULL { unsafe { pmull_kernel(body) } } else { neon_kernel(body) }
    }

    #[inline(always)]
    fn splat(value: u64) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vdupq_n_u64(value) })
    }

    #[inline(always)]
    fn from_array(values: [u64; MAX_LANES]) -> Self {
        // SAFETY: every AArch64 processor has NEON, and the array is as long as the vector.
        Self(unsafe { vld1q_u64(values.as_ptr()) })
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        let mut values = [0; MAX_LANES];
        // SAFETY: every AArch64 processor has NEON, and the array is as long as the vector.
        unsafe { vst1q_u64(values.as_mut_ptr(), self.0) };
        values
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vshlq_u64(self.0, vdupq_n_s64(bits.into())) })
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vshlq_u64(self.0, vdupq_n_s64(-i64::from(bits))) })
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vceqq_u64(self.0, other.0) })
    }
}

impl Mul32 for Neon<false> {
    #[inline(always)]
    fn mul32(self, other: Self) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vmull_u32(vmovn_u64(self.0), vmovn_u64(other.0)) })
    }
}

impl Fma for Neon<false> {
    #[inline(always)]
    fn float_add(self, other: Self) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vreinterpretq_u64_f64(vaddq_f64(self.floats(), other.floats())) })
    }

    #[inline(always)]
    fn float_sub(self, other: Self) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vreinterpretq_u64_f64(vsubq_f64(self.floats(), other.floats())) })
    }

    #[inline(always)]
    fn float_madd(self, a: Self, b: Self) -> Self {
        // SAFETY: every AArch64 processor has NEON.
        Self(unsafe { vreinterpretq_u64_f64(vfmaq_f64(self.floats(), a.floats(), b.floats())) })
    }

    #[inline(always)]
    fn pin(mut self) -> Self {
        // SAFETY: there is no instruction.
        unsafe { asm!("/* {:v} */", inout(vreg) self.0, options(nomem, nostack, preserves_flags)) };
        self
    }
}

impl Neon<false> {
    #[inline(always)]
    fn floats(self) -> float64x2_t {
        // SAFETY: every AArch64 processor has NEON.
        unsafe { vreinterpretq_f64_u64(self.0) }
    }
}
