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
        let trial = try_lint(examiner, sample, time / 2)?;
        let cost = |&run_time| cost_of_case(run_time, trial, original.jobs());
        Ok(Some(Self {
            times: run_times.iter().map(cost).collect(),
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
    /// The input's place among all that were chosen.
    place: usize,
    case: Case,
    run_time: Duration,
}

fn record_sample(original: &Runner, inputs: &[&Input], time: Duration) -> Result<Vec<Recorded>> {
    let places = sample_places(inputs.len());
    let started = Instant::now();
    let recorded = in_parallel(original.jobs(), &places, |&place| -> Result<_> {
        if started.elapsed() > time {
            return Ok(None);
        }
        let input = inputs[place];
        let run = original.run(input)?;
        Ok(Some(Recorded {
            place,
            run_time: run.elapsed,
            case: Case::new("", Origin::Generated, input.clone(), run.behaviour),
        }))
    })?;
    let mut sample = Vec::from_iter(recorded.into_iter().flatten());
    sample.sort_by_key(|one| one.place);
    Ok(sample)
}

/// The places of an even sample of so many inputs. Any start of the result is even too, since there may be no time for
/// the rest, and the slow inputs come last.
fn sample_places(inputs: usize) -> Vec<usize> {
    let stride = inputs.div_ceil(SAMPLE).max(1);
    let mut places = Vec::from_iter((0..inputs).step_by(stride));
    places.sort_by_key(|place| (place / stride).reverse_bits());
    places
}

/// The means over some quick cases that went through lint.
#[derive(Clone, Copy)]
struct Trial {
    run_time: Duration,
    lint_time: Duration,
}

/// Lint's time for a quick case is mostly overhead and repeats. Neither grows much with a slow case's run.
fn cost_of_case(run_time: Duration, trial: Option<Trial>, jobs: usize) -> Duration {
    let one_run = run_time / jobs as u32;
    let by_runs = one_run * RUNS_IN_LINT;
    let in_lint = trial.map_or(by_runs, |trial| {
        let ratio = run_time.div_duration_f64(trial.run_time);
        let in_proportion = trial.lint_time.mul_f64(ratio);
        in_proportion.min(trial.lint_time + by_runs)
    });
    in_lint + one_run * (1 + RUNS_AFTER_LINT)
}

/// Puts the quick cases of the sample through lint, for about this `time`.
fn try_lint(
    examiner: &Examiner,
    mut sample: Vec<Recorded>,
    time: Duration,
) -> Result<Option<Trial>> {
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
    let examined = staying(run_times, &stayed);
    let all_runs: Duration = examined.iter().sum();
    let count = examined.len() as u32;
    Ok((!all_runs.is_zero()).then(|| Trial {
        run_time: all_runs / count,
        lint_time: started.elapsed() / count,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_is_cut_short_still_reaches_the_last_inputs() {
        assert_eq!(sample_places(1024)[..4], [0, 512, 256, 768]);
        assert_eq!(sample_places(3), [0, 2, 1]);
    }

    #[test]
    fn a_slow_case_does_not_multiply_the_overhead_of_quick_ones() {
        let millis = Duration::from_millis;
        let trial = Trial {
            run_time: millis(2),
            lint_time: millis(100),
        };
        assert_eq!(cost_of_case(millis(2), Some(trial), 2), millis(104));
        assert_eq!(cost_of_case(millis(1000), Some(trial), 2), millis(10_100));
        assert_eq!(cost_of_case(millis(1000), None, 2), millis(10_000));
    }
}
