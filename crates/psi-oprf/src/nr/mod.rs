//! The Naor-Reingold PRF, evaluated with oblivious transfer.
//!
//! **Source.** Kales, Rechberger, Schneider, Senker and Weinert, "Mobile Private Contact Discovery
//! at Scale" (2019), figure 2, after Kiss, Liu, Schneider, Asokan and Pinkas (2017), figure 3. The
//! key is 129 scalars. The PRF of a 128-bit input is the generator times `a0` and every `a[j]`
//! whose bit `j` is set. For each bit the client obtains a random `r[j]` or `r[j] * a[j]` by OT,
//! and it multiplies the server's `a0 / (r[0] * … * r[127])` times the generator by them all.
//!
//! An item costs 528 bytes up and, in a 256-bit group, about 4 KiB down. Precomputation moves all
//! but 16 bytes of the upload to the base phase.
//!
//! **Adversary.** A malicious client learns one PRF value for each item that it is charged, under
//! decisional Diffie-Hellman and the assumptions of [`psi_ot`]. A malicious server can make outputs
//! wrong, and choose for which inputs, but learns nothing unless the client acts on them in its
//! sight: no error depends on an item.
//!
//! **Leakage.** The number of items.
//!
//! **Departures.** Items are hashed to the input, and the PRF value is hashed with the item, since
//! raw values are algebraically related. Each `r[j]` is stretched from the OT's 128 bits and
//! reduced to a uniform non-zero scalar. The OTs are SoftSpokenOT with `k = 4`, and their base OTs
//! run in the same group as the PRF.
//!
//! ```
//! use psi_group::Ristretto255;
//! use psi_oprf::{Key, Querier, nr::{NrKey, NrQuerier}};
//!
//! let (rng, session) = (&mut rand::rng(), b"unique to this pool");
//! let key = NrKey::<Ristretto255>::generate(rng);
//! let (offer, message) = key.offer_pool(session, rng)?;
//! let (client, acceptance) = NrQuerier::<Ristretto255>::new().join_pool(session, &message, rng)?;
//! let (pending, request) = client.blind(0, &[b"alice"])?;
//!
//! let reply = offer.open(&acceptance)?.answer(0, 1, &request)?;
//! let outputs = pending.finish(&[b"alice"], &reply)?;
//! assert_eq!(outputs[0].digest(), key.evaluate(&[b"alice"])?[0].digest());
//! # Ok::<(), psi_oprf::Error>(())
//! ```

mod key;
mod prf;
mod querier;

pub use key::NrKey;
use psi_ot::{extension::FieldBits, pads::ReceiverPads};
pub use querier::NrQuerier;

use crate::base::Layout;

/// The smallest `k` that keeps an item's upload near half a KiB.
const FIELD_BITS: FieldBits = FieldBits::new(4).unwrap();

/// A slot is one row of OTs, which serves one item. In a 256-bit group a full reply is 516 KiB.
const LAYOUT: Layout = Layout {
    items: 1,
    material_bytes: ReceiverPads::ROW_BYTES,
    record_bytes: FIELD_BITS.row_bytes(),
    fill_limit: 128,
};

fn ot_session(session: &[u8]) -> Vec<u8> {
    [b"psi-oprf v1 nr ", session].concat()
}
