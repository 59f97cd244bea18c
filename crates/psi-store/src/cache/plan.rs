//! The cheapest way from what a cache holds to a manifest. It depends on nothing secret.

use std::collections::HashSet;

use super::View;
use crate::{
    Manifest,
    manifest::{Delta, Shard, total_len},
};

/// How many more deltas than the manifest lists a cache keeps before it takes the merged ones.
const SPARE_DELTAS: usize = 64;

#[derive(Debug)]
pub(super) struct Plan {
    /// Set if the new base is to be made from the old one.
    pub(super) fold: Option<Fold>,
    /// The deltas from the manifest's base to its state.
    pub(super) deltas: Vec<Delta>,
}

#[derive(Debug)]
pub(super) struct Fold {
    pub(super) shards: Vec<Shard>,
    pub(super) deltas: Vec<Delta>,
}

impl Plan {
    /// `held` must have the manifest's shape and layout.
    pub(super) fn new(held: Option<&View>, manifest: &Manifest) -> Self {
        let from_base = manifest.current_deltas();
        let snapshot = Self { fold: None, deltas: from_base.to_vec() };
        let Some(held) = held else { return snapshot };
        let Some(mut path) = path(held, manifest) else { return snapshot };

        let states = [held.manifest.base.state].into_iter().chain(path.iter().map(|step| step.to));
        let Some(at_base) = states.into_iter().position(|state| state == manifest.base.state)
        else {
            return snapshot;
        };
        let mut deltas = path.split_off(at_base);
        if deltas.len() > from_base.len() + SPARE_DELTAS {
            deltas = from_base.to_vec();
        }
        let shards = &held.manifest.base.shards;
        let have: HashSet<_> = held.deltas.iter().map(|delta| delta.piece).collect();
        let to_fold = path.iter().map(|delta| delta.piece).filter(|piece| !have.contains(piece));
        let changed = manifest.base.shards.iter().zip(shards).filter(|(new, old)| new != old);
        let cheaper = total_len(to_fold) < total_len(changed.map(|(new, _)| new.piece));
        let fold = (cheaper && at_base > 0).then(|| Fold { shards: shards.clone(), deltas: path });
        Self { fold, deltas }
    }
}

/// Deltas from the held base to the manifest's state: as many held ones as the log can continue.
fn path(held: &View, manifest: &Manifest) -> Option<Vec<Delta>> {
    (0..=held.deltas.len()).rev().find_map(|kept| {
        let own = &held.deltas[..kept];
        let state = own.last().map_or(held.manifest.base.state, |delta| delta.to);
        Some([own, manifest.deltas_since(state)?].concat())
    })
}
