//! What can go wrong in a run, and whose fault it is.

use crate::MAX_ITEMS;

/// A step failed. No variant holds an item or a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Either side: a list is too long.
    #[error("ole takes lists of at most {MAX_ITEMS} items, not {0}; split the list or use dh")]
    TooManyItems(usize),
    /// Local: an item of a set of 32-bit numbers has another length.
    #[error("an item of a set of 32-bit numbers is not four bytes long; pass canonical items")]
    NotU32,
    /// Local: the set is larger than planned, or of the other domain.
    #[error("the set is not one that the run was planned for; make a plan for it")]
    Unplanned,
    /// Local: two parties tried to make the tuples of a plan that takes them from a dealer.
    #[error("the plan takes its tuples from a dealer; use one, or plan for a two-party method")]
    NeedsDealer,
    /// Chance, below 2^-40 for distinct items: they do not fit in the bins.
    #[error("the items do not fit in their bins; remove repeated items and run again")]
    Overflow,
    /// The two sides' tuples were not made together, or the sides hash differently.
    #[error("the two sides hold tuples from different runs or dealers; make new ones")]
    ForeignTuples,
    /// Whoever numbered the range: it was used before, or lies past the last one.
    #[error("the tuples of range {0} are spent or do not exist; each is used once")]
    RangeUnavailable(usize),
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
    /// Peer: a message holds a number that is not below its modulus.
    #[error("the peer sent a number outside the field; check that both run the same version")]
    OutOfField,
    /// An oblivious transfer failed.
    #[error(transparent)]
    Transfer(#[from] psi_ot::Error),
}

impl Error {
    pub(crate) fn expect_length(message: &[u8], expected: usize) -> Result<(), Self> {
        match message.len() {
            given if given == expected => Ok(()),
            given => Err(Self::Length { given, expected }),
        }
    }
}
