//! Writes the files that tell a program how to work: its settings, and lists of the files that it should treat apart.
//!
//! Their formats are not known, so the common ones are tried. Coverage and the program's output show which was right.

use super::{parts, trees, values::Source};
use crate::{Bytes, FilePath, Input, Node, harvest::Flag};

/// What stands ahead of a setting's name, and what stands between the name and the value.
const SETTING_FORMS: [(&str, &str); 6] = [
    ("--", "="),
    ("", "="),
    ("", " = "),
    ("", ": "),
    ("", " "),
    ("set ", " "),
];
const SWITCH_VALUES: [&str; 5] = ["true", "true", "yes", "1", "false"];
const MAX_LINES: usize = 6;
/// An example of a file is looked for within so many lines after its name.
const LINES_TO_AN_EXAMPLE: usize = 40;

impl Source<'_> {
    /// Gives `input` a file that the docs name. A file with no folder of its own goes anywhere in the tree, or in the
    /// home folder.
    pub(super) fn add_named_file(&mut self, named: &FilePath, input: &mut Input) -> Option<()> {
        let name = named.relative().as_str()?;
        let walks_folders = self.interface.subjects.folders;
        if named.in_home() || (!walks_folders && self.one_in(3)) {
            let content = self.rules(name, input)?;
            let path = FilePath::new(true, name).ok()?;
            input.files.insert(path, Node::file(content));
        } else {
            let folder = trees::any_folder(self, input);
            let content = self.rules(name, input)?;
            trees::add(input, format!("{folder}{name}"), Node::file(content));
        }
        Some(())
    }

    /// A content for the file that the docs know by `name`, which is its own name or that of its option.
    pub(super) fn rules(&mut self, name: &str, input: &mut Input) -> Option<Bytes> {
        let may_list_files = self.interface.subjects.folders && input.files.len() > 1;
        let drawn = match self.rng.u32(..8) {
            ..5 if may_list_files => self.list_of_files(input),
            0 | 1 | 5 => self
                .sample_called(name)
                .or_else(|| self.excerpt_after(name)),
            _ => None,
        };
        drawn.or_else(|| self.settings(input))
    }

    /// A few names and patterns for the input's files, each on a line. In some lists, an indented note follows each.
    fn list_of_files(&mut self, input: &Input) -> Option<Bytes> {
        let has_notes = self.rng.bool();
        let mut list = Vec::new();
        for _ in 0..self.rng.usize(1..=MAX_LINES) {
            list.extend([&self.part_of_a_path(input)?[..], b"\n"].concat());
            if has_notes {
                list.extend([b"\t", &self.word()[..], b"\n"].concat());
            }
        }
        Some(list.into())
    }

    /// A sample whose name ends as the file's does, as `sample.toolrc` does for `.toolrc`.
    fn sample_called(&mut self, name: &str) -> Option<Bytes> {
        let ending = parts::file_name(name.trim_start_matches('.').as_bytes());
        let samples = self.interface.samples.iter();
        let alike = samples.filter(|sample| sample.name.as_bytes().ends_with(ending));
        let sample = self.rng.choice(Vec::from_iter(alike))?;
        Some(sample.content.clone())
    }

    /// A few lines of the docs from shortly after a mention of `name`.
    fn excerpt_after(&mut self, name: &str) -> Option<Bytes> {
        let docs = self.interface.docs();
        let (at, _) = self.rng.choice(Vec::from_iter(docs.match_indices(name)))?;
        let skipped = self.rng.usize(1..=LINES_TO_AN_EXAMPLE);
        let lines = docs[at..].lines().skip(skipped);
        let lines = lines.take(self.rng.usize(1..=MAX_LINES));
        let excerpt = String::from_iter(lines.flat_map(|line| [line.trim(), "\n"]));
        Some(excerpt.into())
    }

    /// A few of the program's options, written as settings of one form.
    fn settings(&mut self, input: &mut Input) -> Option<Bytes> {
        let flags = self.interface.commands.first()?.flags.iter();
        let flags = Vec::from_iter(flags.filter(|flag| !flag.is_about_the_program));
        let form = self.rng.choice(SETTING_FORMS)?;
        let mut settings = Vec::new();
        for _ in 0..self.rng.usize(1..=2) {
            let flag = self.rng.choice(&flags)?;
            settings.extend(self.setting(flag, form, input)?);
        }
        Some(settings.into())
    }

    fn setting(&mut self, flag: &Flag, form: (&str, &str), input: &mut Input) -> Option<Vec<u8>> {
        let (start, joint) = form;
        let name = flag.name().trim_start_matches('-');
        let mut line = format!("{start}{name}").into_bytes();
        if flag.takes_value() {
            let spelt = self.option(flag, None, input);
            line.extend([joint.as_bytes(), spelt.last()?].concat());
        } else if start.is_empty() {
            line.extend([joint, self.rng.choice(SWITCH_VALUES)?].concat().bytes());
        }
        line.push(b'\n');
        Some(line)
    }
}
