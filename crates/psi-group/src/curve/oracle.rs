//! Checks that hold a back end equal to a curve's library.

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{Backend, CHUNK, Curve, Row};
use crate::{Group, Scalar};

/// A back end, and the library's beside it.
pub(crate) struct Contest<C: Curve> {
    pub(crate) ours: Box<dyn Backend<C::Residue>>,
    pub(crate) library: &'static dyn Backend<C::Residue>,
}

impl<C: Curve> Contest<C> {
    /// Every operation, on batches around each lane boundary.
    pub(crate) fn random_batches(&self) {
        for count in [1, 2, 3, 4, 5, 7, 8, 9, 17] {
            let uniform = random_bytes(count as u64, count * 2 * C::MAP_LEN);
            let scalars = C::Residue::random_batch(count, &mut StdRng::seed_from_u64(count as u64));
            self.agree("random batch", |backend| {
                let (a, b) = (backend.map_pairs(&uniform), backend.mul_base(&scalars));
                let decoded = backend.decode(&backend.encode(&a)).unwrap();
                let (same, each) =
                    (backend.mul(&decoded, &scalars[..1]), backend.mul(&b, &scalars));
                [backend.add(&a, &b, false), backend.add(&a, &b, true), same, each, a, b].concat()
            });
        }
    }

    /// Small scalars, their negatives, powers of two and `special`, on points and the identity.
    pub(crate) fn edge_scalars(&self, special: &[C::Residue]) {
        let (zero, one) = (C::Residue::ZERO, C::Residue::ONE);
        let small = std::iter::successors(Some(zero), |&k| Some(k + one)).take(36);
        let powers: Vec<_> = std::iter::successors(Some(one), |&k| Some(k + k)).take(258).collect();
        let powers = [63, 64, 126, 127, 128, 250, 252, 253, 254, 255, 256, 257].map(|i| powers[i]);
        let positive = small.chain(powers).chain(special.iter().copied());
        let scalars: Vec<_> = positive.flat_map(|k| [k, zero - k]).collect();
        self.agree("edge scalars", |backend| {
            let mut points =
                vec![backend.map_pairs(&random_bytes(1, 2 * C::MAP_LEN))[0]; scalars.len()];
            let each = backend.mul(&points, &scalars);
            // The identity must not spoil the points that share its lane or its inversion.
            points[9] = backend.mul_base(&[zero])[0];
            [each, backend.mul_base(&scalars), backend.mul(&points[..18], &powers[8..9])].concat()
        });
    }

    /// Every sum and difference of the multiples of a point from -2 to 2.
    pub(crate) fn special_sums(&self) {
        let (zero, one) = (C::Residue::ZERO, C::Residue::ONE);
        self.agree("special sums", |backend| {
            let points = backend.mul_base(&[zero - one - one, zero - one, zero, one, one + one]);
            let (a, b): (Vec<Row>, Vec<Row>) =
                (0..25).map(|i| (points[i / 5], points[i % 5])).unzip();
            [backend.add(&a, &b, false), backend.add(&a, &b, true)].concat()
        });
    }

    /// Every pair of these inputs to the map.
    pub(crate) fn special_maps(&self, inputs: &[Vec<u8>]) {
        let pairs = inputs.iter().flat_map(|a| inputs.iter().flat_map(move |b| a.iter().chain(b)));
        let uniform: Vec<u8> = pairs.copied().collect();
        self.agree("special maps", |backend| backend.map_pairs(&uniform));
    }

    /// Refuses `invalid` in any lane, and just those mutations of a point that the library refuses.
    pub(crate) fn decoding(&self, invalid: &[Vec<u8>]) {
        let valid = self.library.map_pairs(&random_bytes(2, 9 * 2 * C::MAP_LEN));
        let valid = self.library.encode(&valid);
        for (bad, position) in invalid.iter().flat_map(|bad| (0..9).map(move |i| (bad, i))) {
            let mut bytes = valid.clone();
            bytes[position * C::POINT_LEN..][..C::POINT_LEN].copy_from_slice(bad);
            assert!(self.library.decode(&bytes).is_none() && self.ours.decode(&bytes).is_none());
        }
        let accepted = (0..C::POINT_LEN).filter(|&byte| {
            let mut bytes = valid[..C::POINT_LEN].to_vec();
            bytes[byte] ^= 1 << (byte % 8);
            let [ours, library] = [&*self.ours, self.library]
                .map(|backend| backend.decode(&bytes).map(|points| backend.encode(&points)));
            assert_eq!(ours, library, "{}", self.ours.name());
            ours.inspect(|encoded| assert_eq!(*encoded, bytes)).is_some()
        });
        assert!((1..C::POINT_LEN).contains(&accepted.count()));
    }

    fn agree(&self, what: &str, compute: impl Fn(&dyn Backend<C::Residue>) -> Vec<Row>) {
        let [ours, library] = [&*self.ours, self.library].map(|b| b.encode(&compute(b)));
        assert!(!ours.is_empty() && ours.len() == library.len());
        for (i, pair) in ours.chunks(C::POINT_LEN).zip(library.chunks(C::POINT_LEN)).enumerate() {
            assert_eq!(pair.0, pair.1, "{what}, point {i}, on {}", self.ours.name());
        }
    }
}

/// The operations of [`Group`] on empty batches and across a chunk boundary.
pub(crate) fn check_chunking<C: Curve>() {
    for count in [0, CHUNK + 3] {
        let scalars = C::Residue::random_batch(count, &mut StdRng::seed_from_u64(3));
        let squares: Vec<_> = scalars.iter().map(|&k| k * k).collect();
        let points = C::mul_base(&scalars);
        let encoded = C::encode(&C::mul_each(&points, &scalars));
        assert_eq!(
            (encoded.len(), &encoded),
            (count * C::POINT_LEN, &C::mul_base_encode(&squares))
        );
        assert_eq!(C::encode(&C::decode(&encoded).unwrap()), encoded);
        assert!(C::decode(&[&encoded[..], &[2]].concat()).is_err());

        let total = squares.iter().fold(C::Residue::ZERO, |sum, &k| sum + k);
        let sum = C::vartime_multiscalar_mul(&points, &scalars);
        assert_eq!(C::encode(&sum), C::mul_base_encode(&[total]));
        let doubled = C::mul(&points, &(C::Residue::ONE + C::Residue::ONE));
        assert_eq!(C::encode(&C::sub(&doubled, &points)), C::encode(&points));
        assert_eq!(C::encode(&C::repeat(&sum, count)), C::encode(&sum).repeat(count));
    }
}

fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    StdRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}
