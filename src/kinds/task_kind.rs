//! What a kind of task must answer, so that it can be worked on, judged and reported like any
//! other.

use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{figures::Figures, foreign::Format, workspace::Workspace};
use crate::{
    Context, Error, Result,
    stages::{
        judge::{self, Judgement, Rewrite},
        patch,
    },
    task::{date::Date, programbench},
};

/// The names of a submission that is an archive of a workspace.
pub const ARCHIVE_NAMES: &[&str] = &[
    "submission.tar.gz",
    "submission.tgz",
    "submission.tar.zst",
    "submission.tar",
    "submission.zip",
];

/// The settings of each kind of task that has any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// For ProgramBench's tasks.
    pub programbench: programbench::Settings,
    /// For patch tasks.
    pub patch: patch::Settings,
}

/// An agent's limits, where they differ with the kind of task.
#[derive(Clone, Copy)]
pub struct AgentLimits {
    /// The most calls of the model.
    pub steps: NonZeroU64,
    /// The most time for one command.
    pub timeout: Duration,
}

pub const REWRITE_LIMITS: AgentLimits = AgentLimits::new(1000, 180);

impl AgentLimits {
    pub const fn new(steps: u64, seconds: u64) -> Self {
        Self {
            steps: NonZeroU64::new(steps).expect("an agent has a step"),
            timeout: Duration::from_secs(seconds),
        }
    }
}

/// What is known of a kind before any task of it is read.
pub struct Kind {
    /// The file that marks a folder as a task of this kind.
    pub manifest: &'static str,
    /// Whether a folder with that file is of this kind, since two kinds may share a manifest's name.
    pub claims: fn(folder: &Path) -> bool,
    /// The names that a submission may have in a run. An agent's work is stored under the first.
    pub submission_names: &'static [&'static str],
    /// Whether a submission is text, which a file of predictions can hold.
    pub takes_predictions: bool,
    /// What an agent is asked to do, unless the user has a prompt.
    pub statement: &'static str,
    /// An agent's limits, unless the user sets others.
    pub limits: AgentLimits,
    /// Whether a task of this name is only an example, which is left out of a set that has other tasks.
    pub is_example: fn(name: &str) -> bool,
    /// Whether a folder is a task of this kind that nothing can be judged on. It is left out of a set.
    pub is_set_apart: fn(folder: &Path) -> bool,
    /// What a task in a folder says of itself, as far as that can be read.
    pub labels: fn(folder: &Path) -> Labels,
    pub foreign: Format,
    pub load: Load,
}

/// What reports choose and group tasks by.
#[derive(Default)]
pub struct Labels {
    pub date: Option<Date>,
    pub language: Option<String>,
}

/// Reads a task, and refuses one that could not be judged as it stands.
type Load = fn(name: &str, folder: &Path, settings: &Settings) -> Result<Box<dyn TaskKind>>;

/// One task, of any kind.
pub trait TaskKind: Send + Sync {
    fn kind(&self) -> &'static Kind;

    /// A digest of all that decides a score, apart from the suite and the setting.
    fn task_sha256(&self) -> Result<String>;

    /// The hash of its tests. It is unknown while some of them are still to be downloaded.
    fn suite_sha256(&self) -> Result<Option<String>>;

    /// The same hash, if the task has it stored. A report does not wait for it to be computed.
    fn stored_suite_sha256(&self) -> Option<String> {
        None
    }

    /// Whatever the user has chosen, outside the task, that a score depends on.
    fn setting(&self) -> Option<String> {
        None
    }

    /// Whether a canonical path is, holds or lies in something that a solver must not see.
    fn would_expose(&self, path: &Path) -> bool;

    /// What an agent is asked to do. `general` is the statement of its kind, or the user's prompt.
    fn statement(&self, general: &str) -> String {
        general.into()
    }

    /// A submission that is known to be right, if the task has one.
    fn real_answer(&self) -> Option<PathBuf> {
        None
    }

    /// Gets ready for an agent to work on the task. This may build the original or pull an image.
    fn workspace<'a>(&'a self, context: &'a Context) -> Result<Box<dyn Workspace + 'a>>;

    /// Judges a submission. Whatever is wrong with it is in the judgement, unless it cannot be
    /// unpacked: that may be an error with [`Cause::BadSubmission`](crate::Cause::BadSubmission).
    fn judge(&self, context: &Context, submission: &Path) -> Result<Judged>;

    /// Gets ready to judge many submissions.
    fn scorer(&self, _context: &Context) -> Result<Box<dyn Scorer>> {
        let error = Error::input("only a task with a task.toml can be loaded");
        Err(error.remedy("`clonejudge eval` judges this kind of task"))
    }

    /// Reads the file in which another harness keeps its result, unless we wrote that file
    /// ourselves.
    fn import(&self, _result: &Path) -> Result<Option<Import>> {
        Ok(None)
    }

    /// Adds to a stored score's figures what has been learnt of the same suite since.
    fn refresh(&self, _figures: &mut Figures) {}
}

/// Judges many submissions to one task, and keeps whatever makes that quick.
pub trait Scorer: Send + Sync {
    /// `context` has the jobs and the cancel flag of this one judging.
    fn judge(
        &self,
        context: &Context,
        submission: &Rewrite,
        options: &judge::Options,
    ) -> Result<Judgement>;
}

/// What came of a submission.
pub struct Judged {
    pub judgement: Judgement,
    pub guarantee: Guarantee,
    pub figures: Figures,
    /// The same result as another harness's tools read it.
    pub foreign: serde_json::Value,
}

/// A result of another harness's.
pub enum Import {
    Whole(Box<Judged>),
    /// It cannot be scored, for this reason.
    Partial(String),
}

/// How far a score can be trusted against a rewrite that cheats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Guarantee {
    /// No expected output entered a sandbox.
    Isolated,
    /// The tests ran in one container with the rewrite, which could have read them or forged their results.
    BesideRewrite,
    /// The patch ran in the tests' own processes. Code that knows their names could forge their results.
    BesidePatch,
}
