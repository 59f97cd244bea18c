//! Private set intersection for tokio services.
//!
//! A [`Client`] learns which of its items are in a [`Server`]'s [`Database`], and neither learns
//! the other's remaining items. Arithmetic runs on rayon's global pool and disk access on tokio's
//! blocking pool, never on the runtime's threads.
//!
//! ```
//! use psi_service::{Client, Database, Kind, Server};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), psi_service::Error> {
//! let members = ["ada@example.org", "bob@example.org"];
//! let database = Database::builder().kind(Kind::Email).build(members).await?;
//! let server = Server::new(database).listen("127.0.0.1:0").await?;
//! let address = server.address().clone();
//! tokio::spawn(server.run());
//!
//! let found = Client::new(address).intersect(["eve@example.org", "Bob@Example.org"]).await?;
//! assert_eq!(found.indices().collect::<Vec<_>>(), [1]);
//! # Ok(())
//! # }
//! ```
//!
//! With a byte stream of your own, use [`Client::over`] and [`Server::acceptor`]; with requests and
//! replies of your own, use [`steps`].

mod about;
mod client;
mod compute;
#[cfg(feature = "server")]
mod database;
mod error;
mod labels;
mod mirror;
#[cfg(feature = "ole")]
pub mod ole;
mod partition;
mod refusal;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "server")]
mod server;
pub mod steps;
mod wire;

pub use about::Info;
pub use client::{
    Client, Connected, Count, Intersection, Match, Phase, PhaseStats, Progress, Session, Stats,
};
#[cfg(feature = "server")]
pub use database::{Batch, Database, DatabaseBuilder, PublishOptions, Rows};
pub use error::Error;
pub use mirror::{Mirror, MirrorError};
pub use partition::{Partitioning, Partitions};
pub use psi_filter::Kind as FilterKind;
pub use psi_oprf::{GroupName, Protocol, backends, gc::Cipher, rsa::Bits as RsaBits};
pub use psi_records::{Items, KeyShape, Kind, Region, Unusable};
#[cfg(feature = "server")]
pub use psi_store::{Destination, Directory, Outcome, Published};
#[cfg(feature = "server")]
pub use psi_transport::Identity;
pub use psi_transport::{Address, Pin, Stream, Token};
pub use refusal::{Refusal, Resource, Scope};
#[cfg(feature = "s3")]
pub use s3::Bucket;
#[cfg(feature = "server")]
pub use server::{
    Acceptor, Access, Account, Caller, Hosting, Limits, Listening, LookupTables, Server, State,
    TableSource, TokenInfo, Tokens,
};
