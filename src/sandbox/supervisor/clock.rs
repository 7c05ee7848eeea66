//! Decides when a case has had its time.

use std::time::{Duration, Instant};

use crate::{
    fault::Result,
    protocol::{MAX_EXCUSED, STRETCH},
    watch,
};

/// Runs over all of a case's steps.
#[derive(Clone, Copy)]
pub struct Clock {
    pub started: Instant,
    limit: Option<Duration>,
    /// On a patient clock: when it was last read, and how long no thread was seen to want a CPU.
    asleep: Option<(Instant, Duration)>,
    excused: Duration,
    /// That of the processes which have been collected.
    pub cpu_time: Duration,
}

impl Clock {
    /// A patient clock counts what the case computed and what it slept, which is the same on a busy machine.
    pub fn start(limit: Option<Duration>, is_patient: bool) -> Self {
        let started = Instant::now();
        Self {
            started,
            limit,
            asleep: is_patient.then_some((started, Duration::ZERO)),
            excused: Duration::ZERO,
            cpu_time: Duration::ZERO,
        }
    }

    /// The supervisor itself kept the program waiting this long.
    pub fn excuse(&mut self, time: Duration) {
        self.excused = (self.excused + time).min(MAX_EXCUSED);
    }

    pub fn has_run_out(&mut self) -> Result<bool> {
        let (Some(limit), now) = (self.limit, Instant::now()) else { return Ok(false) };
        let Some((read, asleep)) = &mut self.asleep else { return Ok(now - self.started >= limit + self.excused) };
        if !watch::any_busy()? {
            *asleep += now - *read;
        }
        *read = now;
        Ok(match (now - self.started).saturating_sub(self.excused) {
            passed if passed < limit => false,
            passed => passed >= limit * STRETCH || *asleep + self.cpu_time + watch::cpu_time()? >= limit + self.excused,
        })
    }
}
