//! Reads Go's coverage report, which counts blocks and not lines.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::original::language::{coverage_tool::FileLines, instrumentation::SOURCE};

/// A place in a file. Both numbers start at 1.
struct Position {
    line: usize,
    column: usize,
}

struct Block<'a> {
    /// The file's name, after its package's import path.
    file: &'a str,
    start: Position,
    end: Position,
    ran: bool,
}

struct SourceFile {
    /// The file's path in the builder.
    path: PathBuf,
    lines: Vec<String>,
}

pub fn read(report: &str, source: &Path) -> Result<Vec<FileLines>, String> {
    let mut files = BTreeMap::new();
    let mut found = Vec::new();
    for block in report.lines().filter_map(Block::parse) {
        let file = files
            .entry(block.file)
            .or_insert_with(|| find_file(block.file, source));
        if let Some(file) = file {
            found.push(FileLines {
                path: file.path.clone(),
                lines: block.lines_with_code(&file.lines),
                functions: Vec::new(),
            });
        }
    }
    Ok(found)
}

impl<'a> Block<'a> {
    /// Reads `PACKAGE/FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT`.
    fn parse(text: &'a str) -> Option<Self> {
        let (file, rest) = text.rsplit_once(':')?;
        let numbers = rest
            .split(['.', ',', ' '])
            .map(|number| number.parse().ok());
        let numbers: Vec<usize> = numbers.collect::<Option<_>>()?;
        let &[start_line, start_column, end_line, end_column, _, count] = numbers.as_slice() else {
            return None;
        };
        Some(Self {
            file,
            start: Position {
                line: start_line,
                column: start_column,
            },
            end: Position {
                line: end_line,
                column: end_column,
            },
            ran: count > 0,
        })
    }

    /// The lines on which the block has more than braces and comments, each with whether it ran.
    fn lines_with_code(&self, file: &[String]) -> Vec<(u64, bool)> {
        let first = self.start.line.max(1);
        let last = self.end.line.min(file.len());
        (first..=last)
            .filter(|&number| self.has_code_on(number, file[number - 1].as_bytes()))
            .map(|number| (number as u64, self.ran))
            .collect()
    }

    fn has_code_on(&self, number: usize, line: &[u8]) -> bool {
        let mut columns = 0..line.len();
        if number == self.start.line {
            columns.start = self.start.column.saturating_sub(1);
        }
        if number == self.end.line {
            columns.end = self.end.column.saturating_sub(1).min(line.len());
        }
        let code = String::from_utf8_lossy(line.get(columns).unwrap_or_default());
        let code = code.trim_matches(|c: char| c.is_whitespace() || "{}(),".contains(c));
        !code.is_empty() && !code.starts_with("//")
    }
}

/// Finds a file by the longest end of its `name` that is a path in the source, since an import path ends in the
/// package's folder.
fn find_file(name: &str, source: &Path) -> Option<SourceFile> {
    let ends = std::iter::successors(Some(name), |rest| Some(rest.split_once('/')?.1));
    for end in ends.filter(|end| !end.starts_with('/') && !end.contains("..")) {
        if let Ok(text) = fs::read_to_string(source.join(end)) {
            return Some(SourceFile {
                path: Path::new(SOURCE).join(end),
                lines: text.lines().map(String::from).collect(),
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_and_comments_are_not_a_block_s_lines() {
        let file = ["func f() {", "\t// why", "\tg()", "}"].map(String::from);
        let block = Block::parse("example.com/m/a.go:1.10,4.2 1 3").unwrap();
        assert_eq!(block.file, "example.com/m/a.go");
        assert_eq!(block.lines_with_code(&file), [(3, true)]);
        assert!(Block::parse("mode: count").is_none());
    }
}
