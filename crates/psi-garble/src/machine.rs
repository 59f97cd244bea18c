//! The interpreter that garbling, evaluation and computing in the clear share. They differ only
//! in what a register means and in what an AND gate does.

use bytemuck::{Pod, Zeroable};
use psi_block::{Block, lanes::Lanes};
use zeroize::Zeroizing;

use crate::{Circuit, LOCKSTEP, circuit::Operation};

/// One wire in many instances: a label in each block, or in the clear a value in each bit.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Bundle(pub(crate) [Block; LOCKSTEP]);

impl Bundle {
    #[inline(always)]
    pub(crate) fn xor<L: Lanes>(&self, lanes: L, other: &Self) -> Self {
        let mut sum = Self::default();
        for i in 0..LOCKSTEP / L::BLOCKS {
            sum.set(lanes, i, lanes.xor(self.get(lanes, i), other.get(lanes, i)));
        }
        sum
    }

    /// Vector `index`, of `LOCKSTEP / L::BLOCKS`.
    #[inline(always)]
    pub(crate) fn get<L: Lanes>(&self, lanes: L, index: usize) -> L::Vector {
        lanes.load(&self.0[index * L::BLOCKS..])
    }

    #[inline(always)]
    pub(crate) fn set<L: Lanes>(&mut self, lanes: L, index: usize, vector: L::Vector) {
        lanes.store(vector, &mut self.0[index * L::BLOCKS..]);
    }
}

/// What an AND gate does. It is called once for each gate, in order.
pub(crate) trait AndGate<L: Lanes> {
    fn and(&mut self, lanes: L, left: &Bundle, right: &Bundle) -> Bundle;
}

/// A circuit with its registers, which are wiped on drop.
pub(crate) struct Machine<'a> {
    pub(crate) circuit: &'a Circuit,
    registers: Vec<Bundle>,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(circuit: &'a Circuit) -> Self {
        Self { circuit, registers: vec![Bundle::default(); circuit.registers] }
    }

    #[inline]
    pub(crate) fn input(&mut self, index: usize) -> &mut Bundle {
        &mut self.registers[usize::from(self.circuit.inputs[index])]
    }

    #[inline]
    pub(crate) fn output(&self, index: usize) -> &Bundle {
        &self.registers[usize::from(self.circuit.outputs[index])]
    }

    /// Sets the inputs of the first instances from their labels, one instance after another.
    pub(crate) fn load_labels(&mut self, labels: &[Block]) {
        let inputs = self.circuit.evaluator_inputs();
        for input in 0..inputs {
            let column = labels[input..].iter().step_by(inputs);
            self.input(input).0.iter_mut().zip(column).for_each(|(slot, label)| *slot = *label);
        }
    }

    /// Appends the low bits of the output labels, packed, for each of the first `instances`.
    pub(crate) fn append_colours(&self, instances: usize, bytes: &mut Vec<u8>) {
        for instance in 0..instances {
            bytes.extend(self.circuit.outputs.chunks(8).map(|registers| {
                let labels = registers.iter().map(|&r| self.registers[usize::from(r)].0[instance]);
                labels.rev().fold(0, |byte, label| byte << 1 | u8::from(label.bit(0)))
            }));
        }
    }

    /// Runs every step. `known` is from [`known`].
    #[inline(always)]
    pub(crate) fn run<L: Lanes>(&mut self, lanes: L, known: &[Block], gate: &mut impl AndGate<L>) {
        let registers = self.registers.as_mut_slice();
        for step in &self.circuit.steps {
            let operand = |position: usize| usize::from(step.operands[position]);
            let (first, result) = (&registers[operand(0)], usize::from(step.result));
            // Comparisons predict better than the jump table that a `match` would become.
            if step.operation == Operation::Xor {
                registers[result] = first.xor(lanes, &registers[operand(1)]);
            } else if step.operation == Operation::Xor4 {
                let rest = registers[operand(2)].xor(lanes, &registers[operand(3)]);
                registers[result] = first.xor(lanes, &registers[operand(1)]).xor(lanes, &rest);
            } else if step.operation == Operation::And {
                registers[result] = gate.and(lanes, first, &registers[operand(1)]);
            } else {
                registers[result] = first.xor(lanes, &Bundle([known[operand(1)]; LOCKSTEP]));
            }
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        Block::wipe(bytemuck::cast_slice_mut(&mut self.registers));
    }
}

/// What [`Operation::XorKnown`] adds: `one` for the constant, then `one` or zero for each bit.
pub(crate) fn known(bits: &[bool], one: Block) -> Zeroizing<Vec<Block>> {
    Zeroizing::new([true].iter().chain(bits).map(|&bit| Block::mask(bit) & one).collect())
}
