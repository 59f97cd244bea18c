//! The main server's word on what others serve in its name.

use std::time::Duration;

use psi_store::Seal;

use crate::{Database, Mirror, database::Served};

/// How long after an epoch has been superseded its lookup table may be used, by default.
pub(super) const MAX_LAG: Duration = Duration::from_secs(10 * 60);

/// What a server knows of its database's publication.
#[derive(Clone, Debug)]
pub(super) struct Publishing {
    pub(super) mirror: Option<Mirror>,
    pub(super) max_lag: Duration,
}

impl Default for Publishing {
    fn default() -> Self {
        Self { mirror: None, max_lag: MAX_LAG }
    }
}

impl Publishing {
    /// The best of these tables for a session: made under its key, and of its epoch or else of one
    /// that was the latest a short time ago.
    ///
    /// Epoch numbers repeat after a restore, so only hashes and times count.
    pub(super) fn vouch(
        &self,
        database: &Database,
        session: &Served,
        seals: &[Seal],
    ) -> Option<usize> {
        let is_exact = |seal: &Seal| seal.name.manifest == session.epoch.id();
        let is_recent = |seal: &Seal| {
            seal.age() < self.max_lag || database.served_within(seal.name.manifest, self.max_lag)
        };
        let genuine = seals.iter().enumerate().filter(|(_, seal)| seal.is_genuine(&session.epoch));
        let usable = genuine.filter(|(_, seal)| is_exact(seal) || is_recent(seal));
        usable.max_by_key(|(_, seal)| (is_exact(seal), seal.time, seal.epoch)).map(|(at, _)| at)
    }
}
