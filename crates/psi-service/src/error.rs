//! What can go wrong, and whose fault it is.

use std::io;

use psi_records::Unusable;

use crate::Refusal;

/// An operation failed. No variant holds an item, a key or a token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The connection failed.
    #[error(transparent)]
    Transport(#[from] psi_transport::Error),
    /// The server said no.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A message was invalid or failed its proof.
    #[error(transparent)]
    Oprf(#[from] psi_oprf::Error),
    /// A step of `ole` failed.
    #[cfg(feature = "ole")]
    #[error(transparent)]
    Ole(#[from] psi_ole::Error),
    /// The dealer failed or refused.
    #[cfg(feature = "ole")]
    #[error("at the dealer: {0}")]
    Dealer(Box<Error>),
    /// The database or the cache failed.
    #[error(transparent)]
    Store(#[from] psi_store::Error),
    /// The source of the rows failed.
    #[error(transparent)]
    Input(Box<dyn std::error::Error + Send + Sync>),
    /// The peer sent something that does not belong at this point.
    #[error("the peer broke the protocol ({0}); check that both sides run compatible versions")]
    Unexpected(&'static str),
    /// The set was built by a version that reads items or speaks differently.
    #[error("the set was built by an incompatible version; run the same version on both sides")]
    Incompatible,
    /// The options do not go together.
    #[error("{0}")]
    Unsupported(&'static str),
    /// An item is not of the set's kind.
    #[error("item {position} cannot be used: {cause}; correct it, or set the kind or the region")]
    Unusable {
        /// Its position, counted from one.
        position: u64,
        /// What is wrong with it.
        cause: Unusable,
    },
    /// A label does not fit.
    #[error(
        "the label on line {line} takes {given} bytes, but the set was built for {limit}; \
         shorten it, or build the set with a larger label size"
    )]
    LabelTooLong {
        /// The line or position of its row.
        line: u64,
        /// Its length.
        given: usize,
        /// The length that all labels are padded to.
        limit: usize,
    },
    /// The rows have another number of labels than the set.
    #[error("the set has {0} labels an item, but the rows have another number; give them all")]
    LabelCount(usize),
    /// The rows for a key rotation are not the current set.
    #[error(
        "the input is not the current set ({missing} items missing, {extra} extra, {changed} with \
         other labels); export the set again, or add and remove the difference first"
    )]
    NotTheSet {
        /// Items of the set that the rows lack.
        missing: u64,
        /// Items of the rows that the set lacks.
        extra: u64,
        /// Items with other labels.
        changed: u64,
    },
    /// The client asked for a partition that holds nothing.
    #[error("the set has no partition {0:?}; check the name, or fetch all partitions")]
    NoPartition(String),
    /// The key has been used as often as its cipher allows.
    #[error("the key has reached its cipher's limit of {0} items; rotate the key")]
    DataLimit(u64),
    /// Verification found these faults.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Damaged(Vec<psi_store::Error>),
    /// The server cannot take its port.
    #[error("cannot listen on {address} ({cause}); choose another HOST:PORT")]
    Listen {
        /// What was asked for.
        address: String,
        /// The system's reason.
        cause: io::Error,
    },
    /// A private lookup could not be made or read.
    #[error(transparent)]
    Pir(#[from] psi_pir::Error),
    /// A mirror failed, and nothing else has the file.
    #[error("the mirror {mirror} failed ({cause}); try again, or have its operator publish again")]
    Mirror {
        /// Its URL.
        mirror: crate::Mirror,
        /// What it did.
        cause: String,
    },
    /// A lookup server failed or said no.
    #[error("lookup server {endpoint}: {cause}")]
    LookupServer {
        /// Its host and port.
        endpoint: String,
        /// What happened.
        cause: Box<Error>,
    },
    /// One party would see both halves of a private lookup.
    #[error(
        "both lookup addresses have the same certificate, so one party would see the whole query; \
         use two servers that are run independently"
    )]
    SameLookupServer,
    /// The two lookup servers have no table in common.
    #[error(
        "the lookup servers have no table in common (they are at epochs {lookup:?}, the main \
         server at {main}); try again later, and check that both follow the same publication"
    )]
    LookupsDisagree {
        /// The main server's epoch.
        main: u64,
        /// The latest that each lookup server claims.
        lookup: Vec<u64>,
    },
    /// The main server does not vouch for any table of the lookup servers.
    #[error(
        "the lookup table is out of date or not this server's (the lookup servers are at epochs \
         {lookup:?}, the main server at {main}); its operator should publish the database again"
    )]
    LookupsStale {
        /// The main server's epoch.
        main: u64,
        /// The latest that each lookup server claims.
        lookup: Vec<u64>,
    },
    /// A lookup server found no table to serve.
    #[error("there is no lookup table in {0}; check the place, or publish a database there")]
    NoTable(String),
    /// Two lookup servers would have the same certificate.
    #[error("a running lookup server uses {}; give each its own state directory", .0.display())]
    StateInUse(std::path::PathBuf),
    /// The server cannot count, and so must not answer.
    #[error("cannot use {place} ({cause}); a server answers nobody without its state")]
    State {
        /// The directory, or Valkey's host and port.
        place: String,
        /// What went wrong there.
        cause: String,
    },
    /// Names are unique among the tokens that are not revoked.
    #[error("there is a token named {0:?} already; revoke it first, or choose another name")]
    TokenExists(String),
    /// No token has this name.
    #[error("there is no token named {0:?}; list the tokens to see their names")]
    NoToken(String),
}

impl From<psi_filter::Error> for Error {
    fn from(error: psi_filter::Error) -> Self {
        Self::Store(error.into())
    }
}
