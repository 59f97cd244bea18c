//! Oblivious pseudorandom functions over batches of items.

pub mod base;
pub mod dh;
mod error;
mod output;
mod roles;

pub use error::Error;
pub use output::Output;
pub use roles::{Key, Pending, Querier};
