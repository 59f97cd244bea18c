//! Exponents: integers modulo `(p - 1) / 2`.

use crypto_bigint::{
    Uint,
    modular::{ConstMontyForm, ConstMontyParams, FixedMontyParams},
};
use zeroize::Zeroizing;

use super::{Modp, primes::Prime};
use crate::{
    Scalar,
    modular::{self, Modulus},
};

/// The order of a [`Modp`] group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order<const LIMBS: usize>;

impl<const LIMBS: usize> ConstMontyParams<LIMBS> for Order<LIMBS>
where
    Modp<LIMBS>: Prime<LIMBS>,
{
    const LIMBS: usize = LIMBS;
    const PARAMS: FixedMontyParams<LIMBS> = FixedMontyParams::new_vartime(
        Modp::<LIMBS>::PRIME.shr_vartime(1).to_odd().expect_copied("half a safe prime is odd"),
    );
}

/// A scalar of a [`Modp`] group. It is encoded big-endian, at the length of an element.
pub(super) type Exponent<const LIMBS: usize> = ConstMontyForm<Order<LIMBS>, LIMBS>;

impl<const LIMBS: usize> Scalar for Exponent<LIMBS>
where
    Modp<LIMBS>: Prime<LIMBS>,
{
    type Factor = Self;

    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;
    const ENCODED_LEN: usize = Modulus::<LIMBS>::BYTES;
    const UNIFORM_LEN: usize = Modulus::<LIMBS>::UNIFORM_BYTES;

    fn from_uniform(bytes: &[u8]) -> Self {
        assert_eq!(bytes.len(), Self::UNIFORM_LEN);
        Self::new(&modular::reduce(bytes, &Self::MODULUS))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&Zeroizing::new(self.retrieve().to_be_bytes()));
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let value = (bytes.len() == Self::ENCODED_LEN).then(|| Uint::from_be_slice(bytes))?;
        (value < *Self::MODULUS.as_ref()).then(|| Self::new(&value))
    }

    fn invert(&self) -> Self {
        Self::invert(self).unwrap_or(Self::ZERO)
    }
}
