//! Tests the features of one input, by taking each out in turn.

use crate::{
    Behaviour, Input, Node, Observation, Reply, Response,
    harvest::{FeatureId, Interface},
    hashing::hash,
};

/// As much of a run as comparing it with another needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The hash of the run's behaviour.
    pub answer: u64,
    pub response: Response,
    /// Whether the run was idle, as [`is_idle`] tells.
    pub is_idle: bool,
}

impl Outcome {
    pub fn of(interface: &Interface, input: &Input, behaviour: &Behaviour) -> Self {
        let response = Response::of(interface, input, behaviour);
        Self {
            answer: hash(behaviour),
            response,
            is_idle: is_idle(input, behaviour),
        }
    }

    /// A run that a limit stopped did no work, whatever it had printed by then.
    pub fn of_run(interface: &Interface, input: &Input, run: &Observation) -> Self {
        match run.limit {
            Some(limit) => Self {
                answer: hash(limit),
                response: Response::Complaint,
                is_idle: false,
            },
            None => Self::of(interface, input, &run.behaviour),
        }
    }
}

/// Whether all that the program printed and wrote is blank, or a copy of something that it was given.
///
/// Standard error is left out, since a trace there says nothing of whether there was work to do.
pub fn is_idle(input: &Input, behaviour: &Behaviour) -> bool {
    let is_interactive = |reply: &Reply| !reply.screens.is_empty() || !reply.received.is_empty();
    if behaviour.replies.iter().any(is_interactive) {
        return false;
    }
    let stdins = input.steps.iter().map(|step| &step.stdin);
    let given: Vec<_> = input.file_contents().chain(stdins).collect();
    let written = behaviour.files.values().filter_map(Node::content);
    let printed = behaviour.replies.iter().map(|reply| &reply.stdout);
    let mut products = written.chain(printed);
    products.all(|product| product.trim_ascii().is_empty() || given.contains(&product))
}

/// What each feature of an input does in it.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// The features whose removal changes what the program does.
    pub shown: Vec<FeatureId>,
    /// Those of `shown` without which the program refuses, or has nothing to do.
    pub needed: Vec<FeatureId>,
    /// The features that make no difference.
    pub idle: Vec<FeatureId>,
}

impl Effects {
    /// Takes each feature out of `input` in turn. `own` is the outcome of `input`, and `outcome_of` gives
    /// that of any other.
    pub fn of<E>(
        interface: &Interface,
        input: &Input,
        own: Outcome,
        mut outcome_of: impl FnMut(&Input) -> Result<Outcome, E>,
    ) -> Result<Self, E> {
        let mut effects = Self::default();
        if !own.response.is_work() {
            return Ok(effects);
        }
        let mut last: Option<(Input, Outcome)> = None;
        for id in interface.features_used(input) {
            let without = interface.without_feature(input, id);
            // A choice follows its option, and mostly leaves the same input.
            let outcome = match last {
                Some((earlier, outcome)) if earlier == without => outcome,
                _ => outcome_of(&without)?,
            };
            last = Some((without, outcome));
            if outcome.answer == own.answer {
                effects.idle.push(id);
                continue;
            }
            effects.shown.push(id);
            if !outcome.response.is_work() || (outcome.is_idle && !own.is_idle) {
                effects.needed.push(id);
            }
        }
        Ok(effects)
    }

    /// The features that the input could do without, and still have the program work.
    pub fn optional(&self) -> impl Iterator<Item = FeatureId> {
        let unneeded = self.shown.iter().filter(|id| !self.needed.contains(id));
        unneeded.chain(&self.idle).copied()
    }
}
