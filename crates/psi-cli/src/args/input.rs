//! How to read an input file.

use psi_records::{Encoding, InputFormat, ReadOptions, Region};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the input")]
pub(crate) struct InputArgs {
    /// The key column, by name or by number from 1; repeat it for a compound key
    #[arg(long, value_name = "NAME")]
    column: Vec<String>,

    /// The country of phone numbers that have no country code, such as DE or US
    #[arg(long, value_name = "CC")]
    region: Option<Region>,

    /// The items are plain passwords: hash them here, and never print them
    #[arg(long)]
    hash_passwords: bool,

    /// The encoding of text that is neither UTF-8 nor has a byte order mark, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,

    /// The format, where name and contents mislead: lines, csv, tsv, jsonl or vcard
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<InputFormat>,

    /// The table's first row names its columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The table's first row is a record
    #[arg(long)]
    no_header: bool,

    /// The worksheet of an xlsx file, by name or by number from 1
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl InputArgs {
    /// The options for reading keys and no labels.
    pub(crate) fn options(&self) -> ReadOptions {
        ReadOptions {
            columns: self.column.clone(),
            label_columns: Some(Vec::new()),
            region: self.region,
            encoding: self.encoding,
            hash_passwords: self.hash_passwords,
            format: self.input_format,
            header: (self.header || self.no_header).then_some(self.header),
            sheet: self.sheet.clone(),
            ..ReadOptions::default()
        }
    }
}
