//! The server's side.

use std::{fmt, ops::Range};

use psi_block::{Block, Prg};
use psi_garble::{Garbler, Offset};
use psi_group::Ristretto255;
use psi_ot::{
    Blocks, ROW,
    extension::{self, Sender},
    labels::Masks,
};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use super::{
    Cipher, FIELD_BITS, SLOT_ITEMS, SLOT_LABELS,
    cipher::Keyed,
    first_row,
    hashes::{Hashed, append_outputs},
    misfit,
};
use crate::{
    Error, Key, Output,
    base::{Filled, Layout, Offer, ServerPool, Ticket},
};

/// A block cipher's key, stored as the 32-byte seed from which it derives.
pub struct GcKey {
    cipher: Cipher,
    secret: Zeroizing<[u8; 32]>,
    keyed: Keyed,
    /// Marks the pools of this key. Those of another would answer, but under that other key.
    tag: Block,
}

impl GcKey {
    /// A fresh key.
    pub fn generate(cipher: Cipher, rng: &mut dyn CryptoRng) -> Self {
        let mut secret = Zeroizing::new([0; 32]);
        rng.fill_bytes(&mut *secret);
        Self::new(cipher, secret)
    }

    /// The key that [`Key::secret`] stored.
    pub fn from_secret(cipher: Cipher, secret: &[u8]) -> Result<Self, Error> {
        let secret = secret.try_into().map_err(|_| Error::InvalidKey("a gc key has 32 bytes"))?;
        Ok(Self::new(cipher, Zeroizing::new(secret)))
    }

    /// Setup on 128-bit values without hashing them first, which is what the paper times.
    ///
    /// Clients always hash their items, so these outputs match no query.
    pub fn evaluate_unhashed(&self, values: &[[u8; 16]]) -> Vec<Output> {
        let mut outputs = Vec::with_capacity(values.len());
        for values in bytemuck::cast_slice(values).chunks(SETUP_TILE) {
            self.append_outputs(values.to_vec().into(), values, &mut outputs);
        }
        outputs
    }

    fn new(cipher: Cipher, secret: Zeroizing<[u8; 32]>) -> Self {
        let derived = Zeroizing::new(blake3::derive_key(&cipher.domain(), &*secret));
        let [key, tag]: &[Block; 2] = bytemuck::cast_ref(&*derived);
        Self { cipher, secret, keyed: Keyed::new(cipher, *key), tag: *tag }
    }

    fn append_outputs(&self, mut inputs: Blocks, contexts: &[Block], outputs: &mut Vec<Output>) {
        self.keyed.encrypt(&mut inputs);
        append_outputs(&inputs, contexts, outputs);
    }
}

impl Key for GcKey {
    fn secret(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(self.secret.to_vec())
    }

    fn public(&self) -> Vec<u8> {
        Vec::new()
    }

    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error> {
        let mut outputs = Vec::with_capacity(items.len());
        for Hashed { inputs, contexts } in items.chunks(SETUP_TILE).map(Hashed::new) {
            self.append_outputs(inputs, &contexts, &mut outputs);
        }
        Ok(outputs)
    }

    fn answer(
        &self,
        ticket: Option<Ticket>,
        items: usize,
        request: &[u8],
        _: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let (ticket, _) = self.cipher.layout().spend_ticket(ticket, items)?;
        let seed: &Seed = bytemuck::try_from_bytes(ticket.seed()).or(Err(Error::Damaged))?;
        let &[tag, masks, offset] = seed;
        if tag != self.tag {
            return Err(Error::Damaged);
        }
        Ok(Masks::new(masks, offset).answer(first_row(ticket.slots().start)?, items, request)?)
    }

    fn data_limit(&self) -> Option<u64> {
        self.cipher.data_limit()
    }

    fn layout(&self) -> Option<Layout> {
        Some(self.cipher.layout())
    }

    fn offer_pool(
        &self,
        session: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Offer>, Vec<u8>), Error> {
        let secrets = PoolSecrets {
            cipher: self.cipher,
            key_bits: self.keyed.garbler_inputs(),
            tag: self.tag,
            offset: Offset::random(rng),
            mask_seed: Zeroizing::new(Block::random(rng)),
            hash_keys: Prg::new(Block::random(rng)),
        };
        let session = self.cipher.ot_session(session);
        let (ots, message) =
            extension::Offer::new(&session, FIELD_BITS, secrets.offset.block(), rng);
        Ok((Box::new(GcOffer { secrets, ots }), message))
    }
}

impl fmt::Debug for GcKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GcKey").field("cipher", &self.cipher).finish_non_exhaustive()
    }
}

/// As many items as bit-sliced LowMC takes in one pass.
const SETUP_TILE: usize = 1024;

/// The key's tag, the seed of the label masks, and the offset.
type Seed = [Block; 3];

struct PoolSecrets {
    cipher: Cipher,
    key_bits: Zeroizing<Vec<bool>>,
    tag: Block,
    offset: Offset,
    mask_seed: Zeroizing<Block>,
    /// By slot. The OT sender refuses a row that it has served, so no key is used twice.
    hash_keys: Prg,
}

impl PoolSecrets {
    fn garble(&self, first_slot: u64, zero_labels: &[Block]) -> Result<Vec<u8>, Error> {
        let mut garbler =
            Garbler::new(self.cipher.circuit(), &self.offset, &self.key_bits).map_err(misfit)?;
        let mut reply = Vec::with_capacity(self.cipher.garbled_bytes(zero_labels.len() / ROW));
        for (slot, labels) in (first_slot..).zip(zero_labels.chunks(SLOT_LABELS)) {
            let hash_key = self.hash_keys.block(slot);
            garbler.garble(labels.len() / ROW, labels, hash_key, &mut reply).map_err(misfit)?;
        }
        Ok(reply)
    }
}

impl fmt::Debug for PoolSecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PoolSecrets(..)")
    }
}

#[derive(Debug)]
struct GcOffer {
    secrets: PoolSecrets,
    ots: extension::Offer<Ristretto255>,
}

impl Offer for GcOffer {
    fn open(self: Box<Self>, acceptance: &[u8]) -> Result<Box<dyn ServerPool>, Error> {
        Ok(Box::new(GcPool { secrets: self.secrets, ots: self.ots.open(acceptance)? }))
    }
}

#[derive(Debug)]
struct GcPool {
    secrets: PoolSecrets,
    ots: Sender,
}

impl GcPool {
    /// The blocks for choice zero of the OTs of `items` items, if the request passes its check.
    fn transfer(&self, first_slot: u64, items: usize, request: &[u8]) -> Result<Blocks, Error> {
        let mut blocks = Blocks::zeroed(items * ROW);
        self.ots.correlated(first_row(first_slot)?, request, &mut blocks)?;
        Ok(blocks)
    }
}

impl ServerPool for GcPool {
    fn seed(&self) -> Zeroizing<Vec<u8>> {
        let PoolSecrets { tag, mask_seed, offset, .. } = &self.secrets;
        let seed: Zeroizing<Seed> = Zeroizing::new([*tag, **mask_seed, offset.block()]);
        Zeroizing::new(bytemuck::bytes_of(&*seed).to_vec())
    }

    fn fill(&self, slots: Range<u64>, request: &[u8]) -> Result<Filled, Error> {
        let PoolSecrets { cipher, mask_seed, offset, .. } = &self.secrets;
        let items = cipher.layout().fill_size(&slots)? * SLOT_ITEMS;
        let mut labels = self.transfer(slots.start, items, request)?;
        Masks::new(**mask_seed, offset.block())
            .zero_labels(first_row(slots.start)?, &mut labels)?;
        Ok(Filled { reply: self.secrets.garble(slots.start, &labels)?, record: Vec::new() })
    }

    fn answer(&self, first_slot: u64, items: usize, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.secrets.cipher.layout().batch_size(items)?;
        self.secrets.garble(first_slot, &self.transfer(first_slot, items, request)?)
    }
}
