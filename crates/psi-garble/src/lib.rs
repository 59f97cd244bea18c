//! Boolean circuits and their garbling, for running one circuit on many inputs.
//!
//! **Source.** Half-gates (Zahur, Rosulek and Evans, 2015) with free XOR. An AND gate costs 32
//! bytes and every other gate nothing. [`LOCKSTEP`] instances run together, which fills the AES
//! pipelines whatever the circuit's shape, and wires share registers, which keeps their labels in
//! the first-level cache.
//!
//! **Adversary.** An evaluator that holds one label of each input wire learns the outputs and
//! nothing else, however it came by those labels. Nothing shows that the garbler garbled the agreed
//! circuit.
//!
//! **Leakage.** The circuit and the number of instances are public. Both labels of any one wire
//! reveal the [`Offset`], and with it the garbler's inputs.
//!
//! **Departures.** Gates use [`psi_block::TweakableHash`], under a fresh key for each call. The
//! garbler's inputs are the same for every instance and are never sent: the evaluator takes each
//! one's label to be zero, and the garbler sets that wire's labels to suit.
//!
//! ```
//! use psi_block::{Aes, Block};
//! use psi_garble::{Evaluator, Garbler, Offset, aes};
//!
//! let rng = &mut rand::rng();
//! let key = Aes::new(Block::random(rng));
//! let offset = Offset::random(rng);
//! let zero_labels: Vec<_> = (0..128).map(|_| Block::random(rng)).collect();
//! let mut garbled = Vec::new();
//! let mut garbler = Garbler::new(aes::circuit(), &offset, &aes::garbler_inputs(&key))?;
//! garbler.garble(1, &zero_labels, Block::random(rng), &mut garbled)?;
//!
//! // Between two parties, the evaluator gets these by correlated oblivious transfer.
//! let mut block = [Block::from(*b"sixteen byte msg")];
//! let labels: Vec<_> = (0..128).map(|i| offset.label(zero_labels[i], block[0].bit(i))).collect();
//! let output = Evaluator::new(aes::circuit()).evaluate(1, &labels, &garbled)?;
//!
//! key.encrypt(&mut block);
//! assert_eq!(*output, block[0].as_bytes());
//! # Ok::<(), psi_garble::Error>(())
//! ```

pub mod aes;
mod bristol;
mod builder;
mod circuit;
mod clear;
mod error;
mod evaluator;
mod garbler;
pub mod lowmc;
mod machine;
#[cfg(test)]
mod tests;
mod tweaks;

pub use builder::{Builder, Wire};
pub use circuit::Circuit;
pub use error::Error;
pub use evaluator::Evaluator;
pub use garbler::{Garbler, Offset};

/// The instances that are garbled or evaluated together. Fewer take as long.
pub const LOCKSTEP: usize = 8;
