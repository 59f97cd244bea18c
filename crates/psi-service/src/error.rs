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
}

impl From<psi_filter::Error> for Error {
    fn from(error: psi_filter::Error) -> Self {
        Self::Store(error.into())
    }
}
