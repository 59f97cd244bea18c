//! `psi-cli client`.

use std::path::PathBuf;

use psi_records::OutputFormat;

use super::InputArgs;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ClientArgs {
    /// The psi://… line that the server printed
    // Parsed later: the parser's own errors would repeat the token.
    #[arg(env = "PSI_ADDRESS", hide_env_values = true)]
    pub(crate) address: String,

    /// The file to match; - is standard input
    #[arg(long, value_name = "FILE", required_unless_present = "precompute")]
    pub(crate) input: Option<PathBuf>,

    /// Write the matching records to this file [default: standard output]
    #[arg(long, value_name = "FILE", requires = "input")]
    pub(crate) output: Option<PathBuf>,

    /// Write the other records to this file; - with --output is standard output
    #[arg(long, value_name = "FILE", requires = "input")]
    pub(crate) unmatched: Option<PathBuf>,

    /// The format of the results: same (as the input) or json
    #[arg(long, default_value = "same")]
    pub(crate) format: OutputFormat,

    /// Write each phase's time and traffic to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub(crate) stats: Option<PathBuf>,

    /// Keep the server's snapshot in this directory [default: the user's cache directory]
    #[arg(long, value_name = "DIR")]
    pub(crate) cache: Option<PathBuf>,

    /// Keep nothing on disk
    #[arg(long, conflicts_with_all = ["cache", "precompute", "reuse_key"])]
    pub(crate) no_cache: bool,

    /// Fetch the snapshot and store material for N items, so that later runs are online only
    #[arg(long, value_name = "N")]
    pub(crate) precompute: Option<u64>,

    /// Give the server the matches too; it must pass --share-result as well
    #[arg(long, requires = "input")]
    pub(crate) share_result: bool,

    /// Fetch only this partition, a column's value or a country code; the server learns the choice
    #[arg(long, value_name = "NAME")]
    pub(crate) partition: Vec<String>,

    /// Fetch only the countries of the input's phone numbers; the server learns those countries
    #[arg(long, conflicts_with = "partition")]
    pub(crate) needed_partitions: bool,

    /// Write the records that could be in a partition that was not fetched to this file
    #[arg(long, value_name = "FILE", requires_all = ["input", "partition"])]
    pub(crate) unchecked: Option<PathBuf>,

    /// With ole, take tuples from this dealer if the server names it too
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) dealer: Option<String>,

    /// Refuse a server that does not prove its replies
    #[arg(long)]
    pub(crate) verifiable: bool,

    /// With commutative-dh, keep the key and filter for later runs; the server can then see which
    /// items repeat and, if it cheats, test guesses at them
    #[arg(long)]
    pub(crate) reuse_key: bool,

    #[command(flatten)]
    pub(crate) read: InputArgs,

    #[command(flatten)]
    pub(crate) lookup: super::LookupArgs,
}

const EXAMPLES: &str = "\
Examples:
  psi-cli client ADDRESS --input mine.txt
  psi-cli client ADDRESS --input contacts.vcf --region DE --output on-the-service.vcf
  psi-cli client ADDRESS --input customers.xlsx --column email --unmatched only-ours.csv
  psi-cli client ADDRESS --input passwords.txt --hash-passwords";
