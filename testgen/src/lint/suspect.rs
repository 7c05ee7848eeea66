//! Finds the names in an input that are in no doc or help, and puts made-up names in their place.

use std::ops::Range;

use super::Vocabulary;
use crate::{
    Bytes, Input,
    harvest::{Flag, Interface},
};

const MADE_UP: [&str; 2] = ["zqxjk", "qjzkx"];
const MADE_UP_LETTERS: &str = "QZJXKYWqzjxkyGUBONMHgubonm";

/// A name in an input that a solver has not seen.
#[derive(Clone, PartialEq, Eq)]
pub enum Suspect {
    Variable(String),
    Option {
        arg: ArgPlace,
        /// The bytes of the argument that are the option's name.
        name: Range<usize>,
    },
    Subcommand(ArgPlace),
}

/// Where an argument is in an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ArgPlace {
    step: usize,
    at: usize,
}

impl ArgPlace {
    pub fn get(self, input: &Input) -> &Bytes {
        &input.steps[self.step].args[self.at]
    }

    fn get_mut(self, input: &mut Input) -> &mut Bytes {
        &mut input.steps[self.step].args[self.at]
    }
}

impl Suspect {
    pub fn is_subcommand(&self) -> bool {
        matches!(self, Self::Subcommand(_))
    }

    pub fn name<'a>(&'a self, input: &'a Input) -> &'a [u8] {
        match self {
            Self::Variable(name) => name.as_bytes(),
            Self::Option { arg, name } => &arg.get(input)[name.clone()],
            Self::Subcommand(arg) => arg.get(input),
        }
    }

    /// Two other names of the same length. For a subcommand one has the same letters, which data such as hex
    /// would survive.
    pub fn stand_ins(&self, vocabulary: &Vocabulary, name: &[u8]) -> Option<[Vec<u8>; 2]> {
        if let Self::Option { .. } = self
            && let [letter] = name
        {
            let is_known = |other: u8| vocabulary.has_option(&char::from(other).to_string(), false);
            let mut free = MADE_UP_LETTERS
                .bytes()
                .filter(|other| other != letter && !is_known(*other));
            return Some([vec![free.next()?], vec![free.next()?]]);
        }
        let [first, mut second]: [Vec<u8>; 2] =
            MADE_UP.map(|word| word.bytes().cycle().take(name.len()).collect());
        if self.is_subcommand() {
            second = name.iter().rev().copied().collect();
        }
        (first != name && second != name).then_some([first, second])
    }

    /// `input` with the name `other` in the suspect's place.
    pub fn replaced(&self, input: &Input, other: &[u8]) -> Input {
        let mut input = input.clone();
        match self {
            Self::Variable(name) => {
                let of_steps = input.steps.iter_mut().map(|step| &mut step.env);
                for env in of_steps.chain([&mut input.env]) {
                    if let Some(value) = env.remove(name) {
                        env.insert(String::from_utf8_lossy(other).into(), value);
                    }
                }
            }
            Self::Option { arg, name } => {
                let arg = arg.get_mut(&mut input);
                let parts = [&arg[..name.start], other, &arg[name.end..]];
                *arg = parts.concat().into();
            }
            Self::Subcommand(arg) => *arg.get_mut(&mut input) = other.into(),
        }
        input
    }
}

/// The suspects of an input: its variables, and then the arguments of each step.
pub fn find(interface: &Interface, vocabulary: &Vocabulary, input: &Input) -> Vec<Suspect> {
    let finder = Finder {
        interface,
        vocabulary,
        input,
    };
    let mut found = Vec::new();
    for name in input.variable_names() {
        if !vocabulary.has_word(name) && !finder.is_likely_data(name) {
            found.push(Suspect::Variable(name.clone()));
        }
    }
    for step in 0..input.steps.len() {
        found.extend(finder.in_step(step));
    }
    found
}

struct Finder<'a> {
    interface: &'a Interface,
    vocabulary: &'a Vocabulary,
    input: &'a Input,
}

impl Finder<'_> {
    /// The unknown options of a step, and its first operand if that may be an unknown subcommand.
    fn in_step(&self, step: usize) -> Vec<Suspect> {
        let given = &self.input.steps[step];
        let known_subcommand = self
            .interface
            .subcommand(given)
            .map_or(0..0, |(words, _)| words);
        let mut found = Vec::new();
        let mut is_value = false;
        let mut has_operand = false;
        let args = given.args.iter().take_while(|arg| arg[..] != *b"--");
        for (at, arg) in args.enumerate() {
            let text = arg.as_str().unwrap_or_default();
            let arg = ArgPlace { step, at };
            if is_value || known_subcommand.contains(&at) {
                is_value = false;
            } else if text.starts_with('-') {
                if let Some(name) = self.unknown_option(text) {
                    found.push(Suspect::Option { arg, name });
                }
                is_value = self.takes_next_word(text);
            } else if !has_operand {
                has_operand = true;
                if is_name(text) && !self.is_known_word(text) && !self.is_likely_data(text) {
                    found.push(Suspect::Subcommand(arg));
                }
            }
        }
        found
    }

    fn takes_next_word(&self, option: &str) -> bool {
        if option.contains('=') {
            return false;
        }
        let mut flag = self.interface.flag(option.as_bytes());
        // In a cluster it is the last letter that may take the next word.
        if flag.is_none()
            && !option.starts_with("--")
            && let Some(last) = option.bytes().last()
        {
            flag = self.interface.flag(&[b'-', last]);
        }
        flag.is_some_and(Flag::takes_value)
    }

    /// Whether a solver has seen the word, or it is short for a known subcommand.
    fn is_known_word(&self, word: &str) -> bool {
        let commands = self.interface.commands.iter();
        let mut subcommands = commands.flat_map(|command| &command.path);
        self.vocabulary.has_word(word) || subcommands.any(|known| known.starts_with(word))
    }

    /// A word that the input has twice is likely data, such as a key or a file's name. A word that only starts several
    /// steps is not.
    fn is_likely_data(&self, word: &str) -> bool {
        let word = word.as_bytes();
        let paths = self.input.files.keys().map(|path| path.relative());
        let mut whole_uses = 0;
        for text in self.input.texts().chain(paths) {
            if text[..] == *word {
                whole_uses += 1;
            } else if text.contains_slice(word) {
                return true;
            }
        }
        let first_args = self.input.steps.iter().filter_map(|step| step.args.first());
        let first_uses = first_args.filter(|arg| arg[..] == *word).count();
        whole_uses > 1 && whole_uses > first_uses
    }

    /// The bytes of `arg` that name an unknown option: a long option's name, or one letter of a cluster.
    fn unknown_option(&self, arg: &str) -> Option<Range<usize>> {
        let is_long = arg.starts_with("--");
        let start = if is_long { 2 } else { 1 };
        let name = arg[start..].split('=').next()?;
        if self.vocabulary.has_option(name, is_long) {
            return None;
        }
        if is_long {
            return is_name(name).then(|| start..start + name.len());
        }
        // A word after one dash may have its value right behind it, as `-at+2:00` has.
        let word = name.split(|c: char| !c.is_ascii_alphabetic()).next()?;
        if self.vocabulary.has_option(word, false) {
            return None;
        }
        let at = start + self.unknown_letter(name)?;
        Some(at..at + 1)
    }

    /// The place of the first letter of a cluster that is neither a known option nor part of a value.
    fn unknown_letter(&self, cluster: &str) -> Option<usize> {
        let letters = cluster.bytes().take_while(u8::is_ascii_alphabetic);
        for (at, letter) in letters.enumerate() {
            if !self.vocabulary.has_option(&cluster[at..=at], false) {
                let rest = &cluster[at..];
                let is_value = at > 0 && rest.len() >= 2 && self.vocabulary.has_word(rest);
                return (!is_value).then_some(at);
            }
            let flag = self.interface.flag(&[b'-', letter]);
            if flag.is_some_and(Flag::takes_value) {
                break;
            }
        }
        None
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;

    fn names(args: &[&str]) -> Vec<String> {
        let help = "-a  all\n-w N  width\n-to<time>  end";
        let mut vocabulary = Vocabulary::default();
        vocabulary.read_text(help);
        let input = Input::from(Step::new(args.iter().copied()));
        let suspects = find(&Interface::of_help(help), &vocabulary, &input);
        let name = |suspect: &Suspect| String::from_utf8_lossy(suspect.name(&input)).into_owned();
        suspects.iter().map(name).collect()
    }

    #[test]
    fn unknown_options_and_a_first_word_are_suspect() {
        assert_eq!(
            names(&["-ax", "--secret=1", "debug", "more"]),
            ["x", "secret", "debug"]
        );
    }

    #[test]
    fn values_and_repeated_words_are_not_suspect() {
        assert!(names(&["-aw", "-x", "-wx", "--", "-x"]).is_empty());
        assert!(names(&["-to+2:00"]).is_empty());
        assert!(names(&["key", "key"]).is_empty());
    }
}
