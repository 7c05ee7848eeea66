//! Draws option values from an input's own words: a column's name, a key, a macro, a file's ending.

use std::ops::Range;

use super::{
    parts,
    trees::is_in_repository,
    values::{Source, push_or_replace},
};
use crate::{Bytes, Input, feature::Effects, harvest::usage};

const MAX_WORDS: usize = 4000;
/// The first words of a table or a document name its columns or its keys.
const LEADING_WORDS: usize = 12;
const MAX_CUES: usize = 32;
const MAX_OWN_LINES: usize = 8;
/// What follows a word that is a key.
const KEY_ENDINGS: [&[u8]; 4] = [b"\":", b":", b"=", b" ="];

/// Where the first [`MAX_WORDS`] words of a text are.
pub fn spans(text: &[u8]) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    let mut start = 0;
    for piece in parts::words_and_gaps(text).take(2 * MAX_WORDS) {
        if parts::is_word_byte(&piece[0]) {
            words.push(start..start + piece.len());
        }
        start += piece.len();
    }
    words
}

/// Whether the word has no small letter and is not a single character, as with a macro's name.
fn is_in_capitals(word: &[u8]) -> bool {
    word.len() > 1 && !word.iter().any(u8::is_ascii_lowercase)
}

fn is_key(text: &[u8], word: &Range<usize>) -> bool {
    let rest = &text[word.end..];
    KEY_ENDINGS.iter().any(|ending| rest.starts_with(ending))
}

impl Source<'_> {
    /// A word of what the program reads, or else of the input's arguments or of an example.
    pub(super) fn own_word(&mut self, input: &Input) -> Option<Bytes> {
        if self.interface.subjects.folders && input.files.len() > 1 && self.one_in(3) {
            return self.part_of_a_path(input);
        }
        let mut texts: Vec<_> = parts::contents(input).collect();
        if texts.is_empty() || self.one_in(6) {
            let example = self.rng.choice(&self.interface.examples);
            let example = example.map(|example| &example.step);
            for step in input.steps.iter().chain(example) {
                texts.extend(&step.args);
                texts.push(&step.stdin);
            }
        }
        let text = self.rng.choice(texts)?;
        let words = self.likely_names(text);
        Some(text[self.rng.choice(words)?].into())
    }

    /// What a program that walks folders may pick one of the input's files by: a name, an ending or a pattern.
    pub(super) fn part_of_a_path(&mut self, input: &Input) -> Option<Bytes> {
        let paths = input.files.keys().filter(|path| !is_in_repository(path));
        let path = self.rng.choice(Vec::from_iter(paths))?.relative();
        let components = Vec::from_iter(path.split(|byte| *byte == b'/'));
        let name = parts::file_name(path);
        let ending = name.rsplit(|byte| *byte == b'.').next()?;
        let part = match self.rng.u32(..6) {
            0 | 1 => self.rng.choice(components)?.to_vec(),
            2 => ending.to_vec(),
            3 => [b"*", ending].concat(),
            4 => parts::with_swapped_case(name),
            _ => path.to_vec(),
        };
        Some(part.into())
    }

    /// The words of `text` that an option is likely to name. One sort is drawn at random: the words after a cue, the
    /// first words, words in capitals, or keys. If the text has none of that sort, all of its words are given.
    pub(super) fn likely_names(&mut self, text: &[u8]) -> Vec<Range<usize>> {
        let all = spans(text);
        let mut after_cue = Vec::new();
        if let Some(cue) = self.rng.choice(&self.cues) {
            let pairs = all.windows(2);
            let cued = pairs.filter(|pair| text[pair[0].clone()] == cue[..]);
            after_cue.extend(cued.map(|pair| pair[1].clone()));
        }
        let words = all.iter().cloned();
        let likely = match self.rng.u32(..10) {
            ..5 if !after_cue.is_empty() => after_cue,
            0..=2 | 5 => words.take(LEADING_WORDS).collect(),
            3 | 6 | 7 => words
                .filter(|word| is_in_capitals(&text[word.clone()]))
                .collect(),
            4 | 8 => words.filter(|word| is_key(text, word)).collect(),
            _ => Vec::new(),
        };
        if likely.is_empty() { all } else { likely }
    }

    /// Where an option had an effect with a word of the input, notes the word ahead of that one as a cue. The words
    /// that follow the same cue elsewhere are likely to have an effect too.
    pub(super) fn learn_cues(&mut self, input: &Input, effects: &Effects) {
        let interface = self.interface;
        let steps = input.steps.iter();
        for option in steps.flat_map(|step| usage::options(interface, step)) {
            let Some(value) = &option.value else { continue };
            let name = parts::before(value, b'=');
            let is_name = name.len() > 1 && !name[0].is_ascii_digit();
            let features = interface.features_of(&option);
            if is_name && features.iter().any(|id| effects.shown.contains(id)) {
                for text in parts::contents(input).filter(|text| text.contains_slice(name)) {
                    self.learn_cue(text, name);
                }
            }
        }
    }

    /// Notes the word ahead of one use of `name` in `text`.
    fn learn_cue(&mut self, text: &[u8], name: &[u8]) {
        let words = spans(text);
        let mut uses: Vec<_> = words.windows(2).collect();
        uses.retain(|pair| text[pair[1].clone()] == *name);
        if let Some(pair) = self.rng.choice(uses) {
            // A cue may be held twice, which makes the commoner ones likelier.
            let cue = Bytes::from(&text[pair[0].clone()]);
            push_or_replace(&mut self.rng, &mut self.cues, MAX_CUES, cue);
        }
    }

    /// Some lines of what the program reads, which all start alike. A file that an option names is often of that kind.
    pub(super) fn own_lines(&mut self, input: &Input) -> Option<Bytes> {
        let texts: Vec<_> = parts::contents(input).collect();
        let text = self.rng.choice(texts)?;
        let lines: Vec<_> = parts::lines(text).collect();
        let wanted = first_word(self.rng.choice(&lines)?);
        let alike = lines.iter().filter(|line| first_word(line) == wanted);
        let alike: Vec<_> = alike.take(MAX_OWN_LINES).copied().collect();
        Some(alike.concat().into())
    }
}

fn first_word(line: &[u8]) -> Option<&[u8]> {
    line.split(u8::is_ascii_whitespace).next()
}
