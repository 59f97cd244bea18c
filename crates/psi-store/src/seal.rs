//! What a publisher states about a lookup table, in a form that only the key's holder can make.

use psi_pir::Layout;
use serde::{Deserialize, Serialize};

use crate::Id;

/// One epoch's lookup table. Equal names mean equal bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    /// The hash of the epoch's manifest.
    pub manifest: Id,
    /// The hash of the table's layout and of its list of pieces.
    pub contents: Id,
}

/// A table's description under a MAC. Lookup servers pass it on, and the main server checks it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seal {
    /// The table.
    pub name: TableName,
    /// Its dimensions.
    pub layout: Layout,
    /// The number of its epoch.
    pub epoch: u64,
    /// When that epoch was found to be the latest, in seconds since 1970.
    pub time: u64,
    tag: [u8; 32],
}

#[cfg(feature = "database")]
impl Seal {
    /// Whether it was made by a database with this epoch's secret.
    pub fn is_genuine(&self, under: &crate::Epoch) -> bool {
        self.mac(under.secret()) == self.tag
    }

    /// The time since it was made.
    pub fn age(&self) -> std::time::Duration {
        std::time::Duration::from_secs(crate::publication::now().saturating_sub(self.time))
    }

    pub(crate) fn new(
        name: TableName,
        layout: Layout,
        epoch: u64,
        time: u64,
        secret: &[u8],
    ) -> Self {
        let blank = Self { name, layout, epoch, time, tag: [0; 32] };
        Self { tag: blank.mac(secret).into(), ..blank }
    }

    fn mac(&self, secret: &[u8]) -> blake3::Hash {
        crate::publication::mac("psi table seal v1", secret, &Self { tag: [0; 32], ..*self })
    }
}
