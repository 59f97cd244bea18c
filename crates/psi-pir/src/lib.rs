//! Private lookup of 128-bit digests, and of their labels, in a table that two servers hold.
//!
//! This is the extension of Kales et al. (2019, section 4.6): the client fetches only its rows of
//! the filter, by two-server private information retrieval from the distributed point functions
//! of Boyle, Gilboa and Ishai (2016). [`Table::lookup`] is the in-house server of their appendix A.
//!
//! ```
//! use psi_pir::{Entries, Error, Params, Query, Request, Table};
//!
//! let set: Vec<u128> = (0..1000).map(|_| rand::random()).collect();
//! let params = Params { entries: 1000, fpp_bits: 40, label_len: 0, partitions: None };
//! let mut pieces = Vec::new();
//! let read = |_range, entries: &mut Entries| entries.add(&set, &[]);
//! let layout = psi_pir::build(params, read, |piece| Ok(pieces.push(piece)))?;
//!
//! // The client needs the layout alone.
//! let (query, requests) = Query::new(&layout, &[set[7], rand::random()], &mut rand::rng())?;
//!
//! // Each server holds the table and sees one request.
//! let pieces: Vec<&[u8]> = pieces.iter().map(Vec::as_slice).collect();
//! let table = Table::new(&layout, &pieces)?;
//! let first = table.answer(&[Request::parse(&layout, &requests[0])?])?;
//! let second = table.answer(&[Request::parse(&layout, &requests[1])?])?;
//!
//! let found = query.finish([&first[0], &second[0]])?;
//! assert!(found[0].is_some() && found[1].is_none());
//! # Ok::<(), Error>(())
//! ```
//!
//! # Who learns what
//!
//! - **One server** learns the [padded](Layout::padded) size of the batch and nothing else, even
//!   if it chose the layout and the table, as long as AES behaves as a random permutation.
//! - **A lying server** can change the results undetected. It can spoil the rows of its choice,
//!   so that a client who visibly reacts to a match tells it whether one of them was wanted. It
//!   cannot forge a label that is authenticated under a key that it lacks. [`Query::finish`]
//!   therefore accepts any reply of the right length, and no error depends on a row's contents.
//! - **A colluding pair**, or anybody who reads both requests, learns which rows were fetched:
//!   about 24 bits of each digest at 2^30 entries, and more with labels. With the PRF key, that
//!   identifies low-entropy items such as phone numbers.
//! - **The client** gets whole rows, so the table must be fit to publish: it holds fingerprints
//!   and encrypted labels, and the overlay holds the digests that changed.
//!
//! Replies mean something only if both come from the same table. The caller must check that.
//!
//! # Departures
//!
//! A digest has one row instead of two Cuckoo buckets, unless it has a label. A batch is spread
//! over a grid, so that it costs one sequential pass. Changes go into an [`overlay`] that the same
//! keys read.
//!
//! Keys are made in constant time. Placing a batch and reading its rows take branches and
//! addresses that depend on the client's digests. The scan's depend on the server's share, which
//! alone is independent of them.

mod build;
mod dpf;
mod error;
mod grid;
mod layout;
mod place;
mod prefetch;
mod query;
mod record;
mod request;
mod row;
mod scan;
mod table;

pub use build::{Entries, Params, build, overlay};
pub use error::Error;
pub use layout::Layout;
pub use query::Query;
pub use request::Request;
pub use row::Found;
pub use table::Table;

/// The most digests in one batch. Long labels lower it: see [`Layout::max_batch`].
pub const MAX_BATCH: usize = 1 << 14;
/// The longest request, in bytes.
pub const MAX_REQUEST_LEN: usize = 8 << 20;
/// The longest reply, in bytes.
pub const MAX_REPLY_LEN: usize = 16 << 20;
/// The most requests that share a pass over the table.
pub const MAX_PASS: usize = 32;
/// The longest label, in bytes.
pub const MAX_LABEL_LEN: usize = 4096;
/// The lowest false-match rate is 2 to the minus this.
pub const MAX_FPP_BITS: u8 = 64;
