//! What a file may cost.

/// The longest line, row or contact. Contacts carry photos.
pub(super) const MAX_RECORD_BYTES: usize = 16 << 20;

/// The most columns, as in a worksheet.
pub(super) const MAX_COLUMNS: usize = 16_384;

/// How many times compressed input may grow. Sorted numbers reach about 100, and gzip ends at 1,032.
pub(super) const MAX_EXPANSION: u64 = 500;

/// What `compressed` bytes may expand to. Small files may have any ratio.
pub(super) fn expanded_limit(compressed: u64) -> u64 {
    compressed.saturating_mul(MAX_EXPANSION).max(32 << 20)
}
