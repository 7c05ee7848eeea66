//! Shares a budget of time among the parts of a generation, so that the whole ends when a user expects it to.
//!
//! The search gets the budget, less what the later parts need beyond their allowance. Builds, a model's answers and
//! the cases that the suite has already are off the clock, since no budget can shorten them.

use std::time::{Duration, Instant};

use clonejudge_testgen::search::Budget;

use super::pacing::Pace;

/// The whole is planned to take this many times the budget.
const WHOLE: f64 = 1.3;
/// The whole may take at least this much longer than the budget, since some parts take a fixed time.
const LEAST_EXTRA: Duration = Duration::from_secs(5);
/// The shares of the whole that these parts may take.
const TRIAL: f64 = 0.03;
const SHRINKING: f64 = 0.07;
const CONDITIONS: f64 = 0.05;
/// The share for running the suite on mutants. The search for more kills has a part of the budget besides.
const KILLING: f64 = 0.06;
/// The search is shortened to leave the cases up to this share for their recording and lint.
const MOST_FOR_CASES: f64 = 0.33;
/// The most that is kept in hand for the slowest case.
const MOST_FOR_LAST_CASE: f64 = 0.08;
/// Lint is given this many times the cases that are likely to fit, and leaves out those that do not.
const SURPLUS: f64 = 1.8;
/// So many of the inputs that a search found become cases, however long that takes.
pub const LEAST_CASES: usize = 8;

#[derive(Clone, Debug)]
pub struct Schedule {
    /// The budget for exploring.
    exploring: Duration,
    /// The budget for the search that aims at mutants.
    hunting: Duration,
    whole: Duration,
    end: Instant,
    /// This is set once a trial has shown it.
    pub pace: Option<Pace>,
}

impl Schedule {
    /// Starts the clock. A budget of runs has no schedule.
    pub fn start(exploring: Budget, hunting: Budget) -> Option<Self> {
        let Budget::Time(exploring) = exploring else {
            return None;
        };
        let hunting = match hunting {
            Budget::Time(time) => time,
            _ => Duration::ZERO,
        };
        let budget = exploring + hunting;
        let whole = Duration::try_from_secs_f64(budget.as_secs_f64() * WHOLE).ok()?;
        let whole = whole.max(budget + LEAST_EXTRA);
        Some(Self {
            exploring,
            hunting,
            whole,
            end: Instant::now().checked_add(whole)?,
            pace: None,
        })
    }

    /// Takes `time` off the clock.
    pub fn excuse(&mut self, time: Duration) {
        self.end += time;
    }

    /// The part of its budget that exploring may spend, if it has found so many `cases`.
    pub fn share_for_exploring(&self, cases: usize) -> f64 {
        let for_cases = self.time_for(cases) + self.time_for_last_case();
        let for_cases = for_cases.min(self.whole.mul_f64(MOST_FOR_CASES));
        let for_others = self.whole.mul_f64(SHRINKING + CONDITIONS + KILLING);
        let taken = for_cases + for_others + self.hunting;
        let left = self.whole.saturating_sub(taken);
        left.div_duration_f64(self.exploring).clamp(0.25, 1.0)
    }

    /// How long so many cases take to record, lint and measure, as far as that is known.
    pub fn time_for(&self, cases: usize) -> Duration {
        let pace = self.pace.as_ref();
        pace.map_or(Duration::ZERO, |pace| pace.time_for(cases))
    }

    /// How many of the `found` inputs are worth shrinking and recording.
    pub fn most_cases(&self, found: usize) -> usize {
        let Some(pace) = &self.pace else {
            return found;
        };
        let left = self.end_of_lint().saturating_duration_since(Instant::now());
        let left = left.saturating_sub(self.whole.mul_f64(SHRINKING));
        pace.fitting(found, left.mul_f64(SURPLUS))
            .max(LEAST_CASES)
            .min(found)
    }

    pub fn time_for_trial(&self) -> Duration {
        self.whole.mul_f64(TRIAL)
    }

    pub fn end_of_shrinking(&self) -> Instant {
        self.after(SHRINKING)
    }

    pub fn end_of_conditions(&self) -> Instant {
        self.after(CONDITIONS)
    }

    pub fn end_of_lint(&self) -> Instant {
        self.end - self.hunting - self.whole.mul_f64(KILLING) - self.time_for_last_case()
    }

    /// The emptied functions get their first runs even if the parts before have overrun, since the grade needs them.
    pub fn end_of_killing(&self) -> Instant {
        self.after(KILLING).max(self.end - self.hunting)
    }

    /// The cases that kill mutants are still to be linted after this.
    pub fn end_of_hunting(&self) -> Instant {
        self.after(KILLING / 2.0)
            .max(self.end - self.time_for_last_case())
    }

    /// However many jobs there are, lint ends only when its slowest case does.
    fn time_for_last_case(&self) -> Duration {
        let longest = self.pace.as_ref().map(|pace| pace.longest);
        longest
            .unwrap_or_default()
            .min(self.whole.mul_f64(MOST_FOR_LAST_CASE))
    }

    fn after(&self, share: f64) -> Instant {
        Instant::now() + self.whole.mul_f64(share)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_cases_of(millis: u64) -> Schedule {
        let seconds = |count| Budget::Time(Duration::from_secs(count));
        let mut schedule = Schedule::start(seconds(1100), seconds(100)).unwrap();
        schedule.pace = Some(Pace {
            times: vec![Duration::from_millis(millis)],
            longest: Duration::ZERO,
        });
        schedule
    }

    #[test]
    fn dear_cases_shorten_the_search_up_to_a_point_and_then_become_fewer() {
        let share = |millis| with_cases_of(millis).share_for_exploring(1000);
        assert_eq!(share(10), 1.0);
        assert!(share(300) < 1.0 && share(1000) < share(300));
        assert_eq!(share(10_000), share(1000));
        assert_eq!(with_cases_of(1000).most_cases(1000), 1000);
        assert!(with_cases_of(10_000).most_cases(1000) < 300);
    }

    #[test]
    fn the_time_in_hand_for_the_slowest_case_is_not_taken_from_the_others() {
        let mut schedule = with_cases_of(300);
        let with_none_slow = schedule.share_for_exploring(1000);
        schedule.pace.as_mut().unwrap().longest = Duration::from_secs(60);
        assert!(schedule.share_for_exploring(1000) < with_none_slow);
    }

    #[test]
    fn a_budget_of_runs_or_of_endless_time_has_no_schedule() {
        assert!(Schedule::start(Budget::Execs(9), Budget::Execs(1)).is_none());
        assert!(Schedule::start(Budget::Time(Duration::MAX), Budget::Execs(0)).is_none());
    }
}
