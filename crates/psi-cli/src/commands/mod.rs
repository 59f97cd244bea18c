//! One module for each command.

mod client;
mod db;
mod dealer;
mod demo;
mod listen;
mod lookup;
mod server;
mod token;

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

use crate::{
    args::{Cli, Command},
    console::Console,
};

pub(crate) async fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Demo(args) => demo::run(args, console).await,
        Command::Server(args) => server::run(*args, console).await,
        Command::Client(args) => client::run(*args, console).await,
        Command::Db(command) => db::run(*command, console).await,
        Command::LookupServer(args) => lookup::run(*args, console).await,
        Command::Dealer(args) => dealer::run(*args, console).await,
        Command::Token(command) => token::run(*command, console).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "psi-cli", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
