//! Remembers what the original accepts, and proposes it again with other data, options and state.
//!
//! A corpus grows towards the unusual, most of which is an error. A wrong answer needs a valid command.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{
    data,
    scope::{Features, features},
};
use crate::{
    Behaviour, Bytes, FilePath, Input, Node, Step,
    harvest::{Interface, pattern},
    search::{mutate::units, values::Source},
};

/// How often a command with so many features is drawn. One with more is not kept.
const WEIGHTS: [usize; 5] = [1, 4, 6, 3, 1];
const MAX_SETS: usize = 4000;
const PER_SET: usize = 6;
const MAX_COMMAND: usize = 4096;
const STATES: usize = 32;
const MAX_STATE: (usize, usize) = (3, 1500);
const MAX_TERMS: usize = 200;

/// The first column of a list in a help, such as `%Y` or `[:alpha:]`.
static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ {1,8}([^\s\w-]\S{0,11}) {2,}\S"));

type Files = BTreeMap<FilePath, Node>;

#[derive(Debug)]
pub struct Repertoire {
    /// By the number of features: for each set of them, a few inputs of one step.
    commands: [Vec<Vec<Input>>; WEIGHTS.len()],
    places: BTreeMap<Features, usize>,
    /// What the folders held after runs that wrote to them.
    states: Vec<Files>,
    terms: Vec<String>,
}

fn bytes(files: &Files) -> usize {
    files.values().map(Node::size).sum()
}

impl Repertoire {
    pub fn new(interface: &Interface) -> Self {
        let terms = TERM.captures_iter(&interface.docs).map(|found| found[1].into()).take(MAX_TERMS).collect();
        Self { commands: Default::default(), places: BTreeMap::new(), states: Vec::new(), terms }
    }

    /// The original succeeded on `input`.
    pub fn note(&mut self, source: &mut Source, input: &Input, behaviour: &Behaviour) {
        let mut left = input.files.clone();
        left.extend(behaviour.files.clone());
        left.retain(|_, node| node.content().is_some());
        let is_small = left.len() <= MAX_STATE.0 && bytes(&left) <= MAX_STATE.1;
        if !behaviour.files.is_empty() && is_small {
            // A richer state mostly wins, and one in the home folder, since that is found without being named.
            let worth = |files: &Files| {
                (files.keys().any(FilePath::in_home), files.len() == 1, bytes(files).min(MAX_STATE.1 / 4))
            };
            let slot = source.rng.usize(..STATES);
            match self.states.get_mut(slot) {
                Some(held) if worth(&left) >= worth(held) || source.one_in(40) => *held = left,
                Some(_) => {}
                None => self.states.push(left),
            }
        }
        let Some(step) = input.steps.last().filter(|_| input.size() <= MAX_COMMAND) else { return };
        let command = Input { steps: vec![step.clone()], ..input.clone() };
        let (set, is_full) = (features(source.interface, &command), self.places.len() >= MAX_SETS);
        let Some(sets) = self.commands.get_mut(set.len()).filter(|_| !is_full || self.places.contains_key(&set)) else {
            return;
        };
        let place = *self.places.entry(set).or_insert(sets.len());
        sets.resize_with(sets.len().max(place + 1), Vec::new);
        let (slot, held) = (source.rng.usize(..PER_SET), &mut sets[place]);
        // One that says something, and has nothing to spare, mostly wins.
        let is_plainer = |other: &Input| step.args.len() <= other.steps[0].args.len() && behaviour.size() > 0;
        match held.get_mut(slot) {
            Some(other) if is_plainer(other) || source.one_in(12) => *other = command,
            Some(_) => {}
            None => held.push(command),
        }
    }

    fn command(&self, source: &mut Source) -> Option<&Input> {
        let sizes = self.commands.iter().zip(WEIGHTS).flat_map(|(sets, weight)| vec![sets; weight.min(sets.len())]);
        let sets = source.rng.choice(sizes.collect::<Vec<_>>())?;
        let commands = source.rng.choice(sets)?;
        source.rng.choice(commands)
    }

    pub fn propose(&self, source: &mut Source) -> Option<Input> {
        let mut input = self.command(source)?.clone();
        let keeps_state =
            source.interface.commands.len() > 1 || self.states.iter().flatten().any(|(path, _)| path.in_home());
        let state = source.rng.choice(&self.states).filter(|_| keeps_state != source.one_in(10));
        if let Some(state) = state {
            let args = &input.steps[0].args;
            input.files.retain(|path, _| args.contains(path.relative()));
            input.files.extend(state.clone());
        }
        if source.one_in(4) {
            self.add_option(source, &mut input.steps[0]);
        }
        if source.one_in(if state.is_some() { 2 } else { 3 }) {
            self.change_argument(source, &mut input);
        }
        if source.one_in(5) == state.is_some() {
            let files = input.files.values_mut().filter_map(Node::content_mut);
            let content = source
                .rng
                .choice(files.collect::<Vec<_>>())
                .filter(|_| input.steps[0].stdin.is_empty() || source.rng.bool());
            let content = content.unwrap_or(&mut input.steps[0].stdin);
            *content = data::document(source, content);
        }
        Some(input)
    }

    /// One that has worked under the same subcommand.
    fn add_option(&self, source: &mut Source, step: &mut Step) -> Option<()> {
        let interface = source.interface;
        let path = |step: &Step| interface.subcommand(step).map(|(_, command)| &command.path);
        let mut others = (0..8).filter_map(|_| self.command(source)).map(|other| &other.steps[0]);
        let other = others.find(|other| path(other) == path(step))?;
        let is_new = |arg: &Bytes| arg.starts_with(b"-") && !step.args.contains(arg);
        let options = units(interface, other).into_iter().filter(|unit| is_new(&other.args[unit.start]));
        let (unit, at) =
            (source.rng.choice(options.collect::<Vec<_>>())?, interface.subcommand(step).map_or(0, |(at, _)| at.end));
        step.args.splice(at..at, other.args[unit].iter().cloned());
        Some(())
    }

    /// Often to a word that the data has, or to one that is nearly that.
    fn change_argument(&self, source: &mut Source, input: &mut Input) -> Option<()> {
        let (interface, step) = (source.interface, &input.steps[0]);
        let named = interface.subcommand(step).map_or(0..0, |(at, _)| at);
        let is_free = |at: &usize| {
            let arg = &step.args[*at];
            !named.contains(at)
                && interface.flag(arg).is_none()
                && !input.files.keys().any(|path| path.relative() == arg)
        };
        let at = source.rng.choice((0..step.args.len()).filter(is_free).collect::<Vec<_>>());
        let at = at.filter(|_| !source.one_in(10)).unwrap_or(step.args.len());
        let contents = input.files.values().filter_map(Node::content).chain([&step.stdin]);
        let words = contents
            .flat_map(|content| content.split(|byte| !byte.is_ascii_alphanumeric()))
            .filter(|word| !word.is_empty());
        let word = source.rng.choice(words.take(200).collect::<Vec<_>>());
        let flag = at.checked_sub(1).and_then(|before| interface.flag(&step.args[before]));
        let listed = flag.and_then(|flag| source.rng.choice(&flag.values));
        let new = match (source.rng.u32(..8), word, listed) {
            (0 | 1, Some(word), _) => word.into(),
            (2, Some(word), _) => {
                word.iter().map(|byte| byte ^ (u8::from(byte.is_ascii_alphabetic()) << 5)).collect::<Vec<_>>().into()
            }
            (3 | 4, _, Some(listed)) => listed.as_str().into(),
            _ => data::argument(source, step.args.get(at).map_or(b"1", |arg| arg), &self.terms),
        };
        let args = &mut input.steps[0].args;
        args.splice(at..(at + 1).min(args.len()), [new]);
        Some(())
    }
}
