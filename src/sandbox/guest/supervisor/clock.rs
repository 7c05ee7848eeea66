//! Decides when a case has had its time.

use std::time::{Duration, Instant};

use crate::{
    fault::Result,
    process_tree::ProcessTree,
    procfs::{self, Activity},
    protocol::{MAX_EXCUSED, STRETCH},
};

/// The time between two checks of a case's limits grows with its age, from this minimum to the
/// maximum.
pub const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(10);
const MAX_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The time between two checks of a case that starts processes after its limit by the wall clock.
/// To catch a brief child going unreaped is a race, and on a busy machine fifty in a row may be lost.
const CLOSE_CHECK_INTERVAL: Duration = Duration::from_millis(1);
/// By chance, sampling may overstate a case's processor time by half, and by this much more.
const SAMPLING_ERROR: Duration = Duration::from_millis(300);

/// The clock of one case, which runs over all of its steps.
#[derive(Clone, Copy)]
pub struct Clock {
    pub started: Instant,
    limit: Option<Duration>,
    patience: Option<Patience>,
    /// The time that does not count, since the program was waiting for the supervisor.
    excused: Duration,
    /// The processor time of the processes which have been reaped.
    pub reaped_cpu_time: Duration,
}

/// How a patient clock has seen the time go by.
#[derive(Clone, Copy)]
struct Patience {
    last_read: Instant,
    /// How long no thread wanted a CPU. A wait that cannot be interrupted is a wait too.
    asleep: Duration,
    awake: Duration,
    /// The processor time as estimated from whether a thread was on a CPU at each reading. Unlike
    /// the kernel's count, it includes children that are gone before anybody sees who reaps them.
    sampled_cpu_time: Duration,
    /// The most processor time that the kernel has shown. One reading may miss a child that is just
    /// being reaped.
    shown_cpu_time: Duration,
    /// Whether some processor time is counted nowhere. All the time awake is then taken for
    /// computing.
    has_hidden_time: bool,
    /// The id of the youngest process, at the last reading after the limit by the wall clock.
    last_id: Option<i32>,
    /// When a process was last seen to have started after that limit.
    last_late_start: Option<Instant>,
}

impl Clock {
    /// A patient clock counts what the case computed and what it slept, which is the same on a busy
    /// machine.
    pub fn start(limit: Option<Duration>, is_patient: bool) -> Self {
        let started = Instant::now();
        let patience = Patience {
            last_read: started,
            asleep: Duration::ZERO,
            awake: Duration::ZERO,
            sampled_cpu_time: Duration::ZERO,
            shown_cpu_time: Duration::ZERO,
            has_hidden_time: false,
            last_id: None,
            last_late_start: None,
        };
        Self {
            started,
            limit,
            patience: is_patient.then_some(patience),
            excused: Duration::ZERO,
            reaped_cpu_time: Duration::ZERO,
        }
    }

    /// Leaves out of the count a time for which the supervisor itself kept the program waiting.
    pub fn excuse(&mut self, time: Duration) {
        self.excused = (self.excused + time).min(MAX_EXCUSED);
    }

    /// What the case has computed, once its processes are reaped.
    pub fn cpu_time(&self) -> Duration {
        match self.patience {
            Some(patience) if patience.has_hidden_time => self.reaped_cpu_time.max(patience.awake),
            _ => self.reaped_cpu_time,
        }
    }

    /// How long to wait before the limits are checked again.
    pub fn check_interval(&self) -> Duration {
        let late_start = self.patience.and_then(|patience| patience.last_late_start);
        if late_start.is_some_and(|start| start.elapsed() < MAX_CHECK_INTERVAL) {
            return CLOSE_CHECK_INTERVAL;
        }
        (self.started.elapsed() / 20).clamp(MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL)
    }

    pub fn has_run_out(&mut self, processes: &mut ProcessTree) -> Result<bool> {
        let Some(limit) = self.limit else {
            return Ok(false);
        };
        let now = Instant::now();
        let passed = (now - self.started).saturating_sub(self.excused);
        let Some(patience) = &mut self.patience else {
            return Ok(passed >= limit);
        };
        let interval = now - patience.last_read;
        patience.last_read = now;
        match procfs::activity()? {
            Activity::Asleep => patience.asleep += interval,
            Activity::AwaitingCpu => patience.awake += interval,
            Activity::Computing => {
                patience.awake += interval;
                // A late reading stands for no more time than a punctual one.
                patience.sampled_cpu_time += interval.min(MAX_CHECK_INTERVAL);
            }
        }

        let cpu_time = self.reaped_cpu_time + procfs::cpu_time()?;
        patience.shown_cpu_time = patience.shown_cpu_time.max(cpu_time);
        if !patience.has_hidden_time {
            patience.has_hidden_time = processes.has_uncounted_child()?
                || patience.sampled_cpu_time > patience.shown_cpu_time * 3 / 2 + SAMPLING_ERROR;
        }
        if passed < limit {
            return Ok(false);
        }
        let last_id = procfs::last_id();
        if last_id != patience.last_id {
            patience.last_id = last_id;
            patience.last_late_start = Some(now);
        }
        let counted = patience.asleep + cpu_time;
        let is_overstretched = passed >= limit * STRETCH;
        Ok(patience.has_hidden_time || is_overstretched || counted >= limit + self.excused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_that_starts_processes_is_watched_closely_only_after_its_limit() {
        let is_watched_closely = |limit| {
            let mut clock = Clock::start(Some(limit), true);
            std::process::Command::new("true").status().unwrap();
            clock.has_run_out(&mut ProcessTree::default()).unwrap();
            clock.check_interval() < MIN_CHECK_INTERVAL
        };
        assert!(!is_watched_closely(Duration::from_secs(600)));
        assert!((0..10).any(|_| is_watched_closely(Duration::ZERO)));
    }
}
