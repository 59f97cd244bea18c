//! Exponentiation, written once for any number of lanes.

use crypto_bigint::{Uint, Word};
use zeroize::{Zeroize, Zeroizing};

use super::Residues;

/// The exponent bits that one table lookup consumes. Five would save as many products as the
/// longer lookup costs.
const WINDOW: usize = 4;

/// A batch of exponentiations.
#[derive(Clone, Copy)]
pub(super) enum Job<'a, const LIMBS: usize> {
    /// Each base has its own secret exponent.
    Each { bases: &'a [Uint<LIMBS>], exponents: &'a [Uint<LIMBS>] },
    /// The bases share a short, public, positive exponent.
    Public { bases: &'a [Uint<LIMBS>], exponent: u32 },
    /// Each secret exponent is cut into equal parts, lowest first, and each part has its own base.
    Fixed { teeth: &'a [Uint<LIMBS>], exponents: &'a [Uint<LIMBS>] },
}

/// Constant-time modular products of [`LANES`](Self::LANES) numbers at once.
pub(super) trait Arithmetic<const LIMBS: usize> {
    /// The numbers in a [`Value`](Self::Value).
    const LANES: usize;
    /// One number in each lane.
    type Value: Clone + Zeroize;

    /// Takes one to [`LANES`](Self::LANES) numbers; the last one fills the spare lanes.
    fn load(&mut self, numbers: &[Uint<LIMBS>]) -> Self::Value;

    /// Gives the first lanes' numbers, fully reduced.
    fn store(&mut self, value: &Self::Value, numbers: &mut [Uint<LIMBS>]);

    /// Multiplies `value` by `factor`.
    fn mul(&mut self, value: &mut Self::Value, factor: &Self::Value);

    /// Squares `value`.
    fn square(&mut self, value: &mut Self::Value);

    /// Sets each lane of `value` from the entry `index(lane)`, reading the whole table.
    fn lookup(&self, value: &mut Self::Value, table: &[Self::Value], index: impl Fn(usize) -> u8);
}

impl<const LIMBS: usize> Job<'_, LIMBS> {
    /// The number of results.
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Each { bases, .. } | Self::Public { bases, .. } => bases.len(),
            Self::Fixed { exponents, .. } => exponents.len(),
        }
    }

    pub(super) fn run<A: Arithmetic<LIMBS>>(self, arithmetic: &mut A) -> Residues<LIMBS> {
        let mut results = Zeroizing::new(vec![Uint::ZERO; self.len()]);
        let groups = results.chunks_mut(A::LANES);
        match self {
            Self::Each { bases, exponents } => {
                let inputs = bases.chunks(A::LANES).zip(exponents.chunks(A::LANES));
                for (results, (bases, exponents)) in groups.zip(inputs) {
                    let table = small_powers(arithmetic, bases);
                    pow_windowed(arithmetic, &[table], exponents, results);
                }
            }
            Self::Public { bases, exponent } => {
                for (results, bases) in groups.zip(bases.chunks(A::LANES)) {
                    pow_bitwise(arithmetic, bases, exponent, results);
                }
            }
            Self::Fixed { teeth, exponents } => {
                let tables: Vec<_> =
                    teeth.iter().map(|&tooth| small_powers(arithmetic, &[tooth])).collect();
                for (results, exponents) in groups.zip(exponents.chunks(A::LANES)) {
                    pow_windowed(arithmetic, &tables, exponents, results);
                }
            }
        }
        results
    }
}

/// The bases to every power that fits a window.
fn small_powers<const LIMBS: usize, A: Arithmetic<LIMBS>>(
    arithmetic: &mut A,
    bases: &[Uint<LIMBS>],
) -> Zeroizing<Vec<A::Value>> {
    let mut table = Zeroizing::new(Vec::with_capacity(1 << WINDOW));
    table.extend([arithmetic.load(&[Uint::ONE]), arithmetic.load(bases)]);
    for exponent in 2..1 << WINDOW {
        let mut power = table[exponent - 1].clone();
        arithmetic.mul(&mut power, &table[1]);
        table.push(power);
    }
    table
}

/// Straus's method with fixed windows: each table takes its part of the exponents.
fn pow_windowed<const LIMBS: usize, A: Arithmetic<LIMBS>>(
    arithmetic: &mut A,
    tables: &[Zeroizing<Vec<A::Value>>],
    exponents: &[Uint<LIMBS>],
    results: &mut [Uint<LIMBS>],
) {
    let span = Uint::<LIMBS>::BITS as usize / tables.len();
    let mut power = Zeroizing::new(tables[0][0].clone());
    let mut factor = power.clone();
    for offset in (0..span).step_by(WINDOW).rev() {
        for _ in 0..WINDOW {
            arithmetic.square(&mut power);
        }
        for (part, table) in tables.iter().enumerate() {
            let bit = part * span + offset;
            let index = |lane| exponents.get(lane).map_or(0, |exponent| window(exponent, bit));
            arithmetic.lookup(&mut factor, table, index);
            arithmetic.mul(&mut power, &factor);
        }
    }
    arithmetic.store(&power, results);
}

/// Square and multiply, branching on the exponent.
fn pow_bitwise<const LIMBS: usize, A: Arithmetic<LIMBS>>(
    arithmetic: &mut A,
    bases: &[Uint<LIMBS>],
    exponent: u32,
    results: &mut [Uint<LIMBS>],
) {
    let base = Zeroizing::new(arithmetic.load(bases));
    let mut power = base.clone();
    for bit in (0..exponent.ilog2()).rev() {
        arithmetic.square(&mut power);
        if exponent >> bit & 1 == 1 {
            arithmetic.mul(&mut power, &base);
        }
    }
    arithmetic.store(&power, results);
}

/// The window that starts at `bit`, a multiple of its width.
fn window<const LIMBS: usize>(exponent: &Uint<LIMBS>, bit: usize) -> u8 {
    let word_bits = Word::BITS as usize;
    (exponent.as_words()[bit / word_bits] >> (bit % word_bits)) as u8 & ((1 << WINDOW) - 1)
}
