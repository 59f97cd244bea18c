//! The numbering of half-gates, which both parties follow whatever their vector widths.

use psi_block::lanes::Lanes;

use crate::LOCKSTEP;

/// Gives every half of every AND gate of every instance under one hash key its own tweak.
#[derive(Clone, Copy)]
pub(crate) struct Tweaks<L: Lanes>(L::Vector);

impl<L: Lanes> Tweaks<L> {
    /// The tweaks of the first gate.
    #[inline(always)]
    pub(crate) fn new(lanes: L) -> Self {
        Self(lanes.count_from(0))
    }

    /// For vector `index` of a bundle, the tweaks of the garbler's half and the evaluator's half.
    #[inline(always)]
    pub(crate) fn halves(self, lanes: L, index: usize) -> [L::Vector; 2] {
        let instance = index * L::BLOCKS;
        [self.plus(lanes, instance), self.plus(lanes, LOCKSTEP + instance)]
    }

    #[inline(always)]
    pub(crate) fn next_gate(&mut self, lanes: L) {
        self.0 = self.plus(lanes, 2 * LOCKSTEP);
    }

    #[inline(always)]
    fn plus(self, lanes: L, amount: usize) -> L::Vector {
        lanes.add_halves(self.0, lanes.splat((amount as u128).into()))
    }
}
