//! Remembers what both programs accept, and proposes it again with other data, options and state.
//!
//! A corpus grows towards the unusual, most of which is an error. A wrong answer needs a valid command.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    data,
    scope::{Features, features},
    states::{self, States},
};
use crate::{
    Behaviour, Bytes, Input, Node, Step,
    harvest::Interface,
    hashing::hash,
    patterns::pattern,
    search::{parts, values::Source},
};

/// How often a command is drawn, by its number of features. A command with more features is not kept.
const WEIGHTS: [usize; 5] = [1, 4, 7, 6, 2];
/// The most sets of features that commands are kept for, and the most commands for each set.
const MAX_SETS: usize = 4000;
const PER_SET: usize = 6;
/// The size of the largest input whose command is kept.
const MAX_COMMAND: usize = 4096;
const MAX_TERMS: usize = 200;
/// An argument is drawn from so many of the first words of the data.
const MAX_DATA_WORDS: usize = 200;

/// The first column of a list in a help, such as `%Y` or `[:alpha:]`.
static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ {1,8}([^\s\w-]\S{0,11}) {2,}\S"));

#[derive(Debug)]
pub struct AcceptedInputs {
    /// By the number of features: for each set of them, a few inputs of one step.
    commands: [Vec<Vec<Input>>; WEIGHTS.len()],
    /// The index of each set of features, among the sets of its size in `commands`.
    places: BTreeMap<Features, usize>,
    states: States,
    /// The terms that the help defines.
    terms: Vec<String>,
    /// The hash of each command line's last answer, by the hash of the command line.
    answers: HashMap<u64, u64>,
    /// How often a command line that was run again with other data gave the same answer.
    same_answers: u32,
    /// How often it gave another answer.
    other_answers: u32,
}

/// A command's features, where an option with a value that its description lists counts as a feature of its own.
fn features_with_values(interface: &Interface, command: &Input) -> Features {
    let mut found = features(interface, command);
    for pair in command.steps[0].args.windows(2) {
        let is_given = |value: &&String| value.as_bytes() == &pair[1][..];
        if let Some(flag) = interface.flag(&pair[0])
            && flag.takes_value()
            && let Some(value) = flag.values.iter().find(is_given)
            && found.remove(flag.name())
        {
            found.insert(format!("{} {value}", flag.name()));
        }
    }
    found
}

/// An input of `step` alone, with the variables of `input` and those of its files that the step names.
fn command_alone(input: &Input, step: &Step) -> Input {
    let mut command = Input::from(step.clone());
    command.env = input.env.clone();
    for (path, node) in &input.files {
        if states::is_named(&command, path) {
            command.files.insert(path.clone(), node.clone());
        }
    }
    command
}

impl AcceptedInputs {
    pub fn new(interface: &Interface) -> Self {
        let terms = TERM.captures_iter(&interface.docs).take(MAX_TERMS);
        Self {
            commands: Default::default(),
            places: BTreeMap::new(),
            states: States::default(),
            terms: terms.map(|found| found[1].into()).collect(),
            answers: HashMap::new(),
            same_answers: 0,
            other_answers: 0,
        }
    }

    /// Notes an input on which both programs succeeded.
    pub fn note(&mut self, source: &mut Source, input: &Input, behaviour: &Behaviour) {
        self.states.note(&mut source.rng, input, behaviour);
        if input.size() <= MAX_COMMAND
            && let Some(step) = input.steps.last()
        {
            self.note_answer(hash((&step.args, &input.env)), hash(behaviour));
            self.keep(source, command_alone(input, step), behaviour);
        }
    }

    fn note_answer(&mut self, command_line: u64, answer: u64) {
        if self.answers.len() >= MAX_SETS {
            return;
        }
        match self.answers.insert(command_line, answer) {
            Some(earlier) if earlier == answer => self.same_answers += 1,
            Some(_) => self.other_answers += 1,
            None => {}
        }
    }

    /// Whether the program's answer seems to depend on its arguments alone.
    fn ignores_data(&self) -> bool {
        self.same_answers > 20 * (self.other_answers + 1)
    }

    fn keep(&mut self, source: &mut Source, command: Input, behaviour: &Behaviour) {
        let set = features_with_values(source.interface, &command);
        if self.places.len() >= MAX_SETS && !self.places.contains_key(&set) {
            return;
        }
        let Some(sets) = self.commands.get_mut(set.len()) else {
            return;
        };
        let place = *self.places.entry(set).or_insert(sets.len());
        if place == sets.len() {
            sets.push(Vec::new());
        }
        let kept = &mut sets[place];
        let Some(other) = kept.get_mut(source.rng.usize(..PER_SET)) else {
            kept.push(command);
            return;
        };
        // A command that says something, and has nothing to spare, mostly wins.
        let is_plainer = parts::argument_count(&command) <= parts::argument_count(other);
        if (is_plainer && behaviour.size() > 0) || source.one_in(12) {
            *other = command;
        }
    }

    fn draw_command(&self, source: &mut Source) -> Option<&Input> {
        let mut weighted = Vec::new();
        for (sets, weight) in self.commands.iter().zip(WEIGHTS) {
            weighted.extend(std::iter::repeat_n(sets, weight.min(sets.len())));
        }
        let sets = source.rng.choice(weighted)?;
        let commands = source.rng.choice(sets)?;
        source.rng.choice(commands)
    }

    /// Takes a command that has worked or a new one, mostly gives it a stored state, and then may change its options,
    /// an argument and its data.
    pub fn propose(&self, source: &mut Source) -> Option<Input> {
        let mut input = match self.draw_command(source) {
            Some(known) if !source.one_in(8) => known.clone(),
            _ => invent_command(source)?,
        };
        let mut has_state = false;
        if let Some(files) = self.states.draw(&mut source.rng)
            && !source.one_in(10)
        {
            input.files.extend(files.clone());
            has_state = true;
        }
        match source.rng.u32(..6) {
            0 => self.borrow_option(source, &mut input.steps[0]),
            1 => invent_option(source, &mut input.steps[0]),
            _ => None,
        };
        if self.ignores_data() || source.one_in(if has_state { 2 } else { 3 }) {
            self.change_argument(source, &mut input);
        }
        let changes_data = if has_state || self.ignores_data() {
            source.one_in(6)
        } else {
            !source.one_in(6)
        };
        if changes_data {
            change_data(source, &mut input);
        }
        Some(input)
    }

    /// Adds an option that has worked under the same subcommand.
    fn borrow_option(&self, source: &mut Source, step: &mut Step) -> Option<()> {
        let interface = source.interface;
        let path = |step: &Step| interface.subcommand(step).map(|(_, command)| &command.path);
        let drawn = (0..8).filter_map(|_| self.draw_command(source));
        let mut others = drawn.map(|other| &other.steps[0]);
        let other = others.find(|other| path(other) == path(step))?;
        let is_new_option = |arg: &Bytes| arg.starts_with(b"-") && !step.args.contains(arg);
        let mut units = parts::units(interface, other);
        units.retain(|unit| is_new_option(&other.args[unit.start]));
        let unit = source.rng.choice(units)?;
        let at = parts::subcommand_span(interface, step).end;
        step.args.splice(at..at, other.args[unit].iter().cloned());
        Some(())
    }

    /// Changes or adds an argument. The new one is often a word that the data has, or nearly such a word.
    fn change_argument(&self, source: &mut Source, input: &mut Input) {
        let interface = source.interface;
        let args = &input.steps[0].args;
        let at = match source.rng.choice(free_arguments(interface, input)) {
            Some(at) if !source.one_in(10) => at,
            _ => args.len(),
        };
        let word = source.rng.choice(words_of_data(input));
        let flag = args[..at].last().and_then(|before| interface.flag(before));
        let listed = flag.and_then(|flag| source.rng.choice(&flag.values));
        let old: &[u8] = args.get(at).map_or(b"1", |arg| arg);
        let new = match (source.rng.u32(..8), word, listed) {
            (0 | 1, Some(word), _) => word.into(),
            (2, Some(word), _) => parts::with_swapped_case(word).into(),
            (3 | 4, _, Some(listed)) => listed.as_str().into(),
            _ => data::argument(source, old, &self.terms),
        };
        let args = &mut input.steps[0].args;
        match args.get_mut(at) {
            Some(arg) => *arg = new,
            None => args.push(new),
        }
    }
}

/// The indices of a command's arguments that are no subcommand, option or file name.
fn free_arguments(interface: &Interface, command: &Input) -> Vec<usize> {
    let step = &command.steps[0];
    let subcommand = parts::subcommand_span(interface, step);
    let is_free = |at: &usize| {
        let arg = &step.args[*at];
        !subcommand.contains(at)
            && interface.flag(arg).is_none()
            && !command.files.keys().any(|path| path.relative() == arg)
    };
    (0..step.args.len()).filter(is_free).collect()
}

fn words_of_data(command: &Input) -> Vec<&[u8]> {
    let is_gap = |byte: &u8| !byte.is_ascii_alphanumeric();
    let pieces = parts::contents(command).flat_map(|content| content.split(is_gap));
    let words = pieces.filter(|piece| !piece.is_empty());
    words.take(MAX_DATA_WORDS).collect()
}

/// Gives a file, or else the standard input, a new document.
fn change_data(source: &mut Source, command: &mut Input) {
    let files = command.files.values_mut().filter_map(Node::content_mut);
    let content = match source.rng.choice(files.collect::<Vec<_>>()) {
        Some(file) if !source.one_in(12) => file,
        _ => &mut command.steps[0].stdin,
    };
    *content = data::document(source, content);
}

/// A command that may never have worked, with the plainest of operands and an option or two.
fn invent_command(source: &mut Source) -> Option<Input> {
    let command = source.rng.choice(&source.interface.commands)?;
    let mut step = Step::new(command.words());
    let count = if source.one_in(4) {
        source.rng.usize(..4)
    } else {
        source.rng.usize(..=command.operands.len())
    };
    for _ in 0..count {
        step.args.push(data::plain_argument(source));
    }
    if invent_option(source, &mut step).is_some() && source.one_in(4) {
        invent_option(source, &mut step);
    }
    Some(step.into())
}

/// Adds an option with a listed or a plain value.
fn invent_option(source: &mut Source, step: &mut Step) -> Option<()> {
    let interface = source.interface;
    let (at, command) = match interface.subcommand(step) {
        Some((span, command)) => (span.end, command),
        None => (0, interface.commands.first()?),
    };
    let flag = source.rng.choice(&command.flags)?;
    if flag.is_about_the_program {
        return None;
    }
    let listed = source.rng.choice(&flag.values);
    let listed = listed.filter(|_| source.rng.bool());
    let value = match listed {
        _ if !flag.takes_value() => None,
        Some(listed) => Some(listed.as_str().into()),
        None => Some(data::plain_argument(source)),
    };
    let spelling = source.rng.choice(&flag.spellings)?.as_str().into();
    let spelt = [spelling].into_iter().chain(value);
    step.args.splice(at..at, spelt);
    Some(())
}
