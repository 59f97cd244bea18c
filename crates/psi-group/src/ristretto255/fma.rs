//! Field multiplication on floating-point lanes, for processors without a 52-bit multiplier.
//!
//! Two fused multiply-adds give both halves of a 102-bit product exactly (Emmart, Zheng and Weems,
//! *Faster Modular Exponentiation Using Double Precision Floating Point Arithmetic on the GPU*).
//! The first adds the product to [`HIGH`], which rounds it to a multiple of 2^51; the second
//! recovers what was rounded off. Each result has a fixed exponent, so its bits are the half plus
//! a constant, and columns are summed as integers. That is 25 products where a 32-bit multiplier
//! has 100, and half as many limbs to carry, add and keep in registers.
//!
//! Carried limbs are `f64` integers from -2^50 to 2^50 + 2^17. Wide limbs are signed integers.

use std::marker::PhantomData;

use super::field::{Limbs, Multiplier, P};
use crate::lanes::{Fma, unroll};

#[derive(Clone, Copy)]
pub(super) struct FmaMultiplier<L>(PhantomData<L>);

/// Within 2^102 of this, floats are the multiples of 2^51.
const HIGH: f64 = (3u128 << 102) as f64;
/// Within 2^51 of this, floats are the integers.
const LOW: f64 = (3u64 << 51) as f64;
/// Up to 2^52 above this, floats are the integers.
const UNSIGNED: f64 = (1u64 << 52) as f64;

impl<L: Fma> Multiplier for FmaMultiplier<L> {
    type Lanes = L;

    const BIAS: [u64; 5] = [0; 5];

    /// Each limb is raised by 2^50 for the carries and lowered after them, which centres it.
    #[inline(always)]
    fn carry(mut wide: Limbs<Self>) -> Limbs<Self> {
        unroll!(i in [0, 1, 2, 3, 4] {
            wide[i] = wide[i] + L::splat((P[i] << 10) + (1 << 50));
        });
        let mut limbs = wide;
        unroll!(i in [0, 1, 2, 3, 4] {
            let carry = wide[(i + 4) % 5].shr(51);
            let carry = if i == 0 { carry.mul32(L::splat(19)) } else { carry };
            let raised = (wide[i].low(51) | float(UNSIGNED)) + carry;
            limbs[i] = raised.float_sub(float(UNSIGNED + (1u64 << 50) as f64)).pin();
        });
        limbs
    }

    #[inline(always)]
    fn widen(mut limbs: Limbs<Self>) -> Limbs<Self> {
        unroll!(i in [0, 1, 2, 3, 4] {
            limbs[i] = limbs[i].float_add(float(LOW)) - float(LOW);
        });
        limbs
    }

    #[inline(always)]
    fn negate_where(mask: L, mut limbs: Limbs<Self>) -> Limbs<Self> {
        unroll!(i in [0, 1, 2, 3, 4] {
            limbs[i] = limbs[i] ^ mask.shl(63);
        });
        limbs
    }

    #[inline(always)]
    fn mul(a: &Limbs<Self>, b: &Limbs<Self>) -> Limbs<Self> {
        let mut columns = Columns::new();
        unroll!(k in [4, 5, 0, 6, 1, 7, 2, 8, 3] {
            let (first, last) = (k.saturating_sub(4), k.min(4));
            unroll!(step in [0, 2, 4] {
                let i = first + step;
                if i < last {
                    columns.add_two(k, [a[i], b[k - i]], [a[i + 1], b[k - i - 1]]);
                } else if i == last {
                    columns.add_one(k, [a[i], b[k - i]]);
                }
            });
            if k < 4 {
                columns.fold(k);
            }
        });
        columns.fold(4);
        columns.finish()
    }

    /// Products of two different limbs occur twice, so one of their factors is doubled.
    #[inline(always)]
    fn square(&[a0, a1, a2, a3, a4]: &Limbs<Self>) -> Limbs<Self> {
        let (d0, d1) = (a0.float_add(a0), a1.float_add(a1));
        let (d3, d4) = (a3.float_add(a3), a4.float_add(a4));
        let mut columns = Columns::new();
        columns.add_one(4, [d0, a4]);
        columns.add_two(4, [d1, a3], [a2, a2]);
        columns.add_one(5, [d1, a4]);
        columns.add_one(5, [d3, a2]);
        columns.add_one(0, [a0, a0]);
        columns.fold(0);
        columns.add_two(6, [d4, a2], [a3, a3]);
        columns.add_one(1, [d0, a1]);
        columns.fold(1);
        columns.add_one(7, [d3, a4]);
        columns.add_two(2, [d0, a2], [a1, a1]);
        columns.fold(2);
        columns.add_one(8, [a4, a4]);
        columns.add_one(3, [d0, a3]);
        columns.add_one(3, [d1, a2]);
        columns.fold(3);
        columns.fold(4);
        columns.finish()
    }
}

/// The ten columns of a product. They are filled in an order that folds each upper one early,
/// which frees its register.
struct Columns<L> {
    sums: [L; 10],
    /// What the exponent bits have added to each sum; known at compile time.
    offsets: [u64; 10],
}

impl<L: Fma> Columns<L> {
    #[inline(always)]
    fn new() -> Self {
        Self { sums: [L::splat(0); 10], offsets: [0; 10] }
    }

    /// Adds a product below 2^102 in magnitude to columns `k` and `k + 1`.
    #[inline(always)]
    fn add_one(&mut self, k: usize, factors: [L; 2]) {
        let (low, high) = split(factors);
        self.add_half(k, low, LOW);
        self.add_half(k + 1, high, HIGH);
    }

    /// Adds two products whose magnitudes sum to less than 2^102, in one instruction fewer.
    #[inline(always)]
    fn add_two(&mut self, k: usize, factors: [L; 2], [c, d]: [L; 2]) {
        let (low, first) = split(factors);
        let high = first.float_madd(c, d);
        self.add_half(k, low.float_add(first.float_sub(high).float_madd(c, d)), LOW);
        self.add_half(k + 1, high, HIGH);
    }

    #[inline(always)]
    fn add_half(&mut self, k: usize, half: L, origin: f64) {
        self.sums[k] = (self.sums[k] + half).pin();
        self.offsets[k] = self.offsets[k].wrapping_add(origin.to_bits());
    }

    /// Folds the finished column `k + 5` onto column `k`, because `2^255 = 19`.
    #[inline(always)]
    fn fold(&mut self, k: usize) {
        let above = self.sums[k + 5];
        let thrice = (above + above + above).pin();
        self.sums[k] = (self.sums[k] + above.shl(4) + thrice).pin();
        self.offsets[k] = self.offsets[k].wrapping_add(self.offsets[k + 5].wrapping_mul(19));
    }

    #[inline(always)]
    fn finish(self) -> [L; 5] {
        let mut limbs = [L::splat(0); 5];
        unroll!(k in [0, 1, 2, 3, 4] {
            limbs[k] = self.sums[k] - L::splat(self.offsets[k]);
        });
        limbs
    }
}

/// The halves of a product, as offsets from [`LOW`] and [`HIGH`]. The low one is at most 2^50.
#[inline(always)]
fn split<L: Fma>([a, b]: [L; 2]) -> (L, L) {
    // Pinning makes the instruction overwrite a copy of the constant, not a copy of a factor.
    let high = float::<L>(HIGH).pin().float_madd(a, b);
    (float::<L>(HIGH + LOW).float_sub(high).float_madd(a, b), high)
}

#[inline(always)]
fn float<L: Fma>(value: f64) -> L {
    L::splat(value.to_bits())
}
