//! The vector back end: a batch is cut into vectors, with one element in each lane.

use std::{
    marker::PhantomData,
    sync::{Arc, OnceLock},
};

use curve25519_dalek::{RistrettoPoint, ristretto::CompressedRistretto};

use super::{
    backend::{Backend, Elements, ScalarBytes},
    edwards::Point,
    encoding,
    field::Multiplier,
    multiply::{self, BaseTable, Multiples, Scalars},
};
use crate::lanes::{Lanes, MAX_LANES, kernel};

/// How many vectors share their doublings in a sum of products; their tables fit in the L2 cache.
const TERMS: usize = 32;

pub(super) struct Vector<M> {
    base_tables: OnceLock<Vec<BaseTable>>,
    multiplier: PhantomData<M>,
}

/// The spare lanes of the last vector hold points that mean nothing.
struct Points<M: Multiplier> {
    len: usize,
    vectors: Vec<Point<M>>,
}

impl<M> Vector<M> {
    pub(super) fn new() -> Self {
        Self { base_tables: OnceLock::new(), multiplier: PhantomData }
    }
}

impl<M: Multiplier> Backend for Vector<M> {
    fn name(&self) -> &'static str {
        M::Lanes::NAME
    }

    fn map_uniform(&self, strings: &[[u8; 64]]) -> Arc<dyn Elements> {
        collect(strings.len(), encoding::from_uniform::<M>(strings))
    }

    fn decode(&self, encodings: &[[u8; 32]]) -> Option<Arc<dyn Elements>> {
        Some(collect(encodings.len(), encoding::decode::<M>(encodings)?))
    }

    fn repeat(&self, encoding: [u8; 32], count: usize) -> Arc<dyn Elements> {
        let vector = encoding::decode::<M>(&[encoding; MAX_LANES][..M::Lanes::COUNT]);
        collect(count, vector.expect("a valid encoding").repeat(count.div_ceil(M::Lanes::COUNT)))
    }

    fn mul_base(&self, scalars: &[ScalarBytes]) -> Arc<dyn Elements> {
        let tables = self.base_tables.get_or_init(multiply::base_tables::<M>);
        let product = |scalars| multiply::mul_base::<M>(tables, &scalars);
        collect(scalars.len(), read::<M>(scalars).map(product))
    }
}

impl<M: Multiplier> Elements for Points<M> {
    fn len(&self) -> usize {
        self.len
    }

    fn add(&self, other: &dyn Elements) -> Arc<dyn Elements> {
        let pairs = self.vectors.iter().zip(&other.downcast::<Self>().vectors);
        collect(self.len, pairs.map(|(a, b)| a.add(b)))
    }

    fn neg(&self) -> Arc<dyn Elements> {
        collect(self.len, self.vectors.iter().map(Point::neg))
    }

    fn mul_each(&self, scalars: &[ScalarBytes]) -> Arc<dyn Elements> {
        collect(self.len, self.terms(scalars).map(|term| multiply::sum_of_products(&[term])))
    }

    fn vartime_multiscalar_mul(&self, scalars: &[ScalarBytes]) -> RistrettoPoint {
        let mut terms = self.terms(scalars);
        let mut sum = Point::identity();
        while terms.len() > 0 {
            let terms: Vec<_> = terms.by_ref().take(TERMS).collect();
            sum = sum.add(&multiply::sum_of_products(&terms));
        }
        let decode = |bytes: &_| CompressedRistretto(*bytes).decompress().expect("just encoded");
        encoding::encode(&[sum]).as_chunks().0.iter().map(decode).sum()
    }

    fn encode(&self, count: usize) -> Vec<u8> {
        let mut bytes = encoding::encode(&self.vectors[..count.div_ceil(M::Lanes::COUNT)]);
        bytes.truncate(32 * count);
        bytes
    }

    fn double_and_encode(&self) -> Vec<u8> {
        let mut bytes = encoding::double_and_encode(self.vectors.clone());
        bytes.truncate(32 * self.len);
        bytes
    }
}

impl<M: Multiplier> Points<M> {
    fn terms(
        &self,
        scalars: &[ScalarBytes],
    ) -> impl ExactSizeIterator<Item = (Multiples<M>, Scalars<M>)> {
        self.vectors.iter().map(Multiples::of).zip(read::<M>(scalars))
    }
}

fn collect<M: Multiplier>(
    len: usize,
    vectors: impl IntoIterator<Item = Point<M>>,
) -> Arc<dyn Elements> {
    Arc::new(Points { len, vectors: vectors.into_iter().collect() })
}

/// Scalars in lanes. Spare lanes are zero.
fn read<M: Multiplier>(scalars: &[ScalarBytes]) -> impl ExactSizeIterator<Item = Scalars<M>> {
    let vector = |scalars| kernel!(M::Lanes, encoding::read_words(scalars, 0));
    scalars.chunks(M::Lanes::COUNT).map(vector)
}
