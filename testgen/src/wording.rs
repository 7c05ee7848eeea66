//! Tells a program's own words from what it repeats of its input, so that one message is known wherever it appears.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use similar::{Algorithm, DiffTag};

use crate::{Input, bytes::lines, patterns::pattern};

/// Only so many bytes are read of each message, and of each text in an input.
const MAX_BYTES: usize = 16 << 10;
/// Two messages with more changed words than this are not aligned.
const MAX_WORDS: usize = 200;
const GIST_WORDS: usize = 6;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\B(?:['`‘].*?['`’]|".*?")\B"#));

fn head(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]).into()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty())
}

/// The words that a program was given.
#[derive(Clone, Debug, Default)]
pub struct InputWords(HashSet<String>);

impl InputWords {
    pub fn of(input: &Input) -> Self {
        Self::default().and(input)
    }

    /// Adds the words of an input's arguments, contents, file names and variables.
    pub fn and(mut self, input: &Input) -> Self {
        let paths = input.files.keys().map(|path| path.relative());
        for text in input.texts().chain(paths) {
            self.add(text);
        }
        let of_steps = input.steps.iter().flat_map(|step| step.env.values());
        for value in input.env.values().chain(of_steps) {
            self.add(value.as_bytes());
        }
        self
    }

    fn add(&mut self, text: &[u8]) {
        self.0.extend(words(&head(text)).map(String::from));
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given.eq_ignore_ascii_case(word))
    }

    /// The words of a line that are the program's own. This leaves out marks, numbers, single letters, what is quoted
    /// and what was given.
    pub fn own_words(&self, line: &[u8]) -> Vec<String> {
        let line = head(line);
        let unquoted = QUOTED.replace_all(&line, " ");
        words(&unquoted)
            .filter(|word| word.len() > 1 && !self.0.contains(*word))
            .map(String::from)
            .collect()
    }

    /// The first words of a message.
    pub fn gist(&self, message: &[u8]) -> String {
        let mut by_line = lines(message).map(|line| self.own_words(line));
        let words = by_line.find(|words| !words.is_empty()).unwrap_or_default();
        first_words(&words).join(" ")
    }

    /// Each change that turns one message into the other. There is one at least, if they differ.
    pub fn changes(&self, old: &[u8], new: &[u8]) -> Vec<String> {
        let words_by_line = |lines: Vec<&[u8]>| -> Vec<_> {
            lines.iter().map(|line| self.own_words(line)).collect()
        };
        let [removed, mut added] = changed_lines(old, new).map(words_by_line);
        // A line with the same words on both sides has changed in a mark, a number or a quotation.
        let (same_words, removed): (Vec<_>, Vec<_>) =
            removed.into_iter().partition(|line| added.contains(line));
        added.retain(|line| !same_words.contains(line));

        let mut changes: Vec<_> = same_words.iter().map(|line| line.join(" ")).collect();
        changes.extend(changed_words(&removed.concat(), &added.concat()));
        if changes.is_empty() && old != new {
            changes.push(self.gist(old));
        }
        changes.truncate(MAX_WORDS);
        changes
    }
}

fn first_words(words: &[String]) -> &[String] {
    &words[..words.len().min(GIST_WORDS)]
}

/// Each run of words that differs, as the old words and the new ones on two lines.
fn changed_words(old: &[String], new: &[String]) -> Vec<String> {
    let change = |old: &[String], new: &[String]| format!("{}\n{}", old.join(" "), new.join(" "));
    if old.len().max(new.len()) > MAX_WORDS {
        return vec![change(first_words(old), first_words(new))];
    }
    let mut changes = Vec::new();
    for edit in similar::capture_diff_slices(Algorithm::Myers, old, new) {
        if edit.tag() != DiffTag::Equal {
            changes.push(change(&old[edit.old_range()], &new[edit.new_range()]));
        }
    }
    changes
}

/// The first lines of each side that the other does not have.
pub fn changed_lines<'a>(old: &'a [u8], new: &'a [u8]) -> [Vec<&'a [u8]>; 2] {
    [(old, new), (new, old)].map(|(own, other)| {
        let other: HashSet<_> = lines(other).collect();
        lines(own)
            .filter(|line| !other.contains(line))
            .take(MAX_WORDS)
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;

    fn changes(arg: &str, old: &str, new: &str) -> Vec<String> {
        InputWords::of(&Step::new([arg]).into()).changes(old.as_bytes(), new.as_bytes())
    }

    #[test]
    fn one_change_is_the_same_after_any_complaint() {
        let after = |arg, complaint| {
            changes(
                arg,
                &format!("{complaint}\nusage: tool FILE\n"),
                &format!("{complaint}\nUsage: tool FILE\n"),
            )
        };
        assert_eq!(after("-x", "no option '-x'"), ["usage\nUsage"]);
        assert_eq!(after("big", "can't read big"), ["usage\nUsage"]);
    }

    #[test]
    fn a_second_change_stands_beside_the_first() {
        let both = changes(
            "one",
            "bad size one\nusage: tool\n",
            "wrong size one\nusage - tool\n",
        );
        assert_eq!(both, ["usage tool", "bad\nwrong"]);
        assert_eq!(
            both,
            changes(
                "two",
                "bad size two\nusage: tool\n",
                "wrong size two\nusage - tool\n"
            )
        );
    }
}
