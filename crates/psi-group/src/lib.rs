//! Prime-order groups with batch operations.
//!
//! One key meets millions of items, so every operation of [`Group`] takes a batch, and a back end
//! chosen at run time works on several items with each instruction. Everything runs on the
//! calling thread; spread batches over threads to use more cores.
//!
//! ```
//! use psi_group::{Group, Ristretto255, Scalar};
//!
//! fn commutes<G: Group>(items: &[&[u8]]) -> Result<bool, psi_group::InvalidElement> {
//!     let [a, b] = [(); 2].map(|()| G::Scalar::random(&mut rand::rng()));
//!     let hashed = G::hash_to_group(items, b"example");
//!     let from_a = G::decode(&G::mul_encode(&hashed, &a))?;
//!     let from_b = G::decode(&G::mul_encode(&hashed, &b))?;
//!     Ok(G::mul_encode(&from_a, &b) == G::mul_encode(&from_b, &a))
//! }
//! assert!(commutes::<Ristretto255>(&[b"alice", b"bob"])?);
//! # Ok::<(), psi_group::InvalidElement>(())
//! ```

// Other architectures lack some kinds of lanes, and so never reach the code for them.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod curve;
mod gls254;
mod group;
mod hash;
mod lanes;
mod modp;
pub mod modular;
mod p256;
mod residue;
mod ristretto255;
mod scalar;
mod sha256;
mod sha512;

pub use gls254::Gls254;
pub use group::{Group, InvalidElement};
pub use hash::{SuiteHash, expand_message_xmd};
pub use modp::{Modp, Modp2048, Modp3072};
pub use p256::P256;
pub use ristretto255::Ristretto255;
pub use scalar::Scalar;
