//! The back end on crrl. Its points have private coordinates, so a row holds an encoding.

use crrl::{field::GFb254, gls254::Point};

use super::{Scalar, words};
use crate::curve::{Backend, Row};

pub(super) struct Portable;

impl Backend<Scalar> for Portable {
    fn name(&self) -> &'static str {
        "portable"
    }

    fn map_pairs(&self, uniform: &[u8]) -> Vec<Row> {
        let pairs = uniform.as_chunks().0.as_chunks().0.iter();
        pairs.map(|[first, second]| store(map(first) + map(second))).collect()
    }

    fn add(&self, a: &[Row], b: &[Row], subtract: bool) -> Vec<Row> {
        let pairs = a.iter().map(load).zip(b.iter().map(load));
        pairs.map(|(a, b)| store(if subtract { a - b } else { a + b })).collect()
    }

    fn mul(&self, points: &[Row], scalars: &[Scalar]) -> Vec<Row> {
        points.iter().zip(scalars.iter().cycle()).map(|(row, k)| store(load(row) * k.0)).collect()
    }

    fn mul_base(&self, scalars: &[Scalar]) -> Vec<Row> {
        scalars.iter().map(|scalar| store(Point::mulgen(&scalar.0))).collect()
    }

    fn encode(&self, points: &[Row]) -> Vec<u8> {
        points.iter().flat_map(encoding).collect()
    }

    fn decode(&self, bytes: &[u8]) -> Option<Vec<Row>> {
        let decode = |bytes| (Point::decode(bytes)?.isneutral() == 0).then(|| words(bytes));
        bytes.chunks(32).map(decode).collect()
    }
}

fn store(point: Point) -> Row {
    words(&point.encode())
}

fn load(row: &Row) -> Point {
    element(&encoding(row))
}

fn encoding(row: &Row) -> [u8; 32] {
    std::array::from_fn(|i| row[i / 8].to_le_bytes()[i % 8])
}

/// The element of a valid encoding, in constant time.
fn element(encoding: &[u8; 32]) -> Point {
    let mut point = Point::NEUTRAL;
    point.set_decode(encoding);
    point
}

/// The map of [`super::encoding::map`], which crrl does not export.
fn map(uniform: &[u8; 32]) -> Point {
    let [w0, w1, w2, w3] = words(uniform);
    let c = GFb254::w64le(w0, w1 << 1 >> 1, w2 & !3 | 1, w3 << 1 >> 1);
    let mut m = c + c.square().div_z2();
    for candidate in [c + GFb254::w64le(4, 0, 0, 0), c] {
        m.set_cond(&candidate, candidate.invert().mul_b().trace().wrapping_sub(1));
    }
    let mut w = m.sqrt().qsolve().encode();
    w[0] = w[0] & !1 | w2 as u8 & 1;
    element(&w)
}
