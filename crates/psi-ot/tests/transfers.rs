//! Every kind of OT against its definition, through the public interface.

use std::{collections::HashSet, thread};

use proptest::prelude::*;
use psi_block::Block;
use psi_group::Ristretto255 as G;
use psi_ot::{
    Blocks, Error, ROW, base,
    extension::{FieldBits, Offer, Receiver, Replay, Sender},
    labels::{Masks, PendingLabels},
    pads::{Lengths, ReceiverPads},
};
use rand::{SeedableRng, rngs::StdRng};

fn blocks(seed: u64, count: usize) -> Vec<Block> {
    let rng = &mut StdRng::seed_from_u64(seed);
    (0..count).map(|_| Block::random(rng)).collect()
}

fn bit(choices: &[Block], ot: usize) -> bool {
    choices[ot / ROW].bit(ot % ROW)
}

fn all_distinct<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> bool {
    let mut seen = HashSet::new();
    blocks.into_iter().all(|block| seen.insert(*block.as_bytes()))
}

fn open(k: u8, seed: u64) -> (Sender, Receiver, Block) {
    let (rng, k) = (&mut StdRng::seed_from_u64(seed), FieldBits::new(k).unwrap());
    let offset = Block::random(rng);
    let (offer, message) = Offer::<G>::new(b"test", k, offset, rng);
    let (receiver, acceptance) = Receiver::new::<G>(b"test", k, &message, rng).unwrap();
    (offer.open(&acceptance).unwrap(), receiver, offset)
}

#[test]
fn base_ot_gives_the_chosen_key_of_each_pair() {
    let rng = &mut StdRng::seed_from_u64(1);
    for count in [0, 1, 9] {
        let choices: Vec<bool> = (0..count).map(|i| i % 3 == 0).collect();
        let (receiver, request) = base::Receiver::<G>::new(b"test", &choices, rng);
        let (keys, reply) = base::send::<G>(b"test", count, &request, rng).unwrap();
        let expected: Vec<_> = (0..count).map(|i| keys[2 * i + usize::from(choices[i])]).collect();
        assert_eq!(*receiver.finish(&reply).unwrap(), expected);
        assert!(all_distinct(keys.iter()));
    }
}

#[test]
fn base_ot_keys_depend_on_session_position_and_the_whole_request() {
    let (_, request) = base::Receiver::<G>::new(b"a", &[false; 2], &mut StdRng::seed_from_u64(1));
    let keys = |session: &[u8], request: &[u8]| {
        base::send::<G>(session, 2, request, &mut StdRng::seed_from_u64(2)).unwrap().0
    };
    // The first OT is the same in the first three, and the last repeats one element four times.
    let runs = [
        keys(b"a", &request),
        keys(b"b", &request),
        keys(b"a", &request[..64].repeat(2)),
        keys(b"a", &request[..32].repeat(4)),
    ];
    assert!(all_distinct(runs.iter().flat_map(|keys| keys.iter())));
}

#[test]
fn base_ot_refuses_invalid_elements_and_lengths() {
    let rng = &mut StdRng::seed_from_u64(1);
    for element in [[0; 32], [0xff; 32]] {
        let (receiver, mut request) = base::Receiver::<G>::new(b"test", &[true], rng);
        assert_eq!(receiver.finish(&element).unwrap_err(), Error::InvalidElement);
        request[32..].copy_from_slice(&element);
        assert_eq!(base::send::<G>(b"test", 1, &request, rng).unwrap_err(), Error::InvalidElement);
        let error = base::send::<G>(b"test", 2, &request, rng).unwrap_err();
        assert_eq!(error, Error::Length { given: 64, expected: 128 });
    }
}

#[test]
fn sides_that_disagree_on_session_or_field_do_not_open() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (session, k) in [(b"b", 4), (b"a", 2)] {
        let (offer, message) = Offer::<G>::new(b"a", FieldBits::default(), Block::random(rng), rng);
        let k = FieldBits::new(k).unwrap();
        let (_, acceptance) = Receiver::new::<G>(session, k, &message, rng).unwrap();
        assert_eq!(offer.open(&acceptance).unwrap_err(), Error::Inconsistent);
    }
}

#[test]
fn correlated_ots_differ_by_the_offset_for_every_field_in_parallel() {
    for k in 1..=FieldBits::MAX {
        let (sender, receiver, offset) = open(k, k.into());
        let batch = |first_row: u64, rows: usize| {
            let choices = blocks(first_row, rows);
            let (mut zeros, mut chosen) = (blocks(0, rows * ROW), blocks(1, rows * ROW));
            let request = receiver.correlated(first_row, &choices, &mut chosen).unwrap();
            assert_eq!(request.len(), 16 * (128_usize.div_ceil(k.into()) * (rows + 1) + 3));
            sender.correlated(first_row, &request, &mut zeros).unwrap();
            for ot in 0..rows * ROW {
                assert_eq!(chosen[ot], zeros[ot] ^ (offset & Block::mask(bit(&choices, ot))));
            }
            zeros
        };
        let batches = thread::scope(|scope| {
            let batches = [(300, 1), (0, 63), (63, 64), (127, 131), ((1 << 48) - 2, 2)];
            let threads = batches.map(|(first, rows)| scope.spawn(move || batch(first, rows)));
            threads.map(|thread| thread.join().unwrap())
        });
        assert!(all_distinct(batches.iter().flatten()));
    }
}

#[test]
fn random_pads_match_the_choices_and_keep_no_correlation() {
    let (sender, receiver, _) = open(4, 1);
    let choices = blocks(2, 3);
    let (chosen, request) = receiver.random(5, &choices).unwrap();
    let mut pairs = [[Block::ZERO; 2]; 3 * ROW];
    sender.random(5, 3, &request).unwrap().apply(&mut pairs).unwrap();
    let stored = chosen.into_bytes();
    let chosen = ReceiverPads::from_bytes(&stored).unwrap().into_pads();
    for (ot, pair) in pairs.iter().enumerate() {
        assert_eq!(chosen[ot], pair[usize::from(bit(&choices, ot))]);
    }
    let differences = pairs.map(|[zero, one]| zero ^ one);
    assert!(all_distinct(pairs.as_flattened().iter().chain(&differences)));
    let hash_keys: HashSet<_> = stored.chunks(ReceiverPads::ROW_BYTES).map(|r| &r[..16]).collect();
    assert_eq!(hash_keys.len(), 3);
}

/// A receiver can make correlated blocks equal, so only tweaks and keys keep the pads apart.
#[test]
fn equal_blocks_give_distinct_pads_and_strings() {
    let mut stored = vec![0; 2 * ReceiverPads::ROW_BYTES];
    stored[0] = 1;
    let pads = || ReceiverPads::from_bytes(&stored).unwrap();
    let mut all = pads().into_pads().to_vec();
    let take = |_, string: &[u8]| all.extend(bytemuck::cast_slice::<_, Block>(string));
    pads().receive_related(Lengths { random: 48, related: 1 }, &[0; 2 * ROW], take).unwrap();
    assert!(all.len() == 8 * ROW && all_distinct(&all));
}

#[test]
fn no_row_is_used_twice_or_past_the_limit() {
    let (sender, receiver, _) = open(4, 1);
    let (_, request) = receiver.random(10, &blocks(1, 2)).unwrap();
    sender.random(10, 2, &request).unwrap();
    for first_row in [9, 10, 11, (1 << 48) - 1, u64::MAX] {
        assert_eq!(receiver.random(first_row, &blocks(1, 2)).unwrap_err(), Error::RowsUnavailable);
        assert_eq!(sender.random(first_row, 2, &request).unwrap_err(), Error::RowsUnavailable);
    }
    assert!(matches!(receiver.random(0, &[]), Err(Error::Misuse(_))));
    assert!(matches!(sender.random(0, usize::MAX, &request), Err(Error::Length { .. })));
    assert_eq!(sender.random(20, 2, &request).unwrap_err(), Error::Inconsistent);
}

#[test]
fn labels_follow_the_inputs_from_the_seed_alone() {
    let (sender, receiver, offset) = open(4, 1);
    let (seed, choices, inputs) = (blocks(2, 1)[0], blocks(3, 4), blocks(4, 2));
    let (mut zeros, mut chosen) = (Blocks::zeroed(4 * ROW), Blocks::zeroed(4 * ROW));
    let request = receiver.correlated(7, &choices, &mut chosen).unwrap();
    sender.correlated(7, &request, &mut zeros).unwrap();
    Masks::new(seed, offset).zero_labels(7, &mut zeros).unwrap();

    let stored = chosen[ROW..3 * ROW].to_vec().into();
    let (pending, flips) = PendingLabels::new(&choices[1..3], stored, &inputs).unwrap();
    let reply = Masks::new(seed, offset).answer(8, 2, &flips).unwrap();
    assert_eq!((flips.len(), reply.len()), (2 * 16, 2 * ROW * 16));
    assert!(all_distinct(bytemuck::cast_slice::<_, Block>(&reply)));
    for (ot, label) in pending.finish(&reply).unwrap().iter().enumerate() {
        assert_eq!(*label, zeros[ROW + ot] ^ (offset & Block::mask(bit(&inputs, ot))));
    }
    let wrapped = Masks::new(seed, offset).answer(8 + (1 << 57), 2, &flips);
    assert_eq!(wrapped, Err(Error::RowsUnavailable));
}

#[test]
fn damaged_storage_is_refused() {
    let (sender, ..) = open(4, 1);
    let mut seed = sender.seed();
    assert_eq!(seed.len(), 2097);
    assert_eq!(Replay::new(&seed).unwrap().random(0, 1, &[0; 511]).unwrap_err(), Error::Damaged);
    for length in [0, 1, 33, 2096] {
        assert_eq!(Replay::new(&seed[..length]).unwrap_err(), Error::Damaged);
    }
    seed[0] = 9;
    assert_eq!(Replay::new(&seed).unwrap_err(), Error::Damaged);
    assert_eq!(ReceiverPads::from_bytes(&[0; 2081]).unwrap_err(), Error::Damaged);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn stored_pads_carry_chosen_messages(
        seed: u64,
        k in 1..6_u8,
        skip in 0..200_usize,
        count in 0..=256_usize,
    ) {
        let (sender, receiver, _) = open(k, seed);
        let (pads, request) = receiver.random(9, &blocks(seed, skip + 2)).unwrap();
        let (stored, record) = (pads.into_bytes(), sender.record(9, skip + 2, &request).unwrap());

        let pads = ReceiverPads::from_bytes(&stored[skip * ReceiverPads::ROW_BYTES..]).unwrap();
        let record = &record[skip * FieldBits::new(k).unwrap().row_bytes()..];
        let both = Replay::new(&sender.seed()).unwrap().random(9 + skip as u64, 2, record).unwrap();
        let (wanted, messages) = (blocks(!seed, 2), blocks(1, 2 * count));
        let (pads, flips) = pads.rechoose(&wanted).unwrap();
        let reply = both.flip(&flips).unwrap().send(messages.as_chunks().0).unwrap();
        let chosen = |ot: usize| messages[2 * ot + usize::from(bit(&wanted, ot))];
        let expected: Vec<_> = (0..count).map(chosen).collect();
        prop_assert_eq!(&*pads.receive(count, &reply).unwrap(), expected);
    }

    #[test]
    fn related_messages_take_one_message_an_ot(
        seed: u64,
        related in 1..50_usize,
        extra in 0..40_usize,
    ) {
        let (sender, receiver, _) = open(4, seed);
        let lengths = Lengths { random: related + extra, related };
        let (pads, request) = receiver.random(0, &blocks(seed, 2)).unwrap();
        let wanted = blocks(!seed, 2);
        let (pads, flips) = pads.rechoose(&wanted).unwrap();

        let mut expected = Vec::new();
        let both = sender.random(0, 2, &request).unwrap().flip(&flips).unwrap();
        let reply = both.send_related(lengths, |ot, zero, out| {
            let mut one: Vec<u8> = zero[..related].iter().map(|byte| byte ^ ot as u8).collect();
            out.extend(&one);
            one.resize(lengths.random, 0);
            expected.push((ot, if bit(&wanted, ot) { one } else { zero.to_vec() }));
        }).unwrap();
        prop_assert_eq!(reply.len(), 2 * ROW * related);
        let mut received = Vec::new();
        let take = |ot, bytes: &[u8]| received.push((ot, bytes.to_vec()));
        pads.receive_related(lengths, &reply, take).unwrap();
        prop_assert_eq!(received, expected);
    }

    #[test]
    fn any_changed_bit_of_a_request_is_caught(
        seed: u64,
        index in 0..8 * FieldBits::default().request_bytes(2),
    ) {
        let (sender, receiver, _) = open(4, seed);
        let (_, mut request) = receiver.random(0, &blocks(seed, 2)).unwrap();
        request[index / 8] ^= 1 << (index % 8);
        prop_assert_eq!(sender.record(0, 2, &request), Err(Error::Inconsistent));
    }
}
