//! The inputs kept so far.

use std::collections::HashSet;

use fastrand::Rng;

use super::feedback::{Coverage, Feature, Variety, features, hash};
use crate::{Input, Observation, harvest::Interface, lint::crashed};

/// A run that prints or writes more makes a case that nobody can read.
const MAX_BEHAVIOUR: usize = 128 << 10;
const MAX_ENTRIES: usize = 20_000;
/// A few crashes are kept, so that lint can report them.
const MAX_CRASHES: usize = 3;
const TOURNAMENT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Known,
    Variety,
    Coverage,
}

#[derive(Debug)]
struct Entry {
    input: Input,
    reason: Reason,
    succeeded: bool,
    /// The hash of its behaviour.
    answer: u64,
    features: Vec<Feature>,
    found_edges: bool,
    /// How much of its share of mutations it has had.
    spent: u64,
}

impl Entry {
    fn new(input: Input, reason: Reason, found_edges: bool, run: &Observation) -> Self {
        let features = features(run).filter(|_| is_usable(run)).collect();
        let succeeded = is_usable(run) && run.behaviour.succeeded();
        Self { input, reason, succeeded, answer: hash(&run.behaviour), features, found_edges, spent: 0 }
    }
}

/// An input chosen for the suite, with the features that no other chosen input answers for.
pub struct Keeper<'a> {
    entry: &'a Entry,
    needs: Vec<Feature>,
}

impl Keeper<'_> {
    pub fn input(&self) -> &Input {
        &self.entry.input
    }

    /// Whether it was kept for what it prints, so that its arguments and behaviour must stay as they are.
    pub fn is_for_its_answer(&self) -> bool {
        self.entry.reason == Reason::Variety
    }

    /// Whether the input behind `run` could take this one's place.
    pub fn is_served_by(&self, run: &Observation) -> bool {
        let reached: HashSet<_> = features(run).collect();
        is_usable(run)
            && run.behaviour.succeeded() == self.entry.succeeded
            && (!self.is_for_its_answer() || hash(&run.behaviour) == self.entry.answer)
            && self.needs.iter().all(|feature| reached.contains(feature))
    }
}

fn is_usable(run: &Observation) -> bool {
    run.limit.is_none() && run.behaviour.size() <= MAX_BEHAVIOUR && !crashed(&run.behaviour)
}

#[derive(Debug, Default)]
pub struct Corpus {
    entries: Vec<Entry>,
    known: usize,
    crashes: Vec<Input>,
    coverage: Coverage,
    variety: Variety,
}

impl Corpus {
    /// Adds an input that the suite has already.
    pub fn know(&mut self, interface: &Interface, input: &Input, run: &Observation) {
        let found_edges = is_usable(run) && self.coverage.is_new(run);
        if is_usable(run) {
            self.variety.is_new(interface, input, run);
        }
        self.entries.push(Entry::new(input.clone(), Reason::Known, found_edges, run));
        self.known += 1;
    }

    /// Keeps `input` if a feedback finds its run new.
    pub fn offer(&mut self, interface: &Interface, input: Input, run: &Observation) {
        if !is_usable(run) {
            if run.limit.is_none() && crashed(&run.behaviour) && self.crashes.len() < MAX_CRASHES {
                self.crashes.push(input);
            }
            return;
        }
        let found_edges = self.coverage.is_new(run);
        let reason = match (self.variety.is_new(interface, &input, run), found_edges) {
            (true, _) => Reason::Variety,
            (_, true) if self.found() < MAX_ENTRIES => Reason::Coverage,
            _ => return,
        };
        self.entries.push(Entry::new(input, reason, found_edges, run));
    }

    /// An input to build on: of a few drawn, the one that has had least of its share. Those that succeed
    /// lead further, as do those that found new edges, so their share is larger.
    pub fn pick(&mut self, rng: &mut Rng) -> Option<Input> {
        let drawn = (0..TOURNAMENT).filter_map(|_| rng.choice(0..self.entries.len()));
        let best = drawn.min_by_key(|index| self.entries[*index].spent)?;
        let entry = &mut self.entries[best];
        entry.spent += if entry.succeeded { 1 } else { 4 } * if entry.found_edges { 1 } else { 3 };
        Some(entry.input.clone())
    }

    /// The new inputs to make cases of: all that were kept for variety, and the smallest of the rest
    /// that together reach every feature.
    pub fn select(&self) -> Vec<Keeper<'_>> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|entry| (entry.reason, !entry.succeeded, entry.input.size()));
        let mut reached = HashSet::new();
        let keepers = entries.into_iter().map(|entry| Keeper {
            entry,
            needs: entry.features.iter().copied().filter(|feature| reached.insert(*feature)).collect(),
        });
        let is_wanted = |keeper: &Keeper| match keeper.entry.reason {
            Reason::Known => false,
            Reason::Variety => true,
            Reason::Coverage => !keeper.needs.is_empty(),
        };
        keepers.filter(is_wanted).collect()
    }

    pub fn crashes(&self) -> &[Input] {
        &self.crashes
    }

    pub fn known_ids(&self) -> impl Iterator<Item = String> {
        self.entries[..self.known].iter().map(|entry| entry.input.id())
    }

    pub fn found(&self) -> usize {
        self.entries.len() - self.known
    }

    pub fn edges(&self) -> usize {
        self.coverage.edges()
    }
}
