//! LowMC (Albrecht, Rechberger, Schneider, Tiessen and Zohner, 2015), a block cipher with few AND
//! gates, in the instances of Kales et al.
//!
//! The round numbers date from 2019, and attacks on LowMC with one S-box a round have improved
//! since. Prefer AES unless traffic rules it out, and keep to [`Instance::data_limit`].
//!
//! The build script draws the constants and folds all linear layers into one recurrence, which
//! takes about 100 gates for a round of one S-box where its matrix would take 8,000. In keys and
//! blocks, LowMC's bit 0 is the most significant bit of byte 0; wire `i` of the circuit's input and
//! output is [`Block::bit`] `i`.
//!
//! ```
//! use psi_block::Block;
//! use psi_garble::lowmc::{Instance, LowMc};
//!
//! let cipher = LowMc::new(Instance::M1R208, Block::random(&mut rand::rng()));
//! let mut blocks = [1, 2, 1].map(|number: u128| Block::from(number));
//! cipher.encrypt(&mut blocks);
//! assert!(blocks[0] != blocks[1] && blocks[0] == blocks[2]);
//! assert_eq!(Instance::M1R208.circuit().and_gates(), 624);
//! ```

#[cfg(test)]
mod constants;
mod gates;
mod instance;
#[cfg(test)]
mod recurrence;
mod sum;
#[cfg(test)]
mod tests;

use std::{fmt, sync::OnceLock};

pub use instance::Instance;
use psi_block::{Block, lanes::Backend};
use sum::Sum;
use zeroize::Zeroizing;

use crate::{Circuit, machine};

impl Instance {
    /// The circuit, built on first use. The evaluator gives the plaintext, and the garbler
    /// [`LowMc::garbler_inputs`].
    pub fn circuit(self) -> &'static Circuit {
        static CIRCUITS: [OnceLock<Circuit>; Instance::ALL.len()] = [const { OnceLock::new() }; _];
        CIRCUITS[self as usize].get_or_init(|| {
            gates::build(self.sboxes(), SUMS[self as usize])
                .expect("LowMC keeps a few hundred wires live")
        })
    }

    /// The most blocks that one key may encrypt, if there is a limit. 2^64 is given as `u64::MAX`.
    pub fn data_limit(self) -> Option<u64> {
        match self {
            Self::M42R13 | Self::M31R13 | Self::M1R208 => Some(u64::MAX),
            Self::M1R192 => Some(1 << 32),
            Self::M1R287 => None,
        }
    }
}

/// A LowMC key, wiped on drop.
pub struct LowMc {
    instance: Instance,
    garbler_inputs: Zeroizing<Vec<bool>>,
    known: Zeroizing<Vec<Block>>,
}

impl LowMc {
    /// Expands `key`.
    pub fn new(instance: Instance, key: Block) -> Self {
        let garbler_inputs = expand(SUMS[instance as usize], key);
        Self { instance, known: machine::known(&garbler_inputs, Block::ONES), garbler_inputs }
    }

    /// The garbler's inputs to [`Instance::circuit`].
    pub fn garbler_inputs(&self) -> &[bool] {
        &self.garbler_inputs
    }

    /// Encrypts each block in place, in constant time. It is bit-sliced: one block takes as long
    /// as 1,024.
    pub fn encrypt(&self, blocks: &mut [Block]) {
        self.instance.circuit().map_blocks(Backend::detect(), &self.known, blocks);
    }
}

impl fmt::Debug for LowMc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LowMc").field("instance", &self.instance).finish_non_exhaustive()
    }
}

static SUMS: [&[Sum]; Instance::ALL.len()] = include!(concat!(env!("OUT_DIR"), "/lowmc.rs"));

fn expand(sums: &[Sum], key: Block) -> Zeroizing<Vec<bool>> {
    let key = Zeroizing::new(u128::from_be_bytes(key.into()).reverse_bits());
    let bit = |sum: &Sum| ((sum.key & *key).count_ones() & 1 == 1) ^ sum.constant;
    Zeroizing::new(sums.iter().map(bit).collect())
}
