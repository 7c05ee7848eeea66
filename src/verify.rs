//! Proves a task fit to grade with, and stores the proof with its suite.

use std::path::Path;

use clonejudge_testgen::{Case, Executor, Status, feature, harvest::Material, in_parallel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::mutants::{Hollow, HollowSurvivor, Mutation, Survivor};
use crate::{
    Context, Error, ErrorKind, Result, Stage, Task, audit,
    build::{self, MAX_MUTANTS, Workshop},
    coverage::{Coverage, Lines, Meter},
    error::abridged,
    generate::material,
    layout,
    mutants::{self, MAX_EMPTIED, Mutated},
    quality::{self, Emptied, Evidence, Feature, Grade, Quality},
    runner::{Runner, Twist},
    sandbox::DUMMY,
    staging::Staging,
    store::{FORMAT, Lock, Scratch},
    suite::Suite,
};

/// Each dummy's letter, as `dummy.c` knows it, and its name.
const DUMMIES: [(&str, &str); 5] = [
    ("s", "silent"),
    ("c", "copies_stdin"),
    ("f", "copies_files"),
    ("e", "echoes_args"),
    ("n", "echoes_args_with_no_line_end"),
];

/// How to verify.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How many small mutants to draw. By default 50. Functions are emptied even with 0.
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
    /// `suite`, `original`, `dummies`, `audit` or `quality`.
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
    /// Whether every check passed. Coverage and small mutants do not count here.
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
    /// What became of the small mutants. Null if there were none.
    pub mutation: Option<Mutation>,
    /// What became of the covered functions, each emptied in turn. Null if there was no build with mutants.
    #[serde(default)]
    pub hollow: Option<Hollow>,
    /// The original's features, and how many required cases use and show each.
    #[serde(default)]
    pub features: Vec<Feature>,
    /// How far the suite's verdicts can be trusted. Null if that was not graded.
    #[serde(default)]
    pub quality: Option<Quality>,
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
    /// How many small mutants were drawn.
    pub mutants: usize,
    /// How many of them the suite killed.
    pub mutants_killed: usize,
    /// How many functions were emptied.
    #[serde(default)]
    pub emptied: usize,
    /// How many of them the suite killed.
    #[serde(default)]
    pub emptied_killed: usize,
    /// How many of the emptied functions no search has aimed at.
    #[serde(default)]
    pub emptied_unseen: usize,
    /// How many of those the suite killed.
    #[serde(default)]
    pub emptied_unseen_killed: usize,
}

impl Verification {
    pub(crate) fn summary(&self) -> Verified {
        let (mutants, mutants_killed) = self.mutation.as_ref().map_or((0, 0), |all| (all.sampled, all.killed));
        let coverage = self.coverage.as_ref().map(Coverage::share);
        let hollow = self.hollow.clone().unwrap_or_default();
        Verified {
            fit: self.fit,
            coverage,
            mutants,
            mutants_killed,
            emptied: hollow.emptied,
            emptied_killed: hollow.killed,
            emptied_unseen: hollow.unseen,
            emptied_unseen_killed: hollow.unseen_killed,
        }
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
    checks.push(check_dummies(task, &runner(&staging.embedded("dummy", "executable", DUMMY)?), &cases)?);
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
        hollow: None,
        features: Vec::new(),
        quality: None,
        warnings,
    };
    let place = (context, task, &staging);
    let meter = Meter::new(task, &staging, &mut workshop)?;
    match Meter::of_suite(context, &meter, &cases)? {
        Err(reason) => verification.warnings.push(format!("no line coverage, and so no mutants: {reason}")),
        Ok(lines) => {
            verification.coverage = Some(lines.summary());
            match mutate(place, &mut workshop, (&suite, &cases), &lines, options)? {
                Ok((hollow, mutation)) => {
                    if mutation.is_none() && options.mutants > 0 {
                        verification.warnings.push("no small mutants: no covered line has one left to draw".into());
                    }
                    verification.hollow = Some(hollow);
                    verification.mutation = mutation;
                }
                Err(reason) => verification.warnings.push(format!("no mutants: {reason}")),
            }
        }
    }
    grade(task, &runner(&staging.original()?), cases, &mut verification)?;
    draft.commit(&verification).map(|()| verification)
}

/// Tests the features of every case afresh, since a suite may have been written without them. A weak suite is not fit.
fn grade(task: &Task, original: &Runner, mut cases: Vec<Case>, verification: &mut Verification) -> Result<()> {
    let mut docs = Material::default();
    docs.docs = material::docs(task)?;
    let interface = original.learn(docs)?;
    feature::survey(original, &interface, &mut cases)?;
    verification.features = feature::tally(&interface, &cases);
    let hollow = verification.hollow.as_ref();
    let emptied = hollow.map(|hollow| Emptied { tried: hollow.emptied, killed: hollow.killed }).unwrap_or_default();
    let evidence = Evidence { task, interface: &interface, cases: &cases, features: &verification.features, emptied };
    let quality = quality::assess(&evidence, original)?;

    let is_fit = quality.grade != Grade::Weak;
    verification.checks.push(check("quality", is_fit, format!("graded {}", quality.grade.name())));
    verification.fit &= is_fit;
    verification.quality = Some(quality);
    Ok(())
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
fn check_dummies(task: &Task, dummy: &Runner, cases: &[Case]) -> Result<Check> {
    let (scored, mut passed): (Vec<_>, _) = (cases.iter().filter(|case| case.scored).collect(), Vec::new());
    for (letter, name) in DUMMIES {
        let twist = Twist { variables: &[("CLONEJUDGE_DUMMY", letter)], ..Twist::default() };
        let passes = in_parallel(dummy.jobs(), &scored, |case| {
            let mut run = dummy.run_twisted(&case.input, &twist)?;
            let steps = case.input.steps.iter().zip(&case.expect.replies);
            for (reply, (step, expected)) in run.behaviour.replies.iter_mut().zip(steps) {
                // On a terminal a key may interrupt a dummy, and one that waits is killed. A server is sent a signal.
                let was_stopped = matches!(reply.status, Status::Signal(_)) && !step.scene.is_empty();
                if reply.status != Status::Exit(0) && !was_stopped {
                    return Err(Error::infrastructure("a dummy does not run in the sandbox"));
                }
                reply.status = expected.status;
            }
            Ok(run.matches(&case.expect))
        })?;
        let count = passes.into_iter().filter(|passes| *passes).count();
        passed.extend((count > 0).then(|| format!("{name} passes {count}")));
    }
    let total = scored.len();
    let detail = if passed.is_empty() {
        format!("none passes any of {total} scored cases")
    } else {
        let remedy =
            format!("`{} --no-search` takes their credit, unless `[lint]` says otherwise", task.command("gen"));
        format!("{} of {total} scored cases; {remedy}", passed.join(", "))
    };
    Ok(check("dummies", passed.is_empty(), detail))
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

/// Builds the covered functions and a sample of small mutants together, and scores both. Gives the reason if it cannot.
fn mutate(
    place: (&Context, &Task, &Staging),
    workshop: &mut Workshop,
    (suite, cases): (&Suite, &[Case]),
    lines: &Lines,
    options: &Options,
) -> Result<Result<(Hollow, Option<Mutation>), String>> {
    let (context, task, _) = place;
    let seen = &suite.manifest.hunted_mutants;
    let mut sites = mutants::of_covered_functions(task, &workshop.source.root, lines);
    let covered = sites.len();
    // They are sorted by id, and those that no search may see come last.
    sites.drain(..covered.saturating_sub(MAX_EMPTIED));
    let mut small = Vec::new();
    if options.mutants > 0 {
        small = mutants::on_covered_lines(task, &workshop.source.root, lines, options.seed);
        small.retain(|site| !seen.contains(&site.id));
    }
    let pool = small.len();
    // Some will not compile.
    small.truncate((2 * options.mutants).max(options.mutants + 20));
    sites.extend(small);
    sites.truncate(MAX_MUTANTS);
    let mutated = match Mutated::build(place, workshop, sites, cases)? {
        Ok(mutated) => mutated,
        Err(reason) => return Ok(Err(reason)),
    };
    let hollow = mutated.score_hollow(context, covered, seen)?;
    let mutation = mutated.score_small(context, options.mutants, pool)?;
    Ok(Ok((hollow, Some(mutation).filter(|mutation| mutation.sampled > 0))))
}
