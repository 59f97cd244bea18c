//! Computing a circuit in the clear, bit-sliced: each bit of a register is another instance.

use psi_block::{
    Block,
    lanes::{Backend, Kernel, Lanes},
};

use crate::{
    Circuit, Error, LOCKSTEP,
    machine::{AndGate, Bundle, Machine, known},
};

/// The instances that one pass over the circuit computes.
const SLICED: usize = 128 * LOCKSTEP;

impl Circuit {
    /// The outputs for one set of inputs, without garbling.
    pub fn compute(&self, garbler: &[bool], evaluator: &[bool]) -> Result<Vec<bool>, Error> {
        Error::expect("garbler inputs", garbler.len(), self.garbler_inputs())?;
        Error::expect("evaluator inputs", evaluator.len(), self.evaluator_inputs())?;
        let mut machine = Machine::new(self);
        for (index, &bit) in evaluator.iter().enumerate() {
            machine.input(index).0[0] = Block::mask(bit);
        }
        Backend::detect().run(Pass { machine: &mut machine, known: &known(garbler, Block::ONES) });
        Ok((0..self.outputs()).map(|index| machine.output(index).0[0].bit(0)).collect())
    }

    /// Replaces each block by its image under a circuit of 128 evaluator inputs and 128 outputs.
    pub(crate) fn map_blocks(&self, backend: Backend, known: &[Block], blocks: &mut [Block]) {
        let machine = &mut Machine::new(self);
        let (passes, rest) = blocks.as_chunks_mut();
        for blocks in passes {
            backend.run(MapBlocks { machine, known, blocks });
        }
        if !rest.is_empty() {
            let mut padded = [Block::ZERO; SLICED];
            padded[..rest.len()].copy_from_slice(rest);
            backend.run(MapBlocks { machine, known, blocks: &mut padded });
            rest.copy_from_slice(&padded[..rest.len()]);
            Block::wipe(&mut padded);
        }
    }
}

struct Pass<'a, 'c> {
    machine: &'a mut Machine<'c>,
    known: &'a [Block],
}

impl Kernel for Pass<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        self.machine.run(lanes, self.known, &mut Bitwise);
    }
}

struct MapBlocks<'a, 'c> {
    machine: &'a mut Machine<'c>,
    known: &'a [Block],
    blocks: &'a mut [Block; SLICED],
}

impl Kernel for MapBlocks<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Self { machine, known, blocks } = self;
        let mut vectors = [lanes.splat(Block::ZERO); 128];
        for (position, blocks) in blocks.chunks_exact(128 * L::BLOCKS).enumerate() {
            bytemuck::cast_slice_mut(&mut vectors).copy_from_slice(blocks);
            lanes.transpose(&mut vectors);
            for (bit, vector) in vectors.iter().enumerate() {
                machine.input(bit).set(lanes, position, *vector);
            }
        }
        machine.run(lanes, known, &mut Bitwise);
        for (position, blocks) in blocks.chunks_exact_mut(128 * L::BLOCKS).enumerate() {
            for (bit, vector) in vectors.iter_mut().enumerate() {
                *vector = machine.output(bit).get(lanes, position);
            }
            lanes.transpose(&mut vectors);
            blocks.copy_from_slice(bytemuck::cast_slice(&vectors));
        }
    }
}

struct Bitwise;

impl<L: Lanes> AndGate<L> for Bitwise {
    #[inline(always)]
    fn and(&mut self, lanes: L, left: &Bundle, right: &Bundle) -> Bundle {
        let mut product = Bundle::default();
        for i in 0..LOCKSTEP / L::BLOCKS {
            product.set(lanes, i, lanes.and(left.get(lanes, i), right.get(lanes, i)));
        }
        product
    }
}
