//! What can go wrong in a transfer, and whose fault it is.

/// A step failed. No variant holds a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Local: the arguments of a step do not fit together.
    #[error("oblivious transfer was used wrongly: {0}")]
    Misuse(&'static str),
    /// Stored bytes are not the state that they were given as.
    #[error("stored oblivious transfers are damaged; discard them and precompute again")]
    Damaged,
    /// Whoever numbered the batch: its rows were used before, or lie past the last one.
    #[error("these rows of oblivious transfers are not available; use each row below 2^48 once")]
    RowsUnavailable,
    /// Peer: a message has the wrong length.
    #[error(
        "the peer sent {given} bytes where the protocol has {expected}; check that both run the \
         same version"
    )]
    Length {
        /// The length that arrived.
        given: usize,
        /// The length that the protocol prescribes.
        expected: usize,
    },
    /// Peer: a base OT message holds something other than valid group elements.
    #[error("the peer sent an invalid group element; check that both sides use the same group")]
    InvalidElement,
    /// Peer: the receiver failed a consistency check, now or earlier. The extension is over.
    #[error("the receiver failed a consistency check; start again with a new session and offset")]
    Inconsistent,
}

impl Error {
    pub(crate) fn expect_length(message: &[u8], expected: usize) -> Result<(), Self> {
        match message.len() {
            given if given == expected => Ok(()),
            given => Err(Self::Length { given, expected }),
        }
    }

    pub(crate) fn misuse_unless(condition: bool, rule: &'static str) -> Result<(), Self> {
        condition.then_some(()).ok_or(Self::Misuse(rule))
    }
}

impl From<psi_group::InvalidElement> for Error {
    fn from(_: psi_group::InvalidElement) -> Self {
        Self::InvalidElement
    }
}
