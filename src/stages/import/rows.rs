//! Reads a file of rows one at a time, so that a large file takes little memory.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    iter,
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use parquet::file::reader::SerializedFileReader;

use super::row::Row;
use crate::{Error, Result, base::error::IoContext};

const MAX_FILE: u64 = 4 << 30;
const MAX_LINE: u64 = 256 << 20;

/// Each row with its number. The error is that of one row alone.
type Rows = Box<dyn Iterator<Item = (u64, Result<Row>)>>;

pub fn open(path: &Path) -> Result<Rows> {
    let metadata = path.metadata().input_err(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE {
        let message = format!("{}: not a regular file of up to 4 GiB", path.display());
        return Err(Error::input(message));
    }
    let file = File::open(path).input_err(path)?;
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    let rows = match ending.to_str() {
        Some("jsonl" | "ndjson") => Ok(of_json_lines(text(file))),
        Some("csv") => of_csv(text(file)),
        Some("parquet") => of_parquet(file),
        _ => Err(Error::input(
            "its name must end in .jsonl, .csv or .parquet",
        )),
    };
    rows.map_err(|error| error.within(path.display()))
}

/// The file as UTF-8, with no byte-order mark.
fn text(file: File) -> impl BufRead {
    let mut decoding = DecodeReaderBytesBuilder::new();
    BufReader::new(decoding.utf8_passthru(true).strip_bom(true).build(file))
}

fn bad(error: impl ToString) -> Error {
    Error::input(error.to_string())
}

fn of_json_lines(mut text: impl BufRead + 'static) -> Rows {
    let lines = iter::from_fn(move || {
        let mut line = Vec::new();
        match text.by_ref().take(MAX_LINE).read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(length) if length as u64 == MAX_LINE => {
                let too_long = io::Error::other("the line is past the limit of 256 MiB");
                Some(text.skip_until(b'\n').and(Err(too_long)))
            }
            read => Some(read.map(|_| line)),
        }
    });
    Box::new((1..).zip(lines).filter_map(|(number, line)| {
        let row = match line {
            Ok(line) if line.trim_ascii().is_empty() => return None,
            Ok(line) => serde_json::from_slice(&line).map_err(bad).and_then(Row::of),
            Err(error) => Err(bad(error)),
        };
        Some((number, row))
    }))
}

fn of_csv(text: impl BufRead + 'static) -> Result<Rows> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(text);
    let columns = reader.headers().map_err(bad)?.clone();
    if !columns
        .iter()
        .any(|name| name.trim().eq_ignore_ascii_case("instance_id"))
    {
        let error = Error::input("its first line has no column `instance_id`");
        return Err(
            error.remedy("save it with commas between the cells, and the columns' names first")
        );
    }
    let is_blank = |cells: &csv::StringRecord| cells.iter().all(|cell| cell.trim().is_empty());
    let records = reader
        .into_records()
        .filter(move |record| !record.as_ref().is_ok_and(is_blank));
    Ok(Box::new(records.map(move |record| {
        let position = record
            .as_ref()
            .map_or_else(csv::Error::position, csv::StringRecord::position);
        let line = position.map_or(0, csv::Position::line);
        let row = record.map_err(bad).and_then(|cells| {
            if cells.len() != columns.len() {
                return Err(bad(format!(
                    "it has {} cells for {} columns",
                    cells.len(),
                    columns.len()
                )));
            }
            Row::of(columns.iter().zip(&cells).collect())
        });
        (line, row)
    })))
}

fn of_parquet(file: File) -> Result<Rows> {
    let reader = SerializedFileReader::new(file).map_err(bad)?;
    let mut rows = reader.into_iter().with_batch_size(16);
    // After an error the columns may be out of step, so the rows end with it.
    let mut has_failed = false;
    let rows = iter::from_fn(move || {
        let row = if has_failed { None } else { rows.next() }?;
        has_failed = row.is_err();
        let row = row.map_err(|error| bad(format!("it and the rest cannot be read: {error}")));
        Some(row.and_then(|row| Row::of(row.to_json_value())))
    });
    Ok(Box::new((1..).zip(rows)))
}
