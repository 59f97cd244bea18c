//! Setup on many machines: each evaluates a slice of the input, and one merges the results.

use std::{io::Write, path::PathBuf};

use psi_store::{Outcome, Sorted};

use super::{
    Database, Rows,
    ingest::{Target, check_partitions, ingest},
};
use crate::{Error, Partitioning, compute::blocking};

impl Database {
    /// Evaluates a slice of the input under this database's key, and writes it as a sorted run. It
    /// changes nothing, so a read-only copy of an empty database is enough. Gives the output back.
    ///
    /// A run holds no item and no key. Slices may overlap.
    pub async fn evaluate<W>(&self, rows: impl Into<Rows>, mut output: W) -> Result<W, Error>
    where
        W: Write + Send + 'static,
    {
        let (rows, served) = (rows.into(), self.current());
        blocking(move || {
            let sorter = |value_len| psi_store::Sorter::new(std::env::temp_dir(), value_len);
            let ([sorted], _) = ingest(sorter, rows, [Target::new(&served)])?;
            sorted.write_run(&served.keys.about.key_id, &mut output)?;
            Ok(output)
        })
        .await
    }

    /// Adds the items of these runs. Into an empty database, that gives the very files that
    /// [`Database::add`] of the whole input gives.
    pub async fn merge(&self, runs: Vec<PathBuf>) -> Result<Outcome, Error> {
        self.change(move |writer, served, store| {
            let value_len = served.keys.shape.value_len.into();
            let sorted = Sorted::of_runs(&runs, &served.keys.about.key_id, value_len)?;
            served.check_data_limit(store, sorted.run_rows())?;
            if let Some(Partitioning::Column(_)) = served.keys.about.partitioning {
                check_partitions(&(&served.partitions | &sorted.partitions()?))?;
            }
            Ok(writer.add(&sorted)?)
        })
        .await
    }
}
