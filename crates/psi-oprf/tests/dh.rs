//! The Diffie-Hellman OPRF against bad input and a peer that breaks the protocol.

use psi_group::{Group, Ristretto255};
use psi_oprf::{
    Error, Key, Output, Querier,
    dh::{DhKey, DhQuerier, Mode},
};
use rand::{SeedableRng, rngs::StdRng};

type G = Ristretto255;

const MODES: [Mode; 2] = [Mode::Plain, Mode::Verifiable];
const ITEMS: [&[u8]; 3] = [b"alice", b"", b"alice"];

#[test]
fn queries_give_what_setup_gives() {
    for mode in MODES {
        let (key, querier, mut rng) = parties(mode);
        let owned: Vec<_> = (0..600).map(|i| vec![i as u8; i]).collect();
        let items: Vec<&[u8]> = owned.iter().map(Vec::as_slice).collect();
        let expected = digests(key.evaluate(&items));
        for count in [1, 2, 3, 8, 9, querier.batch_limit()] {
            let items = &items[600 - count..];
            let (pending, request) = querier.blind(None, items, &mut rng).unwrap();
            let reply = key.answer(None, count, &request, &mut rng).unwrap();
            assert_eq!(digests(pending.finish(items, &reply)), expected[600 - count..]);
        }
        assert!(key.evaluate(&[]).unwrap().is_empty());
    }
}

#[test]
fn equal_items_get_different_blinds() {
    let (_, querier, mut rng) = parties(Mode::Plain);
    let (_, request) = querier.blind(None, &ITEMS, &mut rng).unwrap();
    assert_ne!(request[..32], request[64..]);
}

#[test]
fn any_change_to_a_verifiable_reply_is_caught() {
    let (key, querier, mut rng) = parties(Mode::Verifiable);
    let mut finish = |key: &DhKey<G>, change: &dyn Fn(&mut [u8])| {
        let (pending, request) = querier.blind(None, &ITEMS, &mut rng).unwrap();
        let mut reply = key.answer(None, 3, &request, &mut rng).unwrap();
        change(&mut reply);
        pending.finish(&ITEMS, &reply).map(drop)
    };
    let caught = |result| matches!(result, Err(Error::Violation(_)));
    assert_eq!(finish(&key, &|_| ()), Ok(()));
    assert!(caught(finish(&key, &|reply| reply[..64].rotate_left(32))));
    for byte in 0..5 * G::ELEMENT_LEN {
        assert!(caught(finish(&key, &|reply| reply[byte] ^= 0x80)));
    }
    let other = DhKey::generate(Mode::Verifiable, &mut StdRng::seed_from_u64(2));
    assert!(caught(finish(&other, &|_| ())));
}

#[test]
fn invalid_elements_are_refused_by_both_sides() {
    let (key, querier, mut rng) = parties(Mode::Plain);
    for filler in [0, 0xff] {
        let (pending, mut message) = querier.blind(None, &ITEMS, &mut rng).unwrap();
        message[32..64].fill(filler);
        assert!(matches!(key.answer(None, 3, &message, &mut rng), Err(Error::Violation(_))));
        assert!(matches!(pending.finish(&ITEMS, &message), Err(Error::Violation(_))));
    }
}

#[test]
fn wrong_lengths_are_refused() {
    for mode in MODES {
        let (key, querier, mut rng) = parties(mode);
        let (pending, request) = querier.blind(None, &ITEMS, &mut rng).unwrap();
        let undercharged = key.answer(None, 2, &request, &mut rng);
        assert_eq!(undercharged, Err(Error::Length { given: 96, expected: 64 }));
        for items in [0, querier.batch_limit() + 1, usize::MAX] {
            assert!(matches!(key.answer(None, items, &[], &mut rng), Err(Error::Violation(_))));
        }
        assert!(matches!(pending.finish(&ITEMS, &request[1..]), Err(Error::Length { .. })));

        let (pending, request) = querier.blind(None, &ITEMS, &mut rng).unwrap();
        assert!(matches!(pending.finish(&ITEMS[1..], &request), Err(Error::Misuse(_))));
        assert!(matches!(querier.blind(None, &[], &mut rng), Err(Error::Misuse(_))));
    }
}

#[test]
fn items_end_at_the_limit_of_the_rfc() {
    let (key, querier, mut rng) = parties(Mode::Plain);
    let long = vec![7; 65_536];
    let too_long = Error::ItemTooLong { given: 65_536, limit: 65_535 };
    assert!(key.evaluate(&[&long[1..]]).is_ok());
    assert_eq!(key.evaluate(&[&long]).unwrap_err(), too_long);
    assert_eq!(querier.blind(None, &[&long], &mut rng).unwrap_err(), too_long);
}

#[test]
fn keys_are_validated_and_not_printed() {
    let (key, ..) = parties(Mode::Plain);
    let restored = DhKey::<G>::from_secret(Mode::Plain, &key.secret()).unwrap();
    assert_eq!(restored.public(), key.public());
    let other = DhKey::<G>::generate(Mode::Plain, &mut StdRng::seed_from_u64(2));
    assert_eq!(format!("{key:?}"), format!("{other:?}"));
    for bad in [&[][..], &[0; 32], &[0xff; 32], &key.public().repeat(2)] {
        assert!(matches!(DhKey::<G>::from_secret(Mode::Plain, bad), Err(Error::InvalidKey(_))));
        assert!(matches!(DhQuerier::<G>::new(Mode::Plain, bad), Err(Error::InvalidKey(_))));
    }
}

fn parties(mode: Mode) -> (DhKey<G>, DhQuerier<G>, StdRng) {
    let mut rng = StdRng::seed_from_u64(1);
    let key = DhKey::generate(mode, &mut rng);
    let querier = DhQuerier::new(mode, &key.public()).unwrap();
    (key, querier, rng)
}

fn digests(outputs: Result<Vec<Output>, Error>) -> Vec<u128> {
    outputs.unwrap().iter().map(Output::digest).collect()
}
