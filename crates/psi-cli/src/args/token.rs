//! `psi-cli token`.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum TokenCommand {
    /// Make a token, and print the address that holds it; it cannot be shown again
    #[command(after_help = EXAMPLES)]
    Create {
        /// Whose it is, for the log
        name: String,

        #[command(flatten)]
        place: TokenPlace,

        /// Its items a day [default: the server's --budget]
        #[arg(long, value_name = "ITEMS")]
        budget: Option<u64>,

        /// The server's address, with or without a token [default: the database's, on this machine]
        #[arg(long, required_unless_present = "db")]
        address: Option<String>,
    },
    /// Print the tokens' names, budgets and states
    List {
        #[command(flatten)]
        place: TokenPlace,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Refuse a token for good, and end its sessions
    Revoke {
        /// Its name; default is the one that the server prints
        name: String,

        #[command(flatten)]
        place: TokenPlace,
    },
}

const EXAMPLES: &str = "\
Examples:
  psi-cli token create acme --db users.db --budget 200000
  psi-cli token create acme --db users.db --address psi://psi.example.org:7740/PIN";

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct TokenPlace {
    /// The database whose servers admit the tokens
    #[arg(long, value_name = "DIR")]
    pub(crate) db: Option<PathBuf>,

    /// A directory of tokens, for servers that are given --tokens
    #[arg(long, value_name = "DIR")]
    pub(crate) tokens: Option<PathBuf>,
}
