//! Reports the cases of a suite that are weak, unstable, unsound or unfair.

pub(crate) mod examiner;
pub mod pytest;

use clonejudge_testgen::{Origin, compare::Difference};
pub use clonejudge_testgen::{
    lint::{Category, Severity, Suggestion},
    mask::Mask,
};
use examiner::{Examiner, Sanitized};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Context, ErrorKind, Result, Stage, Task,
    base::store::Lock,
    original::{build, build::VariantBuilder, staging::Staging},
    task::{
        build_record,
        build_record::Record,
        suite::{Counts, Suite},
    },
};

/// One rule that one case trips.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The case's id.
    pub id: String,
    /// The case's name.
    pub name: String,
    /// Where the case came from.
    pub origin: Origin,
    /// The rule's name.
    pub rule: String,
    /// The kind of fault.
    pub category: Category,
    /// What the rule does to a case in this task.
    pub severity: Severity,
    /// What the rule means.
    pub explanation: String,
    /// What tripped it, such as an option's name or a line of the source. Unescaped.
    pub reason: Option<String>,
    /// For a case that was just seen to vary, the first place at which the original did something else.
    pub difference: Option<Difference>,
    /// Whether the stored suite counts the case for more than this finding allows.
    pub new: bool,
}

/// What lint has to say of a suite.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Findings {
    /// Every rule that every case trips.
    pub findings: Vec<Finding>,
    /// Masks under which cases that were just seen to vary would be stable.
    pub suggested_masks: Vec<Suggestion>,
    /// Undefined behaviour in the original that so many cases meet that none is set aside for it. Unescaped.
    pub routine_faults: Vec<String>,
    /// The rules that could not be checked in full, and why.
    pub unchecked: Vec<String>,
}

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LintReport")]
#[non_exhaustive]
pub struct Report {
    /// The task's name.
    pub task: String,
    /// How many cases the suite has, with these findings applied.
    #[serde(flatten)]
    pub counts: Counts,
    /// All findings, with those that `gen` has already applied.
    #[serde(flatten)]
    pub lint: Findings,
    /// What is amiss with the suite as a whole.
    pub warnings: Vec<String>,
    /// False when there is something to do: a warning, a new finding, an authored case set aside, or nothing scored.
    pub clean: bool,
}

/// Runs the suite again on the original, and reports each rule that a case trips. Nothing is written to the suite.
pub fn run(context: &Context, task: &Task) -> Result<Report> {
    Suite::open(task)?;
    build::ensure(context, task)?;
    let _lock = Lock::to_read(context, &task.root)?;
    let suite = Suite::open(task)?;
    let build = build_record::stored(task)?;
    suite.check_is_of(task, &build)?;
    let sanitized = sanitized(context, task, &build)?;

    context.start(Stage::Linting);
    let staging = Staging::new(context, task, &build)?;
    let mut examiner = Examiner::new(context, task, &staging, sanitized, |runner| {
        runner.observe_like(&suite)
    })?;
    let mut cases = suite.cases()?;
    let (lint, _) = examiner.examine(context, &mut cases, None)?;
    let counts = cases.iter().fold(Counts::default(), Counts::add);
    let needs_work = |finding: &Finding| {
        finding.new
            || (finding.origin == Origin::Authored && finding.severity == Severity::SetAside)
    };
    let warnings = build::staleness(task, &suite, &build)?;
    let clean = counts.scored > 0 && warnings.is_empty() && !lint.findings.iter().any(needs_work);
    Ok(Report {
        task: task.name().into(),
        counts,
        lint,
        warnings,
        clean,
    })
}

/// The build with sanitizers. A task that was built elsewhere is linted without it.
fn sanitized(context: &Context, task: &Task, build: &Record) -> Result<Sanitized> {
    if !examiner::wants_sanitizers(task) {
        return Ok(None);
    }
    match builder_of_same_source(context, task, build)? {
        Ok(mut variants) => examiner::sanitized(task, &mut variants),
        Err(reason) => Ok(Some(Err(reason))),
    }
}

/// A builder of variants of the source that `build` was made from, or the reason that this source cannot be had.
pub(crate) fn builder_of_same_source<'a>(
    context: &'a Context,
    task: &'a Task,
    build: &Record,
) -> Result<Result<VariantBuilder<'a>, String>> {
    match VariantBuilder::open(context, task, false) {
        Ok(variants) if variants.source.digest == build.source_sha256 => Ok(Ok(variants)),
        Ok(_) => Ok(Err(
            "the source has changed since the original was built".into()
        )),
        Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
        Err(error) => Ok(Err(error.message)),
    }
}
