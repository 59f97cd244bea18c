//! The server's database, its published snapshot and the client's cache.
//!
//! A [`Store`] holds the exact set of 128-bit keys (the items' digests), each with an optional
//! fixed-length value (an encrypted label). Every change commits a new epoch and publishes it as
//! a [`Manifest`] and immutable, content-addressed pieces. A client's [`Cache`] fetches the pieces
//! that it lacks and answers lookups in place. Nothing here knows a protocol or a socket.
//!
//! ```
//! use psi_store::{Cache, Description, Shape, Step, Store};
//!
//! let (alice, bob) = (1 << 120, 2 << 120);
//! let store = Store::memory();
//! let writer = store.writer()?;
//! let mut keys = writer.sorter(0);
//! keys.push(alice, &[], 1)?;
//! let description = Description { shape: Shape::default(), about: vec![], secret: vec![].into() };
//! writer.replace(description, &keys.finish()?)?;
//! let epoch = store.load(None)?;
//!
//! let mut sync = Cache::memory().sync(epoch.manifest().clone())?;
//! let snapshot = loop {
//!     match sync.step()? {
//!         Step::Ready(snapshot) => break snapshot,
//!         Step::Fetch(wants) => {
//!             for want in wants {
//!                 let piece = epoch.piece(&want.piece.id).expect("the manifest lists it");
//!                 sync.receive(&piece[want.offset as usize..])?;
//!             }
//!         }
//!     }
//! };
//! let found = snapshot.lookup(&[bob, alice])?;
//! assert_eq!(found.iter().map(|hit| hit.index).collect::<Vec<_>>(), [1]);
//! # Ok::<(), psi_store::Error>(())
//! ```

// Without a database, the code that writes tables is unused.
#![cfg_attr(not(feature = "database"), allow(dead_code))]

mod cache;
#[cfg(feature = "database")]
mod database;
mod error;
#[cfg(feature = "database")]
mod ledger;
mod manifest;
mod piece;
mod pool;
mod private_file;
#[cfg(feature = "database")]
mod publication;
mod route;
mod seal;
mod shelf;
mod span;
mod table;

pub use cache::{Cache, Hit, Snapshot, Step, Synchronizer, Want};
#[cfg(feature = "database")]
pub use database::{Description, Epoch, Export, Outcome, Published, Sorted, Sorter, Store, Writer};
pub use error::Error;
#[cfg(feature = "database")]
pub use ledger::{Charge, Ledger, Verdict};
pub use manifest::{Manifest, Shape};
pub use piece::{Id, PieceRef};
pub use pool::{Claim, Filling, Pool, Pools, Spent};
pub use private_file::PrivateFile;
#[cfg(feature = "database")]
pub use publication::{Destination, Directory, Publication};
pub use route::{Leg, Route, ValueChanges};
pub use seal::{Seal, TableName};
