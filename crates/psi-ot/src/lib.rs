//! Oblivious transfer: base OT, SoftSpokenOT extension, precomputation.
