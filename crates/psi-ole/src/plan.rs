//! The public parameters of a run, from the two sizes. `docs/ole.md` derives them.

use std::fmt;

use serde::{Deserialize, Serialize};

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
/// The most server items in the average bin. It bounds a range's messages.
const MAX_LOAD: usize = 64;
/// The chance allowed for a server's bin to overflow. The client's table takes the last quarter.
const OVERFLOW: f64 = 0.75 / (1_u64 << 40) as f64;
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

/// The bins of one table, so that all items find a place but with probability 2^-42.
fn cuckoo_bins(items: usize) -> usize {
    (4 * items).div_ceil(9) + 128
}

/// How many quotients the numbers have, when divided by the size of a table.
fn quotients(table_bins: usize) -> u64 {
    u64::from(u32::MAX) / table_bins as u64 + 1
}

/// The least size that no bin exceeds, by the union bound over Poisson tails, which dominate the
/// real ones. It uses only exactly rounded operations, so all machines agree.
fn bin_size(items: usize, table_bins: usize) -> usize {
    let load = items as f64 / table_bins as f64;
    let mut weights = [1.0; 4 * MAX_LOAD];
    for count in 1..weights.len() {
        weights[count] = weights[count - 1] * load / count as f64;
    }
    let allowed = OVERFLOW * weights.iter().sum::<f64>() / (TABLES * table_bins) as f64;
    let mut tail = 0.0;
    let size = weights.iter().rposition(|weight| {
        tail += weight;
        tail > allowed
    });
    size.unwrap_or(0).min(items).max(1)
}

/// The largest prime of the fewest bits that is at least `values`. Just below a power of two,
/// sampling rarely has to draw again.
fn small_prime(values: u64) -> u64 {
    let is_prime = |&odd: &u64| (3..=odd.isqrt()).step_by(2).all(|factor| odd % factor != 0);
    let largest = |bits: u32| (values..1_u64 << bits).rev().step_by(2).find(is_prime);
    (values.ilog2() + 1..).find_map(largest).expect("primes do not end")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_factorials(count: usize) -> Vec<f64> {
        let mut sum = 0.0;
        let mut next = |n: usize| {
            sum += (n.max(1) as f64).ln();
            sum
        };
        (0..=count).map(&mut next).collect()
    }

    /// A smallest set of `k` items that cannot be placed hits `k - 1` bins, each at least twice.
    /// This sums the chances of all such sets: exactly for small `k`, and by Chernoff's bound above.
    fn cuckoo_failure(items: usize, bins: usize, factorial: &[f64]) -> f64 {
        let choose = |n: usize, k: usize| factorial[n] - factorial[k] - factorial[n - k];
        // The ways for `k` items to hit each of so many bins at least twice.
        const SMALL: usize = 24;
        let mut covers = [[0.0; SMALL]; SMALL];
        covers[0][0] = 1.0;
        for (k, hit) in (2..SMALL).flat_map(|k| (1..k).map(move |hit| (k, hit))) {
            covers[k][hit] =
                hit as f64 * (covers[k - 1][hit] + (k - 1) as f64 * covers[k - 2][hit - 1]);
        }
        let points = [2.15_f64, 2.3, 2.7, 3.3].map(|z| ((z.exp() - 1.0 - z).ln(), z.ln()));
        let term = |k: usize| {
            let bound = |(twice, z): (f64, f64)| (k - 1) as f64 * twice - 3.0 * k as f64 * z;
            let coverings = 3.0 * factorial[k] + points.map(bound).into_iter().fold(0.0, f64::min);
            let sets = choose(items, k) + choose(3 * bins, k - 1);
            (sets + coverings - 3.0 * k as f64 * (bins as f64).ln()).exp()
        };
        let exact = |k: usize| {
            let table = |hit: usize| (choose(bins, hit) - k as f64 * (bins as f64).ln()).exp();
            let chances: Vec<_> = (0..k).map(|hit| table(hit) * covers[k][hit]).collect();
            let splits = (0..k).flat_map(|a| (0..k - a).map(move |b| [a, b, k - 1 - a - b]));
            let chance = |split: [usize; 3]| split.iter().map(|&hit| chances[hit]).product::<f64>();
            choose(items, k).exp() * splits.map(chance).sum::<f64>()
        };
        (4..=items).map(|k| if k < SMALL { exact(k) } else { term(k) }).sum()
    }

    #[test]
    fn the_clients_items_fit_but_with_probability_2_to_the_minus_42() {
        let factorial = log_factorials(3 * cuckoo_bins(1 << 20));
        for items in (0..3000).step_by(7).chain((12..=20).map(|bits| 1 << bits)) {
            let failure = cuckoo_failure(items, cuckoo_bins(items), &factorial);
            assert!(failure.log2() < -42.0, "{items} items: 2^{}", failure.log2());
        }
        // A fixed ratio is not enough for short lists.
        assert!(cuckoo_failure(100, 45, &factorial).log2() > -40.0);
    }

    fn plans() -> impl Iterator<Item = Plan> {
        let sizes = [0, 1, 2, 100, 1 << 10, 10_000, 1 << 16, 1 << 20, 1 << 24, MAX_ITEMS];
        let pairs = sizes.into_iter().flat_map(move |client| sizes.map(|server| (client, server)));
        pairs.flat_map(|(client, server)| {
            let methods = Method::TWO_PARTY.iter().chain(&[Method::Dealer]);
            methods.flat_map(move |&method| {
                [Domain::U32, Domain::Bytes]
                    .map(|domain| Plan::new(domain, client, server, method).unwrap())
            })
        })
    }

    #[test]
    fn the_binomial_tail_of_a_bin_is_within_bounds() {
        for plan in plans() {
            let (items, chance) = (plan.server_items(), 1.0 / plan.table_bins as f64);
            let (mut term, mut tail) = ((items as f64 * (-chance).ln_1p()).exp(), 0.0);
            for count in 1..=items.min(1000) {
                term *= (items - count + 1) as f64 / count as f64 * chance / (1.0 - chance);
                tail += if count > plan.bin_size { term } else { 0.0 };
            }
            assert!(tail * plan.bins() as f64 <= OVERFLOW, "{plan:?}");
        }
    }

    #[test]
    fn fields_are_large_enough_and_messages_bounded() {
        for plan in plans() {
            let (values, dummies) = (plan.item_values(), plan.modulus - 1 - plan.item_values());
            match plan.domain() {
                Domain::U32 => {
                    assert!(values * plan.table_bins as u64 >= 1 << 32 && 2 * dummies >= values);
                }
                Domain::Bytes => {
                    assert!(values / plan.bin_size as u64 > 1 << 54 && dummies > 1 << 55);
                }
            }
            let Traffic { offline, online } = plan.traffic();
            assert!(offline.max(online) / (plan.ranges() as u64) < 10 << 20, "{plan:?}");
            assert!(plan.method() != Method::Ot || transfer::request_bytes(&plan) <= 1 << 20);
        }
        let too_many = Plan::new(Domain::U32, 1, MAX_ITEMS + 1, Method::Ot);
        assert_eq!(too_many, Err(Error::TooManyItems(MAX_ITEMS + 1)));
    }

    #[test]
    fn traffic_is_within_the_papers() {
        let traffic = |method| Plan::new(Domain::U32, 1 << 20, 1 << 20, method).unwrap().traffic();
        assert!(traffic(Method::Dealer).online * 8 <= 516 << 20);
        assert!(traffic(Method::Dealer).offline <= 62 << 20);
        assert!(traffic(Method::Ot).offline * 7 <= 23_896 << 20);
        #[cfg(feature = "lattice")]
        assert!(traffic(Method::Lattice).offline <= 482 << 20);
    }
}
