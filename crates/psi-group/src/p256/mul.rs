//! Multiplication by scalars, in signed windows of five bits.
//!
//! The addition in the loops is wrong for two equal points other than the identity. Each loop says
//! why no scalar `k` below the order `n` leads to them.

use std::array;

use super::{
    field::Fe,
    limbs::Limbs,
    point::{Affine, Jacobian},
};
use crate::{
    curve::Field,
    lanes::{
        kernel,
        window::{Digit, digit_count},
    },
};

/// The bits of a digit. The arguments below hold for this width, and not for every other.
pub(super) const WIDTH: usize = 5;
/// The digits of a scalar.
pub(super) const WINDOWS: usize = digit_count(256, WIDTH);
const LARGEST: usize = 1 << (WIDTH - 1);

/// The limbs of `x`, then those of `y`, of a point's multiples from 0 to 16.
pub(super) type Table<T, const N: usize> = [[[T; N]; LARGEST + 1]; 2];

/// The product of a point and a scalar, from the point's table.
///
/// A step adds `d P` to `m P`, where `|d| <= 16` and 32 divides `m`. Before the last step `m` is far
/// below `n`, so the two are equal only if `m = d = 0`. In the last `m + d = k`, so they are equal
/// also if `k = n + 2d`, with `d` negative. But `k = d` and `n = 17` modulo 32, so `d` would be 15.
pub(super) fn multiply<L: Limbs<N>, const N: usize>(
    table: &Table<L, N>,
    scalar: &[L; 4],
) -> Jacobian<L, N> {
    let (mut sum, one) = (kernel!(L, Jacobian::identity()), Fe::one());
    for window in (0..WINDOWS).rev() {
        let term = kernel!(L, {
            let digit = Digit::of(scalar, window, WIDTH);
            let entry = Affine { x: Fe(digit.look_up(&table[0])), y: Fe(digit.look_up(&table[1])) };
            entry.negate_if(digit.negative)
        });
        sum.add_distinct(&term, &one);
        if window > 0 {
            (0..WIDTH).for_each(|_| sum.double());
        }
    }
    sum
}

/// The product of a fixed point and a scalar, from the tables of its multiples by `32^i`.
///
/// A step adds `d 32^i P` to `m P`, where `|m| < 32^i`; so with `d` not zero, the two can be equal
/// only modulo `n`, in the last step. There `d` is 1 or 2, and `k` would be `d (2^256 - n)`, whose
/// last digit is zero.
pub(super) fn multiply_fixed<L: Limbs<N>, const N: usize>(
    tables: &[Table<u64, N>],
    scalar: &[L; 4],
) -> Jacobian<L, N> {
    let (mut sum, one) = (kernel!(L, Jacobian::identity()), Fe::one());
    for (window, [x, y]) in tables.iter().enumerate() {
        let term = kernel!(L, {
            let digit = Digit::of(scalar, window, WIDTH);
            let entry = Affine { x: Fe(digit.look_up_shared(x)), y: Fe(digit.look_up_shared(y)) };
            entry.negate_if(digit.negative)
        });
        sum.add_distinct(&term, &one);
    }
    sum
}

/// The table of each point.
pub(super) fn tables<L: Limbs<N>, const N: usize>(
    points: &[Affine<L, N>],
) -> impl Iterator<Item = Table<L, N>> + use<L, N> {
    // Adding the largest multiples so far to all of them doubles the table with one inversion.
    let count = points.len();
    let mut multiples = Vec::with_capacity(LARGEST * count);
    multiples.extend_from_slice(points);
    while multiples.len() < LARGEST * count {
        multiples.extend(Affine::add_each(&multiples, &multiples[multiples.len() - count..]));
    }
    let identity = kernel!(L, Affine::identity());
    (0..count).map(move |i| {
        let entry = |k: usize| if k == 0 { &identity } else { &multiples[(k - 1) * count + i] };
        [array::from_fn(|k| entry(k).x.0), array::from_fn(|k| entry(k).y.0)]
    })
}
