//! Chooses the inputs that are put under conditions: a plain one for each way of use, and one for each feature.

use std::collections::{BTreeMap, BTreeSet};

use super::grow;
use crate::{
    Input, Provenance, Response,
    bytes::lines,
    harvest::{FeatureId, Interface},
    search::attempt::Attempt,
};

/// A larger input makes cases that are hard to read.
const MAX_SIZE: usize = 8 << 10;
/// An input with so many lines of words has all that it needs, and more are no better.
const AMPLE_LINES: usize = 3;

/// What a base is chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    ReadsStdin,
    ReadsFiles,
    WritesFiles,
    TakesArgumentsAlone,
    /// Its input has brackets or elements.
    Nests,
    Feature(FeatureId),
}

/// How poor a base an input makes, by what counts most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Flaws {
    /// Whether the input was chosen for a feature that is not known to have an effect in it.
    is_unshown: bool,
    is_silent: bool,
    features: usize,
    steps: usize,
    is_binary: bool,
    missing_lines: usize,
    is_idle: bool,
    /// Whether the program says so little that most of its input may leave no trace.
    is_terse: bool,
    size: usize,
}

/// An input that works.
#[derive(Clone, Debug)]
pub struct Base {
    pub input: Input,
    pub provenance: Provenance,
    /// Whether every form of each condition is to be tried, and not just one.
    pub is_thorough: bool,
    /// How many bases came before. It picks the one form of each condition.
    pub turn: usize,
}

#[derive(Debug, Default)]
pub struct Bases {
    best: BTreeMap<Topic, (Flaws, Input, Provenance)>,
    covered: BTreeSet<Topic>,
    taken: usize,
}

impl Bases {
    /// `shown` has the features that are known to have an effect in the attempt.
    pub fn offer(&mut self, attempt: &Attempt, shown: &[FeatureId]) {
        let input = attempt.input();
        let behaviour = &attempt.run.behaviour;
        let is_plain = input.steps.iter().all(|step| step.scene.is_empty());
        if !is_plain || input.size() > MAX_SIZE || attempt.outcome.response != Response::Work {
            return;
        }
        let longest = input.texts().max_by_key(|text| text.len());
        let has_word = |line: &&[u8]| {
            line.windows(3)
                .any(|word| word.iter().all(u8::is_ascii_alphabetic))
        };
        let line_count = longest.map_or(0, |text| lines(text).filter(has_word).count());
        let flaws = Flaws {
            is_unshown: false,
            is_silent: behaviour.size() == 0,
            features: attempt.features.len(),
            steps: input.steps.len(),
            is_binary: !input.is_text(),
            missing_lines: AMPLE_LINES.saturating_sub(line_count),
            is_idle: attempt.outcome.is_idle,
            is_terse: 2 * behaviour.size() < longest.map_or(0, |text| text.len()),
            size: input.size(),
        };
        let mut topics = vec![way_of_reading(input)];
        if behaviour.touches_files() {
            topics.push(Topic::WritesFiles);
        }
        topics.extend(attempt.features.iter().copied().map(Topic::Feature));
        topics.push(Topic::Nests);
        for topic in topics {
            let is_unshown = matches!(topic, Topic::Feature(id) if !shown.contains(&id));
            let flaws = Flaws {
                is_unshown,
                ..flaws
            };
            let is_best = self.best.get(&topic).is_none_or(|(best, ..)| flaws < *best);
            let nests = || longest.is_some_and(|text| grow::nested(text, 1).is_some());
            if is_best && (topic != Topic::Nests || nests()) {
                let provenance = attempt.proposal.provenance.clone();
                self.best.insert(topic, (flaws, input.clone(), provenance));
            }
        }
    }

    /// Notes an input that is under a condition already, so that its like are not made again.
    pub fn note_covered(&mut self, interface: &Interface, input: &Input) {
        self.covered
            .extend([way_of_reading(input), Topic::WritesFiles, Topic::Nests]);
        let features = interface.features_used(input).into_iter();
        self.covered.extend(features.map(Topic::Feature));
    }

    /// The next `count` bases, or as many as there are. No topic and no input is given twice.
    pub fn take(&mut self, count: usize) -> Vec<Base> {
        let mut bases = Vec::new();
        while bases.len() < count {
            let mut open = self.best.iter();
            let Some((topic, (_, input, provenance))) =
                open.find(|(topic, _)| !self.covered.contains(topic))
            else {
                break;
            };
            let served = self.best.iter().filter(|(_, (_, other, _))| other == input);
            self.covered.extend(served.map(|(topic, _)| *topic));
            bases.push(Base {
                input: input.clone(),
                provenance: provenance.clone(),
                is_thorough: !matches!(topic, Topic::Nests | Topic::Feature(_)),
                turn: self.taken,
            });
            self.taken += 1;
        }
        bases
    }
}

fn way_of_reading(input: &Input) -> Topic {
    if !input.files.is_empty() {
        Topic::ReadsFiles
    } else if input.steps.iter().any(|step| !step.stdin.is_empty()) {
        Topic::ReadsStdin
    } else {
        Topic::TakesArgumentsAlone
    }
}
