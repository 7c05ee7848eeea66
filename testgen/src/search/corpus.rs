//! The inputs kept so far.

use std::collections::HashSet;

use fastrand::Rng;

use super::feedback::{Coverage, Feature, Variety, features};
use crate::{Input, Observation, harvest::Interface, lint::crashed};

/// A run that prints or writes more makes a case that nobody can read.
const MAX_BEHAVIOUR: usize = 128 << 10;
const MAX_ENTRIES: usize = 20_000;
/// A few crashes are kept, so that lint can report them.
const MAX_CRASHES: usize = 3;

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
    features: Vec<Feature>,
}

/// An input chosen for the suite, with the features that no other chosen input answers for.
pub struct Keeper {
    pub input: Input,
    pub needs: Vec<Feature>,
    succeeded: bool,
}

impl Keeper {
    /// Whether the input behind `run` could take this one's place.
    pub fn is_served_by(&self, run: &Observation) -> bool {
        let reached: HashSet<_> = features(run).collect();
        is_usable(run)
            && run.behaviour.succeeded() == self.succeeded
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
        let mut entry = Entry { input: input.clone(), reason: Reason::Known, succeeded: false, features: Vec::new() };
        if is_usable(run) {
            self.coverage.is_new(run);
            self.variety.is_new(interface, input, run);
            (entry.succeeded, entry.features) = (run.behaviour.succeeded(), features(run).collect());
        }
        self.entries.push(entry);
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
        let reason = match (self.variety.is_new(interface, &input, run), self.coverage.is_new(run)) {
            (true, _) => Reason::Variety,
            (_, true) if self.found() < MAX_ENTRIES => Reason::Coverage,
            _ => return,
        };
        let (succeeded, features) = (run.behaviour.succeeded(), features(run).collect());
        self.entries.push(Entry { input, reason, succeeded, features });
    }

    /// An input to build on. Those that succeed lead further, as do those that found new edges.
    pub fn pick(&self, rng: &mut Rng) -> Option<&Input> {
        let rounds = rng.usize(1..=3);
        let drawn = (0..rounds).filter_map(|_| rng.choice(&self.entries));
        drawn.max_by_key(|entry| (entry.succeeded, entry.reason != Reason::Variety)).map(|entry| &entry.input)
    }

    /// The new inputs to make cases of: all that were kept for variety, and the smallest of the rest
    /// that together reach every feature.
    pub fn select(&self) -> Vec<Keeper> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|entry| (entry.reason, !entry.succeeded, entry.input.size()));
        let mut reached = HashSet::new();
        let mut keepers = Vec::new();
        for Entry { input, reason, succeeded, features } in entries {
            let needs: Vec<_> = features.iter().copied().filter(|feature| reached.insert(*feature)).collect();
            match reason {
                Reason::Variety => {
                    keepers.push(Keeper { input: input.clone(), needs: Vec::new(), succeeded: *succeeded })
                }
                Reason::Coverage if !needs.is_empty() => {
                    keepers.push(Keeper { input: input.clone(), needs, succeeded: *succeeded });
                }
                _ => {}
            }
        }
        let crashes =
            self.crashes.iter().map(|input| Keeper { input: input.clone(), needs: Vec::new(), succeeded: false });
        keepers.into_iter().chain(crashes).collect()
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
