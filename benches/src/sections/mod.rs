//! One module for each part of `docs/benchmarks.md`.

#[cfg(feature = "dh")]
mod dh;
#[cfg(feature = "filters")]
mod filters;
#[cfg(feature = "garbling")]
mod garbling;
#[cfg(feature = "groups")]
mod groups;
#[cfg(feature = "ot")]
mod ot;
#[cfg(feature = "records")]
mod records;

/// Measures and prints some tables.
type Section = fn() -> anyhow::Result<()>;

/// Every section by name, in the order of the document.
pub(crate) const ALL: &[(&str, Section)] = &[
    #[cfg(feature = "dh")]
    ("dh", dh::run),
    #[cfg(feature = "groups")]
    ("groups", groups::run),
    #[cfg(feature = "filters")]
    ("filters", filters::run),
    #[cfg(feature = "records")]
    ("records", records::run),
    #[cfg(feature = "ot")]
    ("ot", ot::run),
    #[cfg(feature = "garbling")]
    ("garbling", garbling::run),
];
