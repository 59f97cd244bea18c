//! The two roles of an OPRF. Every step takes one batch and runs on the calling thread.

use std::{fmt::Debug, ops::Range};

use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{
    Error, Output,
    base::{ClientPool, Layout, Material, Offer, Ticket},
};

/// The server's role: it holds the secret key.
pub trait Key: Debug + Send + Sync {
    /// The key as it is stored.
    fn secret(&self) -> Zeroizing<Vec<u8>>;

    /// What a client needs to make its [`Querier`]; empty if the protocol has no public key.
    fn public(&self) -> Vec<u8>;

    /// Setup: the PRF of the server's own items, in order.
    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error>;

    /// Online: answers a request for exactly `items` items, which is what a budget is charged.
    ///
    /// A protocol with a base phase needs the ticket of the material that the request spends.
    fn answer(
        &self,
        ticket: Option<Ticket>,
        items: usize,
        request: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error>;

    /// The most items that this key may evaluate and answer in all, if the PRF has such a limit.
    fn data_limit(&self) -> Option<u64> {
        None
    }

    /// The sizes of the slots, if the protocol has a base phase that the server takes part in.
    fn layout(&self) -> Option<Layout> {
        None
    }

    /// Base: offers a new pool. Both sides give the same `session`, which no other pool has.
    fn offer_pool(
        &self,
        _session: &[u8],
        _rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Offer>, Vec<u8>), Error> {
        Err(NO_POOLS)
    }
}

/// The client's role: it holds only public values.
pub trait Querier: Debug + Send + Sync {
    /// The most items in one request. A full batch takes some milliseconds to answer.
    fn batch_limit(&self) -> usize;

    /// Online: hides a non-empty batch of items in a request.
    ///
    /// A protocol with a base phase needs material for at least as many items.
    fn blind(
        &self,
        material: Option<Material>,
        items: &[&[u8]],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error>;

    /// The sizes of the slots, if the protocol has a base phase.
    fn layout(&self) -> Option<Layout> {
        None
    }

    /// The sizes of the slots, if the client can run a base phase alone. Such a phase is optional,
    /// has no pool and needs no ticket; its material is still spent only once.
    fn local_layout(&self) -> Option<Layout> {
        None
    }

    /// Base, without the server: makes between one and [`Layout::fill_limit`] slots.
    fn precompute(&self, _slots: Range<u64>, _rng: &mut dyn CryptoRng) -> Result<Material, Error> {
        Err(Error::Misuse("this protocol has no local base phase; check `local_layout` first"))
    }

    /// Base: takes up the server's offer of a pool and gives the acceptance to send back.
    fn join_pool(
        &self,
        _session: &[u8],
        _offer: &[u8],
        _rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn ClientPool>, Vec<u8>), Error> {
        Err(NO_POOLS)
    }
}

/// A request that waits for its reply.
pub trait Pending: Debug + Send {
    /// Turns the reply into what [`Key::evaluate`] gives for the items that were blinded.
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error>;
}

const NO_POOLS: Error = Error::Misuse("this protocol has no pools; check `layout` first");
