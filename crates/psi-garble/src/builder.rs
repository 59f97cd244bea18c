//! Building a circuit gate by gate, and assigning its wires to registers.

use crate::{
    Circuit, Error,
    circuit::{Operation, Step},
};

/// A bit in a circuit under construction. It has meaning only to the [`Builder`] that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire(Source);

impl Wire {
    /// The constant 0.
    pub const ZERO: Self = Self(Source::Labelled(0));
    /// The constant 1.
    pub const ONE: Self = Self(Source::Known(0));
}

/// A circuit under construction. Gates run in the order in which they are added, so add a gate
/// close to its uses: that keeps few wires live and their labels in cache.
#[derive(Debug)]
pub struct Builder {
    gates: Vec<Gate>,
    garbler_inputs: usize,
    evaluator_inputs: usize,
}

impl Builder {
    /// Starts a circuit with this many input bits from each party.
    pub fn new(garbler_inputs: usize, evaluator_inputs: usize) -> Result<Self, Error> {
        if garbler_inputs.max(evaluator_inputs) > Circuit::MAX_WIDTH {
            return Err(Error::TooWide);
        }
        Ok(Self { gates: Vec::new(), garbler_inputs, evaluator_inputs })
    }

    /// The garbler's input bit `index`. Panics if there is none.
    pub fn garbler_input(&self, index: usize) -> Wire {
        assert!(index < self.garbler_inputs, "the garbler has no input {index}");
        Wire(Source::Known(index as u32 + 1))
    }

    /// The evaluator's input bit `index`. Panics if there is none.
    pub fn evaluator_input(&self, index: usize) -> Wire {
        assert!(index < self.evaluator_inputs, "the evaluator has no input {index}");
        Wire(Source::Labelled(index as u32 + 1))
    }

    /// `a ^ b`.
    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let (operation, left, right) = match (a, b) {
            (Wire::ZERO, wire) | (wire, Wire::ZERO) => return wire,
            (Wire(Source::Known(bit)), wire) | (wire, Wire(Source::Known(bit))) => {
                (Operation::XorKnown, self.labelled(wire), bit)
            }
            _ => (Operation::Xor, self.labelled(a), self.labelled(b)),
        };
        Wire(Source::Labelled(self.push(operation, [left, right, 0, 0])))
    }

    /// The XOR of four wires, faster than by three calls of [`Self::xor`].
    pub fn xor4(&mut self, wires: [Wire; 4]) -> Wire {
        let operands = wires.map(|wire| self.labelled(wire));
        Wire(Source::Labelled(self.push(Operation::Xor4, operands)))
    }

    /// `a & b`.
    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        let (left, right) = (self.labelled(a), self.labelled(b));
        Wire(Source::Labelled(self.push(Operation::And, [left, right, 0, 0])))
    }

    /// `!a`.
    pub fn not(&mut self, a: Wire) -> Wire {
        self.xor(a, Wire::ONE)
    }

    /// The circuit with these outputs. A register is reused as soon as its wire has been read for
    /// the last time.
    pub fn finish(mut self, outputs: &[Wire]) -> Result<Circuit, Error> {
        let outputs: Vec<u32> = outputs.iter().map(|&wire| self.labelled(wire)).collect();

        // Walking backwards, a wire takes a register at its last use and frees it at its gate.
        let mut file = RegisterFile::new(self.first_gate() + self.gates.len());
        let outputs = outputs.into_iter().map(|wire| file.hold(wire)).collect::<Result<_, _>>()?;
        let mut steps = Vec::with_capacity(self.gates.len());
        for (index, gate) in self.gates.iter().enumerate().rev() {
            let result = file.hold((self.first_gate() + index) as u32)?;
            file.free.push(result);
            let mut operands = [0; 4];
            for (position, &operand) in gate.operands.iter().enumerate() {
                operands[position] = match (gate.operation, position) {
                    (Operation::XorKnown, 1) => operand as u16,
                    _ => file.hold(operand)?,
                };
            }
            steps.push(Step { operation: gate.operation, operands, result });
        }
        steps.reverse();
        let inputs = (1..=self.evaluator_inputs as u32).map(|wire| file.hold(wire));
        Ok(Circuit {
            inputs: inputs.collect::<Result<_, _>>()?,
            and_gates: steps.iter().filter(|step| step.operation == Operation::And).count(),
            registers: file.count,
            garbler_inputs: self.garbler_inputs,
            steps,
            outputs,
        })
    }

    /// The number of a wire that has labels, adding a gate to give it some if need be.
    fn labelled(&mut self, wire: Wire) -> u32 {
        match wire.0 {
            Source::Labelled(number) => number,
            Source::Known(bit) => self.push(Operation::XorKnown, [0, bit, 0, 0]),
        }
    }

    fn push(&mut self, operation: Operation, operands: [u32; 4]) -> u32 {
        let number = self.first_gate() + self.gates.len();
        self.gates.push(Gate { operation, operands });
        number.try_into().expect("a circuit has fewer than 2^32 wires")
    }

    fn first_gate(&self) -> usize {
        1 + self.evaluator_inputs
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    /// The constant 1, then the garbler's inputs.
    Known(u32),
    /// The constant 0, then the evaluator's inputs, then the gates.
    Labelled(u32),
}

#[derive(Clone, Copy, Debug)]
struct Gate {
    operation: Operation,
    operands: [u32; 4],
}

struct RegisterFile {
    /// By wire. Register 0 is the zero wire's, so for any other wire it means "none yet".
    assigned: Vec<u16>,
    free: Vec<u16>,
    count: usize,
}

impl RegisterFile {
    fn new(wires: usize) -> Self {
        Self { assigned: vec![0; wires], free: Vec::new(), count: 1 }
    }

    fn hold(&mut self, wire: u32) -> Result<u16, Error> {
        let register = &mut self.assigned[wire as usize];
        if *register == 0 && wire != 0 {
            *register = match self.free.pop() {
                Some(free) => free,
                None => {
                    self.count += 1;
                    u16::try_from(self.count - 1).map_err(|_| Error::TooWide)?
                }
            };
        }
        Ok(*register)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chain_needs_few_registers() {
        let mut builder = Builder::new(0, 2).unwrap();
        let (mut a, mut b) = (builder.evaluator_input(0), builder.evaluator_input(1));
        for _ in 0..100_000 {
            (a, b) = (b, builder.xor(a, b));
        }
        assert_eq!(builder.finish(&[b]).unwrap().registers, 3);
    }

    #[test]
    fn refuses_too_many_live_wires() {
        let build = |width| {
            let mut builder = Builder::new(0, 1)?;
            let input = builder.evaluator_input(0);
            let outputs: Vec<_> = (0..width).map(|_| builder.not(input)).collect();
            builder.finish(&outputs)
        };
        assert_eq!(build(Circuit::MAX_WIDTH).unwrap().outputs(), Circuit::MAX_WIDTH);
        assert_eq!(build(Circuit::MAX_WIDTH + 1).unwrap_err(), Error::TooWide);
        assert_eq!(Builder::new(Circuit::MAX_WIDTH + 1, 0).unwrap_err(), Error::TooWide);
    }
}
