//! Users' files, canonical forms and packed fields.

use std::{
    fs,
    io::{Cursor, Write},
    sync::Arc,
};

use parquet::{
    basic::Compression,
    data_type::{ByteArrayType, DataType, DoubleType, Int64Type},
    file::{
        properties::WriterProperties,
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::parser::parse_message_type,
};
use psi_records::{
    Canonicalizer, Input, InputFormat, KeyShape, Kind, MAX_ITEM_BYTES, OutputFormat, ReadOptions,
    WriteOptions, pack_fields, printable, unpack_fields,
};
use serde::de::IgnoredAny;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    Decoder,
    files::scratch,
    input::{choose, encode, join, parts},
    sessions::shown,
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: value, seeds: values, mutations: 1000 },
    Decoder { run: fields, seeds: packed_fields, mutations: 300 },
    Decoder { run: file, seeds: files, mutations: 300 },
    Decoder { run: workbook, seeds: workbooks, mutations: 40 },
    Decoder { run: parquet, seeds: parquet_files, mutations: 40 },
];

const SCHEMA: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// Canonical forms are their own canonical forms, in any region.
fn value(input: &[u8]) -> Option<()> {
    let (&kind, input) = choose(&Kind::ALL, input)?;
    let (region, value) = input.split_at_checked(2)?;
    let region = String::from_utf8_lossy(region).parse().ok();
    let (mut item, mut again) = (Vec::new(), Vec::new());
    if Canonicalizer::new(kind, region).append(value, &mut item).is_err() {
        assert!(item.is_empty());
        return None;
    }
    assert!((1..=MAX_ITEM_BYTES).contains(&item.len()));
    let shown = KeyShape::from(kind).display(&item);
    let spelled = if kind == Kind::U32 { shown.as_bytes() } else { &item };
    assert_eq!(Canonicalizer::new(kind, None).append(spelled, &mut again), Ok(()), "{shown}");
    assert_eq!(again, item, "{shown}");
    Some(())
}

fn values() -> Vec<Vec<u8>> {
    let values = [
        (Kind::Text, "-- e\u{301}\u{200b}"),
        (Kind::Caseless, "--Straße İ ᾼ"),
        (Kind::Exact, "-- \0"),
        (Kind::Phone, "DE0049 (0)151 / 123 456 78 ext. 9"),
        (Kind::Phone, "AR011 15-2345-6789"),
        (Kind::Phone, "US1-800-FLOWERS"),
        (Kind::Phone, "--tel:151-١٢٣45678;phone-context=+49"),
        (Kind::Email, "--Ada <mailto:Äda@Example.org>"),
        (Kind::Hex, "--0x5BAA61e4"),
        (Kind::U32, "--192.0.2.1"),
        (Kind::U32, "--42.0"),
    ];
    values.map(|(kind, value)| [&[kind as u8], value.as_bytes()].concat()).into()
}

/// A key's shape as a server sends it, and an item or a label of so many fields.
fn fields(input: &[u8]) -> Option<()> {
    let [shape, packed] = parts(input);
    let shape: KeyShape = postcard::from_bytes(shape).ok()?;
    for text in [shape.to_string(), shape.display(packed), printable(packed)] {
        assert!(!text.contains(char::is_control), "{text:?}");
    }
    let (fields, mut again) = (unpack_fields(packed, shape.kinds().len())?, Vec::new());
    pack_fields(&fields, &mut again);
    assert_eq!(unpack_fields(&again, shape.kinds().len()), Some(fields));
    Some(())
}

fn packed_fields() -> Vec<Vec<u8>> {
    let mut packed = Vec::new();
    pack_fields([&b"=1,\"\x1b"[..], &[0; 4], &[b'a'; 130]], &mut packed);
    vec![join([encode(&KeyShape::new([Kind::Text, Kind::U32, Kind::Exact])), packed])]
}

/// Settings, the file's name or none, and its contents, which are compressed here if it says so.
fn file(input: &[u8]) -> Option<()> {
    let [settings, name, contents] = parts(input);
    let name = str::from_utf8(name).ok()?;
    let contents = match name.rsplit_once('.') {
        Some((_, "gz")) => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
            encoder.write_all(contents).and_then(|()| encoder.finish()).unwrap()
        }
        Some((_, "zst")) => zstd::bulk::compress(contents, 1).unwrap(),
        _ => contents.to_vec(),
    };
    read(settings, name, contents)
}

fn files() -> Vec<Vec<u8>> {
    let table = "Customers;;\r\nName;Phone;E-Mail\r\n\"L;\n\"\"A\"\"\";0151 12345678 ::: 030 1234567;a@b.org\r\n\
                 Bob;=\"+14155550100\";n/a\r\n";
    let contact = "BEGIN:VCARD\r\nFN;CHARSET=latin1;ENCODING=QUOTED-PRINTABLE:=C4=\r\nda\r\n\
                   item1.TEL;TYPE=\"a:b\":+49151\r\n 12345678\r\nEMAIL:a@b.org\r\nEND:VCARD\r\n";
    let json = "{\"id\":7,\"email\":[\"a@b.org\",\"\\u0063@d.org\"]}\n{\"email\":null,\"id\":{}}\n";
    let wide: Vec<u8> = "\u{feff}ada\nbob\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, &str, &[u8]); 12] = [
        ("", "", b"ada@example.org\nbob@example.org\n"),
        ("", "a.txt.gz", b"+4915112345678\r+14155550100\r"),
        ("", "a.zst", b"5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8:3\n"),
        ("", "5BAA6.txt", b"1E4C9B93F3F0682250B6CF8331B7EE68FD8:3\r\n"),
        ("", "", &wide),
        ("sphone rDE lName", "", table.as_bytes()),
        ("c1 c3 H+ ecp1252", "a.csv", table.as_bytes()),
        ("ku32 ftsv c2 H-", "", b"a\t1\nb\t192.0.2.1\n"),
        ("p", "", b"sep=,\nuser,password\nada,secret\n"),
        ("sphone lname", "", contact.as_bytes()),
        ("kemail lid", "", json.as_bytes()),
        ("kphone rDE", "a.xlsx", &zipped(workbook_parts().each_ref().map(|part| part.as_bytes()))),
    ];
    files.map(|(settings, name, file)| join([settings.as_bytes(), name.as_bytes(), file])).into()
}

/// Settings, and the parts of a workbook, which are zipped here.
fn workbook(input: &[u8]) -> Option<()> {
    let [settings, rest @ ..] = parts::<5>(input);
    read(settings, "a.xlsx", zipped(rest))
}

fn workbooks() -> Vec<Vec<u8>> {
    let parts = join(workbook_parts());
    ["kphone rDE", "w1 c3 l2"].map(|settings| join([settings.as_bytes(), &parts])).into()
}

/// Settings, and a file's pages and its footer, whose length is added here.
fn parquet(input: &[u8]) -> Option<()> {
    let [settings, pages, footer] = parts(input);
    let len = (footer.len() as u32).to_le_bytes();
    read(settings, "a.parquet", [pages, footer, &len, b"PAR1"].concat())
}

fn parquet_files() -> Vec<Vec<u8>> {
    fn column<T: DataType>(group: &mut SerializedRowGroupWriter<'_, Vec<u8>>, values: &[T::T]) {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<T>().write_batch(values, Some(&[1, 0, 1]), None).unwrap();
        column.close().unwrap();
    }
    let schema = "message m { optional binary email (UTF8); optional double score; \
                  optional int64 seen (TIMESTAMP(NANOS,true)); }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let file = |(compression, dictionary)| {
        let properties = WriterProperties::builder().set_compression(compression);
        let properties = properties.set_dictionary_enabled(dictionary).build().into();
        let mut file = SerializedFileWriter::new(Vec::new(), schema.clone(), properties).unwrap();
        let mut group = file.next_row_group().unwrap();
        column::<ByteArrayType>(&mut group, &["a@b.org".into(), "c@d.org".into()]);
        column::<DoubleType>(&mut group, &[0.5, 1e20]);
        column::<Int64Type>(&mut group, &[1, 1_704_153_600_000_000_000]);
        group.close().unwrap();
        let file = file.into_inner().unwrap();
        let (rest, end) = file.split_at(file.len() - 8);
        let footer_len = u32::from_le_bytes(*end.first_chunk().unwrap()) as usize;
        let (pages, footer) = rest.split_at(rest.len() - footer_len);
        join([b"kemail", pages, footer])
    };
    [(Compression::UNCOMPRESSED, false), (Compression::SNAPPY, true)].map(file).into()
}

/// Reads a file and writes its result in both formats.
fn read(settings: &[u8], name: &str, contents: Vec<u8>) -> Option<()> {
    let options = options(str::from_utf8(settings).ok()?)?;
    let input = if name.is_empty() {
        Input::from_reader(Cursor::new(contents), &options)
    } else {
        let home = scratch();
        let path = home.path().join(name.replace(|c: char| c != '.' && !c.is_alphanumeric(), "-"));
        fs::write(&path, contents).ok()?;
        Input::open(path, &options)
    };
    let input = shown(input)?;
    assert!(!input.to_string().contains(char::is_control));
    let mut records = shown(input.into_records())?;
    assert_eq!(records.items().len() as u64, records.report().usable, "{}", records.report());
    for format in [OutputFormat::Same, OutputFormat::Json] {
        let options = WriteOptions { format, label_names: vec!["label".into()] };
        let outcome = |index: usize| index.is_multiple_of(2).then_some(&b"=\"\n"[..]);
        let (mut matched, mut unmatched) = (Vec::new(), Vec::new());
        let summary = records.write(outcome, &options, &mut matched, Some(&mut unmatched)).unwrap();
        if format == OutputFormat::Json {
            let count =
                |json| serde_json::from_slice::<Vec<IgnoredAny>>(json).unwrap().len() as u64;
            assert_eq!(count(&matched), summary.matched);
            assert_eq!(count(&unmatched), summary.records - summary.matched);
        }
    }
    Some(())
}

/// Each word is a letter for an option, and the option's value.
fn options(settings: &str) -> Option<ReadOptions> {
    let mut options = ReadOptions::default();
    for (letter, value) in settings.split(' ').filter_map(|word| word.split_at_checked(1)) {
        match letter {
            "c" => options.columns.push(value.into()),
            "l" => options.label_columns.get_or_insert_default().push(value.into()),
            "k" => options.kind = Some(shown(value.parse())?),
            "s" => options.shape = Some(value.parse::<Kind>().ok()?.into()),
            "d" => options.shape = Some(KeyShape::hash(value.parse().ok()?)),
            "r" => options.region = Some(shown(value.parse())?),
            "e" => options.encoding = Some(value.parse().ok()?),
            "f" => options.format = Some(value.parse::<InputFormat>().ok()?),
            "H" => options.header = Some(value == "+"),
            "w" => options.sheet = Some(value.into()),
            "p" => options.hash_passwords = true,
            _ => {}
        }
    }
    Some(options)
}

/// The list of sheets, a sheet, the shared strings and the styles.
fn workbook_parts() -> [String; 4] {
    [
        r#"<sheet name="S" sheetId="1" r:id="s"/><sheet name="T" state="hidden" r:id="s"/>"#,
        r#"<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="str"><v>Seen</v></c>
           <c r="C1" t="inlineStr"><is><t>Id</t></is></c></row>
           <row r="3"><c r="A3"><v>4.915112345678E+12</v></c><c r="B3" s="1"><v>45000.5</v></c>
           <c r="C3" t="b"><v>1</v></c><c r="D3" t="e"><v>#N/A</v></c></row>"#,
        "<si><t>Phone</t></si>",
        r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs>"#,
    ]
    .map(String::from)
}

fn zipped([sheets, rows, strings, styles]: [&[u8]; 4]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, open: &str, inner: &[u8], close: &str| {
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(&[open.as_bytes(), inner, close.as_bytes()].concat()).unwrap();
    };
    for (name, id, kind, target) in [
        ("_rels/.rels", "w", "officeDocument", "xl/workbook.xml"),
        ("xl/_rels/workbook.xml.rels", "s", "worksheet", "worksheets/sheet1.xml"),
    ] {
        let link = format!(r#"<Relationship Id="{id}" Type="{SCHEMA}/{kind}" Target="{target}"/>"#);
        add(name, "<Relationships>", link.as_bytes(), "</Relationships>");
    }
    let open = format!(r#"<workbook xmlns:r="{SCHEMA}"><sheets>"#);
    add("xl/workbook.xml", &open, sheets, "</sheets></workbook>");
    add("xl/worksheets/sheet1.xml", "<worksheet><sheetData>", rows, "</sheetData></worksheet>");
    add("xl/sharedStrings.xml", r#"<sst uniqueCount="1">"#, strings, "</sst>");
    add("xl/styles.xml", "<styleSheet>", styles, "</styleSheet>");
    zip.finish().unwrap().into_inner()
}
