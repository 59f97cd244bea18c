//! The back end on integer lanes.

use std::{array, iter, marker::PhantomData, sync::OnceLock};

use p256::{AffinePoint, Scalar};

use super::{
    field::{Fe, MODULUS},
    lift,
    limbs::Limbs,
    mul::{self, Table, WIDTH, WINDOWS},
    point::{Affine, Jacobian},
    row,
};
use crate::{
    curve::{Backend, Row, from_lanes, recode_each, to_lanes},
    lanes::kernel,
};

pub(super) struct Vector<L, const N: usize> {
    generator_tables: OnceLock<Vec<Table<u64, N>>>,
    lanes: PhantomData<L>,
}

impl<L: Limbs<N>, const N: usize> Vector<L, N> {
    pub(super) fn boxed() -> Box<dyn Backend<Scalar>> {
        Box::new(Self { generator_tables: OnceLock::new(), lanes: PhantomData })
    }

    /// The table of the generator times the weight of each window.
    fn tabulate_generator(&self) -> Vec<Table<u64, N>> {
        let powers =
            iter::successors(Some(Scalar::ONE), |k| Some(k * &Scalar::from(1u32 << WIDTH)));
        let generator = [row::from_point(&AffinePoint::GENERATOR); WINDOWS];
        let bases = self.mul(&generator, &powers.take(WINDOWS).collect::<Vec<_>>());
        let tables: Vec<_> = mul::tables(&Self::load(&bases)).collect();
        let table = |window: usize| {
            let limb = |limb: L| kernel!(L, limb.to_array())[window % L::COUNT];
            tables[window / L::COUNT].map(|column| column.map(|limbs| limbs.map(limb)))
        };
        (0..WINDOWS).map(table).collect()
    }

    fn load(rows: &[Row]) -> Vec<Affine<L, N>> {
        let point = |words: [L; 8]| {
            let [x, y] = array::from_fn(|i| Fe::from_words(&words.as_chunks().0[i]));
            Affine { x, y }
        };
        to_lanes(rows).map(point).collect()
    }

    fn store(points: &[Affine<L, N>], count: usize) -> Vec<Row> {
        let words = points.iter().map(|point| [point.x.to_words(), point.y.to_words()]);
        from_lanes(words.map(|words| array::from_fn(|i| words[i / 4][i % 4])), count)
    }
}

impl<L: Limbs<N>, const N: usize> Backend<Scalar> for Vector<L, N> {
    fn name(&self) -> &'static str {
        L::NAME
    }

    fn map_pairs(&self, uniform: &[u8]) -> Vec<Row> {
        let pairs = uniform.as_chunks::<96>().0;
        let [first_high, first_low, second_high, second_low] = [0, 24, 48, 72].map(|start| {
            let rows: Vec<_> = pairs.iter().map(|pair| row::words(&pair[start..][..24])).collect();
            to_lanes(&rows).map(|words| Fe::<L, N>::from_words(&words)).collect::<Vec<_>>()
        });
        let weight = Fe::constant([0, 0, 0, 1]);
        let parts = first_high.iter().zip(&first_low).chain(second_high.iter().zip(&second_low));
        let points =
            lift::map(&parts.map(|(&high, low)| (high * weight).plus(low)).collect::<Vec<_>>());
        let (first, second) = points.split_at(points.len() / 2);
        Self::store(&Affine::add_each(first, second), pairs.len())
    }

    fn add(&self, a: &[Row], b: &[Row], subtract: bool) -> Vec<Row> {
        let mask = kernel!(L, L::splat(u64::from(subtract).wrapping_neg()));
        let signed: Vec<_> = Self::load(b).iter().map(|b| b.negate_if(mask)).collect();
        Self::store(&Affine::add_each(&Self::load(a), &signed), a.len())
    }

    fn mul(&self, points: &[Row], scalars: &[Scalar]) -> Vec<Row> {
        let scalars = recode_each(scalars, points.len(), |k| row::words(&k.to_bytes()));
        let pairs = mul::tables(&Self::load(points)).zip(to_lanes(&scalars));
        let products: Vec<_> = pairs.map(|(table, k)| mul::multiply(&table, &k)).collect();
        Self::store(&Jacobian::normalize(&products), points.len())
    }

    fn mul_base(&self, scalars: &[Scalar]) -> Vec<Row> {
        let tables = self.generator_tables.get_or_init(|| self.tabulate_generator());
        let words = recode_each(scalars, scalars.len(), |k| row::words(&k.to_bytes()));
        let products: Vec<_> = to_lanes(&words).map(|k| mul::multiply_fixed(tables, &k)).collect();
        Self::store(&Jacobian::normalize(&products), scalars.len())
    }

    fn encode(&self, points: &[Row]) -> Vec<u8> {
        points.iter().flat_map(row::compress).collect()
    }

    fn decode(&self, bytes: &[u8]) -> Option<Vec<Row>> {
        let parse = |bytes: &[u8]| {
            let x @ [a, b, c, d] = row::words(&bytes[1..]);
            let canonical = matches!(bytes[0], 2 | 3) && x.iter().rev().lt(MODULUS.iter().rev());
            canonical.then_some([a, b, c, d, bytes[0].into()])
        };
        let rows = bytes.chunks(33).map(parse).collect::<Option<Vec<_>>>()?;
        let decompress = |[x @ .., tag]: [L; 5]| {
            let (point, exists) = lift::decompress(Fe::from_words(&x), kernel!(L, tag.is_odd()));
            (point, [exists])
        };
        let (points, exists): (Vec<_>, Vec<_>) = to_lanes(&rows).map(decompress).unzip();
        let valid = !from_lanes(exists.into_iter(), rows.len()).contains(&[0]);
        valid.then(|| Self::store(&points, rows.len()))
    }
}
