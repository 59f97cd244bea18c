//! Vectors of 64-bit integers, one lane for each item of a batch.
//!
//! Arithmetic is written once, generic over [`Lanes`]. The types behind the traits are private to
//! this module, and generic code is handed one only by a function such as [`with_madd52`], after
//! the processor has been checked. That is what makes their methods safe to call.
//!
//! A method compiles to its instruction only inside [`kernel!`]. So hot code is a `kernel!` whose
//! callees are `#[inline(always)]` and use plain loops, not closures or iterator adapters.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub(crate) mod carryless;
#[cfg(target_arch = "x86_64")]
mod ifma;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
mod software;
pub(crate) mod window;

use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

#[cfg(target_arch = "x86_64")]
pub(crate) use self::{
    avx2::{with_fma, with_mul32},
    ifma::with_madd52,
};
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::with_fma;
#[cfg(test)]
pub(crate) use software::Software;

/// The most lanes in a vector.
pub(crate) const MAX_LANES: usize = 8;

/// Unsigned 64-bit lanes. Sums and differences wrap. A *mask* is all ones or zero in each lane.
pub(crate) trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Send
    + Sync
    + 'static
{
    /// The number of lanes.
    const COUNT: usize;
    /// The name of the back end.
    const NAME: &'static str;

    /// Runs `body` in a function of its own, compiled for this instruction set. See [`kernel!`].
    fn enter<R>(body: impl FnOnce() -> R) -> R;

    /// The same value in every lane.
    fn splat(value: u64) -> Self;

    /// The first [`COUNT`](Self::COUNT) values.
    fn from_array(values: [u64; MAX_LANES]) -> Self;

    /// The lanes, then zeros.
    fn to_array(self) -> [u64; MAX_LANES];

    /// Shifts left by a public count below 64.
    fn shl(self, bits: u32) -> Self;

    /// Shifts right by a public count below 64.
    fn shr(self, bits: u32) -> Self;

    /// The mask of the lanes that are equal.
    fn equals(self, other: Self) -> Self;

    /// The low `bits` bits of each lane.
    #[inline(always)]
    fn low(self, bits: u32) -> Self {
        self & Self::splat((1 << bits) - 1)
    }

    /// The mask of the lanes whose lowest bit is set.
    #[inline(always)]
    fn is_odd(self) -> Self {
        Self::splat(0) - self.low(1)
    }

    /// For a mask: `set` in its lanes, and `clear` in the others.
    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        clear ^ (self & (set ^ clear))
    }

    /// Transposes up to [`COUNT`](Self::COUNT) rows, one to a lane. Spare lanes are zero.
    #[inline(always)]
    fn from_rows<const N: usize>(rows: &[[u64; N]]) -> [Self; N] {
        let mut columns = [[0; MAX_LANES]; N];
        for (lane, row) in rows.iter().enumerate() {
            for i in 0..N {
                columns[i][lane] = row[i];
            }
        }
        let mut vectors = [Self::splat(0); N];
        for i in 0..N {
            vectors[i] = Self::from_array(columns[i]);
        }
        vectors
    }

    /// The inverse of [`from_rows`](Self::from_rows); rows past the last lane are zero.
    #[inline(always)]
    fn to_rows<const N: usize>(vectors: &[Self; N]) -> [[u64; N]; MAX_LANES] {
        let mut rows = [[0; N]; MAX_LANES];
        for (i, vector) in vectors.iter().enumerate() {
            let column = vector.to_array();
            for lane in 0..Self::COUNT {
                rows[lane][i] = column[lane];
            }
        }
        rows
    }
}

/// Lanes with a 52-bit multiplier. Both factors must be below 2^52.
pub(crate) trait Madd52: Lanes {
    /// Adds the low 52 bits of `a * b`.
    fn madd52lo(self, a: Self, b: Self) -> Self;

    /// Adds the high 52 bits of `a * b`.
    fn madd52hi(self, a: Self, b: Self) -> Self;

    /// The product with a constant, for lanes of any size; it must fit in 64 bits.
    fn times(self, factor: u64) -> Self;
}

/// Lanes with a 32-bit multiplier. Both factors must be below 2^32.
pub(crate) trait Mul32: Lanes {
    /// The 64-bit product.
    fn mul32(self, other: Self) -> Self;

    /// Adds `a * b`.
    #[inline(always)]
    fn madd32(self, a: Self, b: Self) -> Self {
        self + a.mul32(b)
    }
}

/// Lanes whose bits can also be read as `f64`, with a fused multiply-add that rounds to nearest.
///
/// The values must be whole numbers: subnormal ones take longer on some processors.
pub(crate) trait Fma: Mul32 {
    /// The sum, which must be exact.
    fn float_add(self, other: Self) -> Self;

    /// The difference, which must be exact.
    fn float_sub(self, other: Self) -> Self;

    /// Adds `a * b`, and rounds once.
    fn float_madd(self, a: Self, b: Self) -> Self;

    /// The same value, computed by this point of the program.
    ///
    /// The compiler likes to form all terms of a long sum before adding any, and spills them.
    fn pin(self) -> Self;
}

/// Code that [`with_madd52`] runs. It often returns a `&'static dyn` back end, chosen once.
pub(crate) trait OnMadd52 {
    type Output;

    fn run<L: Madd52>(self) -> Self::Output;
}

/// Code that [`with_mul32`] runs.
pub(crate) trait OnMul32 {
    type Output;

    fn run<L: Mul32>(self) -> Self::Output;
}

/// Code that [`with_fma`] runs.
pub(crate) trait OnFma {
    type Output;

    fn run<L: Fma>(self) -> Self::Output;
}

/// This architecture has no such lanes.
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
pub(crate) fn with_fma<C: OnFma>(_: C) -> Option<C::Output> {
    None
}

/// This architecture has no such lanes.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn with_madd52<C: OnMadd52>(_: C) -> Option<C::Output> {
    None
}

/// This architecture has no such lanes.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn with_mul32<C: OnMul32>(_: C) -> Option<C::Output> {
    None
}

/// `kernel!(L, body)` compiles `body` as one function with the instructions of the lanes `L`.
macro_rules! kernel {
    ($lanes:ty, $body:expr) => {
        <$lanes as $crate::lanes::Lanes>::enter(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use kernel;

/// `unroll!(i in [0, 1, 2] body)` repeats `body`, so that limbs stay in registers.
macro_rules! unroll {
    ($index:ident in [$($value:literal),*] $body:block) => {
        $({
            let $index: usize = $value;
            $body
        })*
    };
}
pub(crate) use unroll;

/// Implements binary operators on a vector type, each by one intrinsic.
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
macro_rules! operators {
    ($vector:ty: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the type is in use only once its instructions have been detected.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
use operators;
