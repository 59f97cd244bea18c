//! The choice of block cipher, and all that depends on it.

use psi_block::{Aes, Block};
use psi_garble::{
    Circuit, aes,
    lowmc::{Instance, LowMc},
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{SLOT_ITEMS, SLOT_LABELS};
use crate::base::Layout;

/// The PRFs in table 2 of Kales et al. LowMC's are named by S-boxes a round (`M`) and rounds (`R`).
///
/// LowMC's round numbers date from 2019, and attacks on it with one S-box a round have improved
/// since. Choose it only where the traffic of AES is too much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cipher {
    /// AES-128: 5,120 AND gates.
    #[serde(rename = "aes")]
    Aes,
    /// 1,638 AND gates, for 2^64 items a key.
    #[serde(rename = "lowmc-m42-r13")]
    LowMcM42R13,
    /// 1,209 AND gates, for 2^64 items a key.
    #[serde(rename = "lowmc-m31-r13")]
    LowMcM31R13,
    /// 624 AND gates, for 2^64 items a key.
    #[serde(rename = "lowmc-m1-r208")]
    LowMcM1R208,
    /// 576 AND gates, for 2^32 items a key.
    #[serde(rename = "lowmc-m1-r192")]
    LowMcM1R192,
    /// 861 AND gates, for any number of items.
    #[serde(rename = "lowmc-m1-r287")]
    LowMcM1R287,
}

impl Cipher {
    /// The default LowMC: the instance that the paper recommends and measures in its tables 3 to 5.
    pub const LOWMC: Self = Self::LowMcM1R208;

    /// Every cipher.
    pub const ALL: [Self; 6] = [
        Self::Aes,
        Self::LowMcM42R13,
        Self::LowMcM31R13,
        Self::LowMcM1R208,
        Self::LowMcM1R192,
        Self::LowMcM1R287,
    ];

    pub(super) fn circuit(self) -> &'static Circuit {
        self.lowmc().map_or_else(aes::circuit, Instance::circuit)
    }

    pub(super) fn data_limit(self) -> Option<u64> {
        self.lowmc()?.data_limit()
    }

    /// A slot's material is its choices, its OTs' blocks and its garbled circuits.
    pub(super) fn layout(self) -> Layout {
        let garbled = self.circuit().garbled_bytes(SLOT_ITEMS);
        Layout {
            items: SLOT_ITEMS,
            material_bytes: (SLOT_ITEMS + SLOT_LABELS) * Block::BYTES + garbled,
            record_bytes: 0,
            fill_limit: REPLY_BYTES / garbled,
        }
    }

    /// The size of the garbled circuits of `items` items, slot by slot. The last may be short.
    pub(super) fn garbled_bytes(self, items: usize) -> usize {
        let slots = (0..items).step_by(SLOT_ITEMS);
        slots.map(|first| self.circuit().garbled_bytes(SLOT_ITEMS.min(items - first))).sum()
    }

    /// Separates the keys and the OT sessions of different ciphers.
    pub(super) fn domain(self) -> String {
        match self.lowmc() {
            None => "psi-oprf v1 gc aes ".to_owned(),
            Some(lowmc) => format!("psi-oprf v1 gc lowmc {} {} ", lowmc.sboxes(), lowmc.rounds()),
        }
    }

    pub(super) fn ot_session(self, session: &[u8]) -> Vec<u8> {
        [self.domain().as_bytes(), session].concat()
    }

    fn lowmc(self) -> Option<Instance> {
        match self {
            Self::Aes => None,
            Self::LowMcM42R13 => Some(Instance::M42R13),
            Self::LowMcM31R13 => Some(Instance::M31R13),
            Self::LowMcM1R208 => Some(Instance::M1R208),
            Self::LowMcM1R192 => Some(Instance::M1R192),
            Self::LowMcM1R287 => Some(Instance::M1R287),
        }
    }
}

/// The most garbled bytes in a reply. It is small enough to stay in cache on its way out, and holds
/// two slots of AES, over which the consistency check adds 7% to the upload.
const REPLY_BYTES: usize = 2600 << 10;

/// A cipher with its key.
#[derive(Debug)]
pub(super) enum Keyed {
    Aes(Aes),
    LowMc(LowMc),
}

impl Keyed {
    pub(super) fn new(cipher: Cipher, key: Block) -> Self {
        match cipher.lowmc() {
            None => Self::Aes(Aes::new(key)),
            Some(instance) => Self::LowMc(LowMc::new(instance, key)),
        }
    }

    pub(super) fn encrypt(&self, blocks: &mut [Block]) {
        match self {
            Self::Aes(key) => key.encrypt(blocks),
            Self::LowMc(key) => key.encrypt(blocks),
        }
    }

    pub(super) fn garbler_inputs(&self) -> Zeroizing<Vec<bool>> {
        match self {
            Self::Aes(key) => aes::garbler_inputs(key),
            Self::LowMc(key) => Zeroizing::new(key.garbler_inputs().to_vec()),
        }
    }
}
