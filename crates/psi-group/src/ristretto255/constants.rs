//! The constants of RFC 9496, section 4.1, as little-endian words. The curve has `a = -1`.

/// One.
pub(super) const ONE: [u64; 4] = [1, 0, 0, 0];

/// `p - 1`.
pub(super) const MINUS_ONE: [u64; 4] =
    [0xffffffffffffffec, 0xffffffffffffffff, 0xffffffffffffffff, 0x7fffffffffffffff];

/// `-121665 / 121666`.
pub(super) const D: [u64; 4] =
    [0x75eb4dca135978a3, 0x700a4d4141d8ab, 0x8cc740797779e898, 0x52036cee2b6ffe73];

/// `2 * d`.
pub(super) const TWO_D: [u64; 4] =
    [0xebd69b9426b2f159, 0xe0149a8283b156, 0x198e80f2eef3d130, 0x2406d9dc56dffce7];

/// A square root of -1.
pub(super) const SQRT_M1: [u64; 4] =
    [0xc4ee1b274a0ea0b0, 0x2f431806ad2fe478, 0x2b4d00993dfbd7a7, 0x2b8324804fc1df0b];

/// A square root of `a * d - 1`.
pub(super) const SQRT_AD_MINUS_ONE: [u64; 4] =
    [0x7e97f6a0497b2e1b, 0xaf9d8e0c1b7854bd, 0xf3cfcc931f5d1fd, 0x376931bf2b8348ac];

/// A square root of `1 / (a - d)`.
pub(super) const INVSQRT_A_MINUS_D: [u64; 4] =
    [0x99c8fdaa805d40ea, 0x9d2f16175a4172be, 0x16c27b91fe01d840, 0x786c8905cfaffca2];

/// `1 - d^2`.
pub(super) const ONE_MINUS_D_SQ: [u64; 4] =
    [0xe27c09c1945fc176, 0x2c81a138cd5e350f, 0x9994abddbe70dfe4, 0x29072a8b2b3e0d7];

/// `(d - 1)^2`.
pub(super) const D_MINUS_ONE_SQ: [u64; 4] =
    [0x31ad5aaa44ed4d20, 0xd29e4a2cb01e1999, 0x4cdcd32f529b4eeb, 0x5968b37af66c2241];
