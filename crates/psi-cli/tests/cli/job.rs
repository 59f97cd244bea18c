use std::{io::Write, net::TcpStream, os::unix::fs::PermissionsExt};

use crate::support::{Desk, Run, lines};

#[test]
fn the_client_prints_its_own_lines_in_order_with_stats() {
    let desk = Desk::new();
    desk.write("users.txt", "carol\nSmith, John\nalice\nalice\n\n");
    desk.write("mine.txt", "alice\nmallory\n\nSmith, John\n alice \n");
    let server = desk.serve("server --input users.txt");
    let matches = desk.ok(&format!("client {server} --input mine.txt --stats stats.json"));
    assert_eq!(matches, "alice\nSmith, John\n alice \n");

    let stats = desk.json("stats.json");
    assert_eq!((&stats["items"], &stats["matches"]), (&4.into(), &3.into()));
    assert_eq!(stats["phases"]["base"]["received"], 0);
    assert!(stats["phases"]["setup"]["seconds"].as_f64().unwrap() > 0.0);
    assert!((96..128).contains(&stats["phases"]["online"]["sent"].as_u64().unwrap()));
}

#[test]
fn empty_sets_and_no_matches_are_no_failure() {
    let desk = Desk::new();
    desk.write("empty.txt", "");
    desk.write("few.txt", lines(0..3));
    desk.write("many.txt", lines(3..2000));
    let (empty, few) =
        (desk.serve("server --input empty.txt"), desk.serve("server --input few.txt"));
    for (server, input) in [(&empty, "few.txt"), (&few, "empty.txt"), (&few, "many.txt")] {
        assert_eq!(desk.ok(&format!("client {server} --input {input}")), "");
    }
}

#[test]
fn a_failure_names_its_cause_and_leaves_no_output_or_token() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..10));
    let server = desk.serve("server --input users.txt --budget 15");
    let other = desk.serve("server --input users.txt");
    let parts = |address: &str| -> [String; 3] {
        let parts: Vec<_> = address[6..].split(['@', '/']).map(str::to_owned).collect();
        parts.try_into().unwrap()
    };
    let ([token, endpoint, pin], [other_token, _, other_pin]) =
        (parts(&server.address), parts(&other.address));
    TcpStream::connect(&endpoint).unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(desk.ok(&format!("client {server} --input users.txt")), lines(0..10));

    for (address, cause) in [
        (format!("psi://{other_token}@{endpoint}/{pin}"), "does not accept this token"),
        (format!("psi://{token}@{endpoint}/{other_pin}"), "does not match the pin"),
        (server.address.clone(), "5 of 15 left"),
    ] {
        let message = desk.fails(&format!("client {address} --input users.txt --output out.txt"));
        assert!(message.contains(cause), "{message}");
        assert!(!message.contains(&token) && !message.contains(&other_token));
        assert!(!desk.path("out.txt").exists());
    }
    assert_eq!(
        desk.run(&format!("client {server} --input users.txt --output ./users.txt")).code,
        Some(2)
    );
}

#[test]
fn matched_and_unmatched_records_cannot_share_standard_output() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..2));
    desk.write("mine.txt", lines(1..3));
    let server = desk.serve("server --input users.txt");
    let client = format!("client {server} --input mine.txt --unmatched -");
    let run = desk.run(&client);
    assert_eq!((run.code, run.stdout.as_str()), (Some(2), ""), "{}", run.stderr);
    assert_eq!(desk.ok(&format!("{client} --output out.txt")), lines(2..3));
}

#[test]
fn files_are_finished_even_if_nobody_reads_the_matches() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..2));
    desk.write("mine.txt", lines(1..3));
    let server = desk.serve("server --input users.txt");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut client = desk.command(&format!("client {server} --input mine.txt --unmatched rest"));
    assert_eq!(Run::of(client.stdout(writer)).code, Some(0));
    assert_eq!(desk.read("rest"), lines(2..3));
}

#[test]
fn an_address_file_is_private_and_keeps_the_token_off_standard_output() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..3));
    let server = desk.serve("server --input users.txt --address-file address");
    assert!(!server.address.contains('@'));
    assert_eq!(desk.path("address").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let run =
        Run::of(desk.command("client --input users.txt").env("PSI_ADDRESS", desk.read("address")));
    assert_eq!(run.stdout, lines(0..3));
}

#[test]
fn the_server_exits_cleanly_on_sigterm() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..3));
    let mut server = desk.serve("server --input users.txt");
    Run::of(desk.program("sh").arg("-c").arg(format!("kill {}", server.child.id())));
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_label_cannot_become_a_formula_or_an_escape_sequence() {
    let desk = Desk::new();
    desk.write("set.csv", "email,note\nada@example.org,=1+1\nbob@example.org,\x1b[2Jboo\n");
    desk.write("mine.csv", "Email\nada@example.org\nbob@example.org\ncy@example.org\n");
    let server = desk.serve("server --input set.csv --column email --label-column note");
    let matches = desk.ok(&format!("client {server} --input mine.csv --unmatched rest.csv"));
    assert_eq!(matches, "Email,note\nada@example.org,'=1+1\nbob@example.org,\\u{1b}[2Jboo\n");
    assert_eq!(desk.read("rest.csv"), "Email\ncy@example.org\n");
    desk.ok(&format!("client {server} --input mine.csv --format json --output out.json"));
    assert!(desk.json("out.json")[0].to_string().contains(r#""note":"=1+1""#));
}

#[test]
fn the_client_says_when_security_is_lower_and_can_demand_proofs() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..2));
    let weaker = desk.serve("server --input users.txt --protocol rsa --rsa-bits 2048");
    let run = desk.run(&format!("client {weaker} --input users.txt"));
    assert!(run.stderr.contains("rsa (2048 bits), which has 112-bit security"), "{}", run.stderr);
    assert_eq!(run.stdout, lines(0..2));
    assert!(
        desk.fails(&format!("client {weaker} --input users.txt --verifiable")).contains("prove")
    );
    let proving = desk.serve("server --input users.txt --verifiable");
    assert_eq!(desk.ok(&format!("client {proving} --input users.txt --verifiable")), lines(0..2));
}

#[test]
fn the_portable_back_end_agrees_with_the_fast_one() {
    let desk = Desk::new();
    desk.write("users.txt", lines(0..40));
    desk.write("mine.txt", lines(20..60));
    for protocol in ["dh", "dh --group gls254", "dh --group p256", "nr", "gc-aes", "gc-lowmc"] {
        let server = desk.serve(&format!("server --input users.txt --protocol {protocol}"));
        let mut client = desk.command(&format!("client {server} --input mine.txt"));
        assert_eq!(
            Run::of(client.env("PSI_BACKEND", "portable")).stdout,
            lines(20..40),
            "{protocol}"
        );
    }
}

#[test]
fn records_in_partitions_that_were_not_fetched_are_unchecked_rather_than_unmatched() {
    let desk = Desk::new();
    desk.write("set.txt", "+4915112345678\n+14155550123\n");
    desk.write("mine.txt", "+4915112345678\n+4915112345679\n+14155550123\n");
    let server = desk.serve("server --input set.txt --partition-by-country");
    let files = "--unmatched rest --unchecked open";
    let run = desk.run(&format!("client {server} --input mine.txt --partition 49 {files}"));
    assert!(
        run.stderr.contains("the server learns") && run.stderr.contains("1 items are unchecked")
    );
    let outputs = [run.stdout, desk.read("rest"), desk.read("open")];
    assert_eq!(outputs, ["+4915112345678\n", "+4915112345679\n", "+14155550123\n"]);
}
