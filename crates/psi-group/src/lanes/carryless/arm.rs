//! Carry-less lanes on NEON with PMULL.

#![allow(unsafe_code)]

use std::arch::{aarch64::*, is_aarch64_feature_detected};

use psi_cpu::Level;

use super::{Carryless, OnCarryless};
use crate::lanes::{Lanes, MAX_LANES, operators};

/// Runs `code` on PMULL lanes, if the processor has them and `PSI_BACKEND` allows them.
pub(crate) fn with_each(code: &mut impl OnCarryless) {
    // Rust's `aes` feature covers both AES and PMULL, and implies NEON.
    if psi_cpu::allows(Level::Simd128) && is_aarch64_feature_detected!("aes") {
        code.run::<Pmull>();
    }
}

/// Only [`with_each`] names this type, so code that uses it runs after PMULL was detected.
#[derive(Clone, Copy)]
struct Pmull(uint64x2_t);

operators!(Pmull: Add add vaddq_u64, Sub sub vsubq_u64);
operators!(Pmull: BitAnd bitand vandq_u64, BitOr bitor vorrq_u64, BitXor bitxor veorq_u64);

impl Lanes for Pmull {
    const COUNT: usize = 2;
    const NAME: &'static str = "pmull";

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "neon,aes")]
        fn pmull_kernel<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: NEON and PMULL were detected.
        unsafe { pmull_kernel(body) }
    }

    #[inline(always)]
    fn splat(value: u64) -> Self {
        // SAFETY: NEON was detected.
        Self(unsafe { vdupq_n_u64(value) })
    }

    #[inline(always)]
    fn from_array(values: [u64; MAX_LANES]) -> Self {
        // SAFETY: NEON was detected, and the array is at least as long as the vector.
        Self(unsafe { vld1q_u64(values.as_ptr()) })
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        let mut values = [0; MAX_LANES];
        // SAFETY: NEON was detected, and the array is at least as long as the vector.
        unsafe { vst1q_u64(values.as_mut_ptr(), self.0) };
        values
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        // SAFETY: NEON was detected.
        Self(unsafe { vshlq_u64(self.0, vdupq_n_s64(bits.into())) })
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        // SAFETY: NEON was detected.
        Self(unsafe { vshlq_u64(self.0, vdupq_n_s64(-i64::from(bits))) })
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        // SAFETY: NEON was detected.
        Self(unsafe { vceqq_u64(self.0, other.0) })
    }
}

impl Carryless for Pmull {
    #[inline(always)]
    fn clmul(self, other: Self) -> [Self; 2] {
        // SAFETY: NEON and PMULL were detected.
        unsafe {
            let even = vmull_p64(vgetq_lane_u64::<0>(self.0), vgetq_lane_u64::<0>(other.0));
            let odd = vmull_high_p64(vreinterpretq_p64_u64(self.0), vreinterpretq_p64_u64(other.0));
            [Self(vreinterpretq_u64_p128(even)), Self(vreinterpretq_u64_p128(odd))]
        }
    }

    #[inline(always)]
    fn words([even, odd]: [Self; 2]) -> [Self; 2] {
        // SAFETY: NEON was detected.
        unsafe { [Self(vzip1q_u64(even.0, odd.0)), Self(vzip2q_u64(even.0, odd.0))] }
    }
}
