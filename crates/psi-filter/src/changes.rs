//! Deltas for the filters that are multisets of keys.

use crate::{
    Error, Source,
    rice::{Code, List},
    space::Space,
};

/// Digests looked up at a time: their keys and counts stay in the cache.
const BATCH: usize = 4096;

/// Encodes the keys of added and removed digests as one signed list.
pub(crate) fn encode(space: Space, added: &[u128], removed: &[u128]) -> Result<Vec<u8>, Error> {
    if !(added.is_sorted() && removed.is_sorted()) {
        return Err(Error::Unsorted);
    }
    code(space).encode(signed(space.keys(added), space.keys(removed)).into_iter())
}

/// The entries of a signed list, in order.
pub(crate) fn signed(
    added: impl Iterator<Item = u128>,
    removed: impl Iterator<Item = u128>,
) -> Vec<u128> {
    let added = added.map(|key| key << 1);
    let mut entries: Vec<u128> = added.chain(removed.map(|key| key << 1 | 1)).collect();
    // The stable sort merges runs that are already in order.
    entries.sort();
    entries
}

pub(crate) fn validate(space: Space, delta: &[u8]) -> Result<(), Error> {
    List::open(code(space), delta, 0)?.validate()
}

/// A multiset of keys.
pub(crate) trait Tally {
    /// Adds to each count how often the set holds its key, less how often it removes it.
    ///
    /// In a run of equal keys only the first is sure to be counted.
    fn tally(&self, keys: &[u128], counts: &mut [i64]) -> Result<(), Error>;
}

/// Finds the digests whose keys are left after the deltas.
pub(crate) fn contains<S: Source + ?Sized>(
    space: Space,
    filter: &impl Tally,
    deltas: &[&S],
    digests: &[u128],
    found: &mut [bool],
) -> Result<(), Error> {
    assert_eq!(digests.len(), found.len(), "one answer for each digest");
    let open = |delta| List::open(code(space), delta, 0);
    let deltas = deltas.iter().copied().map(open).collect::<Result<Vec<_>, _>>()?;
    let batch = digests.len().min(BATCH);
    let (mut keys, mut counts) = (vec![0; batch], vec![0; batch]);
    for (digests, found) in digests.chunks(BATCH).zip(found.chunks_mut(BATCH)) {
        let (keys, counts) = (&mut keys[..digests.len()], &mut counts[..digests.len()]);
        space.fill(digests, keys);
        counts.fill(0);
        filter.tally(keys, counts)?;
        for delta in &deltas {
            delta.tally(keys, counts)?;
        }
        for (found, &count) in found.iter_mut().zip(&*counts) {
            *found = count > 0;
        }
        for at in 1..keys.len() {
            if keys[at] == keys[at - 1] {
                found[at] = found[at - 1];
            }
        }
    }
    Ok(())
}

/// The ascending keys that the deltas leave.
pub(crate) fn apply(space: Space, keys: &[u128], deltas: &[&[u8]]) -> Result<Vec<u128>, Error> {
    let mut changes = Vec::new();
    for &delta in deltas {
        changes.extend(List::open(code(space), delta, 0)?.entries()?);
    }
    // Each key's additions now come before its removals.
    changes.sort();
    let mut result = Vec::with_capacity(keys.len() + changes.len());
    let mut rest = keys;
    for change in changes {
        let key = change >> 1;
        let passed = rest.iter().take_while(|&&old| old <= key).count();
        result.extend_from_slice(&rest[..passed]);
        rest = &rest[passed..];
        if change & 1 == 0 {
            result.push(key);
        } else if result.pop() != Some(key) {
            return Err(Error::Absent);
        }
    }
    result.extend_from_slice(rest);
    Ok(result)
}

fn code(space: Space) -> Code {
    Code { keys: space.size(), signed: true }
}
