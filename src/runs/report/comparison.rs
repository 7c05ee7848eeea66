//! How one run differs from another, task by task.

use std::collections::HashSet;

use clonejudge_testgen::in_parallel;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Interval, OpenedRun};
use crate::{
    Context, Result,
    runs::folder::score::{Score, Standing},
    stages::judge::{Judgement, Outcome},
};

/// The second of two runs against the first, on the tasks for which both have a score of the same suite.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Comparison {
    /// The name of the run that was named first.
    pub first: String,
    /// The name of the other run.
    pub second: String,
    /// How many tasks are compared.
    pub tasks: usize,
    /// The second run's mean pass rate on those tasks, less the first's.
    pub mean_difference: f64,
    /// The interval of that difference, with the tasks paired.
    pub interval: Interval,
    /// The tasks that the first alone resolves.
    pub only_first: Vec<String>,
    /// The tasks that the second alone resolves.
    pub only_second: Vec<String>,
    /// The tasks on which they differ, the largest difference first.
    pub changes: Vec<Change>,
}

/// One task on which two runs differ.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The task's name.
    pub task: String,
    /// The first run's pass rate.
    pub first: f64,
    /// The second run's pass rate.
    pub second: f64,
    /// Required cases that the second alone passes.
    pub fixed: usize,
    /// Required cases that the first alone passes.
    pub broken: usize,
}

/// The ids of the cases that passed.
pub fn passed(judgement: Option<&Judgement>) -> HashSet<&str> {
    let cases = judgement.into_iter().flat_map(|judgement| &judgement.cases);
    cases
        .filter(|case| case.outcome == Outcome::Pass)
        .map(|case| case.id.as_str())
        .collect()
}

/// A score that names no suite fits any.
pub fn share_a_suite(one: &Score, other: &Score) -> bool {
    match (&one.suite_sha256, &other.suite_sha256) {
        (Some(one), Some(other)) => one == other,
        _ => true,
    }
}

/// Gives `None` if the runs have no task to compare.
pub fn compare(
    context: &Context,
    first: &OpenedRun,
    second: &OpenedRun,
) -> Result<Option<Comparison>> {
    let pairs = comparable_scores(first, second);
    if pairs.is_empty() {
        return Ok(None);
    }
    let mut changes = in_parallel(context.jobs(), &pairs, |(one, other)| {
        context.check_cancelled()?;
        let before = first.judgement(&one.task)?;
        let after = second.judgement(&one.task)?;
        let before = passed(before.as_ref());
        let after = passed(after.as_ref());
        Result::Ok(Change {
            task: one.task.clone(),
            first: one.pass_rate.unwrap_or_default(),
            second: other.pass_rate.unwrap_or_default(),
            fixed: after.difference(&before).count(),
            broken: before.difference(&after).count(),
        })
    })?;
    let differences: Vec<_> = changes.iter().map(Change::difference).collect();
    changes.retain(|change| change.fixed + change.broken > 0 || change.first != change.second);
    changes.sort_by(|one, other| other.difference().abs().total_cmp(&one.difference().abs()));

    let mut only_first = Vec::new();
    let mut only_second = Vec::new();
    for (one, other) in &pairs {
        match (one.verdict, other.verdict) {
            (Standing::Resolved, Standing::Resolved) => {}
            (Standing::Resolved, _) => only_first.push(one.task.clone()),
            (_, Standing::Resolved) => only_second.push(one.task.clone()),
            _ => {}
        }
    }
    Ok(Some(Comparison {
        first: first.name.clone(),
        second: second.name.clone(),
        tasks: pairs.len(),
        mean_difference: differences.iter().sum::<f64>() / pairs.len() as f64,
        interval: Interval::of_mean(&differences, -1.0),
        only_first,
        only_second,
        changes,
    }))
}

/// Both runs' scores, for each task on which both have one of the same suite.
pub fn comparable_scores<'a>(
    first: &'a OpenedRun,
    second: &'a OpenedRun,
) -> Vec<(&'a Score, &'a Score)> {
    let mut pairs = Vec::new();
    for one in &first.scores {
        if let Some(other) = second.score(&one.task)
            && one.pass_rate.is_some()
            && other.pass_rate.is_some()
            && share_a_suite(one, other)
        {
            pairs.push((one, other));
        }
    }
    pairs
}

impl Change {
    fn difference(&self) -> f64 {
        self.second - self.first
    }
}
