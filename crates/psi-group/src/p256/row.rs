//! A point at rest: the little-endian words of `x`, then of `y`, and all zero for the identity.

use std::array;

use p256::{AffinePoint, FieldBytes, elliptic_curve::point::AffineCoordinates};
use subtle::ConstantTimeEq;

use crate::curve::Row;

pub(super) fn from_point(point: &AffinePoint) -> Row {
    let coordinates = [words(&point.x()), words(&point.y())];
    array::from_fn(|i| coordinates[i / 4][i % 4])
}

pub(super) fn to_point(row: &Row) -> AffinePoint {
    let [x, y] = [&row[..4], &row[4..]].map(|words| FieldBytes::from(bytes(words)));
    AffinePoint::from_coordinates(&x, &y).unwrap_or(AffinePoint::IDENTITY)
}

/// The compressed form of SEC 1, or zeros for the identity.
pub(super) fn compress(row: &Row) -> [u8; 33] {
    let finite = (row[4] | row[5] | row[6] | row[7]).ct_ne(&0).unwrap_u8();
    let mut compressed = [(finite << 1) | (row[4] as u8 & 1); 33];
    compressed[1..].copy_from_slice(&bytes(&row[..4]));
    compressed
}

/// The little-endian words of a big-endian integer of up to four whole words.
pub(super) fn words(bytes: &[u8]) -> [u64; 4] {
    let mut words = bytes.as_chunks().0.iter().rev();
    array::from_fn(|_| words.next().map_or(0, |word| u64::from_be_bytes(*word)))
}

fn bytes(words: &[u64]) -> [u8; 32] {
    array::from_fn(|i| words[3 - i / 8].to_be_bytes()[i % 8])
}
