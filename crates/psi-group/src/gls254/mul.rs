//! Multiplication by scalars, with one addition for three bits of both halves of a scalar.
//!
//! The endomorphism `ζ` has `ζ^2 = -1`. A scalar times `1 + ζ` splits into two odd halves of 128
//! bits, so the scalar is the sum of `8^k (i + jζ) / (1 + ζ)` over 43 pairs of odd digits between
//! -7 and 7. Negation and `ζ` turn any pair into a positive one, which leaves a table of 16 points.
//! The two-dimensional window is that of Aardal and Aranha (IACR ePrint 2022/748).

use std::hint::black_box;

use crrl::gls254::{Point, Scalar as Residue};

use super::{
    Scalar,
    field::Fe,
    point::{Affine, Extended},
};
use crate::{
    curve::Row,
    lanes::{carryless::Carryless, kernel, window::Digit},
};

/// The pairs of digits in a scalar.
pub(super) const WINDOWS: usize = 43;
/// The points in a table. Entry `4p + q` is for the digits `2p + 1` and `2q + 1`.
pub(super) const ENTRIES: usize = 16;
const DIGITS_IN_WORD: usize = 21;

/// Three words for each half of a scalar, in which the three bits `m` stand for the digit `2m - 7`.
pub(super) fn recode(scalar: &Scalar) -> [u64; 6] {
    let (abs0, sign0, abs1, sign1) =
        Point::split_mu(&((scalar.0 - Residue::ONE) * (Residue::MU + Residue::ONE)).half());
    // The odd half `2c + 1` has the digits of `c + 2^128`.
    let [[a, b, c], [d, e, f]] = [(abs0, sign0), (abs1, sign1)].map(|(abs, sign)| {
        let sign = i128::from(sign as i32);
        let c = (abs as i128 ^ sign) - sign;
        [c as u64, (c >> 63) as u64, ((c >> 126) + 4) as u64]
    });
    [a, b, c, d, e, f]
}

/// The product of a point and a recoded scalar, from the point's table.
pub(super) fn multiply<L: Carryless>(table: &[[L; 8]; ENTRIES], scalar: &[L; 6]) -> Extended<L> {
    kernel!(L, {
        let pair = Pair::of(scalar, WINDOWS - 1);
        let mut sum = pair.orient(pair.digit.look_up(table)).extend();
        for window in (0..WINDOWS - 1).rev() {
            let pair = Pair::of(scalar, window);
            sum.times_eight_add(&pair.orient(pair.digit.look_up(table)));
        }
        sum
    })
}

/// The product of a fixed point and a recoded scalar, from the tables of its multiples by `8^k`.
pub(super) fn multiply_fixed<L: Carryless>(
    tables: &[[Row; ENTRIES]],
    scalar: &[L; 6],
) -> Extended<L> {
    let mut sum = kernel!(L, Affine::identity().extend());
    for (window, table) in tables.iter().enumerate() {
        sum.add(&kernel!(L, {
            let pair = Pair::of(scalar, window);
            pair.orient(pair.digit.look_up_shared(table))
        }));
    }
    sum
}

/// The table of each point.
///
/// Entry `4p + q` is `P + p (1 - ζ) P + q (1 + ζ) P`, and takes one chord on the curve. The entries
/// lie in the coset of `N` and the steps in the subgroup of odd order, so no chord is vertical or a
/// tangent unless `P` is the identity.
pub(super) fn tables<L: Carryless>(
    points: &[Affine<L>],
) -> impl Iterator<Item = [[L; 8]; ENTRIES]> {
    // Entry 0 of every point, then entry 1, and so on.
    let count = points.len();
    let mut entries = Vec::with_capacity(ENTRIES * count);
    entries.extend(points.iter().map(|p| kernel!(L, OnCurve::new(*p))));
    let mut steps: Vec<_> = points.iter().map(|p| kernel!(L, OnCurve::new(p.zeta()))).collect();
    OnCurve::add_chords(&mut steps, &entries);
    for entry in 1..4 {
        entries.extend_from_within((entry - 1) * count..);
        OnCurve::add_chords(&mut entries[entry * count..], &steps);
    }
    steps.iter_mut().for_each(|step| *step = kernel!(L, step.minus_zeta()));
    for entry in [4, 8, 12] {
        entries.extend_from_within((entry - 4) * count..);
        OnCurve::add_chords(&mut entries[entry * count..], &steps);
    }
    points.iter().enumerate().map(move |(i, point)| {
        kernel!(L, {
            let is_identity = point.x.is_zero();
            let mut table = [[L::splat(0); 8]; ENTRIES];
            for (index, words) in table.iter_mut().enumerate() {
                let entry = entries[index * count + i].element();
                *words = Affine::select(is_identity, Affine::identity(), entry).words();
            }
            table
        })
    })
}

/// A pair of digits in each lane: the entry of a table, and the unit to multiply it by.
struct Pair<L> {
    digit: Digit<L>,
    turned: L,
}

impl<L: Carryless> Pair<L> {
    #[inline(always)]
    fn of(scalar: &[L; 6], window: usize) -> Self {
        let (word, shift) = (window / DIGITS_IN_WORD, (window % DIGITS_IN_WORD * 3) as u32);
        let (i, j) = (scalar[word].shr(shift), scalar[word + 3].shr(shift));
        let ones = L::splat(u64::MAX);
        let (i_negative, j_negative) = (i.shr(2).is_odd() ^ ones, j.shr(2).is_odd() ^ ones);
        let (p, q) = ((i ^ i_negative).low(2), (j ^ j_negative).low(2));
        let turned = i_negative ^ j_negative;
        let magnitude = turned.select(q.shl(2) | p, p.shl(2) | q);
        // A compiler that saw one scalar in every lane could turn masks back into branches.
        black_box(Self { digit: Digit { magnitude, negative: j_negative }, turned })
    }

    #[inline(always)]
    fn orient(&self, entry: [L; 8]) -> Affine<L> {
        let entry = Affine::from_words(entry);
        Affine::select(self.turned, entry.zeta(), entry).negate_if(self.digit.negative)
    }
}

/// Any finite point of the curve, whether or not it stands for an element.
#[derive(Clone, Copy)]
struct OnCurve<L> {
    x: Fe<L>,
    y: Fe<L>,
}

impl<L: Carryless> OnCurve<L> {
    #[inline(always)]
    fn new(Affine { x, s }: Affine<L>) -> Self {
        Self { x, y: s + s_minus_y(x) }
    }

    #[inline(always)]
    fn element(&self) -> Affine<L> {
        Affine { x: self.x, s: self.y + s_minus_y(self.x) }
    }

    #[inline(always)]
    fn minus_zeta(&self) -> Self {
        let x = self.x.conjugate();
        Self { x, y: self.y.conjugate() + x.times_u_squared() }
    }

    /// Adds `steps[i]`, repeated as needed, to `points[i]`; the two must differ in `x`.
    fn add_chords(points: &mut [Self], steps: &[Self]) {
        let runs = points.iter().zip(steps.iter().cycle()).map(|(p, q)| kernel!(L, p.x + q.x));
        let inverses = Fe::inverses(runs.collect());
        for ((p, q), inverse) in points.iter_mut().zip(steps.iter().cycle()).zip(&inverses) {
            kernel!(L, {
                let slope = (p.y + q.y) * *inverse;
                let x = slope.square() + slope + Fe::a() + p.x + q.x;
                *p = Self { x, y: slope * (p.x + x) + x + p.y };
            });
        }
    }
}

#[inline(always)]
fn s_minus_y<L: Carryless>(x: Fe<L>) -> Fe<L> {
    x.square() + x.times_u() + Fe::b()
}
