//! Tells when a program has done all that it will do unprompted, by what its threads are blocked
//! in.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use super::blocked::{Blocked, Thread};
use crate::{fault::Result, procfs};

/// A program that never stops drawing is taken to be idle once it has slept this long in all.
const MAX_TOTAL_SLEEP: Duration = Duration::from_secs(4);
/// At most this much of the time between two checks counts as idle, since we may have been kept
/// waiting ourselves.
pub const MAX_STEP: Duration = Duration::from_millis(12);

/// How long a program must sleep with nothing happening to count as idle, by how it sleeps. Time in
/// which a thread wants a CPU never counts.
#[derive(Clone, Copy)]
pub struct IdleDelay {
    /// The delay if no thread has a timer, so that only we can wake the program.
    pub no_timer: Duration,
    /// The delay if a thread listens to a terminal, a socket or a held input, and a thread has a timer.
    pub event_loop: Duration,
    /// The delay if a thread has a timer and none listens, as in `sleep`.
    pub timed_sleep: Duration,
}

/// One thread that was seen asleep.
#[derive(PartialEq)]
struct SleepingThread {
    id: u64,
    voluntary_switches: u64,
    forced_switches: u64,
    /// This is read a moment after the counts. The thread may have woken in between, so it holds
    /// only if the next snapshot has the same counts.
    blocked: Blocked,
}

/// The program's threads at a time when all were seen asleep.
struct Snapshot {
    time: Instant,
    threads: Vec<SleepingThread>,
}

/// What one check of the program shows.
#[derive(Default)]
pub struct IdleCheck {
    pub is_idle: bool,
    /// How long the program had to sleep to count as idle.
    pub delay: Duration,
    /// How much of the time since the last check was our own waiting.
    pub excused: Duration,
}

#[derive(Default)]
pub struct Idleness {
    last: Option<Snapshot>,
    /// When the program was last checked, whether it slept then or not.
    last_check: Option<Instant>,
    sleep_since_event: Duration,
    total_sleep: Duration,
    /// Whether the program, when last seen asleep, had a timer and listened to nothing.
    pub is_in_timed_sleep: bool,
}

impl Idleness {
    pub fn note_activity(&mut self) {
        self.last = None;
        self.sleep_since_event = Duration::ZERO;
    }

    /// Whether the program has only just been seen asleep, so that the next check may find it idle.
    pub fn has_just_fallen_asleep(&self) -> bool {
        self.last.is_some() && self.sleep_since_event.is_zero()
    }

    /// The caller has read all output since the last check. `has_printed` says whether there was
    /// any. `held_pipe` names the pipe that we hold open as standard input.
    pub fn check(
        &mut self,
        delay: IdleDelay,
        has_printed: bool,
        held_pipe: Option<&Path>,
    ) -> Result<IdleCheck> {
        let now = Instant::now();
        let previous = self.last.take();
        let last_check = self.last_check.replace(now).unwrap_or(now);
        let Some(threads) = sleeping_threads(held_pipe)? else {
            return Ok(IdleCheck::default());
        };
        let listens = threads.iter().any(|thread| thread.blocked.listens);
        let has_timer = threads.iter().any(|thread| thread.blocked.has_timer);
        // Threads are read one by one, so only two equal snapshots show a moment at which all
        // slept.
        let is_steady = previous
            .as_ref()
            .is_some_and(|previous| previous.threads == threads);
        self.last = Some(Snapshot { time: now, threads });

        let is_in_timed_sleep = has_timer && !listens;
        if self.is_in_timed_sleep && !is_in_timed_sleep {
            // What the program did when its timer woke it may still be on its way.
            self.sleep_since_event = Duration::ZERO;
        }
        self.is_in_timed_sleep = is_in_timed_sleep;

        let step = match previous {
            Some(previous) => (now - previous.time).min(MAX_STEP),
            None => Duration::ZERO,
        };
        self.sleep_since_event += step;
        self.total_sleep += step;

        let needed = if !has_timer {
            delay.no_timer
        } else if listens {
            delay.event_loop
        } else {
            delay.timed_sleep
        };
        let is_quiet = !has_printed && (is_steady || has_timer) && self.sleep_since_event >= needed;
        let never_rests = self.total_sleep >= MAX_TOTAL_SLEEP.max(needed);
        // A timed sleep is the program's own doing, so it counts against the time limit. An event loop
        // that the last check caught at one of its ticks has still been waiting for us.
        let excused = if is_in_timed_sleep {
            Duration::ZERO
        } else {
            (now - last_check).min(MAX_STEP)
        };
        Ok(IdleCheck {
            is_idle: is_quiet || never_rests,
            delay: needed,
            excused,
        })
    }
}

/// Returns every thread of the program, or `None` if any is awake.
fn sleeping_threads(held_pipe: Option<&Path>) -> Result<Option<Vec<SleepingThread>>> {
    let mut threads = Vec::new();
    for thread in procfs::threads()? {
        let status = procfs::read(&thread.join("status"));
        let state = status
            .lines()
            .find_map(|line| line.strip_prefix("State:\t")?.chars().next());
        let blocked = match state {
            Some('S') => Blocked::of(
                Thread {
                    folder: &thread,
                    held_pipe,
                },
                &status,
            ),
            Some('Z' | 'T') => Some(Blocked::PASSIVE),
            _ => None,
        };
        let Some(blocked) = blocked else {
            return Ok(None);
        };
        let field = |name| procfs::field(&status, name).unwrap_or(0);
        threads.push(SleepingThread {
            id: field("Pid:"),
            voluntary_switches: field("voluntary_ctxt_switches:"),
            forced_switches: field("nonvoluntary_ctxt_switches:"),
            blocked,
        });
    }
    Ok(Some(threads))
}
