//! Finds out which mutants one input kills.

use std::time::Duration;

use super::{Mutable, stop::Stop};
use crate::{Input, Observation};

/// An input that kills is run so many more times with no mutant on, to see that the program repeats itself.
const REPEATS: usize = 4;

/// Runs one input with different mutants on, and counts the runs.
pub struct MutantRuns<'a, M> {
    program: &'a M,
    input: &'a Input,
    /// The input's run with no mutant on.
    baseline: &'a Observation,
    /// Once this is due, nothing more is run and no mutant counts as killed.
    stop: Stop<'a>,
    pub count: u64,
}

impl<'a, M: Mutable> MutantRuns<'a, M> {
    pub fn new(
        program: &'a M,
        input: &'a Input,
        baseline: &'a Observation,
        stop: Stop<'a>,
    ) -> Self {
        Self {
            program,
            input,
            baseline,
            stop,
            count: 0,
        }
    }

    pub fn differs(&mut self, mutants: &[u32]) -> Result<bool, M::Error> {
        if self.stop.is_due() {
            return Ok(false);
        }
        // A mutant is taken to hang once it has had several times as long as the baseline.
        let time = 8 * self.baseline.elapsed + Duration::from_millis(40);
        self.count += 1;
        let run = self.program.run_with(self.input, mutants, Some(time))?;
        Ok(!run.matches(&self.baseline.behaviour))
    }

    /// Finds those of `mutants` that differ alone, by trying groups first. `mutants` must not be empty.
    pub fn killed_among(&mut self, mutants: &[u32]) -> Result<Vec<u32>, M::Error> {
        let mut killed = Vec::new();
        for group in mutants.chunks(mutants.len().isqrt()) {
            if group.len() > 1 && !self.differs(group)? {
                continue;
            }
            for &mutant in group {
                if self.differs(&[mutant])? {
                    killed.push(mutant);
                }
            }
        }
        // A program that does not repeat itself would seem to kill anything.
        for _ in 0..REPEATS {
            if !killed.is_empty() && (self.stop.is_due() || self.differs(&[])?) {
                killed.clear();
            }
        }
        Ok(killed)
    }
}
