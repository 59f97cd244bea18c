//! Prime-order groups with batch operations.
