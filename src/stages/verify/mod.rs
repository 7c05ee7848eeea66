//! Proves a task fit to grade with, and stores the proof with its suite.

mod checks;
mod scores;

use std::path::Path;

use clonejudge_testgen::{Case, feature};
use scores::{Draw, MutantScores};

pub use crate::task::verification::{
    Check, Hollow, HollowSurvivor, Mutation, Survivor, Verification, Verified,
};
use crate::{
    Context, Result, Stage, Task,
    base::store::{FORMAT, Lock, Scratch},
    original::{
        build::{self, MAX_MUTANTS, VariantBuilder},
        coverage::{Lines, Meter},
        material,
        mutants::{self, MAX_EMPTIED, Mutated, NoMutants},
        runner::Runner,
        staging::Staging,
    },
    sandbox::DUMMY,
    stages::quality::{self, Emptied},
    task::{build_record, limits, suite::Suite},
};

/// How to verify.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How many small mutants to draw. By default 50. Functions are emptied even with 0.
    pub mutants: usize,
    /// Decides which mutants are drawn.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            mutants: 50,
            seed: 0,
        }
    }
}

/// Checks the task, and writes the result beside its suite. The suite itself is not changed.
pub fn run(context: &Context, task: &Task, options: &Options) -> Result<Verification> {
    mutants::check_count(options.mutants)?;
    Suite::open(task)?;
    build::ensure(context, task)?;
    let _lock = Lock::to_read(context, &task.root)?;
    let suite = Suite::open(task)?;
    let build = build_record::stored(task)?;
    suite.check_is_of(task, &build)?;
    let cases = suite.cases()?;
    let draft = suite.draft_verification()?;
    if !cases.iter().any(|case| case.scored) {
        return Err(Suite::no_score_error(task));
    }
    let mut checks = vec![checks::suite_is_current(task, &suite, &build)?];

    let mut variants = VariantBuilder::open(context, task, false)?;
    let scratch = Scratch::new()?;
    let rebuilt = variants.build_into(&scratch.folder("build")?)?;
    let staging = Staging::new(context, task, &build)?;
    let verifier = Verifier {
        context,
        task,
        options,
        suite: &suite,
        staging: &staging,
    };

    context.start(Stage::Verifying);
    let program = staging.variant("rebuilt", &scratch.path().join("build/executable"), true)?;
    let is_identical = rebuilt.sha256 == build.sha256;
    checks.push(checks::original_passes(
        &verifier.runner(&program),
        &cases,
        is_identical,
    )?);
    let dummy = staging.embedded("dummy", "executable", DUMMY)?;
    checks.push(checks::dummies_fail(
        task,
        &verifier.runner(&dummy),
        &cases,
    )?);
    let mut warnings = Vec::new();
    checks.push(checks::audit_is_closed(context, task, &mut warnings)?);

    let mut verification = verifier.begin_verification(checks, warnings);
    let emptied = verifier.measure(&mut variants, &cases, &mut verification)?;
    verifier.grade(cases, emptied, &mut verification)?;
    verification.fit = verification.checks.iter().all(|check| check.passed);
    draft.commit(&verification)?;
    Ok(verification)
}

/// What the steps of one verification share.
struct Verifier<'a> {
    context: &'a Context,
    task: &'a Task,
    options: &'a Options,
    suite: &'a Suite,
    staging: &'a Staging,
}

impl Verifier<'_> {
    /// Runs the staged `program` as the original was run for the suite.
    fn runner(&self, program: &Path) -> Runner {
        let limits = limits::case_limits(self.task);
        let mut runner = Runner::new(self.context, self.staging, program, limits);
        runner.observe_like(self.suite);
        runner
    }

    /// A verification with nothing measured or graded yet.
    fn begin_verification(&self, checks: Vec<Check>, warnings: Vec<String>) -> Verification {
        Verification {
            format: FORMAT,
            task: self.task.name().into(),
            fit: false,
            suite_sha256: self.suite.manifest.sha256.clone(),
            manifest_sha256: self.suite.manifest_sha256.clone(),
            engine: self.staging.engine.name().into(),
            checks,
            coverage: None,
            mutation: None,
            hollow: None,
            features: Vec::new(),
            quality: None,
            warnings,
        }
    }

    /// Measures line coverage, and then how many mutants of the covered lines the suite kills.
    fn measure(
        &self,
        variants: &mut VariantBuilder,
        cases: &[Case],
        verification: &mut Verification,
    ) -> Result<Emptied> {
        let warnings = &mut verification.warnings;
        let meter = Meter::new(self.task, self.staging, variants)?;
        let lines = match Meter::of_suite(self.context, &meter, cases)? {
            Ok(lines) => lines,
            Err(reason) => {
                warnings.push(format!("no line coverage, and so no mutants: {reason}"));
                return Ok(Emptied::NotTried);
            }
        };
        verification.coverage = Some(lines.summary());
        let scores = match self.score_mutants(variants, cases, &lines)? {
            Ok(scores) => scores,
            Err(reason) => {
                warnings.push(format!("no mutants: {reason}"));
                return Ok(match reason {
                    NoMutants::NothingToDraw => Emptied::NotTried,
                    NoMutants::Unbuildable(_) => Emptied::Unbuildable,
                });
            }
        };
        if scores.small.sampled > 0 {
            verification.mutation = Some(scores.small);
        } else if self.options.mutants > 0 {
            warnings.push("no small mutants: no covered line has one left to draw".into());
        }
        let emptied = Emptied::Counted {
            tried: scores.emptied.emptied,
            killed: scores.emptied.killed,
        };
        verification.hollow = Some(scores.emptied);
        Ok(emptied)
    }

    /// Builds the emptied functions and a sample of small mutants together, and scores both. Gives the reason if it
    /// cannot.
    fn score_mutants(
        &self,
        variants: &mut VariantBuilder,
        cases: &[Case],
        lines: &Lines,
    ) -> Result<Result<MutantScores, NoMutants>> {
        let Self { context, task, .. } = *self;
        let wanted = self.options.mutants;
        let seen = &self.suite.manifest.hunted_mutants;
        let source = &variants.source.root;

        let mut sites = mutants::of_covered_functions(task, source, lines);
        let covered = sites.len();
        // The functions are sorted by id, and those that no search may see come last.
        sites.drain(..covered.saturating_sub(MAX_EMPTIED));

        let mut small = Vec::new();
        if wanted > 0 {
            small = mutants::on_covered_lines(task, source, lines, self.options.seed);
            small.retain(|site| !seen.contains(&site.id));
        }
        let pool = small.len();
        // More are built than are wanted, since some will not compile.
        small.truncate((2 * wanted).max(wanted + 20));
        sites.extend(small);
        sites.truncate(MAX_MUTANTS);

        let mutated = match Mutated::build(context, task, self.staging, variants, sites, cases)? {
            Ok(mutated) => mutated,
            Err(reason) => return Ok(Err(reason)),
        };
        let draw = Draw {
            covered_functions: covered,
            small_wanted: wanted,
            small_pool: pool,
        };
        let engine = self.staging.engine.name();
        MutantScores::of(context, task, self.suite, engine, &mutated, draw).map(Ok)
    }

    /// Grades the suite. The features of every case are tested afresh, since a suite may have been written without them.
    fn grade(
        &self,
        mut cases: Vec<Case>,
        emptied: Emptied,
        verification: &mut Verification,
    ) -> Result<()> {
        let original = self.runner(&self.staging.original()?);
        let interface = material::documented_interface(self.task, &original)?;
        feature::survey(&original, &interface, &mut cases)?;
        let coverage = verification.coverage.as_ref();
        let assessment =
            quality::assess(self.task, &original, &interface, &cases, emptied, coverage)?;
        let grade = assessment.quality.grade;
        verification.checks.push(checks::grade_suffices(grade));
        verification.features = assessment.features;
        verification.quality = Some(assessment.quality);
        Ok(())
    }
}
