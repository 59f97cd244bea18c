//! One module for each part of `docs/benchmarks.md`.

#[cfg(feature = "dh")]
mod dh;
#[cfg(feature = "filters")]
mod filters;
#[cfg(feature = "garbling")]
mod garbling;
#[cfg(feature = "groups")]
mod groups;
#[cfg(feature = "interfaces")]
mod interfaces;
#[cfg(feature = "dh")]
mod job;
mod lists;
#[cfg(feature = "lookup")]
mod lookup;
#[cfg(feature = "ole")]
mod ole;
#[cfg(feature = "ot")]
mod ot;
#[cfg(feature = "papers")]
mod papers;
#[cfg(feature = "pir")]
mod pir;
#[cfg(any(feature = "garbling", feature = "ot"))]
mod pools;
#[cfg(feature = "records")]
mod records;
#[cfg(feature = "rsa")]
mod rsa;
#[cfg(feature = "lookup")]
mod store;
#[cfg(feature = "dh")]
mod timing;

/// Measures and prints some tables.
type Section = fn() -> anyhow::Result<()>;

/// Every section by name, in the order of the document.
pub(crate) const ALL: &[(&str, Section)] = &[
    #[cfg(feature = "dh")]
    ("job", job::run),
    #[cfg(feature = "interfaces")]
    ("interfaces", interfaces::run),
    ("lists", lists::run),
    #[cfg(feature = "lookup")]
    ("store", store::run),
    #[cfg(feature = "dh")]
    ("dh", dh::run),
    #[cfg(feature = "groups")]
    ("groups", groups::run),
    #[cfg(feature = "dh")]
    ("timing", timing::run),
    #[cfg(feature = "rsa")]
    ("rsa", rsa::run),
    #[cfg(feature = "filters")]
    ("filters", filters::run),
    #[cfg(feature = "records")]
    ("records", records::run),
    #[cfg(feature = "ot")]
    ("ot", ot::run),
    #[cfg(feature = "garbling")]
    ("garbling", garbling::run),
    #[cfg(feature = "ole")]
    ("ole", ole::run),
    #[cfg(feature = "pir")]
    ("pir", pir::run),
    #[cfg(feature = "lookup")]
    ("lookup", lookup::run),
    #[cfg(feature = "papers")]
    ("papers", papers::run),
    #[cfg(feature = "papers")]
    ("protocols", papers::charts::protocols),
    #[cfg(feature = "papers")]
    ("chart", papers::charts::peers),
];
