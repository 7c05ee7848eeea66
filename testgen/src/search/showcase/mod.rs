//! Keeps the inputs that show what a program is for: its plain work, each feature, and pairs of features.
//!
//! Coverage rewards an option for being parsed. Here it counts only if taking it out changes what the program does.

mod marks;
mod pool;
mod topic;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use fastrand::Rng;
pub use marks::Marks;
use pool::{TopicPool, WELL_SHOWN};
pub use topic::Topic;

use super::{
    attempt::{self, Attempt},
    corpus::Entry,
};
use crate::{
    feature::{ENOUGH_CASES, Effects, Kind},
    harvest::{FeatureId, Interface, Request},
    hashing::hash,
};

/// About this many cases are shared out between plain work and the features.
const CASES: usize = 900;
/// The least and the most cases for one feature. Lint takes some away, and no feature may dominate the score.
const MIN_PER_FEATURE: usize = 6;
const MAX_PER_FEATURE: usize = 60;
const LEAST_PLAIN: usize = 240;
const MAX_PAIRS: usize = 300;
/// So many cases of plain work are as urgent as one more case of each feature.
const PLAIN_PER_ROUND: usize = 10;
/// The rounds that only plain work and features take part in. Lint may set one of a feature's cases aside.
const FIRST_ROUNDS: usize = ENOUGH_CASES + 1;
/// The most options and variables that an input may have and still be tested.
const MAX_FEATURES: usize = 3;
/// The same limit for an input with a feature that is still scarce.
const MAX_FEATURES_IF_PRESSING: usize = 8;
/// A pair that has not shown itself in this many tests is given up on.
const PAIR_TESTS: u32 = 6;
/// After this many tests, a feature that is still not well shown gets only a share of the tests that it asks for.
const PATIENCE: u32 = 400;
/// A feature resists once it is still scarce after more than this many proposals.
const RESISTED_AIMS: u32 = 24;

/// A working input, with what each of its features does in it.
#[derive(Debug)]
pub struct TestedInput {
    pub entry: Entry,
    pub effects: Effects,
}

impl TestedInput {
    fn is_project_test(&self) -> bool {
        attempt::is_project_test(&self.entry.provenance)
    }
}

/// Why an input is worth the runs that testing its features takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// The input uses no feature, so there is nothing to run.
    Free,
    /// The input uses a feature that few inputs show yet.
    Pressing,
    /// The input may add something to a topic. Only a share of such inputs is tested.
    Passing,
}

#[derive(Debug)]
pub struct Showcase<'a> {
    interface: &'a Interface,
    pools: BTreeMap<Topic, TopicPool>,
    /// The topics that have an input to draw, in the order in which they got one.
    drawable: Vec<Topic>,
    /// How many proposals have been aimed at each feature.
    aims: Vec<u32>,
    /// The features that an input which was not known at the start has shown.
    shown_anew: HashSet<FeatureId>,
}

impl<'a> Showcase<'a> {
    pub fn new(interface: &'a Interface) -> Self {
        Self {
            interface,
            pools: BTreeMap::new(),
            drawable: Vec::new(),
            shown_anew: HashSet::new(),
            aims: vec![0; interface.features.all.len()],
        }
    }

    fn quota(&self, topic: Topic) -> usize {
        let features = self.interface.features.all.len();
        let per_feature =
            ((CASES - LEAST_PLAIN) / features.max(1)).clamp(MIN_PER_FEATURE, MAX_PER_FEATURE);
        match topic {
            Topic::Plain => CASES
                .saturating_sub(features * per_feature)
                .max(LEAST_PLAIN),
            Topic::Feature(_) => per_feature,
            Topic::Idle => 100,
            Topic::Printout | Topic::Answers => 40,
            Topic::Key(_) => 8,
            Topic::Accepted(_) => ENOUGH_CASES,
            Topic::Pair(..) | Topic::Sequence(_) => 2,
        }
    }

    fn pool(&mut self, topic: Topic) -> &mut TopicPool {
        let quota = self.quota(topic);
        let entry = self.pools.entry(topic);
        entry.or_insert_with(|| TopicPool::new(quota))
    }

    /// How many inputs are kept for the topic.
    fn count(&self, topic: Topic) -> usize {
        self.pools.get(&topic).map_or(0, TopicPool::len)
    }

    /// How many inputs have been tested for the topic.
    fn tests(&self, topic: Topic) -> u32 {
        self.pools.get(&topic).map_or(0, |pool| pool.tests)
    }

    /// Whether few inputs show the feature yet.
    pub fn is_scarce(&self, id: FeatureId) -> bool {
        self.count(Topic::Feature(id)) < WELL_SHOWN
    }

    /// Whether an input that was not known at the start has shown the feature.
    pub fn is_shown_anew(&self, id: FeatureId) -> bool {
        self.shown_anew.contains(&id)
    }

    /// Whether to test the features of an attempt in which the program did its work.
    pub fn interest(&self, attempt: &Attempt, marks: &Marks) -> Option<Interest> {
        if attempt.has_unrelated_steps() {
            return None;
        }
        let used = &attempt.features;
        let count = self.count_options_and_variables(used);
        let is_pressing = |id: &FeatureId| {
            let has_turn = self.tests(Topic::Feature(*id)) < PATIENCE
                || count <= 2
                || hash(attempt.input()).is_multiple_of(4);
            self.is_scarce(*id) && has_turn
        };
        if used.is_empty() {
            Some(Interest::Free)
        } else if count <= MAX_FEATURES_IF_PRESSING && used.iter().any(is_pressing) {
            Some(Interest::Pressing)
        } else if count <= MAX_FEATURES && self.may_add_to_a_topic(attempt, marks) {
            Some(Interest::Passing)
        } else {
            None
        }
    }

    /// Counts the features, apart from subcommands and the choices of options.
    fn count_options_and_variables(&self, used: &[FeatureId]) -> usize {
        let features = &self.interface.features;
        let is_counted = |id: FeatureId| {
            features.option_of(id) == id && !matches!(features.all[id].request, Request::Subcommand)
        };
        used.iter().filter(|id| is_counted(**id)).count()
    }

    /// Whether the attempt could earn a place for a well shown feature, a pair, or its terminal or network.
    fn may_add_to_a_topic(&self, attempt: &Attempt, marks: &Marks) -> bool {
        let has_use = |topic: Topic| {
            let pool = self.pools.get(&topic);
            pool.is_none_or(|pool| pool.has_use_for(marks))
        };
        let used = &attempt.features;
        let adds_to_feature = |id: &FeatureId| !self.is_scarce(*id) && has_use(Topic::Feature(*id));
        if used.iter().any(adds_to_feature) {
            return true;
        }
        let pairs = topic::pairs(self.interface, used);
        if pairs.into_iter().any(|pair| self.tests(pair) < PAIR_TESTS) {
            return true;
        }
        let of_scene = topic::of_scene(self.interface, attempt);
        of_scene.into_iter().any(has_use)
    }

    /// Offers a tested input to the pool of each of its topics. Says whether it was of a new sort for any.
    pub fn offer(&mut self, attempt: &Attempt, marks: &Marks, effects: Effects) -> bool {
        let interface = self.interface;
        let used = &attempt.features;
        let features = used.iter().map(|id| Topic::Feature(*id));
        for topic in features.clone().chain(topic::pairs(interface, used)) {
            self.pool(topic).tests += 1;
        }
        if !attempt.is_known {
            self.shown_anew.extend(&effects.shown);
        }
        let entry = Entry::of(attempt);
        let tested = Arc::new(TestedInput { entry, effects });
        let mut is_of_new_sort = false;
        let mut topics = topic::of_scene(interface, attempt);
        topics.extend(self.topics_of_work(&tested));
        for topic in topics {
            let clutter = topic.clutter(interface, &tested.effects);
            let pool = self.pool(topic);
            let was_empty = pool.len() == 0;
            let has_gain = pool.offer(&tested, marks, clutter);
            if topic.is_built_upon() {
                is_of_new_sort |= has_gain;
                if was_empty && pool.len() > 0 {
                    self.drawable.push(topic);
                }
            }
        }
        for topic in features {
            self.pool(topic).pass_over(marks);
        }
        is_of_new_sort
    }

    fn topics_of_work(&self, tested: &TestedInput) -> Vec<Topic> {
        let TestedInput { entry, effects } = tested;
        let mut topics = Vec::new();
        let is_plain = effects.optional().next().is_none()
            && !entry.input.has_terminal()
            && !self.crowds_plain_work(effects);
        if entry.outcome.is_idle && (is_plain || effects.shown.is_empty()) {
            topics.push(Topic::Idle);
        } else if is_plain {
            topics.push(Topic::Plain);
        }
        topics.extend(effects.shown.iter().map(|id| Topic::Feature(*id)));
        topics.extend(effects.idle.iter().map(|id| Topic::Accepted(*id)));
        topics.extend(topic::pairs(self.interface, &effects.shown));
        topics
    }

    /// An option that switches to another mode is needed in each of its inputs, and yet is not the program's plain
    /// work. So each needed option gets only a quarter of that quota, unless nearly all plain work needs it.
    fn crowds_plain_work(&self, effects: &Effects) -> bool {
        let Some(pool) = self.pools.get(&Topic::Plain) else {
            return false;
        };
        let is_option = |id: &&FeatureId| self.interface.features.all[**id].kind() == Kind::Option;
        effects.needed.iter().filter(is_option).any(|id| {
            let needs_it = |tested: &&Arc<TestedInput>| tested.effects.needed.contains(id);
            let needing = pool.inputs().filter(needs_it).count();
            4 * needing >= pool.quota && 10 * needing < 9 * pool.len()
        })
    }

    /// Draws a feature to aim a proposal at.
    pub fn next_aim(&mut self, rng: &mut Rng) -> Option<FeatureId> {
        let weights: Vec<_> = (0..self.aims.len()).map(|id| self.aim_weight(id)).collect();
        let mut left = rng.u32(..weights.iter().sum::<u32>().max(1));
        for (id, weight) in weights.into_iter().enumerate() {
            if left < weight {
                self.aims[id] += 1;
                return Some(id);
            }
            left -= weight;
        }
        None
    }

    /// Features that few inputs show are likelier, until they have had many turns.
    fn aim_weight(&self, id: FeatureId) -> u32 {
        let topic = Topic::Feature(id);
        match self.count(topic) {
            ..WELL_SHOWN if self.interface.features.all[id].is_default => 6,
            ..WELL_SHOWN => 3 + 60 / (1 + self.aims[id] / 100),
            count if count < self.quota(topic) => 6,
            _ => 2,
        }
    }

    /// Whether a feature has had many proposals, and is still not well shown.
    pub fn resists(&self, id: FeatureId) -> bool {
        self.aims[id] > RESISTED_AIMS && self.is_scarce(id)
    }

    /// Draws an input of the topic. The better ones are likelier, or flawed inputs would breed more of their kind.
    pub fn draw(&self, rng: &mut Rng, topic: Topic) -> Option<Arc<TestedInput>> {
        let pool = self.pools.get(&topic).filter(|pool| pool.len() > 0)?;
        let reach = if rng.u32(..3) == 0 {
            pool.len().min(WELL_SHOWN)
        } else {
            pool.len()
        };
        let at = rng.usize(..reach).min(rng.usize(..reach));
        pool.inputs().nth(at).cloned()
    }

    /// Draws an input of any topic. Plain work is likeliest.
    pub fn draw_any(&self, rng: &mut Rng) -> Option<Arc<TestedInput>> {
        match self.draw(rng, Topic::Plain) {
            Some(plain) if rng.u32(..5) < 2 => Some(plain),
            _ => self.draw_of_any_topic(rng),
        }
    }

    /// Draws a topic, each with the same chance, and then one of its inputs.
    pub fn draw_of_any_topic(&self, rng: &mut Rng) -> Option<Arc<TestedInput>> {
        let topic = *rng.choice(&self.drawable)?;
        self.draw(rng, topic)
    }

    /// The inputs that should become cases, each once. Plain work and each feature have their first few before any other
    /// topic has one, since a suite may have no time for the rest.
    pub fn best(&self) -> Vec<&TestedInput> {
        let mut chosen = Vec::new();
        let mut pairs = Vec::new();
        let has_plain_work = self.count(Topic::Plain) >= WELL_SHOWN;
        for (topic, pool) in &self.pools {
            let quota = match topic {
                // A program that moves files, or speaks only on its standard error, has no other plain work.
                Topic::Idle if has_plain_work => ENOUGH_CASES,
                Topic::Accepted(id) if self.count(Topic::Feature(*id)) >= ENOUGH_CASES => continue,
                _ => pool.quota,
            };
            for (at, tested) in pool.best(quota).into_iter().enumerate() {
                let round = match topic {
                    Topic::Pair(..) => WELL_SHOWN * (at + 1),
                    Topic::Plain => at / PLAIN_PER_ROUND,
                    Topic::Feature(_) => at,
                    _ => FIRST_ROUNDS + at,
                };
                match topic {
                    Topic::Pair(..) => pairs.push((round, tested)),
                    _ => chosen.push((round, tested)),
                }
            }
        }
        // Every pair gets one case before any gets two. Past the limit, the choice is as good as random.
        pairs.sort_by_key(|(round, tested)| (*round, tested.entry.outcome.answer));
        pairs.truncate(MAX_PAIRS);
        chosen.extend(pairs);
        chosen.sort_by_key(|(round, _)| *round);
        let mut seen = HashSet::new();
        chosen.retain(|(_, tested)| seen.insert(Arc::as_ptr(tested)));
        chosen.into_iter().map(|(_, tested)| &**tested).collect()
    }
}
