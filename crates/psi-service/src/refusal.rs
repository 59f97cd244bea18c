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
        "over the server's daily budget{scope}: {asked} {resource} asked for, {left} of {limit} left, \
         refilled in {}; ask for fewer, wait, or have the operator raise the budget",
        Wait(*refills_in_seconds)
    )]
    Budget {
        /// What was counted.
        resource: Resource,
        /// Whose budget it is.
        scope: Scope,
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
    /// A lookup server was taken for another kind.
    #[error("this is a lookup server, which holds no key; give the main server's address first")]
    LookupServer,
    /// A main server was taken for a lookup server.
    #[error("this is a main server, not a lookup server; give a lookup server's address")]
    MainServer,
    /// A piece was asked of a server that holds none.
    #[error("the server is a replica and has no snapshot to send; use a mirror or lookup servers")]
    Replica,
    /// The server has no room for this session, or needed the room for others.
    #[error("the server is at its limit of connections or memory; try again later")]
    Busy,
    /// The session sent nothing but keep-alives.
    #[error("the server ended the session because it was idle for too long; run it again")]
    Idle,
    /// The session outlasted the time that an old key is kept for.
    #[error("the server's key was rotated during the run; run it again")]
    KeyRotated,
    /// The server cannot charge budgets, so it answers nobody.
    #[error("the server cannot reach the store that holds its budgets; try again later")]
    StateDown,
}

/// Who shares a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Scope {
    /// A token's holders, or an anonymous address.
    Account,
    /// The addresses of an IPv6 /56 or /48.
    Network,
    /// All anonymous clients.
    AllAnonymous,
}

/// What a budget counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Resource {
    /// Items queried. Each tells the client about one item of the set.
    Items,
    /// Items precomputed for. They tell the client nothing, but cost the server time and space.
    Precomputed,
    /// Thousandths of the snapshot, or of 64 MB if it is smaller.
    Downloads,
    /// Base phases, each of which costs the server a set of base OTs.
    BasePhases,
    /// Thousandths of a pass over the whole set, or over a million items if it is smaller.
    Passes,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Items => "items",
            Self::Precomputed => "precomputed items",
            Self::Downloads => "thousandths of a download",
            Self::BasePhases => "base phases",
            Self::Passes => "thousandths of a pass over the set",
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Account => "",
            Self::Network => " for your IPv6 network",
            Self::AllAnonymous => " for all anonymous clients",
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
