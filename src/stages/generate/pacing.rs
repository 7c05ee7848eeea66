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
const SAMPLE: usize = 128;
/// About how often lint runs a case that reads the clock, one run after another.
const RUNS_IN_LINT: u32 = 16;

/// What the cases of an even sample cost.
#[derive(Clone, Debug)]
pub struct Pace {
    /// How long each takes to record, lint and measure, beside others. They are in the order of their value.
    pub times: Vec<Duration>,
    /// How long the slowest takes to lint by itself, since its runs come one after another.
    pub longest: Duration,
}

impl Pace {
    /// The pace of `inputs`, to judge by those that can be tried in about this `time`.
    pub fn measure(
        original: &Runner,
        examiner: &Examiner,
        inputs: &[&Input],
        time: Duration,
    ) -> Result<Option<Self>> {
        let sample = record_sample(original, inputs, time / 4)?;
        let Some(slowest) = sample.iter().map(|one| one.run_time).max() else {
            return Ok(None);
        };
        let run_times = Vec::from_iter(sample.iter().map(|one| one.run_time));
        let jobs = original.jobs() as f64;
        let in_lint = time_in_lint(examiner, sample, time / 2)?;
        let in_lint = in_lint.unwrap_or(f64::from(RUNS_IN_LINT) / jobs);
        let factor = in_lint + f64::from(1 + RUNS_AFTER_LINT) / jobs;
        Ok(Some(Self {
            times: run_times.iter().map(|time| time.mul_f64(factor)).collect(),
            longest: slowest * RUNS_IN_LINT,
        }))
    }

    pub fn time_for(&self, cases: usize) -> Duration {
        self.times.iter().sum::<Duration>() * cases as u32 / self.times.len() as u32
    }

    /// How many of the first `cases` fit into `time`.
    pub fn fitting(&self, cases: usize, time: Duration) -> usize {
        let mut left = time;
        for index in 0..cases {
            match left.checked_sub(self.times[index * self.times.len() / cases]) {
                Some(rest) => left = rest,
                None => return index,
            }
        }
        cases
    }
}

struct Recorded {
    case: Case,
    run_time: Duration,
}

fn record_sample(original: &Runner, inputs: &[&Input], time: Duration) -> Result<Vec<Recorded>> {
    let stride = inputs.len().div_ceil(SAMPLE).max(1);
    let sample = Vec::from_iter(inputs.iter().step_by(stride));
    let started = Instant::now();
    let recorded = in_parallel(original.jobs(), &sample, |&&input| -> Result<_> {
        if started.elapsed() > time {
            return Ok(None);
        }
        let run = original.run(input)?;
        Ok(Some(Recorded {
            run_time: run.elapsed,
            case: Case::new("", Origin::Generated, input.clone(), run.behaviour),
        }))
    })?;
    Ok(recorded.into_iter().flatten().collect())
}

/// How many seconds lint takes for each second of the sample's runs. Only the quick cases are tried, and the slow ones
/// are taken to need as many runs.
fn time_in_lint(
    examiner: &Examiner,
    mut sample: Vec<Recorded>,
    time: Duration,
) -> Result<Option<f64>> {
    let deadline = || Deadline {
        at: Instant::now() + time,
        least_cases: 0,
        runs_after: 0,
    };
    sample.retain(|one| one.run_time * RUNS_IN_LINT < time);
    let (cases, run_times): (Vec<_>, Vec<_>) = sample
        .into_iter()
        .map(|one| (one.case, one.run_time))
        .unzip();
    // The first cases also start lint's sandboxes, which takes longer than many runs.
    let first = cases.iter().take(examiner.jobs()).cloned().collect();
    examiner.rehearse(first, deadline())?;

    let started = Instant::now();
    let stayed = examiner.rehearse(cases, deadline())?;
    let of_examined: Duration = staying(run_times, &stayed).into_iter().sum();
    Ok((!of_examined.is_zero()).then(|| started.elapsed().div_duration_f64(of_examined)))
}
