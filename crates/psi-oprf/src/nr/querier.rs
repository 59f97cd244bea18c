//! The client's side.

use std::ops::Range;

use psi_block::Block;
use psi_group::Group;
use psi_ot::{Blocks, extension::Receiver, pads::ReceiverPads};
use rand_core::CryptoRng;

use super::{
    FIELD_BITS, LAYOUT, ot_session,
    prf::{Hashes, unmask},
};
use crate::{
    Error, Output, Pending, Querier,
    base::{ClientPool, Layout, Material, PendingFill},
};

/// A client of any [`NrKey`](super::NrKey) in the same group.
#[derive(Debug)]
pub struct NrQuerier<G: Group> {
    hashes: Hashes<G>,
}

impl<G: Group> NrQuerier<G> {
    /// The protocol has no public key, so a client needs nothing to start.
    pub fn new() -> Self {
        Self { hashes: Hashes::new() }
    }
}

impl<G: Group> Default for NrQuerier<G> {
    fn default() -> Self {
        Self::new()
    }
}

impl<G: Group> Querier for NrQuerier<G> {
    fn batch_limit(&self) -> usize {
        LAYOUT.fill_limit
    }

    fn blind(
        &self,
        material: Option<Material>,
        items: &[&[u8]],
        _: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        let (material, slots) = LAYOUT.spend_material(material, items.len())?;
        let pads = ReceiverPads::from_bytes(&material.bytes()[..slots * LAYOUT.material_bytes])?;
        let (pads, request) = pads.rechoose(&self.hashes.inputs(items))?;
        Ok((Box::new(NrPending { hashes: self.hashes, pads }), request))
    }

    fn layout(&self) -> Option<Layout> {
        Some(LAYOUT)
    }

    fn join_pool(
        &self,
        session: &[u8],
        offer: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn ClientPool>, Vec<u8>), Error> {
        let (ots, acceptance) = Receiver::new::<G>(&ot_session(session), FIELD_BITS, offer, rng)?;
        Ok((Box::new(NrPool { hashes: self.hashes, ots }), acceptance))
    }
}

#[derive(Debug)]
struct NrPool<G: Group> {
    hashes: Hashes<G>,
    ots: Receiver,
}

impl<G: Group> ClientPool for NrPool<G> {
    fn request_fill(
        &self,
        slots: Range<u64>,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn PendingFill>, Vec<u8>), Error> {
        let choices: Blocks = (0..LAYOUT.fill_size(&slots)?).map(|_| Block::random(rng)).collect();
        let (pads, request) = self.ots.random(slots.start, &choices)?;
        let material = Material::new(slots, std::mem::take(&mut pads.into_bytes()));
        Ok((Box::new(NrFill(material)), request))
    }

    fn blind(
        &self,
        first_slot: u64,
        items: &[&[u8]],
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        LAYOUT.batch_size(items.len())?;
        let (pads, request) = self.ots.random(first_slot, &self.hashes.inputs(items))?;
        Ok((Box::new(NrPending { hashes: self.hashes, pads }), request))
    }
}

/// The reply is empty: it only says that the server accepted the request.
#[derive(Debug)]
struct NrFill(Material);

impl PendingFill for NrFill {
    fn finish(self: Box<Self>, reply: &[u8]) -> Result<Material, Error> {
        Error::expect_length(reply, 0).map(|()| self.0)
    }
}

#[derive(Debug)]
struct NrPending<G: Group> {
    hashes: Hashes<G>,
    pads: ReceiverPads,
}

impl<G: Group> Pending for NrPending<G> {
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error> {
        Error::expect_blinded(items, self.pads.rows())?;
        Ok(self.hashes.outputs(items, unmask::<G>(self.pads, reply)?))
    }
}
