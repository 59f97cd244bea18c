//! `psi-cli dealer`, and the options of a server that runs ole.

use clap::ValueEnum;

use super::ListenArgs;

#[derive(clap::Args)]
#[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:7742")), after_help = EXAMPLES)]
pub(crate) struct DealerArgs {
    #[command(flatten)]
    pub(crate) listen: ListenArgs,
}

const EXAMPLES: &str = "\
Examples:
  psi-cli dealer                            prints its address, DEALER
  psi-cli server --input theirs.csv --protocol ole --dealer DEALER
  psi-cli client ADDRESS --input ours.csv --dealer DEALER

The dealer sees no item, but must collude with neither side.";

#[derive(clap::Args)]
#[command(next_help_heading = "With --protocol ole")]
pub(crate) struct OleArgs {
    /// Take tuples from this dealer when the client names it too
    // Parsed later: the parser's own errors would repeat the token.
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) dealer: Option<String>,

    /// Without a dealer, allow only this source; a cheating client can read the set through
    /// lattice [default: the faster; ot with --public or --dealer]
    #[arg(long, value_name = "SOURCE")]
    pub(crate) tuples: Option<Tuples>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Tuples {
    Ot,
    Lattice,
}
