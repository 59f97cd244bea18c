//! Puts what is public about a database where mirrors and lookup servers find it.

use std::{path::PathBuf, time::Duration};

use psi_store::{Destination, Export, Id, Published};

use super::Database;
use crate::{Error, compute::blocking};

/// How to [publish](Database::publish).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PublishOptions {
    /// Whether to add the table that lookup servers need. The default is yes.
    pub table: bool,
    /// How long a piece stays once nothing lists it, for readers that have begun to fetch an
    /// earlier epoch. The default is an hour. It always stays until the next publication.
    pub keep: Duration,
    /// A directory to bring to the same epoch afterwards, with only the key and the manifest. It
    /// opens as a [`Database`] whose clients fetch from a mirror or use lookup servers.
    pub replica: Option<PathBuf>,
}

impl Default for PublishOptions {
    fn default() -> Self {
        Self { table: true, keep: Duration::from_secs(60 * 60), replica: None }
    }
}

impl Database {
    /// Publishes the latest epoch: its snapshot, deltas and lookup table, but no key and no item.
    ///
    /// It writes only what the destination lacks, and touches no file but its own. Readers see the
    /// earlier publication until this one is whole.
    pub async fn publish(
        &self,
        to: impl Destination + Send + 'static,
        options: PublishOptions,
    ) -> Result<Published, Error> {
        let (store, keys) = (self.store().clone(), &self.current().keys);
        let PublishOptions { table, keep, replica } = options;
        if replica.is_some() && keys.key.data_limit().is_some() {
            return Err(Error::Unsupported(
                "replicas cannot share the count of this cipher's data limit; use another protocol",
            ));
        }
        if table && usize::from(keys.shape.value_len) > psi_pir::MAX_LABEL_LEN {
            return Err(Error::Unsupported(
                "a lookup table holds labels of up to 4,079 bytes; publish without the table",
            ));
        }
        let publish =
            move || store.publish(&to, Export { owner, table, keep, replica: replica.as_deref() });
        Ok(blocking(publish).await?)
    }
}

/// The secret begins with the server's identity, which outlives its keys.
fn owner(secret: &[u8]) -> Id {
    Id::of(&blake3::derive_key("psi publisher v1", secret.get(..32).unwrap_or_default()))
}
