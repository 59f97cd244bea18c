//! The one instruction that the scan needs beyond [`psi_block::lanes`].
#![allow(unsafe_code)]

use crate::row::LINE_LEN;

/// Starts loading `lines` cache lines from `start`, which need not be a valid address.
#[inline(always)]
pub(crate) fn prefetch(start: *const u8, lines: usize) {
    for line in 0..lines {
        prefetch_line(start.wrapping_add(line * LINE_LEN));
    }
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 processor has PRFM, which never faults and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
