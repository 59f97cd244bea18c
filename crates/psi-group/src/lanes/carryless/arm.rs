//! Carry-less lanes on NEON with PMULL.

#![allow(unsafe_code)]

use std::arch::{aarch64::*, is_aarch64_feature_detected};

use psi_cpu::Level;

use super::{Carryless, OnCarryless};
use crate::lanes::neon::Neon;

/// Runs `code` on PMULL lanes, if the processor has them and `PSI_BACKEND` allows them.
pub(crate) fn with_each(code: &mut impl OnCarryless) {
    // Rust's `aes` feature covers both AES and PMULL, and implies NEON.
    if psi_cpu::allows(Level::Simd128) && is_aarch64_feature_detected!("aes") {
        code.run::<Pmull>();
    }
}

/// Only [`with_each`] hands this type out, so code that uses it runs after PMULL was detected.
type Pmull = Neon<true>;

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
