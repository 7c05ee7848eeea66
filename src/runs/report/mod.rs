//! Sets runs side by side: a leaderboard with its uncertainty, and a page that leads down to each
//! failing case.

mod cells;
mod comparison;
mod detail;
mod flags;
mod interval;
mod measures;
mod names;
mod opened;
mod page;
mod warnings;

use std::{
    cmp::Ordering,
    path::{Path, PathBuf},
};

pub use comparison::{Change, Comparison};
pub use flags::{Flag, FlagName};
pub use interval::Interval;
pub use measures::{Difference, Group, Pairing};
pub(super) use names::find_runs;
pub(super) use opened::OpenedRun;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Context, Error, ErrorKind, Result,
    base::store::FileDraft,
    runs::folder::{
        rates::Rates,
        score::{Score, Standing, weak_suites},
    },
    stages::judge::Reveal,
    task::date::Date,
};

/// What to report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A folder of tasks to be every run's set, in place of its `run.json`.
    pub tasks: Option<PathBuf>,
    /// Keep to the tasks that are dated after this day, such as a model's cut-off.
    pub after: Option<Date>,
    /// Also write one self-contained page to this file.
    pub html: Option<PathBuf>,
    /// How much to tell of the cases. Short of diffs, logs and messages are left out too, since they may quote cases.
    pub reveal: Reveal,
}

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "RunsReport")]
#[non_exhaustive]
pub struct Report {
    /// The runs, the best first: by the share resolved, then almost resolved, then the mean pass rate.
    pub runs: Vec<Run>,
    /// How two runs differ. Null unless there are exactly two runs, with a task in common.
    pub comparison: Option<Comparison>,
    /// Each other run against the best, task by task: on all tasks, and then in each language if there are several.
    pub pairings: Vec<Pairing>,
    /// What needs a look.
    pub flags: Vec<Flag>,
    /// The day that every task is dated after. Null if the tasks were not chosen by date.
    pub after: Option<Date>,
    /// The names of the tasks that any run was judged on with a suite graded weak.
    pub weak_suites: Vec<String>,
    /// Why the runs may not be comparable. Unescaped.
    pub warnings: Vec<String>,
}

/// One line of the leaderboard. The intervals are null where the rates are.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    /// Its folder's name, or its path where names would not tell runs apart.
    pub name: String,
    /// The model that its agent had, if `run` has recorded one. Unescaped.
    pub model: Option<String>,
    /// The headline.
    #[serde(flatten)]
    pub rates: Rates,
    /// The interval of `resolved_rate`.
    pub resolved_interval: Option<Interval>,
    /// The interval of `almost_rate`.
    pub almost_interval: Option<Interval>,
    /// The interval of `mean_pass_rate`.
    pub mean_pass_interval: Option<Interval>,
    /// The mean cost in US dollars, over the tasks for which it is known.
    pub mean_cost: Option<f64>,
    /// The mean number of calls of the model, over the tasks for which it is known.
    pub mean_steps: Option<f64>,
    /// The mean of the tokens read and written, over the tasks for which they are known.
    pub mean_tokens: Option<f64>,
    /// The mean time of the agent's work, over the tasks for which it is known.
    pub mean_seconds: Option<f64>,
    /// The mean score of the reviews, over the tasks that have one.
    pub mean_review: Option<f64>,
    /// Its tasks in each language.
    pub languages: Vec<Group>,
    /// How often its agent was started afresh, over all tasks.
    pub restarts: u64,
    /// How many tasks have a pass rate in each tenth from 0, and last how many are resolved.
    pub distribution: [usize; 11],
    /// Every task of its set, by name.
    pub tasks: Vec<Score>,
}

/// Reads the results in `runs`, ours or another harness's, and judges nothing. A folder of attempts
/// stands for each of them.
pub fn run(context: &Context, runs: &[PathBuf], options: &Options) -> Result<Report> {
    let draft = options.html.as_deref().map(draft).transpose()?;
    let mut opened = Vec::new();
    for (name, path) in find_runs(runs)? {
        opened.push(OpenedRun::new(context, name, &path, options)?);
    }
    let comparison = match &opened[..] {
        [first, second] => comparison::compare(context, first, second)?,
        _ => None,
    };
    opened.sort_by(best_first);
    let line = |run| Run::of(run, options.reveal);
    let report = Report {
        runs: opened.iter().map(line).collect(),
        comparison,
        pairings: measures::pairings(&opened),
        flags: flags::find(&opened),
        after: options.after.clone(),
        weak_suites: weak_suites(opened.iter().flat_map(|run| &run.scores)),
        warnings: warnings::find(&opened, options.reveal),
    };
    if let Some(draft) = draft {
        draft.commit_text(&page::render(context, &report, &opened, options.reveal)?)?;
    }
    Ok(report)
}

fn best_first(one: &OpenedRun, other: &OpenedRun) -> Ordering {
    let rank = |run: &OpenedRun| {
        let rates = Rates::of(&run.scores);
        [rates.resolved_rate, rates.almost_rate, rates.mean_pass_rate]
    };
    let order = rank(other).partial_cmp(&rank(one));
    order.unwrap_or(Ordering::Equal)
}

/// Begins the page's file, so that a bad path is refused ahead of any long work.
fn draft(path: &Path) -> Result<FileDraft> {
    let refuse = |why: &str| Error::input(format!("cannot write {}: {why}", path.display()));
    if path.exists() && !path.is_file() {
        return Err(refuse("it is not a regular file"));
    }
    let real = path
        .canonicalize()
        .or_else(|_| std::path::absolute(path))
        .map_err(|error| refuse(&error.to_string()))?;
    std::fs::create_dir_all(real.parent().unwrap_or(&real))
        .map_err(|error| refuse(&error.to_string()))?;
    FileDraft::begin(&real).map_err(|error| Error {
        kind: ErrorKind::Input,
        remedy: None,
        ..error
    })
}

impl Run {
    fn of(run: &OpenedRun, reveal: Reveal) -> Self {
        let scores = &run.scores;
        let rates = Rates::of(scores);
        let interval = |share| Interval::of_share(share, scores.len());
        let pass_rates: Vec<_> = scores.iter().filter_map(|score| score.pass_rate).collect();
        let efforts = scores.iter().filter_map(|score| score.effort);
        let mut tasks = scores.clone();
        if reveal != Reveal::Diffs {
            for score in &mut tasks {
                remove_messages(score);
            }
        }
        Self {
            name: run.name.clone(),
            model: run.agent().and_then(|agent| agent.model),
            rates,
            resolved_interval: rates.resolved_rate.map(interval),
            almost_interval: rates.almost_rate.map(interval),
            mean_pass_interval: rates.complete.then(|| Interval::of_mean(&pass_rates, 0.0)),
            mean_cost: measures::mean(scores, measures::cost),
            mean_steps: measures::mean(scores, measures::steps),
            mean_tokens: measures::mean(scores, measures::tokens),
            mean_seconds: measures::mean(scores, measures::seconds),
            mean_review: measures::mean(scores, measures::review),
            languages: measures::by_language(scores),
            restarts: efforts.map(|effort| effort.restarts).sum(),
            distribution: distribution(scores),
            tasks,
        }
    }
}

fn distribution(scores: &[Score]) -> [usize; 11] {
    let mut counts = [0; 11];
    for score in scores.iter().filter(|score| score.pass_rate.is_some()) {
        let bar = match (score.passed, score.total) {
            _ if score.verdict == Standing::Resolved => 10,
            (Some(passed), Some(total @ 1..)) => (10 * passed / total).min(9),
            _ => 0,
        };
        counts[bar] += 1;
    }
    counts
}

/// A message may quote a case or a path.
fn remove_messages(score: &mut Score) {
    score.reason = None;
    score.warnings.clear();
    score.error = None;
    if let Some(review) = &mut score.review {
        review.defects.clear();
        review.summary.clear();
        review.failure = None;
    }
    if let Some(suite) = &mut score.suite
        && let Some(quality) = &mut suite.quality
    {
        quality.reasons.clear();
    }
}
