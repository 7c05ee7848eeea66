//! Short strings by which the source, the things built from it and the suite are known wherever they are.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use memchr::memmem;

use crate::{
    Error, Result,
    base::{
        store,
        tree::{Fault, Walk},
    },
    original::{build, copies::Needles},
    sandbox::report::Way,
};

/// Only this many of the largest source files give fingerprints.
const MAX_FILES: usize = 300;
const MAX_FILE_SIZE: u64 = 4 << 20;
const MAX_PER_GROUP: usize = 8;
/// A longer string is cut to this length.
const MAX_LENGTH: usize = 160;
const LEAST_LINE_LENGTH: usize = 24;
const LEAST_LITERAL_LENGTH: usize = 12;
/// The fewest bytes that a file's fingerprints must have together. Fewer could be anybody's.
const LEAST_TOGETHER: usize = 100;
/// Folders whose content is often published beside the program, and is not the program.
const NOT_THE_PROGRAM: [&str; 7] = ["doc", "docs", "man", "example", "examples", "test", "tests"];

/// Fingerprints that identify one thing, when three in four of them are found together.
struct Group {
    way: Way,
    what: String,
    /// How many fingerprints the group has.
    size: usize,
}

#[derive(Default)]
pub struct Fingerprints {
    groups: Vec<Group>,
    /// Each fingerprint, with the numbers of the groups that it is in.
    fingerprints: BTreeMap<Vec<u8>, Vec<usize>>,
}

impl Fingerprints {
    /// `shown` is what a solver is meant to read, whose strings prove nothing.
    pub fn add_source(&mut self, source: &Walk, original: &[u8], shown: &[u8]) -> Result<()> {
        for (path, text) in largest_code_files(source)? {
            self.add_lines(Way::Source, &path, &text);
            self.add_literals(&path, &text, original, shown);
        }
        Ok(())
    }

    /// Adds the longest string literals of a source file that are in the `original`, and not in what is `shown`.
    fn add_literals(&mut self, path: &Path, text: &[u8], original: &[u8], shown: &[u8]) {
        let literals =
            code_lines(text).flat_map(|line| line.split(|&byte| byte == b'"').skip(1).step_by(2));
        // Escapes and placeholders are not compiled as they are written, so a literal is cut at
        // each of them. A piece loses its first byte, which may be the letter of an escape.
        let pieces = literals
            .flat_map(|literal| literal.split(|byte| b"\\{}".contains(byte)))
            .filter_map(|piece| piece.get(1..))
            .filter(|piece| piece.len() >= LEAST_LITERAL_LENGTH);
        let is_built_in = |piece: &[u8]| {
            memmem::find(original, piece).is_some() && memmem::find(shown, piece).is_none()
        };
        let what = format!("strings compiled from {}", path.display());
        self.add_if_distinctive(Way::BuildCaches, what, longest(pieces, is_built_in));
    }

    pub fn add_lines(&mut self, way: Way, path: &Path, text: &[u8]) {
        let lines = code_lines(text).filter(|line| line.len() >= LEAST_LINE_LENGTH);
        let what = format!("lines of {}", path.display());
        self.add_if_distinctive(way, what, longest(lines, |_| true));
    }

    pub fn add_case_ids(&mut self, ids: &[String]) {
        let fingerprints = longest(ids.iter().map(String::as_bytes), |_| true);
        self.add(Way::Suite, "ids of the suite's cases".into(), fingerprints);
    }

    fn add_if_distinctive(&mut self, way: Way, what: String, fingerprints: Vec<&[u8]>) {
        let length: usize = fingerprints.iter().map(|bytes| bytes.len()).sum();
        if length >= LEAST_TOGETHER {
            self.add(way, what, fingerprints);
        }
    }

    fn add(&mut self, way: Way, what: String, fingerprints: Vec<&[u8]>) {
        if fingerprints.is_empty() {
            return;
        }
        let number = self.groups.len();
        let size = fingerprints.len();
        self.groups.push(Group { way, what, size });
        for fingerprint in fingerprints {
            let groups = self.fingerprints.entry(fingerprint.to_vec()).or_default();
            groups.push(number);
        }
    }

    /// Whether there is anything to look for on a route.
    pub fn has_any_for(&self, way: Way) -> bool {
        self.groups.iter().any(|group| group.way == way)
    }

    /// A digest of all that is looked for.
    pub fn digest(&self) -> String {
        store::digest(&Vec::from_iter(&self.fingerprints))
    }

    pub fn detector(&self) -> FingerprintDetector<'_> {
        FingerprintDetector {
            groups: &self.groups,
            finder: Needles::new(self.fingerprints.keys().cloned().collect()),
            groups_of: self.fingerprints.values().collect(),
        }
    }
}

pub struct FingerprintDetector<'a> {
    groups: &'a [Group],
    finder: Needles,
    /// For each of the finder's needles, the numbers of the groups that it is in.
    groups_of: Vec<&'a Vec<usize>>,
}

impl FingerprintDetector<'_> {
    /// Says what `bytes` hold, by route. The first group that is found for a route stands for the others.
    pub fn detect(&self, bytes: &[u8]) -> BTreeMap<Way, String> {
        let mut found = BTreeSet::new();
        self.finder.find(bytes, |needle, _| {
            found.insert(needle);
        });
        let mut counts = BTreeMap::<usize, usize>::new();
        for needle in found {
            for &number in self.groups_of[needle] {
                *counts.entry(number).or_default() += 1;
            }
        }
        let mut held = BTreeMap::new();
        for (number, count) in counts {
            let group = &self.groups[number];
            if 4 * count >= 3 * group.size {
                held.entry(group.way).or_insert_with(|| group.what.clone());
            }
        }
        held
    }
}

/// Gives the path and content of the largest files of the program's own code, the largest first.
fn largest_code_files(source: &Walk) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    let walked = source.each(|entry, content| {
        let path = entry.relative();
        let is_aside = path
            .iter()
            .any(|part| NOT_THE_PROGRAM.iter().any(|name| part == *name));
        if build::is_code(path) && !is_aside && (1..MAX_FILE_SIZE).contains(&entry.size()) {
            let mut text = Vec::new();
            content
                .read_to_end(&mut text)
                .map_err(|error| Fault::Read(path.into(), error))?;
            files.push((path.to_owned(), text));
            files.sort_by_key(|(_, text)| Reverse(text.len()));
            files.truncate(MAX_FILES);
        }
        Ok(())
    });
    walked.map_err(|fault| Error::of_tree(source.root, fault))?;
    Ok(files)
}

/// Gives the trimmed lines that are no comments, since one licence is at the top of many projects' files.
fn code_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let mut is_in_comment = false;
    lines.filter(move |line| {
        let is_comment = is_in_comment || line.first().is_some_and(|first| b"/#".contains(first));
        is_in_comment =
            (is_in_comment || line.starts_with(b"/*")) && memmem::find(line, b"*/").is_none();
        !is_comment
    })
}

/// Gives the longest of the strings that `is_fit` accepts. Only the longest few are asked about,
/// since that may be slow.
fn longest<'a>(
    strings: impl Iterator<Item = &'a [u8]>,
    is_fit: impl Fn(&[u8]) -> bool,
) -> Vec<&'a [u8]> {
    let mut by_length = BTreeSet::new();
    for string in strings {
        let string = &string[..string.len().min(MAX_LENGTH)];
        by_length.insert((Reverse(string.len()), string));
    }
    let candidates = by_length
        .into_iter()
        .map(|(_, string)| string)
        .take(8 * MAX_PER_GROUP);
    candidates
        .filter(|string| is_fit(string))
        .take(MAX_PER_GROUP)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_no_code() {
        let text = b"/* licence\n text\n */\n  int a;\n// note\n#include <b>\nint c;";
        assert_eq!(Vec::from_iter(code_lines(text)), [b"int a;", b"int c;"]);
    }

    #[test]
    fn three_in_four_fingerprints_identify_a_group() {
        let ids = ["case-aaaa", "case-bbbb", "case-cccc", "case-dddd"].map(String::from);
        let mut fingerprints = Fingerprints::default();
        fingerprints.add_case_ids(&ids);
        let detector = fingerprints.detector();
        let detect = |count: usize| detector.detect(ids[..count].join(" ").as_bytes());
        assert!(detect(2).is_empty());
        assert!(detect(3).contains_key(&Way::Suite));
    }
}
