//! Oblivious pseudorandom functions over batches of items.

pub mod base;
pub mod commutative;
pub mod dh;
mod error;
pub mod gc;
pub mod nr;
mod output;
mod protocol;
mod roles;
pub mod rsa;

pub use error::Error;
pub use output::Output;
pub use protocol::{GroupName, Protocol, backends};
pub use roles::{Key, Pending, Querier};
