//! Tuples from oblivious transfer.
//!
//! **Source.** Gilboa's product sharing, as in section IV-D of the paper.
//!
//! **Adversary.** Whatever a client sends, it obtains the products of one mask for each bin.
//!
//! **Leakage.** None beyond the plan, under the assumptions of [`psi_ot::extension`].
//!
//! **Departures.** The client chooses, on the bits of its mask, so one transfer serves a whole bin.
//! For bit `i` the server stretches both pads to vectors `p0` and `p1` and sends
//! `p0 + 2^i · factors − p1`, so that the client has `p0` or `p0 + 2^i · factors`. One more vector
//! turns the sum of all `p0` into the offsets.

use psi_block::{Block, Prg, TweakableHash};
use psi_group::Ristretto255;
use psi_ot::{
    ROW,
    extension::{self, FieldBits, Receiver, Sender},
};
use rand_core::CryptoRng;

use super::{Offer, Order, Source, Supplier};
use crate::{
    ClientTuples, Error, Plan,
    field::{Field, Word, with_field},
    packing::Packer,
    random::{position, scale},
    secret::Secret,
    simd::{update, update_with_two, vectorized},
    tuples::{Ledger, ServerRange, TAG_BYTES, masks},
};

#[derive(Debug)]
struct Server {
    tuples: Ledger,
    sender: Sender,
    hash_keys: Prg,
}

#[derive(Debug)]
struct Client {
    plan: Plan,
    receiver: Receiver,
    hash_keys: Prg,
}

/// Stretches a pad for each bin of a range to a field element for each place in the bin.
struct Stretcher<W: Word> {
    field: Field<W>,
    hash: TweakableHash,
    words: Secret<W>,
}

pub(super) fn offer(tuples: Ledger, rng: &mut dyn CryptoRng) -> (Offer, Vec<u8>) {
    let (session, offset, k) = (Block::random(rng), Block::random(rng), FieldBits::default());
    let (offer, message) =
        extension::Offer::<Ristretto255>::new(session.as_bytes(), k, offset, rng);
    let open = move |acceptance: &[u8]| {
        let sender = offer.open(acceptance)?;
        Ok(Box::new(Server { tuples, sender, hash_keys: Prg::new(session) }) as _)
    };
    (Offer(Box::new(open)), [session.as_bytes(), &message[..]].concat())
}

pub(super) fn join(
    plan: Plan,
    offer: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<(Box<dyn Source>, Vec<u8>), Error> {
    let too_short = Error::Length { given: offer.len(), expected: Block::BYTES };
    let (&session, offer) = offer.split_first_chunk().ok_or(too_short)?;
    let (receiver, acceptance) =
        Receiver::new::<Ristretto255>(&session, FieldBits::default(), offer, rng)?;
    Ok((Box::new(Client { plan, receiver, hash_keys: Prg::new(session.into()) }), acceptance))
}

/// The most bins that keep a reply within 2 MiB and a request within 1 MiB.
pub(crate) fn widest(field_bits: usize, bin_size: usize) -> usize {
    ((16 << 20) / (field_bits * (field_bits + 1) * bin_size)).min(2048)
}

pub(crate) fn request_bytes(plan: &Plan) -> usize {
    FieldBits::default().request_bytes(transfer_rows(plan))
}

pub(crate) fn reply_bytes(plan: &Plan) -> usize {
    TAG_BYTES + (plan.field_bits() as usize + 1) * plan.answer_bytes()
}

/// Both parties' arithmetic, roughly: the base transfers, then so much for each byte sent.
pub(crate) fn nanoseconds(plan: &Plan) -> u64 {
    20_000_000 + 5 * plan.ranges() as u64 * reply_bytes(plan) as u64 / 2
}

impl Supplier for Server {
    fn supply(
        &self,
        range: usize,
        request: &[u8],
        _: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let (plan, tuples) = (&self.tuples.plan, self.tuples.spend(range)?);
        let rows = transfer_rows(plan);
        let mut pads = Secret::zeroed(rows * ROW);
        self.sender.random(range as u64 * rows as u64, rows, request)?.apply(&mut pads)?;
        let key = self.hash_keys.block(range as u64);
        Ok(with_field!(plan, |field| correct(
            plan,
            Stretcher::new(plan, field, key),
            &tuples,
            &pads
        )))
    }
}

impl Source for Client {
    fn order(&self, range: usize, rng: &mut dyn CryptoRng) -> Result<(Order, Vec<u8>), Error> {
        let (plan, seed, key) = (self.plan, Block::random(rng), self.hash_keys.block(range as u64));
        let choices = with_field!(plan, |field| choices(&masks(&plan, field, seed), field.bits()));
        let first_row = (range as u64).saturating_mul(choices.len() as u64);
        let (pads, request) = self.receiver.random(first_row, &choices)?;
        let receive = move |reply: &[u8]| {
            Error::expect_length(reply, reply_bytes(&plan))?;
            let pads = pads.into_pads();
            let bytes = with_field!(plan, |field| {
                sum(&plan, Stretcher::new(&plan, field, key), seed, &pads, reply)?
            });
            ClientTuples::from_bytes(plan, range, bytes)
        };
        Ok((Order(Box::new(receive)), request))
    }
}

impl<W: Word> Stretcher<W> {
    fn new(plan: &Plan, field: Field<W>, key: Block) -> Self {
        let words = Secret::zeroed(plan.width() * Block::BYTES / size_of::<W>());
        Self { field, hash: TweakableHash::new(key), words }
    }

    /// Fills `rows` from the pads of one bit. A bin's elements depend on its own pad alone.
    fn stretch(&mut self, bit: u32, pads: &[Block], rows: &mut [W]) {
        let per_block = Block::BYTES / size_of::<W>();
        for (place, row) in rows.chunks_exact_mut(pads.len()).enumerate() {
            let (number, lane) = (place * 64 + bit as usize, place % per_block);
            if lane == 0 {
                let blocks = bytemuck::cast_slice_mut(&mut self.words);
                blocks.copy_from_slice(pads);
                self.hash.apply(position(number, 0, 0), blocks);
            }
            let words = &self.words[..];
            vectorized(
                #[inline(always)]
                || {
                    let blocks = words.chunks_exact(Block::BYTES / size_of::<W>());
                    row.iter_mut().zip(blocks).for_each(|(word, block)| *word = block[lane]);
                },
            );
            scale(row, W::ZERO, self.field.modulus, |attempt, bin| {
                let mut block = [pads[bin]];
                self.hash.apply(position(number, attempt, bin), &mut block);
                block[0]
            });
        }
    }
}

/// The rows of transfers that a range takes. They go bit by bit, and bin by bin within a bit.
fn transfer_rows(plan: &Plan) -> usize {
    plan.field_bits() as usize * plan.width() / ROW
}

fn choices<W: Word>(masks: &[W], bits: u32) -> Secret<Block> {
    let row = |bit, masks: &[W]| {
        let push = |row: u128, &mask: &W| row << 1 | u128::from((mask >> bit).into() & 1);
        Block::from(masks.iter().rev().fold(0, push))
    };
    (0..bits).flat_map(|bit| masks.chunks(ROW).map(move |masks| row(bit, masks))).collect()
}

/// The server's reply.
fn correct<W: Word>(
    plan: &Plan,
    mut stretcher: Stretcher<W>,
    tuples: &ServerRange,
    pads: &[[Block; 2]],
) -> Vec<u8> {
    let (field, width) = (stretcher.field, plan.width());
    let [mut factors, mut offsets, mut zeros, mut ones] =
        [(); 4].map(|()| Secret::zeroed(plan.bin_size() * width));
    for place in 0..plan.bin_size() {
        tuples.factors(field, place, &mut factors[place * width..][..width]);
        tuples.offsets(field, place, &mut offsets[place * width..][..width]);
    }
    factors.iter_mut().for_each(|factor| *factor = field.mul(*factor, W::ONE));

    let (mut reply, mut packer) =
        (Vec::with_capacity(reply_bytes(plan)), Packer::new(field, width));
    reply.extend_from_slice(tuples.tag.as_bytes());
    for (bit, pairs) in (0..).zip(pads.chunks(width)) {
        for (choice, rows) in [&mut zeros, &mut ones].into_iter().enumerate() {
            let pads: Secret<_> = pairs.iter().map(|pair| pair[choice]).collect();
            stretcher.stretch(bit, &pads, rows);
        }
        update_with_two(&mut ones, &zeros, &factors, move |one, zero, factor| {
            field.sub(field.add(zero, factor), one)
        });
        ones.chunks(width).for_each(|row| packer.append(row, &mut reply));
        update(&mut offsets, &zeros, move |offset, zero| field.sub(offset, zero));
        update(&mut factors, &zeros, move |factor, _| field.add(factor, factor));
    }
    offsets.chunks(width).for_each(|row| packer.append(row, &mut reply));
    reply
}

/// The client's tuples.
fn sum<W: Word>(
    plan: &Plan,
    mut stretcher: Stretcher<W>,
    seed: Block,
    pads: &[Block],
    reply: &[u8],
) -> Result<Vec<u8>, Error> {
    let (field, width) = (stretcher.field, plan.width());
    let (masks, (tag, rows)) = (masks(plan, field, seed), reply.split_at(TAG_BYTES));
    let (corrections, last) = rows.split_at(rows.len() - plan.answer_bytes());
    let [mut sums, mut chosen] = [(); 2].map(|()| Secret::zeroed(plan.bin_size() * width));
    let (mut packer, mut correction) = (Packer::new(field, width), vec![W::ZERO; width]);
    for (row, bytes) in sums.chunks_mut(width).zip(last.chunks(plan.row_bytes())) {
        packer.read(bytes, row)?;
    }
    for ((bit, pads), rows) in (0..).zip(pads.chunks(width)).zip(corrections.chunks(last.len())) {
        stretcher.stretch(bit, pads, &mut chosen);
        update(&mut sums, &chosen, move |sum, chosen| field.add(sum, chosen));
        for (sums, bytes) in sums.chunks_mut(width).zip(rows.chunks(plan.row_bytes())) {
            packer.read(bytes, &mut correction)?;
            update_with_two(sums, &correction, &masks, move |sum, correction, mask| {
                field.add(sum, correction & W::ZERO.minus(mask >> bit & W::ONE))
            });
        }
    }
    let mut bytes = ClientTuples::header(plan, tag, seed);
    sums.chunks(width).for_each(|row| packer.append(row, &mut bytes));
    Ok(bytes)
}
