//! Colour, where a terminal shows it and `NO_COLOR` does not forbid it, and small pieces of
//! wording.

use std::{env, io::IsTerminal, ops::Range, path::Path};

use clonejudge_testgen::text;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Caution,
    Strong,
    Faint,
}

#[derive(Clone, Copy)]
pub struct Paint {
    is_coloured: bool,
}

impl Paint {
    pub const PLAIN: Self = Self { is_coloured: false };

    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let forbidden = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self {
            is_coloured: stream.is_terminal() && !forbidden,
        }
    }

    pub fn on(self, tone: Tone, text: &str) -> String {
        let code = match tone {
            Tone::Good => "32",
            Tone::Bad => "31",
            Tone::Caution => "33",
            Tone::Strong => "1",
            Tone::Faint => "2",
        };
        if self.is_coloured {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.into()
        }
    }

    /// A line that has only `text`, in colour.
    pub fn line(self, tone: Tone, text: &str) -> String {
        self.on(tone, text) + "\n"
    }

    /// A line that starts with a coloured label, such as `error:`.
    pub fn labelled(self, tone: Tone, label: &str, rest: &str) -> String {
        format!("{} {rest}\n", self.on(tone, label))
    }

    /// A heading after an empty line, with `body` indented below it.
    pub fn section(self, heading: &str, body: &str) -> String {
        format!(
            "\n{}{}",
            self.line(Tone::Strong, heading),
            indent(body, "  ")
        )
    }

    pub fn warning(self, warning: &str) -> String {
        self.labelled(Tone::Caution, "warning:", &text::block(warning))
    }

    pub fn warnings(self, warnings: &[String]) -> String {
        warnings.iter().map(|text| self.warning(text)).collect()
    }
}

/// A path as one word of a command.
pub fn word(path: &Path) -> String {
    text::shell_path(path)
}

/// `1 case`, `2 cases`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An indented line with a label, and a value that lines up with those of other fields.
pub fn field(label: &str, value: String) -> String {
    format!("  {label:<9} {value}\n")
}

/// One row of a [`table`].
pub fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}

/// Lines up escaped cells under the first row. The columns in `numbers` stand to the right.
pub fn table(paint: Paint, rows: &[Vec<String>], numbers: Range<usize>) -> String {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let mut shown = String::new();
    for (number, row) in rows.iter().enumerate() {
        let mut line = String::new();
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width - cell.width());
            if numbers.contains(&column) {
                line += &format!("{padding}{cell}  ");
            } else {
                line += &format!("{cell}{padding}  ");
            }
        }
        if number == 0 {
            shown += &paint.line(Tone::Faint, line.trim_end());
        } else {
            shown += &format!("{}\n", line.trim_end());
        }
    }
    shown
}

pub fn indent(text: &str, prefix: &str) -> String {
    let mut indented = String::new();
    for line in text.lines() {
        if !line.is_empty() {
            indented += prefix;
        }
        indented += line;
        indented += "\n";
    }
    indented
}

/// The first few of some names, escaped, and how many more there are.
pub fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const NAMED: usize = 8;
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(NAMED).map(text::line).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_puts_words_to_the_left_and_numbers_to_the_right() {
        let plain = Paint { is_coloured: false };
        let rows = [row(["task", "n", ""]), row(["a", "100", "late"])];
        assert_eq!(table(plain, &rows, 1..2), "task    n\na     100  late\n");
    }

    #[test]
    fn an_empty_line_is_not_indented() {
        assert_eq!(indent("a\n\nb", "  "), "  a\n\n  b\n");
    }
}
