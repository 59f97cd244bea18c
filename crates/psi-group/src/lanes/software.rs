//! Eight lanes in plain Rust, so that any machine can test the code of every back end.
//!
//! Where the hardware would drop bits of a factor or a sum without notice, these lanes panic.

use std::{array, ops};

use super::{Fma, Lanes, MAX_LANES, Madd52, Mul32};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Software([u64; MAX_LANES]);

impl Software {
    fn zip(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self(array::from_fn(|lane| operation(self.0[lane], other.0[lane])))
    }

    /// Adds `part` of the product of two factors of at most `bits` bits.
    #[inline(never)]
    fn madd(self, a: Self, b: Self, bits: u32, part: impl Fn(u128) -> u128) -> Self {
        let product = a.zip(b, |a, b| {
            assert!((a | b) >> bits == 0, "a factor has more than {bits} bits");
            part(u128::from(a) * u128::from(b)) as u64
        });
        self.zip(product, u64::strict_add)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $operation:path),*) => {$(
        impl ops::$operator for Software {
            type Output = Self;

            #[inline(never)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, $operation)
            }
        }
    )*};
}

operators!(Add add u64::wrapping_add, Sub sub u64::wrapping_sub);
operators!(BitAnd bitand u64::bitand, BitOr bitor u64::bitor, BitXor bitxor u64::bitxor);

impl Lanes for Software {
    const COUNT: usize = MAX_LANES;
    const NAME: &'static str = "software";

    #[inline(never)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    fn splat(value: u64) -> Self {
        Self([value; MAX_LANES])
    }

    fn from_array(values: [u64; MAX_LANES]) -> Self {
        Self(values)
    }

    fn to_array(self) -> [u64; MAX_LANES] {
        self.0
    }

    #[inline(never)]
    fn shl(self, bits: u32) -> Self {
        Self(self.0.map(|lane| lane << bits))
    }

    #[inline(never)]
    fn shr(self, bits: u32) -> Self {
        Self(self.0.map(|lane| lane >> bits))
    }

    fn equals(self, other: Self) -> Self {
        self.zip(other, |a, b| u64::from(a == b).wrapping_neg())
    }
}

impl Madd52 for Software {
    fn madd52lo(self, a: Self, b: Self) -> Self {
        self.madd(a, b, 52, |product| product % (1 << 52))
    }

    fn madd52hi(self, a: Self, b: Self) -> Self {
        self.madd(a, b, 52, |product| product >> 52)
    }

    fn times(self, factor: u64) -> Self {
        self.zip(Self::splat(factor), u64::strict_mul)
    }
}

impl Mul32 for Software {
    fn mul32(self, other: Self) -> Self {
        Self::splat(0).madd32(self, other)
    }

    fn madd32(self, a: Self, b: Self) -> Self {
        self.madd(a, b, 32, |product| product)
    }
}

impl Fma for Software {
    #[inline(never)]
    fn float_add(self, other: Self) -> Self {
        self.zip(other, |a, b| {
            let (a, b) = (f64::from_bits(a), f64::from_bits(b));
            let sum = a + b;
            assert!(sum - a == b && sum - b == a, "a sum was rounded");
            sum.to_bits()
        })
    }

    fn float_sub(self, other: Self) -> Self {
        self.float_add(other ^ Self::splat(1 << 63))
    }

    #[inline(never)]
    fn float_madd(self, a: Self, b: Self) -> Self {
        Self(array::from_fn(|lane| {
            let [sum, a, b] = [self.0[lane], a.0[lane], b.0[lane]].map(f64::from_bits);
            assert!(!a.is_subnormal() && !b.is_subnormal() && !sum.is_subnormal());
            a.mul_add(b, sum).to_bits()
        }))
    }

    fn pin(self) -> Self {
        self
    }
}
