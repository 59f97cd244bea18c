//! The library as a service uses it, over TLS on loopback.
#![cfg(feature = "server")]

mod access;
mod commutative;
mod intersection;
mod precompute;
mod stored;
mod support;
mod updates;
