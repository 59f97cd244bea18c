//! `psi-cli db publish` and `psi-cli lookup-server`, and the client's side of both.

use std::path::PathBuf;

use super::ListenArgs;

#[derive(clap::Args)]
#[command(after_help = PUBLISH_EXAMPLES)]
pub(crate) struct PublishArgs {
    /// The database
    #[arg(long, value_name = "DIR")]
    pub(crate) db: PathBuf,

    /// A directory, or a bucket whose settings are in the AWS_* environment variables
    #[arg(long, value_name = "DIR|s3://BUCKET/PREFIX")]
    pub(crate) to: PathBuf,

    /// Leave out the table, which only lookup servers need
    #[arg(long)]
    pub(crate) no_table: bool,

    /// How long superseded pieces stay for readers that are still fetching them
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    pub(crate) keep: u64,

    /// Then put the key and the manifest into this directory, for a replica's server --db
    #[arg(long, value_name = "DIR")]
    pub(crate) replica: Option<PathBuf>,
}

const PUBLISH_EXAMPLES: &str = "\
Examples:
  psi-cli db publish --db users.db --to /var/www/psi
  psi-cli db publish --db users.db --to s3://example/psi --replica users.replica";

#[derive(clap::Args)]
#[command(after_help = SERVER_EXAMPLES)]
#[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:7741")))]
pub(crate) struct LookupServerArgs {
    /// Where db publish wrote to; of an HTTP server, a copy is kept under --state
    #[arg(long, value_name = "DIR|URL")]
    pub(crate) snapshot: PathBuf,

    #[command(flatten)]
    pub(crate) listen: ListenArgs,
}

const SERVER_EXAMPLES: &str = "\
Examples:
  psi-cli lookup-server --snapshot /var/www/psi
  psi-cli lookup-server --snapshot https://cdn.example.org/psi --state /var/lib/psi-lookup";

// Addresses and URLs are parsed later: the parser's own errors would repeat their secrets.
#[derive(clap::Args)]
#[command(next_help_heading = "Large sets")]
pub(crate) struct LookupArgs {
    /// Give this twice to download nothing and ask two lookup servers; if they collude, they
    /// learn enough to identify the items
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    #[arg(env = "PSI_PIR", hide_env_values = true)]
    pub(crate) pir: Vec<String>,

    /// Download nothing and show the items' digests to this lookup server
    #[arg(long, value_name = "ADDRESS", conflicts_with = "pir")]
    #[arg(env = "PSI_TRUSTED_LOOKUP", hide_env_values = true)]
    pub(crate) trusted_lookup: Option<String>,

    /// Fetch the snapshot from this HTTP server [default: the one that the server names]
    #[arg(long, value_name = "URL", conflicts_with_all = ["pir", "trusted_lookup"])]
    pub(crate) mirror: Option<String>,

    /// Fetch the snapshot from the server alone
    #[arg(long, conflicts_with = "mirror")]
    pub(crate) no_mirror: bool,
}
