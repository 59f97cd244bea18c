//! Finds the header of a table, and its columns by name or number.

use super::{
    Error, ReadOptions,
    escape::printable,
    formats::{Opened, Syntax},
    looks::{self, name_key},
    rows::{Row, Rows, is_blank},
};
use crate::Kind;

/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 30;

/// How many rows below a header are compared with it.
const CONTRAST_ROWS: usize = 50;

/// How many columns a message lists.
const LISTED_COLUMNS: usize = 100;

/// What all records of an input share.
pub(super) struct Layout {
    pub(super) syntax: Syntax,
    pub(super) newline: &'static [u8],
    /// The header row, alone, if there is one.
    pub(super) header: Rows,
    /// The names of the columns, if they have any.
    pub(super) names: Vec<String>,
    pub(super) width: usize,
    /// The input holds plain passwords, so nothing of it may be shown.
    pub(super) secret: bool,
}

impl Layout {
    /// Takes the header, and any title above it, out of the `first` rows.
    pub(super) fn new(opened: &Opened, first: &mut Rows, options: &ReadOptions) -> Self {
        let mut header = Rows::default();
        let mut names = opened.names.clone();
        if matches!(opened.syntax, Syntax::Table(_))
            && let Some(position) = find_header(first, opened.header, options)
        {
            let row = first.get(position);
            header.push(row.line, row.text, row.cells());
            names = row.cells().map(|cell| String::from_utf8_lossy(cell).trim().into()).collect();
            *first = first.tail(position + 1);
        }
        let widest = || first.iter().map(|row| row.width).max().unwrap_or(1);
        let width = if names.is_empty() { widest() } else { names.len() };
        let Opened { syntax, newline, .. } = *opened;
        Self { syntax, newline, header, names, width, secret: options.hash_passwords }
    }

    /// The column's name; empty if it has none.
    pub(super) fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    /// The column's name, or else `column 3`.
    pub(super) fn title(&self, column: usize) -> String {
        match self.name(column) {
            "" => format!("column {}", column + 1),
            name => name.into(),
        }
    }

    /// The column that the user means by `wanted`, given with `flag`.
    pub(super) fn find(&self, flag: &'static str, wanted: &str) -> Result<usize, Error> {
        let only = |matches: &dyn Fn(&str) -> bool| {
            let mut found = (0..self.width).filter(|&column| matches(&self.title(column)));
            found.next().filter(|_| found.next().is_none())
        };
        let numbered = wanted.parse().ok().filter(|number| (1..=self.width).contains(number));
        let key = name_key(wanted);
        (numbered.map(|number: usize| number - 1))
            .or_else(|| only(&|name| name == wanted))
            .or_else(|| only(&|name| !key.is_empty() && name_key(name) == key))
            .ok_or_else(|| Error::UnknownColumn {
                flag,
                name: wanted.into(),
                columns: self.listing(),
            })
    }

    /// Columns for a message: `2 "Phone", 3 "Fax"`.
    pub(super) fn describe(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let described = columns.into_iter().map(|column| match self.name(column) {
            name if name.is_empty() || self.secret => (column + 1).to_string(),
            name => {
                let short: String = name.chars().take(60).collect();
                format!("{} \"{}\"", column + 1, printable(short.as_bytes()))
            }
        });
        described.collect::<Vec<_>>().join(", ")
    }

    /// All columns, for a message.
    pub(super) fn listing(&self) -> String {
        let mut listing = self.describe(0..self.width.min(LISTED_COLUMNS));
        if self.width > LISTED_COLUMNS {
            listing += &format!(" and so on to {}", self.width);
        }
        if self.names.is_empty() {
            listing += " (no header was recognised; pass --header if there is one)";
        }
        listing
    }
}

/// The position of the header. In doubt there is none, because then no record is lost.
fn find_header(rows: &Rows, given: Option<bool>, options: &ReadOptions) -> Option<usize> {
    if given == Some(false) || rows.is_empty() {
        return None;
    }
    let top = rows.len().min(MAX_TITLE_ROWS + 1);
    let wanted = options.columns.iter().chain(options.label_columns.iter().flatten());
    let wanted: Vec<_> =
        wanted.filter(|name| name.parse::<usize>().is_err()).map(|name| name_key(name)).collect();
    let has_wanted = |row: Row<'_>| {
        let keys: Vec<_> =
            row.cells().map(|cell| name_key(&String::from_utf8_lossy(cell))).collect();
        !wanted.is_empty() && wanted.iter().all(|key| keys.contains(key))
    };

    // A title is short beside the rows of its table, and stands above every identifier.
    let fullest = rows.iter().take(top + CONTRAST_ROWS).map(Row::filled).max()?;
    let first_data = rows
        .range(0..top)
        .position(|row| row.filled() * 2 > fullest && row.cells().any(looks::is_identifier));
    let candidates = (0..first_data.map_or(top, |position| position + 1))
        .filter(|&position| rows.get(position).filled() * 2 > fullest);
    let named = candidates.clone().chain(0..top).find(|&position| has_wanted(rows.get(position)));
    if named.is_some() {
        return named;
    }

    let is_header = |position: usize| {
        let next = (position + 1 < rows.len()).then(|| rows.get(position + 1));
        looks::names_columns(rows.get(position), next)
            || (!options.hash_passwords && contrasts(rows, position))
    };
    let first = candidates.clone().next().unwrap_or(0);
    let first_is_header = given == Some(true) || is_header(first);

    // A title can be as long as a header, but it has no identifiers right below it.
    let above_data = first_data.and_then(|position| position.checked_sub(1)).filter(|&position| {
        let (row, rival) = (rows.get(position), rows.get(first));
        looks::names_columns(row, None)
            && (!first_is_header || fullest == 1 || row.filled() > rival.filled())
    });
    above_data.or(first_is_header.then_some(first))
}

/// Whether a row has a word above a column of numbers or addresses, and no such value itself.
fn contrasts(rows: &Rows, position: usize) -> bool {
    let row = rows.get(position);
    let below = rows.iter().skip(position + 1).take(CONTRAST_ROWS);
    let is_word =
        |cell: &[u8]| !looks::is_placeholder(cell) && !cell.iter().any(u8::is_ascii_digit);
    let is_value = |cell: &[u8]| looks::is_identifier(cell) || looks::like(Kind::U32, cell);
    let heads_values = |column| {
        let cells =
            || below.clone().map(move |row| row.cell(column)).filter(|cell| !is_blank(cell));
        // A lone column that is not all values may as well begin with one of its words.
        looks::mostly(cells(), is_value) && (row.width > 1 || looks::values(cells()).all(is_value))
    };
    !row.cells().any(looks::is_identifier)
        && (0..row.width).any(|column| is_word(row.cell(column)) && heads_values(column))
}
