//! Commutative Diffie-Hellman, in which both sides hold a secret.
//!
//! **Source.** Kiss et al., *Private Set Intersection for Unequal Set Sizes with Mobile
//! Applications* (2017), figure 2.
//!
//! Each side has an [`Exponent`]. The server publishes `a * H(x)` for its items; the client
//! multiplies those by `b` and keeps their digests. It then sends `b * H(y)`, gets `a * b * H(y)`
//! back and compares. This is no OPRF, since the digests depend on both exponents, but its online
//! phase has the same steps, so an exponent is a [`Key`] and a [`Querier`].
//!
//! **Adversary.** Semi-honest parties, under decisional Diffie-Hellman in the random oracle model.
//! A client that deviates learns no more than in [`dh`](crate::dh): one item per element sent.
//!
//! **Leakage.** The number of items on each side. A server that sees the same `b` twice can tell
//! which items were repeated.
//!
//! **Departures.** Items are hashed into the group and results out of it. Updates carry elements,
//! not filter positions: only the client can compute those.
//!
//! ```
//! use psi_group::Ristretto255;
//! use psi_oprf::{Key, Querier, commutative::{Exponent, Secret}};
//!
//! let mut rng = rand::rng();
//! let [server, client] = [(); 2].map(|()| Secret::<Ristretto255>::generate(&mut rng));
//! let known = client.digests(&client.raise(&server.raise_items(&[b"bob"]))?);
//!
//! let items: [&[u8]; 2] = [b"alice", b"bob"];
//! let (pending, request) = client.blind(None, &items, &mut rng)?;
//! let outputs = pending.finish(&items, &server.answer(None, 2, &request, &mut rng)?)?;
//! assert!(outputs[0].digest() != known[0] && outputs[1].digest() == known[0]);
//! # Ok::<(), psi_oprf::Error>(())
//! ```

use std::{fmt, marker::PhantomData};

use psi_group::{Group, Scalar};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{
    Error, Key, Output, Pending, Querier,
    base::{Material, Ticket},
};

/// One party's secret exponent. Elements are encoded back to back.
pub trait Exponent: Key + Querier {
    /// The bytes of an element.
    fn element_len(&self) -> usize;

    /// Hashes items into the group and applies the exponent.
    fn raise_items(&self, items: &[&[u8]]) -> Vec<u8>;

    /// Checks the peer's elements and applies the exponent.
    fn raise(&self, elements: &[u8]) -> Result<Vec<u8>, Error>;

    /// A random exponent, and its product with this one.
    fn rerandomize(&self, rng: &mut dyn CryptoRng) -> [Box<dyn Exponent>; 2];

    /// The digest of each element.
    fn digests(&self, elements: &[u8]) -> Vec<u128> {
        outputs(elements, self.element_len()).map(|output| output.digest()).collect()
    }
}

/// An [`Exponent`] in the group `G`.
pub struct Secret<G: Group>(Zeroizing<G::Scalar>);

impl<G: Group> Secret<G> {
    /// A random exponent.
    pub fn generate(rng: &mut dyn CryptoRng) -> Self {
        Self(Zeroizing::new(G::Scalar::random(rng)))
    }

    /// Reads what [`Key::secret`] gave.
    pub fn from_secret(bytes: &[u8]) -> Result<Self, Error> {
        let scalar = G::Scalar::decode(bytes).filter(|_| bytes.iter().fold(0, |a, b| a | b) != 0);
        scalar.map(Zeroizing::new).map(Self).ok_or(Error::InvalidKey("not a non-zero scalar"))
    }
}

impl<G: Group> Exponent for Secret<G> {
    fn element_len(&self) -> usize {
        G::ELEMENT_LEN
    }

    fn raise_items(&self, items: &[&[u8]]) -> Vec<u8> {
        let tag = format!("psi-commutative-dh-v1-{}", G::IDENTIFIER);
        G::mul_encode(&G::hash_to_group(items, tag.as_bytes()), &self.0)
    }

    fn raise(&self, elements: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(G::mul_encode(&G::decode(elements).map_err(|_| Error::INVALID_ELEMENT)?, &self.0))
    }

    fn rerandomize(&self, rng: &mut dyn CryptoRng) -> [Box<dyn Exponent>; 2] {
        let factor = Self::generate(rng);
        let product = Self(Zeroizing::new(*self.0 * *factor.0));
        [Box::new(factor), Box::new(product)]
    }
}

impl<G: Group> Key for Secret<G> {
    fn secret(&self) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(G::ELEMENT_LEN));
        self.0.encode(&mut bytes);
        bytes
    }

    fn public(&self) -> Vec<u8> {
        Vec::new()
    }

    fn evaluate(&self, items: &[&[u8]]) -> Result<Vec<Output>, Error> {
        Ok(outputs(&self.raise_items(items), G::ELEMENT_LEN).collect())
    }

    fn answer(
        &self,
        _: Option<Ticket>,
        items: usize,
        request: &[u8],
        _: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        Error::expect_length(request, items.saturating_mul(G::ELEMENT_LEN))?;
        self.raise(request)
    }
}

impl<G: Group> Querier for Secret<G> {
    fn batch_limit(&self) -> usize {
        // Long elements are slow ones.
        if G::ELEMENT_LEN > 64 { 16 } else { 512 }
    }

    fn blind(
        &self,
        _: Option<Material>,
        items: &[&[u8]],
        _: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        Ok((Box::new(Waiting::<G>(PhantomData)), self.raise_items(items)))
    }
}

impl<G: Group> fmt::Debug for Secret<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[derive(Debug)]
struct Waiting<G>(PhantomData<G>);

impl<G: Group> Pending for Waiting<G> {
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error> {
        Error::expect_length(reply, items.len() * G::ELEMENT_LEN)?;
        G::decode(reply).map_err(|_| Error::INVALID_ELEMENT)?;
        Ok(outputs(reply, G::ELEMENT_LEN).collect())
    }
}

fn outputs(elements: &[u8], element_len: usize) -> impl Iterator<Item = Output> {
    let hasher = blake3::Hasher::new_derive_key("psi commutative-dh v1 digest");
    let hash = move |element| hasher.clone().update(element).finalize().into();
    elements.chunks_exact(element_len).map(hash).map(Output::from_hash)
}

#[cfg(test)]
mod tests {
    use psi_group::Ristretto255;
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    type Ristretto = Secret<Ristretto255>;

    #[test]
    fn a_rerandomized_key_matches_rerandomized_elements_only() {
        let mut rng = StdRng::seed_from_u64(1);
        let key = Ristretto::from_secret(&Ristretto::generate(&mut rng).secret()).unwrap();
        let [factor, product] = key.rerandomize(&mut rng);
        let stored = key.raise_items(&[b"item"]);
        assert_eq!(factor.raise(&stored).unwrap(), product.raise_items(&[b"item"]));
        assert_ne!(stored, product.raise_items(&[b"item"]));
    }

    #[test]
    fn invalid_elements_and_keys_are_refused() {
        let mut rng = StdRng::seed_from_u64(2);
        let key = Ristretto::generate(&mut rng);
        for element in [[0; 32], [0xff; 32]] {
            assert_eq!(key.answer(None, 1, &element, &mut rng), Err(Error::INVALID_ELEMENT));
            let (pending, _) = key.blind(None, &[b"item"], &mut rng).unwrap();
            assert!(pending.finish(&[b"item"], &element).is_err());
            assert!(Ristretto::from_secret(&element).is_err());
        }
        let two = key.raise_items(&[b"a", b"b"]);
        assert!(matches!(key.answer(None, 1, &two, &mut rng), Err(Error::Length { .. })));
    }
}
