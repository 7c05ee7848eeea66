//! Searches for inputs that show what a program is for, or make it do something new.
//!
//! Mutators propose inputs, the executor observes them, and feedbacks decide which to keep. Inputs
//! are proposed in batches of a fixed size and weighed in order, so the number of jobs does not
//! change what is found.

mod attempt;
mod conditions;
mod corpus;
mod diff;
mod feedback;
mod frames;
mod hints;
mod listing;
mod mutant_runs;
mod mutant_search;
mod mutate;
mod numbers;
mod own_words;
mod parts;
mod patience;
mod piping;
mod placeholder;
mod prompts;
mod rate;
mod rules;
mod seeds;
mod select;
mod shortcuts;
mod showcase;
mod soundness;
mod steadiness;
mod stock;
mod stop;
mod syntax;
pub mod terminal;
mod trees;
mod turns;
mod values;
mod weigh;

use std::{
    collections::HashSet,
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use attempt::{Attempt, Proposal};
use conditions::Bases;
use corpus::{Corpus, Entry};
pub use diff::{DiffResult, Divergence, Kind, Plan, ProgramPair, Scope, Tried};
use hints::Hints;
pub use mutant_search::{CaseFilter, Kills, Mutable};
use mutate::MutatorWeights;
use patience::Patience;
use prompts::Answered;
use seeds::Seeds;
use serde::{Deserialize, Serialize};
use showcase::Showcase;
use soundness::Soundness;
use steadiness::Steadiness;
use stop::Stop;
pub use turns::{Queue, take_turns};
use values::Source;
use weigh::OutcomeCache;

use crate::{
    Case, Checks, Executor, Input, Origin, Provenance, Start, deliberate::Novelty,
    harvest::Interface, in_parallel,
};

/// How many inputs are proposed and run before any of them is weighed.
const BATCH: usize = 128;
/// Runs on a terminal differ much in their time, and each batch waits for its slowest. So such batches are larger.
const TYPING_BATCH: usize = 3 * BATCH;
/// What is left of a batch is cut so that each job would have this many rounds of it.
const ROUNDS_PER_JOB: usize = 4;
/// After each batch, this many inputs are run again to see what the program compares them with.
const HINTED_PER_BATCH: usize = 6;
/// The percentage of proposals that are aimed at a feature.
const PERCENT_AT_FEATURES: u32 = 28;
/// The percentage of proposals that change the values in an input that works.
const PERCENT_AT_VALUES: u32 = 12;
/// For an interpreter, the percentage of proposals that are new programs.
const PERCENT_NEW_PROGRAMS: u32 = 20;

/// Says whether there is still time to start another run.
type InTime<'a> = &'a (dyn Fn() -> bool + Sync);

/// When the search stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Budget {
    /// After this long.
    Time(Duration),
    /// After this many runs.
    Execs(u64),
}

impl Budget {
    fn time(self) -> Option<Duration> {
        match self {
            Self::Time(time) => Some(time),
            Self::Execs(_) => None,
        }
    }

    /// A budget of runs is never out of time.
    fn is_out_of_time(self, started: Instant) -> bool {
        self.time().is_some_and(|time| started.elapsed() >= time)
    }
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Runs made, apart from those of known inputs, of testing features and of shrinking.
    pub execs: u64,
    /// New inputs kept.
    pub kept: usize,
    /// Distinct edges taken.
    pub edges: usize,
    /// Whether the program does so much on a screen that many inputs have keys.
    pub is_much_typed_at: bool,
}

/// An input worth making a case of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The input.
    pub input: Input,
    /// What it was built on.
    pub provenance: Provenance,
}

impl Finding {
    /// An input that is known already, with what it was built on.
    pub fn new(input: Input, provenance: Provenance) -> Self {
        Self { input, provenance }
    }

    /// The input of a case that a suite has.
    pub fn of_case(case: &Case) -> Self {
        let start = if case.origin == Origin::Authored {
            Start::Authored
        } else {
            Start::Invented
        };
        let provenance = case
            .provenance
            .clone()
            .unwrap_or(Provenance::new(start, None));
        Self::new(case.input.clone(), provenance)
    }

    fn to_proposal(&self) -> Proposal {
        Proposal::new(self.input.clone(), self.provenance.clone())
    }
}

/// A search in one program. If the program is instrumented, its edges guide the search.
#[derive(Debug)]
pub struct Search<'a, E> {
    program: &'a E,
    source: Source<'a>,
    corpus: Corpus,
    showcase: Showcase<'a>,
    outcomes: OutcomeCache,
    soundness: Soundness,
    steadiness: Steadiness,
    patience: Patience,
    answered: Answered,
    /// The inputs to put under conditions.
    bases: Bases,
    novelty: Novelty,
    /// The inputs in which the program was first seen to do something to a file's mode, time or links.
    with_deeds: Vec<Finding>,
    /// The seeds that are yet to be tried.
    seeds: Seeds,
    weights: MutatorWeights,
    execs: u64,
    stop: Stop<'a>,
    tries_terminals: bool,
    tries_conditions: bool,
    minds_order: bool,
    /// How many inputs have been tried with each option, for one that fixes the order of a folder.
    rescues: u32,
    known_ids: HashSet<String>,
}

impl<'a, E: Executor> Search<'a, E> {
    /// Starts from `known` inputs, which are built upon and not found again.
    pub fn new(
        program: &'a E,
        interface: &'a Interface,
        known: &[Finding],
        seed: u64,
    ) -> Result<Self, E::Error> {
        let known_ids = known.iter().map(|known| known.input.id()).collect();
        let mut known: Vec<_> = known.iter().map(Finding::to_proposal).collect();
        known.retain(|known| !known.is_under_condition());
        for known in &mut known {
            // A check would outlive what called for it, in the inputs that are built on this one.
            known.input.checks = Checks::default();
        }
        let inputs: Vec<_> = known.iter().map(|known| known.input.clone()).collect();
        let mut source = Source::new(interface, seed);
        let mut seeds = Seeds::new(&mut source);
        let networked = seeds::of_networked(&mut source, &inputs);
        seeds.put_first(networked.into_iter().map(Proposal::invented));
        let mut search = Self {
            program,
            seeds,
            weights: MutatorWeights::new(),
            source,
            corpus: Corpus::default(),
            showcase: Showcase::new(interface),
            outcomes: OutcomeCache::default(),
            soundness: Soundness::default(),
            steadiness: Steadiness::default(),
            patience: Patience::default(),
            answered: Answered::default(),
            bases: Bases::default(),
            novelty: Novelty::default(),
            with_deeds: Vec::new(),
            execs: 0,
            stop: Stop::default(),
            tries_terminals: true,
            tries_conditions: true,
            minds_order: false,
            rescues: 0,
            known_ids,
        };
        for batch in known.chunks(BATCH) {
            let mut attempts = search.attempt(batch.into(), &|| true)?;
            for attempt in &mut attempts {
                attempt.is_known = true;
            }
            search.weigh(&mut attempts, &|| true)?;
        }
        search.try_known_keys(&inputs)?;
        Ok(search)
    }

    /// Once `flag` is set, exploring ends and nothing more is shrunk.
    pub fn until(mut self, flag: &'a AtomicBool) -> Self {
        self.stop.flag = Some(flag);
        self
    }

    /// Whatever the search is asked to do next ends at `deadline`, with what it has by then.
    pub fn stop_at(&mut self, deadline: Option<Instant>) {
        self.stop.deadline = deadline;
    }

    /// With `false`, no input is put on a terminal that was not on one.
    pub fn try_terminals_too(&mut self, tries_terminals: bool) {
        self.tries_terminals = tries_terminals;
    }

    /// With `false`, no input is put under a condition.
    pub fn try_conditions_too(&mut self, tries_conditions: bool) {
        self.tries_conditions = tries_conditions;
    }

    /// With `true`, inputs are preferred whose outcome does not depend on the order in which a folder is listed.
    pub fn mind_order(&mut self, minds_order: bool) {
        self.minds_order = minds_order;
    }

    /// Tries the seeds, then mutations of what was kept, until the budget is spent.
    pub fn explore(
        &mut self,
        budget: Budget,
        mut report: impl FnMut(Progress),
    ) -> Result<Progress, E::Error> {
        let started = Instant::now();
        let execs_before = self.execs;
        let stop = self.stop;
        let in_time = || !stop.is_due() && !budget.is_out_of_time(started);
        loop {
            let spent = self.execs - execs_before;
            let size = match budget {
                Budget::Execs(most) => (most - spent).min(BATCH as u64) as usize,
                Budget::Time(_) if self.source.terminal.is_much_typed_at() => TYPING_BATCH,
                Budget::Time(_) => BATCH,
            };
            if size == 0 || !in_time() {
                return Ok(self.progress());
            }
            let batch = self.propose(size);
            let mut attempts = self.attempt(batch, &in_time)?;
            self.execs += attempts.len() as u64;
            // With a budget of runs, what is found must not depend on how long they take.
            if budget.time().is_some() {
                for attempt in &mut attempts {
                    self.patience.note(&attempt.run);
                    attempt.slowness = self.patience.slowness(&attempt.run);
                }
            }
            self.weigh(&mut attempts, &in_time)?;
            if in_time() {
                self.gather_hints()?;
            }
            if in_time() && self.tries_terminals {
                self.try_terminals()?;
            }
            report(self.progress());
        }
    }

    /// A batch of `size` proposals: the seeds that are due, and then mutations.
    fn propose(&mut self, size: usize) -> Vec<Proposal> {
        let mut batch = self.seeds.take(size);
        batch.resize_with(size, || match self.propose_aimed() {
            Some(aimed) if !self.outcomes.has(&aimed.input) => aimed,
            _ => self.propose_mutation(None),
        });
        batch
    }

    /// Some of the time, gives a proposal that is aimed at a feature or at the values in an input, or is a new program.
    fn propose_aimed(&mut self) -> Option<Proposal> {
        let drawn = self.source.rng.u32(..100);
        if drawn < PERCENT_AT_FEATURES {
            mutate::at_a_feature(
                &mut self.source,
                &mut self.showcase,
                &self.corpus,
                &self.weights,
            )
        } else if drawn < PERCENT_AT_FEATURES + PERCENT_AT_VALUES {
            mutate::at_values(&mut self.source, &self.showcase)
        } else if drawn >= 100 - PERCENT_NEW_PROGRAMS {
            mutate::printing_program(&mut self.source)
        } else {
            None
        }
    }

    /// Mutates `parent`, or else an entry of the corpus.
    fn propose_mutation(&mut self, parent: Option<&Entry>) -> Proposal {
        mutate::propose(&mut self.source, &mut self.corpus, &self.weights, parent)
    }

    /// Runs the proposals, for as long as `in_time` holds.
    fn attempt(&self, batch: Vec<Proposal>, in_time: InTime) -> Result<Vec<Attempt>, E::Error> {
        let jobs = self.program.jobs();
        let mut rounds = Vec::new();
        let mut rest = &batch[..];
        while !rest.is_empty() {
            // The last rounds are short, so that all jobs end at about the same time.
            let (round, later) = rest.split_at(rest.len().div_ceil(ROUNDS_PER_JOB * jobs));
            rounds.push(round);
            rest = later;
        }
        let attempts = in_parallel(jobs, &rounds, |round| self.attempt_round(round, in_time))?;
        Ok(attempts.into_iter().flatten().collect())
    }

    fn attempt_round(&self, round: &[Proposal], in_time: InTime) -> Result<Vec<Attempt>, E::Error> {
        let inputs = Vec::from_iter(round.iter().map(|proposal| &proposal.input));
        let time = self.patience.time_limit();
        let mut attempts = Vec::new();
        while attempts.len() < round.len() && in_time() {
            for run in self.program.run_some(&inputs[attempts.len()..], time)? {
                let proposal = round[attempts.len()].clone();
                attempts.push(Attempt::new(self.source.interface, proposal, run));
            }
        }
        Ok(attempts)
    }

    /// Learns what the program compares a few kept inputs with. This waits until the first seeds have been tried.
    fn gather_hints(&mut self) -> Result<(), E::Error> {
        let count = if self.seeds.are_interleaved() {
            HINTED_PER_BATCH
        } else {
            0
        };
        let keys = self.corpus.lacking_hints(count);
        let all_hints = in_parallel(self.program.jobs(), &keys, |key| {
            let input = &self.corpus.get(*key).input;
            let compared = self.program.comparisons(input)?;
            Ok(Hints::of(input, compared))
        })?;
        for (key, hints) in keys.into_iter().zip(all_hints) {
            self.corpus.set_hints(key, hints);
        }
        Ok(())
    }

    /// Weighs a model's inputs like the search's own, and returns those that are kept.
    pub fn offer(&mut self, mut inputs: Vec<Input>) -> Result<Vec<Input>, E::Error> {
        for input in &mut inputs {
            self.source.interface.fixed_args.put_in(input);
        }
        inputs.retain(|input| values::is_contained(self.source.interface, input));
        let propose = |input| Proposal::new(input, Provenance::new(Start::Model, None));
        let mut attempts = self.attempt(inputs.into_iter().map(propose).collect(), &|| true)?;
        let are_kept = self.weigh(&mut attempts, &|| true)?;
        let mut kept = Vec::new();
        for (attempt, is_kept) in attempts.into_iter().zip(are_kept) {
            if is_kept {
                kept.push(attempt.proposal.input);
            }
        }
        Ok(kept)
    }

    /// Inputs that together take every edge seen so far.
    pub fn covering(&self) -> Vec<&Input> {
        let mut entries = self.corpus.with_hits();
        entries.retain(|(_, owned)| !owned.is_empty());
        entries.into_iter().map(|(entry, _)| &entry.input).collect()
    }

    fn progress(&self) -> Progress {
        Progress {
            execs: self.execs,
            kept: self.corpus.found(),
            edges: self.corpus.edges(),
            is_much_typed_at: self.source.terminal.is_much_typed_at(),
        }
    }
}
