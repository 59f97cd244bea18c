//! Golomb, Cuckoo, Bloom and counting Bloom filters over 128-bit digests.
