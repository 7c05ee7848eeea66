//! Keeps runs that hang or crawl from taking over a search.
//!
//! An interpreter is often given an endless loop, and one such run takes as long as a thousand others.

use std::time::Duration;

use crate::{Limit, Observation};

/// Once hanging runs have had one of so many parts of the time, runs get a shorter limit.
const PARTS: u32 = 16;
/// That limit is so many times the mean time of the runs that ended, and no less than [`LEAST_TIME`].
const FACTOR: u32 = 20;
const LEAST_TIME: Duration = Duration::from_millis(60);
const MAX_SLOWNESS: u64 = 6;

#[derive(Debug, Default)]
pub struct Patience {
    ended_runs: u32,
    ended_time: Duration,
    hung_time: Duration,
}

impl Patience {
    pub fn note(&mut self, run: &Observation) {
        if run.limit == Some(Limit::Time) {
            self.hung_time += run.elapsed;
        } else {
            self.ended_runs = self.ended_runs.saturating_add(1);
            self.ended_time += run.elapsed;
        }
    }

    /// Whether the search is one in which time may play a part.
    pub fn has_seen_runs(&self) -> bool {
        self.ended_runs > 0
    }

    /// How many runs of the mean length would fit into `run`, from 1 to [`MAX_SLOWNESS`].
    pub fn slowness(&self, run: &Observation) -> u64 {
        let Some(mean) = self.ended_time.checked_div(self.ended_runs) else {
            return 1;
        };
        (run.elapsed.div_duration_f64(mean) as u64).clamp(1, MAX_SLOWNESS)
    }

    /// The time limit for the next runs, if it should be shorter than the executor's own.
    pub fn time_limit(&self) -> Option<Duration> {
        let mean = self.ended_time.checked_div(self.ended_runs)?;
        let is_spent = self.hung_time * PARTS > self.hung_time + self.ended_time;
        is_spent.then(|| (mean * FACTOR).max(LEAST_TIME))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_short_only_while_hangs_have_had_more_than_their_part() {
        let run = |millis, limit| Observation {
            elapsed: Duration::from_millis(millis),
            limit,
            ..Observation::default()
        };
        let mut patience = Patience::default();
        patience.note(&run(10, None));
        assert_eq!(patience.time_limit(), None);
        patience.note(&run(1000, Some(Limit::Time)));
        assert_eq!(patience.time_limit(), Some(Duration::from_millis(200)));
        for _ in 0..2000 {
            patience.note(&run(10, None));
        }
        assert_eq!(patience.time_limit(), None);
    }
}
