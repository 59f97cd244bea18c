//! What goes into a database, streamed in batches.

use std::fmt;

pub use psi_records::Batch;
use psi_records::{KeyShape, Region, Unusable, pack_fields};

use crate::{Error, about::Spelling};

const BATCH: usize = 4096;

type Batches = Box<dyn Iterator<Item = Result<Batch, Error>> + Send>;

/// Items for a [`Database`](crate::Database), with their labels if it has any.
///
/// Any iterator over strings or bytes converts into this. It is read on a thread that may block.
/// Values are brought into the canonical form of the set's kind; empty ones are skipped, and one
/// that is not of the kind is an error.
pub struct Rows {
    batches: Batches,
    canonical: bool,
    region: Option<Region>,
}

impl Rows {
    /// Items, each with one label for each of the set's label names.
    pub fn labelled<T, L>(rows: impl IntoIterator<Item = (T, L), IntoIter: Send + 'static>) -> Self
    where
        T: AsRef<[u8]>,
        L: IntoIterator<Item: AsRef<[u8]>>,
    {
        let mut packed = Vec::new();
        Self::raw(rows, move |(item, labels), batch| {
            packed.clear();
            pack_fields(labels, &mut packed);
            batch.items.push(item.as_ref());
            batch.labels.push(&packed);
        })
    }

    /// Batches that are in canonical form already, such as those of a `psi_records::Input`.
    pub fn canonical<E>(batches: impl Iterator<Item = Result<Batch, E>> + Send + 'static) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let batches = batches.map(|batch| batch.map_err(|error| Error::Input(error.into())));
        Self { batches: Box::new(batches), canonical: true, region: None }
    }

    /// Where phone numbers without a country code are from.
    #[must_use]
    pub fn region(self, region: Region) -> Self {
        Self { region: Some(region), ..self }
    }

    pub(crate) fn into_canonical(self, shape: &KeyShape) -> Batches {
        if self.canonical {
            return self.batches;
        }
        let mut spelling = Spelling::new(shape, self.region);
        Box::new(self.batches.map(move |raw| {
            let (raw, mut batch) = (raw?, Batch::default());
            for (index, (item, &position)) in raw.items.iter().zip(&raw.lines).enumerate() {
                match spelling.push(item, &mut batch.items) {
                    Err(Unusable::Empty) => continue,
                    Err(cause) => return Err(Error::Unusable { position, cause }),
                    Ok(()) => batch.lines.push(position),
                }
                if !raw.labels.is_empty() {
                    batch.labels.push(raw.labels.get(index));
                }
            }
            Ok(batch)
        }))
    }

    fn raw<T>(
        rows: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
        mut push: impl FnMut(T, &mut Batch) + Send + 'static,
    ) -> Self {
        let mut rows = rows.into_iter().fuse().zip(1..);
        let batches = std::iter::from_fn(move || {
            let mut batch = Batch::default();
            for (row, position) in rows.by_ref().take(BATCH) {
                push(row, &mut batch);
                batch.lines.push(position);
            }
            (!batch.lines.is_empty()).then_some(Ok(batch))
        });
        Self { batches: Box::new(batches), canonical: false, region: None }
    }
}

impl<I: IntoIterator<Item: AsRef<[u8]>, IntoIter: Send + 'static>> From<I> for Rows {
    fn from(items: I) -> Self {
        Self::raw(items, |item, batch| batch.items.push(item.as_ref()))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rows(..)")
    }
}
