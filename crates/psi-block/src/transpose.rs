//! Bit-matrix transposition, one 128 x 128 tile in each block of a vector.

use crate::{
    Block,
    lanes::{Backend, Kernel, Lanes},
};

/// Transposes a matrix of 128 rows.
///
/// `rows` holds the rows one after another, each of `rows.len() / 128` blocks. Afterwards bit `r`
/// of `columns[c]` is bit `c` of row `r`. A row length that is a large power of two makes the rows
/// compete for the same cache sets.
///
/// # Panics
///
/// If the lengths differ or are not a multiple of 128.
pub fn transpose(rows: &[Block], columns: &mut [Block]) {
    assert_eq!(rows.len(), columns.len(), "a matrix and its transpose have the same size");
    assert!(rows.len().is_multiple_of(128), "the matrix must have 128 rows of whole blocks");
    Backend::detect().run(Transpose { rows, columns });
}

struct Transpose<'a> {
    rows: &'a [Block],
    columns: &'a mut [Block],
}

impl Kernel for Transpose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let width = self.rows.len() / 128;
        let mut vectors = [lanes.splat(Block::ZERO); 128];
        let (tiles, _) = self.columns.as_chunks_mut::<128>();
        for (first, tiles) in (0..).step_by(L::BLOCKS).zip(tiles.chunks_mut(L::BLOCKS)) {
            for (vector, row) in vectors.iter_mut().zip(self.rows.chunks_exact(width)) {
                *vector = if tiles.len() == L::BLOCKS {
                    lanes.load(&row[first..])
                } else {
                    lanes.load_partial(&row[first..])
                };
            }
            lanes.transpose(&mut vectors);
            let blocks: &[Block] = bytemuck::cast_slice(&vectors);
            for (lane, tile) in tiles.iter_mut().enumerate() {
                for (column, vector) in tile.iter_mut().zip(blocks.chunks_exact(L::BLOCKS)) {
                    *column = vector[lane];
                }
            }
        }
    }
}

/// See [`Lanes::transpose`]. Bits move within 8 x 8 squares, then the squares move as bytes.
#[inline(always)]
pub(crate) fn tiles<L: Lanes>(lanes: L, vectors: &mut [L::Vector; 128]) {
    for rows in vectors.as_chunks_mut::<8>().0 {
        let mut square = *rows;
        swap_bits(lanes, &mut square, 1, 0x55);
        swap_bits(lanes, &mut square, 2, 0x33);
        swap_bits(lanes, &mut square, 4, 0x0f);
        *rows = square;
    }
    for bit in 0..8 {
        let mut square = [vectors[0]; 16];
        for byte in 0..16 {
            square[byte] = vectors[8 * byte + bit];
        }
        // Each shuffle rotates the eight bits of a byte's (row, column) index by one.
        square = shuffle(lanes, shuffle(lanes, shuffle(lanes, shuffle(lanes, square))));
        for byte in 0..16 {
            vectors[8 * byte + bit] = square[byte];
        }
    }
}

/// Exchanges the bit `distance` of the row index with that of the column index.
#[inline(always)]
fn swap_bits<L: Lanes>(lanes: L, rows: &mut [L::Vector; 8], distance: u8, mask: u8) {
    let mask = lanes.splat([mask; 16].into());
    for upper in 0..8 {
        let lower = upper | usize::from(distance);
        if lower != upper {
            let shifted = lanes.shift_halves_right(rows[upper], distance);
            let difference = lanes.and(lanes.xor(shifted, rows[lower]), mask);
            rows[lower] = lanes.xor(rows[lower], difference);
            rows[upper] = lanes.xor(rows[upper], lanes.shift_halves_left(difference, distance));
        }
    }
}

#[inline(always)]
fn shuffle<L: Lanes>(lanes: L, rows: [L::Vector; 16]) -> [L::Vector; 16] {
    let mut shuffled = rows;
    for i in 0..8 {
        [shuffled[2 * i], shuffled[2 * i + 1]] = lanes.interleave_bytes(rows[i], rows[i + 8]);
    }
    shuffled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded_blocks;

    #[test]
    fn every_backend_moves_every_bit() {
        for backend in Backend::supported() {
            for width in [0, 1, 2, 3, 4, 5, 9] {
                let rows = seeded_blocks(1, 128 * width);
                let mut columns = seeded_blocks(2, 128 * width);
                backend.run(Transpose { rows: &rows, columns: &mut columns });
                for (c, column) in columns.iter().enumerate() {
                    let original = |r: usize| rows[r * width + c / 128].bit(c % 128);
                    assert!((0..128).all(|r| column.bit(r) == original(r)), "{backend:?}, {c}");
                }
            }
        }
    }
}
