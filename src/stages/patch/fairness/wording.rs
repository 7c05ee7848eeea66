//! Says whether a text has a name or a phrase, however it spells that.

use std::collections::HashSet;

pub struct Wording {
    identifiers: HashSet<String>,
    /// The same, and the words with hyphens, all squashed.
    names: HashSet<String>,
    /// The whole text, squashed.
    letters: String,
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// A text's letters and digits alone, in lower case.
fn squashed(text: &str) -> String {
    let letters = text.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

impl Wording {
    pub fn of(text: &str) -> Self {
        // Markdown may escape an underscore.
        let text = text.replace(r"\_", "_");
        let identifiers = text.split(|letter| !is_in_word(letter));
        let with_hyphens = text.split(|letter| !is_in_word(letter) && letter != '-');
        Self {
            identifiers: identifiers.clone().map(String::from).collect(),
            names: identifiers.chain(with_hyphens).map(squashed).collect(),
            letters: squashed(&text),
        }
    }

    pub fn has_identifier(&self, name: &str) -> bool {
        self.identifiers.contains(name)
    }

    /// Case, `_` and `-` make no difference, since a project's conventions settle those.
    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains(&squashed(name))
    }

    /// Only letters and digits make a difference.
    pub fn has_phrase(&self, phrase: &str) -> bool {
        self.letters.contains(&squashed(phrase))
    }
}
