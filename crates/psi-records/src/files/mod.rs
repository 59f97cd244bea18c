//! Users' files to items, and matches back to the users' own records.
//!
//! Bytes pass through `stream` (decompression, decoding) and one of the `formats` to become `rows`.
//! The first rows settle the `layout` and let `choose` pick columns and kinds; `extract` then makes
//! items of every row. A client keeps its `records` until it can `write` them.

mod choose;
mod display;
mod error;
mod escape;
mod extract;
mod formats;
mod input;
mod layout;
mod limits;
mod looks;
mod options;
mod password;
mod records;
mod report;
mod rows;
mod stream;
mod write;

pub use error::Error;
pub use escape::printable;
pub use input::Input;
pub use options::{Encoding, InputFormat, OutputFormat, ReadOptions, UnknownValue};
pub use records::{Records, Summary, WriteOptions};
pub use report::Report;
