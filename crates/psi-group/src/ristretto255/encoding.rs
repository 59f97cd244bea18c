//! Between bytes and points: RFC 9496, section 4.3, whose variable names this module keeps.
//!
//! Each function works on a whole batch, which lets square roots overlap and inversions be shared.

use super::{
    constants::*,
    edwards::Point,
    field::{Fe, Multiplier},
};
use crate::lanes::{Lanes, MAX_LANES, kernel};

/// Decodes, filling the spare lanes with the identity. `None` if any encoding is invalid.
pub(super) fn decode<M: Multiplier>(encodings: &[[u8; 32]]) -> Option<Vec<Point<M>>> {
    kernel!(M::Lanes, {
        let (zero, one) = (M::Lanes::splat(0), Fe::<M>::constant(ONE));
        let mut invalid = zero;
        let (mut states, mut ratios) = (Vec::new(), Vec::new());
        for encodings in encodings.chunks(M::Lanes::COUNT) {
            let words: [M::Lanes; 4] = read_words(encodings, 0);
            let s = Fe::from_words(words);
            for (canonical, given) in s.to_words().into_iter().zip(words) {
                invalid = invalid | (canonical ^ given);
            }
            invalid = invalid | words[0].is_odd();
            let ss = s.square();
            let (u1, u2) = (one - ss, one + ss);
            let u2_sqr = u2.square();
            let v = -(Fe::constant(D) * u1.square()) - u2_sqr;
            states.push((s, u1, u2, v));
            ratios.push((one, v * u2_sqr));
        }
        let mut points = Vec::with_capacity(states.len());
        for ((s, u1, u2, v), (square, invsqrt)) in states.into_iter().zip(Fe::sqrt_ratios(&ratios))
        {
            let den_x = invsqrt * u2;
            let (x, y) = (((s + s) * den_x).abs(), u1 * invsqrt * den_x * v);
            invalid = invalid | square.equals(zero) | (x * y).is_negative() | y.is_zero();
            points.push(Point::from_affine(x, y));
        }
        (invalid.to_array() == [0; MAX_LANES]).then_some(points)
    })
}

/// Encodes every lane.
pub(super) fn encode<M: Multiplier>(points: &[Point<M>]) -> Vec<u8> {
    kernel!(M::Lanes, {
        let (one, i) = (Fe::<M>::constant(ONE), Fe::constant(SQRT_M1));
        let (mut states, mut ratios) = (Vec::new(), Vec::new());
        for point in points {
            let (x, y) = (point.x * point.t, point.y * point.z);
            let (z, t) = (point.z * point.t, point.x * point.y);
            let (u1, u2) = ((z + y) * (z - y), x * y);
            states.push((x, y, z, t, u1, u2));
            ratios.push((one, u1 * u2.square()));
        }
        let mut bytes = Vec::with_capacity(32 * M::Lanes::COUNT * points.len());
        for ((x, y, z, t, u1, u2), (_, invsqrt)) in states.into_iter().zip(Fe::sqrt_ratios(&ratios))
        {
            let (den1, den2) = (invsqrt * u1, invsqrt * u2);
            let z_inv = den1 * den2 * t;
            let rotate = (t * z_inv).is_negative();
            let (x, y) = (Fe::select(rotate, y * i, x), Fe::select(rotate, x * i, y));
            let den_inv = Fe::select(rotate, den1 * Fe::constant(INVSQRT_A_MINUS_D), den2);
            let y = Fe::select((x * z_inv).is_negative(), -y, y);
            write((den_inv * (z - y)).abs(), &mut bytes);
        }
        bytes
    })
}

/// Encodes twice each point. The square root that encoding needs is known for a double, which
/// leaves one inversion for the batch; callers halve their scalars to make up for the doubling.
pub(super) fn double_and_encode<M: Multiplier>(mut points: Vec<Point<M>>) -> Vec<u8> {
    points.iter_mut().for_each(|point| point.double(1));
    let products: Vec<_> = points.iter().map(|p| (p.x * p.y, p.z * p.t)).collect();
    let mut inverses: Vec<_> = products.iter().map(|&(xy, zt)| xy * zt).collect();
    // Only the identity gives zero here, and then zero is its encoding.
    Fe::invert_all(&mut inverses);
    kernel!(M::Lanes, {
        let i = Fe::<M>::constant(SQRT_M1);
        let mut bytes = Vec::with_capacity(32 * M::Lanes::COUNT * points.len());
        for ((point, (xy, zt)), inverse) in points.iter().zip(products).zip(inverses) {
            let (z_inv, t_inv) = (xy * inverse, zt * inverse);
            let rotate = (xy * z_inv).is_negative();
            let x = Fe::select(rotate, point.y, point.x);
            let y = Fe::select(rotate, -point.x, point.y);
            let t = Fe::select(rotate, point.z * i, point.t);
            let root = Fe::select(rotate, i, Fe::constant(INVSQRT_A_MINUS_D));
            let y = Fe::select((t * x * z_inv).is_negative(), -y, y);
            write(((t - y) * root * (y * t_inv)).abs(), &mut bytes);
        }
        bytes
    })
}

/// The sum of the Elligator maps of the two halves of each string.
pub(super) fn from_uniform<M: Multiplier>(strings: &[[u8; 64]]) -> Vec<Point<M>> {
    let sum = |strings| {
        kernel!(M::Lanes, {
            let halves = [read_words(strings, 0), read_words(strings, 32)];
            let [first, second] = map([Fe::from_words(halves[0]), Fe::from_words(halves[1])]);
            first.add(&second)
        })
    };
    strings.chunks(M::Lanes::COUNT).map(sum).collect()
}

#[inline(always)]
fn map<M: Multiplier>(inputs: [Fe<M>; 2]) -> [Point<M>; 2] {
    let (one, minus_one, d) = (Fe::constant(ONE), Fe::constant(MINUS_ONE), Fe::constant(D));
    let (i, one_minus_d_sq) = (Fe::constant(SQRT_M1), Fe::constant(ONE_MINUS_D_SQ));
    let rs = inputs.map(|t| i * t.square());
    let ratios = rs.map(|r| ((r + one) * one_minus_d_sq, (minus_one - r * d) * (r + d)));
    let mut points = [Point::from_affine(one, one); 2];
    for (half, (square, s)) in Fe::sqrt_ratios(&ratios).into_iter().enumerate() {
        let (t, r, v) = (inputs[half], rs[half], ratios[half].1);
        let s = Fe::select(square, s, -(s * t).abs());
        let c = Fe::select(square, minus_one, r);
        let n = c * (r - one) * Fe::constant(D_MINUS_ONE_SQ) - v;
        let (ss, z) = (s.square(), n * Fe::constant(SQRT_AD_MINUS_ONE));
        points[half] = Point { x: (s + s) * v, y: one - ss, z, t: one + ss };
    }
    points
}

/// The 32 bytes at `offset` of each string, as little-endian words in that string's lane.
#[inline(always)]
pub(super) fn read_words<L: Lanes, const N: usize>(strings: &[[u8; N]], offset: usize) -> [L; 4] {
    let mut rows = [[0; 4]; MAX_LANES];
    for (row, string) in rows.iter_mut().zip(strings) {
        for (word, bytes) in row.iter_mut().zip(string[offset..].as_chunks().0) {
            *word = u64::from_le_bytes(*bytes);
        }
    }
    L::from_rows(&rows)
}

#[inline(always)]
fn write<M: Multiplier>(s: Fe<M>, bytes: &mut Vec<u8>) {
    let rows = M::Lanes::to_rows(&s.to_words());
    for word in rows[..M::Lanes::COUNT].as_flattened() {
        bytes.extend_from_slice(&word.to_le_bytes());
    }
}
