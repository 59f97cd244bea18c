//! The 512-bit carry-less lanes in plain Rust.

use std::array;

use super::Carryless;
use crate::lanes::{Lanes, Software};

impl Carryless for Software {
    #[inline(never)]
    fn clmul(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.to_array(), other.to_array());
        let products: [u128; Self::COUNT] = array::from_fn(|lane| product(a[lane], b[lane]));
        [0, 1].map(|parity| {
            Self::from_array(array::from_fn(|i| (products[i & !1 | parity] >> (i % 2 * 64)) as u64))
        })
    }

    #[inline(never)]
    fn words(wide: [Self; 2]) -> [Self; 2] {
        let wide = wide.map(Self::to_array);
        [0, 1].map(|word| Self::from_array(array::from_fn(|i| wide[i % 2][i & !1 | word])))
    }
}

fn product(a: u64, mut b: u64) -> u128 {
    let mut sum = 0;
    while b != 0 {
        sum ^= u128::from(a) << b.trailing_zeros();
        b &= b - 1;
    }
    sum
}
