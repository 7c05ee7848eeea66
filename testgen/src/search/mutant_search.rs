//! Searches for inputs that tell a program from faulty variants of it.
//!
//! A mutant that outlives a suite seldom changes anything. So many are switched on in one run, and only when that run
//! differs is it asked which of them did it.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::{
    BATCH, Budget, Finding, InTime, Search,
    attempt::{Attempt, Proposal, is_usable},
    corpus::Entry,
    mutant_runs::MutantRuns,
    stop::Stop,
    values,
};
use crate::{Executor, Input, Observation, harvest::Interface, in_parallel, shrink};

/// Each mutant is first tried alone, on this many of the known inputs that reach it.
const FIRST_TRIES: usize = 6;
/// How many of the inputs that reach a mutant are built upon.
const PARENTS: usize = 24;
/// The limit on the number of mutants in one run is never lowered below this.
const LEAST_WIDTH: usize = 8;
/// Inputs are tried in small parts, since a mutant that one input kills is looked for again by the others of its part.
const PART: usize = BATCH / 8;
const SHRINK_RUNS: usize = 40;
/// With a deadline, the search for killers leaves the rest of the time for shrinking them.
const SHARE_BEFORE_SHRINKING: f64 = 0.85;

/// A program with faults that can be switched on. Run as an [`Executor`] it has none, and its edges are the numbers
/// of the faults that it came to.
pub trait Mutable: Executor {
    /// Runs an input with these faults on, for no longer than `time` if that is given.
    fn run_with(
        &self,
        input: &Input,
        mutants: &[u32],
        time: Option<Duration>,
    ) -> Result<Observation, Self::Error>;
}

/// Says which inputs could be cases. A mutant that only another input kills would still outlive the suite.
pub trait CaseFilter<E>: Sync {
    /// A quick check, which is made before the input is run.
    fn admits(&self, input: &Input) -> bool;

    /// A slower check, which is made only of an input that kills a mutant or shows a difference.
    fn upholds(&self, input: &Input) -> Result<bool, E>;
}

/// The result of a search for inputs that kill mutants.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kills {
    /// The number of mutants that the known inputs killed.
    pub killed_before: usize,
    /// The mutants that nothing killed.
    pub survivors: Vec<u32>,
    /// Inputs that kill the rest.
    pub findings: Vec<Finding>,
    /// Runs made.
    pub execs: u64,
}

/// What came of trying one input on the live mutants.
#[derive(Default)]
struct MutantTrial {
    /// How many mutants were switched on together.
    width: usize,
    killed: Vec<u32>,
    /// Whether the mutants differed together, and none alone.
    is_inconclusive: bool,
    /// The run with no mutant on.
    baseline: Observation,
    execs: u64,
}

/// An input, with the mutants that it was the first to kill.
struct Killer {
    proposal: Proposal,
    killed: Vec<u32>,
}

#[derive(Default)]
struct LiveMutant {
    /// How many inputs have reached the mutant.
    reached_by: usize,
    /// A random sample of those inputs, to build on.
    parents: Vec<Entry>,
}

struct MutantSearch<'a, M: Mutable> {
    program: &'a M,
    interface: &'a Interface,
    filter: &'a dyn CaseFilter<M::Error>,
    stop: Stop<'a>,
    live: BTreeMap<u32, LiveMutant>,
    /// The most mutants that are switched on in one run.
    width: usize,
    execs: u64,
}

impl<E: Executor> Search<'_, E> {
    /// Finds out which of `count` mutants the `known` inputs leave alive, and then spends `budget` on killing those
    /// with inputs that pass `filter`. `report` is told how many runs were made, and how many mutants live.
    pub fn kill_mutants<M: Mutable<Error = E::Error>>(
        &mut self,
        program: &M,
        count: u32,
        known: &[Finding],
        filter: &dyn CaseFilter<E::Error>,
        budget: Budget,
        mut report: impl FnMut(u64, usize),
    ) -> Result<Kills, E::Error> {
        let mut mutants = MutantSearch {
            program,
            interface: self.source.interface,
            filter,
            stop: self.stop,
            live: (0..count)
                .map(|mutant| (mutant, LiveMutant::default()))
                .collect(),
            width: count as usize,
            execs: 0,
        };
        mutants.try_known(&mut self.source.rng, known, &mut report)?;
        let killed_before = count as usize - mutants.live.len();
        let killers = self.find_killers(&mut mutants, budget, &mut report)?;
        let seeds = &self.seeds;
        let findings = in_parallel(program.jobs(), &killers, |killer| {
            let proposal = &killer.proposal;
            let input = mutants.shrink(killer)?;
            Ok(seeds.finding(input, &proposal.input, &proposal.provenance))
        })?;
        Ok(Kills {
            killed_before,
            survivors: mutants.live.into_keys().collect(),
            findings,
            execs: mutants.execs,
        })
    }

    /// Tries new inputs on the live mutants, until none is left or the budget is spent.
    fn find_killers<M: Mutable<Error = E::Error>>(
        &mut self,
        mutants: &mut MutantSearch<M>,
        budget: Budget,
        report: &mut impl FnMut(u64, usize),
    ) -> Result<Vec<Killer>, E::Error> {
        let started = Instant::now();
        let execs_before = mutants.execs;
        let stop = self.stop.after_share(SHARE_BEFORE_SHRINKING);
        let in_time = || !stop.is_due() && !budget.is_out_of_time(started);
        let has_runs_left = |execs: u64| match budget {
            Budget::Execs(most) => execs - execs_before < most,
            Budget::Time(_) => true,
        };
        // What the search kept and the suite had no room for comes first.
        let kept = self.corpus.with_hits();
        let mut spare: Vec<_> = kept.iter().map(|(entry, _)| entry.to_proposal()).collect();
        let mut killers = Vec::new();
        while !mutants.live.is_empty() && in_time() && has_runs_left(mutants.execs) {
            let mut batch = spare.split_off(spare.len().saturating_sub(BATCH));
            let parents_by_mutant = mutants.parents();
            batch.resize_with(BATCH, || {
                let parents = self.source.rng.choice(&parents_by_mutant);
                let parent = parents.and_then(|parents| self.source.rng.choice(*parents));
                self.propose_mutation(parent)
            });
            batch.retain(|proposal| mutants.filter.admits(&proposal.input));
            // A refused input counts as a run, so that the budget ends even if every input is refused.
            mutants.execs += (BATCH - batch.len()) as u64;
            killers.extend(mutants.try_batch(&mut self.source.rng, &batch, &in_time)?);
            report(mutants.execs, mutants.live.len());
        }
        Ok(killers)
    }
}

impl<M: Mutable> MutantSearch<'_, M> {
    /// Removes the mutants that the known inputs kill.
    fn try_known(
        &mut self,
        rng: &mut Rng,
        known: &[Finding],
        report: &mut impl FnMut(u64, usize),
    ) -> Result<(), M::Error> {
        let program = self.program;
        let known: Vec<_> = known.iter().map(Finding::to_proposal).collect();
        let stop = self.stop;
        let runs = in_parallel(program.jobs(), &known, |known| {
            let run = (!stop.is_due()).then(|| program.run(&known.input));
            run.transpose()
        })?;
        for (known, run) in known.iter().zip(runs) {
            if let Some(run) = run {
                self.note_reached(rng, known, run);
            }
        }
        self.try_each_alone()?;
        for batch in known.chunks(BATCH) {
            self.try_batch(rng, batch, &|| !stop.is_due())?;
            report(self.execs, self.live.len());
        }
        Ok(())
    }

    /// The inputs to build on, for each live mutant that has been reached.
    fn parents(&self) -> Vec<&[Entry]> {
        let all = self.live.values().map(|mutant| &mutant.parents[..]);
        all.filter(|parents| !parents.is_empty()).collect()
    }

    /// Offers an input as a parent to each live mutant that its run reached.
    fn note_reached(&mut self, rng: &mut Rng, proposal: &Proposal, run: Observation) {
        if !is_usable(&run) || proposal.is_under_condition() {
            return;
        }
        let attempt = Attempt::new(self.interface, proposal.clone(), run);
        for (number, _) in &attempt.run.edges {
            let Some(mutant) = self.live.get_mut(number) else {
                continue;
            };
            mutant.reached_by += 1;
            // Newer inputs have a better chance than an even draw would give them, so that the search moves on.
            let place = rng.usize(..mutant.reached_by.min(8 * PARENTS));
            if mutant.parents.len() < PARENTS {
                mutant.parents.push(Entry::of(&attempt));
            } else if place < PARENTS {
                mutant.parents[place] = Entry::of(&attempt);
            }
        }
    }

    /// Most mutants die at once, and one that hangs would be waited for again in each run that has it on.
    fn try_each_alone(&mut self) -> Result<(), M::Error> {
        let all: Vec<_> = self.live.iter().collect();
        let killed = in_parallel(self.program.jobs(), &all, |&(&number, mutant)| {
            for parent in mutant.parents.iter().take(FIRST_TRIES) {
                if self.stop.is_due() {
                    break;
                }
                let run = self.program.run_with(&parent.input, &[number], None)?;
                if !parent.is_answered_by(&run) {
                    return Ok(Some(number));
                }
            }
            Ok(None)
        })?;
        for number in killed.into_iter().flatten() {
            self.live.remove(&number);
        }
        Ok(())
    }

    /// Tries each input on the live mutants, and returns those that were the first to kill some.
    fn try_batch(
        &mut self,
        rng: &mut Rng,
        batch: &[Proposal],
        in_time: InTime,
    ) -> Result<Vec<Killer>, M::Error> {
        let mut killers = Vec::new();
        for part in batch.chunks(PART) {
            // Each trial has a seed of its own, so that the number of jobs changes nothing.
            let seeded: Vec<_> = part.iter().map(|one| (&one.input, rng.u64(..))).collect();
            let trials = in_parallel(self.program.jobs(), &seeded, |&(input, seed)| {
                if !in_time() {
                    return Ok(None);
                }
                self.try_input(input, seed).map(Some)
            })?;
            self.adapt_width(&trials);
            for (proposal, trial) in part.iter().zip(trials) {
                let Some(trial) = trial else { continue };
                self.execs += trial.execs;
                let mut killed = trial.killed;
                killed.retain(|mutant| self.live.remove(mutant).is_some());
                self.note_reached(rng, proposal, trial.baseline);
                if !killed.is_empty() {
                    let proposal = proposal.clone();
                    killers.push(Killer { proposal, killed });
                }
            }
        }
        Ok(killers)
    }

    /// Switches more mutants on at once while they do not interfere with each other, and fewer when they do.
    fn adapt_width(&mut self, trials: &[Option<MutantTrial>]) {
        let trials = || trials.iter().flatten();
        let inconclusive = trials().filter(|trial| trial.is_inconclusive).count();
        let widest = trials().map(|trial| trial.width).max().unwrap_or(0);
        self.width = match inconclusive {
            0 => self.width.saturating_add(1 + self.width / 8),
            1 => self.width,
            _ => (widest * 2 / 3).max(LEAST_WIDTH),
        };
    }

    fn try_input(&self, input: &Input, seed: u64) -> Result<MutantTrial, M::Error> {
        let baseline = self.program.run(input)?;
        let mutants = self.choose_mutants(&baseline, seed);
        let mut runs = MutantRuns::new(self.program, input, &baseline, self.stop);
        let mut trial = MutantTrial::default();
        if !mutants.is_empty() && runs.differs(&mutants)? && !runs.differs(&[])? {
            trial.killed = runs.killed_among(&mutants)?;
            trial.is_inconclusive = trial.killed.is_empty();
        }
        trial.execs = 1 + runs.count;
        if !trial.killed.is_empty() && !self.filter.upholds(input)? {
            // The input can be no case, so it neither kills nor is built upon.
            trial.killed.clear();
            return Ok(trial);
        }
        trial.width = mutants.len();
        trial.baseline = baseline;
        Ok(trial)
    }

    /// The live mutants that `baseline` reached, as many as may be on at once.
    fn choose_mutants(&self, baseline: &Observation, seed: u64) -> Vec<u32> {
        if !is_usable(baseline) {
            return Vec::new();
        }
        let mut reached: Vec<_> = baseline.edges.iter().map(|(mutant, _)| *mutant).collect();
        reached.retain(|mutant| self.live.contains_key(mutant));
        // Mutants that few inputs reach tend to come first, so that they do not miss their turn.
        let mut rng = Rng::with_seed(seed);
        reached.sort_by_cached_key(|mutant| rng.usize(..=self.live[mutant].reached_by));
        reached.truncate(self.width);
        reached
    }

    /// A smaller input that kills the same mutants, and could be a case.
    fn shrink(&self, killer: &Killer) -> Result<Input, M::Error> {
        let input = killer.proposal.input.clone();
        shrink::shrink(input, shrink::ALL, SHRINK_RUNS, |smaller| {
            self.kills_all(smaller, &killer.killed)
        })
    }

    fn kills_all(&self, input: &Input, mutants: &[u32]) -> Result<bool, M::Error> {
        if self.stop.is_due()
            || !values::is_contained(self.interface, input)
            || !self.filter.admits(input)
        {
            return Ok(false);
        }
        let baseline = self.program.run(input)?;
        if !is_usable(&baseline) {
            return Ok(false);
        }
        let mut runs = MutantRuns::new(self.program, input, &baseline, self.stop);
        for mutant in mutants {
            if !runs.differs(&[*mutant])? {
                return Ok(false);
            }
        }
        self.filter.upholds(input)
    }
}
