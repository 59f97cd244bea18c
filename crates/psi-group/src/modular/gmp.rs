//! Secret exponents on GMP's `mpz_powm_sec`.
//!
//! GMP drops leading zero words, so its running time shows whether an operand's top 64 bits are
//! all zero. Its own scratch space is out of reach and is not wiped.

use crypto_bigint::Uint;
use rug::{Integer, integer::Order};
use zeroize::Zeroizing;

use super::Residues;

/// `bases[i]` to the power `exponents[i]`, modulo an odd number.
pub(super) fn pow_each<const LIMBS: usize>(
    modulus: &Uint<LIMBS>,
    bases: &[Uint<LIMBS>],
    exponents: &[Uint<LIMBS>],
) -> Residues<LIMBS> {
    let modulus = Secret::new(modulus);
    let pow = |(base, exponent)| {
        let (mut power, exponent) = (Secret::new(base), Secret::new(exponent));
        // GMP takes only positive exponents.
        if exponent.0.is_zero() {
            return Uint::ONE;
        }
        power.0.secure_pow_mod_mut(&exponent.0, &modulus.0);
        let mut result = Uint::ZERO;
        power.0.write_digits(result.as_mut_words(), Order::Lsf);
        result
    };
    Zeroizing::new(bases.iter().zip(exponents).map(pow).collect())
}

/// An integer that is overwritten when dropped.
struct Secret<const LIMBS: usize>(Integer);

impl<const LIMBS: usize> Secret<LIMBS> {
    fn new(value: &Uint<LIMBS>) -> Self {
        Self(Integer::from_digits(value.as_words(), Order::Lsf))
    }
}

impl<const LIMBS: usize> Drop for Secret<LIMBS> {
    fn drop(&mut self) {
        self.0.assign_digits(Uint::<LIMBS>::ZERO.as_words(), Order::Lsf);
    }
}
