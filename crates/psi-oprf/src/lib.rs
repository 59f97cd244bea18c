//! Oblivious pseudorandom functions over batches of items.
//!
//! The server's [`Key`] evaluates its own items directly. A client's [`Querier`] obtains the same
//! [`Output`] for its items without showing them. [`Protocol`] names each construction at run time;
//! [`nr`] and [`gc`] also have a [`base`] phase. Nothing here does I/O.
//!
//! ```
//! use psi_oprf::Protocol;
//!
//! let (protocol, rng) = (Protocol::default(), &mut rand::rng());
//! let key = protocol.generate(rng);
//! let querier = protocol.querier(&key.public())?;
//!
//! let items: [&[u8]; 2] = [b"alice", b"bob"];
//! let (pending, request) = querier.blind(None, &items, rng)?;
//! let reply = key.answer(None, items.len(), &request, rng)?;
//! let outputs = pending.finish(&items, &reply)?;
//! assert_eq!(outputs[1].digest(), key.evaluate(&[b"bob"])?[0].digest());
//! # Ok::<(), psi_oprf::Error>(())
//! ```

pub mod base;
pub mod commutative;
pub mod dh;
mod error;
pub mod gc;
pub mod nr;
mod output;
mod protocol;
mod roles;
pub mod rsa;

pub use error::Error;
pub use output::Output;
pub use protocol::{GroupName, Protocol, backends};
pub use roles::{Key, Pending, Querier};
