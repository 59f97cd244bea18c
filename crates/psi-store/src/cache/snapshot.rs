//! Lookups in a published epoch, in place.
//!
//! Which pages a lookup reads depends on the keys, so a process that watches this one's memory
//! or disk accesses can learn parts of them.

use std::sync::Arc;

use psi_filter::{Filter, Source};
use rayon::prelude::*;

use crate::{
    Error, Manifest, Shape,
    manifest::{DeltaSections, FILTER, Shard, VALUES},
    piece::Piece,
};

/// Below this many keys, waking other threads costs more than it saves.
const PARALLEL_KEYS: usize = 256;

/// One epoch's published pieces, mapped. Later changes to the cache do not disturb it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    shape: Shape,
    /// Those that were fetched, each with its place among all.
    shards: Vec<(usize, Shard, Arc<Piece>)>,
    deltas: Vec<Arc<Piece>>,
}

/// A key that the set holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    /// The key's position in the lookup.
    pub index: usize,
    /// The key's value if the set has values, and rarely those of similar keys.
    pub values: Vec<Vec<u8>>,
}

impl Snapshot {
    pub(crate) fn new(
        manifest: &Manifest,
        shards: Vec<Option<Arc<Piece>>>,
        deltas: Vec<Arc<Piece>>,
    ) -> Self {
        let shards = manifest.base.shards.iter().zip(shards).enumerate();
        let shards =
            shards.filter_map(|(place, (shard, piece))| Some((place, *shard, piece?))).collect();
        Self { shape: manifest.shape, shards, deltas }
    }

    /// Finds the keys that the set holds, in their order. Only damage on disk makes it fail.
    pub fn lookup(&self, keys: &[u128]) -> Result<Vec<Hit>, Error> {
        let mut order: Vec<(u128, usize)> = keys.iter().copied().zip(0..).collect();
        order.par_sort_unstable_by_key(|(key, _)| *key);
        let sorted: Vec<u128> = order.iter().map(|(key, _)| *key).collect();

        let in_shard = |shard: usize| {
            let range = self.shards[shard].1.span.within(&sorted);
            let mut hits = self.lookup_in(shard, &sorted[range.clone()])?;
            hits.iter_mut().for_each(|hit| hit.index = order[range.start + hit.index].1);
            Ok(hits)
        };
        let shards = 0..self.shards.len();
        let hits: Result<Vec<_>, Error> = if keys.len() < PARALLEL_KEYS || shards.len() == 1 {
            shards.map(in_shard).collect()
        } else {
            shards.into_par_iter().map(in_shard).collect()
        };
        let mut hits: Vec<Hit> = hits?.into_iter().flatten().collect();
        hits.par_sort_unstable_by_key(|hit| hit.index);
        Ok(hits)
    }

    pub(crate) fn all_values(&self) -> Result<Vec<u8>, Error> {
        let (format, mut values) = (self.shape.published_rows(), Vec::new());
        for (place, _, base) in &self.shards {
            let deltas = self.deltas.iter().map(Arc::as_ref);
            let difference = DeltaSections::of(*place).read(format, deltas)?;
            let rows = difference.apply(format.read(&base.section(VALUES))?);
            rows.rows().for_each(|(_, value)| values.extend(value));
        }
        Ok(values)
    }

    fn lookup_in(&self, shard: usize, keys: &[u128]) -> Result<Vec<Hit>, Error> {
        let (place, Shard { span, filter, .. }, piece) = &self.shards[shard];
        let Some(filter) = filter.filter(|_| !keys.is_empty()) else { return Ok(Vec::new()) };
        let sections =
            self.deltas.iter().map(|delta| delta.section(DeltaSections::of(*place).filter));
        let sections: Vec<_> = sections.filter(|section| !section.is_empty()).collect();
        let deltas: Vec<_> = sections.iter().collect();

        let mut found = vec![false; keys.len()];
        let result =
            filter.contains(&piece.section(FILTER), &deltas, &span.strip(keys), &mut found);
        result.map_err(|_| {
            let damaged = sections.iter().find_map(|section| section.bytes().err());
            damaged.unwrap_or_else(|| piece.damaged())
        })?;
        let hits = (0..keys.len()).filter(|&index| found[index]);
        hits.map(|index| Ok(Hit { index, values: self.values(shard, keys[index])? })).collect()
    }

    fn values(&self, shard: usize, key: u128) -> Result<Vec<Vec<u8>>, Error> {
        if self.shape.value_len == 0 {
            return Ok(Vec::new());
        }
        let (place, Shard { span, .. }, base) = &self.shards[shard];
        let sections = DeltaSections::of(*place);
        let find = |piece: &Piece, section| -> Result<Vec<Vec<u8>>, Error> {
            let section = piece.section(section);
            let values = self.shape.published_rows().find(&section, *span, key)?;
            Ok(values.into_iter().map(<[u8]>::to_vec).collect())
        };
        let mut values = find(base, VALUES)?;
        for delta in &self.deltas {
            let mut removed = find(delta, sections.removed)?;
            removed.sort_unstable();
            values.retain(|value| removed.binary_search(value).is_err());
            values.extend(find(delta, sections.added)?);
        }
        Ok(values)
    }
}
