//! Turns the [`Sum`]s into gates.

use std::array;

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
        tables: [[Wire::ZERO; _]; _],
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

/// Adds each batch of signals to the sums that wait for it as soon as it is complete, so that only
/// about 128 partial sums and one batch's tables are ever live.
struct Signals<'a> {
    builder: Builder,
    sums: &'a [Sum],
    partial: Vec<Wire>,
    /// The sums finished so far.
    finished: usize,
    /// The signals pushed so far.
    count: usize,
    /// For each group of the current batch, the XORs of its members so far, by mask.
    tables: [[Wire; 1 << GROUP]; GROUPS],
}

/// The groups in a batch: as many as one gate can add to a partial sum.
const GROUPS: usize = 3;
const BATCH: usize = GROUPS * GROUP;

impl Signals<'_> {
    fn push(&mut self, signal: Wire) {
        let table = &mut self.tables[self.count / GROUP % GROUPS];
        let member = 1 << (self.count % GROUP);
        for others in 0..member {
            table[member | others] = self.builder.xor(table[others], signal);
        }
        if self.count % BATCH == BATCH - 1 {
            (self.finished..self.sums.len()).for_each(|sum| self.add_batch_to(sum));
        }
        self.count += 1;
    }

    /// Completes the next sum, which is also the next signal, and gives it with the key's part.
    fn finish_sum(&mut self) -> Wire {
        let sum = self.finished;
        self.add_batch_to(sum);
        self.finished += 1;
        let keyed = self.builder.xor(self.partial[sum], self.builder.garbler_input(sum));
        self.push(self.partial[sum]);
        keyed
    }

    fn add_batch_to(&mut self, sum: usize) {
        let Sum { first_group, taps, .. } = self.sums[sum];
        let terms: [Wire; GROUPS] = array::from_fn(|table| {
            let index = (self.count / BATCH * GROUPS + table).checked_sub(first_group);
            let mask = index.and_then(|index| taps.get(index));
            mask.map_or(Wire::ZERO, |&mask| self.tables[table][usize::from(mask)])
        });
        if terms != [Wire::ZERO; GROUPS] {
            let [a, b, c] = terms;
            self.partial[sum] = self.builder.xor4([self.partial[sum], a, b, c]);
        }
    }
}
