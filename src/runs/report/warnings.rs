//! Why the runs of a report may not be comparable.

use std::collections::BTreeSet;

use super::OpenedRun;
use crate::{base::error::abridged, runs::folder::score::Standing, stages::judge::Reveal};

pub fn find(runs: &[OpenedRun], reveal: Reveal) -> Vec<String> {
    let mut warnings = Vec::new();
    different_tasks(runs, &mut warnings);
    different_reviewers(runs, &mut warnings);
    for run in runs {
        outdated(run, &mut warnings);
    }
    for run in runs {
        restarted(run, &mut warnings);
    }
    // A folder's own warnings may quote paths.
    if reveal == Reveal::Diffs {
        for run in runs {
            for warning in &run.folder.warnings {
                warnings.push(format!("{}: {warning}", run.name));
            }
        }
    }
    warnings
}

/// Adds a warning that ends in a list of tasks, if there is any task.
fn warn(warnings: &mut Vec<String>, start: &str, tasks: &[String]) {
    if !tasks.is_empty() {
        warnings.push(format!("{start} {}", abridged(tasks)));
    }
}

fn different_tasks(runs: &[OpenedRun], warnings: &mut Vec<String>) {
    let all_scores = runs.iter().flat_map(|run| &run.scores);
    let tasks: BTreeSet<_> = all_scores.map(|score| &score.task).collect();
    let mut not_in_all = Vec::new();
    let mut on_several_suites = Vec::new();
    for task in tasks {
        let scores: Vec<_> = runs.iter().filter_map(|run| run.score(task)).collect();
        if scores.len() < runs.len() {
            not_in_all.push(task.clone());
        }
        let suites = scores.iter().flat_map(|score| &score.suite_sha256);
        if BTreeSet::from_iter(suites).len() > 1 {
            on_several_suites.push(task.clone());
        }
    }
    let start = "the rates are over different sets; not every run has";
    warn(warnings, start, &not_in_all);
    let start = "the runs were judged on different suites of";
    warn(warnings, start, &on_several_suites);
}

fn different_reviewers(runs: &[OpenedRun], warnings: &mut Vec<String>) {
    let reviews = runs
        .iter()
        .flat_map(|run| &run.scores)
        .flat_map(|score| &score.review);
    let scored = reviews.filter(|review| review.score.is_some());
    let models = Vec::from_iter(BTreeSet::from_iter(
        scored.map(|review| review.model.clone()),
    ));
    if models.len() > 1 {
        warn(warnings, "the reviews are by different models:", &models);
    }
}

fn outdated(run: &OpenedRun, warnings: &mut Vec<String>) {
    let mut gone = Vec::new();
    let mut changed = Vec::new();
    for score in run.scores.iter().filter(|score| score.outdated) {
        if score.verdict == Standing::Missing {
            gone.push(score.task.clone());
        } else {
            changed.push(score.task.clone());
        }
    }
    let name = &run.name;
    let start = format!("{name}: counted as 0, since the submission that was judged has gone:");
    warn(warnings, &start, &gone);
    let start = format!("{name}: judged on an earlier suite or settings:");
    warn(warnings, &start, &changed);
}

fn restarted(run: &OpenedRun, warnings: &mut Vec<String>) {
    let mut tasks = Vec::new();
    for score in &run.scores {
        if let Some(effort) = score.effort
            && effort.restarts > 0
        {
            tasks.push(format!("{} (try {})", score.task, effort.restarts + 1));
        }
    }
    let start = format!("{}: the agent was started afresh on", run.name);
    warn(warnings, &start, &tasks);
}
