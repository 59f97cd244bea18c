//! The server's evaluation on the client's encrypted masks.

use psi_block::Block;
use rand_core::CryptoRng;

use super::{
    DEGREE, LIMB_BITS, PLANE_BITS, PLANE_BYTES, Shape,
    ring::{ERROR_BOUND, Noise, Ring, invert, multiply},
};
use crate::{
    Error,
    field::{Field, Word, with_field},
    random::Rows,
    secret::Secret,
    simd::update,
    source::{Offer, Supplier},
    tuples::{Ledger, SEED_BYTES, ServerRange},
};

#[derive(Debug)]
struct Server {
    tuples: Ledger,
    ring: Ring,
    /// An encryption of zero.
    public_key: Ciphertext,
}

/// Two transformed polynomials, limb after limb. The first plus the second times the key is the
/// encoded message plus noise.
type Ciphertext = [Vec<u32>; 2];

pub(in crate::source) fn offer(tuples: Ledger) -> Offer {
    Offer(Box::new(move |acceptance| {
        let ring = Ring::new(Shape::of(&tuples.plan));
        let public_key = read_ciphertext(&ring, acceptance)?;
        Ok(Box::new(Server { tuples, ring, public_key }))
    }))
}

impl Supplier for Server {
    fn supply(
        &self,
        range: usize,
        request: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let (masks, tuples) = (read_ciphertext(&self.ring, request)?, self.tuples.spend(range)?);
        Ok(with_field!(self.tuples.plan, |field| self.reply(field, &tuples, &masks, rng)))
    }
}

impl Server {
    fn reply<W: Word>(
        &self,
        field: Field<W>,
        tuples: &ServerRange,
        masks: &Ciphertext,
        rng: &mut dyn CryptoRng,
    ) -> Vec<u8> {
        let Ring { shape, limbs, .. } = &self.ring;
        let (width, size) = (shape.plan.width(), shape.plan.bin_size());
        let mut reply = Vec::with_capacity(shape.reply_bytes());
        reply.extend_from_slice(tuples.tag.as_bytes());
        let [mut factors, mut offsets] = [(); 2].map(|()| Secret::zeroed(DEGREE));
        let mut residues = [(); 2].map(|()| vec![0; limbs.len() * DEGREE]);
        for first in (0..size).step_by(DEGREE / width) {
            let places = first..size.min(first + DEGREE / width);
            let used = places.len() * width;
            for (row, place) in places.enumerate() {
                tuples.factors(field, place, &mut factors[row * width..][..width]);
                tuples.offsets(field, place, &mut offsets[row * width..][..width]);
            }
            let plaintexts = [&factors, &offsets].map(|slots| self.ring.encode(&slots[..used]));
            self.evaluate(masks, &plaintexts, &mut residues, rng);
            for (residues, planes) in residues.iter().zip(shape.planes) {
                self.round(residues, planes, &mut reply);
            }
        }
        reply
    }

    /// Writes the coefficients of `masks · factors + offsets`, made fresh and flooded. Each residue
    /// is divided by the other primes, ready for [`Self::round`].
    fn evaluate(
        &self,
        masks: &Ciphertext,
        [factors, offsets]: &[Vec<Secret<u32>>; 2],
        residues: &mut [Vec<u32>; 2],
        rng: &mut dyn CryptoRng,
    ) {
        let (Noise { ternary, error }, flood) = (Noise::random(rng), self.flood(rng));
        let [mut factor, mut blind, mut sum] = [(); 3].map(|()| Secret::zeroed(DEGREE));
        for (index, limb) in self.ring.limbs.iter().enumerate() {
            let span = index * DEGREE..(index + 1) * DEGREE;
            limb.transformed(limb.plaintext(factors, 1), 0, &mut factor);
            limb.transformed([(&ternary[..], 1)], 1, &mut blind);
            let weight = invert(self.ring.product_modulo(limb.prime), limb.prime);
            let normalized = multiply(weight, invert(DEGREE as u64, limb.prime), limb.prime);
            for (part, out) in residues.iter_mut().enumerate() {
                sum.fill(0);
                limb.transform.mul_accumulate(&mut sum, &masks[part][span.clone()], &factor);
                limb.transform.mul_accumulate(
                    &mut sum,
                    &self.public_key[part][span.clone()],
                    &blind,
                );
                limb.transform.inv(&mut sum);
                let (product, out) = ((&sum[..], normalized), &mut out[span.clone()]);
                if part == 0 {
                    let offsets =
                        limb.plaintext(offsets, multiply(weight, limb.encoding, limb.prime));
                    let flood = limb.digits(&flood, LIMB_BITS, weight);
                    limb.combine(offsets.chain(flood).chain([product]), 0, out);
                } else {
                    limb.combine([product, (&error, weight)], weight * u64::from(ERROR_BOUND), out);
                }
            }
        }
    }

    /// The digits of the flooding noise.
    fn flood(&self, rng: &mut dyn CryptoRng) -> Vec<Secret<u32>> {
        let (rows, bits) = (Rows::new(Block::random(rng)), self.ring.shape.flood_bits);
        let digit = |low: u32| {
            let mut digits = Secret::zeroed(DEGREE);
            rows.uniform(low as usize, 0, 1 << LIMB_BITS.min(bits - low), &mut digits);
            digits
        };
        (0..bits).step_by(LIMB_BITS as usize).map(digit).collect()
    }

    /// Appends the leading planes of each coefficient as a fraction of the modulus. That fraction
    /// is the sum of the residues' fractions of their primes.
    fn round(&self, residues: &[u32], planes: usize, reply: &mut Vec<u8>) {
        const TILE: usize = 512;
        let start = reply.len();
        reply.resize(start + planes * PLANE_BYTES, 0);
        let half = 1_u128 << (127 - planes as u32 * PLANE_BITS);
        let units: Vec<_> =
            self.ring.limbs.iter().map(|limb| u128::MAX / u128::from(limb.prime)).collect();
        for first in (0..DEGREE).step_by(TILE) {
            let mut fractions = [half; TILE];
            for (&unit, residues) in units.iter().zip(residues.chunks(DEGREE)) {
                update(&mut fractions, &residues[first..][..TILE], move |fraction, residue| {
                    fraction.wrapping_add(unit.wrapping_mul(residue.into()))
                });
            }
            let digits: &[[[u8; 2]; 8]] = bytemuck::cast_slice(&fractions);
            for (plane, bytes) in reply[start..].chunks_mut(PLANE_BYTES).enumerate() {
                let out = &mut bytes.as_chunks_mut().0[first..][..TILE];
                out.iter_mut().zip(digits).for_each(|(out, digits)| *out = digits[7 - plane]);
            }
        }
    }
}

fn read_ciphertext(ring: &Ring, message: &[u8]) -> Result<Ciphertext, Error> {
    Error::expect_length(message, ring.shape.request_bytes())?;
    let (seed, words) = message.split_at(SEED_BYTES);
    let first: Vec<_> = words.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut limbs = ring.limbs.iter().zip(first.chunks(DEGREE));
    if limbs.any(|(limb, words)| words.iter().any(|&word| u64::from(word) >= limb.prime)) {
        return Err(Error::OutOfField);
    }
    Ok([first, ring.uniform(bytemuck::pod_read_unaligned(seed))])
}
