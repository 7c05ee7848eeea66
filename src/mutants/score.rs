//! Runs a suite on each mutant, and says which of them survive it.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use clonejudge_testgen::{Case, in_parallel, search::Mutable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mutated;
use crate::{Context, Event, Result, Stage};

/// A fault that no required case notices.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Survivor {
    /// Its file's path in the source.
    pub file: String,
    /// Its line.
    pub line: usize,
    /// What was changed. Unescaped.
    pub change: String,
    /// How many cases come to it.
    pub reached_by: usize,
}

/// What became of a sample of mutants.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Mutation {
    /// How many were drawn.
    pub sampled: usize,
    /// How many of them some required case tells from the original.
    pub killed: usize,
    /// The rest, by file and line.
    pub survivors: Vec<Survivor>,
    /// How many mutants there were to draw from: those on covered lines that no search has aimed at.
    pub pool: usize,
    /// The id of each that was drawn.
    pub ids: Vec<String>,
}

impl Mutation {
    /// The share killed, from 0 to 100.
    pub fn percent(&self) -> f64 {
        100.0 * self.killed as f64 / self.sampled.max(1) as f64
    }
}

/// A function that can be emptied with no required case noticing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HollowSurvivor {
    /// Its file's path in the source.
    pub file: String,
    /// The line of its name.
    pub line: usize,
    /// Its name. Unescaped.
    pub function: String,
    /// How many cases call it.
    pub reached_by: usize,
    /// Whether no search for this suite has aimed at it.
    pub unseen: bool,
}

/// What became of the covered functions, each emptied in turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hollow {
    /// How many were emptied.
    pub emptied: usize,
    /// How many of them some required case tells from the original.
    pub killed: usize,
    /// How many of the emptied functions no search for this suite has aimed at.
    pub unseen: usize,
    /// How many of those were killed.
    pub unseen_killed: usize,
    /// How many more are covered and could not be emptied, mostly because their type has no default value.
    pub skipped: usize,
    /// The emptied functions that were not killed, by file and line.
    pub survivors: Vec<HollowSurvivor>,
}

impl Hollow {
    /// The share killed, from 0 to 100.
    pub fn percent(&self) -> f64 {
        100.0 * self.killed as f64 / self.emptied.max(1) as f64
    }

    /// The same, of the functions that no search has aimed at.
    pub fn unseen_percent(&self) -> f64 {
        100.0 * self.unseen_killed as f64 / self.unseen.max(1) as f64
    }
}

impl Mutated<'_> {
    /// Scores the first `count` small mutants, which were drawn from `pool`.
    pub fn score_small(&self, context: &Context, count: usize, pool: usize) -> Result<Mutation> {
        let mut sample = self.small();
        sample.truncate(count);
        let mut survivors = Vec::new();
        for number in self.survivors(context, &sample, usize::MAX)? {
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
        let ids = sample.iter().map(|number| self.site(*number).id.clone()).collect();
        Ok(Mutation { sampled: sample.len(), killed: sample.len() - survivors.len(), survivors, pool, ids })
    }

    /// Scores every emptied function, of the `covered` that there are. Searches have aimed at the ids in `seen`.
    pub fn score_hollow(&self, context: &Context, covered: usize, seen: &BTreeSet<String>) -> Result<Hollow> {
        let emptied = self.emptied();
        let is_unseen = |number: u32| !seen.contains(&self.site(number).id);
        let mut survivors = Vec::new();
        for number in self.survivors(context, &emptied, usize::MAX)? {
            let site = self.site(number);
            survivors.extend(site.emptied.as_ref().map(|function| HollowSurvivor {
                file: site.file.clone(),
                line: site.line,
                function: function.name.clone(),
                reached_by: self.reaching(number).len(),
                unseen: is_unseen(number),
            }));
        }
        survivors.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let unseen = emptied.iter().filter(|number| is_unseen(**number)).count();
        Ok(Hollow {
            emptied: emptied.len(),
            killed: emptied.len() - survivors.len(),
            unseen,
            unseen_killed: unseen - survivors.iter().filter(|survivor| survivor.unseen).count(),
            skipped: covered - emptied.len(),
            survivors,
        })
    }

    /// Those of `mutants` that survive, each run alone on up to `most` of the cases that come to it.
    pub fn survivors(&self, context: &Context, mutants: &[u32], most: usize) -> Result<Vec<u32>> {
        context.start(Stage::Killing);
        let done = AtomicUsize::new(0);
        let fates = in_parallel(context.jobs(), mutants, |number| -> Result<_> {
            context.emit(Event::Progress { done: done.fetch_add(1, Ordering::Relaxed), total: mutants.len() });
            for case in self.reaching(*number).iter().take(most) {
                if self.kills(case, *number)? {
                    return Ok(None);
                }
            }
            Ok(Some(*number))
        })?;
        Ok(fates.into_iter().flatten().collect())
    }

    fn kills(&self, case: &Case, number: u32) -> Result<bool> {
        let fails = |mutants: &[u32]| self.run_with(&case.input, mutants, None).map(|run| !run.matches(&case.expect));
        // A stall of the machine is no kill.
        Ok(fails(&[number])? && !fails(&[])? && fails(&[number])?)
    }
}
