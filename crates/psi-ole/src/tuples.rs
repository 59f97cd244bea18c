//! The two halves of a run's tuples, `product = mask · factor + offset`.
//!
//! In the paper's letters the mask is `sA`, the product `rA`, the factor `1 / rB` and the offset
//! `sB / rB`. Only the products are stored; the rest is expanded from seeds as it is used.

use std::sync::atomic::{AtomicBool, Ordering};

use psi_block::{Block, Prg};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{
    Error, Plan,
    field::{Field, Word},
    packing::Packer,
    random::Rows,
    secret::Secret,
    simd::update,
};

pub(crate) const TAG_BYTES: usize = Block::BYTES;
pub(crate) const SEED_BYTES: usize = Block::BYTES;

/// The server's half of all tuples of a run: a seed.
#[derive(Debug)]
pub struct ServerTuples {
    plan: Plan,
    seed: Zeroizing<Block>,
}

/// The client's half of the tuples of one range: a tag, the seed of the masks, and the products.
#[derive(Debug)]
pub struct ClientTuples {
    pub(crate) plan: Plan,
    pub(crate) range: usize,
    bytes: Secret<u8>,
}

/// Hands out the server's half of each range once.
#[derive(Debug)]
pub(crate) struct Ledger {
    pub(crate) plan: Plan,
    keys: Prg,
    spent: Vec<AtomicBool>,
}

/// The server's half of one range.
pub(crate) struct ServerRange {
    /// Known to the client only if its half was made from this one.
    pub(crate) tag: Block,
    rows: Rows,
}

impl ServerTuples {
    pub(crate) fn random(plan: Plan, rng: &mut dyn CryptoRng) -> Self {
        Self { plan, seed: Block::random(rng).into() }
    }

    /// The secret seed, to send or to store. Whoever does so must see that it is used once.
    pub fn into_bytes(self) -> Zeroizing<Vec<u8>> {
        self.seed.as_bytes().to_vec().into()
    }

    /// Reads [`Self::into_bytes`].
    pub fn from_bytes(plan: Plan, bytes: &[u8]) -> Result<Self, Error> {
        Error::expect_length(bytes, SEED_BYTES)?;
        Ok(Self { plan, seed: Zeroizing::new(bytemuck::pod_read_unaligned(bytes)) })
    }

    pub(crate) fn ledger(&self) -> Ledger {
        let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("psi-ole v1 server tuples"));
        hasher.update(self.seed.as_bytes()).update(bytemuck::bytes_of(&self.plan.fingerprint()));
        let hash = Zeroizing::new(hasher.finalize());
        let key = bytemuck::pod_read_unaligned(&hash.as_bytes()[..Block::BYTES]);
        let spent = (0..self.plan.ranges()).map(|_| AtomicBool::new(false)).collect();
        Ledger { plan: self.plan, keys: Prg::new(key), spent }
    }
}

impl ClientTuples {
    /// Gives the secret bytes to `store`: [`Plan::tuple_bytes`] of them. Whoever stores them must
    /// see that they are used once.
    pub fn store<T>(self, store: impl FnOnce(&[u8]) -> T) -> T {
        store(&self.bytes)
    }

    /// Takes back what [`Self::store`] gave.
    pub fn from_bytes(plan: Plan, range: usize, bytes: Vec<u8>) -> Result<Self, Error> {
        let bytes = Secret(bytes);
        Error::expect_length(&bytes, plan.tuple_bytes())?;
        if range >= plan.ranges() {
            return Err(Error::RangeUnavailable(range));
        }
        Ok(Self { plan, range, bytes })
    }

    /// The start of the bytes, with room for the rows of products.
    pub(crate) fn header(plan: &Plan, tag: &[u8], mask_seed: Block) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(plan.tuple_bytes());
        bytes.extend_from_slice(tag);
        bytes.extend_from_slice(mask_seed.as_bytes());
        bytes
    }

    pub(crate) fn tag(&self) -> Block {
        bytemuck::pod_read_unaligned(&self.bytes[..TAG_BYTES])
    }

    pub(crate) fn mask_seed(&self) -> Block {
        bytemuck::pod_read_unaligned(&self.bytes[TAG_BYTES..][..SEED_BYTES])
    }

    pub(crate) fn products(&self) -> &[u8] {
        &self.bytes[TAG_BYTES + SEED_BYTES..]
    }
}

impl Ledger {
    pub(crate) fn spend(&self, range: usize) -> Result<ServerRange, Error> {
        if self.spent.get(range).is_none_or(|spent| spent.swap(true, Ordering::SeqCst)) {
            return Err(Error::RangeUnavailable(range));
        }
        let [tag, seed] = [0, 1].map(|part| self.keys.block(2 * range as u64 + part));
        Ok(ServerRange { tag, rows: Rows::new(seed) })
    }
}

impl ServerRange {
    /// The factors of one place in each bin. None is zero.
    pub(crate) fn factors<W: Word>(&self, field: Field<W>, place: usize, row: &mut [W]) {
        self.rows.uniform(2 * place, W::ONE, field.modulus, row);
    }

    pub(crate) fn offsets<W: Word>(&self, field: Field<W>, place: usize, row: &mut [W]) {
        self.rows.uniform(2 * place + 1, W::ZERO, field.modulus, row);
    }

    /// Appends `points · factors + offsets` for each place. `points` writes a place's row.
    pub(crate) fn evaluate<W: Word>(
        &self,
        plan: &Plan,
        field: Field<W>,
        mut points: impl FnMut(usize, &mut [W]),
        message: &mut Vec<u8>,
    ) {
        let [mut row, mut factors, mut offsets] = [(); 3].map(|()| Secret::zeroed(plan.width()));
        let mut packer = Packer::new(field, plan.width());
        for place in 0..plan.bin_size() {
            points(place, &mut row);
            self.factors(field, place, &mut factors);
            self.offsets(field, place, &mut offsets);
            field.mul_row(&mut row, &factors);
            update(&mut row, &offsets, move |product, offset| field.add(product, offset));
            packer.append(&row, message);
        }
    }
}

/// The client's mask for each bin of a range.
pub(crate) fn masks<W: Word>(plan: &Plan, field: Field<W>, seed: Block) -> Secret<W> {
    let mut masks = Secret::zeroed(plan.width());
    Rows::new(seed).uniform(0, W::ZERO, field.modulus, &mut masks);
    masks
}
