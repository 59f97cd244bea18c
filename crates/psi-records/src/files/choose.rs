//! Decides from the first rows which columns are the key, and of what kind.

use super::{
    Error, ReadOptions,
    formats::Syntax,
    layout::Layout,
    looks::{self, HASH_DIGITS},
    password::PasswordHash,
    rows::{Rows, is_blank},
};
use crate::{KeyShape, Kind};

/// How many rows are examined.
const SAMPLE_ROWS: usize = 1000;

/// The kinds that can be told from their values. `u32` is not one: it would merge `007` with `7`.
const RECOGNISABLE: [Kind; 3] = [Kind::Phone, Kind::Email, Kind::Hex];

/// Which cells make the items and labels of a record.
pub(super) struct Choice {
    /// The parts of a compound key if `shape` has several; otherwise each column gives items.
    pub(super) keys: Vec<usize>,
    pub(super) labels: Vec<usize>,
    pub(super) shape: KeyShape,
    /// For each part, whether only its first values speak for its kind, so the rest must agree.
    pub(super) guessed: Vec<bool>,
    pub(super) password_hash: Option<PasswordHash>,
    /// A kind that most of the first values have, where the others made the key text.
    pub(super) passed_over: Option<Kind>,
}

pub(super) fn choose(layout: &Layout, rows: &Rows, options: &ReadOptions) -> Result<Choice, Error> {
    let given = match &options.shape {
        Some(shape) if !shape.is_supported() => return Err(Error::KindVersion(shape.clone())),
        Some(shape) => Some(shape.clone()),
        None if options.hash_passwords && matches!(options.kind, None | Some(Kind::Hex)) => {
            Some(KeyShape::hash(40))
        }
        None => options.kind.map(|kind| KeyShape::new(vec![kind; options.columns.len().max(1)])),
    };
    let password_hash =
        given.as_ref().filter(|_| options.hash_passwords).map(PasswordHash::of).transpose()?;

    // An empty file has every column that is asked for.
    let is_void = rows.is_empty() && layout.header.is_empty();
    let find = |flag, names: &[String]| -> Result<Vec<_>, Error> {
        names.iter().map(|name| if is_void { Ok(0) } else { layout.find(flag, name) }).collect()
    };
    let labels = match &options.label_columns {
        Some(names) => find("--label-column", names)?,
        None => Vec::from_iter((layout.syntax == Syntax::Counts).then_some(1)),
    };
    let mut keys = find("--column", &options.columns)?;
    let parts = keys.len().max(1);
    if let Some(shape) = given.clone().filter(|shape| shape.kinds().len() != parts && !is_void) {
        return Err(Error::KeyParts { shape, columns: layout.listing() });
    }

    let sample = Sample { layout, rows, options };
    if keys.is_empty() {
        let found = sample.key_columns(given.as_ref().map(KeyShape::kind), &labels);
        keys = match found {
            Some(found) => found,
            None if rows.is_empty() => vec![0],
            None => return Err(Error::ChooseColumn { columns: layout.listing() }),
        };
    }

    let (mut guessed, mut passed_over) = (vec![false; parts], None);
    let mut shape = given.unwrap_or_else(|| {
        KeyShape::new(keys.chunks(keys.len() / parts).zip(&mut guessed).map(
            |(columns, guessed)| {
                match sample.kind_of(columns, parts == 1) {
                    Evidence::Declared(kind) => return kind,
                    Evidence::All(kind) => {
                        *guessed = true;
                        return kind;
                    }
                    Evidence::Most(kind) => passed_over = Some(kind),
                    Evidence::None => {}
                }
                Kind::Text
            },
        ))
    });
    if options.shape.is_none() && shape == Kind::Hex.into() {
        shape = sample.hash_digits(&keys).map_or(shape, KeyShape::hash);
    }
    Ok(Choice { keys, labels, shape, guessed, password_hash, passed_over })
}

/// What speaks for a kind.
enum Evidence {
    /// The column's name, the format or `--region`, and most values.
    Declared(Kind),
    /// Every value.
    All(Kind),
    /// Most values, which is not enough: the others would be dropped.
    Most(Kind),
    None,
}

struct Sample<'a> {
    layout: &'a Layout,
    rows: &'a Rows,
    options: &'a ReadOptions,
}

impl Sample<'_> {
    fn cells<'a>(&'a self, columns: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
        // A list that begins with the word `email` is still a list of addresses.
        let captioned = self.layout.syntax == Syntax::Lines
            && self.rows.iter().next().is_some_and(|row| looks::is_column_name(row.text));
        let rows = self.rows.iter().skip(captioned.into()).take(SAMPLE_ROWS);
        rows.flat_map(|row| columns.iter().map(move |&column| row.cell(column)))
    }

    fn has_values(&self, column: usize) -> bool {
        looks::values(self.cells(&[column])).next().is_some()
    }

    fn key_columns(&self, kind: Option<Kind>, labels: &[usize]) -> Option<Vec<usize>> {
        if matches!(self.layout.syntax, Syntax::Lines | Syntax::Counts) {
            return Some(vec![0]);
        }
        let in_use = |&column: &usize| {
            !self.layout.name(column).is_empty() || !self.cells(&[column]).all(is_blank)
        };
        let all = (0..self.layout.width).filter(|column| !labels.contains(column));
        let columns: Vec<_> = all.filter(in_use).collect();
        let found = match kind {
            _ if columns.len() == 1 => columns,
            _ if self.options.hash_passwords => {
                only(those(&columns, |column| looks::names_password(self.layout.name(column))))
            }
            Some(kind) => self.holding(kind, &columns),
            // A new set gets no column by chance: exactly one may look like a key.
            None => {
                let by_kind = RECOGNISABLE.map(|kind| self.holding(kind, &columns));
                let filled = those(&by_kind.concat(), |column| self.has_values(column));
                let key = *only(filled).first()?;
                let found = by_kind.into_iter().find(|columns| columns.contains(&key))?;
                let is_text = matches!(self.kind_of(&found, true), Evidence::None);
                if is_text { Vec::new() } else { found }
            }
        };
        Some(found).filter(|found| !found.is_empty())
    }

    /// Those of `columns` that plainly hold `kind`: by name if any does, or else by their values.
    fn holding(&self, kind: Kind, columns: &[usize]) -> Vec<usize> {
        let named = those(columns, |column| {
            looks::names_kind(self.layout.name(column), kind)
                && (!self.has_values(column)
                    || looks::values(self.cells(&[column]))
                        .any(|value| looks::hints_at(kind, value)))
        });
        if named.iter().any(|&column| self.has_values(column))
            || self.layout.syntax == Syntax::Vcard
        {
            return named;
        }
        let mostly = |test: fn(Kind, &[u8]) -> bool| {
            those(columns, |column| looks::mostly(self.cells(&[column]), |value| test(kind, value)))
        };
        let sure = mostly(looks::surely);
        match kind {
            Kind::Phone | Kind::Email if !sure.is_empty() => [named, sure].concat(),
            _ if !named.is_empty() => named,
            _ => only(mostly(looks::like)),
        }
    }

    fn kind_of(&self, columns: &[usize], whole_key: bool) -> Evidence {
        if self.layout.syntax == Syntax::Counts && columns == [0] {
            return Evidence::Declared(Kind::Hex);
        }
        let values = || looks::values(self.cells(columns));
        let declared = |kind| {
            columns.iter().all(|&column| looks::names_kind(self.layout.name(column), kind))
                || (kind == Kind::Phone && whole_key && self.options.region.is_some())
        };
        for kind in RECOGNISABLE {
            let plain = |value: &[u8]| looks::like(kind, value) && looks::fits(kind, value);
            if declared(kind)
                && (values().next().is_none()
                    || looks::mostly(values(), |value| looks::fits(kind, value)))
            {
                return Evidence::Declared(kind);
            }
            if values().any(|value| looks::surely(kind, value)) && looks::mostly(values(), plain) {
                return if values().all(plain) {
                    Evidence::All(kind)
                } else {
                    Evidence::Most(kind)
                };
            }
        }
        Evidence::None
    }

    /// The length of the hashes, if the values are hashes of one length.
    fn hash_digits(&self, columns: &[usize]) -> Option<u16> {
        let has = |digits| {
            move |value: &[u8]| looks::like(Kind::Hex, value) && value.trim_ascii().len() == digits
        };
        let mut seen = HASH_DIGITS
            .into_iter()
            .filter(|&digits| looks::values(self.cells(columns)).any(has(digits)));
        let digits = seen.next().filter(|_| seen.next().is_none())?;
        let others = looks::values(self.cells(columns))
            .any(|value| looks::fits(Kind::Hex, value) && !has(digits)(value));
        (!others || self.layout.syntax == Syntax::Counts).then_some(digits as u16)
    }
}

fn those(columns: &[usize], test: impl Fn(usize) -> bool) -> Vec<usize> {
    columns.iter().copied().filter(|&column| test(column)).collect()
}

/// The columns if there is exactly one, and otherwise none.
fn only(columns: Vec<usize>) -> Vec<usize> {
    if columns.len() == 1 { columns } else { Vec::new() }
}
