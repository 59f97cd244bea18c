//! Correlated OTs spent later on free-XOR wire labels, at one block an OT.
//!
//! **Source.** Kales, Rechberger, Schneider, Senker and Weinert, "Mobile Private Contact Discovery
//! at Scale" (2019), section 4.3. A correlated OT on a random choice `c` gives the garbler `r` and
//! the evaluator `r ^ c * offset`. The garbler takes `r ^ mask` as the wire's zero label. Once the
//! evaluator knows its input `y` it sends the flip `c ^ y`, and the reply `mask ^ flip * offset`
//! turns its block into the label of `y`.
//!
//! **Adversary.** Either party may be malicious. No failure depends on an input.
//!
//! **Leakage.** None if each row is spent once. **Answers to both values of one flip reveal the
//! offset**, and two flips reveal how the inputs differ. [`Masks`] holds no record of its answers,
//! so its owner must keep one.
//!
//! **Departures.** The masks come from a seed, so the garbler stores nothing for each OT.

use psi_block::{Block, Prg};
use zeroize::Zeroizing;

use crate::{
    Blocks, Error, ROW,
    blocks::{flips, message, parse},
};

/// The garbler's side.
#[derive(Debug)]
pub struct Masks {
    stream: Prg,
    offset: Zeroizing<Block>,
}

impl Masks {
    /// Takes a uniform secret seed that serves nothing else, and the extension's offset.
    pub fn new(seed: Block, offset: Block) -> Self {
        Self { stream: Prg::new(seed), offset: Zeroizing::new(offset) }
    }

    /// Base: turns the output of [`Sender::correlated`] into the wires' zero labels.
    ///
    /// [`Sender::correlated`]: crate::extension::Sender::correlated
    pub fn zero_labels(&self, first_row: u64, blocks: &mut [Block]) -> Result<(), Error> {
        let mut masks = Blocks::zeroed(blocks.len());
        self.stream.fill(first_position(first_row, blocks.len().div_ceil(ROW))?, &mut masks);
        blocks.iter_mut().zip(masks.iter()).for_each(|(block, &mask)| *block ^= mask);
        Ok(())
    }

    /// Online: answers the flips of this many rows.
    pub fn answer(self, first_row: u64, rows: usize, flips: &[u8]) -> Result<Vec<u8>, Error> {
        let (flips, first) = (parse(flips, rows)?, first_position(first_row, rows)?);
        Ok(message(rows * ROW, |reply| {
            self.stream.fill(first, reply);
            for (ot, block) in reply.iter_mut().enumerate() {
                *block ^= *self.offset & Block::mask(flips[ot / ROW].bit(ot % ROW));
            }
        }))
    }
}

/// The evaluator's side, waiting for the reply.
#[derive(Debug)]
pub struct PendingLabels(Blocks);

impl PendingLabels {
    /// Online: takes the uniform `choices` and the `blocks` of a [`Receiver::correlated`], and one
    /// block of `inputs` a row. Gives the flips to send.
    ///
    /// [`Receiver::correlated`]: crate::extension::Receiver::correlated
    pub fn new(
        choices: &[Block],
        blocks: Blocks,
        inputs: &[Block],
    ) -> Result<(Self, Vec<u8>), Error> {
        Error::misuse_unless(blocks.len() == choices.len() * ROW, "give 128 blocks a row")?;
        Ok((Self(blocks), flips(choices, inputs)?))
    }

    /// The label of each input bit.
    pub fn finish(self, reply: &[u8]) -> Result<Blocks, Error> {
        let mut labels = self.0;
        let reply = parse(reply, labels.len())?;
        labels.iter_mut().zip(reply).for_each(|(label, &block)| *label ^= block);
        Ok(labels)
    }
}

/// Where these rows start in the stream. A position that wrapped around would repeat a mask.
fn first_position(first_row: u64, rows: usize) -> Result<u64, Error> {
    Ok(crate::extension::row_range(first_row, rows)?.start * ROW as u64)
}
