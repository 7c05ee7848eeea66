//! Scores a rewrite against a task's suite.
//!
//! Inputs go into the sandbox and observations come out. Expected outputs stay in this process.

mod attempt;
mod baseline;
mod blame;
pub(crate) mod choice;
mod failures;
mod features;
mod fresh;
mod history;
mod judgement;
mod junit;
mod loaded;
mod omissions;
mod opinion;
mod patch_account;
mod review;
mod suite_run;
mod usage;
mod visible;
mod warm;

use std::time::{Duration, Instant};

pub use clonejudge_testgen::compare::{Channel, Difference};
pub use failures::Failure;
pub use features::{FeatureResult, FeatureState, PlainCases};
pub use fresh::Fresh;
pub use judgement::{CaseResult, Judgement, Outcome, ProgramBenchFigure, Verdict};
pub use loaded::Judge;
pub use omissions::LeftOut;
pub use opinion::Review;
pub use patch_account::{Check, PatchAccount};
pub use usage::{Resources, Usage};
pub use visible::VisibleCases;

use crate::{Context, Result, Task};
pub use crate::{
    original::submission::{Compilation, Disguised, Rewrite, Size},
    sandbox::LimitMethod,
};

/// The share of its scored cases from which a rewrite counts as almost resolved.
pub(crate) const ALMOST_RESOLVED_PERCENT: usize = 95;

/// How much a judgement tells of the cases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reveal {
    /// The score alone.
    None,
    /// Each case's id, name and outcome, and how each feature fares.
    Names,
    /// Also the inputs and diffs of failures.
    #[default]
    Diffs,
}

/// How to judge.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// How much to tell of the cases.
    pub reveal: Reveal,
    /// Run only the cases with these ids or names. The result is then not official.
    pub cases: Vec<String>,
    /// Run only the cases whose names this regular expression matches, anywhere in them, and those
    /// in `cases`. The result is then not official.
    pub filter: Option<String>,
    /// What is not compared. The result is then not official.
    pub ignore: Vec<Channel>,
    /// Run no case that uses one of these options, choices, subcommands or variables. The result is then not official.
    pub exclude: Vec<String>,
    /// Run no case after the first that fails; the rest count as failed. The result is then not official.
    pub fail_fast: bool,
    /// Build the submission even if the same content has been built, and do not keep the build.
    pub no_cache: bool,
    /// When to stop starting cases; the rest count as failed. By default it follows from the number of cases and
    /// the original's times.
    pub deadline: Option<Duration>,
    /// Afterwards, search for this long for new inputs on which the rewrite differs.
    pub fresh: Option<Duration>,
}

impl Options {
    /// Whether anything is set that only the judging of a rewrite can honour.
    pub(crate) fn has_any_for_rewrites(&self) -> bool {
        let common = Self {
            reveal: self.reveal,
            ..Self::default()
        };
        *self != common
    }
}

/// Judges one rewrite. Whatever is wrong with it is in the [`Judgement`]; an error means that there is no score.
/// Nothing is fetched, and nothing is written to the task or the submission. To judge many, load a [`Judge`].
pub fn run(
    context: &Context,
    task: &Task,
    rewrite: &Rewrite,
    options: &Options,
) -> Result<Judgement> {
    let started = Instant::now();
    let judgement = Judge::load(context, task)?.run(rewrite, options)?;
    Ok(Judgement {
        seconds: judgement::seconds(started.elapsed()),
        ..judgement
    })
}

/// Which cases [`run_and_remember`] runs, of those that its options choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Among {
    /// Every chosen case.
    All,
    /// The cases that failed when they were last run. The result is not official, and it is an error if there are none.
    Failed,
}

/// As [`run`], and keeps the ids of the failed cases in the user's cache for [`Among::Failed`]. Only cases that are
/// run and revealed change what is kept.
pub fn run_and_remember(
    context: &Context,
    task: &Task,
    rewrite: &Rewrite,
    options: &Options,
    among: Among,
) -> Result<Judgement> {
    let started = Instant::now();
    let judge = Judge::load(context, task)?;
    let failed = match among {
        Among::All => None,
        Among::Failed => Some(judge.last_failures()?),
    };
    let mut judgement = judge.run_among(context, rewrite, options, failed.as_ref())?;
    if among == Among::Failed && judgement.verdict == Verdict::Resolved {
        judgement
            .warnings
            .push("only cases that failed last time were run; judge the whole suite next".into());
    }
    if let Err(error) = history::remember(task, &judgement)
        && judgement.verdict == Verdict::Failed
    {
        judgement.warnings.push(format!(
            "the failures are not remembered for `--failed`: {error}"
        ));
    }
    Ok(Judgement {
        seconds: judgement::seconds(started.elapsed()),
        ..judgement
    })
}
