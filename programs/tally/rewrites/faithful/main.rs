//! tally in Rust: summarises columns of CSV text.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

/// Numbers are held in millionths.
const ONE: i64 = 1_000_000;
const LIMIT: i64 = 999_999_999_999_999_999;

const BAD_DATA: u8 = 1;
const BAD_USAGE: u8 = 2;
const IO_FAILURE: u8 = 3;
const OUT_OF_RANGE: u8 = 4;

type Bytes = Vec<u8>;
type Result<T> = std::result::Result<T, Failure>;

/// Joins strings and byte strings.
macro_rules! join {
    ($($part:expr),*) => { [$(AsRef::<[u8]>::as_ref(&$part)),*].concat() };
}

struct Failure(u8, Bytes);

fn misuse<T>(message: Bytes) -> Result<T> {
    Err(Failure(BAD_USAGE, message))
}

mod options;

use options::{parse_arguments, usage, Column, Format, Options, Request};

struct Reader<'a> {
    name: &'a [u8],
    rest: &'a [u8],
    delimiter: u8,
    line: usize,
    row_line: usize,
}

impl Reader<'_> {
    fn failure(&self, status: u8, message: Bytes) -> Failure {
        Failure(
            status,
            join!(self.name, format!(":{}: ", self.row_line), message),
        )
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn at_field_end(&self) -> bool {
        matches!(self.rest, [] | [b'\n', ..] | [b'\r', b'\n', ..]) || self.rest[0] == self.delimiter
    }

    fn field(&mut self) -> Result<Bytes> {
        let mut field = Vec::new();
        let quoted = self.eat(b"\"");
        while quoted || !self.at_field_end() {
            let Some((&byte, rest)) = self.rest.split_first() else {
                return Err(self.failure(BAD_DATA, join!("unterminated quote")));
            };
            self.rest = rest;
            if quoted && byte == b'"' && !self.eat(b"\"") {
                break;
            }
            self.line += usize::from(byte == b'\n');
            field.push(byte);
        }
        if !self.at_field_end() {
            return Err(self.failure(BAD_DATA, join!("text after closing quote")));
        }
        Ok(field)
    }

    fn row(&mut self) -> Result<Option<Vec<Bytes>>> {
        while self.eat(b"\n") || self.eat(b"\r\n") {
            self.line += 1;
        }
        if self.rest.is_empty() {
            return Ok(None);
        }
        self.row_line = self.line;
        let mut row = vec![self.field()?];
        while self.eat(&[self.delimiter]) {
            row.push(self.field()?);
        }
        Ok(Some(row))
    }
}

/// A number that is too large comes out beyond `LIMIT`.
fn parse_number(field: &[u8]) -> Option<i64> {
    let text = std::str::from_utf8(field).ok()?.trim_matches(' ');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = format!("{whole}{fraction:0<6}");
    if whole.len() + fraction.len() == 0
        || fraction.len() > 6
        || !digits.bytes().all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let magnitude = digits.parse().unwrap_or(i64::MAX);
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// Formats `millionths / divisor`.
fn decimal(millionths: i64, divisor: i64, precision: Option<u32>) -> String {
    let places = precision.unwrap_or(6);
    let scale = 10_i64.pow(places);
    let step = ONE / scale * divisor;
    let rounded = (millionths.abs() + step / 2) / step;
    let sign = if millionths < 0 && rounded > 0 {
        "-"
    } else {
        ""
    };
    let text = format!(
        "{sign}{}.{:0width$}",
        rounded / scale,
        rounded % scale,
        width = places as usize
    );
    match precision {
        None | Some(0) => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        Some(_) => text,
    }
}

#[derive(Clone, Default)]
struct Total {
    value: i64,
    count: i64,
    seen: HashSet<Bytes>,
}

impl Total {
    fn show(&self, function: &str, options: &Options) -> String {
        match (function, self.count, options.format) {
            ("count", ..) => self.count.to_string(),
            ("distinct", ..) => self.seen.len().to_string(),
            ("sum", ..) => decimal(self.value, 1, options.precision),
            (_, 0, Format::Plain) => "-".to_owned(),
            (_, 0, Format::Csv) => String::new(),
            (_, 0, Format::Json) => "null".to_owned(),
            ("mean", ..) => decimal(self.value, self.count, options.precision),
            _ => decimal(self.value, 1, options.precision),
        }
    }
}

struct Tally<'a> {
    options: &'a Options,
    groups: Vec<(Bytes, Vec<Total>)>,
    positions: HashMap<Bytes, usize>,
    skipped: usize,
}

impl Tally<'_> {
    fn totals(&mut self, key: &[u8]) -> &mut [Total] {
        let position = *self
            .positions
            .entry(key.to_vec())
            .or_insert(self.groups.len());
        if position == self.groups.len() {
            self.groups.push((
                key.to_vec(),
                vec![Total::default(); self.options.summaries.len()],
            ));
        }
        &mut self.groups[position].1
    }

    fn add_file(&mut self, name: &[u8]) -> Result<()> {
        let mut text = Vec::new();
        let read = match name {
            b"-" => io::stdin().read_to_end(&mut text),
            _ => fs::File::open(OsStr::from_bytes(name))
                .and_then(|mut file| file.read_to_end(&mut text)),
        };
        read.map_err(|_| Failure(IO_FAILURE, join!("cannot read '", name, "'")))?;
        let name = if name == b"-" { b"stdin" } else { name };
        let mut reader = Reader {
            name,
            rest: &text,
            delimiter: self.options.delimiter,
            line: 1,
            row_line: 1,
        };
        let Some(names) = (if self.options.header {
            reader.row()?
        } else {
            Some(Vec::new())
        }) else {
            return Ok(());
        };
        let locate = |column: &Column| {
            let index = column
                .index
                .or_else(|| names.iter().position(|name| *name == column.given));
            index.ok_or_else(|| {
                reader.failure(BAD_DATA, join!("no column named '", column.given, "'"))
            })
        };
        let indexes = self
            .options
            .columns()
            .map(locate)
            .collect::<Result<Vec<_>>>()?;
        while let Some(row) = reader.row()? {
            match self.add_row(indexes.iter().map(|&index| row.get(index))) {
                Err(Failure(BAD_DATA, _)) if self.options.skip_invalid => self.skipped += 1,
                Err(Failure(status, message)) => return Err(reader.failure(status, message)),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Takes the row's fields in the order of `Options::columns`.
    fn add_row<'r>(&mut self, mut fields: impl Iterator<Item = Option<&'r Bytes>>) -> Result<()> {
        let options = self.options;
        let problem = |status, what: &str, column: &Column| {
            Failure(status, join!(what, " column ", column.given))
        };
        let mut take = |column| {
            fields
                .next()
                .flatten()
                .ok_or_else(|| problem(BAD_DATA, "missing", column))
        };
        let key = options.group.as_ref().map(&mut take).transpose()?;
        let mut values = Vec::new();
        for (function, column) in &options.summaries {
            let field = take(column)?;
            let mut number = 0;
            if !field.is_empty() && !matches!(*function, "count" | "distinct") {
                number = parse_number(field)
                    .ok_or_else(|| problem(BAD_DATA, "not a number in", column))?;
            }
            if number.abs() > LIMIT {
                return Err(problem(OUT_OF_RANGE, "number out of range in", column));
            }
            values.push((*function, column, field, number));
        }
        let totals = self.totals(key.map_or(&[], Vec::as_slice));
        for (total, (function, column, field, number)) in totals.iter_mut().zip(values) {
            if field.is_empty() {
                continue;
            }
            match function {
                "distinct" => _ = total.seen.insert(field.clone()),
                "min" if total.count > 0 => total.value = total.value.min(number),
                "max" if total.count > 0 => total.value = total.value.max(number),
                _ => total.value += number,
            }
            total.count += 1;
            if total.value.abs() > LIMIT {
                return Err(problem(OUT_OF_RANGE, "sum out of range in", column));
            }
        }
        Ok(())
    }

    fn report(&self) -> Bytes {
        let Options {
            format,
            group,
            summaries,
            append,
            ..
        } = self.options;
        let labels = summaries
            .iter()
            .map(|(function, column)| join!(function, "(", column.given, ")"));
        let labels: Vec<_> = group
            .iter()
            .map(|_| join!("group"))
            .chain(labels)
            .map(|l| format.quote(&l))
            .collect();
        let mut rows = Vec::new();
        if *format == Format::Csv && !append {
            rows.push(labels.join(&b','));
        }
        for (key, totals) in &self.groups {
            let values = totals
                .iter()
                .zip(summaries)
                .map(|(total, summary)| total.show(summary.0, self.options));
            let cells: Vec<_> = group
                .iter()
                .map(|_| format.quote(key))
                .chain(values.map(String::into_bytes))
                .collect();
            rows.push(match format {
                Format::Plain => cells.join(&b'\t'),
                Format::Csv => cells.join(&b','),
                Format::Json => {
                    let pairs: Vec<_> = labels
                        .iter()
                        .zip(cells)
                        .map(|(key, cell)| join!(key, ": ", cell))
                        .collect();
                    join!("  {", pairs.join(&b", "[..]), "}")
                }
            });
        }
        match format {
            Format::Json if rows.is_empty() => join!("[]\n"),
            Format::Json => join!("[\n", rows.join(&b",\n"[..]), "\n]\n"),
            _ => rows.iter().flat_map(|row| join!(row, "\n")).collect(),
        }
    }
}

fn print(text: &[u8]) -> Result<()> {
    // `Stdout` hides the error of a descriptor that is not open for writing.
    let descriptor = io::stdout().as_fd().try_clone_to_owned();
    let written = descriptor.and_then(|descriptor| fs::File::from(descriptor).write_all(text));
    written.map_err(|_| Failure(IO_FAILURE, join!("cannot write to standard output")))
}

fn run() -> Result<()> {
    let options = match parse_arguments()? {
        Request::Print(text) => return print(&text),
        Request::Summarise(options) => options,
    };
    let mut tally = Tally {
        options: &options,
        groups: Vec::new(),
        positions: HashMap::new(),
        skipped: 0,
    };
    if options.group.is_none() {
        tally.totals(b"");
    }
    for name in &options.files {
        tally.add_file(name)?;
    }
    if options.sort {
        tally.groups.sort_by(|a, b| a.0.cmp(&b.0));
    }
    match &options.output {
        None => print(&tally.report())?,
        Some(name) => fs::File::options()
            .create(true)
            .write(true)
            .append(options.append)
            .truncate(!options.append)
            .open(OsStr::from_bytes(name))
            .and_then(|mut file| file.write_all(&tally.report()))
            .map_err(|_| Failure(IO_FAILURE, join!("cannot write '", name, "'")))?,
    }
    if tally.skipped > 0 {
        let plural = if tally.skipped == 1 { "" } else { "s" };
        _ = writeln!(
            io::stderr(),
            "tally: skipped {} invalid row{plural}",
            tally.skipped
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(Failure(status, message)) = run() else {
        return ExitCode::SUCCESS;
    };
    let hint = if status == BAD_USAGE {
        usage()
    } else {
        Vec::new()
    };
    _ = io::stderr().write_all(&join!("tally: ", message, "\n", hint));
    ExitCode::from(status)
}
