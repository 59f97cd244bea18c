//! A client's records, kept until the matches are known.

use std::{
    fmt,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
};

use tempfile::SpooledTempFile;

use super::{
    Error, Input, OutputFormat, Report,
    formats::Syntax,
    layout::Layout,
    report::counted,
    rows::Row,
    write::{Record, Writer},
};
use crate::{Items, pack_fields, unpack_fields};

/// Records beyond this size go to a temporary file that has no name.
const MEMORY_BYTES: usize = 16 << 20;

/// All items of an input, and the records that they came from.
pub struct Records {
    items: Items,
    report: Report,
    layout: Layout,
    spool: SpooledTempFile,
}

/// How to write a result.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// `--format`.
    pub format: OutputFormat,
    /// The names of the server's label columns; none if it has no labels.
    pub label_names: Vec<String>,
}

/// The counts of a result. `Display` gives one line for standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The records of the input.
    pub records: u64,
    /// Those of them with an item that matched.
    pub matched: u64,
}

impl Records {
    /// The canonical items, in input order and with duplicates. A record may have none or several.
    pub fn items(&self) -> &Items {
        &self.items
    }

    /// What became of the rows.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Writes the records that have a matching item to `matched`, and the others to `unmatched`.
    ///
    /// `outcome` is asked about each index into [`items`](Self::items). It gives `None` if the item
    /// did not match, and otherwise its packed label, which is empty if the server has none.
    /// Both outputs are buffered and flushed here.
    pub fn write<'a>(
        &mut self,
        outcome: impl Fn(usize) -> Option<&'a [u8]>,
        options: &WriteOptions,
        matched: &mut dyn Write,
        unmatched: Option<&mut dyn Write>,
    ) -> Result<Summary, Error> {
        let WriteOptions { format, label_names } = options;
        let mut matched = Writer::new(matched, &self.layout, *format, label_names)?;
        let mut unmatched =
            unmatched.map(|out| Writer::new(out, &self.layout, *format, &[])).transpose()?;

        self.spool.rewind().map_err(Error::Spool)?;
        let mut spool = BufReader::with_capacity(1 << 16, &mut self.spool);
        let mut summary = Summary { records: self.report.rows, matched: 0 };
        let (mut packed, mut labels, mut next_item) = (Vec::new(), Vec::new(), 0);
        for _ in 0..summary.records {
            let [line, items, fields] = load(&mut spool, &mut packed).map_err(Error::Spool)?;
            labels.clear();
            labels.extend((next_item..next_item + items as usize).filter_map(&outcome));
            next_item += items as usize;
            summary.matched += u64::from(!labels.is_empty());

            let writer = if labels.is_empty() { unmatched.as_mut() } else { Some(&mut matched) };
            if let Some(writer) = writer {
                let fields = unpack_fields(&packed, fields as usize).unwrap_or_default();
                let (text, cells) =
                    fields.split_first().map_or((&[][..], &[][..]), |(text, cells)| (text, cells));
                writer.record(&Record { line, text, cells }, &labels)?;
            }
        }
        matched.finish()?;
        unmatched.map(Writer::finish).transpose()?;
        Ok(summary)
    }

    pub(super) fn read(mut input: Input) -> Result<Self, Error> {
        let mut items = Items::default();
        let mut spool = SpooledTempFile::new(MEMORY_BYTES);
        let mut writer = BufWriter::with_capacity(1 << 16, &mut spool);
        let mut packed = Vec::new();
        while let Some((rows, extracted)) = input.advance()? {
            items.append(&extracted.batch.items);
            for (row, count) in rows.iter().zip(extracted.counts) {
                store(row, count, &input.layout, &mut packed, &mut writer).map_err(Error::Spool)?;
            }
        }
        writer.into_inner().map_err(|error| Error::Spool(error.into_error()))?;
        Ok(Self { items, report: input.report().clone(), layout: input.layout, spool })
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("report", &self.report).finish_non_exhaustive()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} matched", self.matched, counted(self.records, "record"))
    }
}

/// Writes a record's line, its numbers of items and of fields, then the fields: text and cells.
fn store(
    row: Row<'_>,
    items: usize,
    layout: &Layout,
    packed: &mut Vec<u8>,
    spool: &mut impl Write,
) -> io::Result<()> {
    let fields = match layout.syntax {
        // Of a record with a password, only the line number is kept.
        _ if layout.secret => 0,
        Syntax::Lines | Syntax::Counts | Syntax::Json => 1,
        Syntax::Table(_) | Syntax::Vcard => 1 + row.width,
    };
    packed.clear();
    pack_fields([row.text].into_iter().chain(row.cells()).take(fields), packed);
    let head = [row.line, items as u64, fields as u64, packed.len() as u64];
    spool.write_all(head.map(u64::to_le_bytes).as_flattened())?;
    spool.write_all(packed)
}

fn load(spool: &mut impl Read, packed: &mut Vec<u8>) -> io::Result<[u64; 3]> {
    let mut head = [[0; 8]; 4];
    spool.read_exact(head.as_flattened_mut())?;
    let [line, items, fields, length] = head.map(u64::from_le_bytes);
    packed.resize(length as usize, 0);
    spool.read_exact(packed)?;
    Ok([line, items, fields])
}
