//! What ends a part of a search before its work is done.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Stop<'a> {
    /// The caller sets this to interrupt.
    pub flag: Option<&'a AtomicBool>,
    pub deadline: Option<Instant>,
}

impl Stop<'_> {
    pub fn is_due(self) -> bool {
        self.flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
            || self.time_left().is_some_and(|left| left.is_zero())
    }

    /// The stop for one of `count` like pieces of work that remain, of which `jobs` are done at once. Most pieces end
    /// by themselves, so each may take twice its share.
    pub fn for_one_of(self, count: usize, jobs: usize) -> Self {
        self.after_share((2.0 * jobs as f64 / count as f64).min(1.0))
    }

    /// The stop for work that may take this `share` of the time that is left.
    pub fn after_share(self, share: f64) -> Self {
        let time = self.time_left().map(|left| left.mul_f64(share));
        Self {
            deadline: time.map(|time| Instant::now() + time),
            ..self
        }
    }

    fn time_left(self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(Instant::now()))
    }
}
