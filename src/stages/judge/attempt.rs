//! Runs cases on one program, and compares what it does with what is expected.

use std::sync::{PoisonError, RwLock};

use clonejudge_testgen::{
    Observation,
    suite::{Entry, Expectation},
};

use super::{Outcome, failures::Evidence, omissions::Omissions};
use crate::{
    Result,
    original::runner::{RunOverrides, Runner},
    sandbox::Losses,
    task::{suite::Suite, time_limits::TimeLimits, timings::Spent},
};

/// The most bytes of input that go to a sandbox at once, unless one case has more.
const ROUND_BYTES: usize = 256 << 10;

/// A case, with its place in the suite.
pub type PlacedCase = (usize, Entry);

/// One run of one case.
pub struct Attempt {
    pub outcome: Outcome,
    pub spent: Spent,
    /// What is kept of the run, if it failed.
    pub evidence: Option<Evidence>,
}

/// A program, and the terms on which it runs.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub runner: &'a Runner,
    pub time_limits: TimeLimits,
    /// A sandbox that fails under a rewrite fails the case. Under the original, it is an error.
    pub is_rewrite: bool,
}

/// Makes the attempts of one run of a suite, for all of its jobs.
pub struct CaseRunner<'a> {
    suite: &'a Suite,
    omissions: &'a Omissions,
    /// What the original spends on each case, by place in the suite.
    timings: &'a [Spent],
    /// Attempts hold this lock for reading, and an attempt that must run alone holds it for writing.
    turn: RwLock<()>,
}

impl Attempt {
    pub fn not_run() -> Self {
        Self {
            outcome: Outcome::NotRun,
            spent: Spent::default(),
            evidence: None,
        }
    }

    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Pass
    }
}

impl<'a> CaseRunner<'a> {
    pub fn new(suite: &'a Suite, omissions: &'a Omissions, timings: &'a [Spent]) -> Self {
        Self {
            suite,
            omissions,
            timings,
            turn: RwLock::new(()),
        }
    }

    /// Runs cases in one exchange with a sandbox, and gives an attempt for each of the first few.
    /// If the sandbox is lost, there are none.
    pub fn run_round(&self, program: Program, cases: &[PlacedCase]) -> Result<Vec<Attempt>> {
        let _beside_others = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        match self.run(program, cases) {
            Err(error) if error.is_end_of_sandbox() => Ok(Vec::new()),
            attempts => attempts,
        }
    }

    /// Gives the attempt that counts. `in_round` is the case's attempt from its round, if it got one.
    pub fn settle(
        &self,
        program: Program,
        case: &PlacedCase,
        in_round: Option<Attempt>,
    ) -> Result<Attempt> {
        let first = match in_round {
            None => self.run_round(program, std::slice::from_ref(case))?.pop(),
            Some(attempt) => Some(attempt),
        };
        match first {
            Some(attempt) if attempt.outcome != Outcome::Timeout => Ok(attempt),
            // Our other jobs or a slow disk may have held the case up, and a sandbox may be lost
            // through nobody's fault.
            _ => self.run_alone(program, case),
        }
    }

    fn run_alone(&self, program: Program, case: &PlacedCase) -> Result<Attempt> {
        let _alone = self.turn.write().unwrap_or_else(PoisonError::into_inner);
        let mut losses = Losses::default();
        loop {
            let error = match self.run(program, std::slice::from_ref(case)) {
                Ok(mut attempts) => return Ok(attempts.remove(0)),
                Err(error) => error,
            };
            losses.note(error.clone())?;
            if losses.are_the_program_s_fault() {
                let (_, entry) = case;
                return if program.is_rewrite {
                    self.broken_sandbox(entry)
                } else {
                    Err(error)
                };
            }
        }
    }

    fn broken_sandbox(&self, entry: &Entry) -> Result<Attempt> {
        let expectation = self.suite.expectation(entry)?;
        let evidence = Evidence::new(expectation.case(), &Observation::default(), Vec::new());
        Ok(Attempt {
            outcome: Outcome::BrokeSandbox,
            spent: Spent::default(),
            evidence: Some(evidence.summed_up_as("it broke its sandbox")),
        })
    }

    /// Runs as many of the cases as fit in one exchange. A lone case always gets its attempt.
    fn run(&self, program: Program, cases: &[PlacedCase]) -> Result<Vec<Attempt>> {
        let mut round = Vec::new();
        let mut size = 0;
        for (place, entry) in cases {
            let expectation = self.suite.expectation(entry)?;
            let input = &expectation.case().input;
            let original_spent = self.timings.get(*place).copied().unwrap_or_default();
            let time = program.time_limits.limit(original_spent, input.steps.len());
            size += input.size();
            if size > ROUND_BYTES && !round.is_empty() {
                break;
            }
            let overrides = RunOverrides {
                time: Some(time),
                is_patient: true,
                ..RunOverrides::default()
            };
            round.push((expectation, overrides));
        }
        let runs = program.runner.run_against(&mut round)?;
        let pairs = round.into_iter().zip(runs);
        pairs
            .map(|((expectation, _), run)| self.compare(expectation, run))
            .collect()
    }

    fn compare(&self, expectation: Expectation, mut run: Observation) -> Result<Attempt> {
        let settled = expectation.settle_ignoring(&mut run.behaviour, self.omissions.ignored());
        let (case, differences) = settled.map_err(|error| self.suite.unreadable(error))?;
        let (outcome, evidence) = if let Some(limit) = run.limit {
            let evidence = Evidence::new(&case, &run, Vec::new());
            (Outcome::of_limit(limit), Some(evidence))
        } else if run.behaviour == case.expect {
            (Outcome::Pass, None)
        } else {
            let evidence = Evidence::new(&case, &run, differences);
            (Outcome::Mismatch, Some(evidence))
        };
        Ok(Attempt {
            outcome,
            spent: Spent::of(&run),
            evidence,
        })
    }
}
