//! What can go wrong, and whose problem it is.

use crate::{MAX_FPP_BITS, MAX_LABEL_LEN, MAX_PASS};

/// An error. It carries sizes, never digests or keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The error rate is out of range.
    #[error("a false-match rate of 2^-{0} is not supported; choose 1 to {MAX_FPP_BITS} bits")]
    FppBits(u8),
    /// The labels are too long.
    #[error("labels of {0} bytes are too long for a lookup table; the limit is {MAX_LABEL_LEN}")]
    LabelTooLong(usize),
    /// The table would need 2^32 rows or more.
    #[error("{0} entries are too many for one lookup table; split the set")]
    TooManyEntries(u64),
    /// The builder was given entries that contradict its parameters or each other.
    #[error("cannot build the lookup table: {0}")]
    BadEntries(&'static str),
    /// The builder read another number of entries than it was promised.
    #[error("read {read} entries instead of {expected}; is a shard or a partition missing?")]
    EntryCount {
        /// The number promised.
        expected: u64,
        /// The number read.
        read: u64,
    },
    /// Far more digests share a row than uniform ones would.
    #[error(
        "too many digests share a row of the lookup table; check that they are uniform below the \
         partition number, then rebuild the base table or rotate the key"
    )]
    Crowded,
    /// A layout's numbers describe no table.
    #[error("the lookup table's layout is invalid; publish the table again")]
    BadLayout,
    /// The pieces are not those of the layout.
    #[error("the lookup table is damaged ({0}); publish it again")]
    BadTable(&'static str),
    /// A batch is above [`Layout::max_batch`](crate::Layout::max_batch).
    #[error("a batch of {given} is above this table's limit of {limit}; split the query")]
    BatchTooLarge {
        /// The batch's size.
        given: usize,
        /// The table's limit.
        limit: usize,
    },
    /// The digests do not fit the batch. Uniform ones fail less than once in 2^40 batches.
    #[error("the digests do not fit one private batch; query again with a different selection")]
    Overflow,
    /// A request is not well formed.
    #[error("the lookup request is malformed: {0}")]
    BadRequest(&'static str),
    /// A request was made for another layout.
    #[error("the lookup request is for another table; fetch the current layout and retry")]
    WrongTable,
    /// A request is too short or too long for its batch size.
    #[error(
        "the lookup request has {given} bytes instead of {expected}; check that both sides run the \
         same version"
    )]
    RequestLength {
        /// The length received.
        given: usize,
        /// The length that its header implies.
        expected: usize,
    },
    /// A reply is too short or too long.
    #[error("a lookup server sent {given} bytes instead of {expected}; retry the query")]
    ReplyLength {
        /// The length received.
        given: usize,
        /// The length that the request implies.
        expected: usize,
    },
    /// More than [`MAX_PASS`] requests were given at once.
    #[error("{0} requests cannot share a pass; answer at most {MAX_PASS} at a time")]
    PassTooLarge(usize),
}
