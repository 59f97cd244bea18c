//! Arithmetic modulo a large odd number, for RSA and the MODP groups.
//!
//! Exponentiations take batches and run on a [`Backend`]. Everything else is `crypto-bigint`.
//!
//! ```
//! use psi_group::modular::{Modulus, U1024};
//!
//! let modulus = Modulus::new(U1024::from_u32(1001)).expect("an odd number");
//! let powers = modulus.pow(&[2, 3].map(U1024::from_u32), &U1024::from_u32(10));
//! assert_eq!(*powers, [23, 991].map(U1024::from_u32));
//! ```

mod backend;
#[cfg(feature = "gmp")]
mod gmp;
mod library;
mod montgomery;
mod power;
#[cfg(test)]
mod tests;
mod vector;

use std::fmt;

pub use backend::Backend;
use crypto_bigint::{
    Odd,
    modular::{FixedMontyForm, FixedMontyParams},
};
pub use crypto_bigint::{U1024, U1536, U2048, U3072, U4096, Uint};
use power::Job;
use zeroize::{Zeroize, Zeroizing};

/// Numbers below a [`Modulus`], wiped when dropped.
pub type Residues<const LIMBS: usize> = Zeroizing<Vec<Uint<LIMBS>>>;

/// An odd modulus of at most 4096 bits, which may be secret.
///
/// Operands are below the modulus. An operation takes constant time in them and in the modulus,
/// unless it says otherwise.
#[derive(Clone)]
pub struct Modulus<const LIMBS: usize> {
    params: FixedMontyParams<LIMBS>,
    backend: Backend,
}

impl<const LIMBS: usize> Modulus<LIMBS> {
    /// The bytes of an encoded number.
    pub const BYTES: usize = Uint::<LIMBS>::BYTES;
    /// The uniform bytes that [`reduce`](Self::reduce) with a bias of at most 2^-128.
    pub const UNIFORM_BYTES: usize = Self::BYTES + 16;

    /// A modulus on the fastest back end; `None` unless it is odd and more than one.
    pub fn new(value: Uint<LIMBS>) -> Option<Self> {
        const { assert!(Uint::<LIMBS>::BITS <= 4096) };
        let odd = value.to_odd().into_option().filter(|_| value != Uint::ONE)?;
        Some(Self { params: FixedMontyParams::new(odd), backend: Backend::fastest() })
    }

    /// The same modulus on another back end.
    pub fn on(mut self, backend: Backend) -> Self {
        self.backend = backend;
        self
    }

    /// The modulus itself.
    pub fn value(&self) -> &Odd<Uint<LIMBS>> {
        self.params.modulus()
    }

    /// Reduces a big-endian number of one to two times [`BYTES`](Self::BYTES) bytes.
    pub fn reduce(&self, bytes: &[u8]) -> Uint<LIMBS> {
        reduce(bytes, self.value())
    }

    /// Reads big-endian numbers back to back; `None` unless all are whole and from 1 to
    /// one less than the modulus.
    pub fn decode(&self, bytes: &[u8]) -> Option<Residues<LIMBS>> {
        let chunks = bytes.len().is_multiple_of(Self::BYTES).then(|| bytes.chunks(Self::BYTES))?;
        let values: Residues<LIMBS> = Zeroizing::new(chunks.map(Uint::from_be_slice).collect());
        let in_range = |value: &Uint<LIMBS>| *value != Uint::ZERO && value < self.value().as_ref();
        values.iter().all(in_range).then_some(values)
    }

    /// `a * b`.
    pub fn mul(&self, a: &Uint<LIMBS>, b: &Uint<LIMBS>) -> Uint<LIMBS> {
        self.montgomery_mul(&self.montgomery_mul(a, self.params.r2()), b)
    }

    /// `a[i] * b[i]`. Panics if the lengths differ.
    pub fn mul_each(&self, a: &[Uint<LIMBS>], b: &[Uint<LIMBS>]) -> Residues<LIMBS> {
        assert_eq!(a.len(), b.len());
        Zeroizing::new(a.iter().zip(b).map(|(a, b)| self.mul(a, b)).collect())
    }

    /// Whether every value is coprime to the modulus, with one greatest common divisor in all.
    pub fn all_invertible(&self, values: &[Uint<LIMBS>]) -> subtle::Choice {
        // The stray powers of two in a Montgomery product share no factor with the modulus.
        let product = values.iter().fold(Uint::ONE, |a, b| self.montgomery_mul(&a, b));
        subtle::ConstantTimeEq::ct_eq(self.value().gcd_unsigned(&product).as_ref(), &Uint::ONE)
    }

    /// The inverses, with one inversion in all (Montgomery's trick); `None` if one has none.
    pub fn invert_batch(&self, values: &[Uint<LIMBS>]) -> Option<Residues<LIMBS>> {
        // Each Montgomery product on the way down cancels the stray factor of one on the way up.
        let mut inverses = Zeroizing::new(Vec::with_capacity(values.len()));
        let mut running = Zeroizing::new(Uint::ONE);
        for value in values {
            inverses.push(*running);
            *running = self.montgomery_mul(&running, value);
        }
        *running = running.invert_odd_mod(self.value()).into_option()?;
        for (prefix, value) in inverses.iter_mut().zip(values).rev() {
            *prefix = self.montgomery_mul(&running, prefix);
            *running = self.montgomery_mul(&running, value);
        }
        Some(inverses)
    }

    /// `bases[i]` to the power `exponent`.
    pub fn pow(&self, bases: &[Uint<LIMBS>], exponent: &Uint<LIMBS>) -> Residues<LIMBS> {
        self.pow_each(bases, &Zeroizing::new(vec![*exponent; bases.len()]))
    }

    /// `bases[i]` to the power `exponents[i]`. Panics if the lengths differ.
    pub fn pow_each(&self, bases: &[Uint<LIMBS>], exponents: &[Uint<LIMBS>]) -> Residues<LIMBS> {
        assert_eq!(bases.len(), exponents.len());
        self.backend.run(&self.params, Job::Each { bases, exponents })
    }

    /// `bases[i]` to a positive power that the running time may reveal.
    pub fn pow_public(&self, bases: &[Uint<LIMBS>], exponent: u32) -> Residues<LIMBS> {
        self.backend.run(&self.params, Job::Public { bases, exponent })
    }

    /// Prepares a public base for [`pow_fixed`](Self::pow_fixed).
    pub(crate) fn fix_base(&self, base: &Uint<LIMBS>) -> FixedBase<LIMBS> {
        let span = Uint::<LIMBS>::BITS / TEETH as u32;
        let first = FixedMontyForm::new(base, &self.params);
        let teeth = std::iter::successors(Some(first), |x| Some(x.square_repeat_vartime(span)));
        FixedBase(teeth.take(TEETH).map(|tooth| tooth.retrieve()).collect())
    }

    /// One base to the power `exponents[i]`.
    pub(crate) fn pow_fixed(
        &self,
        base: &FixedBase<LIMBS>,
        exponents: &[Uint<LIMBS>],
    ) -> Residues<LIMBS> {
        self.backend.run(&self.params, Job::Fixed { teeth: &base.0, exponents })
    }

    fn montgomery_mul(&self, a: &Uint<LIMBS>, b: &Uint<LIMBS>) -> Uint<LIMBS> {
        library::montgomery_mul(&self.params, a, b)
    }
}

impl<const LIMBS: usize> Drop for Modulus<LIMBS> {
    fn drop(&mut self) {
        self.params.zeroize();
    }
}

impl<const LIMBS: usize> fmt::Debug for Modulus<LIMBS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Modulus").field("backend", &self.backend).finish_non_exhaustive()
    }
}

/// Big-endian numbers back to back, as [`Modulus::decode`] reads them.
pub fn encode<const LIMBS: usize>(values: &[Uint<LIMBS>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.len() * Uint::<LIMBS>::BYTES);
    for value in values {
        bytes.extend_from_slice(&Zeroizing::new(value.to_be_bytes()));
    }
    bytes
}

/// The parts that a fixed base cuts an exponent into; it saves all but one part's squarings.
const TEETH: usize = 8;

/// A base raised to the weight of each part of an exponent.
#[derive(Debug)]
pub(crate) struct FixedBase<const LIMBS: usize>(Vec<Uint<LIMBS>>);

/// [`Modulus::reduce`] for a bare modulus.
pub(crate) fn reduce<const LIMBS: usize>(bytes: &[u8], modulus: &Odd<Uint<LIMBS>>) -> Uint<LIMBS> {
    let (high, low) = bytes.split_at(bytes.len() - Uint::<LIMBS>::BYTES);
    let high = Uint::from_be_slice_truncated(high, Uint::<LIMBS>::BITS);
    Uint::rem_wide((Uint::from_be_slice(low), high), modulus.as_nz_ref())
}
