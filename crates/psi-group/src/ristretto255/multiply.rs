//! Constant-time scalar multiplication with signed windows.

use std::array;

use curve25519_dalek::{RistrettoPoint, Scalar};

use super::{
    edwards::{Addend, AffineAddend, Point},
    encoding,
    field::Multiplier,
};
use crate::lanes::{
    Lanes, kernel,
    window::{Digit, digit_count},
};

/// One scalar in each lane, as little-endian words.
pub(super) type Scalars<M> = [<M as Multiplier>::Lanes; 4];

const SCALAR_BITS: usize = 253;
/// Wider windows save additions, but lose as much in scanning their tables.
const WIDTH: usize = 4;
const ENTRIES: usize = (1 << (WIDTH - 1)) + 1;
const BASE_WIDTH: usize = 5;
const BASE_ENTRIES: usize = (1 << (BASE_WIDTH - 1)) + 1;

/// The multiples of the generator that one digit chooses from, in one multiplier's limbs.
pub(super) type BaseTable = [AffineAddend<u64>; BASE_ENTRIES];

/// A point times 0, 1, 2 and so on, as far as a digit goes.
pub(super) struct Multiples<M: Multiplier>([Addend<M::Lanes>; ENTRIES]);

impl<M: Multiplier> Multiples<M> {
    pub(super) fn of(point: &Point<M>) -> Self {
        let mut entries = [Point::<M>::identity().extended().addend(); ENTRIES];
        let mut multiple = point.extended();
        entries[1] = multiple.addend();
        for index in 2..ENTRIES {
            multiple = multiple.add(&entries[1], M::Lanes::splat(0)).extended();
            entries[index] = multiple.addend();
        }
        Self(entries)
    }
}

/// In each lane, the sum of the points times their scalars. All terms share the doublings.
pub(super) fn sum_of_products<M: Multiplier>(terms: &[(Multiples<M>, Scalars<M>)]) -> Point<M> {
    kernel!(M::Lanes, {
        let mut sum = Point::identity();
        for index in (0..digit_count(SCALAR_BITS, WIDTH)).rev() {
            for (multiples, scalars) in terms {
                let digit = Digit::of(scalars, index, WIDTH);
                sum = sum.extended().add(&digit.look_up(&multiples.0), digit.negative);
            }
            sum.double(if index > 0 { WIDTH } else { 0 });
        }
        sum
    })
}

/// The generator times the scalars. Each digit has its own table, so nothing is doubled.
pub(super) fn mul_base<M: Multiplier>(tables: &[BaseTable], scalars: &Scalars<M>) -> Point<M> {
    kernel!(M::Lanes, {
        let mut sum = Point::identity();
        for (index, table) in tables.iter().enumerate() {
            let digit = Digit::of(scalars, index, BASE_WIDTH);
            sum = sum.extended().add_affine(&digit.look_up_shared(table), digit.negative);
        }
        sum
    })
}

/// Entry `j` of table `i` is the generator times `j * 2^(i * BASE_WIDTH)`.
pub(super) fn base_tables<M: Multiplier>() -> Vec<BaseTable> {
    let multiple = |j| RistrettoPoint::mul_base(&Scalar::from(j as u64)).compress().0;
    let encodings: [_; BASE_ENTRIES] = array::from_fn(multiple);
    let mut row = encoding::decode::<M>(&encodings).expect("these are encodings");
    let mut points = Vec::new();
    for _ in 0..digit_count(SCALAR_BITS, BASE_WIDTH) {
        points.extend_from_slice(&row);
        row.iter_mut().for_each(|point| point.double(BASE_WIDTH));
    }
    let table = |row: &[AffineAddend<M::Lanes>]| {
        array::from_fn(|j| M::Lanes::to_rows(&row[j / M::Lanes::COUNT])[j % M::Lanes::COUNT])
    };
    Point::affine_addends(&points).chunks(row.len()).map(table).collect()
}
