//! How a batch covers a plane.
//!
//! The rows are cut into segments, which fill a square grid in reading order. Each horizontal
//! line (side 0) and each vertical line (side 1) has a few slots, and a slot is one key that
//! fetches one row of its line. A wanted row takes a slot on either of its two lines. So a row is
//! weighed against a dozen keys however large the batch is, and the table is read in order.

use std::ops::Range;

/// The slots that meet in a segment, unless the table is small. Fewer would need shorter segments.
const DEPTH: usize = 12;
/// The scan pays for every slot of every segment, so a small table gets fewer, fuller lines.
const MIN_SEGMENT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    /// Lines on each side.
    pub(crate) lines: usize,
    /// Rows in a segment.
    pub(crate) segment: usize,
    /// Slots of a line on each side.
    pub(crate) capacity: [usize; 2],
}

/// Where a row is on one of its lines.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) index: usize,
}

impl Grid {
    /// The grid that `batch` uniform rows overflow with probability below 2^-42. The tests
    /// evaluate the bound.
    pub(crate) fn new(rows: usize, batch: usize) -> Self {
        let slots_for = |batch: u64| (batch + batch / 8 + 96) as usize;
        let (lines, segment, depth) = if batch <= DEPTH || rows <= MIN_SEGMENT {
            (1, rows, batch)
        } else {
            // Two spare lines make up for the empty end of the grid.
            let wanted = slots_for(batch as u64).div_ceil(DEPTH) + 2;
            let segment = (rows / (wanted * wanted)).max(MIN_SEGMENT);
            let lines = (rows.div_ceil(segment) - 1).isqrt() + 1;
            let room = (lines * lines) as u64 * segment as u64;
            let slots = slots_for((batch as u64 * room).div_ceil(rows as u64));
            (lines, segment, slots.div_ceil(lines).max(DEPTH))
        };
        // With this many, each side can take half of every segment.
        let depth = depth.min(lines * segment.next_multiple_of(2));
        Self { lines, segment, capacity: [depth.div_ceil(2), depth / 2] }
    }

    pub(crate) fn depth(&self) -> usize {
        self.capacity[0] + self.capacity[1]
    }

    pub(crate) fn slots(&self) -> usize {
        self.lines * self.depth()
    }

    /// The rows of a line, which are the domain of a key.
    pub(crate) fn line_rows(&self) -> usize {
        self.lines * self.segment
    }

    #[inline(always)]
    pub(crate) fn locate(&self, row: usize) -> [Position; 2] {
        let (segment, offset) = (row / self.segment, row % self.segment);
        let (horizontal, vertical) = (segment / self.lines, segment % self.lines);
        [
            Position { line: horizontal, index: vertical * self.segment + offset },
            Position { line: vertical, index: horizontal * self.segment + offset },
        ]
    }

    #[inline(always)]
    pub(crate) fn slots_of(&self, side: usize, line: usize) -> Range<usize> {
        let first = side * self.lines * self.capacity[0] + line * self.capacity[side];
        first..first + self.capacity[side]
    }

    pub(crate) fn side_of(&self, slot: usize) -> usize {
        usize::from(slot >= self.lines * self.capacity[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::padded_sizes;

    /// The natural logarithm of a bound on the chance of an overflow. By Hall's theorem it takes
    /// `a` horizontal and `b` vertical lines whose crossings hold more wanted rows than the lines
    /// have slots. This sums the binomial tails of all such sets.
    fn ln_overflow_bound(grid: Grid, rows: usize, batch: usize, ln_factorial: &[f64]) -> f64 {
        let ln_choose =
            |n: usize, k: usize| ln_factorial[n] - ln_factorial[k] - ln_factorial[n - k];
        let ln_lines: Vec<f64> = (0..=grid.lines).map(|count| (count as f64).ln()).collect();
        let share = grid.segment as f64 / rows as f64;
        let (ln_share, mut sum) = (share.ln(), 0.0);
        for a in 1..=grid.lines {
            for b in 1..=grid.lines {
                let excess = a * grid.capacity[0] + b * grid.capacity[1] + 1;
                if excess > batch.min(rows).min(a * b * grid.segment) {
                    continue;
                }
                let p = (a * b) as f64 * share;
                // Each term of the tail is at most this fraction of the one before.
                let decay = (batch - excess) as f64 / (excess + 1) as f64 * p / (1.0 - p);
                if !(0.0..1.0).contains(&decay) {
                    return 0.0;
                }
                let ln_term = ln_choose(grid.lines, a)
                    + ln_choose(grid.lines, b)
                    + ln_choose(batch, excess)
                    + excess as f64 * (ln_lines[a] + ln_lines[b] + ln_share)
                    + (batch - excess) as f64 * (1.0 - p).ln();
                sum += ln_term.max(-100.0).exp() / (1.0 - decay);
            }
        }
        sum.ln()
    }

    #[test]
    fn every_batch_size_overflows_with_probability_below_2_to_the_minus_42() {
        let mut ln_factorial = vec![0.0];
        for n in 1..=crate::MAX_BATCH {
            ln_factorial.push(ln_factorial[n - 1] + (n as f64).ln());
        }
        for batch in padded_sizes() {
            // The sum has a term for each segment, so large batches try fewer tables.
            let growth = 4 + batch / 32;
            let next = |&rows: &usize| Some(rows + 1 + rows * growth / 128);
            let sizes = std::iter::successors(Some(1), next).take_while(|&rows| rows < 1 << 32);
            for rows in sizes.chain([u32::MAX as usize]) {
                let grid = Grid::new(rows, batch);
                assert!(grid.lines * grid.line_rows() >= rows);
                let bits = ln_overflow_bound(grid, rows, batch, &ln_factorial) / 2f64.ln();
                assert!(bits < -42.0, "2^{bits} for {batch} of {rows} rows in {grid:?}");
            }
        }
    }
}
