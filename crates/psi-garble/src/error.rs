//! What can go wrong with a circuit or its garbling.

/// A circuit cannot be built, or does not fit the data given to it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not a circuit in Bristol Fashion.
    #[error("line {line} is not valid Bristol Fashion: {problem}")]
    Bristol {
        /// The line's number, from 1.
        line: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The circuit has more inputs or live wires than [`Circuit::MAX_WIDTH`].
    ///
    /// [`Circuit::MAX_WIDTH`]: crate::Circuit::MAX_WIDTH
    #[error("the circuit needs more than 65,535 wires at once; split it or reorder its gates")]
    TooWide,
    /// An argument's size does not suit the circuit.
    #[error("got {given} {what} where the circuit needs {expected}")]
    Size {
        /// What was counted.
        what: &'static str,
        /// The count given.
        given: usize,
        /// The count needed.
        expected: usize,
    },
}

impl Error {
    pub(crate) fn expect(what: &'static str, given: usize, expected: usize) -> Result<(), Self> {
        if given == expected { Ok(()) } else { Err(Self::Size { what, given, expected }) }
    }
}
