//! The Diffie-Hellman OPRF against the `voprf` crate, in both roles and both modes.

use psi_group::Ristretto255;
use psi_oprf::{
    Key, Output, Querier,
    dh::{DhKey, DhQuerier, Mode},
};
use voprf::{
    BlindedElement, EvaluationElement, Group, OprfClient, OprfServer, Proof, VoprfClient,
    VoprfServer,
};
use voprf_rand::{SeedableRng, rngs::StdRng};

type Suite = voprf::Ristretto255;

/// Two groups of eight lanes, and some over.
fn items() -> Vec<&'static [u8]> {
    (1..=19).map(|length| &b"+4915112345678901234"[..length]).collect()
}

#[test]
fn our_client_and_their_plain_server() {
    let server = OprfServer::<Suite>::new_with_key(&key(Mode::Plain).secret()).unwrap();
    query(
        Mode::Plain,
        |request| request.iter().flat_map(|item| server.blind_evaluate(item).serialize()).collect(),
        |item| server.evaluate(item).unwrap().to_vec(),
    );
}

#[test]
fn our_client_and_their_verifiable_server() {
    let server = VoprfServer::<Suite>::new_with_key(&key(Mode::Verifiable).secret()).unwrap();
    let answer = |request| {
        let reply = server.batch_blind_evaluate(&mut StdRng::seed_from_u64(1), &request).unwrap();
        let elements = reply.messages.iter().flat_map(EvaluationElement::serialize);
        elements.chain(reply.proof.serialize()).collect()
    };
    query(Mode::Verifiable, answer, |item| server.evaluate(item).unwrap().to_vec());
}

#[test]
fn their_plain_client_and_our_server() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (items, key) = (items(), key(Mode::Plain));
    let blind = |item| OprfClient::<Suite>::blind(item, rng).unwrap();
    let (clients, request): (Vec<_>, Vec<_>) =
        items.iter().copied().map(blind).map(|blinded| (blinded.state, blinded.message)).unzip();
    let (reply, _) = answer(&key, &request);
    for (i, ours) in key.evaluate(&items).unwrap().iter().enumerate() {
        assert_same(ours, &clients[i].finalize(items[i], &reply[i]).unwrap());
    }
}

#[test]
fn their_verifiable_client_and_our_server() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (items, key) = (items(), key(Mode::Verifiable));
    let blind = |item| VoprfClient::<Suite>::blind(item, rng).unwrap();
    let (clients, request): (Vec<_>, Vec<_>) =
        items.iter().copied().map(blind).map(|blinded| (blinded.state, blinded.message)).unzip();
    let (reply, proof) = answer(&key, &request);
    let proof = Proof::deserialize(&proof).unwrap();
    let public = Suite::deserialize_elem(&key.public()).unwrap();
    let mut theirs = VoprfClient::batch_finalize(&items, &clients, &reply, &proof, public).unwrap();
    for ours in key.evaluate(&items).unwrap() {
        assert_same(&ours, &theirs.next().unwrap().unwrap());
    }
}

fn key(mode: Mode) -> DhKey<Ristretto255> {
    DhKey::from_secret(mode, &[7; 32]).unwrap()
}

/// Runs our client against their server's two operations.
fn query(
    mode: Mode,
    answer: impl Fn(Vec<BlindedElement<Suite>>) -> Vec<u8>,
    evaluate: impl Fn(&[u8]) -> Vec<u8>,
) {
    let items = items();
    let querier = DhQuerier::<Ristretto255>::new(mode, &key(mode).public()).unwrap();
    let (pending, request) = querier.blind(None, &items, &mut rand::rng()).unwrap();
    let request = request.chunks(32).map(|bytes| BlindedElement::deserialize(bytes).unwrap());
    let outputs = pending.finish(&items, &answer(request.collect())).unwrap();
    for (i, item) in items.iter().enumerate() {
        assert_same(&outputs[i], &evaluate(item));
    }
}

/// Our server's reply to their request: the elements, and the bytes after them.
fn answer(
    key: &dyn Key,
    request: &[BlindedElement<Suite>],
) -> (Vec<EvaluationElement<Suite>>, Vec<u8>) {
    let bytes: Vec<u8> = request.iter().flat_map(BlindedElement::serialize).collect();
    let mut reply = key.answer(None, request.len(), &bytes, &mut rand::rng()).unwrap();
    let proof = reply.split_off(bytes.len());
    (reply.chunks(32).map(|bytes| EvaluationElement::deserialize(bytes).unwrap()).collect(), proof)
}

fn assert_same(ours: &Output, theirs: &[u8]) {
    assert_eq!([ours.digest().to_be_bytes(), *ours.label_key()].concat(), theirs[..32]);
}
