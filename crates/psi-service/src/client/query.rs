//! From the caller's items to distinct canonical ones, and from their matches back.

use std::{hash::BuildHasher, ops::Range, sync::Arc};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use psi_oprf::Output;
use psi_records::{Items, KeyShape, Region, Unusable, unpack_fields};
use psi_store::Hit;

use super::Stats;
use crate::{Error, about::Spelling, labels};

/// The result of a query.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Intersection {
    /// The items that the set holds, in the caller's order. A repeated item matches each time.
    pub matches: Vec<Match>,
    /// The positions of values that are empty or not of the set's kind. They were not asked for.
    pub unusable: Vec<(usize, Unusable)>,
    /// The positions of items that did not match but could be in a partition that was left out.
    pub unchecked: Vec<usize>,
    /// How many changes of the set the lookup servers had yet to get. A snapshot lacks none.
    pub epochs_behind: u64,
    /// What the run cost.
    pub stats: Stats,
}

/// An item that the set holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    /// Its position among the caller's items.
    pub index: usize,
    /// One for each of the set's label names. They come from the server: escape them for display.
    pub labels: Vec<Vec<u8>>,
}

/// The result of a count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Count {
    /// How many distinct items the set holds.
    pub matches: u64,
    /// What the run cost.
    pub stats: Stats,
}

impl Intersection {
    /// The positions of the matching items.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.matches.iter().map(|found| found.index)
    }
}

/// Distinct canonical items. Clones share them.
#[derive(Clone, Debug)]
pub(crate) struct Query(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    distinct: Items,
    /// For each usable value: its position among the caller's, and its item among the distinct.
    origins: Vec<(usize, usize)>,
    unusable: Vec<(usize, Unusable)>,
}

impl Query {
    pub(crate) fn from_raw(
        raw: &Items,
        shape: &KeyShape,
        region: Option<Region>,
        skip_unusable: bool,
    ) -> Result<Self, Error> {
        let mut spelling = Spelling::new(shape, region);
        let (mut items, mut positions, mut unusable) = (Items::default(), Vec::new(), Vec::new());
        for (index, value) in raw.iter().enumerate() {
            match spelling.push(value, &mut items) {
                Ok(()) => positions.push(index),
                Err(cause) if cause.is_fatal() && !skip_unusable => {
                    return Err(Error::Unusable { position: index as u64 + 1, cause });
                }
                Err(cause) => unusable.push((index, cause)),
            }
        }
        // That nothing matches would be no answer to a list of the wrong kind.
        match unusable.iter().find(|(_, cause)| *cause != Unusable::Empty) {
            Some(&(index, cause)) if items.is_empty() && !skip_unusable => {
                Err(Error::Unusable { position: index as u64 + 1, cause })
            }
            _ => Ok(Self::new(&items, positions, unusable)),
        }
    }

    pub(crate) fn from_canonical(items: &Items) -> Self {
        Self::new(items, 0..items.len(), Vec::new())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.distinct.len()
    }

    pub(crate) fn slices(&self, range: Range<usize>) -> Vec<&[u8]> {
        range.map(|index| self.item(index)).collect()
    }

    pub(crate) fn item(&self, index: usize) -> &[u8] {
        self.0.distinct.get(index)
    }

    /// Keeps the hits whose labels open, which in a labelled set all true matches' do.
    pub(crate) fn resolve(
        &self,
        hits: Vec<Hit>,
        outputs: &[Output],
        labels: usize,
    ) -> Intersection {
        let open = |Hit { index, values }| {
            if labels == 0 {
                return Some((index, Vec::new()));
            }
            let packed =
                values.into_iter().find_map(|value| labels::open(&outputs[index], value))?;
            Some((index, unpack_fields(&packed, labels)?.into_iter().map(Vec::from).collect()))
        };
        self.spread(hits.into_iter().filter_map(open))
    }

    /// The result in which these distinct items match, with these labels.
    pub(crate) fn spread(
        &self,
        found: impl Iterator<Item = (usize, Vec<Vec<u8>>)>,
    ) -> Intersection {
        let (mut places, mut all_labels) = (vec![usize::MAX; self.len()], Vec::new());
        for (item, labels) in found {
            places[item] = all_labels.len();
            all_labels.push(labels);
        }
        let matches = self.0.origins.iter().filter_map(|&(index, item)| {
            Some(Match { index, labels: all_labels.get(places[item])?.clone() })
        });
        let unusable = self.0.unusable.clone();
        Intersection { matches: matches.collect(), unusable, ..Intersection::default() }
    }

    /// The positions of the items that have this property and are not among a result's matches.
    pub(crate) fn unmatched(
        &self,
        result: &Intersection,
        has: impl Fn(&[u8]) -> bool,
    ) -> Vec<usize> {
        let matched =
            |index| result.matches.binary_search_by_key(index, |found| found.index).is_ok();
        let origins = self.0.origins.iter();
        let chosen =
            origins.filter(|(index, item)| has(self.0.distinct.get(*item)) && !matched(index));
        chosen.map(|(index, _)| *index).collect()
    }

    /// The distinct items behind a result's matches.
    pub(crate) fn matching(&self, result: &Intersection) -> Vec<&[u8]> {
        let origins = &self.0.origins;
        let item = |index| origins[origins.partition_point(|origin| origin.0 < index)].1;
        let mut items: Vec<_> =
            result.indices().map(|index| self.0.distinct.get(item(index))).collect();
        // Sorted, so that they say nothing of the caller's order.
        items.sort_unstable();
        items.dedup();
        items
    }

    fn new(
        items: &Items,
        positions: impl IntoIterator<Item = usize>,
        unusable: Vec<(usize, Unusable)>,
    ) -> Self {
        // The table holds only positions: long lists fit in a third of the memory.
        let (hasher, mut seen) = (RandomState::default(), HashTable::with_capacity(items.len()));
        let mut distinct = Items::default();
        let origins = positions.into_iter().zip(items.iter()).map(|(position, item)| {
            let rehash = |&index: &usize| hasher.hash_one(distinct.get(index));
            let entry =
                seen.entry(hasher.hash_one(item), |&index| distinct.get(index) == item, rehash);
            let index = *entry.or_insert(distinct.len()).get();
            if index == distinct.len() {
                distinct.push(item);
            }
            (position, index)
        });
        let origins = origins.collect();
        Self(Arc::new(Inner { distinct, origins, unusable }))
    }
}

#[cfg(all(test, feature = "server"))]
mod tests {
    use super::*;

    #[test]
    fn every_label_under_a_fingerprint_is_tried_and_a_strangers_is_no_match() {
        let outputs = [1, 2, 3].map(|byte| Output::from_hash([byte; 32]));
        let sealed = |owner: usize, label: &[u8]| {
            let mut sealed = Vec::new();
            labels::seal(&outputs[owner], label, 4, &mut sealed);
            sealed
        };
        let values = vec![sealed(2, b"not"), sealed(0, b"mine")];
        let hits = [0, 1].map(|index| Hit { index, values: values.clone() });
        let query = Query::from_canonical(&Items::from_iter(["a", "b"]));
        let expected = Match { index: 0, labels: vec![b"mine".to_vec()] };
        assert_eq!(query.resolve(hits.into(), &outputs, 1).matches, [expected]);
    }
}
