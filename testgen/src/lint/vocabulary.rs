//! The options and words in the text that a solver can reach.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Bound,
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    harvest::{Document, markup},
    patterns::pattern,
};

/// The names that anybody would try, whether or not they are documented.
const USUAL: &str = "-h -? --help --version help version";

/// An option's name, perhaps after `[no-]`. A BSD manual page has `Fl` for the dash.
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:(?:^|[^A-Za-z0-9])--?|\bFl -?)(\[no-?\])?([A-Za-z0-9?][A-Za-z0-9_-]*)")
});
/// Short options that a usage line runs together, as in `[-abc]`.
static CLUSTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:[\[{]\s*-|\bOp Fl )\[?([A-Za-z0-9]+)"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z][A-Za-z0-9_-]*"));

/// Names that a solver has seen.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// The options without their dashes, since some parsers take one or two.
    options: BTreeSet<String>,
    words: HashSet<String>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        let mut vocabulary = Self {
            options: BTreeSet::new(),
            words: HashSet::new(),
        };
        vocabulary.read_text(USUAL);
        vocabulary
    }
}

impl Vocabulary {
    /// Reads a document's name and content, as it is and as its markup would show it.
    pub fn read(&mut self, document: &Document) {
        self.read_text(&document.name);
        self.read_text(&String::from_utf8_lossy(&document.content));
        self.read_text(&markup::plain_text(document));
    }

    /// Reads plain text.
    pub fn read_text(&mut self, text: &str) {
        self.read_unless(text, |_| false);
    }

    /// Reads plain text, but passes over the names that `is_echo` knows, as a message may only be quoting them.
    pub(super) fn read_unless(&mut self, text: &str, is_echo: impl Fn(&str) -> bool) {
        let text = markup::without_colour(text);
        for found in OPTION.captures_iter(&text) {
            let name = &found[2];
            if is_echo(name) {
                continue;
            }
            self.options.insert(name.into());
            if let Some(negation) = found.get(1) {
                let prefix = negation.as_str().trim_matches(['[', ']']);
                self.options.insert(format!("{prefix}{name}"));
            }
        }
        for found in CLUSTER.captures_iter(&text) {
            self.options.extend(found[1].chars().map(String::from));
        }
        for found in WORD.find_iter(&text) {
            let word = found.as_str();
            if !is_echo(word) {
                self.words.extend(word.split('-').map(String::from));
                self.words.insert(word.into());
            }
        }
    }

    /// Whether an option of this name has been seen. A long option may be cut short.
    pub(super) fn has_option(&self, name: &str, is_long: bool) -> bool {
        let from_name = (Bound::Included(name), Bound::Unbounded);
        let next = self.options.range::<str, _>(from_name).next();
        next.is_some_and(|known| known == name || (is_long && known.starts_with(name)))
    }

    pub(super) fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negations_clusters_and_abbreviations_are_known() {
        let mut vocabulary = Vocabulary::default();
        vocabulary.read_text("usage: x [-ab] --[no-]colour");
        assert!(vocabulary.has_option("b", false));
        assert!(vocabulary.has_option("no-colour", true));
        assert!(vocabulary.has_option("col", true));
        assert!(!vocabulary.has_option("c", false));
    }
}
