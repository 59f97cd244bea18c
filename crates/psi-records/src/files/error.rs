//! What can go wrong with a file.

use std::io;

use super::limits::{MAX_COLUMNS, MAX_EXPANSION, MAX_RECORD_BYTES};
use crate::{KeyShape, Kind, Unusable};

/// Why a file could not be read, or a result not written.
///
/// Messages name the line and the remedy. They may hold column names, but never a key or a label.
/// For xlsx and Parquet, a line is a row.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is missing, unreadable or cut short.
    #[error("cannot read the input: {0}")]
    Read(io::Error),
    /// The output refused the result.
    #[error("cannot write the result: {0}")]
    Write(io::Error),
    /// The temporary file failed.
    #[error("cannot use a temporary file: {0}; set TMPDIR to a directory with free space")]
    Spool(io::Error),
    /// A kind of file that this build does not read.
    #[error("the input is {what}; {remedy}")]
    Unsupported {
        /// What the file seems to be.
        what: &'static str,
        /// How to get one that is read.
        remedy: &'static str,
    },
    /// An xlsx or Parquet file that its library refuses.
    #[error("cannot read the input as {format}: {cause}; export it again, or as CSV")]
    Damaged {
        /// The format's name.
        format: &'static str,
        /// What the library found.
        cause: String,
    },
    /// A record that breaks the rules of its format.
    #[error("line {line}: {problem}")]
    Malformed {
        /// Where the record starts.
        line: u64,
        /// What is wrong, and the remedy.
        problem: &'static str,
    },
    /// A record past the limits.
    #[error(
        "line {line}: the record has more than {mebibytes} MiB or {MAX_COLUMNS} columns; \
         check for a missing line break or closing quote",
        mebibytes = MAX_RECORD_BYTES >> 20
    )]
    RecordTooLarge {
        /// Where the record starts.
        line: u64,
    },
    /// Compressed input that expands beyond all proportion.
    #[error(
        "the input expands more than {MAX_EXPANSION} times, like a decompression bomb; \
         if you trust it, pass it as uncompressed text"
    )]
    Bomb,
    /// A workbook in which the sheet is not found, or not obvious.
    #[error("choose a worksheet with --sheet; the sheets are {sheets}")]
    ChooseSheet {
        /// The names, for display.
        sheets: String,
    },
    /// A column that the table does not have, or has twice.
    #[error("{flag} {name:?} does not name one column; the columns are {columns}")]
    UnknownColumn {
        /// The flag that gave the name.
        flag: &'static str,
        /// What the user asked for.
        name: String,
        /// The numbers and names, for display.
        columns: String,
    },
    /// Several columns, and none is plainly the key.
    #[error(
        "choose the key with --column, or take whole lines with --input-format lines; \
         the columns are {columns}"
    )]
    ChooseColumn {
        /// The numbers and names, for display.
        columns: String,
    },
    /// Another number of key columns than the set has.
    #[error(
        "the set's key is {shape}: give {parts} --column, in the set's order; \
         the columns are {columns}",
        parts = .shape.kinds().len()
    )]
    KeyParts {
        /// The set's shape.
        shape: KeyShape,
        /// The numbers and names, for display.
        columns: String,
    },
    /// The set's canonical forms are not this build's.
    #[error("the set uses another version of the kind {0}; use the release that built it")]
    KindVersion(KeyShape),
    /// Passwords were to be hashed for a set that holds no password hashes.
    #[error("--hash-passwords needs a set of SHA-1 or NTLM hashes, but this set's key is {0}")]
    NotPasswordHashes(KeyShape),
    /// A value that is a real item, and would be lost.
    #[error("line {line}: {cause}; {}", remedy(*.cause))]
    Value {
        /// Where the record starts.
        line: u64,
        /// What is wrong with the value.
        cause: Unusable,
    },
    /// The kind was picked from the first rows, and a later row is something else.
    #[error(
        "line {line} is not plainly of the kind {kind}, as the first rows were; pass --kind text \
         to keep every value, or --kind {kind} to skip those that are not"
    )]
    WrongGuess {
        /// Where the record starts.
        line: u64,
        /// The kind that was picked.
        kind: Kind,
    },
    /// Hashes of two lengths in the file that a set is built from.
    #[error(
        "line {line}: the hash is not as long as those before it; \
         keep one hash function to a set, or pass --kind caseless"
    )]
    MixedHashes {
        /// Where the record starts.
        line: u64,
    },
    /// More than half of the values are unusable.
    #[error(
        "{unusable} of {values} values are unusable as {shape} (line {line}: {cause}); {}",
        remedy(*.cause)
    )]
    MostlyUnusable {
        /// What the values should have been.
        shape: KeyShape,
        /// How many values that are not empty were read.
        values: u64,
        /// How many of those are unusable.
        unusable: u64,
        /// The line of the first.
        line: u64,
        /// What is wrong with the first.
        cause: Unusable,
    },
    /// A label that does not split into the columns that the server named.
    #[error("the server's label for line {line} does not have the columns that it announced")]
    BadLabel {
        /// Where the matching record starts.
        line: u64,
    },
}

impl From<io::Error> for Error {
    /// Recovers an error that had to pass through `Read`.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Read)
    }
}

fn remedy(cause: Unusable) -> &'static str {
    match cause {
        Unusable::NeedsRegion => "pass --region with the numbers' country, such as --region US",
        Unusable::Mangled => {
            "its last digits are lost, so export the original again with the column formatted as text"
        }
        Unusable::NotUtf8 => "pass the file's --encoding, such as --encoding windows-1252",
        Unusable::TooLong => "choose another --column, or hash such values first",
        Unusable::NotHex | Unusable::HashLength => {
            "check --column and the hash function, or pass --hash-passwords for plain passwords"
        }
        _ => "check --column, or build the set with another --kind",
    }
}
