//! For clients that keep no snapshot but digest the published values as they arrive.

use std::path::PathBuf;

use bytes::Bytes;

use crate::{
    Error, Id, Manifest, PieceRef,
    manifest::{DeltaSections, VALUES, total_len},
    piece::Piece,
};

/// The pieces that lead to a manifest's state.
#[derive(Clone, Debug)]
pub struct Route {
    /// Whether they start from the client's state rather than from the empty set.
    pub continues: bool,
    /// The pieces, in order.
    pub legs: Vec<Leg>,
}

/// One piece of a [`Route`].
#[derive(Clone, Copy, Debug)]
pub struct Leg {
    /// The piece to fetch.
    pub piece: PieceRef,
    /// For a delta, the number of shards that it covers.
    delta_shards: Option<usize>,
}

/// Values back to back.
#[derive(Debug, Default)]
pub struct ValueChanges {
    /// Those that enter the set.
    pub added: Vec<u8>,
    /// Those that leave it.
    pub removed: Vec<u8>,
}

impl Manifest {
    /// For a set without a filter: the deltas since a state, or the snapshot if that is smaller.
    pub fn route(&self, from: Option<Id>) -> Route {
        let deltas = from.and_then(|state| self.deltas_since(state)).filter(|deltas| {
            total_len(deltas.iter().map(|delta| delta.piece)) <= self.snapshot_len()
        });
        let shards = self.base.shards.iter().filter(|_| deltas.is_none());
        let mut legs: Vec<_> =
            shards.map(|shard| Leg { piece: shard.piece, delta_shards: None }).collect();
        let delta_shards = Some(self.shard_count());
        let changes = deltas.unwrap_or(self.current_deltas()).iter();
        legs.extend(changes.map(|delta| Leg { piece: delta.piece, delta_shards }));
        Route { continues: deltas.is_some(), legs }
    }
}

impl Leg {
    /// Checks the fetched piece against the manifest and takes its values out.
    pub fn read(&self, bytes: Bytes) -> Result<ValueChanges, Error> {
        let read = || {
            let piece = Piece::parse(PathBuf::new(), bytes)?;
            piece.verify(&self.piece.id)?;
            let mut changes = ValueChanges::default();
            match self.delta_shards {
                None => changes.added.extend(piece.section(VALUES).bytes()?),
                Some(shards) => {
                    for sections in (0..shards).map(DeltaSections::of) {
                        changes.added.extend(piece.section(sections.added).bytes()?);
                        changes.removed.extend(piece.section(sections.removed).bytes()?);
                    }
                }
            }
            Ok(changes)
        };
        read().map_err(|_: Error| Error::Invalid("a piece does not match the manifest"))
    }
}
