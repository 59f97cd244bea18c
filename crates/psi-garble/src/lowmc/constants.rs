//! LowMC's matrices and round constants, drawn from the Grain LFSR as its designers specify.

use std::array;

/// Bit `i` of row `j` is what input bit `i` adds to output bit `j`.
pub(crate) type Matrix = [u128; 128];

pub(crate) struct Constants {
    pub(crate) linear: Vec<Matrix>,
    pub(crate) round: Vec<u128>,
    /// One for the whitening, then one for each round.
    pub(crate) key: Vec<Matrix>,
}

impl Constants {
    pub(crate) fn generate(rounds: usize) -> Self {
        let mut grain = Grain::new();
        let linear = (0..rounds).map(|_| grain.invertible_matrix()).collect();
        let round = (0..rounds).map(|_| grain.row()).collect();
        let key = (0..=rounds).map(|_| grain.invertible_matrix()).collect();
        Self { linear, round, key }
    }
}

/// Gaussian elimination, one vector at a time, of at most 128 vectors.
pub(crate) struct Echelon {
    /// By lowest set bit: a vector, and the mask of the inserted vectors whose XOR it is.
    pivots: [(u128, u128); 128],
    inserted: u32,
}

impl Echelon {
    pub(crate) fn new() -> Self {
        Self { pivots: [(0, 0); 128], inserted: 0 }
    }

    /// If `vector` is the XOR of vectors inserted before, gives their mask.
    pub(crate) fn insert(&mut self, mut vector: u128) -> Option<u128> {
        let (own, mut others) = (1 << self.inserted, 0);
        self.inserted += 1;
        while vector != 0 {
            let pivot = &mut self.pivots[vector.trailing_zeros() as usize];
            if pivot.0 == 0 {
                *pivot = (vector, others | own);
                return None;
            }
            vector ^= pivot.0;
            others ^= pivot.1;
        }
        Some(others)
    }
}

/// The LFSR in self-shrinking mode.
///
/// Squaring a polynomial over GF(2) squares its variable, so the 64-bit words of the stream obey
/// the same recurrence as its bits.
struct Grain {
    words: [u64; LENGTH],
    position: usize,
    /// For each byte of the stream, the bits that its four pairs emit, and their number.
    shrunk: [(u8, u32); 256],
    emitted: u128,
    emitted_bits: u32,
}

const LENGTH: usize = 80;
const DISCARDED: usize = 160;

impl Grain {
    fn new() -> Self {
        let (mut register, mut words) = ([1; LENGTH], [0; LENGTH]);
        for clock in 0..DISCARDED + 64 * LENGTH {
            let bit = step(&mut register, clock);
            if let Some(index) = clock.checked_sub(DISCARDED) {
                words[index / 64] |= bit << (index % 64);
            }
        }
        let shrunk = array::from_fn(|byte| {
            let kept = (0..4).map(|pair| byte >> (2 * pair)).filter(|pair| pair & 1 == 1);
            kept.fold((0, 0), |(bits, count), pair| {
                (bits | (pair as u8 >> 1 & 1) << count, count + 1)
            })
        });
        Self { words, position: 0, shrunk, emitted: 0, emitted_bits: 0 }
    }

    fn invertible_matrix(&mut self) -> Matrix {
        loop {
            let matrix: Matrix = array::from_fn(|_| self.row());
            let mut echelon = Echelon::new();
            if matrix.iter().all(|&row| echelon.insert(row).is_none()) {
                return matrix;
            }
        }
    }

    fn row(&mut self) -> u128 {
        self.half_row() | self.half_row() << 64
    }

    fn half_row(&mut self) -> u128 {
        while self.emitted_bits < 64 {
            let word = self.words[self.position % LENGTH];
            step(&mut self.words, self.position);
            self.position += 1;
            for byte in 0..8 {
                let (bits, count) = self.shrunk[(word >> (8 * byte)) as u8 as usize];
                self.emitted |= (bits as u128) << self.emitted_bits;
                self.emitted_bits += count;
            }
        }
        let half = self.emitted as u64;
        self.emitted >>= 64;
        self.emitted_bits -= 64;
        half.into()
    }
}

/// Replaces the oldest element of the ring, which is at `position`, and returns the new one.
fn step(ring: &mut [u64; LENGTH], position: usize) -> u64 {
    let at = |tap: usize| ring[(position + tap) % LENGTH];
    let next = at(0) ^ at(13) ^ at(23) ^ at(38) ^ at(51) ^ at(62);
    ring[position % LENGTH] = next;
    next
}
