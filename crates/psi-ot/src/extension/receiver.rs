//! The receiver of extended OTs.

use psi_block::{Block, Prg, gf128::inner_product, lanes::Backend, transpose};
use psi_group::Group;
use rand_core::CryptoRng;

use super::{
    COLUMNS, Context, FieldBits,
    check::{Check, PROOF_BLOCKS},
    ledger::{Ledger, ROW_LIMIT},
    pprf::{self, Forest},
    vole::{Expand, Side, TILE_ROWS, Tile},
};
use crate::{Blocks, Error, ROW, base, blocks::message, pads::ReceiverPads};

/// The side that chooses.
#[derive(Debug)]
pub struct Receiver {
    context: Context,
    pub(super) check_key: [u8; 32],
    pub(super) forest: Forest,
    /// The choices of the padding rows.
    padding: Prg,
    ledger: Ledger,
}

impl Receiver {
    /// Takes up an [`Offer`](super::Offer) with the same `session` and `k`, and gives the
    /// acceptance. Requests may follow it at once.
    pub fn new<G: Group>(
        session: &[u8],
        k: FieldBits,
        offer: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self, Vec<u8>), Error> {
        let session = Context::session(session, k);
        let (keys, mut acceptance) = base::send::<G>(&session, COLUMNS, offer, rng)?;
        let context = Context::new(&session, offer, &acceptance);
        let (forest, trees) = pprf::grow(&context, k, &keys);
        acceptance.extend_from_slice(bytemuck::cast_slice(&trees));
        let (check_key, padding) = (context.check_key(&trees), Prg::new(Block::random(rng)));
        Ok((Self { context, check_key, forest, padding, ledger: Ledger::default() }, acceptance))
    }

    /// Correlated OT, one row for each block of `choices`. Gives the request, and fills `out` with
    /// the sender's blocks, XORed with its offset where the choice is one.
    pub fn correlated(
        &self,
        first_row: u64,
        choices: &[Block],
        out: &mut [Block],
    ) -> Result<Vec<u8>, Error> {
        let (rows, k) = (choices.len(), self.forest.k);
        Error::misuse_unless(super::count_rows(out)? == rows, "give one block of choices a row")?;
        self.ledger.claim(first_row, rows)?;
        let mut tile = Tile::new(rows);

        Ok(message(k.request_blocks(rows), |request| {
            let (padding, request) = request.split_at_mut(k.trees());
            let (corrections, proof) = request.split_at_mut(request.len() - PROOF_BLOCKS);
            let mut choices_hash = self.padding.block(first_row);
            let columns = tile.columns(1);
            self.expand(ROW_LIMIT + first_row, &[choices_hash], padding, columns);
            let mut check = Check::new(&self.check_key, first_row, rows, padding, columns);

            let inputs = (first_row..).step_by(TILE_ROWS).zip(choices.chunks(TILE_ROWS));
            let corrections = corrections.chunks_mut(TILE_ROWS * k.trees());
            let outputs = corrections.zip(out.chunks_mut(TILE_ROWS * ROW));
            for ((row, choices), (corrections, out)) in inputs.zip(outputs) {
                let columns = tile.columns(choices.len());
                self.expand(row, choices, corrections, columns);
                choices_hash ^= inner_product(check.absorb(corrections, columns), choices);
                transpose(columns, out);
            }
            proof.copy_from_slice(&check.prove(choices_hash));
        }))
    }

    /// Random OT, one row for each block of `choices`. Gives the chosen pads and the request.
    pub fn random(
        &self,
        first_row: u64,
        choices: &[Block],
    ) -> Result<(ReceiverPads, Vec<u8>), Error> {
        let mut blocks = Blocks::zeroed(choices.len() * ROW);
        let request = self.correlated(first_row, choices, &mut blocks)?;
        let hash_keys = self.context.hash_keys(first_row, choices.len());
        Ok((ReceiverPads { hash_keys, choices: choices.to_vec().into(), blocks }, request))
    }

    fn expand(
        &self,
        row: u64,
        choices: &[Block],
        corrections: &mut [Block],
        columns: &mut [Block],
    ) {
        let side = Side::Receiver { choices, corrections };
        Backend::detect().run(Expand { forest: &self.forest, first_row: row, side, columns });
    }
}
