//! What can go wrong in an OPRF, and whose fault it is.

/// An OPRF step failed. No variant holds an item or a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Local: an item is longer than the protocol can hash.
    #[error("an item has {given} bytes, but the limit is {limit}; hash long items first")]
    ItemTooLong {
        /// The item's length.
        given: usize,
        /// The longest item.
        limit: usize,
    },
    /// Local: the steps were called in a way that the protocol does not allow.
    #[error("the OPRF was used wrongly: {0}")]
    Misuse(&'static str),
    /// Stored bytes are not a key of this protocol, or the server's public key is invalid or weak.
    #[error("invalid key: {0}")]
    InvalidKey(&'static str),
    /// Stored material or a ticket does not have the size of its slots.
    #[error("precomputed slots are damaged or belong to another protocol; precompute again")]
    Damaged,
    /// Whoever numbered the slots: the pool has filled them before, or has none so high.
    #[error("these slots of the pool are not available; use each slot once")]
    SlotsUnavailable,
    /// Local: a result failed the server's own check, so it was withheld.
    #[error("a computation with the secret key gave a wrong result; check this machine's hardware")]
    Fault,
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
    /// Peer: a message holds an invalid value or fails a proof or check.
    #[error("the peer broke the protocol: {0}")]
    Violation(&'static str),
}

impl Error {
    pub(crate) const INVALID_ELEMENT: Self = Self::Violation("it sent an invalid group element");

    /// Checks the size of a batch that the caller wants blinded.
    pub(crate) fn expect_batch(items: usize, limit: usize) -> Result<(), Self> {
        let misuse = Self::Misuse("a batch is empty or over the batch limit");
        (1..=limit).contains(&items).then_some(()).ok_or(misuse)
    }

    /// Checks the size of a batch that the peer wants answered.
    pub(crate) fn expect_request(items: usize, limit: usize) -> Result<(), Self> {
        let violation = Self::Violation("its request is empty or over the batch limit");
        (1..=limit).contains(&items).then_some(()).ok_or(violation)
    }

    /// Checks that a reply is finished with as many items as were blinded.
    pub(crate) fn expect_blinded(items: &[&[u8]], blinded: usize) -> Result<(), Self> {
        let misuse = Self::Misuse("finish needs the items that were blinded");
        (items.len() == blinded).then_some(()).ok_or(misuse)
    }

    /// Checks that a message from the peer has exactly the expected length.
    pub(crate) fn expect_length(message: &[u8], expected: usize) -> Result<(), Self> {
        match message.len() {
            given if given == expected => Ok(()),
            given => Err(Self::Length { given, expected }),
        }
    }
}

impl From<psi_ot::Error> for Error {
    fn from(error: psi_ot::Error) -> Self {
        match error {
            psi_ot::Error::Misuse(rule) => Self::Misuse(rule),
            psi_ot::Error::Damaged => Self::Damaged,
            psi_ot::Error::RowsUnavailable => Self::SlotsUnavailable,
            psi_ot::Error::Length { given, expected } => Self::Length { given, expected },
            psi_ot::Error::InvalidElement => Self::Violation("invalid group element in a base OT"),
            _ => Self::Violation("the OT extension failed its consistency check"),
        }
    }
}
