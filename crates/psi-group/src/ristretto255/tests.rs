//! Every back end against curve25519-dalek's one-element operations.
//!
//! The software lanes run the field code of both multipliers on any machine, and panic on a limb
//! that the hardware would cut short.

use curve25519_dalek::{RistrettoPoint, Scalar, ristretto::CompressedRistretto};
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{
    Ristretto255,
    backend::{Backend, Choose, Elements},
    library::Library,
    to_bytes,
};
use crate::{
    Group,
    lanes::{self, OnFma, OnMadd52, Software},
};

/// Both sides of each lane boundary.
const LENGTHS: [usize; 10] = [0, 1, 2, 3, 4, 5, 7, 8, 9, 17];

#[test]
fn hashing_and_encoding() {
    for (backend, len, mut rng) in cases() {
        let mut strings = vec![[0; 64]; len];
        rng.fill_bytes(strings.as_flattened_mut());
        for (string, edge) in strings.iter_mut().skip(2).zip([0, 0xff, 0x7f]) {
            *string = [edge; 64];
        }
        let points: Vec<_> = strings.iter().map(RistrettoPoint::from_uniform_bytes).collect();
        assert_holds(&*backend.map_uniform(&strings), points.clone());
        assert_holds(&*load(backend, &points), points);
    }
}

#[test]
fn addition_and_negation() {
    for (backend, len, mut rng) in cases() {
        let (a, b) = (points(len, &mut rng), points(len, &mut rng));
        let (left, right) = (load(backend, &a), load(backend, &b));
        assert_holds(&*left.add(&*right), (0..len).map(|i| a[i] + b[i]));
        assert_holds(&*left.add(&*left), a.iter().map(|a| a + a));
        assert_holds(&*left.add(&*left.neg()), vec![RistrettoPoint::default(); len]);
    }
}

#[test]
fn multiplication() {
    for (backend, len, mut rng) in cases() {
        let (points, scalars) = (points(len, &mut rng), scalars(len, &mut rng));
        let (batch, bytes) = (load(backend, &points), to_bytes(&scalars));
        let products: Vec<_> = (0..len).map(|i| points[i] * scalars[i]).collect();
        assert_eq!(batch.vartime_multiscalar_mul(&bytes), products.iter().sum());
        assert_holds(&*batch.mul_each(&bytes), products);
        assert_holds(&*backend.mul_base(&bytes), scalars.iter().map(RistrettoPoint::mul_base));
    }
}

#[test]
fn decoding_refuses_exactly_what_the_library_refuses() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut candidates = vec![[0; 32]; 64];
    rng.fill_bytes(candidates.as_flattened_mut());
    for bytes in &mut candidates[8..] {
        (bytes[0], bytes[31]) = (bytes[0] & 0xfe, bytes[31] & 0x7f);
    }
    for small in 0..24 {
        // Tiny values, the same with the unused bit set, and values around p.
        let (mut tiny, mut near_p) = ([0; 32], [0xff; 32]);
        (tiny[0], near_p[0], near_p[31]) = (small, 0xff - small, 0x7f);
        candidates.extend([tiny, near_p]);
        tiny[31] = 0x80;
        candidates.push(tiny);
    }
    let valid = RistrettoPoint::random(&mut rng).compress().0;
    for backend in backends() {
        for (i, candidate) in candidates.iter().enumerate() {
            let mut encodings = [valid; 9];
            encodings[i % 9] = *candidate;
            let decoded = backend.decode(&encodings).map(|batch| batch.encode(9));
            let expected = CompressedRistretto(*candidate).decompress().map(|_| encodings.concat());
            assert_eq!(decoded, expected, "{}: {candidate:x?}", backend.name());
        }
    }
}

#[test]
fn the_group_crosses_between_back_ends() {
    type G = Ristretto255;
    let mut rng = StdRng::seed_from_u64(1);
    for len in [1, 2, 3, 9, 300] {
        let (scalars, key) = (scalars(len, &mut rng), Scalar::random(&mut rng));
        let times = |by: &dyn Fn(&Scalar) -> Scalar| {
            encode(scalars.iter().map(|scalar| RistrettoPoint::mul_base(&by(scalar))))
        };
        let batch = G::mul_base(&scalars);
        assert_eq!(G::mul_base_encode(&scalars), times(&|s| *s));
        assert_eq!(G::mul_encode(&batch, &key), times(&|s| s * key));
        assert_eq!(G::mul_each_encode(&batch, &scalars), times(&|s| s * s));

        let sum = G::vartime_multiscalar_mul(&batch, &scalars);
        let total: Scalar = scalars.iter().map(|s| s * s).sum();
        assert_eq!(G::encode(&G::sub(&G::repeat(&sum, len), &batch)), times(&|s| total - s));
        assert_eq!(G::encode(&G::repeat(&batch, 1)), times(&|s| *s)[..32]);

        let mut bytes = times(&|_| key);
        assert_eq!(G::len(&G::decode(&bytes).unwrap()), len);
        assert!(G::decode(&bytes[1..]).is_err());
        bytes[32 * (len - 1)..].fill(0);
        assert!(G::decode(&bytes).is_err());
    }
}

/// The back ends that this machine can run.
fn backends() -> impl Iterator<Item = &'static dyn Backend> {
    let software = [OnMadd52::run::<Software>(Choose), OnFma::run::<Software>(Choose)];
    let hardware = [lanes::with_madd52(Choose), lanes::with_fma(Choose), Some(Box::new(Library))];
    software.into_iter().chain(hardware.into_iter().flatten()).map(|backend| &*Box::leak(backend))
}

fn cases() -> impl Iterator<Item = (&'static dyn Backend, usize, StdRng)> {
    backends().flat_map(|backend| {
        println!("testing {}", backend.name());
        LENGTHS.map(|len| (backend, len, StdRng::seed_from_u64(len as u64)))
    })
}

/// Random points, and the identity.
fn points(len: usize, rng: &mut StdRng) -> Vec<RistrettoPoint> {
    let point = |i| if i == 6 { RistrettoPoint::default() } else { RistrettoPoint::random(rng) };
    (0..len).map(point).collect()
}

/// Random scalars, the ends of the range, and those whose digits are all extreme.
fn scalars(len: usize, rng: &mut StdRng) -> Vec<Scalar> {
    let mut scalars: Vec<_> = (0..len).map(|_| Scalar::random(rng)).collect();
    let patterns = [0x77, 0x78, 0x88, 0xff].map(|byte| {
        let mut bytes = [byte; 32];
        bytes[31] &= 0x0f;
        Scalar::from_bytes_mod_order(bytes)
    });
    let edges = [Scalar::ZERO, Scalar::ONE, -Scalar::ONE].into_iter().chain(patterns);
    scalars.iter_mut().skip(1).step_by(2).zip(edges).for_each(|(scalar, edge)| *scalar = edge);
    scalars
}

fn encode(points: impl IntoIterator<Item = RistrettoPoint>) -> Vec<u8> {
    points.into_iter().flat_map(|point| point.compress().0).collect()
}

fn load(backend: &dyn Backend, points: &[RistrettoPoint]) -> std::sync::Arc<dyn Elements> {
    backend.decode(encode(points.iter().copied()).as_chunks().0).unwrap()
}

/// Checks both encoders.
#[track_caller]
fn assert_holds(batch: &dyn Elements, expected: impl IntoIterator<Item = RistrettoPoint>) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(batch.double_and_encode(), encode(expected.iter().map(|point| point + point)));
    assert_eq!(batch.encode(batch.len()), encode(expected));
}
