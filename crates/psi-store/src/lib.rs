//! The server's database, published snapshots and the client's cache.
