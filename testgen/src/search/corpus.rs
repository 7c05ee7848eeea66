//! The inputs kept so far. Their number and size are bounded, however long the search runs.

use std::collections::{BTreeMap, HashMap, HashSet};

use fastrand::Rng;

use super::{
    feedback::{Feature, Novelty, Variety, features, hash},
    hints::Hints,
};
use crate::{Bytes, Input, Observation, harvest::Interface, lint::crashed};

/// A run that prints or writes more makes a case that nobody can read.
const MAX_BEHAVIOUR: usize = 128 << 10;
/// Past this many bytes of inputs, only one that takes a new edge is kept.
const MAX_BYTES: usize = 96 << 20;
/// An output that is kept, to be given as input.
const MAX_OUTPUT: usize = 2048;
/// A few crashes are kept, so that lint can report them.
const MAX_CRASHES: usize = 3;
const TOURNAMENT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Known,
    Coverage,
    Variety,
    /// Another distinct answer, for a suite that would otherwise be small.
    Reserve,
}

/// How poor a case an input makes, by what counts most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    fails: bool,
    /// What ran leaves no trace, so a fault in it would not show.
    is_silent: bool,
    pub is_binary: bool,
    has_terminal: bool,
    /// The order of its size.
    size: u32,
}

#[derive(Debug)]
pub struct Entry {
    pub input: Input,
    pub reason: Reason,
    pub cost: Cost,
    /// The hash of its behaviour.
    answer: u64,
    /// How many bytes it printed and wrote.
    pub shown: usize,
    /// What its last step printed, and the files that it made.
    pub output: Bytes,
    pub made: Vec<Bytes>,
    pub hints: Option<Hints>,
    /// How many features it is the best input for.
    owned: usize,
    /// What one mutation uses of its share, and how much of that it has had.
    price: u64,
    spent: u64,
}

impl Entry {
    /// One that is in no corpus, to be built upon.
    pub fn parent(input: &Input, run: &Observation) -> Self {
        let printed = run.behaviour.replies.last().map(|reply| reply.stdout.clone());
        let made = run.behaviour.files.keys().filter(|path| !path.in_home()).map(|path| path.relative().clone());
        Self {
            input: input.clone(),
            reason: Reason::Known,
            cost: cost(input, run),
            answer: hash(&run.behaviour),
            shown: run.behaviour.size(),
            output: printed.filter(|output| output.len() <= MAX_OUTPUT).unwrap_or_default(),
            made: made.take(4).collect(),
            hints: None,
            owned: 0,
            price: 0,
            spent: 0,
        }
    }

    pub fn is_answered_by(&self, run: &Observation) -> bool {
        run.limit.is_none() && hash(&run.behaviour) == self.answer
    }

    pub fn failed(&self) -> bool {
        self.cost.fails
    }
}

pub fn is_usable(run: &Observation) -> bool {
    run.limit.is_none() && run.behaviour.size() <= MAX_BEHAVIOUR && !crashed(&run.behaviour)
}

#[derive(Debug, Default)]
pub struct Corpus {
    /// By the order in which they came.
    entries: BTreeMap<usize, Entry>,
    /// The keys of those that are built upon.
    parents: Vec<usize>,
    next: usize,
    known: usize,
    /// The first key that has not been considered for a terminal.
    untried: usize,
    is_networked: bool,
    bytes: usize,
    owners: HashMap<Feature, usize>,
    edges: HashSet<u32>,
    crashes: Vec<Input>,
    variety: Variety,
}

impl Corpus {
    /// Adds an input that the suite has already.
    pub fn know(&mut self, interface: &Interface, input: &Input, run: &Observation) {
        let blank = Observation::default();
        let run = if is_usable(run) { run } else { &blank };
        self.variety.weigh(interface, input, run);
        let cost = cost(input, run);
        let won = features(run).filter(|feature| !self.owners.contains_key(feature)).collect();
        self.add(input.clone(), Reason::Known, cost, won, run);
        self.known += 1;
    }

    /// Keeps `input` if it does something new, or does something in a better way.
    pub fn offer(&mut self, interface: &Interface, input: Input, run: &Observation) -> bool {
        if !is_usable(run) {
            if run.limit.is_none() && crashed(&run.behaviour) && self.crashes.len() < MAX_CRASHES {
                self.crashes.push(input);
            }
            return false;
        }
        let (cost, is_full) = (cost(&input, run), self.bytes > MAX_BYTES);
        let wins = |feature: &Feature| match self.owners.get(feature).map(|owner| &self.entries[owner]) {
            Some(owner) => owner.reason != Reason::Known && cost < owner.cost,
            None => !is_full || !self.edges.contains(&feature.0),
        };
        let won: Vec<_> = features(run).filter(wins).collect();
        let reason = match self.variety.weigh(interface, &input, run) {
            Novelty::Wanted => Reason::Variety,
            _ if !won.is_empty() => Reason::Coverage,
            Novelty::Spare => Reason::Reserve,
            Novelty::None => return false,
        };
        self.add(input, reason, cost, won, run);
        true
    }

    fn add(&mut self, input: Input, reason: Reason, cost: Cost, won: Vec<Feature>, run: &Observation) {
        let (key, edges, features) = (self.next, self.edges.len(), self.owners.len());
        for feature in &won {
            self.edges.insert(feature.0);
            self.owners.insert(*feature, key).into_iter().for_each(|loser| self.release(loser));
        }
        // Those that succeed lead further, as do those that went somewhere new.
        let novelty = match (self.edges.len() > edges, self.owners.len() > features, won.is_empty()) {
            (true, ..) => 1,
            (_, true, _) => 3,
            (.., false) => 4,
            _ => 12,
        };
        self.is_networked |= input.is_networked();
        // Most of what a program does on the network is out of reach of an input that is not on it.
        let is_aside = self.is_networked && !input.is_networked();
        let price = novelty * if cost.fails { 3 } else { 1 } * if is_aside { 16 } else { 1 };
        let entry = Entry { reason, cost, owned: won.len(), price, spent: 2 * price, ..Entry::parent(&input, run) };
        self.parents.extend((reason != Reason::Reserve).then_some(key));
        (self.next, self.bytes) = (key + 1, self.bytes + entry.input.size());
        self.entries.insert(key, entry);
    }

    /// Takes a feature from an entry, which goes if that was all that it was kept for.
    fn release(&mut self, key: usize) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.owned -= 1;
        if entry.owned == 0 && entry.reason == Reason::Coverage {
            self.bytes -= entry.input.size();
            self.entries.remove(&key);
            self.parents.retain(|parent| *parent != key);
        }
    }

    /// The key of an input to build on: of a few drawn, the one that has had least of its share.
    pub fn pick(&mut self, rng: &mut Rng) -> Option<usize> {
        let drawn = (0..TOURNAMENT).filter_map(|_| rng.choice(&self.parents).copied());
        let best = drawn.min_by_key(|key| self.entries[key].spent)?;
        let entry = self.entries.get_mut(&best)?;
        entry.spent += entry.price;
        Some(best)
    }

    pub fn get(&self, key: usize) -> &Entry {
        &self.entries[&key]
    }

    /// The keys of the most promising entries whose comparisons have not been looked at.
    pub fn lacking_hints(&self, most: usize) -> Vec<usize> {
        let mut lacking: Vec<_> =
            self.entries.iter().filter(|(_, entry)| entry.hints.is_none() && entry.owned > 0).collect();
        lacking.sort_by_key(|(key, entry)| (entry.price, std::cmp::Reverse(**key)));
        lacking.into_iter().take(most).map(|(key, _)| *key).collect()
    }

    /// The keys of the next few entries of one step on pipes.
    pub fn untried_on_terminal(&mut self, most: usize) -> Vec<usize> {
        let is_fit = |entry: &Entry| match &entry.input.steps[..] {
            [step] => step.scene.terminal.is_none() && step.scene.server.is_none() && entry.reason != Reason::Reserve,
            _ => false,
        };
        let fit = self.entries.range(self.untried..).filter(|(_, entry)| is_fit(entry));
        let keys: Vec<_> = fit.map(|(key, _)| *key).take(most).collect();
        self.untried = keys.last().map_or(self.untried, |last| last + 1);
        keys
    }

    pub fn set_hints(&mut self, key: usize, hints: Hints) {
        self.entries.entry(key).and_modify(|entry| entry.hints = Some(hints));
    }

    /// Each entry, with the features that it is the best input for, in order.
    pub fn with_features(&self) -> Vec<(&Entry, Vec<Feature>)> {
        let mut all: BTreeMap<_, _> = self.entries.iter().map(|(key, entry)| (key, (entry, Vec::new()))).collect();
        for (feature, owner) in self.owners.iter().collect::<BTreeMap<_, _>>() {
            all.entry(owner).and_modify(|(_, features)| features.push(*feature));
        }
        all.into_values().collect()
    }

    pub fn crashes(&self) -> &[Input] {
        &self.crashes
    }

    pub fn found(&self) -> usize {
        self.parents.len() - self.known
    }

    pub fn edges(&self) -> usize {
        self.edges.len()
    }
}

fn cost(input: &Input, run: &Observation) -> Cost {
    let (fails, is_silent) = (!run.behaviour.succeeded(), run.behaviour.size() == 0 && run.behaviour.files.is_empty());
    Cost {
        fails,
        is_silent,
        is_binary: !input.is_text(),
        has_terminal: input.has_terminal(),
        size: input.size().max(64).ilog2(),
    }
}
