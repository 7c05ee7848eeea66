//! Has an agent work on each task in its cleanroom, and judges what it leaves.
//!
//! The outcome is a run as [`eval`] and [`report`](crate::runs::report) read it. A run that is
//! stopped goes on from the tasks that have no score.
//!
//! ```no_run
//! use clonejudge::agent::{self, Agent, Mini, Options};
//!
//! let mut options = Options::new(Agent::MiniSweAgent(Mini::default()));
//! options.model = Some("openai/gpt-5".into());
//! let report = agent::run(&clonejudge::Context::new(), &["programs/tally".into()], "runs/a".as_ref(), &options)?;
//! println!("{:?}", report.rates.resolved_rate);
//! # Ok::<(), clonejudge::Error>(())
//! ```

mod attempt;
mod command;
mod earlier;
mod mini;
mod mounts;
mod options;
mod plan;
mod price;
pub(crate) mod relay;
pub(crate) mod solving;
mod work_folder;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use options::{Agent, Command, Mini, Mount, Options};
use plan::Plan;
pub use price::Price;
use schemars::JsonSchema;
use serde::Serialize;
use solving::{Answer, Solving, Unit};

pub use super::folder::{
    agent_record::{Ended, Protocol},
    usage::Tokens,
};
use super::{
    eval::{self, Chosen},
    folder::{Folder, rates::Rates, score::Score},
};
use crate::{Context, Result};

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "AgentReport")]
#[non_exhaustive]
pub struct Report {
    /// Over every attempt at the tasks that this command was given, or at its shard of them.
    #[serde(flatten)]
    pub rates: Rates,
    /// How often this command ran the agent. The other submissions were there.
    pub worked: usize,
    /// Each attempt, as `eval` reports it.
    pub attempts: Vec<eval::Report>,
}

/// Runs the agent on each of `tasks` that has no submission in `output` yet, and judges each
/// submission that has no result. One task's fault is in its [`Score`], and never stops the rest.
pub fn run(
    context: &Context,
    tasks: &[PathBuf],
    output: &Path,
    options: &Options,
) -> Result<Report> {
    let plan = Plan::new(context, tasks, output, options)?;
    let solving = Solving {
        plan: &plan,
        tasks,
        output,
    };
    let units = options.placement.share(solving.units());
    let due = solving.due(context, &units)?;
    let given = options.placement.run(context, &solving, &due, output)?;

    let mut answers = BTreeMap::new();
    for (unit, answer) in due.into_iter().zip(given) {
        let answer = answer.unwrap_or_else(|lost| Answer::of_error(&unit, lost));
        answers.insert(unit, answer);
    }
    let mut attempts = Vec::new();
    let mut own_scores = Vec::new();
    for attempt in 0..plan.runs.len() {
        let report = report_on(context, &solving, attempt, &units, &answers)?;
        let own = report
            .tasks
            .iter()
            .filter(|score| is_among(&units, attempt, score));
        own_scores.extend(own.cloned());
        attempts.push(report);
    }
    Ok(Report {
        rates: Rates::of(&own_scores),
        worked: answers.values().filter(|answer| answer.has_worked).count(),
        attempts,
    })
}

/// Sums one attempt up as `eval` would. The report of a shard has only that shard's `units`.
fn report_on(
    context: &Context,
    solving: &Solving,
    attempt: usize,
    units: &[Unit],
    answers: &BTreeMap<Unit, Answer>,
) -> Result<eval::Report> {
    let folder = Folder::open(&solving.plan.runs[attempt], None, None)?;
    let survey = solving.survey(&folder);
    let mut scores = survey.scores(context, &folder.set)?;
    let mut judged = 0;
    for score in &mut scores {
        let Some(answer) = answers.get(&Unit::of(attempt, score)) else {
            continue;
        };
        judged += usize::from(answer.has_judged);
        // An error may have been one that kept itself from being stored.
        if score.pass_rate.is_none()
            && let Some(error) = &answer.score.error
        {
            *score = survey.completed(Score::of_error(&score.task, error.clone()));
        }
    }

    let is_shard = solving.plan.harness.options.placement.shard.is_some();
    let chosen = Chosen::of(
        scores
            .iter()
            .filter(|score| is_among(units, attempt, score)),
    );
    let chosen = (is_shard || chosen.tasks.len() < scores.len()).then_some(chosen);
    if is_shard {
        scores.retain(|score| is_among(units, attempt, score));
    } else {
        folder.sum_up(&scores)?;
    }
    Ok(eval::Report::of(&folder, scores, chosen, judged))
}

/// Whether a score of this attempt is that of one of `units`, which are sorted.
fn is_among(units: &[Unit], attempt: usize, score: &Score) -> bool {
    units.binary_search(&Unit::of(attempt, score)).is_ok()
}
