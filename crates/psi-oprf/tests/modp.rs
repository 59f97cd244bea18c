//! The protocols that take a group, run on the MODP groups.

use psi_group::{Group, Modp2048, Modp3072};
use psi_oprf::{
    Error, Key, Output, Querier,
    dh::{DhKey, DhQuerier, Mode},
    nr::{NrKey, NrQuerier},
};
use rand::{SeedableRng, rngs::StdRng};

const CLIENT: [&[u8]; 3] = [b"alice", b"bob", b"carol"];

fn assert_only_bob_matches(key: &dyn Key, outputs: &[Output]) {
    let set: Vec<_> =
        key.evaluate(&[b"dave", b"bob"]).unwrap().iter().map(Output::digest).collect();
    let found: Vec<_> = outputs.iter().map(|output| set.contains(&output.digest())).collect();
    assert_eq!(found, [false, true, false]);
}

fn verifiable_dh<G: Group>() -> Result<(), Error> {
    let rng = &mut StdRng::seed_from_u64(1);
    let key = DhKey::<G>::generate(Mode::Verifiable, rng);
    let querier = DhQuerier::<G>::new(Mode::Verifiable, &key.public())?;
    let (pending, request) = querier.blind(None, &CLIENT, rng)?;
    let reply = key.answer(None, CLIENT.len(), &request, rng)?;
    assert_only_bob_matches(&key, &pending.finish(&CLIENT, &reply)?);
    Ok(())
}

#[test]
fn dh_finds_the_intersection() -> Result<(), Error> {
    verifiable_dh::<Modp2048>()?;
    verifiable_dh::<Modp3072>()
}

#[test]
fn nr_finds_the_intersection() -> Result<(), Error> {
    let rng = &mut StdRng::seed_from_u64(2);
    let key = NrKey::<Modp2048>::generate(rng);
    let (offer, message) = key.offer_pool(b"session", rng)?;
    let (pool, acceptance) = NrQuerier::<Modp2048>::new().join_pool(b"session", &message, rng)?;
    let (pending, request) = pool.blind(0, &CLIENT)?;
    let reply = offer.open(&acceptance)?.answer(0, CLIENT.len(), &request)?;
    assert_only_bob_matches(&key, &pending.finish(&CLIENT, &reply)?);
    Ok(())
}
