//! Foresees how long the rest of lint will take, so that it takes on no more cases than it can finish.
//!
//! Each case is first run again by itself. That shows what a run of it costs, and which further runs it will need.

use std::time::{Duration, Instant};

use super::{
    Settings, calendar,
    rerun::Habits,
    spread::{Doubts, Exposure, Spread},
    suspect,
};
use crate::Case;

/// When lint must be done.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// The time by which lint, and the caller's runs after it, should end.
    pub at: Instant,
    /// So many of the first cases are examined however long they take.
    pub least_cases: usize,
    /// How often the caller will run each required case afterwards.
    pub runs_after: u32,
}

impl Deadline {
    /// Whether the case at `index` may still be run.
    pub(super) fn has_time_for(self, index: usize) -> bool {
        index < self.least_cases || Instant::now() < self.at
    }
}

/// What is still to be done with a case that has been run again.
pub struct Workload {
    habits: Habits,
    exposure: Exposure,
    /// The runs that take out a feature or try a suspect name.
    own_runs: u32,
    is_sampled_for_dates: bool,
}

impl Workload {
    pub fn of(settings: &Settings, case: &Case, habits: Habits) -> Self {
        let interface = &settings.interface;
        let features = interface.features_used(&case.input).len();
        let suspects = suspect::find(interface, &settings.vocabulary, &case.input).len();
        Self {
            habits,
            exposure: Exposure::of(case),
            own_runs: (features + suspects) as u32,
            is_sampled_for_dates: calendar::is_sampled(case),
        }
    }
}

/// A case that is under way at the deadline gets one more of so many parts of lint's time, and is then given up.
const GRACE_PARTS: u32 = 8;

pub struct Forecast {
    deadline: Deadline,
    grace: Duration,
    jobs: usize,
    spread: Spread,
    workloads: Vec<Workload>,
    /// How many cases have been run again, with those that were examined already.
    noted: usize,
    /// How long the rest of lint will take for the cases so far.
    time_needed: Duration,
}

impl Forecast {
    /// `spread` is that of the `earlier` cases, which have been examined already.
    pub fn new(deadline: Deadline, jobs: usize, earlier: usize, spread: Spread) -> Self {
        Self {
            deadline,
            grace: deadline.at.saturating_duration_since(Instant::now()) / GRACE_PARTS,
            jobs,
            spread,
            workloads: Vec::new(),
            noted: earlier,
            time_needed: Duration::ZERO,
        }
    }

    /// Whether to begin on the case at `index`.
    pub fn admits(&self, index: usize) -> bool {
        self.leaves_time(index, self.deadline.at)
    }

    /// Whether to go on with the case at `index`.
    pub fn tolerates(&self, index: usize) -> bool {
        self.leaves_time(index, self.deadline.at + self.grace)
    }

    fn leaves_time(&self, index: usize, end: Instant) -> bool {
        index < self.deadline.least_cases || Instant::now() + self.time_needed < end
    }

    /// Notes a case that has been run again, with the rules applied that those runs tripped.
    pub fn note(&mut self, case: &Case, workload: Workload) {
        self.spread.add(case, &workload.habits);
        if case.required {
            self.workloads.push(workload);
        }
        self.noted += 1;
        // A stored suite may be large, and nothing asks for the time until a job comes to the cases after it.
        if self.noted + self.jobs < self.deadline.least_cases {
            return;
        }
        let doubts = self.spread.doubts();
        let time_for = |workload| self.time_for(workload, &doubts);
        let total: Duration = self.workloads.iter().map(time_for).sum();
        self.time_needed = total / self.jobs as u32;
    }

    fn time_for(&self, workload: &Workload, doubts: &Doubts) -> Duration {
        let habits = &workload.habits;
        let mut time = habits.run_time * (workload.own_runs + self.deadline.runs_after);
        if habits.reads_clock {
            time += habits.hasty_run_time() * calendar::runs(workload.is_sampled_for_dates);
        }
        if let Some(repeats) = doubts.repeats(&workload.exposure, habits) {
            time += repeats.time_with(habits.run_time);
        }
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Behaviour, Origin, Step};

    #[test]
    fn no_more_cases_than_the_least_are_begun_once_the_later_runs_would_not_fit() {
        let deadline = Deadline {
            at: Instant::now() + Duration::from_secs(3600),
            least_cases: 2,
            runs_after: 2,
        };
        let mut forecast = Forecast::new(deadline, 2, 0, Spread::default());
        assert!(forecast.admits(2));
        let case = Case::new(
            "",
            Origin::Generated,
            Step::default().into(),
            Behaviour::default(),
        );
        let habits = Habits {
            run_time: Duration::from_secs(3700),
            ..Habits::default()
        };
        forecast.note(&case, Workload::of(&Settings::default(), &case, habits));
        assert!(forecast.admits(1) && !forecast.admits(2));
        assert!(forecast.tolerates(2));
    }
}
