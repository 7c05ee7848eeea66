//! Proves a task fit to grade with, and stores the proof with its suite.

use std::{collections::HashSet, path::Path};

use clonejudge_testgen::{Case, Executor, Status, in_parallel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::mutants::{Mutation, Survivor};
use crate::{
    Context, Error, ErrorKind, Result, Stage, Task, audit,
    build::{self, Workshop},
    coverage::{Coverage, Lines, Meter},
    error::abridged,
    layout,
    mutants::{self, Mutated},
    runner::{Runner, Twist},
    sandbox::DUMMY,
    staging::Staging,
    store::{FORMAT, Lock, Scratch},
    suite::Suite,
};

/// Each dummy's letter, as `dummy.c` knows it, and its name.
const DUMMIES: [(&str, &str); 4] =
    [("s", "silent"), ("c", "copies_stdin"), ("e", "echoes_args"), ("n", "echoes_args_with_no_line_end")];

/// How to verify.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How many mutants to draw. By default 50.
    pub mutants: usize,
    /// Decides which.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { mutants: 50, seed: 0 }
    }
}

/// One thing that must hold.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "VerificationCheck")]
#[non_exhaustive]
pub struct Check {
    /// `suite`, `original`, `dummies` or `audit`.
    pub name: String,
    /// Whether it holds.
    pub passed: bool,
    /// What was seen. Unescaped.
    pub detail: String,
}

/// The answer of [`run`]. Stored as `suite/verification.json`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verification {
    /// The version of the format: 1.
    pub format: u32,
    /// The task's name.
    pub task: String,
    /// Whether every check passed. Coverage and mutants do not count here.
    pub fit: bool,
    /// The hash of the suite that this is of.
    pub suite_sha256: String,
    /// The hash of that suite's manifest.
    pub manifest_sha256: String,
    /// The engine that ran the checks.
    pub engine: String,
    /// Always in the same order.
    pub checks: Vec<Check>,
    /// The lines of the original's own source that the required cases run.
    pub coverage: Option<Coverage>,
    /// What became of the mutants. Null if there were none.
    pub mutation: Option<Mutation>,
    /// Why a figure is missing, and what the audit could not settle.
    pub warnings: Vec<String>,
}

/// What a judgement tells of a [`Verification`]: nothing of the source or the cases.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verified {
    /// Whether every check passed.
    pub fit: bool,
    /// The share of the original's lines that the suite runs, from 0 to 1.
    pub coverage: Option<f64>,
    /// How many mutants were drawn.
    pub mutants: usize,
    /// How many of them the suite killed.
    pub mutants_killed: usize,
}

impl Verification {
    pub(crate) fn summary(&self) -> Verified {
        let (mutants, mutants_killed) = self.mutation.as_ref().map_or((0, 0), |all| (all.sampled, all.killed));
        let coverage = self.coverage.as_ref().map(Coverage::share);
        Verified { fit: self.fit, coverage, mutants, mutants_killed }
    }
}

/// Checks the task, and writes the result beside its suite. The suite itself is not changed.
pub fn run(context: &Context, task: &Task, options: &Options) -> Result<Verification> {
    mutants::check_count(options.mutants)?;
    Suite::open(task)?;
    build::ensure(context, task)?;
    let _lock = Lock::to_read(context, &task.root)?;
    let (suite, build) = (Suite::open(task)?, build::stored(task)?);
    suite.check_is_of(task, &build)?;
    let (cases, draft) = (suite.cases()?, suite.draft_verification()?);
    if !cases.iter().any(|case| case.scored) {
        return Err(Suite::has_no_score(task));
    }
    let stale = suite.staleness(task, &build)?;
    let current = format!("{} required cases, as the task now describes them", suite.manifest.counts.required);
    let mut checks = vec![check("suite", stale.is_empty(), stale.into_iter().next().unwrap_or(current))];

    let (mut workshop, scratch) = (Workshop::open(context, task, false)?, Scratch::new()?);
    let rebuilt = workshop.build_into(&scratch.folder("build")?)?;
    let staging = Staging::new(context, task, &build)?;
    let runner = |program: &Path| {
        let mut runner = Runner::new(context, &staging, program, layout::case_limits(task));
        suite.adjust(&mut runner);
        runner
    };
    context.start(Stage::Verifying);
    let program = staging.variant("rebuilt", &scratch.path().join("build/executable"), true)?;
    checks.push(check_original(&runner(&program), &cases, rebuilt.sha256 == build.sha256)?);
    checks.push(check_dummies(&runner(&staging.embedded("dummy", "executable", DUMMY)?), &cases)?);
    let (audited, warnings) = check_audit(context, task)?;
    checks.push(audited);

    let mut verification = Verification {
        format: FORMAT,
        task: task.name().into(),
        fit: checks.iter().all(|check| check.passed),
        suite_sha256: suite.manifest.sha256.clone(),
        manifest_sha256: suite.manifest_sha256.clone(),
        engine: staging.engine.name().into(),
        checks,
        coverage: None,
        mutation: None,
        warnings,
    };
    let place = (context, task, &staging);
    let meter = Meter::new(task, &staging, &mut workshop)?;
    match Meter::of_suite(context, &meter, &cases)? {
        Err(reason) => verification.warnings.push(format!("no line coverage, and so no mutants: {reason}")),
        Ok(lines) => {
            verification.coverage = Some(lines.summary());
            match (options.mutants > 0)
                .then(|| mutate(place, &mut workshop, (&suite, &cases), &lines, options))
                .transpose()?
            {
                Some(Err(reason)) => verification.warnings.push(format!("no mutants: {reason}")),
                scored => verification.mutation = scored.and_then(Result::ok),
            }
        }
    }
    draft.commit(&verification).map(|()| verification)
}

fn check(name: &str, passed: bool, detail: String) -> Check {
    Check { name: name.into(), passed, detail }
}

fn check_original(original: &Runner, cases: &[Case], is_identical: bool) -> Result<Check> {
    let required: Vec<_> = cases.iter().filter(|case| case.required).collect();
    let passes =
        in_parallel(original.jobs(), &required, |case| original.run(&case.input).map(|run| run.matches(&case.expect)))?;
    let failed: Vec<_> =
        required.iter().zip(passes).filter(|(_, passed)| !passed).map(|(case, _)| case.id.clone()).collect();
    let built = if is_identical { "rebuilt byte for byte" } else { "rebuilt, with other bytes" };
    let detail = match failed.len() {
        0 => format!("{built}, it passes all {}", required.len()),
        count => format!("{built}, it fails {count} of {}: {}", required.len(), abridged(&failed)),
    };
    Ok(check("original", failed.is_empty(), detail))
}

/// Each is granted the right exit status.
fn check_dummies(dummy: &Runner, cases: &[Case]) -> Result<Check> {
    let (scored, mut passed): (Vec<_>, _) = (cases.iter().filter(|case| case.scored).collect(), Vec::new());
    for (letter, name) in DUMMIES {
        let twist = Twist { variables: &[("CLONEJUDGE_DUMMY", letter)], ..Twist::default() };
        let passes = in_parallel(dummy.jobs(), &scored, |case| {
            let mut run = dummy.run_twisted(&case.input, &twist)?;
            for (reply, expected) in run.behaviour.replies.iter_mut().zip(&case.expect.replies) {
                if std::mem::replace(&mut reply.status, expected.status) != Status::Exit(0) {
                    return Err(Error::infrastructure("a dummy does not run in the sandbox"));
                }
            }
            Ok(run.matches(&case.expect))
        })?;
        let count = passes.into_iter().filter(|passes| *passes).count();
        passed.extend((count > 0).then(|| format!("{name} passes {count}")));
    }
    let all = if passed.is_empty() { "none passes any".into() } else { passed.join(", ") };
    Ok(check("dummies", passed.is_empty(), format!("{all} of {} scored cases", scored.len())))
}

/// Also gives what the audit could not settle.
fn check_audit(context: &Context, task: &Task) -> Result<(Check, Vec<String>)> {
    let audit = match audit::of_built(context, task, &audit::Options::default()) {
        Err(error) if error.kind == ErrorKind::Input => return Ok((check("audit", false, error.message), Vec::new())),
        audit => audit?,
    };
    let named =
        |state| audit.routes.iter().filter(|route| route.state == state).map(|route| route.name.clone()).collect();
    let (open, closed): (Vec<_>, Vec<_>) = (named(audit::State::Open), named(audit::State::Closed));
    let detail = match audit.closed {
        true => format!("{} routes tried, and closed", closed.len()),
        false => format!("open: {}; `{}` says more", abridged(&open), task.command("audit")),
    };
    Ok((check("audit", audit.closed, detail), audit.warnings))
}

fn mutate(
    place: (&Context, &Task, &Staging),
    workshop: &mut Workshop,
    (suite, cases): (&Suite, &[Case]),
    lines: &Lines,
    options: &Options,
) -> Result<Result<Mutation, String>> {
    let seen: HashSet<_> = suite.manifest.hunted_mutants.iter().collect();
    let mut sites = mutants::on_covered_lines(place.1, &workshop.source.root, lines, options.seed);
    sites.retain(|site| !seen.contains(&site.id));
    let pool = sites.len();
    // Some will not compile.
    sites.truncate((2 * options.mutants).max(options.mutants + 20));
    let mutated = Mutated::build(place, workshop, sites, cases)?;
    mutated.map_or_else(|reason| Ok(Err(reason)), |mutated| mutated.score(place.0, options.mutants, pool).map(Ok))
}
