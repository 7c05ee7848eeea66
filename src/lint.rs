//! Reports the cases of a suite that are weak, unstable or unsound.

pub use clonejudge_testgen::lint::Category;
use clonejudge_testgen::{Case, Origin, lint as rules};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Context, Event, Result, Stage, Task, build, generate::Counts, layout, runner::Runner, staging::Staging,
    store::Lock, suite::Suite,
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
    /// What the rule means.
    pub explanation: String,
    /// Whether the stored suite counts the case for more than this finding allows.
    pub new: bool,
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
    pub findings: Vec<Finding>,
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
    let build = build::stored(task)?;
    suite.check_is_of(task, &build)?;

    context.start(Stage::Linting);
    let staging = Staging::new(context, task, &build)?;
    let mut original = examiner(context, task, &staging)?;
    original.variables = suite.manifest.environment.variables.clone();
    let mut cases = suite.cases()?;
    let findings = examine(context, &original, &mut cases)?;
    let counts = cases.iter().fold(Counts::default(), Counts::add);
    let needs_work =
        |finding: &Finding| finding.new || (finding.origin == Origin::Authored && finding.category != Category::Weak);
    let warnings: Vec<_> = suite.staleness(task)?.into_iter().collect();
    let clean = counts.scored > 0 && warnings.is_empty() && !findings.iter().any(needs_work);
    Ok(Report { task: task.name().into(), counts, findings, warnings, clean })
}

/// Runs the original as a rewrite is run, readable and in sandboxes of its own, so that a case which
/// depends on either shows as unstable.
pub(crate) fn examiner(context: &Context, task: &Task, staging: &Staging) -> Result<Runner> {
    let program = staging.variant("examined", &task.executable(), true)?;
    Ok(Runner::new(context, staging, &program, layout::case_limits(task)))
}

/// Applies the rules to the cases that are still required, and lists every flag of every case.
pub(crate) fn examine(context: &Context, original: &Runner, cases: &mut [Case]) -> Result<Vec<Finding>> {
    let before: Vec<_> = cases.iter().map(|case| (case.flags.len(), (case.required, case.scored))).collect();
    rules::examine(original, cases, |done, total| context.emit(Event::Progress { done, total }))?;
    let mut findings = Vec::new();
    for (case, (known, counted)) in cases.iter().zip(before) {
        for (at, rule) in case.flags.iter().enumerate().filter_map(|(at, flag)| Some((at, rules::rule(flag)?))) {
            findings.push(Finding {
                id: case.id.clone(),
                name: case.name.clone(),
                origin: case.origin,
                rule: rule.name.into(),
                category: rule.category,
                explanation: rule.explanation.into(),
                new: at >= known && counted != (case.required, case.scored),
            });
        }
    }
    Ok(findings)
}
