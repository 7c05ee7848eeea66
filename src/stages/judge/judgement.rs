//! The judge's answer. The terminal, JSON and JUnit forms are all views of it.

use std::{fmt, time::Duration};

use clonejudge_testgen::Limit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Compilation, Difference, Disguised, Failure, FeatureResult, Fresh, LeftOut, LimitMethod,
    PatchAccount, PlainCases, Reveal, Review, Size, Usage, VisibleCases,
};
use crate::{
    Error,
    base::store::FORMAT,
    original::submission::builds::BuildAccount,
    task::{quality::Quality, verification::Verified},
};

/// The answer in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Every required case passed.
    Resolved,
    /// A required case did not pass.
    Failed,
    /// The submission made no executable.
    BuildFailed,
    /// The patch does not apply to the base.
    ApplyFailed,
    /// The submission holds a disguised copy of the original, or the patch forges its results.
    Disqualified,
    /// The submission cannot be taken in: it is damaged, unreadable, unsafe to unpack, or past a limit.
    Corrupt,
    /// The judge failed, and there is no score.
    Error,
}

/// What became of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The rewrite did exactly what the original did.
    Pass,
    /// The rewrite did something else.
    Mismatch,
    /// The rewrite exceeded the time limit, also when run alone.
    Timeout,
    /// The rewrite exceeded the memory limit.
    Memory,
    /// The rewrite printed too much.
    OutputLimit,
    /// The rewrite wrote too much.
    DiskLimit,
    /// The rewrite had too many processes and threads at once.
    ProcessLimit,
    /// The rewrite did something else in some runs, where the original never did.
    Flaky,
    /// The sandbox failed twice under the rewrite, and not under the original.
    BrokeSandbox,
    /// A patch task's test failed, or had an error.
    TestFailed,
    /// A patch task's test was skipped or expected to fail, and it was not with the real fix.
    Skipped,
    /// The results have nothing of a patch task's test.
    Missing,
    /// The submission did not build or was disqualified, or the deadline or, with `fail_fast`, a failure came first.
    NotRun,
}

/// One required case.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's id.
    pub id: String,
    /// The case's name.
    pub name: String,
    /// What became of it.
    pub outcome: Outcome,
    /// Whether it counts in `passed` and `total`.
    pub scored: bool,
    /// How it differed. Given for the mismatches among the first 1,000 failures, when diffs are revealed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// Its files, commands and input, escaped for reading. Given for the first 1,000 failures, when diffs are revealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// For a test of ProgramBench's or of a patch task, what its runner said of it, escaped for reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A task's score as ProgramBench's own tools count it. They count tests that no list has, and know a test only by
/// the name that the list has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProgramBenchFigure {
    /// Tests passed.
    pub passed: usize,
    /// Tests in all.
    pub total: usize,
    /// False if a test may have failed for want of the network that ProgramBench's harness gives.
    pub comparable: bool,
}

impl ProgramBenchFigure {
    /// The share of the tests that passed, from 0 to 1.
    pub fn pass_rate(&self) -> f64 {
        self.passed as f64 / self.total.max(1) as f64
    }
}

/// The answer of [`run`](super::run).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Judgement {
    /// The version of the format: 1.
    pub format: u32,
    /// The task's name.
    pub task: String,
    /// The answer in one word.
    pub verdict: Verdict,
    /// False for a ready executable, for a choice of cases, when anything is ignored or excluded, and when `fail_fast`
    /// left cases out.
    pub official: bool,
    /// The suite's grade. Null if it has none. When nothing is revealed, it comes without its reasons.
    #[serde(default)]
    pub quality: Option<Quality>,
    /// What was ignored and excluded. Null if nothing was.
    #[serde(default)]
    pub left_out: Option<LeftOut>,
    /// The score as one number from 0 to 1, which is 1 only for `resolved`. It is the share of the scored cases that
    /// passed, and 0 for a patch that breaks a test which passed before. Null on `error`.
    #[serde(default)]
    pub reward: Option<f64>,
    /// Scored cases passed. Null on `error`.
    pub passed: Option<usize>,
    /// Scored cases. Null on `error`.
    pub total: Option<usize>,
    /// Required cases passed, which takes in the weak ones. Null on `error`.
    pub required_passed: Option<usize>,
    /// Required cases. Null on `error`.
    pub required_total: Option<usize>,
    /// Null unless the task shows some of its cases to the solver.
    #[serde(default)]
    pub visible: Option<VisibleCases>,
    /// Null unless the task is one of ProgramBench's.
    #[serde(default)]
    pub programbench: Option<ProgramBenchFigure>,
    /// Null unless the task is a patch task.
    #[serde(default)]
    pub patch: Option<PatchAccount>,
    /// A model's review. Null unless one was asked for.
    #[serde(default)]
    pub review: Option<Review>,
    /// The paths of copies of the original, deleted from the judge's own copy of the submission.
    pub removed: Vec<String>,
    /// Why the verdict is `disqualified`.
    pub disguised: Vec<Disguised>,
    /// What was forgiven or cut short.
    pub warnings: Vec<String>,
    /// How the submission's build went. Null for a ready executable, and if it was disqualified before that.
    pub build: Option<Compilation>,
    /// What the rewrite and the original spent on the cases that it passed. Null if there are none.
    pub usage: Option<Usage>,
    /// The size of the submission's source. Null for a ready executable.
    pub size: Option<Size>,
    /// Each feature that a case which was run shows: the missing and broken ones first, from the likeliest culprit on.
    /// Empty when nothing is revealed.
    #[serde(default)]
    pub features: Vec<FeatureResult>,
    /// The documented features that no case of the suite shows, apart from defaults. A rewrite that ignores one may
    /// be resolved. Empty when nothing is revealed.
    #[serde(default)]
    pub unshown: Vec<String>,
    /// The cases that use no feature. If these fail, the rewrite's basic work is wrong. Null if
    /// none was run, and when nothing is revealed.
    #[serde(default)]
    pub plain: Option<PlainCases>,
    /// The failed cases by the feature to blame, in the order of `features`, and then by what differs. Empty unless
    /// diffs are revealed.
    pub failures: Vec<Failure>,
    /// Each required case, in the suite's order. Empty when nothing is revealed.
    pub cases: Vec<CaseResult>,
    /// The ids of cases that the original itself was seen not to uphold. They are in no count.
    /// Empty when nothing is revealed.
    #[serde(default)]
    pub void: Vec<String>,
    /// How the rewrite did on new inputs. Null unless that was asked for, and it was built.
    pub fresh: Option<Fresh>,
    /// The suite's hash.
    pub suite_sha256: Option<String>,
    /// What `verify` found of that suite. Null if it has not been verified.
    pub verified: Option<Verified>,
    /// The engine that ran the cases.
    pub engine: Option<String>,
    /// The digest of the image that the cases ran in. Null for the host's toolchains.
    pub image: Option<String>,
    /// How the cases' limits were enforced.
    pub limits: Option<LimitMethod>,
    /// The wall-clock time of the whole judging.
    pub seconds: f64,
    /// Why there is no score, on `error`.
    pub error: Option<Error>,
}

impl fmt::Display for Disguised {
    /// Writes one sentence, with the path unescaped.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = if self.built { ", as built," } else { "" };
        write!(f, "{}{when} holds {}", self.path, self.evidence)?;
        if !self.encodings.is_empty() {
            write!(f, ", under {}", self.encodings.join(" and then "))?;
        }
        Ok(())
    }
}

impl CaseResult {
    pub(crate) fn new(id: String, name: String, outcome: Outcome, scored: bool) -> Self {
        Self {
            id,
            name,
            outcome,
            scored,
            differences: Vec::new(),
            input: None,
            message: None,
        }
    }
}

impl Outcome {
    pub(crate) fn of_limit(limit: Limit) -> Self {
        match limit {
            Limit::Time => Self::Timeout,
            Limit::Memory => Self::Memory,
            Limit::Output => Self::OutputLimit,
            Limit::Disk => Self::DiskLimit,
            Limit::Processes => Self::ProcessLimit,
            _ => Self::Mismatch,
        }
    }

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Mismatch => "mismatch",
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::OutputLimit => "output_limit",
            Self::DiskLimit => "disk_limit",
            Self::ProcessLimit => "process_limit",
            Self::Flaky => "flaky",
            Self::BrokeSandbox => "broke_sandbox",
            Self::TestFailed => "test_failed",
            Self::Skipped => "skipped",
            Self::Missing => "missing",
            Self::NotRun => "not_run",
        }
    }
}

impl Judgement {
    /// The document that stands for a judging of `task` which ended in `error`.
    pub fn of_error(task: &str, error: Error) -> Self {
        Self {
            error: Some(error),
            ..Self::blank(task, false)
        }
    }

    pub(crate) fn blank(task: &str, official: bool) -> Self {
        Self {
            format: FORMAT,
            task: task.into(),
            verdict: Verdict::Error,
            official,
            quality: None,
            left_out: None,
            reward: None,
            passed: None,
            total: None,
            required_passed: None,
            required_total: None,
            visible: None,
            programbench: None,
            patch: None,
            review: None,
            removed: Vec::new(),
            disguised: Vec::new(),
            warnings: Vec::new(),
            build: None,
            usage: None,
            size: None,
            features: Vec::new(),
            unshown: Vec::new(),
            plain: None,
            failures: Vec::new(),
            cases: Vec::new(),
            void: Vec::new(),
            fresh: None,
            suite_sha256: None,
            verified: None,
            engine: None,
            image: None,
            limits: None,
            seconds: 0.0,
            error: None,
        }
    }

    /// Sets the counts and the verdict, and keeps only what `reveal` allows. `unbuilt` is the
    /// verdict if there was no program to run.
    pub(crate) fn conclude(
        &mut self,
        cases: Vec<CaseResult>,
        failures: Vec<Failure>,
        unbuilt: Option<Verdict>,
        reveal: Reveal,
        took: Duration,
    ) {
        let passed = cases.iter().filter(|case| case.outcome == Outcome::Pass);
        self.passed = Some(passed.clone().filter(|case| case.scored).count());
        self.total = Some(cases.iter().filter(|case| case.scored).count());
        self.required_passed = Some(passed.count());
        self.required_total = Some(cases.len());
        self.verdict = match unbuilt {
            Some(verdict) => verdict,
            None if self.required_passed == self.required_total => Verdict::Resolved,
            None => Verdict::Failed,
        };
        self.reward = Some(self.reward_for(&cases));
        self.seconds = seconds(took);
        if let Some(patch) = &mut self.patch {
            patch.keep_only(reveal);
        }
        match reveal {
            Reveal::None => {
                self.void.clear();
                self.unshown.clear();
                // A reason may quote what the cases hold.
                if let Some(quality) = &mut self.quality {
                    quality.reasons.clear();
                }
            }
            Reveal::Names => {
                self.cases = cases
                    .into_iter()
                    .map(|case| CaseResult::new(case.id, case.name, case.outcome, case.scored))
                    .collect()
            }
            Reveal::Diffs => {
                self.cases = cases;
                self.failures = failures;
            }
        }
    }

    fn reward_for(&self, cases: &[CaseResult]) -> f64 {
        let is_broken = |case: &CaseResult| !case.scored && case.outcome != Outcome::Pass;
        if self.verdict == Verdict::Resolved {
            return 1.0;
        }
        if self.verdict != Verdict::Failed || (self.patch.is_some() && cases.iter().any(is_broken))
        {
            return 0.0;
        }
        let passed = self.passed.unwrap_or_default();
        // If only unscored cases failed, together they count as one scored case that did.
        let total = self.total.unwrap_or_default().max(passed + 1);
        passed as f64 / total as f64
    }
}

pub(super) fn seconds(took: Duration) -> f64 {
    took.as_millis() as f64 / 1000.0
}

impl BuildAccount {
    /// The verdict of a submission that gave no program.
    pub(crate) fn verdict(&self) -> Verdict {
        if !self.disguised.is_empty() {
            Verdict::Disqualified
        } else if self.is_corrupt {
            Verdict::Corrupt
        } else {
            Verdict::BuildFailed
        }
    }

    /// Moves what is known of the submission into `judgement`, in the place of what that had.
    pub(crate) fn add_to(self, judgement: &mut Judgement) {
        judgement.removed = self.removed;
        judgement.disguised = self.disguised;
        judgement.warnings = self.warnings;
        judgement.build = self.build;
        judgement.size = self.size;
    }
}
