//! What the benchmarks share: inputs, clocks and Markdown tables.

#[cfg(feature = "lookup")]
pub mod digests;
pub mod inputs;
pub mod measure;
pub mod process;
pub mod table;
