//! Derives the [`Sum`]s from LowMC's constants.

use std::{array, iter};

use super::{
    constants::{Constants, Echelon, Matrix},
    sum::{GROUP, Sum},
};

/// A sum for each S-box input, round by round, and then for each ciphertext bit.
pub(crate) fn derive(sboxes: usize, constants: &Constants) -> Vec<Sum> {
    let width = 3 * sboxes;
    let relations = relations(width, &constants.linear);
    iter::zip(relations, key_terms(width, constants))
        .map(|(relation, (key, constant))| {
            let sources: Vec<usize> = relation.sources().collect();
            let first_group = sources[0] / GROUP;
            let mut taps = vec![0; sources[sources.len() - 1] / GROUP + 1 - first_group];
            for source in sources {
                taps[source / GROUP - first_group] |= 1 << (source % GROUP);
            }
            Sum { first_group, taps: taps.leak(), key, constant }
        })
        .collect()
}

/// Says that the XOR of `signals`, the last of which is `target`, equals that of the `state` bits.
struct Relation {
    target: usize,
    signals: Vec<u128>,
    state: u128,
}

impl Relation {
    fn add_signals(&mut self, first: usize, mask: u128) {
        for signal in ones(mask).map(|bit| first + bit) {
            self.signals[signal / 128] ^= 1 << (signal % 128);
        }
    }

    fn sources(&self) -> impl Iterator<Item = usize> {
        let words = self.signals.iter().enumerate();
        let signals = words.flat_map(|(word, &mask)| ones(mask).map(move |bit| 128 * word + bit));
        signals.filter(|&signal| signal != self.target)
    }
}

/// Walks back from the ciphertext with 128 open relations, earliest target first.
///
/// Crossing a round replaces the `width` state bits that S-boxes produced by signals. That leaves
/// 128 relations over fewer state bits, so `width` of them are sums of earlier ones: those close.
/// The round's S-box inputs open as many new ones.
fn relations(width: usize, linear: &[Matrix]) -> Vec<Relation> {
    let first_signal = |round: usize| 128 + 2 * width * round;
    let words = (first_signal(linear.len()) + 128).div_ceil(128);
    let state_bit = |round: usize, bit: usize| {
        let target = first_signal(round) + bit;
        let mut relation = Relation { target, signals: vec![0; words], state: 1 << bit };
        relation.add_signals(target, 1);
        relation
    };
    let substituted = (1 << width) - 1;

    let mut open: Vec<_> = (0..128).map(|bit| state_bit(linear.len(), bit)).collect();
    let mut closed = Vec::new();
    for (round, matrix) in linear.iter().enumerate().rev() {
        let mut echelon = Echelon::new();
        for index in 0..128 {
            let (earlier, rest) = open.split_at_mut(index);
            let relation = &mut rest[0];
            let state = sum_of_rows(matrix, relation.state);
            relation.add_signals(first_signal(round) + width, state & substituted);
            relation.state = state & !substituted;
            if let Some(mask) = echelon.insert(relation.state) {
                relation.state = 0;
                for other in ones(mask) {
                    iter::zip(&mut relation.signals, &earlier[other].signals)
                        .for_each(|(own, other)| *own ^= other);
                }
            }
        }
        closed.extend(open.extract_if(.., |relation| relation.state == 0));
        open.splice(..0, (0..width).map(|bit| state_bit(round, bit)));
    }
    for mut relation in open {
        relation.add_signals(0, relation.state);
        closed.push(relation);
    }
    closed.sort_by_key(|relation| relation.target);
    closed
}

/// Follows the state as an affine function of the key when every signal is zero.
fn key_terms(width: usize, constants: &Constants) -> Vec<(u128, bool)> {
    let untouched = u128::MAX << width;
    let (mut key, mut constant) = (constants.key[0], 0_u128);
    let mut terms = Vec::new();
    for (round, matrix) in constants.linear.iter().enumerate() {
        terms.extend((0..width).map(|bit| (key[bit], constant >> bit & 1 == 1)));
        let round_key = &constants.key[round + 1];
        key = array::from_fn(|bit| sum_of_rows(&key, matrix[bit] & untouched) ^ round_key[bit]);
        let parity = |bit: usize| u128::from((matrix[bit] & untouched & constant).count_ones() & 1);
        constant = (0..128).fold(constants.round[round], |sum, bit| sum ^ parity(bit) << bit);
    }
    terms.extend((0..128).map(|bit| (key[bit], constant >> bit & 1 == 1)));
    terms
}

fn sum_of_rows(matrix: &Matrix, mut rows: u128) -> u128 {
    let mut sum = 0;
    while rows != 0 {
        sum ^= matrix[rows.trailing_zeros() as usize];
        rows &= rows - 1;
    }
    sum
}

fn ones(mask: u128) -> impl Iterator<Item = usize> {
    let masks = iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    masks.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as usize)
}
