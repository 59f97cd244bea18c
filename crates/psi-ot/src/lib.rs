//! Oblivious transfer (OT): the sender has two messages, and the receiver learns the one that it
//! chooses. The sender learns nothing of the choice, nor the receiver of the other message, even if
//! either deviates from the protocol.
//!
//! | module | gives |
//! | --- | --- |
//! | [`base`] | a few random OTs from a prime-order group |
//! | [`extension`] | any number of correlated, random or chosen-message OTs from 128 of those |
//! | [`pads`] | random OTs spent later, on chosen messages or on a related pair at half the size |
//! | [`labels`] | correlated OTs spent later, on wire labels at half the size |
//!
//! Nothing here does I/O or starts a thread: each step takes a message and returns one. Extended
//! OTs come in numbered *rows* of [`ROW`], whose choice bits make one [`Block`].
//!
//! ```
//! use psi_block::Block;
//! use psi_group::Ristretto255;
//! use psi_ot::extension::{FieldBits, Offer, Receiver};
//!
//! let (rng, k, session) = (&mut rand::rng(), FieldBits::default(), b"unique to this run");
//! let offset = Block::random(rng);
//! let (offer, message) = Offer::<Ristretto255>::new(session, k, offset, rng);
//! let (receiver, acceptance) = Receiver::new::<Ristretto255>(session, k, &message, rng)?;
//! let sender = offer.open(&acceptance)?;
//!
//! // Row 0: the receiver chooses message 1 in the second OT, and message 0 in the others.
//! let messages = [[1, 2], [3, 4], [5, 6]].map(|pair: [u128; 2]| pair.map(Block::from));
//! let (pads, request) = receiver.random(0, &[Block::from(0b010)])?;
//! let reply = sender.random(0, 1, &request)?.send(&messages)?;
//! assert_eq!(*pads.receive(3, &reply)?, [1, 4, 5].map(Block::from));
//! # Ok::<(), psi_ot::Error>(())
//! ```
//!
//! [`Block`]: psi_block::Block

pub mod base;
mod blocks;
mod error;
pub mod extension;
mod keys;
pub mod labels;
pub mod pads;

pub use blocks::Blocks;
pub use error::Error;

/// The OTs in a row. OT `i` of a row is chosen by bit `i` of the row's block of choices.
pub const ROW: usize = 128;
