//! Short programs with the loops, branches, functions and other constructs that families of languages share.
//!
//! An interpreter that comes with no examples accepts a few of them, and these give the search its first pieces.

use super::Printer;
use crate::Input;

/// The programs, with an empty line after each. A line that starts with `>` prints the value that follows.
const PROGRAMS: &str = include_str!("constructs.txt");

pub fn inputs(printer: &Printer) -> impl Iterator<Item = Input> {
    PROGRAMS.split("\n\n").map(|program| {
        let lines = program.lines().flat_map(|line| written(printer, line));
        printer.input_with(lines.collect())
    })
}

fn written(printer: &Printer, line: &str) -> Vec<u8> {
    match line.split_once("> ") {
        Some((margin, value)) if margin.trim().is_empty() => {
            let statement = printer.statement(value.as_bytes());
            [margin.as_bytes(), &statement, b"\n"].concat()
        }
        _ => [line.as_bytes(), b"\n"].concat(),
    }
}
