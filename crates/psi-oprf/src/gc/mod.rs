//! A block cipher as the PRF, evaluated in garbled circuits.
//!
//! **Source.** Kales, Rechberger, Schneider, Senker and Weinert, "Mobile Private Contact Discovery
//! at Scale" (2019), figure 1, after Kiss, Liu, Schneider, Asokan and Pinkas (2017), figure 4. The
//! server garbles the cipher under its key once for each item. The client obtains the labels of its
//! input by correlated OT and evaluates. Setup needs no public-key operation, so it is the fastest
//! of any protocol here, and a query moves the most bytes.
//!
//! An item costs about 530 bytes up, and down 160 KiB with AES or 19.5 KiB with the default LowMC.
//! Precomputation moves all of that to the base phase and leaves 16 bytes up and 2 KiB down.
//!
//! **Adversary.** A malicious client learns one PRF value for each item that it is charged, if the
//! [`Cipher`] is a pseudorandom permutation and under the assumptions of [`psi_garble`] and
//! [`psi_ot`]. A malicious server can garble any function, and so make outputs wrong for inputs of
//! its choice, but learns nothing unless the client acts on them in its sight: no error depends on
//! an item.
//!
//! **Leakage.** The number of items.
//!
//! **Departures.**
//!
//! - An item's SHA-256 hash gives the cipher's input and a context. The ciphertext is the AES key
//!   that turns the context into the digest and the label key, so neither reveals a ciphertext.
//! - Gates use a tweakable correlation-robust hash in place of plain fixed-key AES, under a fresh
//!   key for every slot. Every pool has a fresh free-XOR offset, which is that of its OTs.
//! - The OTs are SoftSpokenOT with `k = 4`, from base OTs in ristretto255.
//! - No label is sent for the key, and the server keeps 48 bytes a pool and nothing for a slot.
//! - Without stored material the OTs choose on the input itself, which saves the online messages.
//!
//! ```
//! use psi_oprf::{Key, Querier, gc::{Cipher, GcKey, GcQuerier}};
//!
//! let (rng, session) = (&mut rand::rng(), b"unique to this pool");
//! let key = GcKey::generate(Cipher::Aes, rng);
//! let (offer, message) = key.offer_pool(session, rng)?;
//! let (client, acceptance) = GcQuerier::new(Cipher::Aes).join_pool(session, &message, rng)?;
//! let (pending, request) = client.blind(0, &[b"alice"])?;
//!
//! let reply = offer.open(&acceptance)?.answer(0, 1, &request)?;
//! let outputs = pending.finish(&[b"alice"], &reply)?;
//! assert_eq!(outputs[0].digest(), key.evaluate(&[b"alice"])?[0].digest());
//! # Ok::<(), psi_oprf::Error>(())
//! ```

mod cipher;
mod hashes;
mod key;
mod querier;

pub use cipher::Cipher;
pub use key::GcKey;
use psi_ot::extension::FieldBits;
pub use querier::GcQuerier;

use crate::Error;

/// The smallest `k` that keeps an item's upload near half a KiB.
const FIELD_BITS: FieldBits = FieldBits::new(4).unwrap();

/// A slot is the items that are garbled together, under one hash key. Each takes one row of OTs.
const SLOT_ITEMS: usize = psi_garble::LOCKSTEP;
const SLOT_LABELS: usize = SLOT_ITEMS * psi_ot::ROW;

/// A row number that wrapped around would belong to another slot.
fn first_row(slot: u64) -> Result<u64, Error> {
    slot.checked_mul(SLOT_ITEMS as u64).ok_or(Error::SlotsUnavailable)
}

/// Sizes from a peer are checked before a circuit sees them, so a mismatch is a local mistake.
fn misfit(_: psi_garble::Error) -> Error {
    Error::Misuse("the labels or tables do not fit the cipher's circuit")
}
