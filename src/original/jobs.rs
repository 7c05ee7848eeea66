//! How many runs of one program are made at once.
//!
//! A run on a terminal sleeps for most of its time, since a key is typed only once the program is seen to be idle. So
//! many such runs can share a job. Any other run still has a job to itself, or its recorded time would be too long.

use std::sync::{
    Condvar, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use clonejudge_testgen::search::terminal;

pub struct Jobs {
    count: usize,
    are_shared: AtomicBool,
    taken: Mutex<usize>,
    released: Condvar,
}

/// A job that is held until this is dropped.
pub struct Held<'a>(&'a Jobs);

impl Jobs {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            are_shared: AtomicBool::new(false),
            taken: Mutex::new(0),
            released: Condvar::new(),
        }
    }

    /// From now on, runs on a terminal share jobs.
    pub fn share_among_terminals(&self) {
        self.are_shared.store(true, Ordering::Relaxed);
    }

    /// How many threads may ask for runs.
    pub fn threads(&self) -> usize {
        if self.are_shared.load(Ordering::Relaxed) {
            terminal::RUNS_PER_JOB * self.count
        } else {
            self.count
        }
    }

    /// Waits for a job, if there are more threads than jobs.
    pub fn hold(&self) -> Option<Held<'_>> {
        if self.threads() == self.count {
            return None;
        }
        let taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .released
            .wait_while(taken, |taken| *taken == self.count);
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        Some(Held(self))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        *self.0.taken.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        self.0.released.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use clonejudge_testgen::in_parallel;

    use super::*;

    #[test]
    fn shared_jobs_have_more_threads_and_no_more_holders() {
        let jobs = Jobs::new(2);
        jobs.share_among_terminals();
        assert!(jobs.threads() > 2);
        let holders = AtomicUsize::new(0);
        let counts = in_parallel(jobs.threads(), &[(); 500], |()| {
            let _held = jobs.hold();
            let count = 1 + holders.fetch_add(1, Ordering::SeqCst);
            std::thread::yield_now();
            holders.fetch_sub(1, Ordering::SeqCst);
            Ok::<_, ()>(count)
        });
        assert!(counts.unwrap().into_iter().all(|count| count <= 2));
    }
}
