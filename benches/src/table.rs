//! Markdown tables, printed row by row as the figures arrive.

/// An open table of `N` columns on standard output.
#[derive(Debug)]
pub struct Table<const N: usize>(());

impl<const N: usize> Table<N> {
    /// Prints the heading and the column names.
    pub fn new(title: &str, columns: [&str; N]) -> Self {
        println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(N));
        Self(())
    }

    /// Prints a row.
    pub fn row(&self, cells: [&str; N]) {
        println!("| {} |", cells.join(" | "));
    }
}

/// A figure to three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0);
    format!("{value:.*}", if value == 0.0 { 0 } else { decimals as usize })
}

/// How many times our cost fits into the peer's.
pub fn ratio(peer: f64, ours: f64) -> String {
    format!("{}x", figure(peer / ours))
}
