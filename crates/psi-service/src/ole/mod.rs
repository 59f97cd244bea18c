//! The protocol `ole`, for two large lists. `docs/ole.md` describes it.
//!
//! A server holds an [`OleSet`] in memory, with no database, filter or labels. Every run compares
//! both whole lists and spends fresh tuples, which come from a dealer if both sides name the same
//! one, and otherwise from the two parties alone.
//!
//! ```
//! use psi_service::{Client, Kind, Server, ole::OleSet};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), psi_service::Error> {
//! let dealer = Server::dealer().listen("127.0.0.1:0").await?;
//! let dealer_address = dealer.address().clone();
//! tokio::spawn(dealer.run());
//!
//! let set = OleSet::build(Kind::Email, ["ada@example.org", "bob@example.org"]).await?;
//! let server = Server::ole(set.dealer(dealer_address.clone())).listen("127.0.0.1:0").await?;
//! let client = Client::new(server.address().clone()).dealer(dealer_address);
//! tokio::spawn(server.run());
//!
//! let found = client.intersect(["eve@example.org", "Bob@Example.org"]).await?;
//! assert_eq!(found.indices().collect::<Vec<_>>(), [1]);
//! # Ok(())
//! # }
//! ```

use psi_ole::{Domain, HashKey};
pub use psi_ole::{MAX_ITEMS, Method, Plan, Traffic};
use serde::{Deserialize, Serialize};

pub use crate::client::ole::OleSession;
#[cfg(feature = "server")]
pub use crate::server::ole::OleSet;
use crate::{Error, KeyShape, Kind};

/// The body of a server's welcome.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub(crate) key_shape: KeyShape,
    pub(crate) items: usize,
    /// New for each session.
    pub(crate) hash_key: HashKey,
    /// What identifies the server's dealer.
    pub(crate) dealer: Option<String>,
    /// The two-party methods that it allows, as numbers, since a client's build may lack one.
    pub(crate) methods: Vec<u8>,
}

pub(crate) fn domain(shape: &KeyShape) -> Domain {
    if shape.kind() == Kind::U32 { Domain::U32 } else { Domain::Bytes }
}

/// Says that it was the dealer that failed, not the server.
pub(crate) fn from_dealer(error: Error) -> Error {
    Error::Dealer(Box::new(error))
}
