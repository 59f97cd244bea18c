//! Montgomery products of long numbers, one number in each lane.
//!
//! A number is a slice of vectors, lowest limb first. Limbs are narrower than lanes, so a column of
//! limb products is summed without carries. `R` is more than four times the modulus `m`, so
//! products of numbers below `2m` stay below `2m` and need no final subtraction (Walter, 1999).

use std::{hint::black_box, marker::PhantomData};

use zeroize::{Zeroize, Zeroizing};

use crate::lanes::{Lanes, Madd52, Mul32, kernel, unroll};

/// The limbs of one factor that stay in registers during a pass over the other.
const BLOCK: usize = 4;

type Block<M> = [<M as Multiplier>::Lanes; BLOCK];

/// How lanes multiply limbs: `a * b = low + high * 2^radix`.
pub(super) trait Multiplier {
    type Lanes: Lanes;

    /// The widest limbs for which a column's sum fits a lane, given the bits of `R`.
    fn radix(bits: usize) -> usize;
    fn add_low(sum: Self::Lanes, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn add_high(sum: Self::Lanes, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
}

/// A 32-bit multiplier, whose product is all `low`.
pub(super) struct Whole<L>(PhantomData<L>);

impl<L: Mul32> Multiplier for Whole<L> {
    type Lanes = L;

    fn radix(bits: usize) -> usize {
        // A lane holds 63 products of 29-bit limbs and a carry, or 255 of 28-bit limbs.
        if bits <= 29 * 60 { 29 } else { 28 }
    }

    #[inline(always)]
    fn add_low(sum: L, a: L, b: L) -> L {
        sum.madd32(a, b)
    }

    #[inline(always)]
    fn add_high(sum: L, _: L, _: L) -> L {
        sum
    }
}

/// A 52-bit multiplier, whose product comes in two halves.
pub(super) struct Split<L>(PhantomData<L>);

impl<L: Madd52> Multiplier for Split<L> {
    type Lanes = L;

    fn radix(_: usize) -> usize {
        52
    }

    #[inline(always)]
    fn add_low(sum: L, a: L, b: L) -> L {
        sum.madd52lo(a, b)
    }

    #[inline(always)]
    fn add_high(sum: L, a: L, b: L) -> L {
        sum.madd52hi(a, b)
    }
}

/// The limbs of one number in each lane.
#[derive(Clone)]
pub(super) struct Limbs<L>(pub(super) Vec<L>);

impl<L: Lanes> Zeroize for Limbs<L> {
    fn zeroize(&mut self) {
        self.0.fill(L::splat(0));
        zeroize::optimization_barrier(self.0.as_slice());
    }
}

/// The width and the number of the limbs for a modulus of this many bits.
pub(super) fn shape<M: Multiplier>(bits: usize) -> (usize, usize) {
    let radix = M::radix(bits + 2);
    (radix, (bits + 2).div_ceil(radix).next_multiple_of(BLOCK).max(2 * BLOCK))
}

/// A modulus and the room for a product.
pub(super) struct Montgomery<M: Multiplier> {
    radix: u32,
    modulus: Zeroizing<Limbs<M::Lanes>>,
    /// `-1/m` modulo a limb.
    negated_inverse: Zeroizing<u64>,
    columns: Zeroizing<Limbs<M::Lanes>>,
}

impl<M: Multiplier> Montgomery<M> {
    /// Takes the modulus in every lane, and its inverse modulo 2^64.
    pub(super) fn new(radix: usize, modulus: Limbs<M::Lanes>, inverse: u64) -> Self {
        Self {
            radix: radix as u32,
            negated_inverse: Zeroizing::new(inverse.wrapping_neg() & ((1 << radix) - 1)),
            columns: Zeroizing::new(Limbs(vec![M::Lanes::splat(0); 2 * modulus.0.len()])),
            modulus: Zeroizing::new(modulus),
        }
    }

    /// `value * factor / R`.
    pub(super) fn mul(&mut self, value: &mut [M::Lanes], factor: &[M::Lanes]) {
        let (a, b) = (value.as_chunks().0, factor.as_chunks().0);
        kernel!(M::Lanes, multiply::<M>(self.columns.0.as_chunks_mut().0, a, b, self.radix));
        self.reduce(value);
    }

    /// `value * value / R`.
    pub(super) fn square(&mut self, value: &mut [M::Lanes]) {
        let a = value.as_chunks().0;
        kernel!(M::Lanes, square::<M>(self.columns.0.as_chunks_mut().0, a, self.radix));
        self.reduce(value);
    }

    fn reduce(&mut self, result: &mut [M::Lanes]) {
        let (columns, modulus) = (&mut self.columns.0[..], self.modulus.0.as_chunks().0);
        kernel!(M::Lanes, {
            let (radix, inverse) = (self.radix, black_box(M::Lanes::splat(*self.negated_inverse)));
            clear_low_half::<M>(columns.as_chunks_mut().0, modulus, inverse, radix);
            let mut carry = M::Lanes::splat(0);
            for (limb, &column) in result.iter_mut().zip(&columns[columns.len() / 2..]) {
                let sum = column + carry;
                (*limb, carry) = (sum.low(radix), sum.shr(radix));
            }
        });
    }
}

/// In each lane, that lane of `table[index]`. Reads every entry.
pub(super) fn lookup<L: Lanes>(value: &mut [L], table: &[Limbs<L>], index: L) {
    kernel!(L, {
        for (at, block) in value.as_chunks_mut().0.iter_mut().enumerate() {
            let mut found = [L::splat(0); BLOCK];
            let (mut position, index) = (L::splat(0), black_box(index));
            for entry in table {
                let (wanted, entry) = (position.equals(index), entry.0.as_chunks::<BLOCK>().0[at]);
                unroll!(i in [0, 1, 2, 3] { found[i] = found[i] | (wanted & entry[i]) });
                position = position + L::splat(1);
            }
            *block = found;
        }
    });
}

/// Sets `columns` to `a * b`.
#[inline(always)]
fn multiply<M: Multiplier>(columns: &mut [Block<M>], a: &[Block<M>], b: &[Block<M>], radix: u32) {
    columns.fill([M::Lanes::splat(0); BLOCK]);
    for (at, x) in a.iter().enumerate() {
        add_product::<M>(&mut columns[at..], *x, None, b, M::Lanes::splat(0));
    }
    let mut carry = M::Lanes::splat(0);
    for column in columns.as_flattened_mut() {
        *column = carry_once(*column, &mut carry, radix);
    }
}

/// Sets `columns` to `a * a`, with each product of two different limbs computed once.
#[inline(always)]
fn square<M: Multiplier>(columns: &mut [Block<M>], a: &[Block<M>], radix: u32) {
    for (columns, x) in columns.as_chunks_mut().0.iter_mut().zip(a) {
        let mut sums = [M::Lanes::splat(0); 2 * BLOCK];
        unroll!(i in [0, 1, 2] {
            unroll!(j in [1, 2, 3] {
                if i < j {
                    sums[i + j] = M::add_low(sums[i + j], x[i], x[j]);
                    sums[i + j + 1] = M::add_high(sums[i + j + 1], x[i], x[j]);
                }
            });
        });
        *columns = [sums.as_chunks().0[0], sums.as_chunks().0[1]];
    }
    for at in 0..a.len() - 1 {
        add_product::<M>(&mut columns[2 * at + 1..], a[at], None, &a[at + 1..], M::Lanes::splat(0));
    }
    let (pairs, mut carry) = (columns.as_flattened_mut().as_chunks_mut().0, M::Lanes::splat(0));
    for ([even, odd], &limb) in pairs.iter_mut().zip(a.as_flattened()) {
        *even = carry_once(M::add_low(*even + *even, limb, limb), &mut carry, radix);
        *odd = carry_once(M::add_high(*odd + *odd, limb, limb), &mut carry, radix);
    }
}

/// Adds the multiple of the modulus that makes `columns` a multiple of `R`.
#[inline(always)]
fn clear_low_half<M: Multiplier>(
    columns: &mut [Block<M>],
    modulus: &[Block<M>],
    inverse: M::Lanes,
    radix: u32,
) {
    let [first, second, rest @ ..] = modulus else { unreachable!("numbers have two blocks") };
    let (mut x, mut carry) = quotients::<M>(&columns[0], first, inverse, radix);
    for at in 1..=modulus.len() {
        let high = add_block::<M>(&mut columns[at], x, Some(first), Some(second), carry);
        // The next quotients are one long chain. Pinned here, it overlaps the products below.
        let next = black_box(quotients::<M>(&columns[at], first, inverse, radix));
        add_product::<M>(&mut columns[at + 1..], x, Some(second), rest, high);
        (x, carry) = next;
    }
}

/// The multiple of the modulus that clears a block of columns, and the carry out of that block.
#[inline(always)]
fn quotients<M: Multiplier>(
    columns: &Block<M>,
    modulus: &Block<M>,
    inverse: M::Lanes,
    radix: u32,
) -> (Block<M>, M::Lanes) {
    let zero = M::Lanes::splat(0);
    let (mut x, mut carry) = ([zero; BLOCK], zero);
    unroll!(at in [0, 1, 2, 3] {
        let (mut low, mut high) = (columns[at], zero);
        for row in 0..at {
            low = M::add_low(low, x[row], modulus[at - row]);
            high = M::add_high(high, x[row], modulus[at - row]);
        }
        low = low + carry;
        x[at] = M::add_low(zero, low.low(radix), inverse).low(radix);
        carry = M::add_low(low, x[at], modulus[0]).shr(radix) + M::add_high(high, x[at], modulus[0]);
    });
    (x, carry)
}

/// Adds `x * y`, and what `x` times the block `below` the first of `y` still owes these columns.
#[inline(always)]
fn add_product<M: Multiplier>(
    columns: &mut [Block<M>],
    x: Block<M>,
    below: Option<&Block<M>>,
    y: &[Block<M>],
    mut high: M::Lanes,
) {
    let columns = &mut columns[..=y.len()];
    high = add_block::<M>(&mut columns[0], x, below, y.first(), high);
    for at in 1..y.len() {
        high = add_block::<M>(&mut columns[at], x, Some(&y[at - 1]), Some(&y[at]), high);
    }
    if let Some(last) = y.last() {
        add_block::<M>(&mut columns[y.len()], x, Some(last), None, high);
    }
}

/// Adds one block of the columns of `x` times a number, from the number's block at that `level`
/// and the one `below`. Takes and returns the high halves that pass from block to block.
#[inline(always)]
fn add_block<M: Multiplier>(
    columns: &mut Block<M>,
    x: Block<M>,
    below: Option<&Block<M>>,
    level: Option<&Block<M>>,
    mut high: M::Lanes,
) -> M::Lanes {
    unroll!(at in [0, 1, 2, 3] {
        let mut low = columns[at] + std::mem::replace(&mut high, M::Lanes::splat(0));
        unroll!(row in [0, 1, 2, 3] {
            if let Some(y) = if row <= at { level } else { below } {
                let y = y[(BLOCK + at - row) % BLOCK];
                (low, high) = (M::add_low(low, x[row], y), M::add_high(high, x[row], y));
            }
        });
        columns[at] = low;
    });
    high
}

/// Moves a column's excess to the next one, which makes room for the products of the reduction.
#[inline(always)]
fn carry_once<L: Lanes>(column: L, carry: &mut L, radix: u32) -> L {
    column.low(radix) + std::mem::replace(carry, column.shr(radix))
}
