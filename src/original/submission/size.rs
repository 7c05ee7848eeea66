//! How large a submission's source is. It is no part of any score.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, Read},
    path::Path,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    base::tree::{Fault, Kind, Walk},
    original::language::is_cpp_ending,
};

/// Each language other than C++, with its extensions and the interpreters that a `#!` line may name.
const LANGUAGES: [(&str, &[&str], &[&str]); 23] = [
    ("Assembly", &["s", "asm"], &[]),
    ("AWK", &["awk"], &["awk", "gawk", "mawk"]),
    ("C", &["c", "h"], &[]),
    ("C#", &["cs"], &[]),
    ("Fortran", &["f", "f90"], &[]),
    ("Go", &["go"], &[]),
    ("Haskell", &["hs"], &[]),
    ("Java", &["java"], &[]),
    ("JavaScript", &["js", "cjs", "mjs"], &["node"]),
    ("Kotlin", &["kt"], &[]),
    ("Lua", &["lua"], &["lua"]),
    ("Nim", &["nim"], &[]),
    ("OCaml", &["ml", "mli"], &[]),
    ("Perl", &["pl", "pm"], &["perl"]),
    ("PHP", &["php"], &["php"]),
    ("Python", &["py"], &["python"]),
    ("Ruby", &["rb"], &["ruby"]),
    ("Rust", &["rs"], &[]),
    ("Scala", &["scala"], &[]),
    ("Shell", &["sh", "bash"], &["sh", "bash", "dash"]),
    ("Swift", &["swift"], &[]),
    ("TypeScript", &["ts"], &[]),
    ("Zig", &["zig"], &[]),
];
/// Files that mark their folder as a tool's, and not the solver's own work.
const TOOL_FILES: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"];

/// The source files of a submission, as it was sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Size {
    /// How many there are.
    pub files: u64,
    /// Their lines, blank ones and comments too.
    pub lines: u64,
    /// The lines in each language.
    pub languages: BTreeMap<String, u64>,
}

pub fn measure(root: &Path) -> Result<Size> {
    let walk = Walk {
        skip: &|path| is_hidden(path) || is_tool_folder(path),
        ..Walk::new(root)
    };
    let mut size = Size::default();
    let mut chunk = Vec::new();
    let walked = walk.each(|entry, content| {
        let read_fault = |error| Fault::Read(entry.relative().into(), error);
        read_chunk(content, &mut chunk).map_err(read_fault)?;
        let is_text = matches!(entry.kind, Kind::File { .. }) && !chunk.contains(&0);
        if is_text && let Some(language) = language(entry.relative(), &chunk) {
            let lines = count_lines(content, &mut chunk).map_err(read_fault)?;
            size.files += 1;
            size.lines += lines;
            *size.languages.entry(language.into()).or_default() += lines;
        }
        Ok(())
    });
    walked.map_err(|fault| Error::infrastructure(fault.to_string()))?;
    Ok(size)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_tool_folder(path: &Path) -> bool {
    let has = |name: &&str| path.join(name).symlink_metadata().is_ok();
    !path.is_symlink() && TOOL_FILES.iter().any(has)
}

/// Replaces `chunk` with the next part of `content`, which is empty at the end.
fn read_chunk(content: &mut dyn Read, chunk: &mut Vec<u8>) -> io::Result<()> {
    chunk.clear();
    content.take(64 << 10).read_to_end(chunk)?;
    Ok(())
}

/// Counts the lines in `chunk` and in the `rest` of its file. A last line counts even if no line feed ends it.
fn count_lines(rest: &mut dyn Read, chunk: &mut Vec<u8>) -> io::Result<u64> {
    let mut lines = 0;
    let mut ends_within_line = false;
    while let Some(&last) = chunk.last() {
        lines += memchr::memchr_iter(b'\n', chunk).count() as u64;
        ends_within_line = last != b'\n';
        read_chunk(rest, chunk)?;
    }
    Ok(lines + u64::from(ends_within_line))
}

/// Tells a file's language by its extension, or else by the `#!` line at its `start`.
fn language(path: &Path, start: &[u8]) -> Option<&'static str> {
    let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default();
    let lowercase = extension.to_lowercase();
    if is_cpp_ending(extension) || is_cpp_ending(&lowercase) {
        return Some("C++");
    }
    for (language, extensions, _) in LANGUAGES {
        if extensions.contains(&lowercase.as_str()) {
            return Some(language);
        }
    }
    let command = start
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?;
    let is_in_command = |interpreter: &&str| {
        let mut words = command.split(|byte| !byte.is_ascii_alphabetic());
        words.any(|word| word == interpreter.as_bytes())
    };
    for (language, _, interpreters) in LANGUAGES {
        if interpreters.iter().any(is_in_command) {
            return Some(language);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extension_goes_before_the_interpreter() {
        let script = b"#!/usr/bin/env python3\n# perl\n";
        assert_eq!(language(Path::new("main.C"), script), Some("C++"));
        assert_eq!(language(Path::new("MAIN.CPP"), script), Some("C++"));
        assert_eq!(language(Path::new("main"), script), Some("Python"));
        assert_eq!(language(Path::new("README"), b"python"), None);
    }
}
