//! The answer of `harvest`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::task::{date::Date, patch::manifest::StatementSource, quality::Grade};

/// What came of one commit.
pub type Outcome = Result<Harvested, Dropped>;

/// The answer of [`run`](super::run).
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "HarvestReport")]
#[non_exhaustive]
pub struct Report {
    /// How many commits were looked at.
    pub seen: usize,
    /// How many of them passed the rules that need no run.
    pub candidates: usize,
    /// The tasks, the newest first.
    pub tasks: Vec<Harvested>,
    /// Every other commit that was looked at.
    pub dropped: Vec<Dropped>,
    /// The wall-clock time.
    pub seconds: f64,
}

/// A commit that is now a task.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Harvested {
    /// The task's name, which is its folder's.
    pub name: String,
    /// The commit's id.
    pub commit: String,
    /// The first line of its message. Unescaped.
    pub subject: String,
    /// The day on which the first of its work was written.
    pub date: Date,
    /// What its statement was made of.
    pub statement: Option<StatementSource>,
    /// How many tests show the fix.
    pub fail_to_pass: usize,
    /// How many more must go on passing.
    pub pass_to_pass: usize,
    /// Its grade. Null if it has been edited since it was verified.
    pub grade: Option<Grade>,
    /// False if an earlier harvest made it.
    pub new: bool,
}

/// A commit that gave no task.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DroppedCommit")]
#[non_exhaustive]
pub struct Dropped {
    /// The commit's id.
    pub commit: String,
    /// The first line of its message. Unescaped.
    pub subject: String,
    /// Why it was dropped, as a fixed name.
    pub rule: Rule,
    /// The same in words, perhaps with the end of a log. Unescaped.
    pub reason: String,
}

/// Why a commit is dropped. The rules that need no run come first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "HarvestRule")]
#[non_exhaustive]
pub enum Rule {
    /// It has no parent.
    FirstCommit,
    /// It adds to no test, and changes none.
    NoTests,
    /// It changes no source file.
    NoCode,
    /// It changes too many source files, or its fix is past the limit of a patch.
    TooLarge,
    /// It brings one lasting branch into another.
    BranchMerge,
    /// Its tests need a change to how the project is built, which no statement would ask for.
    TestSetup,
    /// No runner is known for the project.
    UnknownProject,
    /// No test always fails before it and passes after it.
    NoProof,
    /// Its tests use a private name that it introduces.
    Underivable,
    /// The cleanroom would give its fix away.
    Leaks,
    /// It could not be tried on this machine. The next harvest tries it again.
    Fault,
}

impl Rule {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::FirstCommit => "first_commit",
            Self::NoTests => "no_tests",
            Self::NoCode => "no_code",
            Self::TooLarge => "too_large",
            Self::BranchMerge => "branch_merge",
            Self::TestSetup => "test_setup",
            Self::UnknownProject => "unknown_project",
            Self::NoProof => "no_proof",
            Self::Underivable => "underivable",
            Self::Leaks => "leaks",
            Self::Fault => "fault",
        }
    }

    /// Whether a commit that is dropped by it was a candidate.
    pub fn is_of_a_candidate(self) -> bool {
        self >= Self::UnknownProject
    }
}

impl Report {
    pub(super) fn of(outcomes: impl Iterator<Item = Outcome>, took: Duration) -> Self {
        let mut tasks = Vec::new();
        let mut dropped = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(task) => tasks.push(task),
                Err(commit) => dropped.push(commit),
            }
        }
        let tried = dropped
            .iter()
            .filter(|commit| commit.rule.is_of_a_candidate());
        Self {
            seen: tasks.len() + dropped.len(),
            candidates: tasks.len() + tried.count(),
            tasks,
            dropped,
            seconds: took.as_millis() as f64 / 1000.0,
        }
    }
}

/// A candidate's name, and what came of it in a few words.
pub fn news(outcome: &Outcome) -> Option<(String, String)> {
    match outcome {
        Ok(task) if task.new => Some((task.name.clone(), "verified".into())),
        Ok(task) => Some((task.name.clone(), "there already".into())),
        Err(dropped) if dropped.rule.is_of_a_candidate() => {
            let news = format!("dropped, {}", dropped.rule.name());
            Some((format!("{:.10}", dropped.commit), news))
        }
        Err(_) => None,
    }
}
