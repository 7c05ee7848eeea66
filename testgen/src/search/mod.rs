//! Searches for inputs that make a program do something new.
//!
//! Mutators propose inputs, the executor observes them, and feedbacks decide which to keep. Inputs
//! are proposed in batches of a fixed size and weighed in order, so the number of jobs does not
//! change what is found.

mod corpus;
mod feedback;
mod mutate;
mod seeds;
mod values;

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use crate::{Executor, Input, harvest::Interface, in_parallel, naming, shrink};
use corpus::Corpus;
use values::Source;

const BATCH: usize = 128;
/// Runs spent on making one kept input smaller.
const SHRINK_RUNS: usize = 40;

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
    execs: u64,
}

impl<'a, E: Executor> Search<'a, E> {
    /// Starts from `known` inputs, which are built upon and not found again.
    pub fn new(program: &'a E, interface: &'a Interface, known: &[Input], seed: u64) -> Result<Self, E::Error> {
        let mut corpus = Corpus::default();
        for batch in known.chunks(BATCH) {
            let runs = in_parallel(program.jobs(), batch, |input| program.run(input))?;
            batch.iter().zip(&runs).for_each(|(input, run)| corpus.know(interface, input, run));
        }
        Ok(Self { program, source: Source::new(interface, seed), corpus, execs: 0 })
    }

    /// Tries the seeds, then mutations of what was kept, until the budget is spent.
    pub fn explore(&mut self, budget: Budget, mut report: impl FnMut(Progress)) -> Result<Progress, E::Error> {
        let (started, before) = (Instant::now(), self.execs);
        let mut seeds = seeds::all(&mut self.source).into_iter();
        let in_time = || !matches!(budget, Budget::Time(time) if started.elapsed() >= time);
        loop {
            let size = match budget {
                Budget::Execs(execs) => (execs - (self.execs - before)).min(BATCH as u64) as usize,
                Budget::Time(_) => BATCH,
            };
            if size == 0 || !in_time() {
                return Ok(self.progress());
            }
            let mut batch: Vec<_> = seeds.by_ref().take(size).collect();
            batch.resize_with(size, || mutate::propose(&mut self.source, &mut self.corpus));
            let run = |input: &Input| in_time().then(|| self.program.run(input)).transpose();
            let runs = in_parallel(self.program.jobs(), &batch, run)?;
            for (input, run) in batch.into_iter().zip(runs).filter_map(|(input, run)| Some((input, run?))) {
                self.execs += 1;
                self.corpus.offer(self.source.interface, input, &run);
            }
            report(self.progress());
        }
    }

    /// The new inputs, each made as small as it can be without losing the edges that it alone takes.
    pub fn finish(self) -> Result<Vec<Finding>, E::Error> {
        let interface = self.source.interface;
        let (mut seen, keepers): (HashSet<_>, _) = (self.corpus.known_ids().collect(), self.corpus.select());
        let inputs = in_parallel(self.program.jobs(), &keepers, |keeper| {
            let passes = if keeper.is_for_its_answer() { shrink::TIDY } else { shrink::ALL };
            shrink::shrink(keeper.input().clone(), passes, SHRINK_RUNS, |smaller| {
                if !values::is_contained(interface, smaller) {
                    return Ok(false);
                }
                self.program.run(smaller).map(|run| keeper.is_served_by(&run))
            })
        })?;
        let all = inputs.into_iter().chain(self.corpus.crashes().iter().cloned());
        let fresh = all.filter(|input| seen.insert(input.id()));
        Ok(fresh.map(|input| Finding { name: naming::name(&input), input }).collect())
    }

    fn progress(&self) -> Progress {
        Progress { execs: self.execs, kept: self.corpus.found(), edges: self.corpus.edges() }
    }
}
