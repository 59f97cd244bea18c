use psi_records::{Error, KeyShape, Kind, OutputFormat, ReadOptions};

use crate::harness::*;

const SHA1: &str = "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8";
const NTLM: &str = "8846F7EAEE8FB117AD06BDD830B7586C";

fn picked(name: &str, text: &str) -> KeyShape {
    open(name, text, &auto()).unwrap().shape().clone()
}

fn many_phones() -> String {
    (0..20_000).map(|n| format!("+49151{n:08}\n")).collect()
}

#[test]
fn auto_picks_what_is_plain() {
    assert_eq!(picked("-", "+49 151 12345678\nn/a\n+14155550123\n*#06#\n"), Kind::Phone.into());
    assert_eq!(picked("-", "Email\nA@example.org\n"), Kind::Email.into());
    assert_eq!(picked("-", SHA1), KeyShape::hash(40));
    assert_eq!(picked("-", &format!("{NTLM}:5")), KeyShape::hash(32));
    assert_eq!(picked("-", &format!("{NTLM}\n{SHA1}")), Kind::Hex.into());
    let input = open("a.csv", "id,Mobile\n1,+14155550123\n", &auto()).unwrap();
    assert_eq!(input.to_string(), "kind phone from column 2 \"Mobile\"; line 1 is the header");
}

#[test]
fn auto_never_merges_identifiers() {
    for values in [
        ["007", "7", "07"],
        ["abc123", "ABC123", "Abc123"],
        ["12345678-9", "1234567-89", "123456789"],
        ["+52.5200081", "+5.25200081", "+525.200081"],
        ["+14155550123 x1", "+14155550123 x2", "+14155550123"],
        ["+14155550123", "+14155550124", "ada"],
    ] {
        assert_eq!(items("-", values.join("\n"), &auto()).unwrap(), values);
    }
}

#[test]
fn auto_stops_at_a_later_row_of_another_kind() {
    for late in ["ada", "ada@example.org", "+14155550123 x1"] {
        let message = failure("-", many_phones() + late, &auto());
        assert!(message.starts_with("line 20001 ") && message.contains("--kind text"), "{message}");
    }
    let hashes = format!("{SHA1}\n").repeat(2000) + NTLM;
    assert!(matches!(items("-", hashes, &auto()), Err(Error::MixedHashes { line: 2001 })));
}

#[test]
fn unusable_values_are_counted_by_line() {
    let file = format!("Ada\n{}*#06#\n \n", many_phones());
    let records = open("-", file, &phones("")).unwrap().into_records().unwrap();
    assert_eq!(
        records.report().to_string(),
        "20000 items from 20003 records, 1 with an empty key; skipped 2 unusable values \
         (line 1: the value is not a phone number; also line 20002)"
    );
}

#[test]
fn lost_numbers_stop_the_run() {
    let message = failure("-", many_phones() + "0151 12345678", &phones(""));
    assert!(message.starts_with("line 20001:") && message.contains("--region"), "{message}");
    assert!(failure("a.csv", "phone\n0151 12345678", &auto()).contains("--region"));
    assert!(failure("a.csv", "phone\n4.91511E+11", &phones("DE")).contains("formatted as text"));
    assert!(failure("-", "Ada\nBob\n+14155550123", &phones("DE")).starts_with("2 of 3 values"));
}

#[test]
fn address_books_give_every_number() {
    let google = "Name,Phonetic Name,Notes,Phone 1 - Type,Phone 1 - Value,Phone 2 - Value\n\
        Ada,,+14155550000,Mobile,0151 12345678 :::  ::: +1 415 555 0123,\n\
        Bob,,,Work,,\"030 1234567; 030 7654321\"\n";
    let expected = ["+4915112345678", "+14155550123", "+49301234567", "+49307654321"];
    assert_eq!(items("a.csv", google, &phones("DE")).unwrap(), expected);
}

#[test]
fn an_unclear_key_is_asked_for() {
    let table = "name,email,phone\nAda,ada@example.org,+14155550123\n";
    for options in [auto(), kind(Kind::Text), columns(&["fax"]), columns(&["4"])] {
        let message = failure("a.csv", table, &options);
        assert!(message.contains("--column"), "{message}");
        assert!(message.ends_with("1 \"name\", 2 \"email\", 3 \"phone\""), "{message}");
    }
}

#[test]
fn compound_keys_are_unambiguous_and_followed() {
    let server =
        Server::new("a.csv", "first,last\nab,c\n\"x,y\",z\nsolo,\n", &columns(&["first", "last"]));
    let client = "Last,First\nbc,a\nc,ab\n\"y,z\",x\n,solo\n";
    assert_eq!(server.matches("a.csv", client, columns(&["first", "last"])), "Last,First\nc,ab\n");
    for options in [auto(), columns(&["first"])] {
        let outcome = server.answer("a.csv", client, options, OutputFormat::Same);
        assert!(outcome.unwrap_err().to_string().contains("text + text: give 2 --column"));
    }
}

#[test]
fn another_version_of_a_kind_is_refused() {
    let shape = serde_json::from_str(r#"{"parts":[["phone",2]],"hex_digits":null}"#).ok();
    let outcome = items("-", "+14155550123", &ReadOptions { shape, ..auto() });
    assert!(matches!(outcome, Err(Error::KindVersion(_))));
}

#[test]
fn passwords_are_hashed_as_the_server_did_and_never_shown() {
    let hashing = || ReadOptions { hash_passwords: true, ..auto() };
    for hash in [SHA1, NTLM] {
        let server = Server::new("-", format!("{hash}:42\r\n"), &auto());
        let list = "password\npassword \nhunter2, 3\n";
        let answer = |format| server.answer("-", list, hashing(), format).unwrap();
        assert_eq!(answer(OutputFormat::Same), [&b"line,count\n1,42\n"[..], b"line\n2\n3\n"]);
        assert_eq!(
            answer(OutputFormat::Json)[0],
            b"[\n{\"line\":1,\"labels\":{\"count\":\"42\"}}\n]\n"
        );
        let vault = "url,username,password\nexample.org,ada,password\n";
        assert_eq!(server.matches("-", vault, hashing()), "line,count\n2,42\n");

        let refusal = |text: &str, name, options| {
            server.answer(name, text, options, OutputFormat::Same).unwrap_err().to_string()
        };
        assert!(refusal("123456\nhunter2\n", "-", auto()).contains("--hash-passwords"));
        assert!(
            refusal(if hash == SHA1 { NTLM } else { SHA1 }, "-", auto()).contains("hash function")
        );
        assert!(!refusal("user,hunter2\nbob,secret\n", "a.csv", hashing()).contains("hunter2"));
    }
    let options = ReadOptions { hash_passwords: true, ..kind(Kind::Text) };
    assert!(matches!(items("-", "a", &options), Err(Error::NotPasswordHashes(_))));
}
