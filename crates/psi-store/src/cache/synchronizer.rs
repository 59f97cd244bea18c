//! Brings a cache up to a manifest, without doing the fetching itself.
//!
//! Every piece is checked whole before it is used, so that no later lookup can fail for some keys
//! and succeed for others at the server's choosing.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use psi_filter::{Filter, Source};
use rayon::prelude::*;

use super::{
    Snapshot, View,
    plan::{Fold, Plan},
};
use crate::{
    Error, Manifest, PieceRef,
    manifest::{Delta, DeltaSections, FILTER, Shard, VALUES},
    piece::Piece,
    shelf::{Lock, Role, Shelf},
};

/// A cache on its way to a manifest. Dropping it keeps what has arrived for the next attempt.
#[derive(Debug)]
pub struct Synchronizer {
    shelf: Shelf,
    lock: Option<Lock>,
    held: Option<View>,
    manifest: Manifest,
    partitions: Option<BTreeSet<u16>>,
    plan: Plan,
    /// What was checked on an earlier run, in the same place of the same layout.
    trusted: HashSet<Need>,
    open: HashMap<Need, Arc<Piece>>,
    expected: VecDeque<Download>,
}

/// What a [`Synchronizer`] does next.
#[derive(Debug)]
pub enum Step {
    /// Pass these bytes to [`Synchronizer::receive`], in this order, and step again.
    Fetch(Vec<Want>),
    /// The cache is up to date.
    Ready(Snapshot),
}

/// The rest of a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Want {
    /// The piece.
    pub piece: PieceRef,
    /// The bytes that the cache has already.
    pub offset: u64,
}

/// A piece and the place that it must be valid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Need {
    Shard(usize, PieceRef),
    Delta(PieceRef),
}

#[derive(Debug)]
struct Download {
    need: Need,
    missing: u64,
    resumed: bool,
}

impl Need {
    fn piece(&self) -> &PieceRef {
        let (Self::Shard(_, piece) | Self::Delta(piece)) = self;
        piece
    }

    /// For each of the manifest's shards, its need, unless its partition is left out.
    fn shards<'a>(
        manifest: &'a Manifest,
        partitions: &'a Option<BTreeSet<u16>>,
    ) -> impl Iterator<Item = Option<Self>> + 'a {
        manifest.base.shards.iter().enumerate().map(move |(index, shard)| {
            let chosen = partitions.as_ref().zip(manifest.partition_of(shard));
            let wanted = chosen.is_none_or(|(chosen, partition)| chosen.contains(&partition));
            wanted.then_some(Self::Shard(index, shard.piece))
        })
    }

    fn deltas(deltas: &[Delta]) -> impl Iterator<Item = Self> {
        deltas.iter().map(|delta| Self::Delta(delta.piece))
    }
}

impl Synchronizer {
    pub(super) fn new(shelf: Shelf, lock: Lock, held: Option<View>, manifest: Manifest) -> Self {
        let held = held.filter(|held| {
            held.manifest.shape == manifest.shape
                && held.manifest.base.has_layout_of(&manifest.base)
        });
        let trusted = held.iter().flat_map(View::needs).collect();
        let plan = Plan::new(held.as_ref(), &manifest);
        let (open, expected) = Default::default();
        Self {
            shelf,
            lock: Some(lock),
            held,
            manifest,
            partitions: None,
            plan,
            trusted,
            open,
            expected,
        }
    }

    /// Leaves out the shards of all other partitions. Lookups find nothing in those.
    #[must_use]
    pub fn only(self, partitions: Option<BTreeSet<u16>>) -> Self {
        Self { partitions, ..self }
    }

    /// Does what can be done with the bytes at hand.
    pub fn step(&mut self) -> Result<Step, Error> {
        loop {
            let mut needs: Vec<_> = match &self.plan.fold {
                Some(fold) => Need::deltas(&fold.deltas).collect(),
                None => Need::shards(&self.manifest, &self.partitions).flatten().collect(),
            };
            needs.extend(Need::deltas(&self.plan.deltas));
            needs.retain(|need| !self.adopt(*need));

            // A lost delta that the server has merged since: start from the manifest alone.
            let listed: HashSet<_> = self.manifest.pieces().collect();
            if needs.iter().any(|need| !listed.contains(need.piece())) {
                self.plan = Plan::new(None, &self.manifest);
            } else if !needs.is_empty() {
                return self.expect(needs).map(Step::Fetch);
            } else if let Some(fold) = self.plan.fold.take() {
                self.fold(&fold);
            } else {
                return self.finish().map(Step::Ready);
            }
        }
    }

    /// Takes the next bytes of what [`Step::Fetch`] asked for, cut anywhere.
    pub fn receive(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while !bytes.is_empty() {
            let next = self.expected.front_mut().ok_or(Error::Invalid("more bytes than listed"))?;
            let (now, later) = bytes.split_at(next.missing.min(bytes.len() as u64) as usize);
            self.shelf.append(&Role::Partial.name(next.need.piece()), now)?;
            next.missing -= now.len() as u64;
            bytes = later;
            if let Some(done) = self.expected.pop_front_if(|next| next.missing == 0) {
                // The older part of a resumed piece may be at fault, so that gets another try.
                if !self.complete(done.need)? && !done.resumed {
                    return Err(Error::Invalid("a piece does not match the manifest"));
                }
            }
        }
        Ok(())
    }

    /// Opens a piece if it is here and fit for use.
    fn adopt(&mut self, need: Need) -> bool {
        if !self.open.contains_key(&need)
            && let Ok(piece) = self.shelf.open(Role::Public, need.piece())
            && (self.trusted.contains(&need) || self.check(need, &piece).is_ok())
        {
            self.open.insert(need, piece.into());
        }
        self.open.contains_key(&need)
    }

    fn expect(&mut self, mut needs: Vec<Need>) -> Result<Vec<Want>, Error> {
        self.expected.clear();
        let mut seen = HashSet::new();
        needs.retain(|need| seen.insert(*need.piece()));
        let mut wants = Vec::new();
        for need in needs {
            let (piece, name) = (*need.piece(), Role::Partial.name(need.piece()));
            if piece.len == 0 || self.open.keys().any(|open| *open.piece() == piece) {
                return Err(Error::Invalid("a piece does not fit its place"));
            }
            let mut offset = self.shelf.map(&name)?.map_or(0, |partial| partial.len() as u64);
            if offset >= piece.len {
                self.shelf.remove(&name)?;
                offset = 0;
            }
            let missing = piece.len - offset;
            self.expected.push_back(Download { need, missing, resumed: offset > 0 });
            wants.push(Want { piece, offset });
        }
        Ok(wants)
    }

    /// A piece gets its name only once it is checked: a later run may trust that name.
    fn complete(&mut self, need: Need) -> Result<bool, Error> {
        let partial = Role::Partial.name(need.piece());
        let piece = self.shelf.open(Role::Partial, need.piece());
        if piece.and_then(|piece| self.check(need, &piece)).is_err() {
            return self.shelf.remove(&partial).map(|()| false);
        }
        self.shelf.rename(&partial, &Role::Public.name(need.piece()))?;
        self.trusted.insert(need);
        Ok(self.adopt(need))
    }

    fn check(&self, need: Need, piece: &Piece) -> Result<(), Error> {
        piece.verify(&need.piece().id)?;
        let shards = &self.manifest.base.shards;
        match need {
            Need::Shard(index, _) => {
                if let Some(filter) = shards[index].filter {
                    filter.validate(piece.section(FILTER).bytes()?)?;
                }
            }
            Need::Delta(_) => {
                for (index, shard) in shards.iter().enumerate() {
                    let section = piece.section(DeltaSections::of(index).filter);
                    if let Some(filter) = shard.filter.filter(|_| !section.is_empty()) {
                        filter.validate_delta(section.bytes()?)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes the new base's shards from the old ones. Those that do not come out with the hash in
    /// the manifest (a Bloom filter that lost a key, say) are fetched like any missing piece.
    fn fold(&self, fold: &Fold) {
        let deltas: Vec<&Piece> =
            Need::deltas(&fold.deltas).map(|need| &*self.open[&need]).collect();
        let pairs = fold.shards.par_iter().zip(&self.manifest.base.shards).enumerate();
        pairs.filter(|(_, (old, new))| old != new).for_each(|(index, (old, _))| {
            _ = self.fold_shard(old, &DeltaSections::of(index), &deltas);
        });
    }

    fn fold_shard(
        &self,
        shard: &Shard,
        sections: &DeltaSections,
        deltas: &[&Piece],
    ) -> Result<PieceRef, Error> {
        let old = self.shelf.open(Role::Public, &shard.piece)?;
        let mut filter = Vec::new();
        if let Some(params) = shard.filter {
            let changes = deltas.iter().map(|delta| delta.section(sections.filter));
            let changes = changes.filter(|change| !change.is_empty()).map(|change| change.bytes());
            let changes: Vec<_> = changes.collect::<Result<_, _>>()?;
            filter = params.apply(old.section(FILTER).bytes()?, &changes)?;
        }
        let format = self.manifest.shape.published_rows();
        let difference = sections.read(format, deltas.iter().copied())?;
        let values = difference.apply(format.read(&old.section(VALUES))?);
        self.shelf.put(Role::Public, &[&filter, &format.encode(&values)])
    }

    fn finish(&mut self) -> Result<Snapshot, Error> {
        let (deltas, partitions) = (self.plan.deltas.clone(), self.partitions.clone());
        let view = View { manifest: self.manifest.clone(), deltas, partitions };
        if let Some(_lock) = self.lock.take()
            && self.held.as_ref() != Some(&view)
        {
            self.shelf.commit(&view)?;
            self.shelf
                .sweep(&view.needs().map(|need| Role::Public.name(need.piece())).collect())?;
        }
        let piece = |need| Arc::clone(&self.open[&need]);
        let shards =
            Need::shards(&view.manifest, &view.partitions).map(|need| need.map(piece)).collect();
        let deltas = Need::deltas(&view.deltas).map(piece).collect();
        Ok(Snapshot::new(&view.manifest, shards, deltas))
    }
}

impl View {
    fn needs(&self) -> impl Iterator<Item = Need> {
        Need::shards(&self.manifest, &self.partitions).flatten().chain(Need::deltas(&self.deltas))
    }
}
