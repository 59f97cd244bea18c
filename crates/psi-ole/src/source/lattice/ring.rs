//! Polynomials modulo `X^8192 + 1`, held modulo each prime of the ciphertext modulus.

use std::{fmt, iter};

use psi_block::Block;
use rand_core::CryptoRng;
use tfhe_ntt::{prime32, prime64};

use super::{DEGREE, LIMB_BITS, Shape, prime_below};
use crate::{
    field::{Field, Word},
    random::Rows,
    secret::Secret,
    simd::{update, vectorized},
};

/// An error is the difference of two sums of this many bits: its deviation is 3.24.
pub(super) const ERROR_BOUND: u32 = 21;
/// A plaintext coefficient is one or two digits of this many bits.
const DIGIT_BITS: u32 = 31;

/// What both parties derive from a plan.
pub(super) struct Ring {
    pub(super) shape: Shape,
    pub(super) limbs: Vec<Limb>,
    /// The transform between a plaintext's coefficients and its slots.
    pub(super) slots: prime64::Plan,
}

/// One prime of the ciphertext modulus.
pub(super) struct Limb {
    pub(super) prime: u64,
    pub(super) transform: prime32::Plan,
    /// The inverse of the plaintext modulus.
    pub(super) encoding: u64,
    /// Minus the inverse of the prime, modulo 2^32.
    montgomery: u32,
}

/// Numbers of up to 31 bits, one for each coefficient, and the constant to multiply them by.
pub(super) type Term<'a> = (&'a [u32], u64);

/// A ternary polynomial plus one, and an error polynomial plus [`ERROR_BOUND`].
pub(super) struct Noise {
    pub(super) ternary: Secret<u32>,
    pub(super) error: Secret<u32>,
}

impl Ring {
    pub(super) fn new(shape: Shape) -> Self {
        const HAS_ROOTS: &str = "the primes were chosen to have the roots";
        let plaintext = shape.plan.modulus();
        let limb = |prime: u64| Limb {
            prime,
            transform: prime32::Plan::try_new(DEGREE, prime as u32).expect(HAS_ROOTS),
            encoding: invert(plaintext, prime),
            montgomery: Field::<u32>::new(prime).inverse.wrapping_neg(),
        };
        let primes = iter::successors(prime_below(1 << LIMB_BITS), |&prime| prime_below(prime));
        let limbs = primes.take(shape.limbs).map(limb).collect();
        Self { shape, limbs, slots: prime64::Plan::try_new(DEGREE, plaintext).expect(HAS_ROOTS) }
    }

    /// The digits of the plaintext whose slots are these times the degree. Missing ones are zero.
    pub(super) fn encode<W: Word>(&self, slots: &[W]) -> Vec<Secret<u32>> {
        let mut plaintext = Secret::zeroed(DEGREE);
        update(&mut plaintext[..slots.len()], slots, |_, slot| slot.into());
        self.slots.inv(&mut plaintext);
        let digit = |shift| {
            let mut digits = Secret::zeroed(DEGREE);
            update(&mut digits, &plaintext, move |_, all| {
                (all >> shift) as u32 % (1 << DIGIT_BITS)
            });
            digits
        };
        (0..self.shape.plan.field_bits()).step_by(DIGIT_BITS as usize).map(digit).collect()
    }

    /// The uniform polynomial of a seed, transformed, limb after limb.
    pub(super) fn uniform(&self, seed: Block) -> Vec<u32> {
        let (rows, mut polynomial) = (Rows::new(seed), vec![0; self.limbs.len() * DEGREE]);
        for (row, (limb, words)) in self.limbs.iter().zip(polynomial.chunks_mut(DEGREE)).enumerate()
        {
            rows.uniform(row, 0, limb.prime as u32, words);
        }
        polynomial
    }

    /// The product of the primes, leaving out `modulus` if it is one of them.
    pub(super) fn product_modulo(&self, modulus: u64) -> u64 {
        let others = self.limbs.iter().filter(|limb| limb.prime != modulus);
        others.fold(1, |product, limb| multiply(product, limb.prime, modulus))
    }
}

impl Limb {
    /// The terms of `weight` times a number with these digits, least first, of `bits` bits each.
    pub(super) fn digits<'a>(
        &self,
        digits: &'a [Secret<u32>],
        bits: u32,
        weight: u64,
    ) -> impl Iterator<Item = Term<'a>> {
        let weights =
            iter::successors(Some(weight), move |weight| Some((weight << bits) % self.prime));
        digits.iter().map(|digits| &digits[..]).zip(weights)
    }

    /// The terms of `weight` times a plaintext from [`Ring::encode`].
    pub(super) fn plaintext<'a>(
        &self,
        digits: &'a [Secret<u32>],
        weight: u64,
    ) -> impl Iterator<Item = Term<'a>> {
        self.digits(digits, DIGIT_BITS, weight)
    }

    /// Writes the least residues of the terms' sum minus `bias`. The sum must be below 10 · 2^60.
    pub(super) fn combine<'a>(
        &self,
        terms: impl IntoIterator<Item = Term<'a>>,
        bias: u64,
        out: &mut [u32],
    ) {
        const TILE: usize = 64;
        let lift = |weight: u64| ((weight << 32) % self.prime) as u32;
        let terms: Vec<_> =
            terms.into_iter().map(|(values, weight)| (values, lift(weight))).collect();
        let start = u64::from(lift(self.prime - bias % self.prime));
        let (prime, montgomery) = (self.prime as u32, self.montgomery);
        vectorized(
            #[inline(always)]
            move || {
                for (tile, out) in out.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
                    let mut sums = [start; TILE];
                    for &(values, weight) in &terms {
                        for (sum, &value) in
                            sums.iter_mut().zip(&values.as_chunks::<TILE>().0[tile])
                        {
                            *sum += u64::from(value) * u64::from(weight);
                        }
                    }
                    for (out, sum) in out.iter_mut().zip(sums) {
                        let quotient = (sum as u32).wrapping_mul(montgomery);
                        let value = ((sum + u64::from(quotient) * u64::from(prime)) >> 32) as u32;
                        let value = value.min(value.wrapping_sub(2 * prime));
                        *out = value.min(value.wrapping_sub(prime));
                    }
                }
            },
        );
    }

    /// Like [`Self::combine`], and transforms the result.
    pub(super) fn transformed<'a>(
        &self,
        terms: impl IntoIterator<Item = Term<'a>>,
        bias: u64,
        out: &mut [u32],
    ) {
        self.combine(terms, bias, out);
        self.transform.fwd(out);
    }
}

impl Noise {
    pub(super) fn random(rng: &mut dyn CryptoRng) -> Self {
        let rows = Rows::new(Block::random(rng));
        let [mut ternary, mut error, mut minus] = [(); 3].map(|()| Secret::<u32>::zeroed(DEGREE));
        rows.uniform(0, 0, 3, &mut ternary);
        rows.bits(1, &mut error);
        rows.bits(2, &mut minus);
        let ones = |word: u32| (word >> (32 - ERROR_BOUND)).count_ones();
        update(&mut error, &minus, move |plus, minus| ones(plus) + ERROR_BOUND - ones(minus));
        Self { ternary, error }
    }
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}

/// For public numbers only.
pub(super) fn multiply(left: u64, right: u64, modulus: u64) -> u64 {
    (u128::from(left) * u128::from(right) % u128::from(modulus)) as u64
}

/// For public numbers only.
pub(super) fn invert(value: u64, prime: u64) -> u64 {
    tfhe_ntt::prime::exp_mod64(tfhe_ntt::fastdiv::Div64::new(prime), value % prime, prime - 2)
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn secrets_are_ternary_and_errors_have_the_standard_deviation() {
        let Noise { ternary, error } = Noise::random(&mut StdRng::seed_from_u64(1));
        for value in 0..3 {
            let count = ternary.iter().filter(|&&coefficient| coefficient == value).count();
            assert!(count.abs_diff(DEGREE / 3) < 200);
        }
        let squares: u32 = error.iter().map(|error| error.abs_diff(ERROR_BOUND).pow(2)).sum();
        assert!((10.0..11.0).contains(&(f64::from(squares) / DEGREE as f64)));
    }
}
