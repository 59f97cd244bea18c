//! Between field elements and the group: encoding, decoding and the map that hashing uses.
//!
//! An element encodes as `w = sqrt(s / x)`. With `d = w^2 + w + a`, a field element `w` is an
//! encoding exactly if `b / d^2` has trace zero.

use super::{field::Fe, point::Affine};
use crate::lanes::{carryless::Carryless, kernel};

/// The canonical `w` of each element; zero for the identity.
pub(super) fn encode<L: Carryless>(points: &[Affine<L>]) -> Vec<[L; 4]> {
    let inverses = Fe::inverses(points.iter().map(|point| point.x).collect());
    let pairs = points.iter().zip(inverses);
    pairs
        .map(|(point, inverse)| kernel!(L, (point.s * inverse).sqrt().canonical().words()))
        .collect()
}

/// The element of each `w`, with the mask of the lanes that encode none. Zero is among those.
pub(super) fn decode<L: Carryless>(encodings: &[Fe<L>]) -> Vec<(Affine<L>, L)> {
    let d: Vec<_> = encodings.iter().map(|&w| kernel!(L, w.square() + w + Fe::a())).collect();
    let decode = |((&w, &d), inverse): ((&Fe<L>, &Fe<L>), Fe<L>)| {
        kernel!(L, {
            let e = inverse.square().times_b();
            (element(w, d, e), e.trace())
        })
    };
    encodings.iter().zip(&d).zip(Fe::inverses(d.clone())).map(decode).collect()
}

/// Maps each 256 uniform bits to an element, as crrl does inside `hash_to_curve`.
///
/// The bits give a `c` such that `c`, `c + z^2` and `c + c^2 / z^2` all have trace one. The three
/// inverses sum to zero, so for one such `m` the trace of `b / m` is zero; the first is `d^2`.
pub(super) fn map<L: Carryless>(uniform: &[[L; 4]]) -> Vec<Affine<L>> {
    let candidates = |&[w0, w1, w2, w3]: &[L; 4]| {
        kernel!(L, {
            let c = Fe::from_words([w0, w1.low(63), w2 & L::splat(!3) | L::splat(1), w3.low(63)]);
            [c, c + Fe::small(4)]
        })
    };
    let candidates: Vec<_> = uniform.iter().map(candidates).collect();
    let inverses = Fe::inverses(candidates.as_flattened().to_vec());
    let map = |i: usize| {
        kernel!(L, {
            let c = candidates[i][0];
            let mut m = c + c.square().over_z_squared();
            let mut inverse = inverses[2 * i] + inverses[2 * i + 1];
            for k in [1, 0] {
                let unfit = inverses[2 * i + k].times_b().trace();
                m = Fe::select(unfit, m, candidates[i][k]);
                inverse = Fe::select(unfit, inverse, inverses[2 * i + k]);
            }
            let d = m.sqrt();
            let mut w = d.solve_quadratic();
            // The bit that `c` dropped chooses between `w` and `w + 1`.
            w.0.low = w.0.low ^ w.0.trace() ^ uniform[i][2].low(1);
            element(w, d, inverse.times_b())
        })
    };
    (0..uniform.len()).map(map).collect()
}

/// The element that `w` encodes, given `d` and `e = b / d^2`.
#[inline(always)]
fn element<L: Carryless>(w: Fe<L>, d: Fe<L>, e: Fe<L>) -> Affine<L> {
    // Of the two points with this `w`, the one in the coset of `N` has an `x` of trace zero.
    let x = d * e.solve_quadratic();
    let x = Fe::select(x.trace(), x + d, x);
    Affine { x, s: x * w.square() }
}
