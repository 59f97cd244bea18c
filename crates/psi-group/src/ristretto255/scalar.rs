//! Integers modulo the order of ristretto255.

use curve25519_dalek::Scalar;

impl crate::Scalar for Scalar {
    type Factor = crate::residue::Ristretto255;

    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;
    const ENCODED_LEN: usize = 32;
    const UNIFORM_LEN: usize = 64;

    fn from_uniform(bytes: &[u8]) -> Self {
        Self::from_bytes_mod_order_wide(bytes.try_into().expect("64 bytes"))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::from_canonical_bytes(bytes.try_into().ok()?).into()
    }

    fn invert(&self) -> Self {
        Self::invert(self)
    }

    fn invert_batch(scalars: &mut [Self]) {
        Self::invert_batch_alloc(scalars);
    }
}
