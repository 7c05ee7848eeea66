//! Finds out which words of an interpreter's docs are names in its language, by having it print each.
//!
//! Many manuals only list their functions, and give no call of them.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::Printer;
use crate::{
    Bytes, Input, harvest::NONSENSE, hashing::hash, patterns::pattern, search::attempt::Attempt,
};

const MAX_ASKED: usize = 3000;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Za-z_]\w+(?:\.[A-Za-z_]\w+)?"));
static LISP_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[a-z][\w*/<>=?!-]+"));

#[derive(Debug, Default)]
pub struct Names {
    /// The words that the program knows.
    pub known: Vec<Bytes>,
    /// The words that have no answer yet, by the hash of the input that prints each.
    asked: HashMap<u64, String>,
    /// What the program printed for a made-up word.
    for_nonsense: String,
}

impl Names {
    /// The inputs that print each word of `docs`. The last prints a made-up word, and must be run first.
    pub fn questions(&mut self, printer: &Printer, docs: &str) -> Vec<Input> {
        let name = if printer.is_lisp() { &LISP_NAME } else { &NAME };
        let mut seen = HashSet::new();
        let words = name.find_iter(docs).map(|word| word.as_str());
        let distinct = words.filter(|word| seen.insert(*word)).take(MAX_ASKED);
        let mut questions = Vec::new();
        for word in distinct.chain([NONSENSE]) {
            let input =
                printer.input_with([printer.statement(word.as_bytes()), vec![b'\n']].concat());
            self.asked.insert(hash(&input), word.into());
            questions.push(input);
        }
        questions
    }

    /// Takes the answer from an attempt that is one of the questions.
    pub fn note(&mut self, attempt: &Attempt, is_accepted: bool) {
        if self.asked.is_empty() {
            return;
        }
        let Some(word) = self.asked.remove(&hash(attempt.input())) else {
            return;
        };
        let Some(reply) = attempt.run.behaviour.replies.first() else {
            return;
        };
        let printed = String::from_utf8_lossy(&reply.stdout);
        if word == NONSENSE {
            self.for_nonsense = printed.into();
        } else if is_accepted && printed != self.for_nonsense.replace(NONSENSE, &word) {
            self.known.push(word.into());
        }
    }
}
