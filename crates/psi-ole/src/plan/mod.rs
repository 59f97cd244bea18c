//! The public parameters of a run, from the two sizes. `docs/ole.md` derives them.

mod bins;

use std::fmt;

use serde::{Deserialize, Serialize};

use self::bins::{MAX_LOAD, bin_size, cuckoo_bins};
#[cfg(feature = "lattice")]
use crate::source::lattice;
use crate::{
    Domain, Error,
    source::transfer,
    tuples::{SEED_BYTES, TAG_BYTES},
};

/// The longest list on either side.
pub const MAX_ITEMS: usize = 1 << 26;

/// The hash functions. Each has a table of bins to itself.
pub(crate) const TABLES: usize = 3;
/// The fewest bins in a range: one row of oblivious transfers.
const MIN_WIDTH: usize = psi_ot::ROW;
/// The most bins in a range: the slots of one ciphertext.
pub(crate) const MAX_WIDTH: usize = 8192;
/// The largest prime of 64 bits.
const WIDE_PRIME: u64 = u64::MAX - 58;
/// The link that methods are compared on, in bytes a nanosecond: 1 Gbit/s.
const LINK_SPEED: f64 = 0.125;

/// Where tuples come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    /// A third party.
    Dealer,
    /// Oblivious transfer.
    Ot,
    /// BFV encryption.
    #[cfg(feature = "lattice")]
    Lattice,
}

/// The bins, their size and the field of a run. It fails with probability below 2^-40.
///
/// It travels as the arguments of [`Plan::new`], and is derived again on arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Arguments", try_from = "Arguments")]
pub struct Plan {
    arguments: Arguments,
    table_bins: usize,
    bin_size: usize,
    width: usize,
    modulus: u64,
}

/// The bytes of a run's messages, in both directions together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traffic {
    /// For the tuples, leaving out a handshake of at most 230 kB.
    pub offline: u64,
    /// For the comparison.
    pub online: u64,
}

type Arguments = (Domain, usize, usize, Method);

impl Method {
    /// The methods of this build that need no third party.
    pub const TWO_PARTY: &[Self] = &[
        Self::Ot,
        #[cfg(feature = "lattice")]
        Self::Lattice,
    ];
}

impl Plan {
    /// The plan for lists of at most these sizes.
    pub fn new(
        domain: Domain,
        client_items: usize,
        server_items: usize,
        method: Method,
    ) -> Result<Self, Error> {
        if client_items.max(server_items) > MAX_ITEMS {
            return Err(Error::TooManyItems(client_items.max(server_items)));
        }
        let table_bins = cuckoo_bins(client_items).max(server_items.div_ceil(MAX_LOAD));
        let bin_size = bin_size(server_items, table_bins);
        // The field holds the quotients, half as many dummies for the server, and the client's.
        let values = (domain == Domain::U32).then(|| quotients(table_bins) * 3 / 2 + 2);
        let modulus = match method {
            #[cfg(feature = "lattice")]
            Method::Lattice => lattice::plaintext_modulus(values),
            _ => values.map_or(WIDE_PRIME, small_prime),
        };
        let widest = match method {
            Method::Dealer => (1 << 17) / bin_size,
            Method::Ot => transfer::widest(modulus.ilog2() as usize + 1, bin_size),
            #[cfg(feature = "lattice")]
            Method::Lattice => (1 << 18) / bin_size,
        };
        // Eight ranges keep the cores busy and the padding of the last one small.
        let width = 1 << widest.min(TABLES * table_bins / 8).clamp(MIN_WIDTH, MAX_WIDTH).ilog2();
        let arguments = (domain, client_items, server_items, method);
        Ok(Self { arguments, table_bins, bin_size, width, modulus })
    }

    /// Roughly the nanoseconds that a run takes on one core and a link of 1 Gbit/s. It serves to
    /// choose between methods.
    pub fn cost(&self) -> u64 {
        let arithmetic = match self.method() {
            Method::Dealer => 0,
            Method::Ot => transfer::nanoseconds(self),
            #[cfg(feature = "lattice")]
            Method::Lattice => lattice::Shape::of(self).nanoseconds(),
        };
        let Traffic { offline, online } = self.traffic();
        arithmetic + ((offline + online) as f64 / LINK_SPEED) as u64
    }

    /// What a run sends.
    pub fn traffic(&self) -> Traffic {
        let offline = match self.method() {
            Method::Dealer => self.tuple_bytes(),
            Method::Ot => transfer::request_bytes(self) + transfer::reply_bytes(self),
            #[cfg(feature = "lattice")]
            Method::Lattice => {
                let shape = lattice::Shape::of(self);
                shape.request_bytes() + shape.reply_bytes()
            }
        };
        let online = TAG_BYTES + self.row_bytes() + self.answer_bytes();
        let [offline, online] = [offline, online].map(|bytes| bytes as u64 * self.ranges() as u64);
        Traffic { offline, online }
    }

    /// What the items are.
    pub fn domain(&self) -> Domain {
        self.arguments.0
    }

    /// The most items that the client may have.
    pub fn client_items(&self) -> usize {
        self.arguments.1
    }

    /// The most items that the server may have.
    pub fn server_items(&self) -> usize {
        self.arguments.2
    }

    /// Where the tuples come from.
    pub fn method(&self) -> Method {
        self.arguments.3
    }

    /// The number of bins. A client that fills them all tests this many items.
    pub fn bins(&self) -> usize {
        TABLES * self.table_bins
    }

    /// The places in each of the server's bins.
    pub fn bin_size(&self) -> usize {
        self.bin_size
    }

    /// The field's prime.
    pub fn modulus(&self) -> u64 {
        self.modulus
    }

    /// The bits of a field element on the wire.
    pub fn field_bits(&self) -> u32 {
        self.modulus.ilog2() + 1
    }

    /// The number of ranges that the bins are cut into.
    pub fn ranges(&self) -> usize {
        self.bins().div_ceil(self.width)
    }

    /// The bytes of the client's tuples for one range.
    pub fn tuple_bytes(&self) -> usize {
        TAG_BYTES + SEED_BYTES + self.answer_bytes()
    }

    pub(crate) fn table_bins(&self) -> usize {
        self.table_bins
    }

    /// The field elements below this stand for items, and the others are dummies.
    #[inline]
    pub(crate) fn item_values(&self) -> u64 {
        match self.domain() {
            Domain::U32 => quotients(self.table_bins),
            Domain::Bytes => self.modulus - self.modulus / 64,
        }
    }

    /// The bins in a range, a power of two. A *row* has one field element for each.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.width / 8 * self.field_bits() as usize
    }

    /// A row for each place in a bin.
    pub(crate) fn answer_bytes(&self) -> usize {
        self.bin_size * self.row_bytes()
    }

    /// Everything that decides what tuples look like.
    pub(crate) fn fingerprint(&self) -> [u64; 4] {
        [self.table_bins as u64, self.bin_size as u64, self.width as u64, self.modulus]
    }
}

impl From<Plan> for Arguments {
    fn from(plan: Plan) -> Self {
        plan.arguments
    }
}

impl TryFrom<Arguments> for Plan {
    type Error = Error;

    fn try_from((domain, client_items, server_items, method): Arguments) -> Result<Self, Error> {
        Self::new(domain, client_items, server_items, method)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dealer => "the dealer",
            Self::Ot => "oblivious transfer",
            #[cfg(feature = "lattice")]
            Self::Lattice => "lattices",
        })
    }
}

/// How many quotients the numbers have, when divided by the size of a table.
fn quotients(table_bins: usize) -> u64 {
    u64::from(u32::MAX) / table_bins as u64 + 1
}

/// The largest prime of the fewest bits that is at least `values`. Just below a power of two,
/// sampling rarely has to draw again.
fn small_prime(values: u64) -> u64 {
    let is_prime = |&odd: &u64| (3..=odd.isqrt()).step_by(2).all(|factor| odd % factor != 0);
    let largest = |bits: u32| (values..1_u64 << bits).rev().step_by(2).find(is_prime);
    (values.ilog2() + 1..).find_map(largest).expect("primes do not end")
}

#[cfg(test)]
mod tests;
