use std::{
    io::{Cursor, Write},
    sync::Arc,
};

use parquet::{
    basic::Compression,
    data_type::{ByteArrayType, Int64Type},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use psi_records::{Error, ReadOptions};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::harness::*;

/// A workbook with a sheet `S1`, `S2` and so on for each text of `<row>` elements.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{schema}/{kind}" Target="{target}"/>"#)
    };
    let (mut names, mut relations) = (String::new(), String::new());
    for (n, rows) in (1..).zip(sheets) {
        let path = format!("worksheets/sheet{n}.xml");
        add(&format!("xl/{path}"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
        names += &format!(r#"<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>"#);
        relations += &relation(&format!("r{n}"), "worksheet", &path);
    }
    let root = relation("r", "officeDocument", "xl/workbook.xml");
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>"));
    add(
        "xl/workbook.xml",
        format!(r#"<workbook xmlns:r="{schema}"><sheets>{names}</sheets></workbook>"#),
    );
    zip.finish().unwrap().into_inner()
}

const SHEET: &str = r#"
    <row r="1"><c r="A1" t="str"><v>Our customers</v></c></row>
    <row r="3"><c r="A3" t="str"><v>Name</v></c><c r="C3" t="str"><v>Phone</v></c></row>
    <row r="4"><c r="A4" t="str"><v>L, Ada</v></c><c r="C4"><v>4.915112345678E+12</v></c></row>
    <row r="5"><c r="A5" t="str"><v>Bob</v></c><c r="C5" t="str"><v>030 1234567</v></c></row>"#;

fn parquet_file() -> Vec<u8> {
    let schema = "message m { required binary name (UTF8); optional int64 phone; \
        required int64 seen (TIMESTAMP(NANOS,true)); }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(Vec::new(), schema, properties.into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut names = group.next_column().unwrap().unwrap();
    names
        .typed::<ByteArrayType>()
        .write_batch(&["Nil".into(), "L, Ada".into()], None, None)
        .unwrap();
    names.close().unwrap();
    let mut phones = group.next_column().unwrap().unwrap();
    phones.typed::<Int64Type>().write_batch(&[4_915_112_345_678], Some(&[0, 1]), None).unwrap();
    phones.close().unwrap();
    let mut times = group.next_column().unwrap().unwrap();
    times.typed::<Int64Type>().write_batch(&[0, 1_704_153_600_000_000_000], None, None).unwrap();
    times.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn records_come_out_as_csv() {
    let server = Server::new("-", "+4915112345678", &auto());
    for name in ["-", "export"] {
        let matched = server.matches(name, workbook(&["", SHEET]), phones("DE"));
        assert_eq!(matched, "Name,,Phone\n\"L, Ada\",,4915112345678\n");
        let matched = server.matches(name, parquet_file(), phones("DE"));
        assert!(
            matched.starts_with("name,phone,seen\n\"L, Ada\",4915112345678,2024-01-02 00:00:00"),
            "{matched}"
        );
    }
}

#[test]
fn one_of_several_sheets_must_be_chosen() {
    let file = workbook(&[r#"<row r="1"><c r="A1"><v>1</v></c></row>"#, SHEET]);
    assert!(failure("-", &file, &auto()).ends_with("--sheet; the sheets are \"S1\", \"S2\""));
    for sheet in ["s2", "2"] {
        let options = ReadOptions { sheet: Some(sheet.into()), ..phones("DE") };
        assert_eq!(items("-", &file, &options).unwrap(), ["+4915112345678", "+49301234567"]);
    }
}

#[test]
fn a_workbook_bomb_is_refused() {
    let outcome = items("-", workbook(&[&" ".repeat(40 << 20)]), &auto());
    assert!(matches!(outcome, Err(Error::Bomb)));
}

#[test]
fn damaged_files_are_errors() {
    for file in [workbook(&[SHEET]), parquet_file()] {
        let outcome = items("-", &file[..file.len() - 30], &phones("DE"));
        assert!(matches!(outcome, Err(Error::Damaged { .. })));
        let refused = (8..file.len()).step_by(3).filter(|&at| {
            let mut flipped = file.clone();
            flipped[at] ^= 0x15;
            items("-", flipped, &phones("DE")).is_err()
        });
        assert!(refused.count() > 20);
    }
}
