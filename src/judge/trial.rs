//! Runs a suite's required cases on one program, and compares.

use std::{
    collections::HashSet,
    sync::{
        PoisonError, RwLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use clonejudge_testgen::{Observation, compare::Expectation, in_parallel, suite::Entry};

use super::{
    CaseResult, Outcome,
    failures::{Evidence, Groups},
    features::{Subject, Tally},
    omissions::Omissions,
    pace::Pace,
};
use crate::{
    Context, Event, Result,
    runner::{Runner, Twist},
    suite::Suite,
    timings::Spent,
};

/// Past this many, a failure is grouped but keeps no input or diff of its own.
const MAX_DIFFS: usize = 1000;
/// How often, and for how long at most, the original must repeat a failed case for the failure to stand.
const BLAME_REPEATS: usize = 16;
const BLAME_TIME: Duration = Duration::from_secs(1);
/// The most cases, and bytes of input, that go to a sandbox at once. An exchange with a container costs as much as a quick case.
const ROUND_CASES: usize = 16;
const ROUND_BYTES: usize = 256 << 10;

pub struct Trial<'a> {
    pub context: &'a Context,
    pub suite: &'a Suite,
    /// The places in the suite of the cases to run, in order.
    pub places: &'a [usize],
    pub omissions: &'a Omissions,
    /// The original's, by place in the suite.
    pub timings: &'a [Spent],
    pub pace: Pace,
    pub deadline: Duration,
    pub fail_fast: bool,
}

/// What a trial learns besides each case's outcome.
pub struct Findings {
    pub failures: Groups,
    pub tally: Tally,
}

impl Findings {
    /// `replay` is the command that judges one case, without the case's id.
    pub fn new(replay: String) -> Self {
        Self { failures: Groups::new(replay), tally: Tally::default() }
    }
}

type Attempt = (Outcome, Spent, Option<Evidence>);

impl Trial<'_> {
    /// With no program, every case is `not_run`. `passed` is told the place of each case that passes, and what it took.
    pub fn run(
        &self,
        program: Option<&Runner>,
        findings: &mut Findings,
        mut passed: impl FnMut(usize, Spent),
    ) -> Result<Vec<CaseResult>> {
        let (started, last, turn) = (Instant::now(), AtomicUsize::new(usize::MAX), RwLock::new(()));
        let attempt = |round: &[(usize, Entry)]| {
            let is_due = started.elapsed() < self.deadline && round[0].0 <= last.load(Ordering::Relaxed);
            program.filter(|_| is_due).map_or(Ok(Vec::new()), |program| self.attempt(program, round))
        };
        let beside_others = |round: &[(usize, Entry)]| {
            let _together = turn.read().unwrap_or_else(PoisonError::into_inner);
            attempt(round)
        };
        let settle = |case: &[(usize, Entry)], in_round: Option<Attempt>| {
            let mut attempted = if in_round.is_some() { in_round } else { beside_others(case)?.pop() };
            // Our own other jobs may have slowed it, so a timeout counts only if it happens alone too.
            if matches!(attempted, Some((Outcome::Timeout, ..))) && self.context.jobs() > 1 {
                let _alone = turn.write().unwrap_or_else(PoisonError::into_inner);
                attempted = attempt(case)?.pop();
            }
            if self.fail_fast && attempted.as_ref().is_some_and(|(outcome, ..)| *outcome != Outcome::Pass) {
                last.fetch_min(case[0].0, Ordering::Relaxed);
            }
            Result::Ok(attempted)
        };
        let settle_round = |round: &&[(usize, Entry)]| -> Result<Vec<_>> {
            let mut attempts = beside_others(round)?.into_iter();
            round.chunks(1).map(|case| settle(case, attempts.next())).collect()
        };
        let (jobs, mut results, mut diffs) = (self.context.jobs(), Vec::with_capacity(self.places.len()), 0);
        for batch in self.suite.batches()? {
            self.context.emit(Event::Progress { done: results.len(), total: self.places.len() });
            let (batch, passed_over): (Vec<_>, Vec<_>) =
                batch?.into_iter().partition(|(place, _)| self.places.binary_search(place).is_ok());
            for (place, entry) in &passed_over {
                if entry.required() && !self.omissions.drops(*place) {
                    findings.tally.add(Subject::of(self.suite, entry)?, Outcome::NotRun);
                }
            }
            let settled = in_parallel(jobs, &rounds(&batch, jobs), settle_round)?;
            for ((place, entry), attempted) in batch.iter().zip(settled.into_iter().flatten()) {
                // What other jobs had run past the first failure is dropped, so that their number changes nothing.
                let attempted = attempted.filter(|_| *place <= last.load(Ordering::Relaxed));
                let (outcome, spent, evidence) = attempted.unwrap_or((Outcome::NotRun, Spent::default(), None));
                let scored = self.omissions.is_scored(*place, entry);
                let mut result = CaseResult::new(entry.id().into(), entry.name().into(), outcome, scored);
                let subject = Subject::of(self.suite, entry)?;
                if let Some(evidence) = evidence {
                    if diffs < MAX_DIFFS {
                        (result.differences, result.input) =
                            (evidence.differences.clone(), Some(evidence.input.clone()));
                        diffs += 1;
                    }
                    findings.failures.add(&result, subject.clone(), evidence);
                } else if outcome == Outcome::Pass {
                    passed(*place, spent);
                }
                findings.tally.add(subject, outcome);
                results.push(result);
            }
        }
        Ok(results)
    }

    /// A rewrite is not failed for cases alone that the original no longer repeats, as when one prints the
    /// date or a coin flip got past lint. The first failure that the original upholds settles it.
    pub fn is_fair(&self, cases: &[CaseResult], original: &Runner) -> Result<bool> {
        let failed: Vec<_> =
            cases.iter().filter(|case| !matches!(case.outcome, Outcome::Pass | Outcome::NotRun)).collect();
        if failed.is_empty() || failed.iter().any(|case| case.outcome != Outcome::Mismatch) {
            return Ok(true);
        }
        let ids: HashSet<_> = failed.iter().map(|case| case.id.as_str()).collect();
        for batch in self.suite.batches()? {
            for case in batch?.chunks(1).filter(|case| ids.contains(case[0].1.id())) {
                if self.upholds(original, case)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the original still does what is expected, each time that it is tried.
    fn upholds(&self, original: &Runner, case: &[(usize, Entry)]) -> Result<bool> {
        let started = Instant::now();
        for _ in 0..BLAME_REPEATS {
            // A limit says that the machine is busy, and nothing about the case.
            if self.attempt(original, case)?[0].0 == Outcome::Mismatch {
                return Ok(false);
            }
            if started.elapsed() > BLAME_TIME {
                break;
            }
        }
        Ok(true)
    }

    /// Gives an attempt for a lone case, and of several for those at the start that were run.
    fn attempt(&self, program: &Runner, cases: &[(usize, Entry)]) -> Result<Vec<Attempt>> {
        let (mut round, mut size) = (Vec::new(), 0);
        for (place, entry) in cases {
            let (expectation, original) = (self.suite.expectation(entry)?, self.timings.get(*place).copied());
            let input = &expectation.case().input;
            let time = Some(self.pace.limit(original.unwrap_or_default(), input.steps.len()));
            size += input.size();
            if size > ROUND_BYTES && !round.is_empty() {
                break;
            }
            round.push((expectation, Twist { time, is_patient: true, ..Twist::default() }));
        }
        let runs = program.run_against(&mut round)?;
        round.into_iter().zip(runs).map(|((expectation, _), run)| self.compare(expectation, run)).collect()
    }

    fn compare(&self, expectation: Expectation, mut run: Observation) -> Result<Attempt> {
        let settled = expectation.settle_ignoring(&mut run.behaviour, self.omissions.ignored());
        let (case, differences) = settled.map_err(|error| self.suite.unreadable(error))?;
        let (outcome, differences) = match run.limit {
            Some(limit) => (Outcome::of_limit(limit), Vec::new()),
            None if run.behaviour == case.expect => return Ok((Outcome::Pass, Spent::of(&run), None)),
            None => (Outcome::Mismatch, differences),
        };
        Ok((outcome, Spent::of(&run), Some(Evidence::new(&case, &run, differences))))
    }
}

/// Cuts cases into rounds, which get shorter towards the end so that the jobs finish together.
fn rounds<T>(mut cases: &[T], jobs: usize) -> Vec<&[T]> {
    let next = || cases.split_off(..(cases.len() / (4 * jobs)).clamp(1, ROUND_CASES));
    std::iter::from_fn(next).collect()
}
