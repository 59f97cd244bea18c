//! The library as a service uses it, over TLS on loopback.
#![cfg(feature = "server")]

mod access;
mod commutative;
mod hang_up;
mod hosting;
mod intersection;
mod lookups;
mod mirrors;
#[cfg(feature = "ole")]
mod ole;
mod partitions;
mod precompute;
mod runs;
mod stored;
mod support;
mod updates;
