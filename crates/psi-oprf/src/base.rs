//! The base phase: input-independent precomputation that one query spends.

/// The client's share of precomputed slots. It is spent by value.
#[derive(Debug)]
pub struct Material {}

/// The server's share of precomputed slots. It is spent by value.
#[derive(Debug)]
pub struct Ticket {}
