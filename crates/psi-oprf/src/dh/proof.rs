//! The batched proof of equal logarithms of RFC 9497, section 2.2.
//!
//! Hashed weights fold the request into one element `M` and the reply into one element `Z`. A
//! Chaum-Pedersen proof then shows that `Z = k * M` for the `k` behind the public key.

use psi_group::{Group, Scalar, SuiteHash};
use rand_core::CryptoRng;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::suite::{Suite, append_field};
use crate::Error;

/// The claim that `reply` is `request` times the logarithm of `public`, all of them encoded.
pub(super) struct Statement<'a, G> {
    pub(super) suite: Suite<G>,
    pub(super) public: &'a [u8],
    pub(super) request: &'a [u8],
    pub(super) reply: &'a [u8],
}

impl<G: Group> Statement<'_, G> {
    /// A challenge and a response.
    pub(super) const PROOF_LEN: usize = 2 * G::Scalar::ENCODED_LEN;

    /// `blinded` is the decoded request.
    pub(super) fn prove(
        &self,
        key: &G::Scalar,
        blinded: &G::Batch,
        rng: &mut dyn CryptoRng,
    ) -> Vec<u8> {
        let m = G::vartime_multiscalar_mul(blinded, &self.weights());
        let nonce = Zeroizing::new(G::Scalar::random(rng));
        let challenge = self.challenge([
            G::encode(&m),
            G::mul_encode(&m, key),
            G::mul_base_encode(&[*nonce]),
            G::mul_encode(&m, &nonce),
        ]);
        let mut proof = Vec::with_capacity(Self::PROOF_LEN);
        challenge.encode(&mut proof);
        (*nonce - challenge * *key).encode(&mut proof);
        proof
    }

    /// `evaluated` is the decoded reply, and `proof` has [`Self::PROOF_LEN`] bytes.
    pub(super) fn verify(&self, proof: &[u8], evaluated: &G::Batch) -> Result<(), Error> {
        const INVALID: Error = Error::Violation("its reply was not made with the published key");
        let (challenge, response) = proof.split_at(G::Scalar::ENCODED_LEN);
        let challenge = G::Scalar::decode(challenge).ok_or(INVALID)?;
        let response = G::Scalar::decode(response).ok_or(INVALID)?;

        let weights = self.weights();
        let m = G::vartime_multiscalar_mul(&Suite::<G>::decode(self.request)?, &weights);
        let z = G::vartime_multiscalar_mul(evaluated, &weights);
        let public = Suite::<G>::decode(self.public)?;
        let expected = self.challenge([
            G::encode(&m),
            G::encode(&z),
            G::encode(&G::add(&G::mul_base(&[response]), &G::mul(&public, &challenge))),
            G::encode(&G::add(&G::mul(&m, &response), &G::mul(&z, &challenge))),
        ]);
        if expected.ct_eq(&challenge).into() { Ok(()) } else { Err(INVALID) }
    }

    /// The scalars of the RFC's `ComputeComposites`.
    fn weights(&self) -> Vec<G::Scalar> {
        let seed = G::Hash::digest_each(&[], 1, &mut |_, transcript| {
            append_field(transcript, self.public);
            append_field(transcript, &self.suite.tag(b"Seed-"));
        });
        let count = self.request.len() / G::ELEMENT_LEN;
        let mut transcripts = Vec::new();
        for i in 0..count {
            append_field(&mut transcripts, &seed);
            transcripts.extend_from_slice(&(i as u16).to_be_bytes());
            append_field(&mut transcripts, Suite::<G>::element(self.request, i));
            append_field(&mut transcripts, Suite::<G>::element(self.reply, i));
            transcripts.extend_from_slice(b"Composite");
        }
        let transcripts: Vec<_> = transcripts.chunks_exact(transcripts.len() / count).collect();
        self.hash_to_scalars(&transcripts)
    }

    /// Hashes the public key, `M`, `Z` and the two commitments.
    fn challenge(&self, elements: [Vec<u8>; 4]) -> G::Scalar {
        let mut transcript = Vec::new();
        append_field(&mut transcript, self.public);
        for element in elements {
            append_field(&mut transcript, &element);
        }
        transcript.extend_from_slice(b"Challenge");
        self.hash_to_scalars(&[&transcript])[0]
    }

    fn hash_to_scalars(&self, transcripts: &[&[u8]]) -> Vec<G::Scalar> {
        G::hash_to_scalars(transcripts, &self.suite.tag(b"HashToScalar-"))
    }
}
