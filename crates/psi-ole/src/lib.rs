//! Private set intersection of two large lists, by comparisons on precomputed OLE tuples.
//!
//! **Source.** Kerschbaum, Blass and Mahdavi, "Faster Secure Comparisons with Offline Phase for
//! Efficient Private Set Intersection" (2023). The client is their Alice. She puts at most one
//! item `x` in each bin, and the server puts each of its items `y` in all three bins that it may
//! have. For each bin she holds a mask `s`. For each place in the bin the server holds `a ≠ 0` and
//! `b`, and she holds `r = s·a + b`. She sends `c = s − x`, and the answer `(c + y)·a + b` is `r`
//! if `x = y` and uniform among all other values if not. The tuples come from a [`source`].
//!
//! **Adversary.** Both parties follow the protocol, and a dealer colludes with neither. No message
//! can cause a panic.
//!
//! **Leakage.** Both learn both sizes, and the client learns the intersection. Hashing to bins
//! reads and writes memory at addresses that depend on the items.
//!
//! **Departures.** Each hash function has its own third of the bins, and a [`Plan`] derives their
//! number and size for any two lists. Each bin is rotated at random, so the place of a match says
//! nothing, and is padded with a secret dummy. Numbers are scrambled before they are hashed, and
//! other items are compared in a field of 62 or 64 bits. Tuples carry a tag, so that halves that do
//! not belong together are an error.
//!
//! Nothing here does I/O. The bins are cut into *ranges*, whose steps take `&self` and run in any
//! order and in parallel.
//!
//! ```
//! use std::sync::Arc;
//!
//! use psi_ole::source::{Dealer, Dealt, Source, Supplier};
//! use psi_ole::{ClientTable, Domain, Method, Plan, ServerTable, Set};
//!
//! let rng = &mut rand::rng();
//! let set = |items: &[&str]| Set::new(Domain::Bytes, items.len(), |index| items[index].as_bytes());
//! let (ours, theirs) = (set(&["eve", "bob"])?, set(&["ada", "bob", "cy"])?);
//! let plan = Plan::new(Domain::Bytes, ours.len(), theirs.len(), Method::Dealer)?;
//! let (dealer, server_tuples) = Dealer::new(plan, rng);
//!
//! let hash_key = rand::random();
//! let client = ClientTable::new(plan, Arc::new(ours), hash_key)?;
//! let server = ServerTable::new(server_tuples, Arc::new(theirs), hash_key, rng)?;
//! let mut hits = Vec::new();
//! for range in 0..plan.ranges() {
//!     let (order, request) = Dealt::new(plan).order(range, rng)?;
//!     let tuples = order.receive(&dealer.supply(range, &request, rng)?)?;
//!     let (comparison, request) = client.ask(tuples)?;
//!     hits.push(comparison.finish(&server.answer(range, &request)?)?);
//! }
//! assert_eq!(client.matches(&hits).collect::<Vec<_>>(), [1]);
//! # Ok::<(), psi_ole::Error>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("messages and random streams are read as little-endian words");

mod error;
mod field;
mod packing;
mod plan;
mod random;
mod secret;
mod set;
mod simd;
pub mod source;
mod tables;
mod tuples;

pub use error::Error;
pub use plan::{MAX_ITEMS, Method, Plan, Traffic};
pub use set::{Domain, Set};
pub use tables::{ClientTable, Comparison, HashKey, Hits, ServerTable};
pub use tuples::{ClientTuples, ServerTuples};
