//! The portable back end: curve25519-dalek, one element at a time.

use std::sync::Arc;

use curve25519_dalek::{
    RistrettoPoint, Scalar, ristretto::CompressedRistretto, traits::VartimeMultiscalarMul,
};

use super::backend::{Backend, Elements, ScalarBytes};

pub(super) struct Library;

struct Points(Vec<RistrettoPoint>);

impl Backend for Library {
    fn name(&self) -> &'static str {
        "portable"
    }

    fn map_uniform(&self, strings: &[[u8; 64]]) -> Arc<dyn Elements> {
        collect(strings.iter().map(RistrettoPoint::from_uniform_bytes))
    }

    fn decode(&self, encodings: &[[u8; 32]]) -> Option<Arc<dyn Elements>> {
        let points = encodings.iter().map(|bytes| CompressedRistretto(*bytes).decompress());
        Some(collect(points.collect::<Option<Vec<_>>>()?))
    }

    fn repeat(&self, encoding: [u8; 32], count: usize) -> Arc<dyn Elements> {
        collect(vec![CompressedRistretto(encoding).decompress().expect("a valid encoding"); count])
    }

    fn mul_base(&self, scalars: &[ScalarBytes]) -> Arc<dyn Elements> {
        collect(read(scalars).map(|scalar| RistrettoPoint::mul_base(&scalar)))
    }
}

impl Elements for Points {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn add(&self, other: &dyn Elements) -> Arc<dyn Elements> {
        collect(self.0.iter().zip(&other.downcast::<Self>().0).map(|(a, b)| a + b))
    }

    fn neg(&self) -> Arc<dyn Elements> {
        collect(self.0.iter().map(|point| -point))
    }

    fn mul_each(&self, scalars: &[ScalarBytes]) -> Arc<dyn Elements> {
        collect(self.0.iter().zip(read(scalars)).map(|(point, scalar)| point * scalar))
    }

    fn vartime_multiscalar_mul(&self, scalars: &[ScalarBytes]) -> RistrettoPoint {
        RistrettoPoint::vartime_multiscalar_mul(read(scalars), &self.0)
    }

    fn encode(&self, count: usize) -> Vec<u8> {
        self.0[..count].iter().flat_map(|point| point.compress().0).collect()
    }

    fn double_and_encode(&self) -> Vec<u8> {
        RistrettoPoint::double_and_compress_batch(&self.0)
            .iter()
            .flat_map(|bytes| bytes.0)
            .collect()
    }
}

pub(super) fn collect(points: impl IntoIterator<Item = RistrettoPoint>) -> Arc<dyn Elements> {
    Arc::new(Points(points.into_iter().collect()))
}

fn read(scalars: &[ScalarBytes]) -> impl Iterator<Item = Scalar> {
    scalars.iter().copied().map(Scalar::from_bytes_mod_order)
}
