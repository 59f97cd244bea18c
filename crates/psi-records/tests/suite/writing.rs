use psi_records::{Error, OutputFormat, ReadOptions, WriteOptions};
use serde_json::{Value, json};

use crate::harness::*;

fn labelled(table: &str, names: &[&str]) -> Server {
    let label_columns = Some(names.iter().map(|&name| name.into()).collect());
    Server::new("a.csv", table, &ReadOptions { label_columns, ..columns(&["1"]) })
}

fn members() -> Server {
    labelled("email,plan,seats\na@x.org,\"gold, old\",2\nb@x.org,free,\n", &["plan", "seats"])
}

#[test]
fn records_come_back_whole_in_order_with_duplicates() {
    let server = Server::new("-", "a@x.org\nb@x.org\n", &auto());
    let file = b"Title\r\nName;Email\r\n\"B\r\nob\";B@x.org\r\nCy;c@x.org\r\nJos\xe9; a@x.org\r\nNil;\r\nBob;b@x.org";
    let [matched, unmatched] = server.answer("a.csv", file, auto(), OutputFormat::Same).unwrap();
    assert_eq!(
        matched,
        b"Name;Email\r\n\"B\r\nob\";B@x.org\r\nJos\xe9; a@x.org\r\nBob;b@x.org\r\n"
    );
    assert_eq!(unmatched, b"Name;Email\r\nCy;c@x.org\r\nNil;\r\n");
}

#[test]
fn labels_are_added_in_every_format() {
    for (name, file, expected) in [
        ("-", "A <a@x.org>\nc@x.org\n", "A <a@x.org>,\"gold, old\",2\n"),
        ("a.csv", "email\n\"b@x.org\"\n", "email,plan,seats\nb@x.org,free,\n"),
        (
            "a.csv",
            "email;n\nb@x.org\na@x.org;1;;\n",
            "email;n;plan;seats\nb@x.org;;free;\na@x.org;1;gold, old;2\n",
        ),
        (
            "a.csv",
            "n;email\n1;a@x.org ::: b@x.org ::: a@x.org\n",
            "n;email;plan;seats\n1;a@x.org ::: b@x.org ::: a@x.org;gold, old ::: free;2 ::: \n",
        ),
        (
            "-",
            "{\"email\": \"b@x.org\"}",
            "{\"email\": \"b@x.org\",\"psi_labels\":{\"plan\":\"free\",\"seats\":\"\"}}\n",
        ),
        (
            "-",
            "BEGIN:VCARD\nEMAIL:c@x.org\nEMAIL:a@x.org\nEND:VCARD",
            "BEGIN:VCARD\nEMAIL:c@x.org\nEMAIL:a@x.org\nX-PSI-PLAN:gold\\, old\nX-PSI-SEATS:2\nEND:VCARD\n",
        ),
    ] {
        assert_eq!(members().matches(name, file, auto()), expected);
    }
}

#[test]
fn json_keeps_every_column() {
    let file = "n,n,email\n1,2,b@x.org\n";
    let outputs = members().answer("a.csv", file, auto(), OutputFormat::Json).unwrap();
    let record = json!({"n": "1", "n (2)": "2", "email": "b@x.org"});
    assert_eq!(
        outputs.map(|output| serde_json::from_slice::<Value>(&output).unwrap()),
        [
            json!([{"line": 2, "record": record, "labels": {"plan": "free", "seats": ""}}]),
            json!([])
        ]
    );
}

#[test]
fn labels_and_their_names_are_neither_formulas_nor_escapes() {
    for (label, written) in [
        ("=cmd|' /C calc'!A0", "'=cmd|' /C calc'!A0"),
        ("+1+1", "'+1+1"),
        (" @SUM(1)", "' @SUM(1)"),
        ("a;-2*3", "a;'-2*3"),
        ("\t=1", "\\t=1"),
        ("-2.5", "-2.5"),
        ("a\u{1b}[2J\u{9b}\u{202e}\r\n=1", "a\\u{1b}[2J\\u{9b}\\u{202e}\\r\\n=1"),
    ] {
        let options = ReadOptions { columns: vec!["id".into()], ..auto() };
        let mut records = open("a.csv", "id\nk\n", &options).unwrap().into_records().unwrap();
        let mut write = |format| {
            let (options, mut out) =
                (WriteOptions { format, label_names: vec![label.into()] }, Vec::new());
            let summary = records.write(|_| Some(label.as_bytes()), &options, &mut out, None);
            assert_eq!(summary.unwrap().to_string(), "1 of 1 record matched");
            String::from_utf8(out).unwrap()
        };
        assert_eq!(write(OutputFormat::Same), format!("id,{written}\nk,{written}\n"));
        let json = write(OutputFormat::Json);
        assert!(!json.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()[0]["labels"][label], label);
    }
}

#[test]
fn a_malformed_label_is_an_error() {
    let mut records = open("-", "k\n", &auto()).unwrap().into_records().unwrap();
    let options = WriteOptions { label_names: vec!["a".into(), "b".into()], ..Default::default() };
    let outcome = records.write(|_| Some(b"\x09a"), &options, &mut Vec::new(), None);
    assert!(matches!(outcome, Err(Error::BadLabel { line: 1 })));
}

#[test]
fn wide_rows_come_back_from_the_temporary_file() {
    let row = |n: usize| format!("{n}@x.org,{}\n", "w".repeat(10_000 + n));
    let file: String = (0..1500).map(row).collect();
    let server = Server::new("-", "0@x.org\n1499@x.org\n", &auto());
    let matched = server.matches("-", format!("email,notes\n{file}"), auto());
    assert!(matched == format!("email,notes\n{}{}", row(0), row(1499)));
}
