//! Items on their way into a set.

use crate::Items;

/// The items of consecutive records, in input order. Duplicates are kept.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The canonical items.
    pub items: Items,
    /// Each item's label, from [`pack_fields`](crate::pack_fields); empty if there are no label columns.
    pub labels: Items,
    /// The line on which each item's record starts.
    pub lines: Vec<u64>,
}
