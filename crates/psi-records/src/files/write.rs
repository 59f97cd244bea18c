//! Writes records as the user wrote them, with the server's labels added.

use std::io::{BufWriter, Write};

use super::{
    Error, OutputFormat,
    escape::{append_cells, inert, json_string, vcard_property},
    formats::{NO_DELIMITER, Syntax},
    layout::Layout,
    rows::VALUE_SEPARATOR,
};
use crate::unpack_fields;

/// Joins the different labels of a record's items, as Google Contacts joins values.
const LABEL_JOINT: &[u8] = b" ::: ";

pub(super) struct Record<'a> {
    pub(super) line: u64,
    pub(super) text: &'a [u8],
    /// The cells of a table row or a contact.
    pub(super) cells: &'a [&'a [u8]],
}

pub(super) struct Writer<'a> {
    out: BufWriter<&'a mut dyn Write>,
    layout: &'a Layout,
    format: OutputFormat,
    label_names: &'a [String],
    /// The names of the columns as JSON members, all different.
    members: Vec<String>,
    is_first: bool,
    buffer: Vec<u8>,
}

impl<'a> Writer<'a> {
    /// Writes the header, if there is one.
    pub(super) fn new(
        out: &'a mut dyn Write,
        layout: &'a Layout,
        format: OutputFormat,
        label_names: &'a [String],
    ) -> Result<Self, Error> {
        let out = BufWriter::with_capacity(1 << 16, out);
        let members = members(layout);
        let mut writer =
            Self { out, layout, format, label_names, members, is_first: true, buffer: Vec::new() };
        let names: Vec<_> = label_names.iter().map(|name| name.as_bytes().to_vec()).collect();
        if format == OutputFormat::Json {
            writer.buffer.push(b'[');
        } else if layout.secret {
            writer.line_number("line", &names);
        } else if let Some(header) = layout.header.iter().next() {
            let cells: Vec<_> = header.cells().collect();
            writer.same(&Record { line: header.line, text: header.text, cells: &cells }, &names);
        }
        writer.flush_buffer()?;
        Ok(writer)
    }

    /// Writes a record with the packed labels of its matching items.
    pub(super) fn record(&mut self, record: &Record<'_>, packed: &[&[u8]]) -> Result<(), Error> {
        let labels = self.labels(packed).ok_or(Error::BadLabel { line: record.line })?;
        match self.format {
            OutputFormat::Json => self.json(record, &labels),
            OutputFormat::Same if self.layout.secret => {
                self.line_number(&record.line.to_string(), &labels)
            }
            OutputFormat::Same => self.same(record, &labels),
        }
        self.is_first = false;
        self.flush_buffer()
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        if self.format == OutputFormat::Json {
            self.buffer.extend_from_slice(if self.is_first { b"]\n" } else { b"\n]\n" });
        }
        self.flush_buffer()?;
        self.out.flush().map_err(Error::Write)
    }

    fn flush_buffer(&mut self) -> Result<(), Error> {
        self.out.write_all(&self.buffer).map_err(Error::Write)?;
        self.buffer.clear();
        Ok(())
    }

    /// One value for each label column.
    fn labels(&self, packed: &[&[u8]]) -> Option<Vec<Vec<u8>>> {
        let columns = self.label_names.len();
        if columns == 0 {
            return Some(Vec::new());
        }
        let mut seen = std::collections::HashSet::new();
        let different = packed.iter().filter(|&label| packed.len() == 1 || seen.insert(label));
        let labels =
            different.map(|label| unpack_fields(label, columns)).collect::<Option<Vec<_>>>()?;
        let joined = |column| {
            labels
                .iter()
                .map(|label: &Vec<_>| label[column])
                .collect::<Vec<&[u8]>>()
                .join(LABEL_JOINT)
        };
        Some((0..columns).map(joined).collect())
    }

    fn line_number(&mut self, line: &str, labels: &[Vec<u8>]) {
        let cells = [line.into()].into_iter().chain(labels.iter().map(|label| inert(label)));
        append_cells(cells, b',', &mut self.buffer);
        self.buffer.push(b'\n');
    }

    fn same(&mut self, record: &Record<'_>, labels: &[Vec<u8>]) {
        let Record { text, cells, .. } = *record;
        let (out, newline) = (&mut self.buffer, self.layout.newline);
        let added = labels.iter().map(|label| inert(label).into_bytes());
        match self.layout.syntax {
            Syntax::Table(delimiter) if delimiter != NO_DELIMITER => {
                // Labels go under their names, however long the row is.
                let width = self.layout.width;
                let overhang = cells.iter().skip(width).rposition(|cell| !cell.is_empty());
                if labels.is_empty() || cells.len() <= width {
                    out.extend_from_slice(text);
                } else {
                    append_cells(
                        &cells[..width + overhang.map_or(0, |last| last + 1)],
                        delimiter,
                        out,
                    );
                }
                if !labels.is_empty() {
                    out.extend(std::iter::repeat_n(
                        delimiter,
                        1 + width.saturating_sub(cells.len()),
                    ));
                    append_cells(added, delimiter, out);
                }
            }
            _ if labels.is_empty() => out.extend_from_slice(text),
            Syntax::Lines | Syntax::Counts | Syntax::Table(_) => {
                let value = cells.first().copied().unwrap_or(text);
                append_cells([value.to_vec()].into_iter().chain(added), b',', out);
            }
            Syntax::Json => {
                let labels = json_labels(self.label_names, labels);
                match text {
                    [b'{', members @ .., b'}'] => out.extend([b"{", members].concat()),
                    value => out.extend([b"{\"value\":", value].concat()),
                }
                out.extend(format!(",\"psi_labels\":{labels}}}").bytes());
            }
            Syntax::Vcard => {
                let end = memchr::memrchr(b'\n', text).map_or(0, |at| at + 1);
                out.extend_from_slice(&text[..end]);
                for (name, label) in self.label_names.iter().zip(labels) {
                    out.extend([vcard_property(name, label).as_bytes(), newline].concat());
                }
                out.extend_from_slice(&text[end..]);
            }
        }
        out.extend_from_slice(newline);
    }

    fn json(&mut self, record: &Record<'_>, labels: &[Vec<u8>]) {
        let mut fields = vec![format!("\"line\":{}", record.line)];
        if !self.layout.secret {
            fields.push(format!("\"record\":{}", self.json_record(record)));
        }
        if !labels.is_empty() {
            fields.push(format!("\"labels\":{}", json_labels(self.label_names, labels)));
        }
        let comma = if self.is_first { "" } else { "," };
        self.buffer.extend(format!("{comma}\n{{{}}}", fields.join(",")).bytes());
    }

    fn json_record(&self, record: &Record<'_>) -> String {
        let Record { text, cells, .. } = *record;
        let cell = |column| cells.get(column).copied().unwrap_or_default();
        let object = |value: &dyn Fn(usize) -> String| {
            let members = (0..self.members.len().max(cells.len())).map(|column| {
                let unnamed = || format!("\"column {}\"", column + 1);
                format!(
                    "{}:{}",
                    self.members.get(column).cloned().unwrap_or_else(unnamed),
                    value(column)
                )
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        };
        match self.layout.syntax {
            Syntax::Lines | Syntax::Counts => json_string(text),
            Syntax::Json => String::from_utf8_lossy(text).into(),
            Syntax::Table(_) if self.members.is_empty() => json_array(cells.iter().copied()),
            Syntax::Table(_) => object(&|column| json_string(cell(column))),
            Syntax::Vcard => object(&|column| {
                let values = cell(column).split(|&byte| byte == VALUE_SEPARATOR);
                json_array(values.filter(|value| !value.is_empty()))
            }),
        }
    }
}

/// A name that came before gets its column's number, so that no value hides another.
fn members(layout: &Layout) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let member = |column| {
        let mut name = layout.title(column);
        while !seen.insert(name.clone()) {
            name += &format!(" ({})", column + 1);
        }
        json_string(name.as_bytes())
    };
    (0..layout.names.len()).map(member).collect()
}

fn json_labels(names: &[String], labels: &[Vec<u8>]) -> String {
    let member = |(name, label): (&String, &Vec<u8>)| {
        format!("{}:{}", json_string(name.as_bytes()), json_string(label))
    };
    format!("{{{}}}", names.iter().zip(labels).map(member).collect::<Vec<_>>().join(","))
}

fn json_array<'a>(values: impl Iterator<Item = &'a [u8]>) -> String {
    format!("[{}]", values.map(json_string).collect::<Vec<_>>().join(","))
}
