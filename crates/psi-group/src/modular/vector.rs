//! Exponentiation on integer lanes: the way into and out of their limbs.

use crypto_bigint::{CtAssign, CtEq, Uint, Word, modular::FixedMontyParams};
use zeroize::Zeroizing;

use super::{
    Residues,
    montgomery::{self, Limbs, Montgomery, Multiplier, Split, Whole},
    power::{Arithmetic, Job},
};
use crate::lanes::{Lanes, MAX_LANES, Madd52, Mul32, OnMadd52, OnMul32};

/// A job and its modulus, ready for either kind of lanes.
pub(super) struct OnLanes<'a, const LIMBS: usize>(
    pub(super) &'a FixedMontyParams<LIMBS>,
    pub(super) Job<'a, LIMBS>,
);

impl<const LIMBS: usize> OnMul32 for OnLanes<'_, LIMBS> {
    type Output = Residues<LIMBS>;

    fn run<L: Mul32>(self) -> Residues<LIMBS> {
        self.1.run(&mut Vectors::<Whole<L>, LIMBS>::new(self.0))
    }
}

impl<const LIMBS: usize> OnMadd52 for OnLanes<'_, LIMBS> {
    type Output = Residues<LIMBS>;

    fn run<L: Madd52>(self) -> Residues<LIMBS> {
        self.1.run(&mut Vectors::<Split<L>, LIMBS>::new(self.0))
    }
}

const WORD_BITS: usize = Word::BITS as usize;

struct Vectors<'a, M: Multiplier, const LIMBS: usize> {
    modulus: &'a Uint<LIMBS>,
    montgomery: Montgomery<M>,
    r_squared: Zeroizing<Limbs<M::Lanes>>,
    one: Limbs<M::Lanes>,
}

impl<'a, M: Multiplier, const LIMBS: usize> Vectors<'a, M, LIMBS> {
    const BITS: usize = LIMBS * WORD_BITS;

    fn new(params: &'a FixedMontyParams<LIMBS>) -> Self {
        let (radix, count) = montgomery::shape::<M>(Self::BITS);
        let modulus = params.modulus();
        // The library's `R` is 2^BITS, and ours is a little larger.
        let r_squared = (0..2 * (radix * count - Self::BITS))
            .fold(*params.r2(), |power, _| power.double_mod(modulus.as_nz_ref()));
        let inverse = (*params.mod_inv()).into();
        Self {
            modulus,
            montgomery: Montgomery::new(radix, Self::to_limbs(&[modulus.get()]), inverse),
            r_squared: Zeroizing::new(Self::to_limbs(&[r_squared])),
            one: Self::to_limbs(&[Uint::ONE]),
        }
    }

    fn to_limbs(numbers: &[Uint<LIMBS>]) -> Limbs<M::Lanes> {
        let (radix, count) = montgomery::shape::<M>(Self::BITS);
        let limb = |index: usize| {
            let (first, shift) = (index * radix / WORD_BITS, index * radix % WORD_BITS);
            let mut lanes = [0; MAX_LANES];
            for (lane, limb) in lanes.iter_mut().enumerate().take(M::Lanes::COUNT) {
                let words = numbers[lane.min(numbers.len() - 1)].as_words();
                let words = words.iter().skip(first).take(128 / WORD_BITS).rev();
                let span = words.fold(0, |span, &word| span << WORD_BITS | u128::from(word));
                *limb = (span >> shift) as u64 & ((1 << radix) - 1);
            }
            M::Lanes::from_array(lanes)
        };
        Limbs((0..count).map(limb).collect())
    }

    /// Fills zeroed numbers from the first lanes.
    fn from_limbs(limbs: &[M::Lanes], numbers: &mut [Uint<LIMBS>]) {
        let (radix, _) = montgomery::shape::<M>(Self::BITS);
        for (index, limb) in limbs.iter().enumerate() {
            let (first, shift) = (index * radix / WORD_BITS, index * radix % WORD_BITS);
            for (number, limb) in numbers.iter_mut().zip(limb.to_array()) {
                let mut span = u128::from(limb) << shift;
                for word in number.as_mut_words().iter_mut().skip(first).take(128 / WORD_BITS) {
                    *word |= span as Word;
                    span >>= WORD_BITS;
                }
            }
        }
    }
}

impl<M: Multiplier, const LIMBS: usize> Arithmetic<LIMBS> for Vectors<'_, M, LIMBS> {
    const LANES: usize = M::Lanes::COUNT;
    type Value = Limbs<M::Lanes>;

    fn load(&mut self, numbers: &[Uint<LIMBS>]) -> Self::Value {
        let mut value = Self::to_limbs(numbers);
        self.montgomery.mul(&mut value.0, &self.r_squared.0);
        value
    }

    fn store(&mut self, value: &Self::Value, numbers: &mut [Uint<LIMBS>]) {
        let mut plain = Zeroizing::new(value.clone());
        self.montgomery.mul(&mut plain.0, &self.one.0);
        numbers.fill(Uint::ZERO);
        Self::from_limbs(&plain.0, numbers);
        // A product with one is at most the modulus.
        for number in numbers {
            let is_modulus = number.ct_eq(self.modulus);
            number.ct_assign(&Uint::ZERO, is_modulus);
        }
    }

    fn mul(&mut self, value: &mut Self::Value, factor: &Self::Value) {
        self.montgomery.mul(&mut value.0, &factor.0);
    }

    fn square(&mut self, value: &mut Self::Value) {
        self.montgomery.square(&mut value.0);
    }

    fn lookup(&self, value: &mut Self::Value, table: &[Self::Value], index: impl Fn(usize) -> u8) {
        let index = M::Lanes::from_array(std::array::from_fn(|lane| index(lane).into()));
        montgomery::lookup(&mut value.0, table, index);
    }
}
