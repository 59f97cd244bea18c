//! `psi-cli server`.

use std::path::PathBuf;

use clap::{ArgGroup, ValueEnum};

use super::{InputArgs, SetArgs};

/// A database has its settings already.
const BUILD_OPTIONS: [&str; 19] = [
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

    /// Where to keep clients' precomputation; not in a backup [default: the user's state directory]
    #[arg(long, value_name = "DIR")]
    pub(crate) state: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) listen: ListenArgs,

    #[command(flatten)]
    pub(crate) read: InputArgs,

    #[command(flatten)]
    pub(crate) settings: SetArgs,
}

const EXAMPLES: &str = "\
Examples:
  psi-cli server --input users.txt
  psi-cli server --input customers.csv --column email --label-column tier
  psi-cli server --db users.db --listen 0.0.0.0:7740 --advertise psi.example.org";

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct ListenArgs {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7740")]
    pub(crate) listen: String,

    /// The host to put into the address, where clients know this machine by another name
    #[arg(long, value_name = "HOST")]
    pub(crate) advertise: Option<String>,

    /// Write the address to this private file, and print it without its token
    #[arg(long, value_name = "FILE")]
    pub(crate) address_file: Option<PathBuf>,

    /// Admit clients that have no token
    #[arg(long)]
    pub(crate) public: bool,

    /// Items a day for a token or an anonymous address [default: 10000000 and 50000]
    #[arg(long, value_name = "ITEMS")]
    pub(crate) budget: Option<u64>,

    /// Use this PEM certificate chain rather than the server's own certificate
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Reveal {
    Matches,
    Count,
}
