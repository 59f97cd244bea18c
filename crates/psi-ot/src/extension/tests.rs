//! Receivers that cheat, and the kernel against its definition.

use psi_block::lanes::Backend;
use psi_group::Ristretto255;
use rand::{SeedableRng, rngs::StdRng};

use super::{
    check::Check,
    ledger::ROW_LIMIT,
    vole::{Expand, Side, TILE_ROWS},
    *,
};
use crate::ROW;

const K: FieldBits = FieldBits(4);

fn blocks(seed: u64, count: usize) -> Vec<Block> {
    let rng = &mut StdRng::seed_from_u64(seed);
    (0..count).map(|_| Block::random(rng)).collect()
}

fn open(offset: Block) -> (Sender, Receiver) {
    let rng = &mut StdRng::seed_from_u64(1);
    let (offer, message) = Offer::<Ristretto255>::new(b"test", K, offset, rng);
    let (receiver, acceptance) = Receiver::new::<Ristretto255>(b"test", K, &message, rng).unwrap();
    (offer.open(&acceptance).unwrap(), receiver)
}

/// Runs the sender's side of the punctured PRF on ideal base OTs.
fn puncture(
    k: FieldBits,
    offset: Block,
    keys: &[Block],
    message: &[Block],
) -> Option<pprf::Forest> {
    let chosen = (0..COLUMNS).map(|i| keys[2 * i + usize::from(!offset.bit(i))]).collect();
    pprf::puncture(&Context([7; 32]), k, offset, chosen, message).ok().map(|(forest, _)| forest)
}

/// A request in which one choice of one tree is flipped, with the proof that an honest receiver
/// would make for it. That proof is right if the tree's bits of the offset are zero.
fn split_choice(receiver: &Receiver, first_row: u64, rows: usize, at: (usize, usize)) -> Vec<u8> {
    let expand = |first_row, rows: usize| {
        let (mut corrections, mut columns) = (blocks(0, rows * K.trees()), blocks(0, rows * ROW));
        let choices = &vec![Block::ZERO; rows];
        let side = Side::Receiver { choices, corrections: &mut corrections };
        let forest = &receiver.forest;
        Backend::detect().run(Expand { forest, first_row, side, columns: &mut columns });
        (corrections, columns)
    };
    let (mut request, columns) = expand(ROW_LIMIT + first_row, 1);
    let mut check = Check::new(&receiver.check_key, first_row, rows, &request, &columns);
    for start in (0..rows).step_by(TILE_ROWS) {
        let (mut corrections, columns) =
            expand(first_row + start as u64, TILE_ROWS.min(rows - start));
        let (row, tree) = at;
        if (start..start + TILE_ROWS).contains(&row) {
            corrections[tree * columns.len() / COLUMNS + row - start] ^= Block::from(1 << 77);
        }
        check.absorb(&corrections, &columns);
        request.extend(corrections);
    }
    request.extend(check.prove(Block::ZERO));
    bytemuck::cast_slice(&request).to_vec()
}

#[test]
fn every_backend_sums_the_streams_as_defined() {
    let (keys, offset) = (blocks(1, 2 * COLUMNS), blocks(2, 1)[0]);
    for (k, rows) in [(1, 33), (2, 1), (3, 17), (4, 64), (5, 7), (8, 2)] {
        let k = FieldBits(k);
        let (forest, message) = pprf::grow(&Context([7; 32]), k, &keys);
        let punctured = puncture(k, offset, &keys, &message).unwrap();
        let choices = &blocks(3, rows);

        let [mut columns, mut corrections] =
            [COLUMNS, k.trees()].map(|n| vec![Block::ZERO; n * rows]);
        for row in 0..rows {
            let mut leaves = forest.leaves.iter();
            for (tree, group) in k.groups().enumerate() {
                let mut correction = choices[row];
                for (x, leaf) in leaves.by_ref().take(1 << group.len()).enumerate() {
                    let block = leaf.block(1000 + row as u64);
                    correction ^= block;
                    for (bit, column) in group.clone().enumerate() {
                        columns[column * rows + row] ^= block & Block::mask(x >> bit & 1 == 1);
                    }
                }
                corrections[tree * rows + row] = correction;
            }
        }
        let shift = |i: usize| choices[i % rows] & Block::mask(offset.bit(i / rows));
        let shifted: Vec<_> = columns.iter().enumerate().map(|(i, &v)| v ^ shift(i)).collect();

        for backend in Backend::supported() {
            let (mut sent, mut out) = (blocks(4, corrections.len()), blocks(5, columns.len()));
            let side = Side::Receiver { choices, corrections: &mut sent };
            backend.run(Expand { forest: &forest, first_row: 1000, side, columns: &mut out });
            assert!(sent == corrections && out == columns, "receiver, {backend:?}, {k:?}");
            let side = Side::Sender { offset, corrections: &sent };
            backend.run(Expand { forest: &punctured, first_row: 1000, side, columns: &mut out });
            assert!(out == shifted, "sender, {backend:?}, {k:?}");
        }
    }
}

#[test]
fn the_sender_lacks_exactly_the_leaf_that_its_offset_names() {
    let (keys, offset) = (blocks(1, 2 * COLUMNS), blocks(2, 1)[0]);
    let (forest, message) = pprf::grow(&Context([7; 32]), K, &keys);
    let punctured = puncture(K, offset, &keys, &message).unwrap();
    for (tree, (all, known)) in
        forest.leaves.chunks(16).zip(punctured.leaves.chunks(16)).enumerate()
    {
        let missing = (u128::from(offset) >> (4 * tree)) as usize % 16;
        for (x, leaf) in all.iter().enumerate() {
            assert_eq!(leaf.block(0) == known[x ^ missing].block(0), x != missing);
        }
    }
}

#[test]
fn a_false_tree_is_caught_whenever_the_sender_would_use_it() {
    let (keys, offset) = (blocks(1, 2 * COLUMNS), blocks(2, 1)[0]);
    let (_, honest) = pprf::grow(&Context([7; 32]), K, &keys);
    let columns: Vec<_> = K.groups().flat_map(|group| group.skip(1)).collect();
    for index in 0..honest.len() {
        let mut message = honest.clone();
        message[index] ^= Block::from(1);
        let unused = columns.get(index / 2).is_some_and(|&c| offset.bit(c) == (index % 2 == 1));
        assert_eq!(puncture(K, offset, &keys, &message).is_some(), unused, "block {index}");
    }
}

#[test]
fn split_choices_pass_only_on_a_right_guess_at_the_offset() {
    let rows = TILE_ROWS + 3;
    let out = &mut blocks(0, rows * ROW);
    // Only tree 5 has no bit set.
    let offset = Block::from((u128::MAX / 15) ^ (1 << 20));
    for at in [(0, 0), (TILE_ROWS - 1, 31), (TILE_ROWS + 2, 6)] {
        let (sender, receiver) = open(offset);
        let lucky = split_choice(&receiver, 0, rows, (at.0, 5));
        assert_eq!(sender.correlated(0, &lucky, out), Ok(()));
        let unlucky = split_choice(&receiver, 100, rows, at);
        assert_eq!(sender.correlated(100, &unlucky, out), Err(Error::Inconsistent));
        assert!(out.iter().all(|&block| block == Block::ZERO));

        let honest = receiver.correlated(200, &blocks(1, rows), out).unwrap();
        assert_eq!(sender.correlated(200, &honest, out), Err(Error::Inconsistent));
    }
}

/// With coefficients known beforehand, a receiver could make errors in two rows cancel.
#[test]
fn coefficients_depend_on_all_corrections_so_far_and_on_the_rows() {
    let coefficients = |key: u8, first_row: u64, corrections: &[Block]| {
        let [padding, first, second] = corrections.as_chunks::<32>().0 else { panic!() };
        let columns = &blocks(1, COLUMNS);
        let mut check = Check::new(&[key; 32], first_row, 2, padding, columns);
        check.absorb(first, columns);
        check.absorb(second, columns)[0]
    };
    let corrections = blocks(2, 96);
    let original = coefficients(0, 0, &corrections);
    assert_ne!(coefficients(1, 0, &corrections), original);
    assert_ne!(coefficients(0, 1, &corrections), original);
    for index in 0..corrections.len() {
        let mut changed = corrections.clone();
        changed[index] ^= Block::from(1);
        assert_ne!(coefficients(0, 0, &changed), original);
    }
}

/// A receiver that guesses one bit of a tree's offset is free to choose half its seeds. If it knew
/// the coefficients by then, it could search for seeds under which split choices hash alike.
#[test]
fn a_proof_holds_only_for_the_trees_that_it_was_made_with() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (offer, message) = Offer::<Ristretto255>::new(b"test", K, Block::ZERO, rng);
    let (receiver, mut acceptance) =
        Receiver::new::<Ristretto255>(b"test", K, &message, rng).unwrap();
    let (_, request) = receiver.random(0, &blocks(1, 1)).unwrap();
    // The first sum after the base OTs' reply, which a sender with this offset does not use.
    acceptance[32] ^= 1;
    let sender = offer.open(&acceptance).unwrap();
    assert_eq!(sender.random(0, 1, &request).err(), Some(Error::Inconsistent));
}

#[test]
fn the_proof_hides_the_choices() {
    let (_, receiver) = open(Block::ONES);
    let hashes = [0, 1].map(|row| {
        let request = receiver.correlated(row, &[Block::ZERO], &mut [Block::ZERO; ROW]).unwrap();
        bytemuck::cast_slice::<_, Block>(&request)[2 * K.trees()]
    });
    assert!(hashes[0] != Block::ZERO && hashes[0] != hashes[1]);
}
