//! The words of the fix's new strings that the tests have too.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::LazyLock,
};

use regex::Regex;
use tree_sitter::Node;

use super::needs::{Quoted, is_quoted};
use crate::stages::patch::grammar::{Parsed, is_field};

/// A shorter text could be in both by chance.
const MIN_LENGTH: usize = 12;
/// The least that a key, an option or a short phrase has.
const MIN_LETTERS: usize = 3;
/// This many words in a row are a message even if both strings go on differently.
const MIN_WORDS_OF_A_PART: usize = 4;
/// A string of more lines is documentation or a template, of which a test must have a whole string.
const MAX_LINES_OF_A_MESSAGE: usize = 5;
/// A word that the fix has this often starts no search, so that a table of data takes no quadratic time.
const MAX_STARTS: usize = 200;

/// Where a string is filled in or broken: placeholders, escapes and line ends.
static GAP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{[^{}\s]*\}|%(\(\w+\))?[-+#0-9.]*[a-zA-Z]|\\[a-zA-Z]|\n")
        .expect("the pattern is a constant")
});
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\w+").expect("the pattern is a constant"));

pub struct Message {
    pub text: String,
    pub fix: String,
    pub test: String,
}

/// A stretch of a string with no gap in it.
struct Piece<'a> {
    text: &'a str,
    words: Vec<Range<usize>>,
    /// The whole string.
    quoted: &'a Quoted,
}

impl<'a> Piece<'a> {
    fn all_of(strings: &'a [Quoted]) -> Vec<Self> {
        let mut pieces = Vec::new();
        for quoted in strings {
            for text in GAP
                .split(&quoted.text)
                .filter(|text| text.len() >= MIN_LENGTH)
            {
                pieces.push(Self {
                    text,
                    words: WORD.find_iter(text).map(|word| word.range()).collect(),
                    quoted,
                });
            }
        }
        pieces
    }

    fn words_from(&self, start: usize) -> impl Iterator<Item = &'a str> {
        self.words[start..]
            .iter()
            .map(|word| &self.text[word.clone()])
    }
}

/// What the strings in these rows of a file have in common with the tests' texts.
pub fn shared(file: &Parsed, rows: &BTreeSet<usize>, expected: &[Quoted]) -> Vec<Message> {
    let mut strings = Vec::new();
    let mut messages = Vec::new();
    for node in file.code().into_iter().filter(|node| is_quoted(*node)) {
        let mut spanned = rows.range(node.start_position().row..=node.end_position().row);
        if spanned.next().is_some() {
            messages.extend(short_message(file, node, expected));
            strings.push(Quoted {
                text: file.text(node).into(),
                place: file.place(node),
            });
        }
    }
    let pieces = Piece::all_of(&strings);
    let mut starts = HashMap::<_, Vec<_>>::new();
    for piece in &pieces {
        for (start, word) in piece.words_from(0).enumerate() {
            starts.entry(word).or_default().push((piece, start));
        }
    }
    starts.retain(|_, places| places.len() <= MAX_STARTS);

    for tested in Piece::all_of(expected) {
        for (tested_start, word) in tested.words_from(0).enumerate() {
            for (fixed, start) in starts.get(word).into_iter().flatten() {
                let pairs = fixed
                    .words_from(*start)
                    .zip(tested.words_from(tested_start));
                let length = pairs.take_while(|(one, other)| one == other).count();
                messages.extend(message(fixed, *start..*start + length, &tested));
            }
        }
    }
    messages
}

/// A string that is too short to tell by its words, but is a key, an option or a phrase, and a test has it whole.
fn short_message(file: &Parsed, content: Node, expected: &[Quoted]) -> Option<Message> {
    let text = file.text(content);
    let string = content.parent()?;
    let is_key = is_field(string.parent()?, "key", string);
    let words = text
        .split(' ')
        .filter(|word| word.len() > 1 && word.chars().all(char::is_alphabetic));
    let is_telling = is_key || text.starts_with("--") || words.count() > 1;
    let letters = text.chars().filter(|letter| letter.is_alphabetic()).count();
    if !is_telling || letters < MIN_LETTERS || text.len() >= MIN_LENGTH {
        return None;
    }
    let tested = expected.iter().find(|tested| tested.text == text)?;
    Some(Message {
        text: text.into(),
        fix: file.place(content),
        test: tested.place.clone(),
    })
}

/// The message that some words of the fix make, which a test has too, unless that could be chance.
fn message(fixed: &Piece, words: Range<usize>, tested: &Piece) -> Option<Message> {
    let text = &fixed.text[fixed.words[words.start].start..fixed.words[words.end - 1].end];
    let is_all_of_fix = words.len() == fixed.words.len();
    let is_all_of_test = words.len() == tested.words.len();
    let is_telling = if !text.contains(' ') {
        is_all_of_test && (is_all_of_fix || words.len() > 1) && is_a_coined_word(text)
    } else if fixed.quoted.text.lines().count() > MAX_LINES_OF_A_MESSAGE {
        is_all_of_test
    } else {
        is_all_of_fix || is_all_of_test || words.len() >= MIN_WORDS_OF_A_PART
    };
    (is_telling && text.len() >= MIN_LENGTH).then(|| Message {
        text: text.into(),
        fix: fixed.quoted.place.clone(),
        test: tested.quoted.place.clone(),
    })
}

/// Whether a text is several words run together, as a key or an option is. A plain word, a path or a number is
/// more likely a test's input, or known to all.
fn is_a_coined_word(text: &str) -> bool {
    let is_joint = |letter: char| ['_', '-'].contains(&letter);
    text.chars()
        .all(|letter| letter.is_alphabetic() || is_joint(letter))
        && text
            .chars()
            .skip(1)
            .any(|letter| letter.is_uppercase() || is_joint(letter))
}

/// Drops each message that is part of another.
pub fn keep_distinct(messages: &mut Vec<Message>) {
    messages.sort_by_key(|message| std::cmp::Reverse(message.text.len()));
    let mut kept = Vec::<Message>::new();
    for message in messages.drain(..) {
        if !kept
            .iter()
            .any(|longer| longer.text.contains(&message.text))
        {
            kept.push(message);
        }
    }
    *messages = kept;
}
