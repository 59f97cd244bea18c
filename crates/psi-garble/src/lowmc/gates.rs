//! Turns the [`Sum`]s into gates.

use super::sum::{GROUP, Sum};
use crate::{Builder, Circuit, Error, Wire};

/// The circuit whose garbler input `i` is what the key and the constants add to `sums[i]`.
pub(super) fn build(sboxes: usize, sums: &[Sum]) -> Result<Circuit, Error> {
    let mut signals = Signals {
        builder: Builder::new(sums.len(), 128)?,
        sums,
        partial: vec![Wire::ZERO; sums.len()],
        finished: 0,
        count: 0,
        table: EMPTY_TABLE,
    };
    for bit in 0..128 {
        signals.push(signals.builder.evaluator_input(block_bit(bit)));
    }
    while signals.finished + 128 < sums.len() {
        let inputs: Vec<_> = (0..3 * sboxes).map(|_| signals.finish_sum()).collect();
        for &bits in inputs.as_chunks().0 {
            for output in sbox(&mut signals.builder, bits) {
                signals.push(output);
            }
        }
    }
    let mut outputs = [Wire::ZERO; 128];
    for bit in 0..128 {
        outputs[block_bit(bit)] = signals.finish_sum();
    }
    signals.builder.finish(&outputs)
}

/// LowMC counts the bits of a byte from the most significant.
fn block_bit(lowmc_bit: usize) -> usize {
    lowmc_bit ^ 7
}

fn sbox(builder: &mut Builder, [c, b, a]: [Wire; 3]) -> [Wire; 3] {
    let a_b = builder.xor(a, b);
    let a_b_c = builder.xor(a_b, c);
    let products = [builder.and(a, b), builder.and(a, c), builder.and(b, c)];
    let linear = [a_b_c, a_b, a];
    [0, 1, 2].map(|bit| builder.xor(linear[bit], products[bit]))
}

/// Adds each group of signals to the sums that wait for it as soon as it is complete, so that only
/// about 128 partial sums and one table are ever live.
struct Signals<'a> {
    builder: Builder,
    sums: &'a [Sum],
    partial: Vec<Wire>,
    /// The sums finished so far.
    finished: usize,
    /// The signals pushed so far.
    count: usize,
    /// The XORs of members of the current group that have been computed, by mask.
    table: [Option<Wire>; 1 << GROUP],
}

const EMPTY_TABLE: [Option<Wire>; 1 << GROUP] = [None; _];

impl Signals<'_> {
    fn push(&mut self, signal: Wire) {
        self.table[1 << (self.count % GROUP)] = Some(signal);
        if self.count % GROUP == GROUP - 1 {
            (self.finished..self.sums.len()).for_each(|sum| self.add_group_to(sum));
            self.table = EMPTY_TABLE;
        }
        self.count += 1;
    }

    /// Completes the next sum, which is also the next signal, and gives it with the key's part.
    fn finish_sum(&mut self) -> Wire {
        let sum = self.finished;
        self.add_group_to(sum);
        self.finished += 1;
        let keyed = self.builder.xor(self.partial[sum], self.builder.garbler_input(sum));
        self.push(self.partial[sum]);
        keyed
    }

    fn add_group_to(&mut self, sum: usize) {
        let Sum { first_group, taps, .. } = self.sums[sum];
        let tap = (self.count / GROUP).checked_sub(first_group).and_then(|index| taps.get(index));
        if let Some(&mask) = tap {
            let members = self.combination(mask.into());
            self.partial[sum] = self.builder.xor(self.partial[sum], members);
        }
    }

    fn combination(&mut self, mask: usize) -> Wire {
        if mask == 0 {
            return Wire::ZERO;
        }
        self.table[mask].unwrap_or_else(|| {
            let last = 1 << mask.ilog2();
            let member = self.table[last].expect("a sum depends only on earlier signals");
            let others = self.combination(mask ^ last);
            *self.table[mask].insert(self.builder.xor(others, member))
        })
    }
}
