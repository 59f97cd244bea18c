//! A table in memory beside the plain set that it was built from.

use std::{collections::BTreeMap, ops::RangeInclusive};

use psi_pir::{Entries, Error, Found, Layout, Params, Query, Request, Table};
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};

pub(crate) type Set = BTreeMap<u128, Vec<u8>>;

pub(crate) fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

pub(crate) fn random_set(rng: &mut StdRng, size: usize, label_len: usize) -> Set {
    let entry = |_| {
        let mut label = vec![0; label_len];
        rng.fill_bytes(&mut label);
        (rng.random(), label)
    };
    (0..size).map(entry).collect()
}

pub(crate) fn params(set: &Set, label_len: usize) -> Params<'static> {
    Params { entries: set.len() as u64, fpp_bits: 40, label_len, partitions: None }
}

pub(crate) struct Published {
    pub(crate) layout: Layout,
    pub(crate) pieces: Vec<Vec<u8>>,
}

impl Published {
    pub(crate) fn new(set: &Set, params: Params<'_>) -> Result<Self, Error> {
        let mut pieces = Vec::new();
        let read = |range, entries: &mut Entries| add(set, range, entries);
        let layout = psi_pir::build(params, read, |piece| {
            pieces.push(piece);
            Ok(())
        })?;
        Ok(Self { layout, pieces })
    }

    pub(crate) fn change(&mut self, added: &Set, removed: &[u128], partitions: Option<&[u16]>) {
        self.pieces.truncate(self.layout.base_pieces());
        let read = |range, entries: &mut Entries| {
            entries.remove(removed);
            add(added, range, entries)
        };
        let emit = |piece| {
            self.pieces.push(piece);
            Ok(())
        };
        let changes = (added.len() + removed.len()) as u64;
        self.layout = psi_pir::overlay(&self.layout, changes, partitions, read, emit).unwrap();
    }

    pub(crate) fn with_table<T>(&self, work: impl FnOnce(Table<'_>) -> T) -> T {
        let pieces: Vec<&[u8]> = self.pieces.iter().map(Vec::as_slice).collect();
        work(Table::new(&self.layout, &pieces).unwrap())
    }

    pub(crate) fn private_lookup(&self, digests: &[u128], rng: &mut StdRng) -> Vec<Option<Found>> {
        let (query, messages) = Query::new(&self.layout, digests, rng).unwrap();
        let requests =
            messages.each_ref().map(|bytes| Request::parse(&self.layout, bytes).unwrap());
        let replies = self.with_table(|table| table.answer(&requests)).unwrap();
        query.finish([&replies[0], &replies[1]]).unwrap()
    }

    /// Holds both kinds of lookup to `set`. Only one batch of `digests` is looked up privately.
    pub(crate) fn assert_holds(&self, set: &Set, digests: &[u128], rng: &mut StdRng) {
        let expect = |digest| {
            let label: &Vec<u8> = set.get(digest)?;
            Some(Found { labels: if label.is_empty() { vec![] } else { vec![label.clone()] } })
        };
        let expected: Vec<_> = digests.iter().map(expect).collect();
        assert!(self.with_table(|table| table.lookup(digests)).unwrap() == expected);
        let batch = digests.len().min(self.layout.max_batch());
        assert!(self.private_lookup(&digests[..batch], rng) == expected[..batch]);
    }
}

fn add(set: &Set, range: RangeInclusive<u128>, entries: &mut Entries) -> Result<(), Error> {
    set.range(range).try_for_each(|(&digest, label)| entries.add(&[digest], label))
}
