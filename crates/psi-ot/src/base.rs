//! Base OT: random OTs from Diffie-Hellman, in one request and one reply.
//!
//! **Source.** Masny and Rindal, "Endemic Oblivious Transfer" (2019), batched under one sender key
//! as McQuoid, Rosulek and Roy prescribe in "Batching Base Oblivious Transfers" (2021). For each OT
//! the receiver sends `(r0, r1)`, which stands for the public keys `r0 + H(r1)` and `r1 + H(r0)`.
//! It can know the logarithm of only one, and the pair is uniform whichever that is.
//!
//! **Adversary.** Either party may be malicious; the hashes are random oracles. A malicious party
//! can bias the keys that it learns itself ("endemic" security), which OT extension tolerates.
//!
//! **Leakage.** The number of OTs.
//!
//! **Departures.** `H` also takes the session, the OT's number and the side. Each key depends on
//! those and on both whole messages, so that no OT can be copied within or between sessions.

use std::fmt;

use psi_block::Block;
use psi_group::{Group, Scalar};
use rand_core::CryptoRng;
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

use crate::{
    Blocks, Error,
    keys::{bind, derive},
};

/// The receiver, waiting for the reply.
pub struct Receiver<G: Group> {
    transcript: Transcript,
    choices: Zeroizing<Vec<bool>>,
    secrets: Zeroizing<Vec<G::Scalar>>,
}

impl<G: Group> Receiver<G> {
    /// Makes the request for one OT per choice. No other run may have the same `session`.
    pub fn new(session: &[u8], choices: &[bool], rng: &mut dyn CryptoRng) -> (Self, Vec<u8>) {
        let session = bind_session::<G>(session);
        let secrets = G::Scalar::random_batch(choices.len(), rng);
        let mut others = G::mul_base_encode(&G::Scalar::random_batch(choices.len(), rng));
        let sides = others.chunks_exact(G::ELEMENT_LEN).zip(choices).enumerate();
        let shifts = shifts::<G>(&session, sides.map(|(ot, (other, &side))| (ot, side, other)));
        let mut own = G::encode(&G::sub(&G::mul_base(&secrets), &shifts));

        let mut request = Vec::with_capacity(2 * own.len());
        let pairs = own.chunks_mut(G::ELEMENT_LEN).zip(others.chunks_mut(G::ELEMENT_LEN));
        for ((first, second), &choice) in pairs.zip(choices) {
            let swap = Choice::from(u8::from(choice));
            first.iter_mut().zip(&mut *second).for_each(|(a, b)| u8::conditional_swap(a, b, swap));
            request.extend_from_slice(first);
            request.extend_from_slice(second);
        }
        let transcript = Transcript::new(&session, &request);
        (Self { transcript, choices: Zeroizing::new(choices.to_vec()), secrets }, request)
    }

    /// The chosen key of each OT.
    pub fn finish(self, reply: &[u8]) -> Result<Blocks, Error> {
        Error::expect_length(reply, G::ELEMENT_LEN)?;
        let public_keys = G::repeat(&G::decode(reply)?, self.secrets.len());
        let shared = Zeroizing::new(G::mul_each_encode(&public_keys, &self.secrets));
        let key = self.transcript.close(reply);
        let sides = shared.chunks_exact(G::ELEMENT_LEN).zip(self.choices.iter()).enumerate();
        Ok(sides.map(|(ot, (shared, &side))| key(ot, side, shared)).collect())
    }
}

impl<G: Group> fmt::Debug for Receiver<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Receiver(..)")
    }
}

/// The sender's only step, for `count` OTs. Gives the keys, where `2 * i + b` is key `b` of OT `i`,
/// and the reply, which is one group element.
pub fn send<G: Group>(
    session: &[u8],
    count: usize,
    request: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<(Blocks, Vec<u8>), Error> {
    Error::expect_length(request, count.saturating_mul(2 * G::ELEMENT_LEN))?;
    let session = bind_session::<G>(session);
    let other = |index: usize| &request[(index ^ 1) * G::ELEMENT_LEN..][..G::ELEMENT_LEN];
    let shifts = shifts::<G>(&session, (0..2 * count).map(|i| (i / 2, i % 2 == 1, other(i))));
    let public_keys = G::add(&G::decode(request)?, &shifts);

    let secret = G::Scalar::random_batch(1, rng);
    let reply = G::mul_base_encode(&secret);
    let shared = Zeroizing::new(G::mul_encode(&public_keys, &secret[0]));
    let key = Transcript::new(&session, request).close(&reply);
    let sides = shared.chunks_exact(G::ELEMENT_LEN).enumerate();
    Ok((sides.map(|(i, shared)| key(i / 2, i % 2 == 1, shared)).collect(), reply))
}

/// The hash of the session and the request.
struct Transcript([u8; 32]);

impl Transcript {
    fn new(session: &[u8; 32], request: &[u8]) -> Self {
        Self(bind("psi-ot v1 base OT request", &[session, request]))
    }

    /// The derivation of a key from the OT's number, the side and the shared element.
    fn close(&self, reply: &[u8]) -> impl Fn(usize, bool, &[u8]) -> Block + use<> {
        let key = bind("psi-ot v1 base OT reply", &[&self.0, reply]);
        move |ot, side, shared| derive::<1>(&key, &[&position(ot, side), shared])[0]
    }
}

fn bind_session<G: Group>(session: &[u8]) -> [u8; 32] {
    bind("psi-ot v1 base OT session", &[G::IDENTIFIER.as_bytes(), session])
}

fn position(ot: usize, side: bool) -> [u8; 8] {
    (2 * ot as u64 + u64::from(side)).to_le_bytes()
}

/// `H` for each OT number and side, given the encoded element of the other side.
fn shifts<'a, G: Group>(
    session: &[u8; 32],
    sides: impl Iterator<Item = (usize, bool, &'a [u8])>,
) -> G::Batch {
    let messages =
        sides.map(|(ot, side, other)| [&session[..], &position(ot, side), other].concat());
    let messages = Zeroizing::new(messages.collect::<Vec<_>>());
    let messages: Vec<&[u8]> = messages.iter().map(Vec::as_slice).collect();
    G::hash_to_group(&messages, b"psi-ot v1 base OT")
}

#[cfg(test)]
mod tests {
    use psi_group::{Gls254, P256, Ristretto255};
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    /// Valid elements can stand for the identity. If that spoilt an inversion which the batch
    /// shares, the receiver would know both keys of the other OTs.
    fn spoils_no_other_key<G: Group>() {
        let (rng, session) = (&mut StdRng::seed_from_u64(1), bind_session::<G>(b"test"));
        let (mut receiver, mut request) = Receiver::<G>::new(b"test", &[false; 20], rng);
        let (first, rest) = request.split_at_mut(G::ELEMENT_LEN);
        let shift = shifts::<G>(&session, [(0, false, &rest[..G::ELEMENT_LEN])].into_iter());
        first.copy_from_slice(&G::encode(&G::sub(&G::sub(&shift, &shift), &shift)));
        receiver.transcript = Transcript::new(&session, &request);

        let (keys, reply) = send::<G>(b"test", 20, &request, rng).unwrap();
        let chosen = receiver.finish(&reply).unwrap();
        assert!(chosen[1..].iter().eq(keys[2..].iter().step_by(2)));
    }

    #[test]
    fn an_identity_public_key_spoils_no_other_key() {
        spoils_no_other_key::<Ristretto255>();
        spoils_no_other_key::<P256>();
        spoils_no_other_key::<Gls254>();
    }
}
