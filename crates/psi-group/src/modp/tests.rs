//! Both groups against the RFC's formula and `num-bigint`.

use num_bigint::{BigInt, BigUint};
use rand::{SeedableRng, rngs::StdRng};

use super::*;
use crate::Scalar;

fn prime<const LIMBS: usize>() -> BigUint
where
    Modp<LIMBS>: Prime<LIMBS>,
{
    BigUint::from_bytes_be(&Modp::<LIMBS>::PRIME.to_be_bytes())
}

fn numbers<G: Group>(batch: &G::Batch) -> Vec<BigUint> {
    G::encode(batch).chunks(G::ELEMENT_LEN).map(BigUint::from_bytes_be).collect()
}

fn number(scalar: &impl Scalar) -> BigUint {
    let mut bytes = Vec::new();
    scalar.encode(&mut bytes);
    BigUint::from_bytes_be(&bytes)
}

fn padded<G: Group>(number: &BigUint) -> Vec<u8> {
    let bytes = number.to_bytes_be();
    [vec![0; G::ELEMENT_LEN - bytes.len()], bytes].concat()
}

/// `floor(2^bits * pi)` by Machin's formula, with 64 guard bits.
fn scaled_pi(bits: u32) -> BigInt {
    let arccot = |x: i32| -> BigInt {
        let first = (BigInt::from(1) << (bits + 64)) / x;
        let powers = std::iter::successors(Some(first), |power| Some(power / -(x * x)));
        let powers = powers.take_while(|power| *power != BigInt::ZERO);
        powers.zip((1..).step_by(2)).map(|(power, odd): (_, u32)| power / odd).sum()
    };
    (arccot(5) * 16 - arccot(239) * 4) >> 64
}

#[test]
fn the_primes_follow_the_formula_of_rfc_3526() {
    let two_to = |bits: u32| BigInt::from(1) << bits;
    for (prime, bits, offset) in [
        (prime::<{ U2048::LIMBS }>(), 2048, 124_476),
        (prime::<{ U3072::LIMBS }>(), 3072, 1_690_314),
    ] {
        let middle = (scaled_pi(bits - 130) + offset) << 64;
        assert_eq!(BigInt::from(prime), two_to(bits) - two_to(bits - 64) - 1 + middle);
    }
}

fn operations_match<G: Group>(p: &BigUint) {
    let scalars = G::Scalar::random_batch(2, &mut StdRng::seed_from_u64(1));
    let messages: [&[u8]; 2] = [b"", b"alice"];
    let batch = G::hash_to_group(&messages, b"tag");
    let uniform = expand_message_xmd::<G::Hash>(&messages, b"tag", G::ELEMENT_LEN + 16);
    let absolute = |x: BigUint| (&x % p).min(p - &x % p);
    let x = uniform.chunks(G::ELEMENT_LEN + 16).map(BigUint::from_bytes_be);
    let x: Vec<BigUint> = x.map(absolute).collect();
    assert_eq!(numbers::<G>(&batch), x);

    let powers = [0, 1].map(|i| absolute(x[i].modpow(&number(&scalars[i]), p)));
    let other = G::mul_each(&batch, &scalars);
    assert_eq!(numbers::<G>(&other), powers);
    assert_eq!(numbers::<G>(&G::mul(&batch, &scalars[1]))[1], powers[1]);
    let sum = G::vartime_multiscalar_mul(&batch, &scalars);
    assert_eq!(numbers::<G>(&G::repeat(&sum, 2)), vec![absolute(&powers[0] * &powers[1]); 2]);
    let of_two = absolute(BigUint::from(2u8).modpow(&number(&scalars[0]), p));
    let from_base = G::mul_base(&[scalars[0], G::Scalar::ZERO, G::Scalar::ONE]);
    assert_eq!(numbers::<G>(&from_base), [of_two, 1u8.into(), 2u8.into()]);

    let sums = G::add(&batch, &other);
    assert_eq!(numbers::<G>(&sums), [0, 1].map(|i| absolute(&x[i] * &powers[i])));
    assert_eq!(numbers::<G>(&G::sub(&sums, &other)), x);
    assert_eq!(numbers::<G>(&G::decode(&G::encode(&other)).unwrap()), powers);
}

fn scalars_match<G: Group>(p: &BigUint) {
    let q = p >> 1;
    let scalars = G::Scalar::random_batch(2, &mut StdRng::seed_from_u64(2));
    let (a, b) = (scalars[0], scalars[1]);
    assert_eq!(number(&(a + b)), (number(&a) + number(&b)) % &q);
    assert_eq!(number(&(a - b)), (number(&a) + &q - number(&b)) % &q);
    assert_eq!(number(&(a * b)), number(&a) * number(&b) % &q);
    assert_eq!(Some(number(&a.invert())), number(&a).modinv(&q));
    let wide = vec![0xfe; G::Scalar::UNIFORM_LEN];
    assert_eq!(number(&G::Scalar::from_uniform(&wide)), BigUint::from_bytes_be(&wide) % &q);

    let largest = padded::<G>(&(&q - 1u8));
    assert_eq!(number(&G::Scalar::decode(&largest).unwrap()), &q - 1u8);
    assert!(G::Scalar::decode(&padded::<G>(&q)).is_none());
    assert!(G::Scalar::decode(&largest[1..]).is_none());
}

fn only_elements_decode<G: Group>(p: &BigUint) {
    let (two, order) = (padded::<G>(&2u8.into()), p >> 1);
    let ends = [two.clone(), padded::<G>(&order)].concat();
    let batch = G::decode(&ends).unwrap();
    assert_eq!(G::encode(&batch), ends);
    // Both have order `q`, though the second is no square.
    let to_the_order = G::add(&G::mul(&batch, &(G::Scalar::ZERO - G::Scalar::ONE)), &batch);
    assert_eq!(numbers::<G>(&to_the_order), [1u8.into(), 1u8.into()]);

    assert!(G::decode(&two[1..]).is_err());
    // Zero, the identity with either sign, larger halves of pairs, and two values past the prime.
    for bad in [BigUint::ZERO, 1u8.into(), p - 1u8, order + 1u8, p - 2u8, p.clone(), p + 2u8] {
        assert!(G::decode(&[two.clone(), padded::<G>(&bad)].concat()).is_err(), "{bad}");
    }
}

#[test]
fn group_operations_match_the_oracle() {
    operations_match::<Modp2048>(&prime::<{ U2048::LIMBS }>());
    operations_match::<Modp3072>(&prime::<{ U3072::LIMBS }>());
}

#[test]
fn scalar_operations_match_the_oracle() {
    scalars_match::<Modp2048>(&prime::<{ U2048::LIMBS }>());
    scalars_match::<Modp3072>(&prime::<{ U3072::LIMBS }>());
}

#[test]
fn invalid_elements_are_refused() {
    only_elements_decode::<Modp2048>(&prime::<{ U2048::LIMBS }>());
    only_elements_decode::<Modp3072>(&prime::<{ U3072::LIMBS }>());
}
