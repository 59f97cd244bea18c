//! Lanes of binary polynomials, on VPCLMULQDQ, PCLMULQDQ and PMULL.
//!
//! Each 128-bit multiplier serves two neighbouring lanes. A product is twice as wide as a lane, so
//! a vector holds the products of either its even or its odd lanes.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(test)]
mod software;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
pub(crate) use arm::with_each;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::with_each;

use super::Lanes;

/// Lanes with a carry-less multiplier.
pub(crate) trait Carryless: Lanes {
    /// The products of the even lanes, and those of the odd lanes.
    fn clmul(self, other: Self) -> [Self; 2];

    /// From 128-bit values of the even and of the odd lanes, every lane's low and high word.
    fn words(wide: [Self; 2]) -> [Self; 2];

    /// The low and high word of `self` at the even bits and `odd` at the odd bits.
    #[inline(always)]
    fn interleave(self, odd: Self) -> [Self; 2] {
        let (even, odd) = (self.clmul(self), odd.clmul(odd));
        Self::words([even[0] ^ odd[0].shl(1), even[1] ^ odd[1].shl(1)])
    }
}

/// Code that [`with_each`] runs, once for each lane type that this process may use, widest first.
pub(crate) trait OnCarryless {
    fn run<L: Carryless>(&mut self);
}

/// This architecture has no such lanes.
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
pub(crate) fn with_each(_: &mut impl OnCarryless) {}
