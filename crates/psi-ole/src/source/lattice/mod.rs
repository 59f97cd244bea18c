//! Tuples from BFV encryption.
//!
//! **Source.** Section IV-C of the paper. The client encrypts its masks, one in each slot, and the
//! server returns a ciphertext of `masks · factors + offsets` for each row of a range.
//!
//! **Adversary.** The client must follow the protocol: with a malformed ciphertext it could read
//! the server's tuples, and from the comparison its hashed items. The server learns nothing,
//! under ring LWE with a ternary secret, degree 8,192 and a modulus of at most 210 bits.
//!
//! **Leakage.** None beyond the plan, but for the statistical distance below.
//!
//! **Departures.** The field is the plaintext space. Each reply gets a fresh encryption of zero and
//! noise that drowns what the factors left in it, to a statistical distance of 2^-40 for the whole
//! run, and is then rounded to a few 16-bit digits. `docs/ole.md` has the derivation.
//!
//! A message `m` is held as `m / t` modulo `q`, which is BFV's encoding of `-m / q` modulo `t`.

mod client;
mod ring;
mod server;

pub(super) use client::join;
pub(super) use server::offer;
use tfhe_ntt::prime::{is_prime64, largest_prime_in_arithmetic_progression64};

use crate::{
    Plan,
    plan::MAX_WIDTH,
    tuples::{SEED_BYTES, TAG_BYTES},
};

/// The degree of the ring, and the number of slots.
const DEGREE: usize = MAX_WIDTH;
/// A prime has slots, or a transform, if it is one more than a multiple of this.
const ROOTS: u64 = 2 * DEGREE as u64;
/// The ciphertext modulus is a product of primes just below 2^30.
const LIMB_BITS: u32 = 30;
/// The expected noise in a coefficient of a reply before flooding is less than this times `t`.
const NOISE: u128 = 4500;
const STATISTICAL_BITS: u32 = 40;
/// A reply travels as *planes*: one digit of this many bits from every coefficient.
const PLANE_BITS: u32 = 16;
const PLANE_BYTES: usize = DEGREE * 2;

/// The sizes that follow from a plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    plan: Plan,
    limbs: usize,
    /// The flooding noise is uniform below 2 to this power, a quarter of a plaintext step.
    flood_bits: u32,
    /// The planes of a reply's two polynomials.
    planes: [usize; 2],
}

/// The least prime with slots that is at least `values`, or else the largest of 62 bits.
pub(crate) fn plaintext_modulus(values: Option<u64>) -> u64 {
    let prime = match values {
        Some(values) => (values.div_ceil(ROOTS)..).map(|n| n * ROOTS + 1).find(|&n| is_prime64(n)),
        None => prime_below(1 << 62),
    };
    prime.expect("such primes abound")
}

impl Shape {
    pub(crate) fn of(plan: &Plan) -> Self {
        let bits = plan.field_bits();
        let coefficients = plan.ranges() as u128 * (ciphertexts(plan) * DEGREE) as u128;
        let needed = bits + (NOISE * coefficients).ilog2() + 1 + STATISTICAL_BITS;
        let limbs = (needed + bits + 2).div_ceil(LIMB_BITS);
        // Rounding then costs an eighth of a plaintext step in the first polynomial, and a
        // sixteenth in the second, whose error the key multiplies by less than 2^9.
        let planes = [bits + 2, bits + 13].map(|bits| bits.div_ceil(PLANE_BITS) as usize);
        Self {
            plan: *plan,
            limbs: limbs as usize,
            flood_bits: limbs * LIMB_BITS - bits - 2,
            planes,
        }
    }

    /// A fresh ciphertext: the seed of its uniform polynomial, and the other one.
    pub(crate) fn request_bytes(&self) -> usize {
        SEED_BYTES + self.limbs * DEGREE * size_of::<u32>()
    }

    pub(crate) fn reply_bytes(&self) -> usize {
        TAG_BYTES + ciphertexts(&self.plan) * self.ciphertext_bytes()
    }

    /// Both parties' arithmetic, roughly: the set-up, then so much for each limb of a ciphertext.
    pub(crate) fn nanoseconds(&self) -> u64 {
        let ciphertexts = self.plan.ranges() * (ciphertexts(&self.plan) + 1);
        (2_000_000 + 200_000 * ciphertexts as u64) * self.limbs as u64
    }

    fn ciphertext_bytes(&self) -> usize {
        (self.planes[0] + self.planes[1]) * PLANE_BYTES
    }
}

/// The ciphertexts in a reply. A narrow range has several rows in each.
fn ciphertexts(plan: &Plan) -> usize {
    (plan.bin_size() * plan.width()).div_ceil(DEGREE)
}

fn prime_below(end: u64) -> Option<u64> {
    largest_prime_in_arithmetic_progression64(ROOTS, 1, 0, end - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Domain, MAX_ITEMS, Method};

    #[test]
    fn flooding_fits_under_the_largest_modulus_with_128_bit_security() {
        let sizes = [0, 1000, 1 << 20, MAX_ITEMS / 2, MAX_ITEMS];
        for (client, server) in sizes.into_iter().flat_map(|client| sizes.map(|n| (client, n))) {
            for domain in [Domain::U32, Domain::Bytes] {
                let plan = Plan::new(domain, client, server, Method::Lattice).unwrap();
                let shape = Shape::of(&plan);
                assert!(shape.limbs as u32 * LIMB_BITS <= 218, "{shape:?}");
                let tuples = (plan.bins() * plan.bin_size()) as f64;
                let noise = NOISE as f64 * plan.modulus() as f64 * tuples;
                assert!(noise.log2() + 40.0 <= f64::from(shape.flood_bits), "{shape:?}");
            }
        }
    }
}
