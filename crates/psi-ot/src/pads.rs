//! Random OTs, and the two ways to spend them: on chosen messages, or on a related pair.
//!
//! **Source.** Beaver, "Precomputing Oblivious Transfer" (1995): pads made on random choices serve
//! real ones after the receiver sends the difference ([`ReceiverPads::rechoose`]) and the sender
//! swaps its pads there ([`SenderPads::flip`]). Kales, Rechberger, Schneider, Senker and Weinert,
//! "Mobile Private Contact Discovery at Scale" (2019), section 4.4: where message zero may be
//! random and message one is a function of it, only the latter is sent
//! ([`SenderPads::send_related`]). Pads made on the real choices skip the flips.
//!
//! **Adversary.** Either party may be malicious. No failure depends on a choice.
//!
//! **Leakage.** None if each pad is spent once. Two sets of flips for one pad reveal how the
//! choices differ, and two replies reveal both messages. Pads are consumed by value; whoever stores
//! them takes over that duty.
//!
//! **Departures.** Pads are stretched to any length by the tweakable hash, under their row's key.

use psi_block::{Block, TweakableHash};
use subtle::ConditionallySelectable;
use zeroize::Zeroizing;

use crate::{
    Blocks, Error, ROW,
    blocks::{flips, message, parse, secret_bit},
};

/// Both pads of each OT in some rows.
#[derive(Debug)]
pub struct SenderPads {
    hash_keys: Blocks,
    pads: [Blocks; 2],
}

impl SenderPads {
    /// The pads of choice zero and those of choice one. They are independent and uniform.
    pub fn pads(&self) -> [&[Block]; 2] {
        [&self.pads[0], &self.pads[1]]
    }

    /// Follows the receiver's [`ReceiverPads::rechoose`].
    pub fn flip(mut self, flips: &[u8]) -> Result<Self, Error> {
        let flips = parse(flips, self.hash_keys.len())?;
        let [zeros, ones] = &mut self.pads;
        for (ot, (zero, one)) in zeros.iter_mut().zip(ones.iter_mut()).enumerate() {
            // The flips are public, but random, so a branch would be mispredicted.
            Block::conditional_swap(zero, one, secret_bit(flips[ot / ROW], ot % ROW));
        }
        Ok(self)
    }

    /// Chosen-message OT: the reply for the first `messages.len()` OTs, 32 bytes each.
    pub fn send(self, messages: &[[Block; 2]]) -> Result<Vec<u8>, Error> {
        let [zeros, ones] = self.pads();
        Error::misuse_unless(messages.len() <= zeros.len(), "there are more messages than OTs")?;
        Ok(message(2 * messages.len(), |reply| {
            let pairs = reply.as_chunks_mut().0.iter_mut().zip(messages);
            for ((masked, pair), (&zero, &one)) in pairs.zip(zeros.iter().zip(ones)) {
                *masked = [pair[0] ^ zero, pair[1] ^ one];
            }
        }))
    }

    /// Half-size OT: the reply for all the OTs, [`Lengths::related`] bytes each.
    ///
    /// `relate` is called for each OT in turn with its number in the batch and message zero, which
    /// is uniform. It appends message one to the vector.
    pub fn send_related(
        self,
        lengths: Lengths,
        mut relate: impl FnMut(usize, &[u8], &mut Vec<u8>),
    ) -> Result<Vec<u8>, Error> {
        lengths.validate()?;
        let mut reply = Vec::with_capacity(self.pads[0].len() * lengths.related);
        let (mut randoms, mut masks) = (Stretch::new(lengths), Stretch::new(lengths));
        for (row, &key) in self.hash_keys.iter().enumerate() {
            let hash = TweakableHash::new(key);
            let randoms = randoms.of(&hash, &self.pads[0][row * ROW..][..ROW]);
            let masks = masks.of(&hash, &self.pads[1][row * ROW..][..ROW]);
            for (ot, (random, mask)) in (row * ROW..).zip(randoms.zip(masks)) {
                relate(ot, random, &mut reply);
                let fits = reply.len() == (ot + 1) * lengths.related;
                Error::misuse_unless(fits, "a related message has the wrong length")?;
                let related = reply[ot * lengths.related..].iter_mut();
                related.zip(mask).for_each(|(byte, mask)| *byte ^= *mask);
            }
        }
        Ok(reply)
    }

    pub(crate) fn from_correlated(hash_keys: Blocks, offset: Block, mut zeros: Blocks) -> Self {
        let mut ones: Blocks = zeros.iter().map(|&zero| zero ^ offset).collect();
        let rows = zeros.chunks_exact_mut(ROW).zip(ones.chunks_exact_mut(ROW));
        for (&key, (zeros, ones)) in hash_keys.iter().zip(rows) {
            let hash = TweakableHash::new(key);
            hash.apply(0, zeros);
            hash.apply(0, ones);
        }
        Self { hash_keys, pads: [zeros, ones] }
    }
}

/// The choice and the chosen pad of each OT in some rows.
#[derive(Debug)]
pub struct ReceiverPads {
    hash_keys: Blocks,
    choices: Blocks,
    pads: Blocks,
}

impl ReceiverPads {
    /// The bytes of a stored row: its hash key, its choices and its pads.
    pub const ROW_BYTES: usize = (2 + ROW) * Block::BYTES;

    /// The chosen pads.
    pub fn pads(&self) -> &[Block] {
        &self.pads
    }

    /// The rows in turn, for storage. They are secret.
    pub fn into_bytes(self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(message(self.choices.len() * (2 + ROW), |stored| {
            for (row, stored) in stored.chunks_exact_mut(2 + ROW).enumerate() {
                stored[..2].copy_from_slice(&[self.hash_keys[row], self.choices[row]]);
                stored[2..].copy_from_slice(&self.pads[row * ROW..][..ROW]);
            }
        }))
    }

    /// Reads any whole rows of [`Self::into_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let rows: &[[Block; 2 + ROW]] =
            bytemuck::try_cast_slice(bytes).map_err(|_| Error::Damaged)?;
        let mut pads = Blocks::zeroed(rows.len() * ROW);
        for (pads, row) in pads.chunks_exact_mut(ROW).zip(rows) {
            pads.copy_from_slice(&row[2..]);
        }
        let [hash_keys, choices] = [0, 1].map(|field| rows.iter().map(|row| row[field]).collect());
        Ok(Self { hash_keys, choices, pads })
    }

    /// Moves pads that were made on uniform choices to the wanted ones, one block a row. Gives the
    /// message for [`SenderPads::flip`].
    pub fn rechoose(mut self, wanted: &[Block]) -> Result<(Self, Vec<u8>), Error> {
        let flips = flips(&self.choices, wanted)?;
        self.choices.copy_from_slice(wanted);
        Ok((self, flips))
    }

    /// Chosen-message OT: the chosen ones of a [`SenderPads::send`] of `count` pairs.
    pub fn receive(self, count: usize, reply: &[u8]) -> Result<Blocks, Error> {
        Error::misuse_unless(count <= self.pads.len(), "there are more messages than OTs")?;
        let pairs = parse(reply, 2 * count)?.as_chunks().0.iter().zip(self.pads.iter());
        let chosen = pairs.enumerate().map(|(ot, ([zero, one], &pad))| {
            pad ^ Block::conditional_select(zero, one, secret_bit(self.choices[ot / ROW], ot % ROW))
        });
        Ok(chosen.collect())
    }

    /// Half-size OT: reads a [`SenderPads::send_related`].
    ///
    /// `take` is called for each OT in turn with its number in the batch and [`Lengths::random`]
    /// bytes: message zero, or message one followed by zeros. To keep the choice from a malicious
    /// sender, it must treat all byte strings alike and refuse none.
    pub fn receive_related(
        self,
        lengths: Lengths,
        reply: &[u8],
        mut take: impl FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        lengths.validate()?;
        Error::expect_length(reply, self.pads.len() * lengths.related)?;
        let mut stretch = Stretch::new(lengths);
        for (row, reply) in reply.chunks_exact(ROW * lengths.related).enumerate() {
            let hash = TweakableHash::new(self.hash_keys[row]);
            let strings = stretch.of(&hash, &self.pads[row * ROW..][..ROW]);
            for (bit, (string, masked)) in strings.zip(reply.chunks(lengths.related)).enumerate() {
                let one = u8::conditional_select(&0, &0xff, secret_bit(self.choices[row], bit));
                let (head, tail) = string.split_at_mut(lengths.related);
                head.iter_mut().zip(masked).for_each(|(byte, masked)| *byte ^= masked & one);
                tail.iter_mut().for_each(|byte| *byte &= !one);
                take(row * ROW + bit, string);
            }
        }
        Ok(())
    }

    pub(crate) fn from_correlated(hash_keys: Blocks, choices: &[Block], mut pads: Blocks) -> Self {
        for (&key, pads) in hash_keys.iter().zip(pads.chunks_exact_mut(ROW)) {
            TweakableHash::new(key).apply(0, pads);
        }
        Self { hash_keys, choices: choices.to_vec().into(), pads }
    }
}

/// The sizes of the messages of a half-size OT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    /// The bytes of message zero.
    pub random: usize,
    /// The bytes of message one: at least one, and at most `random`.
    pub related: usize,
}

impl Lengths {
    fn validate(self) -> Result<(), Error> {
        let valid = (1..=self.random).contains(&self.related);
        Error::misuse_unless(valid, "a related message is empty or longer than the random one")
    }
}

/// Room to stretch a row of pads to strings of one length.
struct Stretch {
    length: usize,
    blocks: Blocks,
}

impl Stretch {
    fn new(Lengths { random: length, .. }: Lengths) -> Self {
        Self { length, blocks: Blocks::zeroed(ROW * length.div_ceil(Block::BYTES)) }
    }

    fn of(&mut self, hash: &TweakableHash, pads: &[Block]) -> impl Iterator<Item = &mut [u8]> {
        let width = self.blocks.len() / ROW;
        self.blocks.chunks_exact_mut(width).zip(pads).for_each(|(string, &pad)| string.fill(pad));
        // The tweaks below `ROW` made the pads.
        hash.apply(ROW as u64, &mut self.blocks);
        let strings = self.blocks.chunks_exact_mut(width);
        strings.map(|string| &mut bytemuck::cast_slice_mut(string)[..self.length])
    }
}
