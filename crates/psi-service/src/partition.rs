//! Partitions (Kales et al., appendix A): a client may fetch only some, and so reveals which.
//!
//! An item's key in the store is its partition's 16-bit number and then its digest, so a partition
//! is a range of shards. The number is the country calling code, or a hash of the column's value;
//! two values with the same hash merely share a partition.

use std::collections::BTreeSet;

use psi_oprf::Output;
use psi_store::Hit;
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const BITS: u8 = 16;

/// A client cannot know an item's value in a column, so it looks in every partition. Their number
/// is limited to 2 to the this, and the filters have so many more bits.
pub(crate) const COLUMN_BITS: u8 = 8;

/// How a set is split.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Partitioning {
    /// Phone numbers by country calling code. A partition's name is the code, such as `49`.
    Country,
    /// By the value in the column of this name, which rows give as one more label, the last.
    Column(String),
}

/// The partitions that a client fetches.
#[derive(Clone, Debug, Default)]
pub enum Partitions {
    /// All of them, which reveals nothing.
    #[default]
    All,
    /// Those of these names. The server learns the choice.
    Named(Vec<String>),
    /// Those that its phone numbers are in. The server learns their countries.
    Needed,
}

/// The keys under which a query's items could be.
#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) keys: Vec<u128>,
    /// For each key, its item; empty if there is one key an item.
    owners: Vec<usize>,
}

impl Partitioning {
    /// The number of the partition of this name.
    pub(crate) fn number(&self, name: &[u8]) -> Option<u16> {
        let name = String::from_utf8_lossy(name).trim().to_lowercase();
        match self {
            Self::Country => name.parse().ok(),
            Self::Column(_) => {
                let hash = blake3::derive_key("psi partition v1", name.as_bytes());
                Some(u16::from_be_bytes([hash[0], hash[1]]))
            }
        }
    }

    /// Those of these partitions that an item could be in.
    pub(crate) fn candidates<'a>(
        &self,
        item: &[u8],
        among: &'a BTreeSet<u16>,
    ) -> impl Iterator<Item = u16> + use<'a> {
        let range = match self {
            Self::Country => calling_code(item)..=calling_code(item),
            Self::Column(_) => 0..=u16::MAX,
        };
        among.range(range).copied()
    }
}

impl Partitions {
    /// The choice among the partitions that are present; `None` for all.
    pub(crate) fn choose(
        &self,
        by: Option<&Partitioning>,
        present: &BTreeSet<u16>,
        items: &[&[u8]],
    ) -> Result<Option<BTreeSet<u16>>, Error> {
        match (self, by) {
            (Self::All, _) => Ok(None),
            (_, None) => Err(Error::Unsupported("the set has no partitions; fetch all of it")),
            (Self::Needed, Some(Partitioning::Column(_))) => Err(Error::Unsupported(
                "the set is not split by country; name the partitions to fetch",
            )),
            (Self::Needed, Some(by)) => {
                Ok(Some(items.iter().flat_map(|item| by.candidates(item, present)).collect()))
            }
            (Self::Named(names), Some(by)) => {
                let find = |name: &String| {
                    let number =
                        by.number(name.as_bytes()).filter(|number| present.contains(number));
                    number.ok_or_else(|| Error::NoPartition(name.clone()))
                };
                names.iter().map(find).collect::<Result<_, _>>().map(Some)
            }
        }
    }
}

impl Probe {
    pub(crate) fn new(
        by: Option<&Partitioning>,
        among: &BTreeSet<u16>,
        items: &[&[u8]],
        outputs: &[Output],
    ) -> Self {
        let Some(by) = by else {
            return Self { keys: outputs.iter().map(Output::digest).collect(), owners: Vec::new() };
        };
        let (mut keys, mut owners) = (Vec::new(), Vec::new());
        for (owner, (item, output)) in items.iter().zip(outputs).enumerate() {
            // An item with no partition to look in still takes a place, so that the number of
            // keys that a lookup server sees says nothing of the items' countries.
            let nowhere = (*by == Partitioning::Country).then_some(0);
            let mut partitions = by.candidates(item, among);
            for partition in partitions.next().or(nowhere).into_iter().chain(partitions) {
                keys.push(key(partition, output.digest()));
                owners.push(owner);
            }
        }
        Self { keys, owners }
    }

    /// From hits on keys to hits on items.
    pub(crate) fn items(&self, mut hits: Vec<Hit>) -> Vec<Hit> {
        if !self.owners.is_empty() {
            hits.iter_mut().for_each(|hit| hit.index = self.owners[hit.index]);
        }
        hits
    }
}

pub(crate) fn key(partition: u16, digest: u128) -> u128 {
    u128::from(partition) << (128 - BITS) | digest >> BITS
}

/// The country code of a number in E.164 form. No code begins with another (ITU-T E.164).
pub(crate) fn calling_code(number: &[u8]) -> u16 {
    let mut code = 0;
    for digit in number.iter().filter(|byte| byte.is_ascii_digit()).take(3) {
        code = 10 * code + u16::from(digit - b'0');
        if matches!(code, 1 | 7 | 20 | 27 | 30..=34 | 36 | 39..=41 | 43..=49 | 51..=58 | 60..=66)
            || matches!(code, 81 | 82 | 84 | 86 | 90..=95 | 98)
        {
            break;
        }
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calling_codes_have_one_to_three_digits() {
        let numbers =
            ["+14155550123", "+79123456789", "+4915112345678", "+420601123456", "+8801812345678"];
        assert_eq!(numbers.map(|number| calling_code(number.as_bytes())), [1, 7, 49, 420, 880]);
    }
}
