//! Field multiplication on a 52-bit multiplier.
//!
//! The multiplier splits a product at bit 52, one past the limb boundary. So high halves count
//! double in the next column: they are summed first, doubled, and the low halves added on top.
//! Columns 5 to 9 then fold onto 0 to 4, because `2^255 = 19`.
//!
//! Limbs are unsigned. Carried ones are below 2^51 + 2^17, negated ones below 2^52, and those of a
//! product below 2^60.

use std::marker::PhantomData;

use super::field::{Multiplier, P};
use crate::lanes::{Madd52, unroll};

#[derive(Clone, Copy)]
pub(super) struct Madd52Multiplier<L>(PhantomData<L>);

impl<L: Madd52> Multiplier for Madd52Multiplier<L> {
    type Lanes = L;

    const BIAS: [u64; 5] = [P[0] << 10, P[1] << 10, P[2] << 10, P[3] << 10, P[4] << 10];

    /// All five carries at once.
    #[inline(always)]
    fn carry([l0, l1, l2, l3, l4]: [L; 5]) -> [L; 5] {
        [
            l0.low(51).madd52lo(l4.shr(51), L::splat(19)),
            l1.low(51) + l0.shr(51),
            l2.low(51) + l1.shr(51),
            l3.low(51) + l2.shr(51),
            l4.low(51) + l3.shr(51),
        ]
    }

    #[inline(always)]
    fn widen(limbs: [L; 5]) -> [L; 5] {
        limbs
    }

    #[inline(always)]
    fn negate_where(mask: L, mut limbs: [L; 5]) -> [L; 5] {
        unroll!(i in [0, 1, 2, 3, 4] {
            limbs[i] = mask.select(L::splat(2 * P[i]) - limbs[i], limbs[i]);
        });
        limbs
    }

    #[inline(always)]
    fn mul(a: &[L; 5], b: &[L; 5]) -> [L; 5] {
        let mut columns = [L::splat(0); 10];
        unroll!(i in [0, 1, 2, 3, 4] {
            unroll!(j in [0, 1, 2, 3, 4] {
                columns[i + j + 1] = columns[i + j + 1].madd52hi(a[i], b[j]);
            });
        });
        double(&mut columns);
        unroll!(i in [0, 1, 2, 3, 4] {
            unroll!(j in [0, 1, 2, 3, 4] {
                columns[i + j] = columns[i + j].madd52lo(a[i], b[j]);
            });
        });
        fold(&columns)
    }

    /// Products of two different limbs occur twice, so the halves have weights 4, 2 and 1.
    #[inline(always)]
    fn square(a: &[L; 5]) -> [L; 5] {
        let mut columns = [L::splat(0); 10];
        unroll!(i in [0, 1, 2, 3] {
            unroll!(j in [1, 2, 3, 4] {
                if i < j {
                    columns[i + j + 1] = columns[i + j + 1].madd52hi(a[i], a[j]);
                }
            });
        });
        double(&mut columns);
        unroll!(i in [0, 1, 2, 3, 4] {
            columns[2 * i + 1] = columns[2 * i + 1].madd52hi(a[i], a[i]);
            unroll!(j in [1, 2, 3, 4] {
                if i < j {
                    columns[i + j] = columns[i + j].madd52lo(a[i], a[j]);
                }
            });
        });
        double(&mut columns);
        unroll!(i in [0, 1, 2, 3, 4] {
            columns[2 * i] = columns[2 * i].madd52lo(a[i], a[i]);
        });
        fold(&columns)
    }
}

#[inline(always)]
fn double<L: Madd52>(columns: &mut [L; 10]) {
    unroll!(k in [1, 2, 3, 4, 5, 6, 7, 8, 9] {
        columns[k] = columns[k] + columns[k];
    });
}

#[inline(always)]
fn fold<L: Madd52>(columns: &[L; 10]) -> [L; 5] {
    let mut limbs = [L::splat(0); 5];
    unroll!(k in [0, 1, 2, 3, 4] {
        limbs[k] = columns[k] + columns[k + 5].times(19);
    });
    limbs
}
