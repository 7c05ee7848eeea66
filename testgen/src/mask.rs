//! Takes out of a behaviour the parts that a task declares to be of no account.

use std::collections::BTreeMap;

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Behaviour, Bytes, FilePath, Node, scene::screen};

const MAX_MASKS: usize = 64;
const MAX_NAME: usize = 32;
const MAX_PATTERN: usize = 1000;
const OPEN: &str = "⟦";
const CLOSE: &str = "⟧";

/// A kind of text that may differ between runs. A rewrite must still print something of that kind in its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Mask {
    /// Stands in the place of each match, as `⟦name⟧`. Letters, digits, `-` and `_`.
    pub name: String,
    /// A regular expression, in which `^` and `$` match at each line.
    pub pattern: String,
}

/// Why a list of masks cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidMask(String);

/// Masks, ready to apply. With none, nothing is changed.
#[derive(Clone, Debug, Default)]
pub struct Masks(Vec<CompiledMask>);

#[derive(Clone, Debug)]
struct CompiledMask {
    placeholder: String,
    regex: Regex,
}

/// What masking left of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Remainder {
    pub has_placeholder: bool,
    /// Whether the text has a letter or digit outside its placeholders.
    pub has_alphanumeric: bool,
}

impl Mask {
    /// A mask from its parts.
    pub fn new(name: impl Into<String>, pattern: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            pattern: pattern.into(),
        }
    }
}

impl CompiledMask {
    fn new(Mask { name, pattern }: &Mask) -> Result<Self, InvalidMask> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=MAX_NAME).contains(&name.len()) || !name.bytes().all(is_plain) {
            return Err(InvalidMask(format!(
                "a mask's name has 1 to {MAX_NAME} letters, digits, `-` and `_`"
            )));
        }
        if !(1..=MAX_PATTERN).contains(&pattern.len()) {
            return Err(InvalidMask(format!(
                "the pattern of the mask `{name}` must have 1 to {MAX_PATTERN} bytes"
            )));
        }

        match RegexBuilder::new(pattern).multi_line(true).build() {
            Ok(regex) => Ok(Self {
                placeholder: format!("{OPEN}{name}{CLOSE}"),
                regex,
            }),
            Err(error) => Err(InvalidMask(format!("the mask `{name}`: {error}"))),
        }
    }
}

impl Masks {
    /// Compiles `masks`. Where two match, the one that starts first wins, and then the one that is listed first.
    pub fn new(masks: &[Mask]) -> Result<Self, InvalidMask> {
        if masks.len() > MAX_MASKS {
            return Err(InvalidMask(format!("a task has at most {MAX_MASKS} masks")));
        }
        let compiled = masks.iter().map(CompiledMask::new);
        Ok(Self(compiled.collect::<Result<_, _>>()?))
    }

    /// Whether there are no masks.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Masks both streams, messages, the text of screens, and the paths and contents of files. Exit statuses,
    /// styles and the cursor are never masked.
    pub fn apply(&self, behaviour: &mut Behaviour) {
        if self.is_empty() {
            return;
        }
        for reply in &mut behaviour.replies {
            reply.stdout = self.cover(&reply.stdout);
            reply.stderr = self.cover(&reply.stderr);
            for message in reply.received.iter_mut().chain(&mut reply.answers) {
                *message = self.cover(message);
            }
            for shown in &mut reply.screens {
                *shown = self.cover_screen(shown);
            }
        }
        behaviour.files = self.cover_files(std::mem::take(&mut behaviour.files));
    }

    fn cover_screen(&self, shown: &[u8]) -> Bytes {
        let mut covered = Vec::new();
        for (text, sequence) in screen::pieces(shown) {
            covered.extend_from_slice(&self.cover(text));
            covered.extend_from_slice(sequence);
        }
        covered.into()
    }

    fn cover_files(&self, files: BTreeMap<FilePath, Node>) -> BTreeMap<FilePath, Node> {
        let mut covered = BTreeMap::new();
        for (path, mut node) in files {
            if let Node::File { content, .. } | Node::Link(content) = &mut node {
                *content = self.cover(content);
            }
            let path = self.cover_path(&path, &covered);
            covered.insert(path, node);
        }
        covered
    }

    /// Masks a path. Two files must stay two, so a path that is `taken` gets a mark that no masked name can end in.
    fn cover_path(&self, path: &FilePath, taken: &BTreeMap<FilePath, Node>) -> FilePath {
        let path_of =
            |name: &[u8]| FilePath::new(path.in_home(), name).unwrap_or_else(|_| path.clone());
        let mut name = self.cover(path.relative()).to_vec();
        let unmarked_length = name.len();
        let mut number = 1;
        while taken.contains_key(&path_of(&name)) && number <= taken.len() {
            number += 1;
            name.truncate(unmarked_length);
            name.extend(format!("{OPEN}#{number}{CLOSE}").bytes());
        }
        path_of(&name)
    }

    /// Puts a placeholder in the place of each match in `text`.
    pub(crate) fn cover(&self, text: &[u8]) -> Bytes {
        if self.is_empty() {
            return text.into();
        }
        let mut finders = Vec::with_capacity(self.0.len());
        for mask in &self.0 {
            let matches = mask.regex.find_iter(text);
            finders.push(matches.filter(|found| !found.is_empty()).peekable());
        }
        let mut covered = Vec::with_capacity(text.len());
        let mut done = 0;
        loop {
            let next_matches = finders.iter_mut().enumerate().filter_map(|(mask, finder)| {
                // A match that overlaps an earlier one is passed over.
                while finder.next_if(|found| found.start() < done).is_some() {}
                Some((mask, *finder.peek()?))
            });
            let Some((mask, found)) = next_matches.min_by_key(|(_, found)| found.start()) else {
                push_escaped(&mut covered, &text[done..]);
                return covered.into();
            };
            push_escaped(&mut covered, &text[done..found.start()]);
            covered.extend(self.0[mask].placeholder.bytes());
            done = found.end();
        }
    }

    /// Tells what is left in a text that these masks have covered.
    pub(crate) fn remainder(&self, covered: &[u8]) -> Remainder {
        let is_checkable = |plain: &str| plain.contains(char::is_alphanumeric);
        let text = String::from_utf8_lossy(covered).replace(&OPEN.repeat(2), "");
        let Some((ahead, marked)) = text.split_once(OPEN).filter(|_| !self.is_empty()) else {
            return Remainder {
                has_placeholder: false,
                has_alphanumeric: is_checkable(&text),
            };
        };
        let mut between = marked.split(OPEN).filter_map(|part| part.split_once(CLOSE));
        Remainder {
            has_placeholder: true,
            has_alphanumeric: is_checkable(ahead)
                || between.any(|(_name, plain)| is_checkable(plain)),
        }
    }
}

/// Appends `plain` with each opening bracket doubled, so that no program can print a placeholder.
fn push_escaped(covered: &mut Vec<u8>, plain: &[u8]) {
    let mut copied = 0;
    for at in memchr::memmem::find_iter(plain, OPEN) {
        covered.extend(&plain[copied..at]);
        covered.extend(OPEN.as_bytes());
        copied = at;
    }
    covered.extend(&plain[copied..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masks() -> Masks {
        Masks::new(&[Mask::new("time", r"\d\d:\d\d"), Mask::new("n", r"\d*")]).unwrap()
    }

    #[test]
    fn the_first_match_wins_and_an_empty_one_is_none() {
        assert_eq!(
            masks().cover(b"at 12:30, 7\xff"),
            ["at ⟦time⟧, ⟦n⟧".as_bytes(), b"\xff"].concat().into()
        );
    }

    #[test]
    fn a_printed_placeholder_is_not_a_match() {
        assert_eq!(
            masks().cover("⟦time⟧ 12:30".as_bytes()),
            "⟦⟦time⟧ ⟦time⟧".into()
        );
    }

    #[test]
    fn files_whose_names_differ_only_in_a_masked_part_stay_apart() {
        let files = ["log1", "log2"].map(|name| (FilePath::parse(name).unwrap(), Node::file(name)));
        let mut behaviour = Behaviour {
            files: files.into(),
            ..Behaviour::default()
        };
        masks().apply(&mut behaviour);
        assert_eq!(
            behaviour
                .files
                .keys()
                .map(FilePath::key)
                .collect::<Vec<_>>(),
            ["log⟦n⟧", "log⟦n⟧⟦#2⟧"]
        );
    }

    #[test]
    fn no_mark_of_ours_counts_as_text_to_check() {
        let remainders = ["⟦n⟧⟦#2⟧", "⟦n⟧ a", "⟦⟦n⟧", "⟦⟦⟦n⟧"].map(|text| {
            let left = masks().remainder(text.as_bytes());
            (left.has_placeholder, left.has_alphanumeric)
        });
        assert_eq!(
            remainders,
            [(true, false), (true, true), (false, true), (true, false)]
        );
    }
}
