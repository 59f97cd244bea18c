//! `psi-cli server`.

use std::path::PathBuf;

use clap::{ArgGroup, ValueEnum};

use super::{InputArgs, ListenArgs, SetArgs};

/// A database has its settings already.
const BUILD_OPTIONS: &[&str] = &[
    "partition_by_country",
    "partition_column",
    "column",
    "region",
    "hash_passwords",
    "encoding",
    "input_format",
    "header",
    "no_header",
    "sheet",
    "kind",
    "label_column",
    "label_size",
    "no_labels",
    "protocol",
    "group",
    "verifiable",
    "rsa_bits",
    "lowmc",
    "filter",
    "fpp_bits",
];

#[derive(clap::Args)]
#[command(group = ArgGroup::new("set").required(true), after_help = EXAMPLES)]
pub(crate) struct ServerArgs {
    /// Serve this file's items under a new key; - is standard input
    #[arg(long, value_name = "FILE", group = "set")]
    pub(crate) input: Option<PathBuf>,

    /// Serve this database and follow its changes
    #[arg(long, value_name = "DIR", group = "set", conflicts_with_all = BUILD_OPTIONS)]
    pub(crate) db: Option<PathBuf>,

    /// What a client learns; count needs --protocol commutative-dh
    #[arg(long, default_value = "matches")]
    pub(crate) reveal: Reveal,

    /// Take the matches of clients that pass --share-result too
    #[arg(long)]
    pub(crate) share_result: bool,

    /// Append shared matches to this file [default: standard error]
    #[arg(long, value_name = "FILE", requires = "share_result")]
    pub(crate) output: Option<PathBuf>,

    /// Send clients to this HTTP server for the snapshot; it serves what db publish wrote
    #[arg(long, value_name = "URL", conflicts_with = "input")]
    pub(crate) mirror: Option<String>,

    /// How long after a change clients may use lookup servers that lack it [default: 600]
    #[arg(long, value_name = "SECONDS", conflicts_with = "input")]
    pub(crate) max_lag: Option<u64>,

    #[command(flatten)]
    pub(crate) listen: ListenArgs,

    #[command(flatten)]
    pub(crate) read: InputArgs,

    #[command(flatten)]
    pub(crate) settings: SetArgs,

    #[command(flatten)]
    pub(crate) ole: super::OleArgs,
}

const EXAMPLES: &str = "\
Examples:
  psi-cli server --input users.txt
  psi-cli server --input customers.csv --column email --label-column tier
  psi-cli server --db users.db --listen 0.0.0.0:7740 --advertise psi.example.org";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Reveal {
    Matches,
    Count,
}
