//! Figures that remember whether they were measured.

use std::ops::{Add, Div, Mul};

use psi_benches::table::figure;

pub(super) const KIB: f64 = 1024.0;
pub(super) const MIB: f64 = KIB * KIB;

/// One of our figures. Whatever is computed from an estimate is an estimate.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    value: f64,
    estimated: bool,
}

impl Cell {
    pub(super) fn measured(value: f64) -> Self {
        Self { value, estimated: false }
    }

    pub(super) fn estimated(value: f64) -> Self {
        Self { value, estimated: true }
    }

    /// The figure for `2^to` items, given this one for `2^from`.
    pub(super) fn scaled(self, from: u32, to: u32) -> Self {
        if from == to { self } else { Self::estimated(self.value * f64::from(to - from).exp2()) }
    }

    /// Ours, then the paper's in brackets.
    pub(super) fn beside(self, published: f64) -> String {
        format!("{}{} ({published})", if self.estimated { "~" } else { "" }, figure(self.value))
    }
}

impl Add for Cell {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, estimated: self.estimated || other.estimated }
    }
}

/// Changes the unit.
impl Mul<f64> for Cell {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, ..self }
    }
}

/// Changes the unit.
impl Div<f64> for Cell {
    type Output = Self;

    fn div(self, unit: f64) -> Self {
        Self { value: self.value / unit, ..self }
    }
}

/// A table whose cells each have our figure and the paper's.
pub(super) struct Comparison<const N: usize>(psi_benches::table::Table<N>);

impl<const N: usize> Comparison<N> {
    pub(super) fn new(title: &str, columns: [&str; N]) -> Self {
        Self(psi_benches::table::Table::new(title, columns))
    }

    /// Prints a row. Its name takes the first column.
    pub(super) fn row<const M: usize>(&self, name: &str, ours: [Cell; M], published: [f64; M]) {
        const { assert!(M + 1 == N) };
        let mut cells = [const { String::new() }; N];
        cells[0] = name.to_owned();
        for (cell, (ours, published)) in cells[1..].iter_mut().zip(ours.iter().zip(published)) {
            *cell = ours.beside(published);
        }
        self.0.row(cells.each_ref().map(String::as_str));
    }
}
