//! `nr` through the object-safe traits, as a service uses it.

use std::{collections::HashSet, ops::Range};

use psi_group::{Gls254, Group, P256, Ristretto255};
use psi_oprf::{
    Error, Key, Output, Querier,
    base::{ClientPool, Material, ServerPool, Ticket},
    nr::{NrKey, NrQuerier},
};
use rand::{SeedableRng, rngs::StdRng};

struct Run {
    key: Box<dyn Key>,
    querier: Box<dyn Querier>,
    server: Box<dyn ServerPool>,
    client: Box<dyn ClientPool>,
    opening_bytes: [usize; 2],
    rng: StdRng,
}

impl Run {
    fn open<G: Group>() -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        let (key, querier) = (NrKey::<G>::generate(&mut rng), NrQuerier::<G>::new());
        let (offer, message) = key.offer_pool(b"test", &mut rng).unwrap();
        let (client, acceptance) = querier.join_pool(b"test", &message, &mut rng).unwrap();
        let server = offer.open(&acceptance).unwrap();
        let opening_bytes = [acceptance.len(), message.len()];
        // As after a restart, the key that spends stored slots is not the object that offered them.
        let key = Box::new(NrKey::<G>::from_secret(&key.secret()).unwrap());
        Self { key, querier: Box::new(querier), server, client, opening_bytes, rng }
    }

    /// The client's material, the server's record and the length of the request.
    fn fill(&mut self, slots: Range<u64>) -> (Vec<u8>, Vec<u8>, usize) {
        let (pending, request) = self.client.request_fill(slots.clone(), &mut self.rng).unwrap();
        let filled = self.server.fill(slots, &request).unwrap();
        (pending.finish(&filled.reply).unwrap().bytes().to_vec(), filled.record, request.len())
    }
}

fn items(count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|i| i.to_string().repeat(i % 7).into_bytes()).collect()
}

fn slices(items: &[Vec<u8>]) -> Vec<&[u8]> {
    items.iter().map(Vec::as_slice).collect()
}

fn plain(outputs: Result<Vec<Output>, Error>) -> Vec<(u128, [u8; 16])> {
    outputs.unwrap().iter().map(|output| (output.digest(), *output.label_key())).collect()
}

fn both_paths_agree_with_setup<G: Group>() {
    let mut run = Run::open::<G>();
    let items = items(9);
    let items = slices(&items);
    let expected = plain(run.key.evaluate(&items));

    let (pending, request) = run.client.blind(1000, &items).unwrap();
    let reply = run.server.answer(1000, items.len(), &request).unwrap();
    assert_eq!(plain(pending.finish(&items, &reply)), expected);

    // Ten slots that straddle two fills, made out of order. The last is surplus.
    let (late, early) = (run.fill(70..80), run.fill(0..70));
    let layout = run.querier.layout().unwrap();
    let cut =
        |early: &[u8], late: &[u8], size| [early, late].concat()[63 * size..73 * size].to_vec();
    let material = Material::new(63..73, cut(&early.0, &late.0, layout.material_bytes));
    let record = cut(&early.1, &late.1, layout.record_bytes);
    let ticket = Ticket::new(&run.server.seed(), 63..73, record);
    let (pending, request) = run.querier.blind(Some(material), &items, &mut run.rng).unwrap();
    let reply = run.key.answer(Some(ticket), items.len(), &request, &mut run.rng).unwrap();
    assert_eq!(plain(pending.finish(&items, &reply)), expected);
}

#[test]
fn ristretto255() {
    both_paths_agree_with_setup::<Ristretto255>();
}

#[test]
fn p256() {
    both_paths_agree_with_setup::<P256>();
}

#[test]
fn gls254() {
    both_paths_agree_with_setup::<Gls254>();
}

#[test]
fn setup_depends_on_key_and_item_but_not_on_batching() {
    let items: Vec<_> = (0..515_u16).map(|i| i.to_le_bytes().to_vec()).collect();
    let keys = [1, 2].map(|byte| NrKey::<Ristretto255>::from_secret(&[byte; 32]).unwrap());
    let [first, second] = keys.each_ref().map(|key| plain(key.evaluate(&slices(&items))));
    assert_eq!(plain(keys[0].evaluate(&slices(&items[510..]))), first[510..]);
    assert_eq!(first.iter().chain(&second).collect::<HashSet<_>>().len(), 2 * items.len());
    assert!(keys[0].evaluate(&[]).unwrap().is_empty());
    assert!(matches!(NrKey::<Ristretto255>::from_secret(&[1; 31]), Err(Error::InvalidKey(_))));
}

#[test]
fn traffic_for_1024_items_is_within_its_bounds() {
    let mut run = Run::open::<Ristretto255>();
    let batch = run.querier.batch_limit();
    let (material, record, fill) = run.fill(0..batch as u64);
    let items = items(batch);
    let material = Some(Material::new(0..batch as u64, material));
    let (_, request) = run.querier.blind(material, &slices(&items), &mut run.rng).unwrap();
    let ticket = Some(Ticket::new(&run.server.seed(), 0..batch as u64, record));
    let reply = run.key.answer(ticket, batch, &request, &mut run.rng).unwrap();

    let [fills, requests, replies] = [fill, request.len(), reply.len()].map(|n| n * 1024 / batch);
    let [acceptance, offer] = run.opening_bytes;
    // Table 5 of Kales et al.
    assert!(requests <= 16 << 10 && replies <= 4147 << 10);
    assert!(acceptance + fills + requests <= (6 << 20) / 10);
    assert!(offer + acceptance + fills + requests + replies <= (48 << 20) / 10);
}

#[test]
fn a_failed_check_ends_the_pool() {
    let mut run = Run::open::<Ristretto255>();
    let (_, mut request) = run.client.request_fill(0..2, &mut run.rng).unwrap();
    request[600] ^= 1;
    assert!(matches!(run.server.fill(0..2, &request), Err(Error::Violation(_))));
    let (_, request) = run.client.blind(2, &[b"honest"]).unwrap();
    assert!(matches!(run.server.answer(2, 1, &request), Err(Error::Violation(_))));
}

#[test]
fn a_pool_belongs_to_its_session() {
    let mut run = Run::open::<Ristretto255>();
    let (offer, message) = run.key.offer_pool(b"one", &mut run.rng).unwrap();
    let (_, acceptance) = run.querier.join_pool(b"other", &message, &mut run.rng).unwrap();
    assert!(matches!(offer.open(&acceptance), Err(Error::Violation(_))));
}

#[test]
fn a_slot_is_filled_once_and_each_query_is_masked_afresh() {
    let run = Run::open::<Ristretto255>();
    let [first, second] = [0, 1].map(|slot| {
        let (_, request) = run.client.blind(slot, &[b"same"]).unwrap();
        let reply = run.server.answer(slot, 1, &request).unwrap();
        assert_eq!(run.client.blind(slot, &[b"other"]).unwrap_err(), Error::SlotsUnavailable);
        assert_eq!(run.server.answer(slot, 1, &request), Err(Error::SlotsUnavailable));
        assert_eq!(run.server.fill(slot..slot + 1, &request).unwrap_err(), Error::SlotsUnavailable);
        [request, reply].concat()
    });
    assert!(first.chunks(16).zip(second.chunks(16)).all(|(a, b)| a != b));
}

/// A server that spoils a transfer must not see, by an error, whether the client chose it.
#[test]
fn a_spoilt_transfer_is_no_error_but_a_bad_element_is() {
    let run = Run::open::<Ristretto255>();
    let finish = |slot, spoil: &dyn Fn(&mut Vec<u8>)| {
        let (pending, request) = run.client.blind(slot, &[b"item"]).unwrap();
        let mut reply = run.server.answer(slot, 1, &request).unwrap();
        spoil(&mut reply);
        pending.finish(&[b"item"], &reply)
    };
    let too_large = |reply: &mut Vec<u8>| (0..128).for_each(|ot| reply[32 * ot + 31] ^= 0x80);
    assert_ne!(plain(finish(0, &too_large)), plain(run.key.evaluate(&[b"item"])));
    assert!(matches!(finish(1, &|reply| reply[4096..].fill(0)), Err(Error::Violation(_))));
    assert!(matches!(finish(2, &|reply| reply.truncate(4127)), Err(Error::Length { .. })));
}

#[test]
fn sizes_that_do_not_fit_are_refused() {
    let mut run = Run::open::<Ristretto255>();
    let (material, record, _) = run.fill(0..2);
    let Run { key, querier, server, client, rng, .. } = &mut run;
    for slots in [5..5, 5..134, 0..u64::MAX, Range { start: 9, end: 5 }] {
        assert!(matches!(client.request_fill(slots.clone(), rng), Err(Error::Misuse(_))));
        assert!(matches!(server.fill(slots, &[]), Err(Error::Misuse(_))));
    }
    assert!(matches!(server.answer(5, usize::MAX, &[]), Err(Error::Misuse(_))));
    assert!(matches!(server.answer(5, 1, &[0; 7]), Err(Error::Length { .. })));

    let mut blind = |material, count| querier.blind(material, &slices(&items(count)), rng).err();
    assert!(matches!(blind(None, 1), Some(Error::Misuse(_))));
    assert!(matches!(
        blind(Some(Material::new(0..2, material.clone())), 3),
        Some(Error::Misuse(_))
    ));
    assert_eq!(blind(Some(Material::new(0..3, material)), 1), Some(Error::Damaged));

    let seed = server.seed();
    let mut answer = |seed, slots, request: &[u8]| {
        key.answer(Some(Ticket::new(seed, slots, record.clone())), 2, request, rng).unwrap_err()
    };
    assert_eq!(answer(&seed[1..], 0..2, &[0; 32]), Error::Damaged);
    assert_eq!(answer(&seed, 0..3, &[0; 32]), Error::Damaged);
    assert_eq!(answer(&seed, 0..2, &[0; 48]), Error::Length { given: 48, expected: 32 });
    assert_eq!(answer(&seed, u64::MAX - 2..u64::MAX, &[0; 32]), Error::SlotsUnavailable);
}
