//! Decides whether a run showed anything new.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use super::values::{ODD_NUMBERS, SMALL_NUMBERS};
use crate::{Bytes, Input, Observation, harvest::Interface};

/// Inputs kept for their output alone. They keep their arguments and output, so they must be small as they are.
const MAX_VARIED: usize = 900;
const MAX_SPARE: usize = 2000;
const MAX_VARIED_INPUT: usize = 1500;
const MAX_VARIED_ARGS: usize = 6;
const MAX_ERRORS: usize = 120;
const PER_OPTION: u32 = 12;
const PER_PAIR: u32 = 2;
/// With fewer keys than this, each pair of them earns an answer too.
const FEW_KEYS: usize = 24;

/// An edge, and the rough number of times that it was taken.
pub type Feature = (u32, u8);

pub fn features(run: &Observation) -> impl Iterator<Item = Feature> {
    let bucket = |count: u8| match count {
        0..=2 => count,
        3..=7 => 3,
        _ => 4,
    };
    run.edges.iter().map(move |&(edge, count)| (edge, bucket(count)))
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Novelty {
    None,
    /// An answer that no input has given, to options that have had their share.
    Spare,
    Wanted,
}

/// Notices what coverage cannot: one path through the code gives many answers, and a wrong rewrite
/// gets only some of them wrong. Each option and each pair of options earns a few distinct answers,
/// and each kind of error message one.
#[derive(Debug, Default)]
pub struct Variety {
    answers: HashSet<u64>,
    uses: HashMap<u64, u32>,
    errors: HashSet<u64>,
    /// Those of the spare answers.
    paths: HashSet<u64>,
    wanted: usize,
    binary: usize,
    /// Those on a terminal, with no key.
    printouts: usize,
}

impl Variety {
    pub fn weigh(&mut self, interface: &Interface, input: &Input, run: &Observation) -> Novelty {
        let is_large =
            input.size() > MAX_VARIED_INPUT || input.steps.iter().any(|step| step.args.len() > MAX_VARIED_ARGS);
        // Steps that share no files are only cases run together.
        if is_large || (input.steps.len() > 1 && run.behaviour.files.is_empty()) {
            return Novelty::None;
        }
        if !run.behaviour.succeeded() {
            let is_new = self.errors.len() < MAX_ERRORS && self.errors.insert(error_kind(interface, run));
            return if is_new { Novelty::Wanted } else { Novelty::None };
        }
        let (answer, is_text) = (hash(&run.behaviour), input.is_text());
        if self.answers.contains(&answer) || (!is_text && 8 * self.binary > self.answers.len()) {
            return Novelty::None;
        }
        // An ordinary program's answers are better seen whole, on a pipe.
        let is_printout = input.has_terminal() && input.steps.iter().all(|step| step.scene.keys().is_empty());
        if is_printout && 6 * self.printouts > self.wanted + 60 {
            return Novelty::None;
        }
        let traits = traits(interface, input);
        let has_room = |(key, quota): &(u64, u32)| self.uses.get(key).is_none_or(|uses| uses < quota);
        let novelty = if self.wanted < MAX_VARIED && traits.iter().any(has_room) {
            traits.into_iter().for_each(|(key, _)| *self.uses.entry(key).or_default() += 1);
            self.wanted += 1;
            Novelty::Wanted
        } else if is_text && self.answers.len() - self.wanted < MAX_SPARE && self.has_new_path(run, answer) {
            Novelty::Spare
        } else {
            return Novelty::None;
        };
        self.binary += usize::from(!is_text);
        self.printouts += usize::from(is_printout);
        self.answers.insert(answer);
        novelty
    }

    /// With no edges to go by, each answer is a path.
    fn has_new_path(&mut self, run: &Observation, answer: u64) -> bool {
        self.paths.insert(if run.edges.is_empty() { answer } else { hash(features(run).collect::<Vec<_>>()) })
    }
}

/// The last step's options and subcommand, alone and in pairs, each with its quota of answers. An option
/// with a value that its description names counts as one more, as does one with a boundary value, and each earlier step's subcommand.
/// So does the last key, and the kinds of its scripted messages.
fn traits(interface: &Interface, input: &Input) -> Vec<(u64, u32)> {
    let subcommands =
        input.steps.iter().filter_map(|step| interface.subcommand(step)?.1.path.last().map(String::as_str));
    let mut names: BTreeSet<_> = subcommands.chain([""]).collect();
    let mut traits = Vec::new();
    let args = input.steps.last().map_or(&[][..], |step| &step.args);
    for (at, flag) in args.iter().enumerate().filter_map(|(at, arg)| Some((at, interface.flag(arg)?))) {
        names.insert(flag.name());
        let next = args.get(at + 1).and_then(|arg| arg.as_str());
        let value = flag.values.iter().find(|value| Some(value.as_str()) == next);
        let boundary = next
            .filter(|next| flag.takes_value && ODD_NUMBERS.iter().chain(SMALL_NUMBERS).any(|number| number == next));
        traits.extend(boundary.map(|number| (hash((flag.name(), number, 1)), 1)));
        traits.extend(value.map(|value| (hash((flag.name(), value, 0)), PER_OPTION / 2)));
    }
    for (at, first) in names.iter().enumerate() {
        let quota = if first.is_empty() { PER_OPTION } else { PER_PAIR };
        traits.extend(names.iter().skip(at + 1).map(|second| (hash((first, second)), quota)));
    }
    if names.len() == 1 {
        traits.push((0, 2 * PER_OPTION));
    }
    let Some(scene) = input.steps.last().map(|step| &step.scene).filter(|scene| !scene.is_empty()) else {
        return traits;
    };
    traits.iter_mut().for_each(|(key, _)| *key = hash((*key, scene.terminal.is_some(), scene.is_networked())));
    traits.extend(scene.keys().last().map(|key| (hash(key), PER_OPTION / 2)));
    traits
        .extend(scene.keys().last_chunk::<2>().filter(|_| interface.keys.len() < FEW_KEYS).map(|pair| (hash(pair), 1)));
    // A method or a status.
    let kind = |message: &Bytes| {
        hash(message.split(|byte| *byte == b' ').find(|word| !word.starts_with(b"HTTP/")).filter(|word| word.len() < 8))
    };
    traits.push((hash(scene.messages().map(kind).take(3).collect::<Vec<_>>()), PER_PAIR));
    traits
}

/// The statuses, with the documented words of each first message; what a message quotes drops out.
fn error_kind(interface: &Interface, run: &Observation) -> u64 {
    let failed = run.behaviour.replies.iter().find(|reply| !reply.succeeded());
    hash(failed.map(|reply| {
        let line = reply.stderr.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let own =
            line.split(|byte| b"'\"`".contains(byte)).step_by(2).flat_map(|part| part.split(|&byte| byte == b' '));
        let documented = |word: &&[u8]| interface.words.iter().any(|known| known.as_bytes() == *word);
        (reply.status, own.take(12).filter(documented).collect::<Vec<_>>())
    }))
}
