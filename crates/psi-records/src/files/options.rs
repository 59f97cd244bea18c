//! What the user can say about a file.

use std::str::FromStr;

use crate::{KeyShape, Kind, Region};

/// How to read a file. The default works everything out from the file itself.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// `--column`: the key, by name or by number from 1. Several make a compound key.
    pub columns: Vec<String>,
    /// `--label-column`. `None` takes the count of `HASH:count` lines, and otherwise no label.
    pub label_columns: Option<Vec<String>>,
    /// `--kind`, for every part of the key. `None` picks one from the first rows.
    pub kind: Option<Kind>,
    /// The shape of an existing set, which the items must follow. It overrides `kind`.
    pub shape: Option<KeyShape>,
    /// `--region`: where phone numbers without a country code are from.
    pub region: Option<Region>,
    /// `--encoding`, for text that is not UTF-8 and has no byte order mark.
    pub encoding: Option<Encoding>,
    /// `--hash-passwords`: the keys are plain passwords, to be hashed and never written out.
    pub hash_passwords: bool,
    /// `--input-format`, where the name and the contents mislead.
    pub format: Option<InputFormat>,
    /// `--header` or `--no-header`: whether the first row of a table names its columns.
    pub header: Option<bool>,
    /// `--sheet`: the worksheet of an xlsx file, by name or by number from 1.
    pub sheet: Option<String>,
}

/// A text format. Compression, xlsx and Parquet are always known by their first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// `lines`: every line is one item.
    Lines,
    /// `csv`: a table, separated by commas, semicolons, tabs or bars.
    Csv,
    /// `tsv`: a table, separated by tabs.
    Tsv,
    /// `jsonl`: one JSON value a line.
    JsonLines,
    /// `vcard`: an address book.
    Vcard,
}

/// How results are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    /// `same`: the input's own format; CSV for xlsx and Parquet.
    #[default]
    Same,
    /// `json`: an array with an object for each record.
    Json,
}

/// A character encoding, parsed from a WHATWG label such as `windows-1252` or `utf-16le`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

/// The text is none of an option's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct UnknownValue(&'static str);

impl FromStr for InputFormat {
    type Err = UnknownValue;

    /// Takes the usual file name extensions too.
    fn from_str(name: &str) -> Result<Self, UnknownValue> {
        match name.to_ascii_lowercase().as_str() {
            "lines" => Ok(Self::Lines),
            "csv" | "psv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "jsonl" | "ndjson" | "json" => Ok(Self::JsonLines),
            "vcard" | "vcf" => Ok(Self::Vcard),
            _ => Err(UnknownValue("lines, csv, tsv, jsonl or vcard")),
        }
    }
}

impl FromStr for OutputFormat {
    type Err = UnknownValue;

    fn from_str(name: &str) -> Result<Self, UnknownValue> {
        match name.to_ascii_lowercase().as_str() {
            "same" => Ok(Self::Same),
            "json" => Ok(Self::Json),
            _ => Err(UnknownValue("same or json")),
        }
    }
}

impl FromStr for Encoding {
    type Err = UnknownValue;

    fn from_str(label: &str) -> Result<Self, UnknownValue> {
        let find = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        let found = find(label).or_else(|| find(&label.replace('-', "")));
        found
            .map(Self)
            .ok_or(UnknownValue("an encoding such as windows-1252, utf-16le or shift_jis"))
    }
}
