//! The base phase: input-independent precomputation that one query spends.
//!
//! A *pool* is a numbered run of *slots* that one client shares with the server. Each slot serves
//! [`Layout::items`] items, once.
//!
//! | step | client | | server |
//! | --- | --- | --- | --- |
//! | open | | ← offer | [`Key::offer_pool`] |
//! | | [`Querier::join_pool`] | acceptance → | [`Offer::open`] |
//! | fill | [`ClientPool::request_fill`] | request → | [`ServerPool::fill`] |
//! | | [`PendingFill::finish`] gives [`Material`] | ← reply | |
//! | spend | [`Querier::blind`] with the material | request → | [`Key::answer`] with a [`Ticket`] |
//! | | [`Pending::finish`] | ← reply | |
//! | or both at once | [`ClientPool::blind`] | request → | [`ServerPool::answer`] |
//! | | [`Pending::finish`] | ← reply | |
//!
//! The acceptance needs no reply, so the first requests travel with it: a run without stored
//! material ends one round trip after the offer arrives. Requests for different slots are
//! independent and may be made and served in any order, in parallel. A pool is filled only while
//! its two objects live; it can be spent at any time, in any process.
//!
//! # The caller's duties
//!
//! - **Spend each slot once, on both sides**, and record that durably before the message leaves.
//!   Two answers for one slot reveal the key; two requests reveal how two items differ. The pool
//!   objects themselves refuse to fill a slot twice.
//! - Issue tickets only for slots that [`ServerPool::fill`] filled, never for those that
//!   [`ServerPool::answer`] spent, and only under the key that offered the pool.
//! - After an [`Error::Violation`] the pool refuses every request. Forget its seed too.
//!
//! [`Key::offer_pool`]: crate::Key::offer_pool
//! [`Key::answer`]: crate::Key::answer
//! [`Querier::join_pool`]: crate::Querier::join_pool
//! [`Querier::blind`]: crate::Querier::blind

use std::{
    fmt::{self, Debug},
    ops::Range,
};

use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{Error, Pending};

/// The sizes of a protocol's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The items that one slot serves, from 1 to 16.
    pub items: usize,
    /// The bytes of [`Material`] that the client keeps for a slot.
    pub material_bytes: usize,
    /// The bytes of [`Filled::record`] that the server keeps for a slot; may be zero.
    pub record_bytes: usize,
    /// The most slots in one fill. They serve at least [`Querier::batch_limit`] items.
    ///
    /// [`Querier::batch_limit`]: crate::Querier::batch_limit
    pub fill_limit: usize,
}

impl Layout {
    /// The slots that a batch of this many items spends.
    pub fn slots_for(&self, items: usize) -> u64 {
        items.div_ceil(self.items) as u64
    }

    /// The number of slots in a fill, if it is allowed.
    pub(crate) fn fill_size(&self, slots: &Range<u64>) -> Result<usize, Error> {
        let count = slot_count(slots).filter(|count| (1..=self.fill_limit).contains(count));
        count.ok_or(Error::Misuse("a fill or batch is empty or over the protocol's limit"))
    }

    /// The number of slots that a batch spends, if it is allowed.
    pub(crate) fn batch_size(&self, items: usize) -> Result<usize, Error> {
        self.fill_size(&(0..self.slots_for(items)))
    }

    /// Well-formed material for a batch, and how many of its first slots the batch uses.
    pub(crate) fn spend_material(
        &self,
        material: Option<Material>,
        items: usize,
    ) -> Result<(Material, usize), Error> {
        let material = material.ok_or(Error::Misuse("this protocol needs material from a pool"))?;
        let used = self.spend(items, &material.slots, &material.bytes, self.material_bytes)?;
        Ok((material, used))
    }

    /// A well-formed ticket for a batch, and how many of its first slots the batch uses.
    pub(crate) fn spend_ticket(
        &self,
        ticket: Option<Ticket>,
        items: usize,
    ) -> Result<(Ticket, usize), Error> {
        let ticket = ticket.ok_or(Error::Misuse("this protocol needs a ticket from a pool"))?;
        let used = self.spend(items, &ticket.slots, &ticket.record, self.record_bytes)?;
        Ok((ticket, used))
    }

    fn spend(
        &self,
        items: usize,
        slots: &Range<u64>,
        stored: &[u8],
        slot_bytes: usize,
    ) -> Result<usize, Error> {
        let used = self.batch_size(items)?;
        let held = slot_count(slots).filter(|&held| held >= used);
        let held = held.ok_or(Error::Misuse("the slots serve fewer items than the batch has"))?;
        let whole = held.checked_mul(slot_bytes) == Some(stored.len());
        whole.then_some(used).ok_or(Error::Damaged)
    }
}

/// The server's offer of a pool, waiting for the client's acceptance.
pub trait Offer: Debug + Send {
    /// Checks the acceptance and opens the pool.
    fn open(self: Box<Self>, acceptance: &[u8]) -> Result<Box<dyn ServerPool>, Error>;
}

/// The server's side of an open pool.
pub trait ServerPool: Debug + Send + Sync {
    /// The secret that every [`Ticket`] of this pool needs: a fixed size, at most 4 KiB.
    fn seed(&self) -> Zeroizing<Vec<u8>>;

    /// Base: serves a [`ClientPool::request_fill`] for the same slots.
    fn fill(&self, slots: Range<u64>, request: &[u8]) -> Result<Filled, Error>;

    /// Base and online at once: serves a [`ClientPool::blind`] of exactly `items` items, which
    /// fills and spends [`Layout::slots_for`] slots from `first_slot` on. Nothing is left to store.
    fn answer(&self, first_slot: u64, items: usize, request: &[u8]) -> Result<Vec<u8>, Error>;
}

/// The client's side of an open pool.
pub trait ClientPool: Debug + Send + Sync {
    /// Base: asks for between one and [`Layout::fill_limit`] slots.
    fn request_fill(
        &self,
        slots: Range<u64>,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn PendingFill>, Vec<u8>), Error>;

    /// Base and online at once: hides a non-empty batch of items in a request that fills and
    /// spends [`Layout::slots_for`] slots from `first_slot` on.
    fn blind(&self, first_slot: u64, items: &[&[u8]])
    -> Result<(Box<dyn Pending>, Vec<u8>), Error>;
}

/// A fill request that waits for its reply.
pub trait PendingFill: Debug + Send {
    /// Turns the reply into the material of the slots that were asked for.
    fn finish(self: Box<Self>, reply: &[u8]) -> Result<Material, Error>;
}

/// What a fill leaves the server with.
#[derive(Debug)]
pub struct Filled {
    /// The message for the client.
    pub reply: Vec<u8>,
    /// [`Layout::record_bytes`] for each slot in turn, to hand back in its [`Ticket`]. The client
    /// knows these bytes, so they need no secrecy, but it must not be able to change them.
    pub record: Vec<u8>,
}

/// The client's share of precomputed slots. It is secret, and spent by value.
pub struct Material {
    slots: Range<u64>,
    bytes: Vec<u8>,
}

impl Material {
    /// Takes [`Layout::material_bytes`] for each slot in turn. The slots may be any contiguous
    /// ones of a pool, whichever fills they came from.
    pub fn new(slots: Range<u64>, bytes: Vec<u8>) -> Self {
        Self { slots, bytes }
    }

    /// The slots' numbers in their pool.
    pub fn slots(&self) -> Range<u64> {
        self.slots.clone()
    }

    /// The material as it is stored.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Material {
    fn drop(&mut self) {
        // `Zeroize` writes byte by byte, which for garbled tables costs more than evaluating them.
        self.bytes.fill(0);
        zeroize::optimization_barrier(self.bytes.as_slice());
    }
}

impl Debug for Material {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Material").field("slots", &self.slots).finish_non_exhaustive()
    }
}

/// The server's share of precomputed slots. It is secret, and spent by value.
pub struct Ticket {
    seed: Zeroizing<Vec<u8>>,
    slots: Range<u64>,
    record: Vec<u8>,
}

impl Ticket {
    /// Takes the pool's [`ServerPool::seed`] and the part of [`Filled::record`] for these slots.
    pub fn new(seed: &[u8], slots: Range<u64>, record: Vec<u8>) -> Self {
        Self { seed: Zeroizing::new(seed.to_vec()), slots, record }
    }

    /// The pool's secret.
    pub fn seed(&self) -> &[u8] {
        &self.seed
    }

    /// The slots' numbers in their pool.
    pub fn slots(&self) -> Range<u64> {
        self.slots.clone()
    }

    /// What the fills of these slots left to keep.
    pub fn record(&self) -> &[u8] {
        &self.record
    }
}

impl Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").field("slots", &self.slots).finish_non_exhaustive()
    }
}

fn slot_count(slots: &Range<u64>) -> Option<usize> {
    slots.end.checked_sub(slots.start)?.try_into().ok()
}
