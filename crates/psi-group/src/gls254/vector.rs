//! The back end on carry-less lanes. A row holds the words of `x` and `s`.

use std::{array, iter, marker::PhantomData, sync::OnceLock};

use crrl::gls254::{Point, Scalar as Residue};

use super::{
    Scalar, encoding,
    field::Fe,
    mul::{self, ENTRIES, WINDOWS},
    point::{Affine, Extended},
    words,
};
use crate::{
    curve::{Backend, Row, from_lanes, recode_each, to_lanes},
    lanes::{carryless::Carryless, kernel},
};

pub(super) struct Vector<L> {
    generator_tables: OnceLock<Vec<[Row; ENTRIES]>>,
    lanes: PhantomData<L>,
}

impl<L: Carryless> Backend<Scalar> for Vector<L> {
    fn name(&self) -> &'static str {
        L::NAME
    }

    fn map_pairs(&self, uniform: &[u8]) -> Vec<Row> {
        let pairs: Vec<Row> =
            uniform.as_chunks::<64>().0.iter().map(|bytes| words(bytes)).collect();
        let halves =
            to_lanes(&pairs).flat_map(|[a, b, c, d, e, f, g, h]| [[a, b, c, d], [e, f, g, h]]);
        let points = encoding::map::<L>(&halves.collect::<Vec<_>>());
        store(points.as_chunks().0.iter().map(|[a, b]| sum(a, b)), pairs.len())
    }

    fn add(&self, a: &[Row], b: &[Row], subtract: bool) -> Vec<Row> {
        let mask = u64::from(subtract).wrapping_neg();
        let signed = load::<L>(b).into_iter().map(|b| kernel!(L, b.negate_if(L::splat(mask))));
        store(load(a).iter().zip(signed).map(|(a, b)| sum(a, &b)), a.len())
    }

    fn mul(&self, points: &[Row], scalars: &[Scalar]) -> Vec<Row> {
        let scalars = recode_each(scalars, points.len(), mul::recode);
        let loaded = load::<L>(points);
        let pairs = mul::tables(&loaded).zip(to_lanes(&scalars));
        store(pairs.map(|(table, scalar)| mul::multiply(&table, &scalar)), points.len())
    }

    fn mul_base(&self, scalars: &[Scalar]) -> Vec<Row> {
        let tables = self.generator_tables.get_or_init(|| self.tabulate_generator());
        let scalars = recode_each(scalars, scalars.len(), mul::recode);
        store(to_lanes::<L, 6>(&scalars).map(|k| mul::multiply_fixed(tables, &k)), scalars.len())
    }

    fn encode(&self, points: &[Row]) -> Vec<u8> {
        let rows = from_lanes(encoding::encode::<L>(&load(points)).into_iter(), points.len());
        let words: Vec<_> = rows.as_flattened().iter().map(|word| word.to_le_bytes()).collect();
        words.into_flattened()
    }

    fn decode(&self, bytes: &[u8]) -> Option<Vec<Row>> {
        let rows: Vec<[u64; 4]> =
            bytes.as_chunks::<32>().0.iter().map(|bytes| words(bytes)).collect();
        let decoded =
            encoding::decode::<L>(&to_lanes(&rows).map(Fe::from_words).collect::<Vec<_>>());
        let invalid = from_lanes(decoded.iter().map(|&(_, invalid)| [invalid]), rows.len());
        let valid =
            rows.iter().zip(invalid).all(|(w, [invalid])| (w[1] | w[3] | invalid) >> 63 == 0);
        valid.then(|| from_lanes(decoded.iter().map(|(point, _)| point.words()), rows.len()))
    }
}

impl<L: Carryless> Vector<L> {
    pub(super) fn boxed() -> Box<dyn Backend<Scalar>> {
        Box::new(Self { generator_tables: OnceLock::new(), lanes: PhantomData })
    }

    /// The table of the generator times each power of eight.
    fn tabulate_generator(&self) -> Vec<[Row; ENTRIES]> {
        let generator = self.decode(&Point::BASE.encode()).expect("the generator is an element");
        let powers = iter::successors(Some(Scalar(Residue::ONE)), |k| Some(Scalar(k.0.mul8())));
        let bases = self.mul(&[generator[0]; WINDOWS], &powers.take(WINDOWS).collect::<Vec<_>>());
        let tables: Vec<_> = mul::tables::<L>(&load(&bases)).collect();
        let entries: [_; ENTRIES] =
            array::from_fn(|entry| from_lanes(tables.iter().map(|table| table[entry]), WINDOWS));
        (0..WINDOWS).map(|window| array::from_fn(|entry| entries[entry][window])).collect()
    }
}

fn load<L: Carryless>(rows: &[Row]) -> Vec<Affine<L>> {
    to_lanes(rows).map(Affine::from_words).collect()
}

fn store<L: Carryless>(points: impl Iterator<Item = Extended<L>>, count: usize) -> Vec<Row> {
    let points = Extended::normalize(&points.collect::<Vec<_>>());
    from_lanes(points.into_iter().map(Affine::words), count)
}

fn sum<L: Carryless>(a: &Affine<L>, b: &Affine<L>) -> Extended<L> {
    let mut sum = kernel!(L, a.extend());
    sum.add(b);
    sum
}
