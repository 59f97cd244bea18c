//! The client's setup for commutative Diffie-Hellman: a filter of the server's elements under the
//! client's exponent, or, against a count-only server, a shuffled comparison.

use std::{collections::VecDeque, sync::Arc};

use psi_filter::{Filter, Params};
use psi_oprf::{GroupName, Querier, commutative::Exponent};
use psi_store::{Hit, Id, Route};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Count, Phase, Query, Session, online::batches};
use crate::{
    Error,
    about::KeyId,
    compute::{blocking, compute, parallelism},
    wire::{Request, receive_data},
};

/// The server's set at one state, under the client's exponent.
pub(super) struct BuiltFilter {
    exponent: Arc<dyn Exponent>,
    state: Id,
    params: Params,
    bytes: Vec<u8>,
}

/// The cached form on disk.
#[derive(Serialize, Deserialize)]
struct Saved {
    key_id: KeyId,
    exponent: Vec<u8>,
    state: Id,
    params: Params,
    bytes: Vec<u8>,
}

impl BuiltFilter {
    pub(super) fn querier(&self) -> Arc<dyn Querier> {
        self.exponent.clone()
    }

    pub(super) fn lookup(&self, digests: &[u128]) -> Result<Vec<Hit>, Error> {
        let mut found = vec![false; digests.len()];
        self.params.contains(&self.bytes[..], &[], digests, &mut found)?;
        let hits = (0..digests.len()).filter(|&index| found[index]);
        Ok(hits.map(|index| Hit { index, values: Vec::new() }).collect())
    }
}

impl Session {
    pub(super) async fn built_filter(&mut self, group: GroupName) -> Result<BuiltFilter, Error> {
        let (file, key_id) = (self.client.storage.built.clone(), self.about.key_id);
        let mut held = None;
        if self.client.reuse_key {
            let file = file.clone();
            // A damaged file is as good as none.
            let saved = blocking(move || file.read::<Saved>().ok().flatten()).await;
            held = saved.filter(|saved| saved.key_id == key_id).and_then(|saved| {
                let Saved { state, params, bytes, .. } = saved;
                Some(BuiltFilter {
                    exponent: group.exponent(&saved.exponent).ok()?,
                    state,
                    params,
                    bytes,
                })
            });
        }
        let unchanged = held.as_ref().is_some_and(|held| held.state == self.manifest.state());
        let updated = match held {
            Some(held) if unchanged => Some(held),
            Some(held) => self.update(held).await?,
            None => None,
        };
        let built = match updated {
            Some(built) => built,
            None => self.build(group).await?,
        };
        if self.client.reuse_key && !unchanged {
            let (exponent, bytes) = (built.exponent.secret().to_vec(), built.bytes.clone());
            let saved = Saved { key_id, exponent, state: built.state, params: built.params, bytes };
            blocking(move || file.write(&saved)).await?;
        }
        self.book(Phase::Setup);
        Ok(built)
    }

    /// How many of the items the set holds.
    pub(super) async fn count_shuffled(
        mut self,
        group: GroupName,
        query: &Query,
    ) -> Result<Count, Error> {
        let exponent = group.generate_exponent(&mut rand::rng());
        self.send(Request::Pay { items: query.len() as u64 }, Vec::new()).await;
        let all: Vec<_> = batches(0..query.len(), exponent.batch_limit()).collect();
        for group in all.chunks(parallelism()) {
            let start = |batch: &std::ops::Range<usize>| {
                let (exponent, query, batch) = (exponent.clone(), query.clone(), batch.clone());
                compute(move || exponent.raise_items(&query.slices(batch)))
            };
            for elements in group.iter().map(start).collect::<Vec<_>>() {
                self.send(Request::Collect, elements.await).await;
            }
        }
        self.send(Request::Shuffle, Vec::new()).await;
        self.book(Phase::Online);
        let mut theirs = self.receive_digests(&exponent, self.manifest.items, Phase::Setup).await?;
        let ours = self.receive_digests(&exponent, query.len() as u64, Phase::Online).await?;
        // A server can send a list that is already in order only if it has guessed an item, so it
        // must not see how long the sorting takes.
        let stats = self.close().await;
        let count = compute(move || {
            theirs.par_sort_unstable();
            ours.par_iter().filter(|digest| theirs.binary_search(digest).is_ok()).count()
        });
        Ok(Count { matches: count.await as u64, stats })
    }

    /// The server's own elements, which come in the setup phase, still need the client's exponent.
    async fn receive_digests(
        &mut self,
        exponent: &Arc<dyn Exponent>,
        count: u64,
        phase: Phase,
    ) -> Result<Vec<u128>, Error> {
        let (mut left, mut advance) = (count, self.progress(phase, count));
        let (mut digests, mut running) = (Vec::new(), VecDeque::new());
        while left > 0 || !running.is_empty() {
            if left > 0 && running.len() < parallelism() {
                let (body, exponent) =
                    (receive_data(&mut self.link.receiver).await?, exponent.clone());
                let elements = (body.len() / exponent.element_len()) as u64;
                left = (left.checked_sub(elements).filter(|_| elements > 0))
                    .ok_or(Error::Unexpected("another number of elements"))?;
                running.push_back(compute(move || match phase {
                    Phase::Setup => exponent.raise(&body).map(|raised| exponent.digests(&raised)),
                    _ => Ok(exponent.digests(&body)),
                }));
            } else if let Some(batch) = running.pop_front() {
                let batch = batch.await?;
                advance(batch.len());
                digests.extend(batch);
            }
        }
        self.book(phase);
        Ok(digests)
    }

    async fn build(&mut self, group: GroupName) -> Result<BuiltFilter, Error> {
        let exponent = group.generate_exponent(&mut rand::rng());
        let (digests, _) = self.follow(self.manifest.route(None), &exponent).await?;
        let (kind, fpp_bits, state) =
            (self.about.filter, self.manifest.shape.fpp_bits, self.manifest.state());
        let (params, bytes) = compute(move || Params::fit(kind, fpp_bits, &digests)).await?;
        Ok(BuiltFilter { exponent, state, params, bytes })
    }

    /// Gives `None` if the filter must be built anew: it is full, or cannot remove.
    async fn update(&mut self, held: BuiltFilter) -> Result<Option<BuiltFilter>, Error> {
        let (route, state) = (self.manifest.route(Some(held.state)), self.manifest.state());
        if !route.continues || self.manifest.items > held.params.capacity() {
            return Ok(None);
        }
        let (added, removed) = self.follow(route, &held.exponent).await?;
        let apply = move || {
            let delta = held.params.delta(&added, &removed).ok()?;
            let bytes = held.params.apply(&held.bytes, &[&delta]).ok()?;
            Some(BuiltFilter { state, bytes, ..held })
        };
        Ok(compute(apply).await)
    }

    /// The sorted digests that a route adds and removes on balance.
    async fn follow(
        &mut self,
        route: Route,
        exponent: &Arc<dyn Exponent>,
    ) -> Result<(Vec<u128>, Vec<u128>), Error> {
        let total = route.legs.iter().fold(0u64, |sum, leg| sum.saturating_add(leg.piece.len));
        let mut advance = self.progress(Phase::Setup, total);
        let mut sides = [Vec::new(), Vec::new()];
        let mut sources = self.sources().await?;
        for leg in route.legs {
            let piece = sources.piece(self, leg.piece).await?;
            let changes = compute(move || leg.read(piece)).await?;
            let step = exponent.element_len() * exponent.batch_limit();
            for (elements, digests) in [changes.added, changes.removed].into_iter().zip(&mut sides)
            {
                let mut elements = bytes::Bytes::from(elements);
                // In slices, so that progress shows and a cancelled run stops.
                while !elements.is_empty() {
                    let slice = elements.split_to(elements.len().min(16 * step * parallelism()));
                    advance(slice.len());
                    let exponent = Arc::clone(exponent);
                    let raise = move || {
                        let digest = |batch| Ok(exponent.digests(&exponent.raise(batch)?));
                        slice.par_chunks(step).map(digest).collect::<Result<Vec<_>, Error>>()
                    };
                    digests.extend(compute(raise).await?.concat());
                }
            }
        }
        Ok(compute(move || {
            sides.iter_mut().for_each(|side| side.par_sort_unstable());
            let [added, removed] = sides;
            (without(&added, &removed), without(&removed, &added))
        })
        .await)
    }
}

/// A sorted list without one copy of each entry of another.
fn without(list: &[u128], others: &[u128]) -> Vec<u128> {
    let mut others = others.iter().peekable();
    let keep = |digest: &&u128| {
        while others.next_if(|other| other < digest).is_some() {}
        others.next_if_eq(digest).is_none()
    };
    list.iter().filter(keep).copied().collect()
}
