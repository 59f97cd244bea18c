//! Random OTs, spent as they are, on chosen messages, or on a related pair.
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
//! **Departures.** Pads are kept as correlated OTs, and hashed row by row as they are spent.
//! They are stretched to any length by the tweakable hash, under their row's key.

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
    pub(crate) hash_keys: Blocks,
    pub(crate) offset: Zeroizing<Block>,
    /// The correlated blocks of choice zero.
    pub(crate) blocks: Blocks,
}

impl SenderPads {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.hash_keys.len()
    }

    /// Follows the receiver's [`ReceiverPads::rechoose`].
    pub fn flip(mut self, flips: &[u8]) -> Result<Self, Error> {
        let flips = parse(flips, self.rows())?;
        // The flips are public, so they may be an index.
        let shifts = Zeroizing::new([Block::ZERO, *self.offset]);
        for (row, flips) in self.blocks.as_chunks_mut::<ROW>().0.iter_mut().zip(flips) {
            for (bit, block) in row.iter_mut().enumerate() {
                *block ^= shifts[usize::from(flips.bit(bit))];
            }
        }
        Ok(self)
    }

    /// Random OT: XORs the pads of the first `pairs.len()` OTs into `pairs`. They are uniform and
    /// independent.
    pub fn apply(self, pairs: &mut [[Block; 2]]) -> Result<(), Error> {
        Error::misuse_unless(pairs.len() <= self.blocks.len(), "there are more messages than OTs")?;
        let mut pads = Blocks::zeroed(2 * ROW);
        for (row, pairs) in pairs.chunks_mut(ROW).enumerate() {
            let (_, [zeros, ones]) = self.hash_row(row, &mut pads);
            for (pair, (&zero, &one)) in pairs.iter_mut().zip(zeros.iter().zip(ones)) {
                *pair = [pair[0] ^ zero, pair[1] ^ one];
            }
        }
        Ok(())
    }

    /// Chosen-message OT: the reply for the first `messages.len()` OTs, 32 bytes each.
    pub fn send(self, messages: &[[Block; 2]]) -> Result<Vec<u8>, Error> {
        let mut reply = Zeroizing::new(bytemuck::cast_slice::<_, u8>(messages).to_vec());
        self.apply(bytemuck::cast_slice_mut(&mut reply))?;
        Ok(std::mem::take(&mut reply))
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
        let mut reply = Zeroizing::new(Vec::with_capacity(self.blocks.len() * lengths.related));
        let (mut pads, mut stretch) = (Blocks::zeroed(2 * ROW), Stretch::new(lengths));
        for row in 0..self.rows() {
            let (hash, [zeros, ones]) = self.hash_row(row, &mut pads);
            stretch.fill(&hash, zeros);
            for (ot, random) in (row * ROW..).zip(stretch.strings()) {
                relate(ot, random, &mut reply);
                let fits = reply.len() == (ot + 1) * lengths.related;
                Error::misuse_unless(fits, "a related message has the wrong length")?;
            }
            stretch.fill(&hash, ones);
            let messages = reply[row * ROW * lengths.related..].chunks_exact_mut(lengths.related);
            for (message, mask) in messages.zip(stretch.strings()) {
                message.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= *mask);
            }
        }
        Ok(std::mem::take(&mut reply))
    }

    /// A row's hash, and its pads of choices zero and one, which it puts in `room`.
    fn hash_row<'a>(&self, row: usize, room: &'a mut [Block]) -> (TweakableHash, [&'a [Block]; 2]) {
        let (zeros, ones) = room.split_at_mut(ROW);
        let offset = *self.offset;
        zeros.copy_from_slice(&self.blocks[row * ROW..][..ROW]);
        ones.iter_mut().zip(&*zeros).for_each(|(one, &zero)| *one = zero ^ offset);
        let hash = TweakableHash::new(self.hash_keys[row]);
        hash.apply(0, zeros);
        hash.apply(0, ones);
        (hash, [zeros, ones])
    }
}

/// The choice and the chosen pad of each OT in some rows.
#[derive(Debug)]
pub struct ReceiverPads {
    pub(crate) hash_keys: Blocks,
    pub(crate) choices: Blocks,
    /// The chosen correlated blocks.
    pub(crate) blocks: Blocks,
}

impl ReceiverPads {
    /// The bytes of a stored row: its hash key, its choices and a block for each OT.
    pub const ROW_BYTES: usize = (2 + ROW) * Block::BYTES;

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.hash_keys.len()
    }

    /// The rows in turn, for storage. They are secret.
    pub fn into_bytes(self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(message(self.choices.len() * (2 + ROW), |stored| {
            for (row, stored) in stored.as_chunks_mut::<{ 2 + ROW }>().0.iter_mut().enumerate() {
                stored[..2].copy_from_slice(&[self.hash_keys[row], self.choices[row]]);
                stored[2..].copy_from_slice(&self.blocks[row * ROW..][..ROW]);
            }
        }))
    }

    /// Reads any whole rows of [`Self::into_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let rows: &[[Block; 2 + ROW]] =
            bytemuck::try_cast_slice(bytes).map_err(|_| Error::Damaged)?;
        let mut blocks = Blocks::zeroed(rows.len() * ROW);
        for (blocks, row) in blocks.as_chunks_mut::<ROW>().0.iter_mut().zip(rows) {
            blocks.copy_from_slice(&row[2..]);
        }
        let [hash_keys, choices] = [0, 1].map(|field| rows.iter().map(|row| row[field]).collect());
        Ok(Self { hash_keys, choices, blocks })
    }

    /// Moves pads that were made on uniform choices to the wanted ones, one block a row. Gives the
    /// message for [`SenderPads::flip`].
    pub fn rechoose(mut self, wanted: &[Block]) -> Result<(Self, Vec<u8>), Error> {
        let flips = flips(&self.choices, wanted)?;
        self.choices.copy_from_slice(wanted);
        Ok((self, flips))
    }

    /// Random OT: the chosen one of each pair of pads in a [`SenderPads::apply`].
    pub fn into_pads(mut self) -> Blocks {
        for row in 0..self.rows() {
            self.hash_row(row);
        }
        self.blocks
    }

    /// Chosen-message OT: the chosen ones of a [`SenderPads::send`] of `count` pairs.
    pub fn receive(mut self, count: usize, reply: &[u8]) -> Result<Blocks, Error> {
        Error::misuse_unless(count <= self.blocks.len(), "there are more messages than OTs")?;
        for (row, pairs) in parse(reply, 2 * count)?.as_chunks().0.chunks(ROW).enumerate() {
            let (choices, (_, pads)) = (self.choices[row], self.hash_row(row));
            for (bit, (pad, [zero, one])) in pads.iter_mut().zip(pairs).enumerate() {
                *pad ^= Block::conditional_select(zero, one, secret_bit(choices, bit));
            }
        }
        self.blocks.truncate(count);
        Ok(self.blocks)
    }

    /// Half-size OT: reads a [`SenderPads::send_related`].
    ///
    /// `take` is called for each OT in turn with its number in the batch and [`Lengths::random`]
    /// bytes: message zero, or message one followed by zeros. To keep the choice from a malicious
    /// sender, it must treat all byte strings alike and refuse none.
    pub fn receive_related(
        mut self,
        lengths: Lengths,
        reply: &[u8],
        mut take: impl FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        lengths.validate()?;
        Error::expect_length(reply, self.blocks.len() * lengths.related)?;
        let mut stretch = Stretch::new(lengths);
        for (row, reply) in reply.chunks_exact(ROW * lengths.related).enumerate() {
            let (choices, (hash, pads)) = (self.choices[row], self.hash_row(row));
            stretch.fill(&hash, pads);
            let strings = stretch.strings().zip(reply.chunks_exact(lengths.related));
            for (bit, (string, masked)) in strings.enumerate() {
                let one = u8::conditional_select(&0, &0xff, secret_bit(choices, bit));
                let (head, tail) = string.split_at_mut(lengths.related);
                head.iter_mut().zip(masked).for_each(|(byte, masked)| *byte ^= masked & one);
                tail.iter_mut().for_each(|byte| *byte &= !one);
            }
            (row * ROW..).zip(stretch.strings()).for_each(|(ot, string)| take(ot, string));
        }
        Ok(())
    }

    /// Turns a row's blocks into its pads, and gives its hash too.
    fn hash_row(&mut self, row: usize) -> (TweakableHash, &mut [Block]) {
        let hash = TweakableHash::new(self.hash_keys[row]);
        let pads = &mut self.blocks[row * ROW..][..ROW];
        hash.apply(0, pads);
        (hash, pads)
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
    #[inline]
    fn new(Lengths { random: length, .. }: Lengths) -> Self {
        Self { length, blocks: Blocks::zeroed(ROW * length.div_ceil(Block::BYTES)) }
    }

    #[inline]
    fn fill(&mut self, hash: &TweakableHash, pads: &[Block]) {
        let strings = self.blocks.chunks_exact_mut(self.length.div_ceil(Block::BYTES));
        strings.zip(pads).for_each(|(string, &pad)| string.fill(pad));
        // The tweaks below `ROW` made the pads.
        hash.apply(ROW as u64, &mut self.blocks);
    }

    #[inline]
    fn strings(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let (length, bytes) = (self.length, bytemuck::cast_slice_mut(&mut self.blocks));
        let strings = bytes.chunks_exact_mut(length.next_multiple_of(Block::BYTES));
        strings.map(move |string| &mut string[..length])
    }
}
