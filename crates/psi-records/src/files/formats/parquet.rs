//! Parquet, streamed page by page.

use std::{fmt::Display, fs::File};

use parquet::{
    basic::{LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::Type,
};

use super::worker::{self, Worker};
use crate::files::{Error, limits::expanded_limit};

const FORMAT: &str = "Parquet";

/// The first row that the worker gives, on line 0, holds the names of the columns.
pub(super) fn open(file: File) -> Result<Worker, Error> {
    Worker::spawn(FORMAT, move |sink| {
        let limit = expanded_limit(file.metadata()?.len());
        let reader = SerializedFileReader::new(file).map_err(damaged)?;
        let chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        let declared = chunks.map(|chunk| chunk.uncompressed_size().unsigned_abs());
        if declared.fold(0, u64::saturating_add) > limit {
            return Err(Error::Bomb);
        }

        let fields = reader.metadata().file_metadata().schema().get_fields();
        sink.push(0, &fields.iter().map(|field| field.name().into()).collect::<Vec<_>>())?;
        // Run lengths and dictionaries expand without showing in the declared sizes.
        let mut room = limit;
        for (line, row) in (1..).zip(reader.get_row_iter(None).map_err(damaged)?) {
            let columns = row.map_err(damaged)?.into_columns();
            let cells: Vec<_> = columns
                .into_iter()
                .zip(fields)
                .map(|((_, field), column)| text(field, column))
                .collect();
            let size = cells.iter().map(|cell| cell.len() as u64 + 1).sum();
            room = room.checked_sub(size).ok_or(Error::Bomb)?;
            sink.push(line, &cells)?;
        }
        Ok(())
    })
}

fn text(field: Field, column: &Type) -> Vec<u8> {
    let in_nanoseconds = || match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Timestamp(time)) => time.unit == TimeUnit::NANOS,
        _ => false,
    };
    match field {
        // The library leaves these timestamps, the default of pandas, as numbers.
        Field::Long(time) if time % 1000 == 0 && in_nanoseconds() => {
            Field::TimestampMicros(time / 1000).to_string().into()
        }
        Field::Null => Vec::new(),
        Field::Str(text) => text.into(),
        Field::Bytes(bytes) => bytes.data().into(),
        // Data frames write a missing number as NaN.
        Field::Double(number) if number.is_nan() => Vec::new(),
        Field::Float(number) if number.is_nan() => Vec::new(),
        Field::Double(number) => worker::float(number).into(),
        other => other.to_string().into(),
    }
}

fn damaged(cause: impl Display) -> Error {
    worker::damaged(FORMAT, cause)
}
