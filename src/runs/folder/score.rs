//! What one task of a run comes to.

use std::{collections::BTreeSet, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effort::Effort;
use crate::{
    Error,
    base::store::FORMAT,
    kinds::{self, Figures, Guarantee, Judged, OfficialFigures},
    stages::judge::{ALMOST_RESOLVED_PERCENT, Review, Verdict, VisibleCases},
    task::{
        date::Date,
        quality::{Grade, Quality},
    },
};

/// What became of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// Every required case passed.
    Resolved,
    /// A required case did not.
    Failed,
    /// The submission made no executable.
    BuildFailed,
    /// The patch does not apply to the base.
    ApplyFailed,
    /// The submission holds a disguised copy of the original, or the patch forges its results.
    Disqualified,
    /// There is no submission. It counts as 0.
    Missing,
    /// The submission cannot be taken in. It counts as 0.
    Corrupt,
    /// The task or the machine is at fault. There is no score, and the next `eval` or `run` tries again.
    Error,
    /// The agent has not finished, or the submission has not been judged on the suite as it is. There is no score.
    Pending,
}

/// One task of a run. Stored as `RUN/<task>/result.json`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Score {
    /// The version of the format: 1.
    pub format: u32,
    /// The name of the task's folder.
    pub task: String,
    /// What became of it.
    pub verdict: Standing,
    /// Scored cases passed. Null if none was judged.
    pub passed: Option<usize>,
    /// Scored cases. Null if none was judged.
    pub total: Option<usize>,
    /// The share of scored cases passed, from 0 to 1. Null if there is no score.
    pub pass_rate: Option<f64>,
    /// Its score by a benchmark's own rules.
    #[serde(flatten)]
    pub official: OfficialFigures,
    /// Whether the expected outputs were kept from the rewrite. Null if no case was judged.
    pub guarantee: Option<Guarantee>,
    /// Whether it was read from another harness's result, which no hash ties to the submission.
    pub imported: bool,
    /// Whether its submission has gone since it was judged, or in a report, its suite or settings have changed.
    #[serde(default)]
    pub outdated: bool,
    /// Why no case was run. Unescaped.
    pub reason: Option<String>,
    /// What was forgiven or cut short. Unescaped.
    pub warnings: Vec<String>,
    /// The SHA-256 of the submission's archive.
    pub submission_sha256: Option<String>,
    /// The suite's hash.
    pub suite_sha256: Option<String>,
    /// A digest of the task's settings and its original.
    pub task_sha256: Option<String>,
    /// For a task that is tested in an image of its own, the name of its image, and whether its tests had a network.
    pub setting: Option<String>,
    /// How strong the suite is.
    pub suite: Option<Figures>,
    /// What the agent spent, where that is known. It is read afresh each time, and stored as null.
    pub effort: Option<Effort>,
    /// The task's date, if it has one.
    #[serde(default)]
    pub date: Option<Date>,
    /// The task's language, if that is known. Unescaped.
    #[serde(default)]
    pub language: Option<String>,
    /// Whether the submission is a patch that changes nothing.
    #[serde(default)]
    pub empty_patch: bool,
    /// How many underivable names and messages the patch holds. Any is a sign that the real fix has leaked.
    #[serde(default)]
    pub underivable: usize,
    /// How the rewrite did on the cases that its solver was shown. Null if the task shows none.
    #[serde(default)]
    pub visible: Option<VisibleCases>,
    /// A model's review of this submission, if there is one. It is read afresh each time, and stored as null.
    #[serde(default)]
    pub review: Option<Review>,
    /// The wall-clock time of the judging.
    pub seconds: f64,
    /// Why there is no score, on `error`.
    pub error: Option<Error>,
}

impl Standing {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Resolved => "resolved",
            Self::Failed => "failed",
            Self::BuildFailed => "build_failed",
            Self::ApplyFailed => "apply_failed",
            Self::Disqualified => "disqualified",
            Self::Missing => "missing",
            Self::Corrupt => "corrupt",
            Self::Error => "error",
            Self::Pending => "pending",
        }
    }
}

impl Score {
    /// The score of a task of which no case was judged.
    pub(crate) fn bare(task: &str, verdict: Standing, reason: impl Into<String>) -> Self {
        Self {
            format: FORMAT,
            task: task.into(),
            verdict,
            passed: None,
            total: None,
            pass_rate: matches!(verdict, Standing::Missing | Standing::Corrupt).then_some(0.0),
            official: OfficialFigures::default(),
            guarantee: None,
            imported: false,
            outdated: false,
            reason: Some(reason.into()).filter(|reason| !reason.is_empty()),
            warnings: Vec::new(),
            submission_sha256: None,
            suite_sha256: None,
            task_sha256: None,
            setting: None,
            suite: None,
            effort: None,
            date: None,
            language: None,
            empty_patch: false,
            underivable: 0,
            visible: None,
            review: None,
            seconds: 0.0,
            error: None,
        }
    }

    pub(crate) fn of_error(task: &str, error: Error) -> Self {
        Self {
            error: Some(error),
            ..Self::bare(task, Standing::Error, "")
        }
    }

    pub(crate) fn of(task: &str, judged: &Judged) -> Self {
        let judgement = &judged.judgement;
        let verdict = match judgement.verdict {
            Verdict::Resolved => Standing::Resolved,
            Verdict::Failed => Standing::Failed,
            Verdict::BuildFailed => Standing::BuildFailed,
            Verdict::ApplyFailed => Standing::ApplyFailed,
            Verdict::Disqualified => Standing::Disqualified,
            Verdict::Corrupt => Standing::Corrupt,
            Verdict::Error => Standing::Error,
        };
        let build = judgement.build.as_ref();
        let reason = match (judgement.disguised.first(), &judgement.patch) {
            (Some(copy), _) => Some(copy.to_string()),
            (None, Some(patch)) => patch.reason.clone(),
            (None, None) => build.and_then(|build| build.failure.clone()),
        };
        let mut warnings = judgement.warnings.clone();
        if let Some(first) = judgement.removed.first() {
            warnings.push(format!("deleted a copy of the original: {first}"));
        }
        let counts = judgement.passed.zip(judgement.total);
        Self {
            passed: judgement.passed,
            total: judgement.total,
            pass_rate: counts.map(|(passed, total)| passed as f64 / total.max(1) as f64),
            official: OfficialFigures::of(judgement),
            guarantee: Some(judged.guarantee),
            reason,
            warnings,
            suite_sha256: judgement.suite_sha256.clone(),
            suite: Some(judged.figures.clone()),
            empty_patch: judgement.patch.as_ref().is_some_and(|patch| patch.empty),
            underivable: judgement
                .patch
                .as_ref()
                .map_or(0, |patch| patch.underivable.len()),
            visible: judgement.visible,
            seconds: judgement.seconds,
            ..Self::bare(task, verdict, "")
        }
    }

    /// Takes the task's date and language from its folder, where that can still be read.
    pub(crate) fn label(&mut self, task: &Path) {
        let labels = (kinds::presumed(task).labels)(task);
        self.date = labels.date.or(self.date.take());
        self.language = labels.language.or(self.language.take());
    }

    /// What came of the task, in a few words.
    pub(crate) fn news(&self) -> String {
        let verdict = self.qualified_verdict();
        match (self.passed, self.total) {
            (Some(passed), Some(total)) => format!("{verdict}, {passed} of {total}"),
            _ => verdict,
        }
    }

    /// The verdict's name, with `on a weak suite` where that is so.
    pub fn qualified_verdict(&self) -> String {
        let caveat = if self.has_weak_suite() {
            " on a weak suite"
        } else {
            ""
        };
        format!("{}{caveat}", self.verdict.name())
    }

    /// The grade of the suite that it was judged on, if that has one.
    pub fn quality(&self) -> Option<&Quality> {
        self.suite.as_ref()?.quality.as_ref()
    }

    /// Whether it was judged on a suite that is graded weak.
    pub(crate) fn has_weak_suite(&self) -> bool {
        self.quality()
            .is_some_and(|quality| quality.grade == Grade::Weak)
    }

    /// Whether it passes 95% of its scored cases or more.
    pub(crate) fn is_almost(&self) -> bool {
        self.passed.zip(self.total).is_some_and(|(passed, total)| {
            passed > 0 && 100 * passed >= ALMOST_RESOLVED_PERCENT * total
        })
    }
}

/// The names of the tasks that were judged on weak suites, sorted and each once.
pub fn weak_suites<'a>(scores: impl IntoIterator<Item = &'a Score>) -> Vec<String> {
    let weak = scores.into_iter().filter(|score| score.has_weak_suite());
    BTreeSet::from_iter(weak.map(|score| score.task.clone()))
        .into_iter()
        .collect()
}
