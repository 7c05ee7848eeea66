//! Learns what a case of this program costs, by putting a few through all that awaits them.

use std::time::{Duration, Instant};

use clonejudge_testgen::{
    Case, Executor, Input, Origin, in_parallel,
    lint::{Deadline, staying},
};

use crate::{Result, original::runner::Runner, stages::lint::examiner::Examiner};

/// After lint, each required case is run for its lines and on the build with mutants.
pub const RUNS_AFTER_LINT: u32 = 3;
/// The most inputs that are tried.
const SAMPLE: usize = 96;
/// About how often lint runs a case that reads the clock, one run after another.
const RUNS_IN_LINT: u32 = 16;

/// Whether a case whose run takes `run_time` can be linted by `end`, with time to spare for others.
fn fits(run_time: Duration, end: Instant) -> bool {
    Instant::now() + 2 * RUNS_IN_LINT * run_time < end
}

/// How long each case of an even sample takes to record, lint and measure, in the order of their value.
#[derive(Clone, Debug)]
pub struct Pace(pub Vec<Duration>);

impl Pace {
    pub fn time_for(&self, cases: usize) -> Duration {
        self.0.iter().sum::<Duration>() * cases as u32 / self.0.len() as u32
    }

    /// How many of the first `cases` fit into `time`.
    pub fn fitting(&self, cases: usize, time: Duration) -> usize {
        let mut left = time;
        for index in 0..cases {
            match left.checked_sub(self.0[index * self.0.len() / cases]) {
                Some(rest) => left = rest,
                None => return index,
            }
        }
        cases
    }
}

/// The pace of `inputs`, to judge by those that can be tried before `end`.
pub fn measure(
    original: &Runner,
    examiner: &Examiner,
    inputs: &[&Input],
    end: Instant,
) -> Result<Option<Pace>> {
    let stride = inputs.len().div_ceil(SAMPLE).max(1);
    let sample = Vec::from_iter(inputs.iter().step_by(stride));
    let began = Instant::now();
    let end_of_recording = began + end.saturating_duration_since(began) / 4;
    let recorded = in_parallel(original.jobs(), &sample, |&&input| -> Result<_> {
        let started = Instant::now();
        if started > end_of_recording {
            return Ok(None);
        }
        let seen = original.run(input)?.behaviour;
        let case = Case::new("", Origin::Generated, input.clone(), seen);
        Ok(Some((case, started.elapsed())))
    })?;
    let mut recorded = Vec::from_iter(recorded.into_iter().flatten());
    let run_times = Vec::from_iter(recorded.iter().map(|(_, time)| *time));
    if run_times.is_empty() {
        return Ok(None);
    }

    // The slow cases are taken to need as many runs as the quick ones.
    recorded.retain(|(_, time)| fits(*time, end));
    let (cases, times): (Vec<_>, Vec<_>) = recorded.into_iter().unzip();
    let deadline = Deadline {
        at: end,
        least_cases: 0,
        runs_after: 0,
    };
    let started = Instant::now();
    let stayed = examiner.rehearse(cases, deadline)?;
    let of_examined: Duration = staying(times, &stayed).into_iter().sum();
    let jobs = original.jobs() as f64;
    let in_lint = if of_examined.is_zero() {
        f64::from(RUNS_IN_LINT) / jobs
    } else {
        started.elapsed().div_duration_f64(of_examined)
    };
    let factor = in_lint + f64::from(1 + RUNS_AFTER_LINT) / jobs;
    let times = run_times.into_iter().map(|time| time.mul_f64(factor));
    Ok(Some(Pace(times.collect())))
}
