//! The evaluator's side of half-gates.

use std::fmt;

use psi_block::{
    Block, TweakableHash,
    lanes::{Backend, Kernel, Lanes},
};
use zeroize::Zeroizing;

use crate::{
    Circuit, Error, LOCKSTEP,
    machine::{AndGate, Bundle, Machine},
    tweaks::Tweaks,
};

/// Evaluates garbled instances of one circuit.
pub struct Evaluator<'a> {
    machine: Machine<'a>,
    /// The label held for each bit that the garbler knows: always zero.
    known: Vec<Block>,
    pub(crate) backend: Backend,
}

impl<'a> Evaluator<'a> {
    /// An evaluator of `circuit`.
    pub fn new(circuit: &'a Circuit) -> Self {
        let known = vec![Block::ZERO; 1 + circuit.garbler_inputs()];
        Self { machine: Machine::new(circuit), known, backend: Backend::detect() }
    }

    /// Evaluates what one call of [`Garbler::garble`](crate::Garbler::garble) gave.
    ///
    /// `labels` holds the label of each input bit, one instance after another. The result has
    /// whole bytes for each instance in turn, with output `i` in bit `i % 8` of byte `i / 8`.
    /// Wrong tables or labels of the right size give wrong outputs, not an error.
    pub fn evaluate(
        &mut self,
        instances: usize,
        labels: &[Block],
        garbled: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, Error> {
        let circuit = self.machine.circuit;
        Error::expect("labels", labels.len(), instances.saturating_mul(circuit.inputs.len()))?;
        Error::expect("garbled bytes", garbled.len(), circuit.garbled_bytes(instances))?;
        let (hash_key, garbled) = garbled.split_at(Block::BYTES);
        let hash = &TweakableHash::new(*bytemuck::from_bytes(hash_key));
        Ok(self.backend.run(Evaluate { evaluator: self, instances, labels, hash, garbled }))
    }
}

impl fmt::Debug for Evaluator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator").field("circuit", self.machine.circuit).finish_non_exhaustive()
    }
}

struct Evaluate<'a, 'c> {
    evaluator: &'a mut Evaluator<'c>,
    instances: usize,
    labels: &'a [Block],
    hash: &'a TweakableHash,
    garbled: &'a [u8],
}

impl Kernel for Evaluate<'_, '_> {
    type Output = Zeroizing<Vec<u8>>;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> Self::Output {
        let Evaluator { machine, known, .. } = self.evaluator;
        let output_bytes = machine.circuit.output_bytes();
        let mut outputs = Zeroizing::new(Vec::with_capacity(self.instances * output_bytes));
        let mut gate = EvaluateAnd {
            permutation: lanes.schedule(self.hash.permutation()),
            tweaks: Tweaks::new(lanes),
            instances: 0,
            garbled: self.garbled,
        };
        for first in (0..self.instances).step_by(LOCKSTEP) {
            gate.instances = LOCKSTEP.min(self.instances - first);
            machine.load_labels(&self.labels[first * machine.circuit.evaluator_inputs()..]);
            machine.run(lanes, known, &mut gate);
            machine.append_colours(gate.instances, &mut outputs);
            let zero_colours = gate.take(gate.instances * output_bytes);
            for (output, colours) in outputs[first * output_bytes..].iter_mut().zip(zero_colours) {
                *output ^= colours;
            }
        }
        outputs
    }
}

struct EvaluateAnd<'a, L: Lanes> {
    permutation: L::Schedule<'a>,
    tweaks: Tweaks<L>,
    instances: usize,
    garbled: &'a [u8],
}

impl<L: Lanes> AndGate<L> for EvaluateAnd<'_, L> {
    #[inline(always)]
    fn and(&mut self, lanes: L, left: &Bundle, right: &Bundle) -> Bundle {
        let rows: &[Block] = bytemuck::cast_slice(self.take(2 * self.instances * Block::BYTES));
        let padded;
        let rows = match rows.try_into() {
            Ok(whole) => whole,
            Err(_) => {
                padded = pad(rows);
                &padded
            }
        };
        // Eight vectors to hash at once, unless a bundle is too narrow to give that many.
        let result = if LOCKSTEP / L::BLOCKS >= 4 {
            self.open::<8>(lanes, left, right, rows)
        } else {
            self.open::<4>(lanes, left, right, rows)
        };
        self.tweaks.next_gate(lanes);
        result
    }
}

impl<'a, L: Lanes> EvaluateAnd<'a, L> {
    #[inline(always)]
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        let taken;
        (taken, self.garbled) = self.garbled.split_at(bytes);
        taken
    }

    #[inline(always)]
    fn open<const HASHES: usize>(
        &self,
        lanes: L,
        left: &Bundle,
        right: &Bundle,
        rows: &[Block; 2 * LOCKSTEP],
    ) -> Bundle {
        let mut result = Bundle::default();
        for part in 0..2 * LOCKSTEP / L::BLOCKS / HASHES {
            let first = part * HASHES / 2;
            let [mut hashes, mut tweaks] = [[lanes.splat(Block::ZERO); HASHES]; 2];
            for i in 0..HASHES / 2 {
                hashes[2 * i] = left.get(lanes, first + i);
                hashes[2 * i + 1] = right.get(lanes, first + i);
                [tweaks[2 * i], tweaks[2 * i + 1]] = self.tweaks.halves(lanes, first + i);
            }
            TweakableHash::apply_inline(lanes, &self.permutation, tweaks, &mut hashes);
            for (index, &[a_hash, b_hash]) in (first..).zip(hashes.as_chunks().0) {
                let (a, b) = (left.get(lanes, index), right.get(lanes, index));
                let garbler_row = lanes.load(&rows[index * L::BLOCKS..]);
                let evaluator_row = lanes.load(&rows[LOCKSTEP + index * L::BLOCKS..]);
                let corrections = lanes.xor(
                    lanes.and(lanes.spread_low_bit(a), garbler_row),
                    lanes.and(lanes.spread_low_bit(b), lanes.xor(evaluator_row, a)),
                );
                result.set(lanes, index, lanes.xor(corrections, lanes.xor(a_hash, b_hash)));
            }
        }
        result
    }
}

/// Widens the two rows of a gate that has fewer instances than a bundle.
#[cold]
fn pad(rows: &[Block]) -> [Block; 2 * LOCKSTEP] {
    let mut padded = [Block::ZERO; 2 * LOCKSTEP];
    for (padded, row) in padded.chunks_mut(LOCKSTEP).zip(rows.chunks(rows.len() / 2)) {
        padded[..row.len()].copy_from_slice(row);
    }
    padded
}
