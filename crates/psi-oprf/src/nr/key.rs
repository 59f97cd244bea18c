//! The server's side.

use std::{fmt, ops::Range, sync::Arc};

use psi_block::Block;
use psi_group::Group;
use psi_ot::extension::{self, Replay, Sender};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use super::{
    FIELD_BITS, LAYOUT, ot_session,
    prf::{Factors, Hashes},
};
use crate::{
    Error, Key, Output,
    base::{Filled, Layout, Offer, ServerPool, Ticket},
};

/// A Naor-Reingold key, stored as the 32-byte seed of its scalars.
pub struct NrKey<G: Group> {
    secret: Zeroizing<[u8; 32]>,
    factors: Arc<Factors<G>>,
    hashes: Hashes<G>,
}

impl<G: Group> NrKey<G> {
    /// A fresh key.
    pub fn generate(rng: &mut dyn CryptoRng) -> Self {
        let mut secret = Zeroizing::new([0; 32]);
        rng.fill_bytes(&mut *secret);
        Self::new(secret)
    }

    /// The key that [`Key::secret`] stored.
    pub fn from_secret(secret: &[u8]) -> Result<Self, Error> {
        let secret = secret.try_into().map_err(|_| Error::InvalidKey("an nr key has 32 bytes"))?;
        Ok(Self::new(Zeroizing::new(secret)))
    }

    fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        Self { factors: Arc::new(Factors::derive(&secret)), secret, hashes: Hashes::new() }
    }
}

impl<G: Group> Key for NrKey<G> {
    fn secret(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(self.secret.to_vec())
    }

    fn public(&self) -> Vec<u8> {
        Vec::new()
    }

    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error> {
        let mut outputs = Vec::with_capacity(items.len());
        for items in items.chunks(SETUP_TILE) {
            let values = self.factors.evaluate(&self.hashes.inputs(items));
            outputs.extend(self.hashes.outputs(items, values));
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
        let (ticket, slots) = LAYOUT.spend_ticket(ticket, items)?;
        let record = &ticket.record()[..slots * LAYOUT.record_bytes];
        let pads = Replay::new(ticket.seed())?.random(ticket.slots().start, slots, record)?;
        self.factors.answer(pads.flip(request)?)
    }

    fn layout(&self) -> Option<Layout> {
        Some(LAYOUT)
    }

    fn offer_pool(
        &self,
        session: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Offer>, Vec<u8>), Error> {
        let offset = Block::random(rng);
        let (ots, message) = extension::Offer::new(&ot_session(session), FIELD_BITS, offset, rng);
        Ok((Box::new(NrOffer { factors: self.factors.clone(), ots }), message))
    }
}

impl<G: Group> fmt::Debug for NrKey<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NrKey(..)")
    }
}

/// Items whose products and elements stay in cache together.
const SETUP_TILE: usize = 512;

#[derive(Debug)]
struct NrOffer<G: Group> {
    factors: Arc<Factors<G>>,
    ots: extension::Offer<G>,
}

impl<G: Group> Offer for NrOffer<G> {
    fn open(self: Box<Self>, acceptance: &[u8]) -> Result<Box<dyn ServerPool>, Error> {
        Ok(Box::new(NrPool { factors: self.factors, ots: self.ots.open(acceptance)? }))
    }
}

#[derive(Debug)]
struct NrPool<G: Group> {
    factors: Arc<Factors<G>>,
    ots: Sender,
}

impl<G: Group> ServerPool for NrPool<G> {
    fn seed(&self) -> Zeroizing<Vec<u8>> {
        self.ots.seed()
    }

    fn fill(&self, slots: Range<u64>, request: &[u8]) -> Result<Filled, Error> {
        let record = self.ots.record(slots.start, LAYOUT.fill_size(&slots)?, request)?;
        Ok(Filled { reply: Vec::new(), record })
    }

    fn answer(&self, first_slot: u64, items: usize, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.factors.answer(self.ots.random(first_slot, LAYOUT.batch_size(items)?, request)?)
    }
}
