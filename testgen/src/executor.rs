//! The one way in which this crate runs a program.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use crate::{Bytes, Input, Observation};

/// Runs inputs against one program, each from a clean state.
pub trait Executor: Sync {
    /// A fault of the executor itself. Whatever the program does wrong is an [`Observation`].
    type Error: Send;

    /// Runs one valid input. Up to [`Executor::jobs`] calls are made at once.
    fn run(&self, input: &Input) -> Result<Observation, Self::Error>;

    /// Runs the first of `inputs`, and as many of the next as can be run soon and more cheaply than one by one. There
    /// must be a first. The executor may stop a run once it has taken the time that is given.
    fn run_some(
        &self,
        inputs: &[&Input],
        _time: Option<Duration>,
    ) -> Result<Vec<Observation>, Self::Error> {
        Ok(vec![self.run(inputs[0])?])
    }

    /// Runs an input, and gives each value that the program compared, with what it compared it with. Only an
    /// instrumented build can tell.
    fn comparisons(&self, _input: &Input) -> Result<Vec<(Bytes, Bytes)>, Self::Error> {
        Ok(Vec::new())
    }

    /// Runs an input on a build with AddressSanitizer and UBSan, if there is one. Nothing is masked.
    fn run_sanitized(&self, _input: &Input) -> Result<Option<Observation>, Self::Error> {
        Ok(None)
    }

    /// Runs an input whose folders list their files in another order, if the executor can.
    fn run_reordered(&self, _input: &Input) -> Result<Option<Observation>, Self::Error> {
        Ok(None)
    }

    /// How many inputs may run at once.
    fn jobs(&self) -> usize {
        1
    }
}

/// Maps `items` on up to `jobs` threads. Results keep their order, and the first error stops the rest.
pub fn in_parallel<T: Sync, R: Send, E: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    if jobs.min(items.len()) <= 1 {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return done;
            };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut results = Vec::new();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs.min(items.len()))
            .map(|_| scope.spawn(worker))
            .collect();
        for thread in threads {
            match thread.join() {
                Ok(done) => results.extend(done),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_an_error_wins() {
        let items: Vec<u32> = (0..500).collect();
        assert_eq!(
            in_parallel(4, &items, |n| Ok::<_, ()>(*n)),
            Ok(items.clone())
        );
        assert_eq!(
            in_parallel(4, &items, |n| if *n == 77 { Err(*n) } else { Ok(()) }),
            Err(77)
        );
    }
}
