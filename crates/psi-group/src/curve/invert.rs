//! Many inversions for the price of one (Montgomery's trick).

use std::ops::Mul;

use crate::lanes::{Lanes, kernel};

/// One field element in each lane.
pub(crate) trait Field: Copy + Mul<Output = Self> {
    type Lanes: Lanes;

    fn one() -> Self;

    /// The mask of the lanes that are zero.
    fn is_zero(&self) -> Self::Lanes;

    /// `set` in the lanes of the mask, and `clear` in the others.
    ///
    /// It hides the mask from the compiler, which would otherwise mask loads and stores with it.
    fn select(mask: Self::Lanes, set: Self, clear: Self) -> Self;

    /// The inverse, by an exponentiation.
    fn invert(self) -> Self;
}

/// Inverts every lane of every value. A zero counts as one, so that it cannot spoil the others.
pub(crate) fn invert_each<F: Field>(values: &mut [F]) {
    let mut prefixes = Vec::with_capacity(values.len());
    kernel!(F::Lanes, {
        let one = F::one();
        let mut running = one;
        for value in values.iter_mut() {
            *value = F::select(value.is_zero(), one, *value);
            prefixes.push(running);
            running = running * *value;
        }
        running = running.invert();
        for i in (0..values.len()).rev() {
            (values[i], running) = (running * prefixes[i], running * values[i]);
        }
    });
}
