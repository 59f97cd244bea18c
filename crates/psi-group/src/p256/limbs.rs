//! Montgomery products modulo `p = 2^256 - 2^224 + 2^192 + 2^96 - 1`, for each kind of multiplier.
//!
//! The low limb of `p` is all ones. So the multiple of `p` that clears a column is the column's own
//! low bits `q`, and adding it means dropping them and adding `q (p + 1)` to higher columns.

use crate::lanes::{Lanes, Madd52, Mul32, unroll};

/// Lanes that multiply numbers of `N` limbs and divide by `R = 2^(N * BITS)`, modulo `p`.
///
/// Factors and results are below `2p`, and their limbs below `2^BITS`.
pub(super) trait Limbs<const N: usize>: Lanes {
    const BITS: u32;
    /// `R^2` modulo `p`.
    const R_SQUARED: [u64; 4];

    fn multiply(a: &[Self; N], b: &[Self; N]) -> [Self; N];

    fn square(a: &[Self; N]) -> [Self; N];
}

impl<L: Madd52> Limbs<5> for L {
    const BITS: u32 = 52;
    const R_SQUARED: [u64; 4] =
        [0x300, 0xffff_fbff_ffff_ff00, 0xffff_ffff_ffff_feff, 0x0000_04ff_ffff_fdff];

    #[inline(always)]
    fn multiply(a: &[L; 5], b: &[L; 5]) -> [L; 5] {
        // Separate sums of low and high halves make shorter chains of dependent instructions.
        let (mut low, mut high) = ([L::splat(0); 10], [L::splat(0); 10]);
        unroll!(i in [0, 1, 2, 3, 4] {
            unroll!(j in [0, 1, 2, 3, 4] {
                low[i + j] = low[i + j].madd52lo(a[i], b[j]);
                high[i + j + 1] = high[i + j + 1].madd52hi(a[i], b[j]);
            });
        });
        unroll!(k in [1, 2, 3, 4, 5, 6, 7, 8, 9] { low[k] = low[k] + high[k] });
        reduce52(low)
    }

    #[inline(always)]
    fn square(a: &[L; 5]) -> [L; 5] {
        let mut columns = [L::splat(0); 10];
        unroll!(i in [0, 1, 2, 3] {
            unroll!(j in [1, 2, 3, 4] {
                if i < j {
                    add_product52(&mut columns, i + j, a[i], a[j]);
                }
            });
        });
        unroll!(k in [1, 2, 3, 4, 5, 6, 7, 8] { columns[k] = columns[k] + columns[k] });
        unroll!(i in [0, 1, 2, 3, 4] { add_product52(&mut columns, 2 * i, a[i], a[i]) });
        reduce52(columns)
    }
}

impl<L: Mul32> Limbs<9> for L {
    const BITS: u32 = 29;
    const R_SQUARED: [u64; 4] =
        [0xc00, 0xffff_efff_ffff_fc00, 0xffff_ffff_ffff_fbff, 0x0000_13ff_ffff_f7ff];

    #[inline(always)]
    fn multiply(a: &[L; 9], b: &[L; 9]) -> [L; 9] {
        let mut columns = [L::splat(0); 18];
        unroll!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
            unroll!(j in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
                columns[i + j] = columns[i + j].madd32(a[i], b[j]);
            });
            clear_column29(&mut columns, i);
        });
        upper_half(columns, 29)
    }

    #[inline(always)]
    fn square(a: &[L; 9]) -> [L; 9] {
        let mut columns = [L::splat(0); 18];
        unroll!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
            let twice = a[i] + a[i];
            columns[2 * i] = columns[2 * i].madd32(a[i], a[i]);
            unroll!(j in [1, 2, 3, 4, 5, 6, 7, 8] {
                if i < j {
                    columns[i + j] = columns[i + j].madd32(twice, a[j]);
                }
            });
            clear_column29(&mut columns, i);
        });
        upper_half(columns, 29)
    }
}

/// Moves each limb's excess over `bits` bits into the next.
#[inline(always)]
pub(super) fn carry<L: Lanes, const N: usize>(mut limbs: [L; N], bits: u32) -> [L; N] {
    for i in 1..N {
        limbs[i] = limbs[i] + limbs[i - 1].shr(bits);
        limbs[i - 1] = limbs[i - 1].low(bits);
    }
    limbs
}

#[inline(always)]
fn add_product52<L: Madd52>(columns: &mut [L; 10], k: usize, a: L, b: L) {
    columns[k] = columns[k].madd52lo(a, b);
    columns[k + 1] = columns[k + 1].madd52hi(a, b);
}

#[inline(always)]
fn reduce52<L: Madd52>(mut columns: [L; 10]) -> [L; 5] {
    unroll!(k in [0, 1, 2, 3, 4] {
        let q = columns[k].low(52);
        columns[k + 1] = columns[k + 1] + columns[k].shr(52);
        add_product52(&mut columns, k + 1, q, L::splat(1 << 44));
        add_product52(&mut columns, k + 3, q, L::splat(1 << 36));
        add_product52(&mut columns, k + 4, q, L::splat((1 << 48) - (1 << 16)));
    });
    upper_half(columns, 52)
}

#[inline(always)]
fn clear_column29<L: Mul32>(columns: &mut [L; 18], k: usize) {
    let q = columns[k].low(29);
    columns[k + 1] = columns[k + 1] + columns[k].shr(29);
    columns[k + 3] = columns[k + 3] + q.shl(9);
    columns[k + 6] = columns[k + 6] + q.shl(18);
    columns[k + 7] = columns[k + 7].madd32(q, L::splat((1 << 29) - (1 << 21)));
    columns[k + 8] = columns[k + 8].madd32(q, L::splat((1 << 24) - 1));
}

#[inline(always)]
fn upper_half<L: Lanes, const N: usize, const WIDE: usize>(
    columns: [L; WIDE],
    bits: u32,
) -> [L; N] {
    carry(*columns.last_chunk().expect("twice as many columns as limbs"), bits)
}
