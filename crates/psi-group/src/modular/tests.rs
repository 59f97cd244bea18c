//! Every back end against `num-bigint`.

use num_bigint::BigUint;
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{
    montgomery::{Limbs, Montgomery, Multiplier, Split, Whole, shape},
    vector::OnLanes,
    *,
};
use crate::lanes::{Lanes, OnMadd52, OnMul32, Software};

const SMALL: usize = crypto_bigint::U256::LIMBS;

fn big<const LIMBS: usize>(value: &Uint<LIMBS>) -> BigUint {
    BigUint::from_bytes_be(&value.to_be_bytes())
}

fn random<const LIMBS: usize>(rng: &mut StdRng) -> Uint<LIMBS> {
    let mut bytes = vec![0; Uint::<LIMBS>::BYTES];
    rng.fill_bytes(&mut bytes);
    Uint::from_be_slice(&bytes)
}

/// Runs the job on every back end, and on eight software lanes of both kinds if asked to.
fn check<const LIMBS: usize>(modulus: &Modulus<LIMBS>, job: Job<'_, LIMBS>, software: bool) {
    let m = big(modulus.value());
    let expected: Vec<BigUint> = match job {
        Job::Each { bases, exponents } => {
            bases.iter().zip(exponents).map(|(x, e)| big(x).modpow(&big(e), &m)).collect()
        }
        Job::Public { bases, exponent } => {
            bases.iter().map(|x| big(x).modpow(&exponent.into(), &m)).collect()
        }
        Job::Fixed { teeth, exponents } => {
            exponents.iter().map(|e| big(&teeth[0]).modpow(&big(e), &m)).collect()
        }
    };
    let compare = |name: &str, results: Residues<LIMBS>| {
        assert_eq!(results.iter().map(big).collect::<Vec<_>>(), expected, "{name}");
    };
    for backend in Backend::supported() {
        compare(backend.name(), backend.run(&modulus.params, job));
    }
    if software {
        compare("32-bit software", OnMul32::run::<Software>(OnLanes(&modulus.params, job)));
        compare("52-bit software", OnMadd52::run::<Software>(OnLanes(&modulus.params, job)));
    }
}

/// The extreme residues, then random ones.
fn operands<const LIMBS: usize>(
    modulus: &Modulus<LIMBS>,
    count: usize,
    rng: &mut StdRng,
) -> Vec<Uint<LIMBS>> {
    let extremes = [modulus.value().wrapping_sub(&Uint::ONE), Uint::ZERO, Uint::ONE];
    let random = std::iter::repeat_with(|| modulus.reduce(&random::<LIMBS>(rng).to_be_bytes()));
    extremes.into_iter().chain(random).take(count).collect()
}

#[test]
fn powers_match_on_both_sides_of_each_lane_boundary() {
    let rng = &mut StdRng::seed_from_u64(1);
    for count in [0, 1, 3, 4, 5, 7, 8, 9, 17] {
        let value = random::<SMALL>(rng).shr_vartime(count as u32) | Uint::ONE;
        let modulus = Modulus::new(value).unwrap();
        let bases = &operands(&modulus, count, rng);
        let mut exponents = operands(&Modulus::new(Uint::MAX).unwrap(), count, rng);
        exponents.reverse();
        let exponents = &exponents;
        check(&modulus, Job::Each { bases, exponents }, true);
        check(&modulus, Job::Public { bases, exponent: 1 + count as u32 }, true);
        let teeth = &modulus.fix_base(&operands(&modulus, 4, rng)[3]).0;
        check(&modulus, Job::Fixed { teeth, exponents }, true);
    }
}

#[test]
fn powers_match_at_every_size() {
    fn at<const LIMBS: usize>(rng: &mut StdRng) {
        for value in [Uint::MAX, random::<LIMBS>(rng) | Uint::ONE] {
            let modulus = Modulus::new(value).unwrap();
            let bases = &operands(&modulus, 5, rng);
            check(&modulus, Job::Public { bases, exponent: 0b1_0011 }, true);
            if value != Uint::MAX && Uint::<LIMBS>::BITS <= 2048 {
                let exponents = &[Uint::MAX, random(rng)];
                check(&modulus, Job::Each { bases: &bases[3..], exponents }, false);
            }
        }
    }
    let rng = &mut StdRng::seed_from_u64(2);
    at::<{ U1024::LIMBS }>(rng);
    at::<{ U1536::LIMBS }>(rng);
    at::<{ U2048::LIMBS }>(rng);
    at::<{ U3072::LIMBS }>(rng);
    at::<{ U4096::LIMBS }>(rng);
}

#[test]
fn a_multiple_of_the_modulus_comes_out_as_zero() {
    let modulus = Modulus::<SMALL>::new(Uint::from_u8(9)).unwrap();
    check(&modulus, Job::Public { bases: &[Uint::from_u8(3)], exponent: 2 }, true);
}

#[test]
fn the_fullest_columns_fit_their_lanes() {
    fn at<M: Multiplier<Lanes = Software>>(bits: usize) {
        let (radix, count) = shape::<M>(bits);
        let limbs = |value: &BigUint| {
            let limb = |i| u64::try_from((value >> (i * radix)) % (1u64 << radix)).unwrap();
            Limbs((0..count).map(|i| Software::splat(limb(i))).collect())
        };
        let modulus = (BigUint::from(1u8) << bits) - 1u8;
        let largest = &modulus * 2u8 - 1u8;
        let mut montgomery = Montgomery::<M>::new(radix, limbs(&modulus), u64::MAX);
        let (mut product, mut square) = (limbs(&largest), limbs(&largest));
        montgomery.mul(&mut product.0, &square.0);
        montgomery.square(&mut square.0);
        assert_eq!(product.0, square.0);
        let result =
            square.0.iter().rev().fold(BigUint::ZERO, |sum, x| (sum << radix) + x.to_array()[0]);
        assert!(result <= largest);
        assert_eq!((result << (radix * count)) % &modulus, largest.pow(2) % &modulus);
    }
    for bits in [1024, 1536, 29 * 60 - 2, 2048, 3072, 4096] {
        at::<Whole<Software>>(bits);
        at::<Split<Software>>(bits);
    }
}

#[test]
fn products_inverses_and_reductions_match() {
    let rng = &mut StdRng::seed_from_u64(3);
    // 2^255 - 19 is prime.
    let modulus = Modulus::<SMALL>::new(Uint::MAX.shr_vartime(1) - Uint::from_u8(18)).unwrap();
    let m = big(modulus.value());
    let values = &operands(&modulus, 12, rng)[2..];
    for (value, inverse) in values.iter().zip(modulus.invert_batch(values).unwrap().iter()) {
        assert_eq!(Some(big(inverse)), big(value).modinv(&m));
        assert_eq!(big(&modulus.mul(value, &values[9])), big(value) * big(&values[9]) % &m);
    }
    for len in [32, 33, 48, 64] {
        let mut bytes = vec![0; len];
        rng.fill_bytes(&mut bytes);
        assert_eq!(big(&modulus.reduce(&bytes)), BigUint::from_bytes_be(&bytes) % &m);
    }
}

#[test]
fn one_shared_factor_spoils_a_batch() {
    let modulus = Modulus::<SMALL>::new(Uint::from_u8(35)).unwrap();
    for (values, invertible) in [([2, 3, 34], true), ([2, 14, 3], false), ([2, 3, 0], false)] {
        let values = values.map(Uint::from_u8);
        assert_eq!(bool::from(modulus.all_invertible(&values)), invertible);
        assert_eq!(modulus.invert_batch(&values).is_some(), invertible);
    }
}

#[test]
fn bad_moduli_and_encodings_are_refused() {
    assert!([0, 1, 36].iter().all(|&m| Modulus::<SMALL>::new(Uint::from_u8(m)).is_none()));
    let modulus = Modulus::<SMALL>::new(Uint::from_u8(35)).unwrap();
    let bytes = |last| encode::<SMALL>(&[1, last].map(Uint::from_u8));
    assert_eq!(*modulus.decode(&bytes(34)).unwrap(), [1, 34].map(Uint::from_u8));
    assert!([0, 35, 36].iter().all(|&last| modulus.decode(&bytes(last)).is_none()));
    assert!(modulus.decode(&bytes(34)[..63]).is_none());
}
