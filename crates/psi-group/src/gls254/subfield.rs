//! GF(2^127), as polynomials over GF(2) modulo `z^127 + z^63 + 1`.

use std::{
    array,
    hint::black_box,
    ops::{Add, Mul},
    sync::LazyLock,
};

use crrl::field::GFb127;

use crate::{
    curve::Field,
    lanes::{carryless::Carryless, kernel},
};

/// A polynomial of 128 bits in each lane. It is reduced only by `z^128 = z^64 + z`, so an element
/// has two forms.
#[derive(Clone, Copy)]
pub(super) struct Subfield<L> {
    pub(super) low: L,
    pub(super) high: L,
}

/// An unreduced product, as Karatsuba's three terms: low, mixed and high.
#[derive(Clone, Copy)]
pub(super) struct Product<L>([[L; 2]; 3]);

impl<L: Carryless> Subfield<L> {
    /// The polynomial with these low 64 coefficients.
    #[inline(always)]
    pub(super) fn small(low: L) -> Self {
        Self { low, high: L::splat(0) }
    }

    #[inline(always)]
    pub(super) fn product(self, other: Self) -> Product<L> {
        let mixed = (self.low ^ self.high).clmul(other.low ^ other.high);
        Product([self.low.clmul(other.low), mixed, self.high.clmul(other.high)])
    }

    /// Squaring spreads the bits out, so the reduction can come first, on half as many bits.
    #[inline(always)]
    pub(super) fn square(self) -> Self {
        let odd = self.high ^ self.high.shr(32);
        let [low, high] = (self.low ^ odd.shl(32)).interleave(odd);
        Self { low, high }
    }

    /// The product with `1 + z^shift`, for a shift below 63.
    #[inline(always)]
    pub(super) fn times_binomial(self, shift: u32) -> Self {
        let overflow = self.high.shr(64 - shift);
        let low = self.low.shl(shift) ^ overflow.shl(1);
        self + Self { low, high: self.high.shl(shift) ^ self.low.shr(64 - shift) ^ overflow }
    }

    /// The quotient by `z^2`: a multiple of the modulus clears the two lowest bits.
    #[inline(always)]
    pub(super) fn over_z_squared(self) -> Self {
        let wrapped = self.low.low(2).shl(61);
        Self {
            low: self.low.shr(2) ^ self.high.shl(62) ^ wrapped,
            high: self.high.shr(2) ^ wrapped,
        }
    }

    /// The root of the even terms, plus that of the odd terms by `sqrt(z) = z^64 + z^32`.
    #[inline(always)]
    pub(super) fn sqrt(self) -> Self {
        let even = even_bits(self.low) | even_bits(self.high).shl(32);
        let odd = even_bits(self.low.shr(1)) | even_bits(self.high.shr(1)).shl(32);
        Self { low: even ^ odd.shl(32), high: odd ^ odd.shr(32) }
    }

    /// The form of at most 127 bits.
    #[inline(always)]
    pub(super) fn canonical(self) -> Self {
        let top = self.high.shr(63);
        Self { low: self.low ^ top ^ top.shl(63), high: self.high.low(63) }
    }

    /// The trace, 0 or 1, which in this basis is the constant term of the canonical form.
    #[inline(always)]
    pub(super) fn trace(self) -> L {
        self.low.low(1) ^ self.high.shr(63)
    }

    /// A solution of `x^2 + x = self + trace(self)`. The map is linear, so it sums the images of
    /// the set bits.
    pub(super) fn half_trace(self) -> Self {
        static IMAGES: LazyLock<[[[u64; 2]; 64]; 2]> = LazyLock::new(|| {
            let image = |basis: u128| {
                let image = GFb127::w64le(basis as u64, (basis >> 64) as u64).halftrace();
                let image = u128::from_le_bytes(image.encode());
                [image as u64, (image >> 64) as u64]
            };
            array::from_fn(|word| array::from_fn(|bit| image(1 << (64 * word + 63 - bit))))
        });
        let images = &*IMAGES;
        kernel!(L, {
            let mut sum = Self::small(L::splat(0));
            for (mut word, images) in [(self.low, &images[0]), (self.high, &images[1])] {
                for &[low, high] in images {
                    let set = L::splat(0) - word.shr(63);
                    sum = sum + Self { low: set & L::splat(low), high: set & L::splat(high) };
                    word = word + word;
                }
            }
            sum
        })
    }
}

impl<L: Carryless> Product<L> {
    #[inline(always)]
    pub(super) fn reduce(self) -> Subfield<L> {
        let [low, mixed, high] = [L::words(self.0[0]), L::words(self.0[1]), L::words(self.0[2])];
        // The sum of the product's top two words, which both fold onto the bottom two.
        let folded = low[1] ^ mixed[1] ^ high[0];
        Subfield {
            low: low[0] ^ folded.shl(1),
            high: low[0] ^ mixed[0] ^ mixed[1] ^ folded.shr(63) ^ high[1].shl(1),
        }
    }
}

impl<L: Carryless> Add for Product<L> {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        for (term, other) in self.0.iter_mut().zip(other.0) {
            *term = [term[0] ^ other[0], term[1] ^ other[1]];
        }
        self
    }
}

impl<L: Carryless> Add for Subfield<L> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { low: self.low ^ other.low, high: self.high ^ other.high }
    }
}

impl<L: Carryless> Mul for Subfield<L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.product(other).reduce()
    }
}

impl<L: Carryless> Field for Subfield<L> {
    type Lanes = L;

    #[inline(always)]
    fn one() -> Self {
        Self::small(L::splat(1))
    }

    #[inline(always)]
    fn is_zero(&self) -> L {
        let Self { low, high } = self.canonical();
        (low | high).equals(L::splat(0))
    }

    #[inline(always)]
    fn select(mask: L, set: Self, clear: Self) -> Self {
        let mask = black_box(mask);
        Self { low: mask.select(set.low, clear.low), high: mask.select(set.high, clear.high) }
    }

    /// Itoh and Tsujii's chain to the power `2^127 - 2`.
    #[inline(always)]
    fn invert(self) -> Self {
        // Each round turns the power `2^ones - 1` into `2^(2 ones + 1) - 1`.
        let mut power = self;
        for ones in [1, 3, 7, 15, 31, 63] {
            let mut shifted = power;
            for _ in 0..ones {
                shifted = shifted.square();
            }
            power = (shifted * power).square();
            if ones < 63 {
                power = power * self;
            }
        }
        power
    }
}

/// The even bits of each lane, packed into its low half.
#[inline(always)]
fn even_bits<L: Carryless>(word: L) -> L {
    let mut packed = word & L::splat(u64::MAX / 3);
    for shift in [1, 2, 4, 8, 16] {
        packed = (packed | packed.shr(shift)) & L::splat(u64::MAX / ((1 << (2 * shift)) + 1));
    }
    packed
}
