//! What a working input can be kept for.

use std::collections::BTreeSet;

use crate::{
    Bytes,
    feature::Effects,
    harvest::{FeatureId, Interface},
    hashing::hash,
    piped,
    search::attempt::Attempt,
};

/// With fewer keys than this, each pair of them is a topic too.
const FEW_KEYS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// Work with no feature that it could do without.
    Plain,
    /// Input that the program accepts and does nothing to. It is mostly kept to build on.
    Idle,
    Feature(FeatureId),
    /// Work in which a feature makes no difference. A rewrite must still accept that feature.
    Accepted(FeatureId),
    /// Two features that are both shown.
    Pair(FeatureId, FeatureId),
    /// A terminal that nothing is typed at.
    Printout,
    /// Lines that are typed at prompts. They share one topic, since any text is another answer.
    Answers,
    /// The hash of the last key typed at a full screen.
    Key(u64),
    /// The hash of the last two keys, or of the kinds of the messages on the network.
    Sequence(u64),
}

/// Each pair of `features`. A choice stands for its option.
pub fn pairs(interface: &Interface, features: &[FeatureId]) -> Vec<Topic> {
    let narrowest = interface.features.narrowest(features);
    let mut pairs = Vec::new();
    for (at, first) in narrowest.iter().enumerate() {
        for second in &narrowest[at + 1..] {
            pairs.push(Topic::Pair(*first, *second));
        }
    }
    pairs
}

/// The topics of an attempt's terminal and network.
pub fn of_scene(interface: &Interface, attempt: &Attempt) -> Vec<Topic> {
    let input = attempt.input();
    let Some(scene) = input.steps.last().map(|step| &step.scene) else {
        return Vec::new();
    };
    if !scene.keys().is_empty() && !piped::is_full_screen(input, &attempt.run) {
        return vec![Topic::Answers];
    }
    let mut topics = Vec::new();
    if scene.terminal.is_some() {
        topics.push(match scene.keys().last() {
            Some(key) => Topic::Key(hash(key)),
            None => Topic::Printout,
        });
    }
    if interface.keys.len() < FEW_KEYS
        && let Some(pair) = scene.keys().last_chunk::<2>()
    {
        topics.push(Topic::Sequence(hash(pair)));
    }
    if scene.is_networked() {
        let kinds: Vec<_> = scene.messages().map(method_or_status).take(3).collect();
        topics.push(Topic::Sequence(hash(kinds)));
    }
    topics
}

fn method_or_status(message: &Bytes) -> Option<&[u8]> {
    let mut words = message.split(|byte| *byte == b' ');
    let first = words.find(|word| !word.starts_with(b"HTTP/"))?;
    (first.len() < 8).then_some(first)
}

impl Topic {
    /// Whether the topic's inputs are drawn as parents, and not only kept to become cases.
    pub fn is_built_upon(self) -> bool {
        !matches!(self, Self::Pair(..) | Self::Accepted(_))
    }

    /// How many features an input has that it could do without, and that this topic is not about.
    pub fn clutter(self, interface: &Interface, effects: &Effects) -> usize {
        let mut others: BTreeSet<_> = effects
            .optional()
            .map(|id| interface.features.option_of(id))
            .collect();
        let own = match self {
            Self::Feature(id) | Self::Accepted(id) => vec![id],
            Self::Pair(first, second) => vec![first, second],
            _ => Vec::new(),
        };
        for id in own {
            others.remove(&interface.features.option_of(id));
        }
        others.len()
    }
}
