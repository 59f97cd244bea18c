//! What the benchmarks share: inputs, clocks and Markdown tables.

pub mod inputs;
pub mod measure;
pub mod process;
pub mod table;
