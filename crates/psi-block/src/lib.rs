//! 128-bit blocks: AES hashing and PRG, GF(2^128), bit transposition.
