//! Whether each line of each file ran.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use crate::{
    original::{build::SOURCE, language::coverage_tool::FileLines},
    task::{
        coverage::{Coverage, FileCoverage, Region},
        manifest::Inside,
    },
};

/// How many uncovered regions a summary lists.
const MAX_REGIONS: usize = 20;

#[derive(Default)]
pub struct Lines {
    files: BTreeMap<String, BTreeMap<u64, bool>>,
    /// The names of each file's functions.
    functions: BTreeMap<String, BTreeSet<String>>,
    /// The files that were left out, as a tool wrote them.
    generated: Vec<String>,
    /// The files that count, but can have no mutants.
    unmutated: BTreeSet<String>,
}

impl Lines {
    /// Adds the lines of the program's own files, and passes over system headers, dependencies and cargo's output.
    pub fn add_report(&mut self, report: Vec<FileLines>) {
        for file in report {
            if let Some(own) = path_in_source(&file.path) {
                let functions = self.functions.entry(own.clone()).or_default();
                functions.extend(file.functions);
                self.add_file(own, file.lines);
            }
        }
    }

    pub fn add(&mut self, other: Self) {
        self.unmutated.extend(other.unmutated);
        for (file, lines) in other.files {
            self.add_file(file, lines);
        }
    }

    fn add_file(&mut self, file: String, lines: impl IntoIterator<Item = (u64, bool)>) {
        let known = self.files.entry(file).or_default();
        for (number, ran) in lines {
            *known.entry(number).or_default() |= ran;
        }
    }

    /// Each file's path in the source, and whether each of its lines ran.
    pub fn files(&self) -> impl Iterator<Item = (&String, &BTreeMap<u64, bool>)> {
        self.files.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.files.values().all(BTreeMap::is_empty)
    }

    pub(super) fn exclude(&mut self, paths: &[Inside]) {
        let is_excluded = |file: &Path| paths.iter().any(|path| file.starts_with(path.as_path()));
        self.files.retain(|file, _| !is_excluded(Path::new(file)));
    }

    /// Leaves out the files that `is_generated` picks, unless they have nearly all of the lines. They are then the
    /// program itself. A generated scanner or table alone can have most. A file stays too if `is_copy` says so of its
    /// functions.
    pub(super) fn leave_out_generated(
        &mut self,
        is_generated: impl Fn(&str) -> bool,
        is_copy: impl Fn(&BTreeSet<String>) -> bool,
    ) {
        let total: usize = self.files.values().map(BTreeMap::len).sum();
        let mut generated: Vec<_> = self
            .files
            .keys()
            .filter(|file| is_generated(file))
            .cloned()
            .collect();
        let their_lines: usize = generated.iter().map(|file| self.files[file].len()).sum();
        if 10 * their_lines <= 9 * total {
            generated.retain(|file| !self.functions.get(file).is_some_and(&is_copy));
            self.files.retain(|file, _| !generated.contains(file));
            self.generated = generated;
        }
    }

    pub(super) fn note_unmutated(&mut self, can_mutate: impl Fn(&str) -> bool) {
        let unmutated = self.files.keys().filter(|file| !can_mutate(file));
        self.unmutated = unmutated.cloned().collect();
    }

    /// Every stretch that did not run, largest first.
    pub fn uncovered(&self) -> Vec<Region> {
        let mut regions = Vec::new();
        for (file, lines) in &self.files {
            let lines: Vec<_> = lines.iter().collect();
            for missed in lines.split(|(_, ran)| **ran) {
                if let (Some((first, _)), Some((last, _))) = (missed.first(), missed.last()) {
                    regions.push(Region {
                        file: file.clone(),
                        first: **first,
                        last: **last,
                        lines: missed.len(),
                    });
                }
            }
        }
        regions.sort_by_key(|region| Reverse(region.lines));
        regions
    }

    pub fn summary(&self) -> Coverage {
        let counts = self
            .files()
            .map(|(path, lines)| (path.clone(), count(lines)));
        let files: BTreeMap<_, _> = counts.collect();
        Coverage {
            lines_hit: files.values().map(|file| file.lines_hit).sum(),
            lines_total: files.values().map(|file| file.lines_total).sum(),
            files,
            generated: self.generated.clone(),
            unmutated: self.unmutated.iter().cloned().collect(),
            uncovered: self.uncovered().into_iter().take(MAX_REGIONS).collect(),
        }
    }

    /// The lines in LCOV's format. Each count is 0 or 1, so that the text is the same however the cases were shared
    /// among jobs.
    pub fn to_lcov(&self) -> String {
        let mut text = String::new();
        for (path, lines) in &self.files {
            text += &format!("SF:{}\n", path.replace('\n', " "));
            for (number, ran) in lines {
                text += &format!("DA:{number},{}\n", u8::from(*ran));
            }
            let counts = count(lines);
            text += &format!("LF:{}\nLH:{}\n", counts.lines_total, counts.lines_hit);
            text += "end_of_record\n";
        }
        text
    }
}

/// The path from the source's folder of a file in the builder, if the file is the program's own.
fn path_in_source(path: &Path) -> Option<String> {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    let own = normal.strip_prefix(SOURCE).ok()?;
    if own.starts_with("target") {
        return None;
    }
    Some(own.to_string_lossy().into_owned())
}

fn count(lines: &BTreeMap<u64, bool>) -> FileCoverage {
    FileCoverage {
        lines_total: lines.len(),
        lines_hit: lines.values().filter(|ran| **ran).count(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_source_s_files_count_and_one_run_covers_a_line() {
        let file = |path: &str, lines: &[(u64, bool)]| FileLines {
            path: path.into(),
            lines: lines.into(),
            functions: Vec::new(),
        };
        let mut lines = Lines::default();
        lines.add_report(vec![
            file("/src/build/../a.c", &[(1, true), (2, false)]),
            file("/src/a.c", &[(1, false)]),
            file("/src/target/made.rs", &[(1, true)]),
            file("/usr/include/stdio.h", &[(1, true)]),
        ]);
        assert_eq!(
            lines.to_lcov(),
            "SF:a.c\nDA:1,1\nDA:2,0\nLF:2\nLH:1\nend_of_record\n"
        );
    }

    #[test]
    fn generated_files_count_only_where_they_are_nearly_the_whole_program() {
        let left_out = |generated_lines| {
            let file = |path: &str, count| FileLines {
                path: path.into(),
                lines: (1..=count).map(|line| (line, true)).collect(),
                functions: Vec::new(),
            };
            let mut lines = Lines::default();
            lines.add_report(vec![
                file("/src/main.c", 10),
                file("/src/made.c", generated_lines),
            ]);
            lines.leave_out_generated(|file| file == "made.c", |_| false);
            lines.generated
        };
        assert_eq!(left_out(40), ["made.c"]);
        assert!(left_out(100).is_empty());
    }
}
