//! Users' files to records and back; item kinds and their canonical forms.
//!
//! Private set intersection compares bytes, so both parties must spell an item the same way. A
//! [`Canonicalizer`] does that for each [`Kind`] of item, and a [`KeyShape`] tells a client what the
//! server did.
//!
//! ```
//! use psi_records::{Canonicalizer, Kind};
//!
//! let phones = Canonicalizer::new(Kind::Phone, Some("DE".parse()?));
//! let mut item = Vec::new();
//! phones.append(b"0151 1234-5678", &mut item)?;
//! assert_eq!(item, b"+4915112345678");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Files
//!
//! The feature `files` reads lines, CSV, JSON Lines, vCard and `HASH:count` lists, plain or in gzip
//! or zstd, and writes results. `xlsx` and `parquet` add those formats. All three are on by default.
//!
//! ```
//! # #[cfg(feature = "files")] {
//! use psi_records::{Input, ReadOptions, WriteOptions};
//!
//! // The server streams its items, and publishes their shape.
//! let mut members = Input::from_reader(&b"ada@example.org\n"[..], &ReadOptions::default())?;
//! let shape = Some(members.shape().clone());
//! let set = members.next().unwrap()?.items;
//!
//! // The client follows that shape, and gets its own records back.
//! let file = b"Name;E-Mail\nAda;ADA@example.org\nBob;bob@example.org\n";
//! let options = ReadOptions { shape, ..ReadOptions::default() };
//! let mut records = Input::from_reader(&file[..], &options)?.into_records()?;
//! let found: Vec<bool> = records.items().iter().map(|item| item == set.get(0)).collect();
//!
//! let mut result = Vec::new();
//! let outcome = |index: usize| found[index].then_some(&b""[..]);
//! records.write(outcome, &WriteOptions::default(), &mut result, None)?;
//! assert_eq!(result, b"Name;E-Mail\nAda;ADA@example.org\n");
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod canonical;
mod fields;
#[cfg(feature = "files")]
mod files;
mod items;
mod kind;
mod phone;
mod shape;

pub use batch::Batch;
pub use canonical::{Canonicalizer, MAX_ITEM_BYTES, Unusable};
pub use fields::{pack_fields, unpack_fields};
#[cfg(feature = "files")]
pub use files::{
    Encoding, Error, Input, InputFormat, OutputFormat, ReadOptions, Records, Report, Summary,
    UnknownValue, WriteOptions, printable,
};
pub use items::Items;
pub use kind::{Kind, UnknownKind};
pub use phone::{Region, UnknownRegion};
pub use shape::KeyShape;
