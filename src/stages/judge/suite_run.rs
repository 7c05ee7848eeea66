//! Runs a suite's required cases on one program, and compares.

use std::{
    sync::atomic::{AtomicU64, AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use clonejudge_testgen::{in_parallel, suite::Entry};

use super::{
    CaseResult, Outcome, VisibleCases,
    attempt::{Attempt, CaseRunner, PlacedCase, Program},
    failures::Groups,
    features::{Subject, Tally},
    omissions::Omissions,
    review::{Decision, Reviewer},
};
use crate::{
    Context, Event, Result,
    task::{suite::Suite, timings::Spent, visible::Visible},
};

/// Past this many failures, a failure is grouped but keeps no input or diff of its own.
const MAX_DIFFS: usize = 1000;
/// The most cases that go to a sandbox at once. An exchange with a container costs as much as a quick case.
const ROUND_CASES: usize = 16;

/// Which cases to run, and when to stop.
pub struct Plan<'a> {
    /// The places in the suite of the cases to run, in order.
    pub places: &'a [usize],
    pub omissions: &'a Omissions,
    pub deadline: Duration,
    pub fail_fast: bool,
}

pub struct SuiteRun<'a> {
    pub context: &'a Context,
    pub suite: &'a Suite,
    pub visible: &'a Visible,
    pub plan: &'a Plan<'a>,
    /// What the original spends on each case, by place in the suite.
    pub timings: &'a [Spent],
    /// The original, which must confirm each failure of a rewrite.
    pub original: Program<'a>,
}

/// What a run of a suite finds.
pub struct Findings {
    /// The result of each planned case that is not void, in the suite's order.
    pub cases: Vec<CaseResult>,
    pub failures: Groups,
    pub tally: Tally,
    pub visible: VisibleCases,
    /// The ids of the failed cases that the original does not uphold. They have no outcome.
    pub void: Vec<String>,
    /// How many of `cases` keep their input and diff.
    diffs: usize,
}

impl Findings {
    fn add(&mut self, mut result: CaseResult, subject: Subject, attempt: Attempt) {
        if let Some(evidence) = attempt.evidence {
            if self.diffs < MAX_DIFFS {
                result.differences = evidence.differences.clone();
                result.input = Some(evidence.input.clone());
                self.diffs += 1;
            }
            self.failures.add(&result, subject.clone(), evidence);
        }
        self.tally.add(subject, attempt.outcome);
        self.cases.push(result);
    }
}

impl SuiteRun<'_> {
    /// Runs the planned cases. With no program, every case is `not_run`.
    ///
    /// `replay` is the command that judges one case, without the case's id. `on_pass` is given the
    /// place of each case that passes, and what the program spent on it.
    pub fn run(
        &self,
        program: Option<Program>,
        replay: String,
        mut on_pass: impl FnMut(usize, Spent),
    ) -> Result<Findings> {
        let Plan {
            places, omissions, ..
        } = self.plan;
        let case_runner = CaseRunner::new(self.suite, omissions, self.timings);
        let running = Running::start(self, &case_runner, program);
        let jobs = self.context.jobs();
        let mut findings = Findings {
            cases: Vec::with_capacity(places.len()),
            failures: Groups::new(replay),
            tally: Tally::default(),
            visible: VisibleCases::default(),
            void: Vec::new(),
            diffs: 0,
        };
        for batch in self.suite.batches()? {
            self.context.emit(Event::Progress {
                done: findings.cases.len(),
                total: places.len(),
            });
            let is_planned = |(place, _): &PlacedCase| places.binary_search(place).is_ok();
            let (planned, skipped): (Vec<_>, Vec<_>) = batch?.into_iter().partition(is_planned);
            self.tally_skipped(&skipped, &mut findings.tally)?;

            let rounds = cut_into_rounds(&planned, jobs);
            let decisions = in_parallel(jobs, &rounds, |round| running.run_round(round))?;
            for ((place, entry), decision) in planned.iter().zip(decisions.into_iter().flatten()) {
                let attempt = match decision {
                    // What other jobs ran past the first failure is dropped, so that the number of
                    // jobs changes nothing.
                    _ if running.is_past_first_failure(*place) => Attempt::not_run(),
                    Decision::Stands(attempt) => attempt,
                    Decision::Void => {
                        findings.void.push(entry.id().into());
                        continue;
                    }
                };
                if attempt.passed() {
                    on_pass(*place, attempt.spent);
                }
                if self.visible.has(*place) {
                    findings.visible.add(attempt.outcome);
                }
                let result = self.result(*place, entry, attempt.outcome);
                findings.add(result, Subject::of(self.suite, entry)?, attempt);
            }
        }
        Ok(findings)
    }

    /// Counts the required cases that were not chosen, since a feature is missing only if all of its cases were run.
    fn tally_skipped(&self, skipped: &[PlacedCase], tally: &mut Tally) -> Result<()> {
        for (place, entry) in skipped {
            if entry.required() && !self.plan.omissions.drops(*place) {
                tally.add(Subject::of(self.suite, entry)?, Outcome::NotRun);
            }
        }
        Ok(())
    }

    fn result(&self, place: usize, entry: &Entry, outcome: Outcome) -> CaseResult {
        let scored = self.plan.omissions.is_scored(place, entry) && !self.visible.has(place);
        CaseResult::new(entry.id().into(), entry.name().into(), outcome, scored)
    }
}

/// The state that the jobs of a [`SuiteRun`] share while it is under way.
struct Running<'a> {
    plan: &'a Plan<'a>,
    case_runner: &'a CaseRunner<'a>,
    program: Option<Program<'a>>,
    /// Only a rewrite's failures are reviewed.
    reviewer: Option<Reviewer<'a>>,
    started: Instant,
    jobs: u32,
    /// The milliseconds that all jobs together spent reviewing failures. The deadline does not count that time.
    reviewing_ms: AtomicU64,
    /// With `fail_fast`, the place of the first failure that stands. Until there is one, it is `usize::MAX`.
    first_failure: AtomicUsize,
}

impl<'a> Running<'a> {
    fn start(
        run: &SuiteRun<'a>,
        case_runner: &'a CaseRunner<'a>,
        program: Option<Program<'a>>,
    ) -> Self {
        let rewrite = program.filter(|program| program.is_rewrite);
        Self {
            plan: run.plan,
            case_runner,
            program,
            reviewer: rewrite.map(|rewrite| Reviewer::new(case_runner, run.original, rewrite)),
            started: Instant::now(),
            jobs: run.context.jobs() as u32,
            reviewing_ms: AtomicU64::new(0),
            first_failure: AtomicUsize::new(usize::MAX),
        }
    }

    fn is_past_first_failure(&self, place: usize) -> bool {
        place > self.first_failure.load(Ordering::Relaxed)
    }

    fn is_past_deadline(&self) -> bool {
        let reviewing =
            Duration::from_millis(self.reviewing_ms.load(Ordering::Relaxed)) / self.jobs;
        self.started.elapsed().saturating_sub(reviewing) >= self.plan.deadline
    }

    /// Gives a decision for every case of the round.
    fn run_round(&self, round: &[PlacedCase]) -> Result<Vec<Decision>> {
        let (first_place, _) = round[0];
        let is_too_late = self.is_past_deadline() || self.is_past_first_failure(first_place);
        let attempts = match self.program {
            Some(program) if !is_too_late => self.case_runner.run_round(program, round)?,
            _ => Vec::new(),
        };
        let mut attempts = attempts.into_iter();
        round
            .iter()
            .map(|case| self.decide(case, attempts.next()))
            .collect()
    }

    /// `in_round` is the case's attempt from its round, if it got one.
    fn decide(&self, case: &PlacedCase, in_round: Option<Attempt>) -> Result<Decision> {
        let (place, _) = *case;
        // A case that has been run is settled even if the deadline has passed since.
        let misses_deadline = in_round.is_none() && self.is_past_deadline();
        let is_too_late = misses_deadline || self.is_past_first_failure(place);
        let attempt = match self.program {
            Some(program) if !is_too_late => self.case_runner.settle(program, case, in_round)?,
            _ => return Ok(Decision::Stands(Attempt::not_run())),
        };
        let reviewer = match &self.reviewer {
            Some(reviewer) if !attempt.passed() => reviewer,
            _ => return Ok(Decision::Stands(attempt)),
        };
        let started = Instant::now();
        let decision = reviewer.review(case, attempt)?;
        let took_ms = started.elapsed().as_millis() as u64;
        self.reviewing_ms.fetch_add(took_ms, Ordering::Relaxed);
        if self.plan.fail_fast && matches!(decision, Decision::Stands(_)) {
            self.first_failure.fetch_min(place, Ordering::Relaxed);
        }
        Ok(decision)
    }
}

/// Cuts cases into rounds, which get shorter towards the end so that the jobs finish together.
fn cut_into_rounds<T>(mut cases: &[T], jobs: usize) -> Vec<&[T]> {
    let mut rounds = Vec::new();
    while !cases.is_empty() {
        let length = (cases.len() / (4 * jobs)).clamp(1, ROUND_CASES);
        let (round, rest) = cases.split_at(length);
        rounds.push(round);
        cases = rest;
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_hold_every_case_in_order_and_get_shorter() {
        let cases = Vec::from_iter(0..200);
        let rounds = cut_into_rounds(&cases, 2);
        assert_eq!(rounds.concat(), cases);
        assert_eq!(rounds[0].len(), ROUND_CASES);
        assert_eq!(rounds[rounds.len() - 1], [199]);
        assert!(cut_into_rounds(&cases[..0], 2).is_empty());
    }
}
