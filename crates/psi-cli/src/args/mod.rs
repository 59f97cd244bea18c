//! The command line. Doc comments here are the help text.

mod client;
mod db;
mod input;
mod listen;
mod lookup;
mod ole;
mod server;
mod set;
mod token;

use std::{fmt::Display, num::NonZero, path::Path, str::FromStr};

use clap::{Parser, Subcommand};
pub(crate) use client::ClientArgs;
pub(crate) use db::{ChangeArgs, DbCommand};
pub(crate) use input::InputArgs;
pub(crate) use listen::{ListenArgs, LogFormat};
pub(crate) use lookup::{LookupArgs, LookupServerArgs, PublishArgs};
pub(crate) use ole::{DealerArgs, OleArgs, Tuples};
pub(crate) use server::{Reveal, ServerArgs};
pub(crate) use set::{ProtocolArgs, SetArgs};
pub(crate) use token::{TokenCommand, TokenPlace};

use crate::failure::Usage;

/// Private set intersection: a client learns which of its items are in a server's set, and neither
/// side learns the other's remaining items.
#[derive(Parser)]
#[command(name = "psi-cli", version, max_term_width = 100, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Threads for the arithmetic [default: one a core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    pub(crate) threads: Option<NonZero<usize>>,

    /// Print only results and errors
    #[arg(long, short, global = true, help_heading = "General")]
    pub(crate) quiet: bool,

    /// With --version, name the instruction sets in use; PSI_BACKEND limits them
    #[arg(long = "verbose", requires = "version")]
    _verbose: bool,
}

const EXAMPLES: &str = "\
Examples:
  psi-cli demo
  psi-cli server --input users.txt          prints its ADDRESS
  psi-cli client ADDRESS --input mine.txt   prints my lines that the server also has

Exit status: 0 with or without matches, 1 on failure, 2 on wrong usage.";

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a server and a client on generated phone numbers, and show what each phase costs
    Demo(DemoArgs),
    /// Serve a set, and print the address that clients need
    Server(Box<ServerArgs>),
    /// Print the records of a file that a server's set also holds
    Client(Box<ClientArgs>),
    /// Keep a set in a durable database, so that its setup happens once
    #[command(subcommand)]
    Db(Box<DbCommand>),
    /// Answer private lookups in a published set, without its key or its items
    LookupServer(Box<LookupServerArgs>),
    /// Deal tuples to both sides of --protocol ole, as a third party that sees no item
    Dealer(Box<DealerArgs>),
    /// Give clients tokens of their own, and revoke them
    #[command(subcommand)]
    Token(Box<TokenCommand>),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(psi-cli completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
pub(crate) struct DemoArgs {
    /// The size of the server's set
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    pub(crate) server_items: u32,

    /// The size of the client's list
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    pub(crate) client_items: u32,

    #[command(flatten)]
    pub(crate) protocol: ProtocolArgs,
}

impl Command {
    pub(crate) fn serves(&self) -> bool {
        !matches!(self, Self::Client(_) | Self::Db(_) | Self::Token(_) | Self::Completions { .. })
    }
}

/// Parses an address or a URL. The parser's own errors would repeat the secret in it.
pub(crate) fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, Usage> {
    text.parse::<T>().map_err(|error| Usage(error.to_string()))
}

/// The value of a flag that takes a directory or a URL, if it is a URL.
pub(crate) fn as_url(place: &Path) -> Option<&str> {
    place.to_str().filter(|text| text.contains("://"))
}

/// A parser that lists an option's values in help, errors and completions.
fn one_of<T>(all: impl IntoIterator<Item = T>) -> impl clap::builder::TypedValueParser<Value = T>
where
    T: FromStr<Err: std::error::Error + Send + Sync> + ToString + Clone + Send + Sync + 'static,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(all.into_iter().map(|value| value.to_string()))
        .try_map(|name| name.parse::<T>())
}
