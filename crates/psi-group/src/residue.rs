//! Scalars kept in Montgomery form, for long products.
//!
//! curve25519-dalek converts to that form and back in every multiplication, and p256 reduces by
//! Barrett's method. Staying in the form is several times faster than either.

use std::{
    fmt,
    ops::{Add, Mul, Sub},
};

use crrl::field::ModInt256;
use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};
use zeroize::DefaultIsZeroes;

use crate::Scalar;

/// An integer modulo the order of ristretto255.
pub(crate) type Ristretto255 = Residue<{ ELL[0] }, { ELL[1] }, { ELL[2] }, { ELL[3] }, false>;

/// An integer modulo the order of P-256.
pub(crate) type P256 =
    Residue<0xf3b9_cac2_fc63_2551, 0xbce6_faad_a717_9e84, { u64::MAX }, { u64::MAX << 32 }, true>;

/// An integer modulo the prime with these 64-bit limbs, lowest first.
#[derive(Clone, Copy)]
pub struct Residue<
    const M0: u64,
    const M1: u64,
    const M2: u64,
    const M3: u64,
    const BIG_ENDIAN: bool,
>(ModInt256<M0, M1, M2, M3>);

/// Implements traits for every modulus and byte order.
macro_rules! for_residues {
    ($(impl $name:path { $($items:tt)* })*) => {$(
        impl<const M0: u64, const M1: u64, const M2: u64, const M3: u64, const BIG_ENDIAN: bool>
            $name for Residue<M0, M1, M2, M3, BIG_ENDIAN> { $($items)* }
    )*};
}

for_residues! {
    impl Scalar {
        type Factor = Self;

        const ZERO: Self = Self(ModInt256::ZERO);
        const ONE: Self = Self(ModInt256::ONE);
        const ENCODED_LEN: usize = 32;
        /// 128 bits more than the modulus has, as in RFC 9380.
        const UNIFORM_LEN: usize = 48;

        #[inline]
        fn from_uniform(bytes: &[u8]) -> Self {
            let bytes = reversed_if::<48>(BIG_ENDIAN, bytes.try_into().expect("48 bytes"));
            if [M0, M1, M2, M3] != ELL {
                return Self(ModInt256::decode_reduce(&bytes));
            }
            let [x0, x1, x2, x3] = fold_ristretto255(&bytes);
            Self(ModInt256::from_w64le(x0, x1, x2, x3))
        }

        #[inline]
        fn encode(&self, out: &mut Vec<u8>) {
            out.extend_from_slice(&reversed_if(BIG_ENDIAN, self.0.encode32()));
        }

        fn decode(bytes: &[u8]) -> Option<Self> {
            ModInt256::decode(&reversed_if::<32>(BIG_ENDIAN, bytes.try_into().ok()?)).map(Self)
        }

        fn invert(&self) -> Self {
            Self(ModInt256::ONE / self.0)
        }
    }

    impl Add {
        type Output = Self;

        fn add(self, addend: Self) -> Self {
            Self(self.0 + addend.0)
        }
    }

    impl Sub {
        type Output = Self;

        fn sub(self, subtrahend: Self) -> Self {
            Self(self.0 - subtrahend.0)
        }
    }

    impl Mul {
        type Output = Self;

        #[inline]
        fn mul(self, factor: Self) -> Self {
            Self(self.0 * factor.0)
        }
    }

    impl ConditionallySelectable {
        #[inline]
        fn conditional_select(unset: &Self, set: &Self, choice: Choice) -> Self {
            let mask = u32::conditional_select(&0, &u32::MAX, choice);
            Self(ModInt256::select(&unset.0, &set.0, mask))
        }
    }

    impl ConstantTimeEq {
        #[inline]
        fn ct_eq(&self, other: &Self) -> Choice {
            Choice::from((self.0.equals(other.0) & 1) as u8)
        }
    }

    impl Default {
        fn default() -> Self {
            Self::ZERO
        }
    }

    impl DefaultIsZeroes {}

    impl fmt::Debug {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("Residue(..)")
        }
    }
}

/// The order of ristretto255: 2^252 + c, where c is below 1.31 * 2^124.
const ELL: [u64; 4] = [0x5812_631a_5cf5_d3ed, 0x14de_f9de_a2f7_9cd6, 0, 1 << 60];

/// 256 bits that equal these 384 modulo [`ELL`]. It saves two of a reduction's three products.
///
/// `low + top * 2^252` is congruent to `low - top * c + n * ELL`. With `n = 2 + 2 * (top >> 128)`
/// that lies between zero and 14 * 2^252, so the steps towards it may wrap around.
#[inline]
fn fold_ristretto255(bytes: &[u8; 48]) -> [u64; 4] {
    let c = u128::from(ELL[1]) << 64 | u128::from(ELL[0]);
    let [x0, x1, x2] = std::array::from_fn(|i| u128::from_le_bytes(bytes.as_chunks().0[i]));
    let (low, top) = ([x0, x1 << 4 >> 4], [x1 >> 124 | x2 << 4, x2 >> 124]);
    let n = 2 + 2 * top[1];

    let (factor, borrow) = top[0].overflowing_sub(n);
    let (product0, carry) = factor.carrying_mul(c, 0);
    let product1 = top[1].wrapping_sub(borrow.into()).wrapping_mul(c).wrapping_add(carry);
    let (y0, borrow) = low[0].overflowing_sub(product0);
    let (y1, _) = low[1].wrapping_add(n << 124).borrowing_sub(product1, borrow);
    [y0 as u64, (y0 >> 64) as u64, y1 as u64, (y1 >> 64) as u64]
}

#[inline]
fn reversed_if<const N: usize>(reverse: bool, mut bytes: [u8; N]) -> [u8; N] {
    if reverse {
        bytes.reverse();
    }
    bytes
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use crate::Scalar;

    fn encoded(scalar: impl Scalar) -> Vec<u8> {
        let mut bytes = Vec::new();
        scalar.encode(&mut bytes);
        bytes
    }

    fn agrees_with<S: Scalar>() {
        let rng = &mut StdRng::seed_from_u64(1);
        let mut inputs = vec![[0; 48]; 100];
        inputs.iter_mut().for_each(|bytes| rng.fill_bytes(bytes));
        // Runs of ones reach the ends of the folded range and every borrow.
        for (start, end) in
            [0, 252, 253, 380, 381, 384].map(|at| [(0, at), (at, 384), (at, 380)]).concat()
        {
            let mut bytes = [0; 48];
            (start..end).for_each(|bit| bytes[bit / 8] |= 1 << (bit % 8));
            inputs.push(bytes);
        }
        let b = S::ZERO - S::ONE - S::ONE;
        let y = S::Factor::decode(&encoded(b)).unwrap();
        for bytes in inputs {
            // Only the little-endian suite takes more than 48 bytes.
            let mut padded = bytes.to_vec();
            padded.resize(S::UNIFORM_LEN, 0);
            let (a, x) = (S::from_uniform(&padded), S::Factor::from_uniform(&bytes));
            let expected = [a, a + b, a - b, a * b, a.invert()].map(encoded);
            assert_eq!([x, x + y, x - y, x * y, x.invert()].map(encoded), expected);
        }
        assert!(S::Factor::decode(&[0xff; 32]).is_none() && S::Factor::decode(&[0; 31]).is_none());
    }

    #[test]
    fn factors_agree_with_the_libraries_scalars() {
        agrees_with::<curve25519_dalek::Scalar>();
        agrees_with::<p256::Scalar>();
    }
}
