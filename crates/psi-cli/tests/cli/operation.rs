use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::TcpStream,
    process::{Command, Stdio},
};

use crate::support::{Desk, Served, lines};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("set.txt", lines(0..20));
    desk.write("mine.txt", lines(15..25));
    desk.ok("db build --db db --input set.txt");
    desk
}

/// A token and a pin, at the place where a server now runs.
fn at(server: &Served, address: &str) -> String {
    let place = server.address.rsplit(['@', '/']).nth(1).unwrap();
    address.trim().replace("127.0.0.1:7740", place)
}

#[test]
fn by_default_a_budget_survives_a_killed_server() {
    let desk = desk();
    let server = desk.serve("server --db db --public --budget 15");
    desk.ok(&format!("client {server} --input mine.txt"));
    drop(server);
    let server = desk.serve("server --db db --public --budget 15");
    let message = desk.fails(&format!("client {server} --input mine.txt"));
    assert!(message.contains("5 of 15 left, refilled in 2"), "{message}");
}

#[test]
fn tokens_are_created_listed_and_revoked() {
    let desk = desk();
    let server = desk.serve("server --db db");
    let address = at(&server, &desk.ok("token create acme --db db --budget 500"));
    assert_eq!(desk.ok(&format!("client {address} --input mine.txt")), lines(15..20));
    assert!(desk.fails("token create acme --db db").contains("already"));
    assert!(desk.fails("token revoke nobody --db db").contains("no token named"));
    desk.ok("token revoke acme --db db");
    let listed: serde_json::Value = desk.ok("token list --db db --json").parse().unwrap();
    assert_eq!((&listed[1]["budget"], &listed[1]["revoked"]), (&500.into(), &true.into()));

    let server = desk.serve("server --db db");
    let address = address.replace(address.rsplit(['@', '/']).nth(1).unwrap(), "127.0.0.1:7740");
    let message = desk.fails(&format!("client {} --input mine.txt", at(&server, &address)));
    assert!(message.contains("does not accept this token"), "{message}");
    desk.ok("db verify --db db");
}

#[test]
fn a_server_without_a_database_takes_named_tokens_and_their_budgets() {
    let desk = desk();
    let server = desk.serve("server --input set.txt --protocol ole --tokens tokens");
    let address =
        desk.ok(&format!("token create acme --tokens tokens --budget 1 --address {server}"));
    assert!(desk.fails(&format!("client {address} --input mine.txt")).contains("1 of 1 left"));
}

#[test]
fn a_json_log_holds_no_item_or_token_and_few_lines_from_scanners() {
    let desk = desk();
    let mut command = desk.command("server --db db --log-format json --listen 127.0.0.1:0");
    command.stdout(Stdio::piped()).stderr(File::create(desk.path("log")).unwrap());
    let mut child = command.spawn().unwrap();
    let address = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut server = Served { child, address };
    let parts: Vec<_> = server.address.split(['@', '/']).collect();
    (0..200).for_each(|_| drop(TcpStream::connect(parts[3]).unwrap()));
    desk.ok(&format!("client {server} --input mine.txt"));
    Command::new("kill").arg(server.child.id().to_string()).status().unwrap();
    assert!(server.child.wait().unwrap().success());

    let log = desk.read("log");
    let events: Vec<serde_json::Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    assert!(events.len() < 12 && !log.contains("user-") && !log.contains(parts[2]), "{log}");
    assert!(events.iter().any(|event| event["account"] == "default"), "{log}");
}
