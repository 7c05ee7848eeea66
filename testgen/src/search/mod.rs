//! Searches for inputs that make a program do something new.
//!
//! Mutators propose inputs, the executor observes them, and feedbacks decide which to keep. Inputs
//! are proposed in batches of a fixed size and weighed in order, so the number of jobs does not
//! change what is found.

mod contrast;
mod corpus;
mod feedback;
mod hints;
mod hunt;
mod mutate;
mod seeds;
mod select;
mod terminal;
mod values;

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use crate::{Executor, Input, Observation, harvest::Interface, in_parallel, naming, shrink};
pub use contrast::{Contrast, Divergence, Kind, Plan, Rivals, Scope, Tried};
use corpus::Corpus;
use hints::Hints;
pub use hunt::{Catch, Gate, Mutable};
use mutate::{Odds, Used};
use seeds::Seeds;
use values::Source;

const BATCH: usize = 128;
/// After each batch, this many inputs are run again to see what the program compares them with.
const HINTED: usize = 6;
/// The least and the most runs spent on making one input smaller. Together they get a share of the search's.
const SHRINK_RUNS: (usize, usize) = (4, 80);
const SHRINK_SHARE: u64 = 4;

/// When the search stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// After this long.
    Time(Duration),
    /// After this many runs.
    Execs(u64),
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Runs made, apart from those of known inputs and of shrinking.
    pub execs: u64,
    /// New inputs kept.
    pub kept: usize,
    /// Distinct edges taken.
    pub edges: usize,
}

/// An input worth making a case of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// A name made from its arguments.
    pub name: String,
    /// The input.
    pub input: Input,
}

/// A search in one program, which guides it by its edges when it is instrumented.
#[derive(Debug)]
pub struct Search<'a, E> {
    program: &'a E,
    source: Source<'a>,
    corpus: Corpus,
    /// Those yet to be tried.
    seeds: Seeds,
    odds: Odds,
    execs: u64,
    stop: Option<&'a AtomicBool>,
    /// The ids of the known inputs.
    known: HashSet<String>,
}

impl<'a, E: Executor> Search<'a, E> {
    /// Starts from `known` inputs, which are built upon and not found again.
    pub fn new(program: &'a E, interface: &'a Interface, known: &[Input], seed: u64) -> Result<Self, E::Error> {
        let mut corpus = Corpus::default();
        for batch in known.chunks(BATCH) {
            let runs = in_parallel(program.jobs(), batch, |input| program.run(input))?;
            batch.iter().zip(&runs).for_each(|(input, run)| corpus.know(interface, input, run));
        }
        let mut source = Source::new(interface, seed);
        let mut seeds = seeds::all(&mut source);
        seeds.put_first(seeds::of_networked(&mut source, known));
        let mut search = Self {
            program,
            seeds,
            odds: Odds::new(),
            source,
            corpus,
            execs: 0,
            stop: None,
            known: known.iter().map(Input::id).collect(),
        };
        let has_keys = |input: &&Input| input.steps.last().is_some_and(|step| !step.scene.keys().is_empty());
        known.iter().find(has_keys).into_iter().for_each(|input| search.notice_full_screen(input));
        Ok(search)
    }

    /// Once `flag` is set, exploring ends and nothing more is shrunk.
    pub fn until(self, flag: &'a AtomicBool) -> Self {
        Self { stop: Some(flag), ..self }
    }

    /// Tries the seeds, then mutations of what was kept, until the budget is spent.
    pub fn explore(&mut self, budget: Budget, mut report: impl FnMut(Progress)) -> Result<Progress, E::Error> {
        let (started, before) = (Instant::now(), self.execs);
        let stop = self.stop;
        let in_time = || !is_set(stop) && !matches!(budget, Budget::Time(time) if started.elapsed() >= time);
        loop {
            let size = match budget {
                Budget::Execs(execs) => (execs - (self.execs - before)).min(BATCH as u64) as usize,
                Budget::Time(_) => BATCH,
            };
            if size == 0 || !in_time() {
                return Ok(self.progress());
            }
            let batch = self.propose(size);
            let run = |(input, _): &(Input, _)| in_time().then(|| self.program.run(input)).transpose();
            let runs = in_parallel(self.program.jobs(), &batch, run)?;
            for ((input, used), run) in batch.into_iter().zip(runs).filter_map(|(input, run)| Some((input, run?))) {
                self.weigh(input, used, &run);
            }
            if in_time() {
                self.gather_hints()?;
                self.try_terminals()?;
            }
            report(self.progress());
        }
    }

    fn propose(&mut self, size: usize) -> Vec<(Input, Used)> {
        let mut batch: Vec<_> = self.seeds.take(size).into_iter().map(|seed| (seed, 0)).collect();
        batch.resize_with(size, || mutate::propose(&mut self.source, &mut self.corpus, &self.odds));
        batch
    }

    fn weigh(&mut self, input: Input, used: Used, run: &Observation) {
        self.execs += 1;
        let edges = self.corpus.edges();
        self.corpus.offer(self.source.interface, input, run);
        self.odds.note(used, self.corpus.edges() > edges);
    }

    fn gather_hints(&mut self) -> Result<(), E::Error> {
        let keys = self.corpus.lacking_hints(if self.seeds.are_interleaved() { HINTED } else { 0 });
        let hint = |key: &usize| {
            let input = &self.corpus.get(*key).input;
            self.program.comparisons(input).map(|compared| Hints::of(input, compared))
        };
        for (hints, key) in in_parallel(self.program.jobs(), &keys, hint)?.into_iter().zip(keys) {
            self.corpus.set_hints(key, hints);
        }
        Ok(())
    }

    /// Weighs inputs from elsewhere as it does its own, and returns those that it keeps.
    pub fn offer(&mut self, mut inputs: Vec<Input>) -> Result<Vec<Input>, E::Error> {
        let interface = self.source.interface;
        inputs.retain(|input| values::is_contained(interface, input));
        let mut runs = in_parallel(self.program.jobs(), &inputs, |input| self.program.run(input))?.into_iter();
        inputs.retain(|input| runs.next().is_some_and(|run| self.corpus.offer(interface, input.clone(), &run)));
        Ok(inputs)
    }

    /// Inputs that together take every edge seen so far.
    pub fn covering(&self) -> Vec<&Input> {
        let needed = self.corpus.with_features().into_iter().filter(|(_, features)| !features.is_empty());
        needed.map(|(entry, _)| &entry.input).collect()
    }

    /// The new inputs, each made as small as it can be without losing the edges that it alone takes.
    pub fn finish(&self) -> Result<Vec<Finding>, E::Error> {
        let (interface, keepers) = (self.source.interface, select::select(&self.corpus));
        let untidy = keepers.iter().filter(|keeper| !keeper.is_for_its_answer()).count();
        let runs = ((self.execs / SHRINK_SHARE) as usize / untidy.max(1)).clamp(SHRINK_RUNS.0, SHRINK_RUNS.1);
        let inputs = in_parallel(self.program.jobs(), &keepers, |keeper| {
            let passes = if keeper.is_for_its_answer() { shrink::TIDY } else { shrink::ALL };
            let (mut input, mut answer) = (keeper.entry.input.clone(), None);
            if let Some(louder) =
                keeper.amplified().filter(|louder| !is_set(self.stop) && values::is_contained(interface, louder))
            {
                let run = self.program.run(&louder)?;
                if keeper.is_served_by(&run) && run.behaviour.size() > keeper.entry.shown {
                    (input, answer) = (louder, Some(run.behaviour));
                }
            }
            let smaller = shrink::shrink(input, passes, runs, |smaller| {
                if is_set(self.stop) || !values::is_contained(interface, smaller) {
                    return Ok(false);
                }
                let run = self.program.run(smaller)?;
                Ok(keeper.is_served_by(&run) && answer.as_ref().is_none_or(|answer| run.behaviour == *answer))
            });
            smaller.map(|input| (input, keeper.entry.failed()))
        })?;
        let all = inputs.into_iter().chain(self.corpus.crashes().iter().map(|input| (input.clone(), false)));
        let mut seen = self.known.clone();
        let fresh = all.filter(|(input, _)| seen.insert(input.id()));
        Ok(fresh.map(|(input, failed)| Finding { name: naming::name(interface, &input, failed), input }).collect())
    }

    fn progress(&self) -> Progress {
        Progress { execs: self.execs, kept: self.corpus.found(), edges: self.corpus.edges() }
    }
}

fn is_set(flag: Option<&AtomicBool>) -> bool {
    flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
}
