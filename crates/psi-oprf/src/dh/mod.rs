//! The Diffie-Hellman OPRF of RFC 9497, over any [`Group`].
//!
//! **Source.** Resende and Aranha, *Faster Unbalanced Private Set Intersection* (2018). The PRF is
//! `H2(x, k * H1(x))`. The client sends `r * H1(x)` with a fresh `r` for every item, and divides
//! the server's reply by `r`.
//!
//! **Adversary.** The request is uniform whatever the items are, so even a malicious server learns
//! only their number. A malicious client learns one PRF value per element that it sends, under the
//! one-more gap Diffie-Hellman assumption in the random oracle model. In [`Mode::Plain`] a server
//! can answer under any key unnoticed; in [`Mode::Verifiable`] each reply proves that the key is
//! the one behind the public key.
//!
//! **Leakage.** The number of items.
//!
//! **Messages.** A request is the blinded elements back to back. A reply is the evaluated elements
//! back to back and then, in verifiable mode, one proof for all of them.
//!
//! **Departures.** An [`Output`] is the first 32 bytes of the RFC's `Finalize`, which, unlike the
//! paper, hashes the item too. The RFC defines no suite for GLS-254 or the MODP groups; they follow
//! the same steps under identifiers of their own.
//!
//! ```
//! use psi_group::Ristretto255;
//! use psi_oprf::{Key, Querier, dh::{DhKey, DhQuerier, Mode}};
//!
//! let mut rng = rand::rng();
//! let key = DhKey::<Ristretto255>::generate(Mode::Verifiable, &mut rng);
//! let querier = DhQuerier::<Ristretto255>::new(Mode::Verifiable, &key.public())?;
//!
//! let items: [&[u8]; 2] = [b"alice", b"bob"];
//! let (pending, request) = querier.blind(None, &items, &mut rng)?;
//! let reply = key.answer(None, items.len(), &request, &mut rng)?;
//! let outputs = pending.finish(&items, &reply)?;
//! assert_eq!(outputs[1].digest(), key.evaluate(&[b"bob"])?[0].digest());
//! # Ok::<(), psi_oprf::Error>(())
//! ```

mod key;
mod proof;
mod querier;
mod suite;

pub use key::DhKey;
#[cfg(doc)]
use psi_group::Group;
pub use querier::DhQuerier;

#[cfg(doc)]
use crate::Output;

/// Whether the server proves which key it answered under. The modes have unrelated outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The RFC's OPRF mode.
    Plain = 0,
    /// The RFC's VOPRF mode.
    Verifiable = 1,
}
