//! Runs the load generator on the CLI, both built as users build the product.

use anyhow::Result;

use crate::{bench, shell};

pub(crate) fn run(seconds: u64, group: &str) -> Result<()> {
    shell::run(bench::program("load")?.args([&seconds.to_string(), group]))
}
