//! The garbler's side of half-gates.

use std::fmt;

use psi_block::{
    Block, TweakableHash,
    lanes::{Backend, Kernel, Lanes},
};
use rand_core::CryptoRng;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::{
    Circuit, Error, LOCKSTEP,
    machine::{AndGate, Bundle, Machine, known},
    tweaks::Tweaks,
};

/// The free-XOR offset: the difference between the two labels of every wire.
///
/// An evaluator who learns it, or both labels of any wire, learns the garbler's inputs.
#[derive(Clone, Debug, ZeroizeOnDrop)]
pub struct Offset(Block);

impl Offset {
    /// A fresh offset.
    pub fn random<R: CryptoRng + ?Sized>(rng: &mut R) -> Self {
        Self::from_secret(Block::random(rng))
    }

    /// Takes a uniformly random block and sets its low bit, which tells two labels apart.
    pub fn from_secret(secret: Block) -> Self {
        Self((u128::from(secret) | 1).into())
    }

    /// The offset itself, as correlated oblivious transfer takes it.
    pub fn block(&self) -> Block {
        self.0
    }

    /// The label that stands for `bit` on the wire whose label for 0 is `zero`.
    #[inline]
    pub fn label(&self, zero: Block, bit: bool) -> Block {
        zero ^ (self.0 & Block::mask(bit))
    }
}

/// Garbles instances of one circuit with the same offset and garbler inputs.
pub struct Garbler<'a> {
    machine: Machine<'a>,
    /// The offset, then the zero label of each garbler input.
    known: Zeroizing<Vec<Block>>,
    pub(crate) backend: Backend,
}

impl<'a> Garbler<'a> {
    /// Fixes the garbler's `inputs` for every instance.
    pub fn new(circuit: &'a Circuit, offset: &Offset, inputs: &[bool]) -> Result<Self, Error> {
        Error::expect("garbler inputs", inputs.len(), circuit.garbler_inputs())?;
        let known = known(inputs, offset.0);
        Ok(Self { machine: Machine::new(circuit), known, backend: Backend::detect() })
    }

    /// Appends [`Circuit::garbled_bytes`] for `instances` instances to `garbled`.
    ///
    /// `zero_labels` holds the label for 0 of each evaluator input, one instance after another.
    /// `hash_key` becomes public. It must be random and serve no other call, for it is what keeps
    /// the tweaks of different calls apart.
    pub fn garble(
        &mut self,
        instances: usize,
        zero_labels: &[Block],
        hash_key: Block,
        garbled: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let circuit = self.machine.circuit;
        let labels = instances.saturating_mul(circuit.evaluator_inputs());
        Error::expect("labels", zero_labels.len(), labels)?;
        garbled.reserve(circuit.garbled_bytes(instances));
        garbled.extend_from_slice(hash_key.as_bytes());
        let hash = &TweakableHash::new(hash_key);
        self.backend.run(Garble { garbler: self, instances, zero_labels, hash, garbled });
        Ok(())
    }
}

impl fmt::Debug for Garbler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Garbler").field("circuit", self.machine.circuit).finish_non_exhaustive()
    }
}

struct Garble<'a, 'c> {
    garbler: &'a mut Garbler<'c>,
    instances: usize,
    zero_labels: &'a [Block],
    hash: &'a TweakableHash,
    garbled: &'a mut Vec<u8>,
}

impl Kernel for Garble<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Garbler { machine, known, .. } = self.garbler;
        let mut gate = GarbleAnd {
            permutation: lanes.schedule(self.hash.permutation()),
            offset: lanes.splat(known[0]),
            tweaks: Tweaks::new(lanes),
            instances: 0,
            garbled: self.garbled,
        };
        for first in (0..self.instances).step_by(LOCKSTEP) {
            gate.instances = LOCKSTEP.min(self.instances - first);
            machine.load_labels(&self.zero_labels[first * machine.circuit.evaluator_inputs()..]);
            machine.run(lanes, known, &mut gate);
            machine.append_colours(gate.instances, gate.garbled);
        }
    }
}

struct GarbleAnd<'a, L: Lanes> {
    permutation: L::Schedule<'a>,
    offset: L::Vector,
    tweaks: Tweaks<L>,
    /// The instances in use. The rest of a bundle is computed too, but never leaves.
    instances: usize,
    garbled: &'a mut Vec<u8>,
}

impl<L: Lanes> AndGate<L> for GarbleAnd<'_, L> {
    #[inline(always)]
    fn and(&mut self, lanes: L, left: &Bundle, right: &Bundle) -> Bundle {
        let [mut result, mut garbler_row, mut evaluator_row] = [Bundle::default(); 3];
        // Two vectors of instances make eight vectors to hash.
        for pair in 0..LOCKSTEP / L::BLOCKS / 2 {
            let (mut hashes, mut tweaks) = ([self.offset; 8], [self.offset; 8]);
            for i in 0..2 {
                let index = 2 * pair + i;
                let labels = [left.get(lanes, index), right.get(lanes, index)];
                let halves = self.tweaks.halves(lanes, index);
                for half in 0..2 {
                    let at = 4 * i + 2 * half;
                    (hashes[at], tweaks[at]) = (labels[half], halves[half]);
                    hashes[at + 1] = lanes.xor(labels[half], self.offset);
                    tweaks[at + 1] = halves[half];
                }
            }
            TweakableHash::apply_inline(lanes, &self.permutation, tweaks, &mut hashes);
            for (index, &[a0, a1, b0, b1]) in (2 * pair..).zip(hashes.as_chunks().0) {
                let a = left.get(lanes, index);
                let a_colour = lanes.spread_low_bit(a);
                let b_colour = lanes.spread_low_bit(right.get(lanes, index));

                let row = lanes.xor(lanes.xor(a0, a1), lanes.and(b_colour, self.offset));
                let garbler_half = lanes.xor(a0, lanes.and(a_colour, row));
                garbler_row.set(lanes, index, row);

                let difference = lanes.xor(b0, b1);
                let evaluator_half = lanes.xor(b0, lanes.and(b_colour, difference));
                evaluator_row.set(lanes, index, lanes.xor(difference, a));

                result.set(lanes, index, lanes.xor(garbler_half, evaluator_half));
            }
        }
        self.tweaks.next_gate(lanes);
        let rows = [garbler_row, evaluator_row];
        if self.instances == LOCKSTEP {
            self.garbled.extend_from_slice(bytemuck::bytes_of(&rows));
        } else {
            append_partial(rows, self.instances, self.garbled);
        }
        result
    }
}

#[cold]
fn append_partial(rows: [Bundle; 2], instances: usize, garbled: &mut Vec<u8>) {
    for row in &rows {
        garbled.extend_from_slice(bytemuck::cast_slice(&row.0[..instances]));
    }
}
