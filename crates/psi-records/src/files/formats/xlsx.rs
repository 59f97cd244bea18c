//! Excel workbooks. Cells are streamed; the table of shared strings is held in memory.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufReader, Read},
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::worker::{self, Sink, Worker};
use crate::files::{
    Error,
    escape::printable,
    limits::{MAX_COLUMNS, MAX_RECORD_BYTES, expanded_limit},
};

const FORMAT: &str = "xlsx";

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn open(file: File, sheet: Option<String>) -> Result<Worker, Error> {
    Worker::spawn(FORMAT, move |sink| {
        refuse_bomb(&file)?;
        let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
        match choose_sheet(&mut workbook, sheet.as_deref())? {
            Some(sheet) => read_sheet(&mut workbook, &sheet, sink),
            None => Ok(()),
        }
    })
}

/// Expands the archive once to measure it, since the sizes that it declares may be false.
fn refuse_bomb(file: &File) -> Result<(), Error> {
    let mut room = expanded_limit(file.metadata()?.len());
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(damaged)?;
        if entry.size() > room {
            return Err(Error::Bomb);
        }
        let size = io::copy(&mut entry.take(room + 1), &mut io::sink()).map_err(damaged)?;
        room = room.checked_sub(size).ok_or(Error::Bomb)?;
    }
    Ok(())
}

/// The sheet that was asked for, or else the only visible one with anything in it.
fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Result<Option<String>, Error> {
    let sheets = workbook.sheets_metadata().to_vec();
    let ask = || {
        let names = sheets.iter().map(|sheet| format!("\"{}\"", printable(sheet.name.as_bytes())));
        Error::ChooseSheet { sheets: names.collect::<Vec<_>>().join(", ") }
    };
    if let Some(wanted) = wanted {
        let named = sheets.iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        let numbered = || sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        return Ok(Some(named.or_else(numbered).ok_or_else(ask)?.name.clone()));
    }
    let mut chosen = None;
    for sheet in &sheets {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            if *cell.get_value() != DataRef::Empty {
                if chosen.replace(sheet.name.clone()).is_some() {
                    return Err(ask());
                }
                break;
            }
        }
    }
    Ok(chosen)
}

fn read_sheet(workbook: &mut Workbook, sheet: &str, sink: &mut Sink) -> Result<(), Error> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut line, mut cells, mut bytes) = (0, Vec::new(), 0);
    while let Some(cell) = reader.next_cell().map_err(damaged)? {
        let (row, column) = cell.get_position();
        let (row, column) = (u64::from(row) + 1, column as usize);
        if row != line {
            sink.push(line, &cells)?;
            cells.clear();
            (line, bytes) = (row, 0);
        }
        let text = text(cell.get_value());
        bytes += text.len();
        if column >= MAX_COLUMNS || bytes > MAX_RECORD_BYTES {
            return Err(Error::RecordTooLarge { line });
        }
        if !text.is_empty() {
            cells.resize(cells.len().max(column + 1), Vec::new());
            cells[column] = text.into_bytes();
        }
    }
    sink.push(line, &cells)
}

fn text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => worker::float(*number),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        // An error such as #N/A is no value, and must not match another.
        DataRef::Error(_) => String::new(),
        DataRef::DateTime(time) if time.is_duration() => worker::float(time.as_f64()),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            let clock = format!("{hour:02}:{minute:02}:{second:02}");
            match time.as_f64() {
                ..1.0 => clock,
                days if days.fract() == 0.0 => date,
                _ => format!("{date} {clock}"),
            }
        }
    }
}

fn damaged(cause: impl Display) -> Error {
    worker::damaged(FORMAT, cause)
}
