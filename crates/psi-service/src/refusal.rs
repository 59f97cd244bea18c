//! Why a server says no.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a server tells a client before it ends the connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The token is missing or unknown.
    #[error("the server does not accept this token; ask its operator for a current address")]
    Token,
    /// The account has used up its share.
    #[error(
        "over the server's daily budget: {asked} {resource} asked for, {left} of {limit} left, \
         refilled in {}; ask for fewer, wait, or have the operator raise the budget",
        Wait(*refills_in_seconds)
    )]
    Budget {
        /// What was counted.
        resource: Resource,
        /// How much was asked for. None of it was charged.
        asked: u64,
        /// How much is left.
        left: u64,
        /// The whole budget.
        limit: u64,
        /// When the whole budget is there again.
        refills_in_seconds: u64,
    },
    /// The key has been used as often as its cipher allows.
    #[error("the server's key has reached its data limit; its operator must rotate the key")]
    DataLimit,
    /// The request was invalid.
    #[error("the server rejected the request: {}", .0.escape_debug())]
    Invalid(String),
    /// The server failed; its log has the cause.
    #[error("the server cannot answer now; try again later, or ask its operator to check its log")]
    Unavailable,
    /// The server's own policy, in its own words.
    #[error("the server refused: {}", .0.escape_debug())]
    Policy(String),
}

/// What a budget counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Resource {
    /// Items queried. Each tells the client about one item of the set.
    Items,
    /// Items precomputed for. They tell the client nothing, but cost the server time and space.
    Precomputed,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Items => "items",
            Self::Precomputed => "precomputed items",
        })
    }
}

struct Wait(u64);

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let minutes = self.0.div_ceil(60);
        write!(f, "{} h {} min", minutes / 60, minutes % 60)
    }
}
