//! `psi-cli token`.

use std::{
    io::{Write, stdout},
    time::SystemTime,
};

use anyhow::Result;
use indicatif::HumanDuration;
use psi_service::{Address, Database, Server, TokenInfo, Tokens};
use serde_json::json;

use crate::{
    args::{TokenCommand, TokenPlace, parse},
    console::Console,
};

pub(super) async fn run(command: TokenCommand, console: Console) -> Result<()> {
    match command {
        TokenCommand::Create { name, place, budget, address } => {
            let (tokens, database) = open(place).await?;
            let address = match (address, database) {
                (Some(address), _) => parse(&address)?,
                (None, database) => {
                    let server = Server::new(database.expect("the parser requires one"));
                    let pin = Some(server.pin()?);
                    Address { host: "127.0.0.1".to_owned(), port: 7740, token: None, pin }
                }
            };
            let token = Some(tokens.create(&name, budget).await?);
            writeln!(stdout(), "{}", Address { token, ..address }.expose())?;
        }
        TokenCommand::List { place, json } => {
            let tokens = open(place).await?.0.list().await?;
            writeln!(stdout(), "{}", if json { as_json(&tokens) } else { as_table(&tokens) })?;
        }
        TokenCommand::Revoke { name, place } => {
            open(place).await?.0.revoke(&name).await?;
            console.say(format_args!("revoked {name}; running servers follow within a second"));
        }
    }
    Ok(())
}

async fn open(place: TokenPlace) -> Result<(Tokens, Option<Database>)> {
    let Some(directory) = place.db else {
        return Ok((Tokens::directory(place.tokens.expect("the parser requires one")), None));
    };
    let database = Database::open(directory).await?;
    Ok((database.tokens(), Some(database)))
}

fn as_json(tokens: &[TokenInfo]) -> String {
    let describe = |token: &TokenInfo| {
        let created = token.created.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
        let created = created.map(|since| since.as_secs());
        json!({"name": token.name, "budget": token.budget, "created": created, "revoked": token.revoked})
    };
    format!("{:#}", serde_json::Value::from_iter(tokens.iter().map(describe)))
}

fn as_table(tokens: &[TokenInfo]) -> String {
    let width = tokens.iter().map(|token| token.name.len()).max().unwrap_or(0);
    let line = |[name, budget, state, age]: [&str; 4]| {
        format!("{name:<width$}  {budget:>12}  {state:<7}  {age}").trim_end().to_owned()
    };
    let rows = tokens.iter().map(|token| {
        let budget = token.budget.map_or("the server's".to_owned(), |items| items.to_string());
        let age =
            token.created.map(|at| HumanDuration(at.elapsed().unwrap_or_default()).to_string());
        let state = if token.revoked { "revoked" } else { "valid" };
        line([&token.name, &budget, state, &age.unwrap_or_default()])
    });
    rows.fold(line(["name", "items a day", "state", "age"]), |table, row| table + "\n" + &row)
}
