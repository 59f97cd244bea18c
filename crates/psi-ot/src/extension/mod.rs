//! OT extension: any number of OTs from 128 base OTs and AES.
//!
//! **Source.** Roy, "SoftSpokenOT" (2022), with the repetition code. The 128 bits of the sender's
//! *offset* are split into groups of `k`. For each group the receiver holds `2^k` seeds, and the
//! sender all but the one that its bits name. Summing the seeds' streams gives a vector OLE over
//! GF(2^k), which the receiver corrects to its choices with one bit an OT. The sender ends with
//! `q` and the receiver with `q ^ choice * offset`.
//!
//! | step | [`Sender`] | | [`Receiver`] |
//! | --- | --- | --- | --- |
//! | once | [`Offer::new`] | offer → | [`Receiver::new`] |
//! | | [`Offer::open`] | ← acceptance | |
//! | each batch | [`Sender::correlated`] | ← request | [`Receiver::correlated`] |
//! | or | [`Sender::random`] | ← request | [`Receiver::random`] |
//! | then, for the pads | [`SenderPads::apply`] | | [`ReceiverPads::into_pads`] |
//! | or, for chosen messages | [`SenderPads::send`] | reply → | [`ReceiverPads::receive`] |
//!
//! Batches take `&self` and name their rows, so they run in any order and in parallel. Each side
//! refuses a row that it has used.
//!
//! **Adversary.** Either party may be malicious. The seeds and every request carry the paper's
//! consistency checks. BLAKE3 is a random oracle and AES an ideal cipher.
//!
//! **Leakage.** The number of OTs. A receiver may test a guess at `n` bits of the offset, and
//! survives with probability `2^-n`. The first failure ends the extension: every batch that is
//! judged after it fails too, even one already running, so parallel guesses gain nothing.
//!
//! **Departures.** The check of a request is non-interactive (Fiat-Shamir), and so hashes to 128
//! bits where an interactive one needs 40. Its coefficients are drawn tile by tile, from the
//! opening messages and all the corrections up to and including that tile, so that both sides make
//! one pass through memory.
//! Random OTs use the hash of Guo, Katz, Wang and Yu under a fresh key for every row.
//!
//! [`SenderPads::apply`]: crate::pads::SenderPads::apply
//! [`ReceiverPads::into_pads`]: crate::pads::ReceiverPads::into_pads
//! [`SenderPads::send`]: crate::pads::SenderPads::send
//! [`ReceiverPads::receive`]: crate::pads::ReceiverPads::receive

mod check;
mod ledger;
mod pprf;
mod receiver;
mod sender;
mod vole;

use std::ops::Range;

pub(crate) use ledger::row_range;
use psi_block::{Block, Prg};
pub use receiver::Receiver;
pub use sender::{Offer, Replay, Sender};

use crate::{
    Blocks, Error,
    keys::{bind, derive},
};

/// SoftSpokenOT's `k`. An OT costs `128 / k` bits of upload and `2^k / k` AES calls on each side.
///
/// One is the shape of IKNP and KOS. The default is four: a quarter of the traffic, and as fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldBits(u8);

impl FieldBits {
    /// The largest `k`.
    pub const MAX: u8 = 8;

    /// `None` unless `k` is between one and [`Self::MAX`].
    pub const fn new(k: u8) -> Option<Self> {
        if matches!(k, 1..=Self::MAX) { Some(Self(k)) } else { None }
    }

    /// The bytes of corrections that a row adds to a request.
    pub const fn row_bytes(self) -> usize {
        self.trees() * Block::BYTES
    }

    /// The bytes of a request for this many rows.
    pub const fn request_bytes(self, rows: usize) -> usize {
        self.request_blocks(rows).saturating_mul(Block::BYTES)
    }

    /// A request is the corrections of a padding row, those of each row, and the proof.
    const fn request_blocks(self, rows: usize) -> usize {
        rows.saturating_mul(self.trees()).saturating_add(self.trees() + check::PROOF_BLOCKS)
    }

    const fn trees(self) -> usize {
        COLUMNS.div_ceil(self.0 as usize)
    }

    /// The bits of the offset that each tree serves. The last may have fewer than `k`.
    fn groups(self) -> impl Iterator<Item = Range<usize>> {
        let k = usize::from(self.0);
        (0..COLUMNS).step_by(k).map(move |first| first..COLUMNS.min(first + k))
    }
}

impl Default for FieldBits {
    fn default() -> Self {
        Self(4)
    }
}

/// The bits of the offset, and so the number of base OTs.
const COLUMNS: usize = 128;

/// The public hash of one run's base OTs, from which all its other public keys derive.
#[derive(Clone, Copy, Debug)]
struct Context([u8; 32]);

impl Context {
    /// The session of the base OTs. It covers `k`, so that sides that disagree share no key.
    fn session(session: &[u8], k: FieldBits) -> [u8; 32] {
        bind("psi-ot v1 extension session", &[&[k.0], session])
    }

    fn new(session: &[u8; 32], offer: &[u8], base_reply: &[u8]) -> Self {
        Self(bind("psi-ot v1 extension context", &[session, offer, base_reply]))
    }

    /// The key of one purpose, named by a letter.
    fn key(&self, purpose: u8) -> [u8; 32] {
        blake3::keyed_hash(&self.0, &[purpose]).into()
    }

    /// The key of the requests' checks. It covers the message that commits to the trees.
    fn check_key(&self, trees: &[Block]) -> [u8; 32] {
        blake3::keyed_hash(&self.key(b'c'), bytemuck::cast_slice(trees)).into()
    }

    /// The hash key of each row.
    fn hash_keys(&self, first_row: u64, rows: usize) -> Blocks {
        let mut keys = Blocks::zeroed(rows);
        Prg::new(derive::<1>(&self.key(b'h'), &[])[0]).fill(first_row, &mut keys);
        keys
    }
}

/// The rows of a batch of whole rows.
fn count_rows(ots: &[Block]) -> Result<usize, Error> {
    Error::misuse_unless(ots.len().is_multiple_of(crate::ROW), "a batch has whole rows of 128")?;
    Ok(ots.len() / crate::ROW)
}

#[cfg(test)]
mod tests;
