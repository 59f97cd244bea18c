//! `psi-cli db`.

use std::path::PathBuf;

use clap::Subcommand;

use super::{InputArgs, SetArgs};

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub(crate) enum DbCommand {
    /// Make a database of a file's items
    Build {
        /// A new or empty directory
        #[arg(long, value_name = "DIR")]
        db: PathBuf,
        /// The items; - is standard input
        #[arg(long, value_name = "FILE")]
        input: PathBuf,
        /// Replace a database that the directory already holds; its address stays valid
        #[arg(long)]
        force: bool,
        /// Take only the kind and the label columns from the file, and leave the set empty
        #[arg(long)]
        empty: bool,
        #[command(flatten)]
        read: InputArgs,
        #[command(flatten)]
        settings: SetArgs,
    },
    /// Add a file's items; those that are there already take the new labels
    Add(ChangeArgs),
    /// Remove a file's items; those that are not there are ignored
    Remove(ChangeArgs),
    /// Put the set under a new key; the file must hold exactly the current set
    RotateKey(ChangeArgs),
    /// Turn a slice of the input into a sorted run, on any machine with a copy of the database
    Evaluate {
        #[command(flatten)]
        slice: ChangeArgs,
        /// The run
        #[arg(long, value_name = "FILE", help_heading = None)]
        output: PathBuf,
    },
    /// Add the items of runs
    Merge {
        /// The database
        #[arg(long, value_name = "DIR")]
        db: PathBuf,
        /// What `db evaluate` wrote
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<PathBuf>,
    },
    /// Put the snapshot and the lookup table where mirrors and lookup servers find them
    Publish(super::PublishArgs),
    /// Describe a database
    Info {
        /// The database
        #[arg(long, value_name = "DIR")]
        db: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check every file of a database
    Verify {
        /// The database
        #[arg(long, value_name = "DIR")]
        db: PathBuf,
    },
}

const EXAMPLES: &str = "\
Examples:
  psi-cli db build --db users.db --input users.txt
  psi-cli db add --db users.db --input joined-today.txt
  psi-cli db info --db users.db";

#[derive(clap::Args)]
pub(crate) struct ChangeArgs {
    /// The database
    #[arg(long, value_name = "DIR")]
    pub(crate) db: PathBuf,

    /// The items; - is standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) input: PathBuf,

    /// The label columns, in the set's order [default: those with the set's label names]
    #[arg(long, value_name = "NAME")]
    pub(crate) label_column: Vec<String>,

    #[command(flatten)]
    pub(crate) read: InputArgs,
}
