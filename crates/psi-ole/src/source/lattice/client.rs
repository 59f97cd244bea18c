//! The client's key, encryption and decryption.

use std::sync::Arc;

use psi_block::Block;
use rand_core::CryptoRng;

use super::{
    DEGREE, PLANE_BITS, PLANE_BYTES, Shape,
    ring::{ERROR_BOUND, Noise, Ring, invert, multiply},
};
use crate::{
    ClientTuples, Error, Plan,
    field::{Field, Word, with_field},
    packing::Packer,
    secret::Secret,
    simd::update,
    source::{Order, Source},
    tuples::{TAG_BYTES, masks},
};

#[derive(Debug)]
struct Key {
    ring: Ring,
    /// Minus the secret, transformed, limb after limb.
    negated: Secret<u32>,
}

#[derive(Debug)]
struct Client(Arc<Key>);

/// The acceptance is the public key.
pub(in crate::source) fn join(plan: Plan, rng: &mut dyn CryptoRng) -> (Box<dyn Source>, Vec<u8>) {
    let key = Key::random(plan, rng);
    let public_key = key.encrypt(&[], rng);
    (Box::new(Client(Arc::new(key))), public_key)
}

impl Source for Client {
    fn order(&self, range: usize, rng: &mut dyn CryptoRng) -> Result<(Order, Vec<u8>), Error> {
        let (key, plan, seed) = (Arc::clone(&self.0), self.0.ring.shape.plan, Block::random(rng));
        let request = key.encrypt(&with_field!(plan, |field| key.encode_masks(field, seed)), rng);
        let receive = move |reply: &[u8]| {
            Error::expect_length(reply, key.ring.shape.reply_bytes())?;
            let bytes = with_field!(plan, |field| key.read_reply(field, seed, reply));
            ClientTuples::from_bytes(plan, range, bytes)
        };
        Ok((Order(Box::new(receive)), request))
    }
}

impl Key {
    fn random(plan: Plan, rng: &mut dyn CryptoRng) -> Self {
        let (ring, ternary) = (Ring::new(Shape::of(&plan)), Noise::random(rng).ternary);
        let mut negated = Secret::zeroed(ring.limbs.len() * DEGREE);
        for (limb, out) in ring.limbs.iter().zip(negated.chunks_mut(DEGREE)) {
            limb.transformed([(&ternary[..], 1)], 1, out);
        }
        Self { ring, negated }
    }

    /// A plaintext with the masks in every row of slots.
    fn encode_masks<W: Word>(&self, field: Field<W>, seed: Block) -> Vec<Secret<u32>> {
        let plan = &self.ring.shape.plan;
        // This cancels the factor of `encode`, and brings in that of the field's product.
        let scale = W::truncate(invert(DEGREE as u64, plan.modulus()));
        let masks = masks(plan, field, seed);
        let slots = masks.iter().cycle().take(DEGREE).map(|&mask| field.mul(mask, scale));
        self.ring.encode(&slots.collect::<Secret<_>>())
    }

    fn encrypt(&self, plaintext: &[Secret<u32>], rng: &mut dyn CryptoRng) -> Vec<u8> {
        let (seed, error) = (Block::random(rng), Noise::random(rng).error);
        let (uniform, mut first) = (self.ring.uniform(seed), vec![0; DEGREE]);
        let mut message = seed.as_bytes().to_vec();
        let parts = uniform.chunks(DEGREE).zip(self.negated.chunks(DEGREE));
        for (limb, (uniform, negated)) in self.ring.limbs.iter().zip(parts) {
            let terms = limb.plaintext(plaintext, limb.encoding).chain([(&error[..], 1)]);
            limb.transformed(terms, ERROR_BOUND.into(), &mut first);
            limb.transform.mul_accumulate(&mut first, uniform, negated);
            message.extend_from_slice(bytemuck::cast_slice(&first));
        }
        message
    }

    fn read_reply<W: Word>(&self, field: Field<W>, seed: Block, reply: &[u8]) -> Vec<u8> {
        let (shape, (tag, ciphertexts)) = (&self.ring.shape, reply.split_at(TAG_BYTES));
        let (plan, modulus) = (&shape.plan, shape.plan.modulus());
        // Slots come out times the degree and divided by `-q`; the field's product divides again.
        let undo =
            [invert(DEGREE as u64, modulus), invert(field.mul(W::ONE, W::ONE).into(), modulus)];
        let minus_q = modulus - self.ring.product_modulo(modulus);
        let scale = W::truncate(undo.into_iter().fold(minus_q, |a, b| multiply(a, b, modulus)));

        let (mut bytes, mut packer) =
            (ClientTuples::header(plan, tag, seed), Packer::new(field, plan.width()));
        let (mut phases, mut slots) = (Secret::zeroed(DEGREE), Secret::zeroed(DEGREE));
        let (mut row, mut rows_left) = (Secret::zeroed(plan.width()), plan.bin_size());
        for ciphertext in ciphertexts.chunks(shape.ciphertext_bytes()) {
            self.phases(ciphertext, &mut phases);
            update(&mut slots, &phases, move |_, phase| nearest(phase, modulus));
            self.ring.slots.fwd(&mut slots);
            for slots in slots.chunks(plan.width()).take(rows_left) {
                update(&mut row, slots, move |_, slot| field.mul(W::truncate(slot), scale));
                packer.append(&row, &mut bytes);
                rows_left -= 1;
            }
        }
        bytes
    }

    /// The first polynomial plus the second times the secret, as fractions of 2^128.
    fn phases(&self, ciphertext: &[u8], phases: &mut [u128]) {
        let (first, second) = ciphertext.split_at(self.ring.shape.planes[0] * PLANE_BYTES);
        let (limb, mut digits) = (&self.ring.limbs[0], Secret::zeroed(DEGREE));
        let prime = limb.prime as i32;
        phases.fill(0);
        for (plane, bytes) in second.chunks(PLANE_BYTES).enumerate() {
            // A plane times the secret stays within half a prime, so one limb gives it exactly.
            update(&mut digits, bytes.as_chunks().0, |_, digit| u16::from_le_bytes(digit).into());
            limb.transform.fwd(&mut digits);
            limb.transform.mul_assign_normalize(&mut digits, &self.negated[..DEGREE]);
            limb.transform.inv(&mut digits);
            let negate =
                move |product: u32| (prime & (prime / 2 - product as i32) >> 31) - product as i32;
            match first.chunks(PLANE_BYTES).nth(plane) {
                Some(bytes) => update(&mut digits, bytes.as_chunks().0, move |product, digit| {
                    (negate(product) + i32::from(u16::from_le_bytes(digit))) as u32
                }),
                None => update(&mut digits, bytes.as_chunks::<2>().0, move |product, _| {
                    negate(product) as u32
                }),
            }
            update(phases, &digits, |phase, digit| {
                (phase << PLANE_BITS).wrapping_add_signed((digit as i32).into())
            });
        }
        let unused = 128 - self.ring.shape.planes[1] as u32 * PLANE_BITS;
        phases.iter_mut().for_each(|phase| *phase <<= unused);
    }
}

/// The nearest multiple of `1 / modulus` to a fraction.
#[inline]
fn nearest(phase: u128, modulus: u64) -> u64 {
    let low = (phase as u64).times_high(modulus);
    let rounded =
        (((phase >> 64) * u128::from(modulus) + u128::from(low) + (1 << 63)) >> 64) as u64;
    rounded.min(rounded.wrapping_sub(modulus))
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;
    use crate::{Domain, Method, source::Offer, tuples::SEED_BYTES};

    fn first_ciphertext(
        plan: Plan,
        acceptance: &[u8],
        request: &[u8],
        rng: &mut StdRng,
    ) -> Vec<u8> {
        let supplier = Offer::new(plan, rng).unwrap().0.open(acceptance).unwrap();
        let reply = supplier.supply(0, request, rng).unwrap();
        reply[TAG_BYTES..][..Shape::of(&plan).ciphertext_bytes()].to_vec()
    }

    #[test]
    fn the_noise_of_a_reply_fills_a_quarter_of_a_plaintext_step() {
        let rng = &mut StdRng::seed_from_u64(1);
        for domain in [Domain::U32, Domain::Bytes] {
            let plan = Plan::new(domain, 1000, 1000, Method::Lattice).unwrap();
            let (key, mut phases) = (Key::random(plan, rng), vec![0; DEGREE]);
            let [acceptance, request] = [(); 2].map(|()| key.encrypt(&[], rng));
            key.phases(&first_ciphertext(plan, &acceptance, &request, rng), &mut phases);
            let step = |phase: &u128| {
                phase.wrapping_mul(plan.modulus().into()) as i128 as f64 / 128_f64.exp2()
            };
            let noise: Vec<_> = phases.iter().map(step).collect();
            let flood = plan.modulus() as f64 / f64::from(plan.field_bits() + 2).exp2();
            let mean = noise.iter().sum::<f64>() / DEGREE as f64;
            assert!((mean / flood - 0.5).abs() < 0.03, "{mean}");
            assert!(noise.iter().all(|noise| (-0.19..0.45).contains(noise)));
        }
    }

    #[test]
    fn the_second_polynomial_of_a_reply_is_made_fresh() {
        let rng = &mut StdRng::seed_from_u64(1);
        let plan = Plan::new(Domain::Bytes, 1000, 1000, Method::Lattice).unwrap();
        let (shape, key) = (Shape::of(&plan), Key::random(plan, rng));
        let [acceptance, request] = [(); 2].map(|()| key.encrypt(&[], rng));
        assert_ne!(acceptance[..SEED_BYTES], request[..SEED_BYTES]);
        // The same tuples and request twice: without the encryption of zero, it would not change.
        let [one, other] = [1, 2].map(|seed| {
            let offer = Offer::new(plan, &mut StdRng::seed_from_u64(0)).unwrap().0;
            let rng = &mut StdRng::seed_from_u64(seed);
            let reply = offer.open(&acceptance).unwrap().supply(0, &request, rng).unwrap();
            reply[TAG_BYTES + shape.planes[0] * PLANE_BYTES..][..PLANE_BYTES].to_vec()
        });
        assert!(one.iter().zip(other).filter(|&(&one, other)| one == other).count() < 200);
    }
}
