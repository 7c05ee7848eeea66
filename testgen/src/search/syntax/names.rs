//! Finds out which words are names in an interpreter's language, and which values it has, by having it print each.
//!
//! Many manuals only list their functions, and give no call of them. Others only name the standard that they follow.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Printer,
    literals::{Literals, TYPES},
};
use crate::{
    Bytes, Input,
    harvest::{Interface, NONSENSE},
    hashing::hash,
    patterns::pattern,
    search::attempt::Attempt,
};

const MAX_NAMES: usize = 3000;
/// So many words are tried as methods of each type.
const MAX_METHODS: usize = 600;
/// A source with so many names like `Text.prototype.pad` spells all of its methods in that way.
const MANY_QUALIFIED: usize = 20;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Za-z_]\w+(?:\.[A-Za-z_]\w+)?"));
static LISP_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[a-z][\w*/<>=?!-]+"));

#[derive(Debug)]
enum Question {
    Type(Literals),
    /// Whether a word is a name, or else a method of a type.
    Word(Option<Literals>, String),
}

#[derive(Debug, Default)]
pub struct Names {
    /// The words that the program knows.
    pub known: Vec<Bytes>,
    pub types: Vec<Literals>,
    pub methods: Vec<(Literals, String)>,
    /// The questions that have no answer yet, by the hash of the input that asks each.
    asked: HashMap<u64, Question>,
    /// What the program printed for a made-up word, alone and as a method of each type.
    for_nonsense: HashMap<Option<Literals>, String>,
}

impl Names {
    /// The inputs that print each word of the source's strings and of the docs, and a value of each type.
    /// They must be run from the last to the first.
    pub fn questions(&mut self, printer: &Printer, interface: &Interface) -> Vec<Input> {
        let name = if printer.is_lisp() { &LISP_NAME } else { &NAME };
        let quoted = interface.quoted_names.iter().map(String::as_str);
        let documented = name.find_iter(&interface.docs).map(|word| word.as_str());
        let mut questions = about_words(None, quoted.chain(documented), MAX_NAMES);
        if !printer.is_lisp() {
            // Most words of the docs are prose, so they wait.
            let place = questions.len().min(1 + interface.quoted_names.len());
            questions.splice(place..place, TYPES.map(Question::Type));
        }
        self.ask(printer, questions)
    }

    fn ask(&mut self, printer: &Printer, questions: Vec<Question>) -> Vec<Input> {
        let mut inputs = Vec::new();
        for question in questions.into_iter().rev() {
            let value = match &question {
                Question::Type(literals) => literals[0].to_owned(),
                Question::Word(Some(literals), word) => format!("{}.{word}", literals[0]),
                Question::Word(None, word) => word.clone(),
            };
            let input =
                printer.input_with([printer.statement(value.as_bytes()), vec![b'\n']].concat());
            self.asked.insert(hash(&input), question);
            inputs.push(input);
        }
        inputs
    }

    /// Takes the answer from an attempt that is one of the questions, and gives those that follow from it.
    pub fn note(
        &mut self,
        printer: &Printer,
        interface: &Interface,
        attempt: &Attempt,
        is_accepted: bool,
    ) -> Vec<Input> {
        if self.asked.is_empty() {
            return Vec::new();
        }
        match self.asked.remove(&hash(attempt.input())) {
            Some(Question::Type(literals)) if is_accepted => {
                self.types.push(literals);
                let words = possible_methods(&interface.quoted_names);
                return self.ask(printer, about_words(Some(literals), words, MAX_METHODS));
            }
            Some(Question::Word(owner, word)) => self.note_word(owner, word, attempt, is_accepted),
            _ => {}
        }
        Vec::new()
    }

    fn note_word(
        &mut self,
        owner: Option<Literals>,
        word: String,
        attempt: &Attempt,
        is_accepted: bool,
    ) {
        let Some(reply) = attempt.run.behaviour.replies.first() else {
            return;
        };
        let printed = String::from_utf8_lossy(&reply.stdout);
        let for_nonsense = self.for_nonsense.entry(owner).or_default();
        if word == NONSENSE {
            *for_nonsense = printed.into();
        } else if is_accepted && printed != for_nonsense.replace(NONSENSE, &word) {
            match owner {
                Some(literals) => self.methods.push((literals, word)),
                None => self.known.push(word.into()),
            }
        }
    }
}

/// A question about a made-up word, and then one about each of at most `most` words.
fn about_words<'a>(
    owner: Option<Literals>,
    words: impl IntoIterator<Item = &'a str>,
    most: usize,
) -> Vec<Question> {
    let mut seen = HashSet::new();
    let distinct = words.into_iter().filter(|word| seen.insert(*word));
    let all = [NONSENSE].into_iter().chain(distinct.take(most));
    all.map(|word| Question::Word(owner, word.into())).collect()
}

/// The class and the method in a name like `Text.prototype.pad`.
pub fn class_and_method(name: &str) -> Option<(&str, &str)> {
    let (class, rest) = name.split_once('.')?;
    Some((class, rest.split_once('.')?.1))
}

fn possible_methods(names: &[String]) -> Vec<&str> {
    let names = names.iter().map(String::as_str);
    let qualified: Vec<_> = names.clone().filter_map(class_and_method).collect();
    if qualified.len() >= MANY_QUALIFIED {
        return qualified.into_iter().map(|(_, method)| method).collect();
    }
    let is_plain = |name: &&str| name.starts_with(char::is_lowercase) && !name.contains('.');
    names.filter(is_plain).collect()
}
