use std::{env, fs, io::Write, path::Path};

use proptest::prelude::*;
use psi_records::{Kind, ReadOptions, Unusable};

use crate::{harness::*, seeded};

const ADDRESSES: [&str; 2] = ["ada@example.org", "bob@example.org"];

#[test]
fn every_line_of_a_list_is_an_item() {
    for name in ["-", "list.txt", "list"] {
        for lines in [
            ["Smith, John", "Doe, Jane", "Roe, Richard"],
            ["password", "123456", "a;b"],
            ["name", "\"quoted\"", "#1"],
        ] {
            assert_eq!(items(name, lines.join("\n"), &auto()).unwrap(), lines);
        }
    }
    assert_eq!(items("-", "a\r\n\r\n \r\nb", &kind(Kind::Exact)).unwrap(), ["a", " ", "b"]);
}

#[test]
fn an_empty_file_is_an_empty_set() {
    for name in ["-", "a.txt", "a.csv", "a.jsonl", "a.vcf"] {
        for options in [auto(), columns(&["a", "b"]), kind(Kind::Phone)] {
            assert!(items(name, "\u{feff}\r\n", &options).unwrap().is_empty(), "{name}");
        }
    }
    assert!(items("a.csv", "name,city\n", &auto()).unwrap().is_empty());
}

#[test]
fn tables_as_they_are_exported() {
    for table in [
        "name,email\nAda,ada@example.org\nBob,bob@example.org",
        "\u{feff}Name;E-Mail\r\n\"L; Ada\";ADA@example.org\r\n;\r\n\r\nBob, Jr;bob@example.org\r\n",
        "Name\tEMAIL \rAda\tada@example.org\rBob\tbob@example.org\r",
        "sep=|\nname|email\n\"A\nda\"|ada@example.org\nBob|bob@example.org\n",
        "Customer list\nExported,2024-01-05\n\nid,name,e_mail\n1,Ada,ada@example.org\n2,Bob,bob@example.org\n",
        "Ada, \"ada@example.org\"\nBob, \"bob@example.org\"\n",
        "wer,wohin\nAda,ada@example.org\nBob,bob@example.org\n",
    ] {
        for name in ["-", "a.csv", "a.txt"] {
            assert_eq!(
                items(name, table, &kind(Kind::Email)).unwrap(),
                ADDRESSES,
                "{name} {table}"
            );
        }
        assert_eq!(items("a.csv", table, &auto()).unwrap(), ADDRESSES, "{table}");
    }
}

#[test]
fn a_padded_title_does_not_hide_a_table_on_standard_input() {
    let table = "Report,,\n,,\nid,name,email\n1,Ada,ada@example.org\n2,Bob,bob@example.org\n";
    assert_eq!(items("-", table, &auto()).unwrap(), ADDRESSES);
}

#[test]
fn one_column_loses_only_a_header() {
    assert_eq!(items("a.csv", "Customer ID\nC1\nC2\n", &auto()).unwrap(), ["C1", "C2"]);
    assert_eq!(
        items("a.csv", "name\nSmith, J\nAda\n\"B, C\"\n", &auto()).unwrap(),
        ["Smith, J", "Ada", "B, C"]
    );
    for lines in [["Ada", "Bob"], ["user-1", "user-2"], ["17", "18"], ADDRESSES] {
        assert_eq!(items("a.csv", lines.join("\n"), &auto()).unwrap(), lines);
    }
    let forced = |header| ReadOptions { header: Some(header), ..auto() };
    assert_eq!(items("a.csv", "fruit\nfig\n", &forced(true)).unwrap(), ["fig"]);
    assert_eq!(items("a.csv", "name\nfig\n", &forced(false)).unwrap(), ["name", "fig"]);
}

#[test]
fn encodings_and_compression() {
    let table = "name\temail\r\nÄda\tada@example.org\r\nBob\tbob@example.org\r\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = Vec::new();
    for half in utf16.chunks(utf16.len() / 2 + 1) {
        flate2::write::GzEncoder::new(&mut gzip, Default::default()).write_all(half).unwrap();
    }
    for bytes in [&utf16, &gzip, &zstd::encode_all(table.as_bytes(), 1).unwrap()] {
        assert_eq!(items("-", bytes, &auto()).unwrap(), ADDRESSES);
    }
    assert!(failure("-", &gzip[..gzip.len() - 9], &auto()).contains("cannot read"));
    assert!(failure("-", &utf16[2..], &auto()).contains("--encoding utf-16le"));

    let latin = b"name,city\nAda,Bonn\nJos\xe9,Wien\n";
    assert_eq!(items("a.csv", latin, &columns(&["city"])).unwrap(), ["Bonn", "Wien"]);
    let message = failure("a.csv", latin, &columns(&["name"]));
    assert!(message.starts_with("line 3:") && message.contains("--encoding"), "{message}");
    let options = ReadOptions { encoding: "latin-1".parse().ok(), ..columns(&["name"]) };
    assert_eq!(items("a.csv", latin, &options).unwrap(), ["Ada", "José"]);
}

#[test]
fn broken_tables_name_their_line() {
    let stray = "name,email\r\n\r\n\"A\r\nda\",a@b.org\r\n\"Bob,b@b.org\r\n\"Cy\",c@b.org\r\n";
    assert!(failure("a.csv", stray, &auto()).starts_with("line 5: a quote"));
    let shifted = "name,city\nAda,Bonn\nDoe, Jane,Wien\nBob,Rom\n";
    assert!(failure("a.csv", shifted, &columns(&["city"])).starts_with("line 3: the row has more"));
}

#[test]
fn json_lines() {
    let json = "{\"id\":18446744073709551617,\"email\":[\"ada@example.org\",\"b\\u006fb@example.org\"]}\n\n{\"id\":2,\"email\":null}\n";
    assert_eq!(items("-", json, &auto()).unwrap(), ADDRESSES);
    assert_eq!(items("-", json, &columns(&["ID"])).unwrap(), ["18446744073709551617", "2"]);
    assert!(failure("a.jsonl", format!("{json}{{\"id\":"), &auto()).starts_with("line 4:"));
}

#[test]
fn vcards_with_their_quirks() {
    let cards = "BEGIN:VCARD\r\r\nVERSION:3.0\r\r\nitem1.TEL;type=\"a:b\":0151 123\r\r\n 45678\r\r\nEND:VCARD\r\r\n\
        begin:vcard\nVERSION:2.1\nNOTE;ENCODING=QUOTED-PRINTABLE:a=\nTEL:030 999999\n\
        TEL;CELL;ENCODING=QUOTED-PRINTABLE:=2B1 415=\n 555 0123\nTEL:*#06#\n\
        AGENT:\nBEGIN:VCARD\nTEL:030 888888\nEND:VCARD\nend:vcard\n\n\
        BEGIN:VCARD\nFN:Nobody\nEND:VCARD\n\
        BEGIN:VCARD\nVERSION:4.0\nTEL;VALUE=uri:tel:+33-1-23-45-67-89;ext=5\nEND:VCARD";
    let records = open("-", cards, &phones("DE")).unwrap().into_records().unwrap();
    let expected = ["+4915112345678", "+14155550123", "+33123456789"];
    assert_eq!(records.items(), &expected.into_iter().collect());
    let report = records.report();
    assert_eq!((report.rows, report.empty), (4, 1));
    assert_eq!(report.first_unusable, [(6, Unusable::NotPhone)]);
    assert!(failure("-", &cards[..cards.len() - 9], &phones("DE")).contains("no END:VCARD"));
}

#[test]
fn a_range_of_hashes_takes_its_prefix_from_the_name() {
    let range = "1E4C9B93F3F0682250B6CF8331B7EE68FD8:3\r\n";
    assert_eq!(
        items("5BAA6.txt", range, &auto()).unwrap(),
        ["5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8"]
    );
    assert!(failure("-", range, &auto()).contains("first five digits"));
}

#[test]
#[ignore = "needs PSI_TEST_DATA"]
fn real_address_books() {
    let data = env::var("PSI_TEST_DATA").expect("PSI_TEST_DATA is not set");
    let read = |name| fs::read(Path::new(&data).join(name)).unwrap();
    for (name, numbers) in [
        ("vcard/gmail-single2.vcf", 11),
        ("vcard/thunderbird-MoreFunctionsForAddressBook-extension.vcf", 5),
    ] {
        assert_eq!(items("-", read(name), &phones("US")).unwrap().len(), numbers);
        assert_eq!(items("-", read(name), &kind(Kind::Email)).unwrap().len(), 5);
    }
    // Every cell holds a number and an address, so only the names can tell the columns apart.
    for (name, numbers, addresses) in [
        ("csv-headers/google-new.csv", 2, 2),
        ("csv-headers/google-old.csv", 9, 6),
        ("csv-headers/outlook-web.csv", 17, 3),
    ] {
        let header = String::from_utf8(read(name)).unwrap();
        for (options, value, count) in [
            (phones("US"), "415 555 0123", numbers),
            (kind(Kind::Email), "a@example.org", addresses),
        ] {
            let row = vec![value; header.split(',').count()].join(",");
            let file = format!("{}\n{row}\n", header.trim_end());
            assert_eq!(items("a.csv", file, &options).unwrap().len(), count, "{name}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn quoted_cells_come_back(rows in prop::collection::vec(["k[a,;\t|\"\r\n é]{0,6}", "[a,;\t|\"\n]{0,6}"], 1..8), delimiter in "[,;\t|]") {
        let quoted = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
        let lines: String = rows.iter().map(|[key, other]| format!("{}{delimiter}{}\n", quoted(other), quoted(key))).collect();
        let options = ReadOptions { kind: Some(Kind::Exact), ..columns(&["key"]) };
        let found = items("-", format!("other{delimiter}key\n{lines}"), &options).unwrap();
        prop_assert_eq!(found, rows.into_iter().map(|[key, _]| key).collect::<Vec<_>>());
    }

    #[test]
    fn no_input_panics(
        pieces in prop::collection::vec("[\",;\t\r\n\n:=é{}\\[ ]|BEGIN:VCARD\n|END:VCARD\n|TEL:|email|a@b.c|\\+4915112345678|\\{\"a\":1\\}\n", 0..24),
        name in "-|a\\.csv|a\\.vcf|a\\.jsonl",
    ) {
        let server = Server::new("-", "a@b.c,x\n", &ReadOptions { label_columns: Some(vec!["2".into()]), ..auto() });
        for options in [auto(), columns(&["2"]), columns(&["1", "email"]), phones("DE")] {
            let outcomes = [items(&name, pieces.concat(), &options).err(), server.answer(&name, pieces.concat(), options, Default::default()).err()];
            prop_assert!(outcomes.iter().flatten().all(|error| !error.to_string().contains("a@b.c\n")));
        }
    }
}
