//! The back end on the p256 crate.

use p256::{
    AffinePoint, NistP256, ProjectivePoint, Scalar,
    elliptic_curve::{
        BatchNormalize,
        array::Array,
        consts::U48,
        group::{Group, GroupEncoding},
        ops::Reduce,
    },
    hash2curve::MapToCurve,
};

use super::row;
use crate::curve::{Backend, Row};

pub(super) struct Portable;

impl Backend<Scalar> for Portable {
    fn name(&self) -> &'static str {
        "portable"
    }

    fn map_pairs(&self, uniform: &[u8]) -> Vec<Row> {
        let map =
            |bytes: [u8; 48]| NistP256::map_to_curve(Reduce::reduce(&Array::<u8, U48>(bytes)));
        store(uniform.as_chunks().0.as_chunks().0.iter().map(|&[a, b]| map(a) + map(b)))
    }

    fn add(&self, a: &[Row], b: &[Row], subtract: bool) -> Vec<Row> {
        store(load(a).zip(load(b)).map(|(a, b)| if subtract { a - b } else { a + b }))
    }

    fn mul(&self, points: &[Row], scalars: &[Scalar]) -> Vec<Row> {
        store(load(points).zip(scalars.iter().cycle()).map(|(point, scalar)| point * scalar))
    }

    fn mul_base(&self, scalars: &[Scalar]) -> Vec<Row> {
        store(scalars.iter().map(ProjectivePoint::mul_by_generator))
    }

    fn encode(&self, points: &[Row]) -> Vec<u8> {
        points.iter().flat_map(|row| row::to_point(row).to_bytes()).collect()
    }

    fn decode(&self, bytes: &[u8]) -> Option<Vec<Row>> {
        // The library would also read the identity, and the tag of its compact form.
        let decode = |bytes: &[u8; 33]| match bytes[0] {
            2 | 3 => AffinePoint::from_bytes(&Array(*bytes)).map(|p| row::from_point(&p)).into(),
            _ => None,
        };
        bytes.as_chunks().0.iter().map(decode).collect()
    }
}

fn load(rows: &[Row]) -> impl Iterator<Item = ProjectivePoint> {
    rows.iter().map(|row| row::to_point(row).into())
}

fn store(points: impl Iterator<Item = ProjectivePoint>) -> Vec<Row> {
    let points: Vec<_> = points.collect();
    ProjectivePoint::batch_normalize(&points[..]).iter().map(row::from_point).collect()
}
