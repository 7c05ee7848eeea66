//! Runs a suite on each mutant, and says which of them survive it.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use clonejudge_testgen::{Case, Executor, in_parallel, search::Mutable};

use super::Mutated;
use crate::{
    Context, Event, Result, Stage,
    task::verification::{Hollow, HollowSurvivor, Mutation, Survivor},
};

impl Mutated<'_> {
    /// Scores the first `count` small mutants, which were drawn from `pool` candidates.
    pub fn score_small(&self, context: &Context, count: usize, pool: usize) -> Result<Mutation> {
        let mut sample = self.small();
        sample.truncate(count);
        let mut survivors = Vec::new();
        for number in self.survivors(context, &sample)? {
            let site = self.site(number);
            let reached_by = self.reaching(number).len();
            survivors.push(Survivor {
                file: site.file.clone(),
                line: site.line,
                change: site.change.clone(),
                reached_by,
            });
        }
        survivors.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let ids = sample
            .iter()
            .map(|number| self.site(*number).id.clone())
            .collect();
        Ok(Mutation {
            sampled: sample.len(),
            killed: sample.len() - survivors.len(),
            survivors,
            pool,
            ids,
        })
    }

    /// Scores every emptied function. The suite runs `covered` functions in all, and `seen` holds the ids of the
    /// mutants that a search has aimed at.
    pub fn score_hollow(
        &self,
        context: &Context,
        covered: usize,
        seen: &BTreeSet<String>,
    ) -> Result<Hollow> {
        let emptied = self.emptied();
        let is_unseen = |number: u32| !seen.contains(&self.site(number).id);
        let mut survivors = Vec::new();
        for number in self.survivors(context, &emptied)? {
            let site = self.site(number);
            if let Some(function) = &site.emptied {
                survivors.push(HollowSurvivor {
                    file: site.file.clone(),
                    line: site.line,
                    function: function.name.clone(),
                    reached_by: self.reaching(number).len(),
                    unseen: is_unseen(number),
                });
            }
        }
        survivors.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let unseen = emptied.iter().filter(|number| is_unseen(**number)).count();
        let unseen_survivors = survivors.iter().filter(|survivor| survivor.unseen).count();
        Ok(Hollow {
            emptied: emptied.len(),
            killed: emptied.len() - survivors.len(),
            unseen,
            unseen_killed: unseen - unseen_survivors,
            skipped: covered - emptied.len(),
            survivors,
        })
    }

    /// Runs each mutant alone on the cases that come to it, and gives the mutants that survive.
    fn survivors(&self, context: &Context, mutants: &[u32]) -> Result<Vec<u32>> {
        let (_, survivors) = self.survivors_until(context, mutants, usize::MAX, None)?;
        Ok(survivors)
    }

    /// Runs each mutant alone on up to `max_cases` of the cases that come to it. No case is begun after `end`. Gives
    /// the number of mutants that were tried, and those of them that were not killed.
    pub fn survivors_until(
        &self,
        context: &Context,
        mutants: &[u32],
        max_cases: usize,
        end: Option<Instant>,
    ) -> Result<(usize, Vec<u32>)> {
        context.start(Stage::Killing);
        let tried = AtomicUsize::new(0);
        let in_time = || end.is_none_or(|end| Instant::now() < end);
        let survivors = in_parallel(self.jobs(), mutants, |number| -> Result<_> {
            if !in_time() {
                return Ok(None);
            }
            context.emit(Event::Progress {
                done: tried.fetch_add(1, Ordering::Relaxed),
                total: mutants.len(),
            });
            for case in self.reaching(*number).iter().take(max_cases) {
                if in_time() && self.kills(case, *number)? {
                    return Ok(None);
                }
            }
            Ok(Some(*number))
        })?;
        Ok((
            tried.into_inner(),
            survivors.into_iter().flatten().collect(),
        ))
    }

    fn kills(&self, case: &Case, number: u32) -> Result<bool> {
        let fails = |mutants: &[u32]| -> Result<bool> {
            let run = self.run_with(&case.input, mutants, Some(self.time_to_hang(case)))?;
            Ok(!run.matches(&case.expect))
        };
        // A stall of the machine is no kill, so the case must then pass without the mutant and fail with it again.
        Ok(fails(&[number])? && !fails(&[])? && fails(&[number])?)
    }
}
