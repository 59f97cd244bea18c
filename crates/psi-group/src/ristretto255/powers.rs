//! Inverses and square roots in the field, which both come from one fixed exponentiation.

use super::{
    constants::{ONE, SQRT_M1},
    field::{Fe, Multiplier},
};
use crate::lanes::kernel;

impl<M: Multiplier> Fe<M> {
    /// Inverts in place with one exponentiation (Montgomery's trick). Zero stays zero.
    pub(super) fn invert_all(values: &mut [Self]) {
        kernel!(M::Lanes, {
            let (zero, one) = (Self::constant([0; 4]), Self::constant(ONE));
            let mut prefixes = Vec::with_capacity(values.len());
            let mut running = one;
            for value in values.iter_mut() {
                let is_zero = value.is_zero();
                *value = Self::select(is_zero, one, *value);
                prefixes.push(Self::select(is_zero, zero, running));
                running = running * *value;
            }
            // p - 2 = 8 * (p - 5) / 8 + 3.
            let [power] = Self::squared(Self::pow_p58([running]), 3);
            running = power * running.square() * running;
            for (value, prefix) in values.iter_mut().zip(prefixes).rev() {
                (*value, running) = (running * prefix, running * *value);
            }
        });
    }

    /// `SQRT_RATIO_M1` of RFC 9496 for each `(u, v)`: the mask of the lanes where `u / v` is a
    /// square, and the non-negative root of `u / v` there and of `SQRT_M1 * u / v` elsewhere.
    pub(super) fn sqrt_ratios(ratios: &[(Self, Self)]) -> Vec<(M::Lanes, Self)> {
        // One chain of squarings waits on its own latency; two keep the multipliers busy.
        let mut powers: Vec<_> = ratios.iter().map(|&(u, v)| u * v).collect();
        let (pairs, rest) = powers.as_chunks_mut::<2>();
        pairs.iter_mut().for_each(|pair| *pair = Self::pow_p58(*pair));
        rest.iter_mut().for_each(|last| [*last] = Self::pow_p58([*last]));

        let finish = |(&(u, v), power): (&(Self, Self), Self)| {
            kernel!(M::Lanes, {
                let i = Self::constant(SQRT_M1);
                let root = u * power;
                let check = v * root.square();
                let (correct, flipped) = ((check - u).is_zero(), (check + u).is_zero());
                let rotate = flipped | (check + u * i).is_zero();
                (correct | flipped, Self::select(rotate, root * i, root).abs())
            })
        };
        ratios.iter().zip(powers).map(finish).collect()
    }

    /// Raises to `(p - 5) / 8 = 2^252 - 3`. Each `ones_n` is the power `2^n - 1`.
    fn pow_p58<const N: usize>(ones_1: [Self; N]) -> [Self; N] {
        let append = |high, shift, low: [Self; N]| {
            let shifted = Self::squared(high, shift);
            std::array::from_fn(|i| shifted[i] * low[i])
        };
        let ones_2 = append(ones_1, 1, ones_1);
        let ones_4 = append(ones_2, 2, ones_2);
        let ones_5 = append(ones_4, 1, ones_1);
        let ones_10 = append(ones_5, 5, ones_5);
        let ones_20 = append(ones_10, 10, ones_10);
        let ones_25 = append(ones_20, 5, ones_5);
        let ones_50 = append(ones_25, 25, ones_25);
        let ones_100 = append(ones_50, 50, ones_50);
        let ones_125 = append(ones_100, 25, ones_25);
        let ones_250 = append(ones_125, 125, ones_125);
        append(ones_250, 2, ones_1)
    }

    /// Squares `times` times over.
    fn squared<const N: usize>(values: [Self; N], times: usize) -> [Self; N] {
        kernel!(M::Lanes, {
            let mut values = values;
            for _ in 0..times {
                for value in &mut values {
                    *value = value.square_wide().carry();
                }
            }
            values
        })
    }
}
