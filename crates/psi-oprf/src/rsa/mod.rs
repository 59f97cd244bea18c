//! The RSA blind-signature OPRF.
//!
//! **Source.** DT10-v4 of De Cristofaro and Tsudik, *On the performance of certain Private Set
//! Intersection protocols* (2012), in the phases of figure 1 of Kiss et al., *Private Set
//! Intersection for Unequal Set Sizes with Mobile Applications* (2017). The PRF is
//! `H2(x, H1(x)^d mod N)`. The client sends `H1(x) * r^e` with a fresh `r` for every item, and
//! divides the server's reply by `r`. It needs no long exponentiation, which suits a weak device.
//!
//! **Adversary.** A malicious client learns one PRF value per number that it sends, under the
//! one-more RSA assumption in the random oracle model. A malicious server learns only how many
//! items there are, even if it chose the key in bad faith, and the client verifies every signature.
//! The key signs whatever it is sent, so it must serve nothing else.
//!
//! **Leakage.** The number of items. Material that is spent twice reveals whether two items are
//! equal, and lets the server test guesses at the pair.
//!
//! **Messages.** Numbers are big-endian, as long as `N`, and back to back. The public key is `N`
//! and the eight numbers of its proof. The exponent `e` is always 65537, so a server has no way to
//! name a weak one. The stored secret is the two primes.
//!
//! **Base phase.** [`Querier::precompute`] makes `r^e` and `1/r` ahead of time, without the server.
//! [`Querier::blind`] makes them itself when it gets no material.
//!
//! **Departures.** Kiss et al. sign the raw item and publish the signature. Here both are hashed,
//! as in DT10-v4, the outer hash takes the item too, and both hashes are bound to `N`. The server
//! checks every signature before using it, because one faulty result of the Chinese remainder
//! theorem reveals a prime. Neither paper defends against a malicious key; two measures do here:
//!
//! - The public key proves that raising to `e` permutes the units modulo `N`, which makes `r^e` a
//!   uniform unit. The proof is the `e`th roots of hashed challenges, after Goldberg, Reyzin, Sagga
//!   and Baldimtsi, *Efficient Noninteractive Certification of RSA Moduli and Beyond* (2019).
//! - No blind hides a factor that `H1(x)` shares with `N`, and an error would give it away too. So
//!   a batch with such an item is replaced by ones, in constant time, and its outputs are not the
//!   PRF's. Under an honest key this is as likely as factoring `N` by luck. As only units are ever
//!   sent, the costly half of that proof, that `N` is square-free, is not needed.
//!
//! ```
//! use psi_oprf::{Key, Querier, rsa::{Bits, RsaKey, RsaQuerier}};
//!
//! let mut rng = rand::rng();
//! let key = RsaKey::generate(Bits::Rsa2048, &mut rng);
//! let querier = RsaQuerier::new(Bits::Rsa2048, &key.public())?;
//! let material = querier.precompute(0..2, &mut rng)?;
//!
//! let items: [&[u8]; 2] = [b"alice", b"bob"];
//! let (pending, request) = querier.blind(Some(material), &items, &mut rng)?;
//! let reply = key.answer(None, items.len(), &request, &mut rng)?;
//! let outputs = pending.finish(&items, &reply)?;
//! assert_eq!(outputs[1].digest(), key.evaluate(&[b"bob"])?[0].digest());
//! # Ok::<(), psi_oprf::Error>(())
//! ```

mod key;
mod private;
mod public;
mod querier;
#[cfg(test)]
mod tests;

use std::{fmt, str::FromStr};

pub use key::RsaKey;
pub use querier::RsaQuerier;
use serde::{Deserialize, Serialize};

#[cfg(doc)]
use crate::Querier;

/// The size of the modulus. It is written, parsed and serialised as its number of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub enum Bits {
    /// 2048 bits: 112-bit security.
    Rsa2048 = 2048,
    /// 3072 bits: 128-bit security.
    #[default]
    Rsa3072 = 3072,
    /// 4096 bits: a margin above 128-bit security.
    Rsa4096 = 4096,
}

/// A modulus size that is too weak or not offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an RSA modulus has 2048, 3072 or 4096 bits")]
pub struct UnsupportedBits;

impl Bits {
    /// Every size, smallest first.
    pub const ALL: [Self; 3] = [Self::Rsa2048, Self::Rsa3072, Self::Rsa4096];

    /// The highest security level of NIST SP 800-57 that this size reaches.
    pub fn security_bits(self) -> u32 {
        match self {
            Self::Rsa2048 => 112,
            Self::Rsa3072 | Self::Rsa4096 => 128,
        }
    }
}

impl From<Bits> for u32 {
    fn from(bits: Bits) -> Self {
        bits as Self
    }
}

impl TryFrom<u32> for Bits {
    type Error = UnsupportedBits;

    fn try_from(bits: u32) -> Result<Self, UnsupportedBits> {
        Self::ALL.into_iter().find(|&size| size as u32 == bits).ok_or(UnsupportedBits)
    }
}

impl FromStr for Bits {
    type Err = UnsupportedBits;

    fn from_str(text: &str) -> Result<Self, UnsupportedBits> {
        text.parse::<u32>().map_err(|_| UnsupportedBits)?.try_into()
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        u32::from(*self).fmt(f)
    }
}

/// The public exponent, a prime.
const EXPONENT: u32 = 65537;

/// The most items in a request.
const BATCH_LIMIT: usize = 32;
