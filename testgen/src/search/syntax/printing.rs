//! Finds out how a program in the original's language prints a value, if the original is an interpreter.

use crate::{
    Bytes, Input, Response, Step,
    harvest::Document,
    search::{
        attempt::Attempt,
        values::{Source, attach},
    },
};

/// What stands in an idiom for the value that it prints.
const HOLE: &str = "VALUE";
/// How languages print a value, each with a product in that language.
const IDIOMS: [(&str, &str); 9] = [
    ("print(VALUE)", "6*7"),
    ("print VALUE;", "6*7"),
    ("puts VALUE", "6*7"),
    ("console.log(VALUE);", "6*7"),
    ("echo VALUE", "$((6*7))"),
    ("BEGIN { print VALUE }", "6*7"),
    ("(display VALUE)", "(* 6 7)"),
    ("select VALUE;", "6*7"),
    ("VALUE", "6*7"),
];
/// What those products come to. A program that only copies or formats its input does not print it.
const ANSWER: &[u8] = b"42";

/// An input in which the program was seen to work out a value and print it.
#[derive(Clone, Debug)]
pub struct Printer {
    input: Input,
    idiom: &'static str,
    /// The program's text in `input`.
    program: Bytes,
    /// What the original wrote to standard error, though the program was sound.
    stderr: Bytes,
}

impl Printer {
    pub fn is_lisp(&self) -> bool {
        self.idiom.starts_with('(')
    }

    /// Whether the attempt has only the warning that a sound program gets too, such as one of a missing library.
    pub fn warns_as_in(&self, attempt: &Attempt) -> bool {
        let mut replies = attempt.run.behaviour.replies.iter();
        attempt.outcome.response == Response::Warning
            && replies.all(|reply| reply.stderr == self.stderr)
    }

    /// The statement that prints `expression`.
    pub fn statement(&self, expression: &[u8]) -> Vec<u8> {
        let (before, after) = self.idiom.split_once(HOLE).unwrap_or_default();
        [before.as_bytes(), expression, after.as_bytes()].concat()
    }

    /// An input that gives `program` to the original, in the way that it was seen to take one.
    pub fn input_with(&self, program: Vec<u8>) -> Input {
        let mut input = self.input.clone();
        if let Some(text) = input.texts_mut().find(|text| **text == self.program) {
            *text = program.into();
        }
        input
    }
}

fn program_of((idiom, product): (&str, &str)) -> Bytes {
    (idiom.replace(HOLE, product) + "\n").into()
}

/// Inputs that give each idiom on standard input, in a file and as an operand.
pub fn seeds() -> Vec<Input> {
    let mut seeds = Vec::new();
    for program in IDIOMS.map(program_of) {
        let mut named = Input::from(Step::default());
        let operand = attach(&mut named, &Document::new("program", program.clone()));
        named.steps[0].args.extend(operand);
        let piped = Step {
            stdin: program.clone(),
            ..Step::default()
        };
        seeds.extend([piped.into(), named, Step::new([program]).into()]);
    }
    seeds
}

impl Source<'_> {
    /// Notes an attempt that is one of the [`seeds`], if the program printed the answer.
    pub(super) fn learn_printer(&mut self, attempt: &Attempt) {
        let [reply] = &attempt.run.behaviour.replies[..] else {
            return;
        };
        let is_seed = attempt.proposal.mutators == 0 && attempt.features.is_empty();
        if !is_seed || !reply.succeeded() || reply.stdout.trim_ascii() != ANSWER {
            return;
        }
        for idiom in IDIOMS {
            let program = program_of(idiom);
            if attempt.input().texts().any(|text| *text == program) {
                self.fragments.printers.push(Printer {
                    input: attempt.input().clone(),
                    idiom: idiom.0,
                    program,
                    stderr: reply.stderr.clone(),
                });
            }
        }
    }
}
