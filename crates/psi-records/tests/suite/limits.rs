use std::io::{self, Read};

use psi_records::{Error, Input, Unusable};

use crate::harness::*;

/// How reading ends when `head` is followed by `byte` for ever.
fn endless(head: &'static str, byte: u8) -> Error {
    let input = Input::from_reader(head.as_bytes().chain(io::repeat(byte)), &auto());
    input.and_then(Input::into_records).unwrap_err()
}

#[test]
fn an_endless_record_is_refused() {
    assert!(matches!(endless("a\n", b'b'), Error::RecordTooLarge { line: 2 }));
    let table = "id,email\n1,a@x.org\n2,b@x.org\n3,\"";
    assert!(matches!(endless(table, b'b'), Error::RecordTooLarge { line: 4 }));
    assert!(matches!(endless("BEGIN:VCARD\r\n", b'\n'), Error::RecordTooLarge { line: 1 }));
}

#[test]
fn too_many_columns_and_too_long_keys_are_refused() {
    let wide = format!("id,email\n1,a@x.org\n{}", ",".repeat(20_000));
    assert!(matches!(items("a.csv", wide, &auto()), Err(Error::RecordTooLarge { line: 3 })));
    let long = format!("id,name\n{0},{0}\n", "a".repeat(40_000));
    let outcome = items("a.csv", long, &columns(&["id", "name"]));
    assert!(matches!(outcome, Err(Error::Value { line: 2, cause: Unusable::TooLong })));
}

#[test]
fn a_decompression_bomb_is_refused() {
    let frame =
        zstd::encode_all(format!("{}\n", "a".repeat(999)).repeat(16_000).as_bytes(), 1).unwrap();
    let bomb = open("-", frame.repeat(100), &auto()).unwrap();
    let outcomes: Vec<_> = bomb.map(|batch| batch.map(|_| ())).collect();
    assert!(matches!(outcomes.last(), Some(Err(Error::Bomb))) && outcomes.len() < 20);
}

#[test]
fn batches_come_from_an_endless_stream() {
    struct Endless;
    impl Read for Endless {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&b"a\n"[..]).read(buffer)
        }
    }
    let batch = Input::from_reader(Endless, &auto()).unwrap().nth(2).unwrap().unwrap();
    assert_eq!(batch.lines[0], 2 * batch.items.len() as u64 + 1);
}
