//! An input on its way through the search: first proposed, then run.

use super::mutate::MutatorSet;
use crate::{
    Condition, Input, Observation, Provenance, Start,
    feature::Outcome,
    harvest::{FeatureId, Interface},
    lint::crashed,
};

/// A run that prints or writes more makes a case that nobody can read.
const MAX_BEHAVIOUR: usize = 128 << 10;

/// An input that is yet to be run.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub input: Input,
    pub provenance: Provenance,
    /// The mutators that made the input.
    pub mutators: MutatorSet,
}

impl Proposal {
    pub fn new(input: impl Into<Input>, provenance: Provenance) -> Self {
        Self {
            input: input.into(),
            provenance,
            mutators: 0,
        }
    }

    pub fn invented(input: impl Into<Input>) -> Self {
        Self::new(input, Provenance::default())
    }

    /// Such an input is never mutated, since the program may do nothing deliberate with what comes of that.
    pub fn is_under_condition(&self) -> bool {
        self.provenance.condition.is_some() || !Condition::set_by(&self.input).is_empty()
    }
}

/// A proposal, and what the program did with it.
#[derive(Debug)]
pub struct Attempt {
    pub proposal: Proposal,
    pub run: Observation,
    pub outcome: Outcome,
    /// The features that the input asks for.
    pub features: Vec<FeatureId>,
    /// Whether the suite has the input already.
    pub is_known: bool,
    /// How many times longer the run took than most. It is 1 where time plays no part.
    pub slowness: u64,
    /// Whether the program was seen to do something else when its folders were listed in another order.
    pub depends_on_order: bool,
    /// Whether the input was found to have a terminal that would make no case.
    pub has_unfit_terminal: bool,
}

impl Attempt {
    pub fn new(interface: &Interface, proposal: Proposal, run: Observation) -> Self {
        let outcome = Outcome::of_run(interface, &proposal.input, &run);
        let features = Vec::from_iter(interface.features_used(&proposal.input));
        Self {
            proposal,
            run,
            outcome,
            features,
            is_known: false,
            slowness: 1,
            depends_on_order: false,
            has_unfit_terminal: false,
        }
    }

    pub fn input(&self) -> &Input {
        &self.proposal.input
    }

    /// Whether the input has several steps that share no files, and so is only several cases run together.
    pub fn has_unrelated_steps(&self) -> bool {
        self.input().steps.len() > 1 && self.run.behaviour.files.is_empty()
    }
}

/// Whether a case could be made of the run.
pub fn is_usable(run: &Observation) -> bool {
    run.limit.is_none() && run.behaviour.size() <= MAX_BEHAVIOUR && !crashed(&run.behaviour)
}

/// Whether the input is one of the project's own tests, unchanged.
pub fn is_project_test(provenance: &Provenance) -> bool {
    provenance.start == Start::ProjectTest && provenance.verbatim
}
