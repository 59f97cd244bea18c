//! A circuit in the form in which it runs: steps over a small file of registers.

use std::fmt;

use psi_block::Block;

/// A Boolean circuit of XOR and AND gates with two parties' inputs.
///
/// Make one with a [`Builder`](crate::Builder) or [`Circuit::from_bristol`].
#[derive(Clone)]
pub struct Circuit {
    pub(crate) steps: Vec<Step>,
    /// Register 0 holds zero throughout.
    pub(crate) registers: usize,
    pub(crate) inputs: Vec<u16>,
    pub(crate) outputs: Vec<u16>,
    pub(crate) garbler_inputs: usize,
    pub(crate) and_gates: usize,
}

impl Circuit {
    /// The most inputs of either party, and the most wires that may be live at once.
    pub const MAX_WIDTH: usize = u16::MAX as usize;

    /// The number of input bits that the garbler gives, once for all instances.
    pub fn garbler_inputs(&self) -> usize {
        self.garbler_inputs
    }

    /// The number of input bits that the evaluator gives for each instance.
    pub fn evaluator_inputs(&self) -> usize {
        self.inputs.len()
    }

    /// The number of output bits.
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// The number of AND gates. Only these cost traffic: 32 bytes each.
    pub fn and_gates(&self) -> usize {
        self.and_gates
    }

    /// The number of other gates: NOTs, and XORs of two or four wires.
    pub fn free_gates(&self) -> usize {
        self.steps.len() - self.and_gates
    }

    /// The size in bytes of `instances` instances that were garbled in one call.
    pub fn garbled_bytes(&self, instances: usize) -> usize {
        let each = 2 * Block::BYTES * self.and_gates + self.output_bytes();
        instances.saturating_mul(each).saturating_add(Block::BYTES)
    }

    pub(crate) fn output_bytes(&self) -> usize {
        self.outputs.len().div_ceil(8)
    }
}

impl fmt::Debug for Circuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Circuit")
            .field("and_gates", &self.and_gates)
            .field("free_gates", &self.free_gates())
            .field("registers", &self.registers)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) operation: Operation,
    /// Only [`Operation::Xor4`] reads the last two.
    pub(crate) operands: [u16; 4],
    pub(crate) result: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Xor,
    /// Stores are what XORs wait for, and this takes one where three gates would take three.
    Xor4,
    And,
    /// XOR with a bit that the garbler knows. The second operand indexes
    /// [`known`](crate::machine::known).
    XorKnown,
}
