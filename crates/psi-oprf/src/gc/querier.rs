//! The client's side.

use std::ops::Range;

use psi_block::Block;
use psi_garble::Evaluator;
use psi_group::Ristretto255;
use psi_ot::{Blocks, ROW, extension::Receiver, labels::PendingLabels};
use rand_core::CryptoRng;

use super::{
    Cipher, FIELD_BITS, SLOT_ITEMS, SLOT_LABELS, first_row,
    hashes::{Hashed, append_outputs},
    misfit,
};
use crate::{
    Error, Output, Pending, Querier,
    base::{ClientPool, Layout, Material, PendingFill},
};

/// A client of any [`GcKey`](super::GcKey) of the same cipher.
#[derive(Debug)]
pub struct GcQuerier {
    cipher: Cipher,
}

impl GcQuerier {
    /// The protocol has no public key, so a client needs only the cipher.
    pub fn new(cipher: Cipher) -> Self {
        Self { cipher }
    }
}

impl Querier for GcQuerier {
    fn batch_limit(&self) -> usize {
        self.cipher.layout().fill_limit * SLOT_ITEMS
    }

    fn blind(
        &self,
        material: Option<Material>,
        items: &[&[u8]],
        _: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        let cipher = self.cipher;
        let (material, _) = cipher.layout().spend_material(material, items.len())?;
        let mut choices = Blocks::zeroed(items.len());
        let mut blocks = Blocks::zeroed(items.len() * ROW);
        let parts = choices.chunks_mut(SLOT_ITEMS).zip(blocks.chunks_mut(SLOT_LABELS));
        for ((choices, blocks), slot) in parts.zip(Slot::all(cipher, &material)) {
            choices.copy_from_slice(&slot.choices[..choices.len()]);
            blocks.copy_from_slice(&slot.blocks[..blocks.len()]);
        }
        let Hashed { inputs, contexts } = Hashed::new(items);
        let (labels, request) = PendingLabels::new(&choices, blocks, &inputs)?;
        Ok((Box::new(AwaitingLabels { cipher, contexts, labels, material }), request))
    }

    fn layout(&self) -> Option<Layout> {
        Some(self.cipher.layout())
    }

    fn join_pool(
        &self,
        session: &[u8],
        offer: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn ClientPool>, Vec<u8>), Error> {
        let session = self.cipher.ot_session(session);
        let (ots, acceptance) = Receiver::new::<Ristretto255>(&session, FIELD_BITS, offer, rng)?;
        Ok((Box::new(GcPool { cipher: self.cipher, ots }), acceptance))
    }
}

#[derive(Debug)]
struct GcPool {
    cipher: Cipher,
    ots: Receiver,
}

impl GcPool {
    /// The chosen blocks and the request.
    fn transfer(&self, first_slot: u64, choices: &[Block]) -> Result<(Blocks, Vec<u8>), Error> {
        let mut blocks = Blocks::zeroed(choices.len() * ROW);
        let request = self.ots.correlated(first_row(first_slot)?, choices, &mut blocks)?;
        Ok((blocks, request))
    }
}

impl ClientPool for GcPool {
    fn request_fill(
        &self,
        slots: Range<u64>,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn PendingFill>, Vec<u8>), Error> {
        let items = self.cipher.layout().fill_size(&slots)? * SLOT_ITEMS;
        let choices: Blocks = (0..items).map(|_| Block::random(rng)).collect();
        let (blocks, request) = self.transfer(slots.start, &choices)?;
        Ok((Box::new(GcFill { cipher: self.cipher, slots, choices, blocks }), request))
    }

    fn blind(
        &self,
        first_slot: u64,
        items: &[&[u8]],
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        self.cipher.layout().batch_size(items.len())?;
        let Hashed { inputs, contexts } = Hashed::new(items);
        let (labels, request) = self.transfer(first_slot, &inputs)?;
        Ok((Box::new(AwaitingCircuits { cipher: self.cipher, contexts, labels }), request))
    }
}

#[derive(Debug)]
struct GcFill {
    cipher: Cipher,
    slots: Range<u64>,
    choices: Blocks,
    blocks: Blocks,
}

impl PendingFill for GcFill {
    fn finish(self: Box<Self>, reply: &[u8]) -> Result<Material, Error> {
        let Self { cipher, slots, choices, blocks } = *self;
        Error::expect_length(reply, cipher.garbled_bytes(choices.len()))?;
        let circuits = reply.chunks(cipher.garbled_bytes(SLOT_ITEMS));
        let mut bytes = Vec::with_capacity(circuits.len() * cipher.layout().material_bytes);
        let transfers = choices.chunks(SLOT_ITEMS).zip(blocks.chunks(SLOT_LABELS));
        for ((choices, blocks), circuits) in transfers.zip(circuits) {
            bytes.extend_from_slice(bytemuck::cast_slice(choices));
            bytes.extend_from_slice(bytemuck::cast_slice(blocks));
            bytes.extend_from_slice(circuits);
        }
        Ok(Material::new(slots, bytes))
    }
}

/// One slot of [`Material`], as [`GcFill`] lays it out.
struct Slot<'a> {
    choices: &'a [Block],
    blocks: &'a [Block],
    circuits: &'a [u8],
}

impl<'a> Slot<'a> {
    fn all(cipher: Cipher, material: &'a Material) -> impl Iterator<Item = Self> {
        material.bytes().chunks_exact(cipher.layout().material_bytes).map(|bytes| {
            let (transfers, circuits) = bytes.split_at((SLOT_ITEMS + SLOT_LABELS) * Block::BYTES);
            let (choices, blocks) = bytemuck::cast_slice(transfers).split_at(SLOT_ITEMS);
            Self { choices, blocks, circuits }
        })
    }
}

/// A query that spends stored circuits.
#[derive(Debug)]
struct AwaitingLabels {
    cipher: Cipher,
    contexts: Blocks,
    labels: PendingLabels,
    material: Material,
}

impl Pending for AwaitingLabels {
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error> {
        let Self { cipher, contexts, labels, material } = *self;
        let labels = labels.finish(reply)?;
        // The last slot was garbled whole, so its spare circuits run on labels that mean nothing.
        let mut padded = Blocks::zeroed(labels.len().next_multiple_of(SLOT_LABELS));
        padded[..labels.len()].copy_from_slice(&labels);
        let circuits = Slot::all(cipher, &material).map(|slot| slot.circuits);
        evaluate(cipher, items, &contexts, &padded, circuits)
    }
}

/// A query whose OTs chose on its inputs.
#[derive(Debug)]
struct AwaitingCircuits {
    cipher: Cipher,
    contexts: Blocks,
    labels: Blocks,
}

impl Pending for AwaitingCircuits {
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error> {
        let Self { cipher, contexts, labels } = *self;
        Error::expect_length(reply, cipher.garbled_bytes(contexts.len()))?;
        evaluate(cipher, items, &contexts, &labels, reply.chunks(cipher.garbled_bytes(SLOT_ITEMS)))
    }
}

fn evaluate<'a>(
    cipher: Cipher,
    items: &[&[u8]],
    contexts: &[Block],
    labels: &[Block],
    circuits: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<Output>, Error> {
    Error::expect_blinded(items, contexts.len())?;
    let mut evaluator = Evaluator::new(cipher.circuit());
    let mut outputs = Vec::with_capacity(items.len());
    let slots = contexts.chunks(SLOT_ITEMS).zip(labels.chunks(SLOT_LABELS));
    for ((contexts, labels), circuits) in slots.zip(circuits) {
        let bytes = evaluator.evaluate(labels.len() / ROW, labels, circuits).map_err(misfit)?;
        append_outputs(&bytemuck::cast_slice(&bytes)[..contexts.len()], contexts, &mut outputs);
    }
    Ok(outputs)
}
