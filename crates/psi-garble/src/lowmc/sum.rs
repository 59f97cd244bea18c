//! LowMC's linear layers as one recurrence.
//!
//! Number the cipher's *signals*: the 128 plaintext bits; for each round the S-box inputs and then
//! the S-box outputs; the 128 ciphertext bits. The state has 128 bits, so leaving the key aside,
//! every S-box input and ciphertext bit is the XOR of some of the 256 or so signals before it.
//! The key and the round constants add one bit to each, which the key's holder works out once.

/// Signals are taken in groups of this many, and each XOR of a group's members is computed once
/// (the method of the four Russians). Larger groups would save few gates and crowd the cache.
pub(crate) const GROUP: usize = 4;

/// How to compute one S-box input or ciphertext bit.
pub(crate) struct Sum {
    /// The first group of signals that contributes.
    pub(crate) first_group: usize,
    /// For each group from there on, a mask of the members that contribute.
    pub(crate) taps: &'static [u8],
    /// The key bits that contribute.
    pub(crate) key: u128,
    /// What the round constants contribute.
    pub(crate) constant: bool,
}
