//! The sender of extended OTs.

use std::sync::atomic::{AtomicBool, Ordering};

use psi_block::{Block, lanes::Backend, transpose};
use psi_group::Group;
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use super::{
    COLUMNS, Context, FieldBits,
    check::{Check, PROOF_BLOCKS},
    ledger::{Ledger, ROW_LIMIT, row_range},
    pprf::{self, Forest},
    vole::{Expand, Side, TILE_ROWS, Tile},
};
use crate::{Blocks, Error, ROW, base, blocks::parse, pads::SenderPads};

/// A sender that waits for the receiver's acceptance.
#[derive(Debug)]
pub struct Offer<G: Group> {
    session: [u8; 32],
    k: FieldBits,
    offset: Zeroizing<Block>,
    base: base::Receiver<G>,
    message: Vec<u8>,
}

impl<G: Group> Offer<G> {
    /// Makes the first message. No other run may have the same `session` or `offset`.
    ///
    /// The offset must be uniform and secret, except that a garbler may set its lowest bit.
    pub fn new(
        session: &[u8],
        k: FieldBits,
        offset: Block,
        rng: &mut dyn CryptoRng,
    ) -> (Self, Vec<u8>) {
        let session = Context::session(session, k);
        let choices = Zeroizing::new(std::array::from_fn::<_, COLUMNS, _>(|bit| !offset.bit(bit)));
        let (base, message) = base::Receiver::new(&session, &*choices, rng);
        let offset = Zeroizing::new(offset);
        (Self { session, k, offset, base, message: message.clone() }, message)
    }

    /// Checks the acceptance.
    pub fn open(self, acceptance: &[u8]) -> Result<Sender, Error> {
        let Self { session, k, offset, base, message } = self;
        Error::expect_length(acceptance, G::ELEMENT_LEN + pprf::message_blocks(k) * Block::BYTES)?;
        let (base_reply, trees) = acceptance.split_at(G::ELEMENT_LEN);
        let context = Context::new(&session, &message, base_reply);
        let (keys, trees) = (base.finish(base_reply)?, bytemuck::cast_slice(trees));
        let (forest, level_sums) = pprf::puncture(&context, k, *offset, keys, trees)?;
        let streams = Replay { context, offset, forest };
        Ok(Sender {
            streams,
            check_key: context.check_key(trees),
            level_sums,
            ledger: Ledger::default(),
            failed: AtomicBool::new(false),
        })
    }
}

/// The side that holds both messages.
#[derive(Debug)]
pub struct Sender {
    streams: Replay,
    check_key: [u8; 32],
    level_sums: Blocks,
    ledger: Ledger,
    failed: AtomicBool,
}

impl Sender {
    /// Correlated OT. Checks a request for `out.len() / 128` rows and fills `out` with the blocks
    /// of choice zero. Those of choice one are these XORed with the offset.
    pub fn correlated(
        &self,
        first_row: u64,
        request: &[u8],
        out: &mut [Block],
    ) -> Result<(), Error> {
        let Replay { offset, forest, .. } = &self.streams;
        let rows = super::count_rows(out)?;
        let (padding, corrections, proof) = split_request(forest.k, rows, request)?;
        self.ledger.claim(first_row, rows)?;

        let mut columns = Blocks::zeroed(COLUMNS);
        self.streams.expand(ROW_LIMIT + first_row, padding, &mut columns);
        let mut check = Check::new(&self.check_key, first_row, rows, padding, &columns);
        self.streams.tiles(first_row, corrections, out, |corrections, columns| {
            check.absorb(corrections, columns);
        });

        // One atomic step orders the verdicts, and all from the first failure on look alike.
        // Otherwise 128 requests in flight could each test one bit of the offset.
        let wrong = !check.verify(**offset, proof);
        if self.failed.fetch_or(wrong, Ordering::SeqCst) | wrong {
            Block::wipe(out);
            return Err(Error::Inconsistent);
        }
        Ok(())
    }

    /// Random OT. Checks a request for this many rows and gives both pads of each OT.
    pub fn random(&self, first_row: u64, rows: usize, request: &[u8]) -> Result<SenderPads, Error> {
        Error::expect_length(request, self.streams.forest.k.request_bytes(rows))?;
        let mut blocks = Blocks::zeroed(rows * ROW);
        self.correlated(first_row, request, &mut blocks)?;
        Ok(self.streams.pads(first_row, blocks))
    }

    /// Checks a request as [`Self::correlated`] does, and gives what [`Replay::random`] needs to
    /// make its OTs later: [`FieldBits::row_bytes`] for each row in turn. The receiver knows them.
    pub fn record(&self, first_row: u64, rows: usize, request: &[u8]) -> Result<Vec<u8>, Error> {
        let (_, corrections, _) = split_request(self.streams.forest.k, rows, request)?;
        self.correlated(first_row, request, &mut Blocks::zeroed(rows * ROW))?;
        let positions = positions(self.streams.forest.k, rows);
        Ok(positions.flat_map(|position| *corrections[position].as_bytes()).collect())
    }

    /// The secret from which [`Replay::new`] starts: 2,097 bytes.
    pub fn seed(&self) -> Zeroizing<Vec<u8>> {
        let Replay { context, offset, forest } = &self.streams;
        let level_sums = bytemuck::cast_slice(&self.level_sums);
        Zeroizing::new([&[forest.k.0][..], &context.0, offset.as_bytes(), level_sums].concat())
    }
}

/// A sender restored from storage. It takes no requests, but makes the OTs of recorded ones.
///
/// It cannot know which rows were spent before it was stored: the caller must spend each once.
#[derive(Debug)]
pub struct Replay {
    context: Context,
    offset: Zeroizing<Block>,
    forest: Forest,
}

impl Replay {
    /// Reads a [`Sender::seed`].
    pub fn new(seed: &[u8]) -> Result<Self, Error> {
        let (&k, seed) = seed.split_first().ok_or(Error::Damaged)?;
        let (&context, seed) = seed.split_first_chunk().ok_or(Error::Damaged)?;
        let blocks = parse(seed, 1 + COLUMNS).map_err(|_| Error::Damaged)?;
        let (k, context) = (FieldBits::new(k).ok_or(Error::Damaged)?, Context(context));
        let forest = pprf::regrow(&context, k, blocks[0], &blocks[1..]);
        Ok(Self { context, offset: Zeroizing::new(blocks[0]), forest })
    }

    /// Random OT, from the [`Sender::record`] of any consecutive rows.
    pub fn random(&self, first_row: u64, rows: usize, record: &[u8]) -> Result<SenderPads, Error> {
        let k = self.forest.k;
        let record = parse(record, rows.saturating_mul(k.trees())).map_err(|_| Error::Damaged)?;
        row_range(first_row, rows)?;
        let mut corrections = record.to_vec();
        positions(k, rows).zip(record).for_each(|(position, &block)| corrections[position] = block);
        let mut blocks = Blocks::zeroed(rows * ROW);
        self.tiles(first_row, &corrections, &mut blocks, |_, _| {});
        Ok(self.pads(first_row, blocks))
    }

    /// Fills `out`, showing each tile's corrections and columns to `inspect` on the way.
    fn tiles(
        &self,
        first_row: u64,
        corrections: &[Block],
        out: &mut [Block],
        mut inspect: impl FnMut(&[Block], &[Block]),
    ) {
        let mut tile = Tile::new(out.len() / ROW);
        let corrections = corrections.chunks(TILE_ROWS * self.forest.k.trees());
        let tiles = corrections.zip(out.chunks_mut(TILE_ROWS * ROW));
        for (row, (corrections, out)) in (first_row..).step_by(TILE_ROWS).zip(tiles) {
            let columns = tile.columns(out.len() / ROW);
            self.expand(row, corrections, columns);
            inspect(corrections, columns);
            transpose(columns, out);
        }
    }

    fn expand(&self, first_row: u64, corrections: &[Block], columns: &mut [Block]) {
        let side = Side::Sender { offset: *self.offset, corrections };
        Backend::detect().run(Expand { forest: &self.forest, first_row, side, columns });
    }

    fn pads(&self, first_row: u64, blocks: Blocks) -> SenderPads {
        let hash_keys = self.context.hash_keys(first_row, blocks.len() / ROW);
        SenderPads { hash_keys, offset: self.offset.clone(), blocks }
    }
}

/// The padding row's corrections, the other rows', and the proof.
type Request<'a> = (&'a [Block], &'a [Block], &'a [Block; PROOF_BLOCKS]);

fn split_request(k: FieldBits, rows: usize, request: &[u8]) -> Result<Request<'_>, Error> {
    let (padding, rest) = parse(request, k.request_blocks(rows))?.split_at(k.trees());
    let (corrections, proof) = rest.split_last_chunk().expect("the length was checked");
    Ok((padding, corrections, proof))
}

/// Where each block of a record lies among a request's corrections. A record goes row by row, so
/// that it can be cut anywhere; a request goes tile by tile, and tree by tree within a tile.
fn positions(k: FieldBits, rows: usize) -> impl Iterator<Item = usize> {
    (0..rows).flat_map(move |row| {
        let first = row - row % TILE_ROWS;
        let width = TILE_ROWS.min(rows - first);
        (0..k.trees()).map(move |tree| first * k.trees() + tree * width + row - first)
    })
}
