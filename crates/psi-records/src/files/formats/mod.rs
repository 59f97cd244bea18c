//! Tells the format of an input and opens its reader.

mod delimited;
mod json;
mod lines;
#[cfg(feature = "parquet")]
mod parquet;
mod vcard;
#[cfg(any(feature = "xlsx", feature = "parquet"))]
mod worker;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::path::Path;

pub(super) use delimited::NO_DELIMITER;

use self::lines::{Counts, Lines};
use super::{
    Error, InputFormat, ReadOptions, looks,
    rows::{Rows, Source},
    stream::{self, Bytes, Text},
};
use crate::Kind;

/// How the records of an input are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    Lines,
    /// `HASH:count` lines.
    Counts,
    /// A table with this delimiter.
    Table(u8),
    Json,
    Vcard,
}

/// An input whose format is known.
pub(super) struct Opened {
    pub(super) source: Box<dyn Source>,
    pub(super) syntax: Syntax,
    pub(super) newline: &'static [u8],
    /// The names of the columns, in the formats that have no header row.
    pub(super) names: Vec<String>,
    /// Whether the first row is a header, if the format or the user says.
    pub(super) header: Option<bool>,
}

/// Opens `bytes`. If they come from a file, `path` is its name.
pub(super) fn open(
    bytes: Bytes,
    path: Option<&Path>,
    options: &ReadOptions,
) -> Result<Opened, Error> {
    let (magic, bytes) = stream::peek(bytes, 8)?;
    let unsupported = |what, remedy| Err(Error::Unsupported { what, remedy });
    match magic[..] {
        #[cfg(feature = "xlsx")]
        [b'P', b'K', 3, 4, ..] => {
            let source = xlsx::open(seekable(bytes, path)?, options.sheet.clone())?;
            Ok(Opened::table(source, options.header))
        }
        #[cfg(feature = "parquet")]
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            Ok(Opened::table(parquet::open(seekable(bytes, path)?)?, Some(true)))
        }
        #[cfg(not(feature = "xlsx"))]
        [b'P', b'K', 3, 4, ..] => unsupported("xlsx, which this build lacks", "export it as CSV"),
        #[cfg(not(feature = "parquet"))]
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            unsupported("Parquet, which this build lacks", "export it as CSV")
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            unsupported("an old or encrypted Excel file", "save it as plain xlsx or as CSV")
        }
        [0xfd, b'7', b'z', b'X', ..]
        | [b'7', b'z', 0xbc, 0xaf, ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            unsupported("compressed with neither gzip nor zstd", "unpack it first")
        }
        _ => open_text(
            Text::new(stream::decompress(&magic, bytes)?, options.encoding)?,
            path,
            options,
        ),
    }
}

fn open_text(text: Text, path: Option<&Path>, options: &ReadOptions) -> Result<Opened, Error> {
    let kind = options.shape.as_ref().map(|shape| shape.kind()).or(options.kind);
    let compound = options.columns.len() > 1;
    if text.head.contains(&0) && (kind != Some(Kind::Exact) || compound) {
        let remedy = "if it is UTF-16, pass --encoding utf-16le or --encoding utf-16be";
        return Err(Error::Unsupported { what: "not text, for it holds zero bytes", remedy });
    }
    let name = path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
    let name =
        [".gz", ".zst", ".zstd"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));

    let wanted: Vec<_> =
        options.columns.iter().chain(options.label_columns.iter().flatten()).collect();
    let first_line = text.head_lines().next().unwrap_or_default();
    let may_be_hashes = matches!(kind, None | Some(Kind::Hex)) && !options.hash_passwords;
    let syntax = match options.format.or_else(|| extension.parse().ok()) {
        None | Some(InputFormat::Lines) if may_be_hashes && counted_digits(&text).is_some() => {
            Syntax::Counts
        }
        Some(InputFormat::Lines) => Syntax::Lines,
        Some(InputFormat::Tsv) if options.format.is_some() => Syntax::Table(b'\t'),
        Some(InputFormat::Csv | InputFormat::Tsv) => Syntax::Table(delimited::delimiter(&text)),
        Some(InputFormat::JsonLines) => Syntax::Json,
        Some(InputFormat::Vcard) => Syntax::Vcard,
        None if vcard::is_begin(first_line) => Syntax::Vcard,
        None if json::is_object(first_line) && (extension != "txt" || !wanted.is_empty()) => {
            Syntax::Json
        }
        None => match delimited::delimiter(&text) {
            delimiter if !wanted.is_empty() || options.header == Some(true) => {
                Syntax::Table(delimiter)
            }
            NO_DELIMITER => Syntax::Lines,
            delimiter
                if is_plainly_table(&delimited::head_rows(&text, delimiter), kind, options) =>
            {
                Syntax::Table(delimiter)
            }
            _ => Syntax::Lines,
        },
    };

    let (newline, line_end) = (text.newline(), text.line_end());
    let named = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    let (source, names): (Box<dyn Source>, _) = match syntax {
        Syntax::Lines => (Box::new(Lines::new(text)), Vec::new()),
        Syntax::Counts => {
            let prefix = range_prefix(&text, stem)?;
            (Box::new(Counts { lines: Lines::new(text), prefix }), named(&["hash", "count"]))
        }
        Syntax::Table(delimiter) => {
            (Box::new(delimited::Delimited::new(text.reader, delimiter, line_end)), Vec::new())
        }
        Syntax::Json => {
            let (source, names) = json::JsonLines::new(text, &wanted);
            (Box::new(source), names)
        }
        Syntax::Vcard => (Box::new(vcard::Vcards::new(text)), named(&vcard::COLUMNS)),
    };
    Ok(Opened { source, syntax, newline, names, header: options.header })
}

/// Whether text that nothing announces as a table is one all the same.
///
/// Lines may hold commas, so the rows must agree in width, and either begin with the names of
/// columns or have a column of the kind that is looked for, which whole lines then cannot be.
fn is_plainly_table(rows: &Rows, kind: Option<Kind>, options: &ReadOptions) -> bool {
    let Some(width) = rows.iter().map(|row| row.width).max() else { return false };
    let full: Vec<_> = rows.iter().filter(|row| row.width == width).collect();
    if width < 2 || full.len() * 2 <= rows.len() {
        return false;
    }
    let holds = |kind: Kind| {
        let whole = looks::mostly(rows.iter().map(|row| row.text), |line| looks::fits(kind, line));
        let column = |column| full.iter().map(move |row| row.cell(column));
        !whole
            && (0..width).any(|index| looks::mostly(column(index), |cell| looks::like(kind, cell)))
    };
    // Spreadsheets pad a title with empty cells.
    let mut untitled = full.iter().copied().skip_while(|row| row.filled() * 2 <= width);
    let has_header = untitled
        .next()
        .zip(untitled.next())
        .is_some_and(|(first, next)| looks::names_columns(first, Some(next)));
    has_header
        || match kind {
            _ if options.hash_passwords => false,
            Some(kind @ (Kind::Phone | Kind::Email | Kind::Hex | Kind::U32)) => holds(kind),
            _ => false,
        }
}

/// The length of the hashes, if most lines are `HASH:count`.
fn counted_digits(text: &Text) -> Option<usize> {
    let digits = |line| {
        let (hash, _) = lines::split_count(line)?;
        let known =
            matches!(hash.len(), 40 | 32 | 35 | 27) && hash.iter().all(u8::is_ascii_hexdigit);
        known.then_some(hash.len())
    };
    let counted = text.head_lines().filter_map(digits);
    let most = counted.clone().count() * 2 > text.head_lines().count();
    counted.into_iter().next().filter(|_| most)
}

/// The five digits that a file for one range of hashes has in its name and not in its lines.
fn range_prefix(text: &Text, stem: &str) -> Result<Vec<u8>, Error> {
    match counted_digits(text) {
        Some(40 | 32) => Ok(Vec::new()),
        _ if stem.len() == 5 && stem.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Ok(stem.into())
        }
        _ => Err(Error::Unsupported {
            what: "a range of hashes without their first five digits",
            remedy: "name the file after those digits, as in 5BAA6.txt, or download the single file",
        }),
    }
}

#[cfg(any(feature = "xlsx", feature = "parquet"))]
impl Opened {
    fn table(source: worker::Worker, header: Option<bool>) -> Self {
        let (source, syntax) = (Box::new(source), Syntax::Table(b','));
        Self { source, syntax, newline: b"\n", names: Vec::new(), header }
    }
}

/// The input as a file. Its index is at the end, so a stream is copied to an anonymous one.
#[cfg(any(feature = "xlsx", feature = "parquet"))]
fn seekable(mut bytes: Bytes, path: Option<&Path>) -> Result<std::fs::File, Error> {
    if let Some(path) = path.filter(|path| path.is_file()) {
        return Ok(std::fs::File::open(path)?);
    }
    let mut file = tempfile::tempfile().map_err(Error::Spool)?;
    std::io::copy(&mut bytes, &mut file).map_err(Error::Spool)?;
    Ok(file)
}
