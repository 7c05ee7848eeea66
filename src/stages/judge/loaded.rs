//! A task that is ready to judge with.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use clonejudge_testgen::text::{shell_path, shell_word};

use super::{
    CaseResult, Judgement, Options, Outcome, Reveal, Rewrite, Usage,
    attempt::Program,
    choice::Choice,
    fresh, history,
    omissions::Omissions,
    review,
    suite_run::{Findings, Plan, SuiteRun},
    warm::{Tenant, WarmRunners},
};
use crate::{
    Cause, Context, Error, Result, Stage, Task,
    base::{
        error::abridged,
        store::{Lock, Scratch},
    },
    original::{
        build,
        runner::Runner,
        staging::Staging,
        submission::builds::{Builds, Built},
    },
    sandbox::Limits,
    stages::diff,
    task::{
        build_record, limits, quality::Quality, suite::Suite, time_limits::TimeLimits,
        timings::Spent, verification::Verified, visible::Visible,
    },
};

/// A task, loaded once to judge many rewrites. Any number of threads may share it.
///
/// Until it is dropped, it keeps a few sandboxes up, and `gen` and `build` on the same task wait.
pub struct Judge {
    // The sandboxes are dropped before the staged folders that they show.
    warm: WarmRunners,
    pub(super) context: Context,
    pub(super) task: Task,
    pub(super) suite: Suite,
    pub(super) record: build::Record,
    pub(super) staging: Staging,
    /// The folder of the staged original.
    original: PathBuf,
    /// The place of each required case in the suite.
    pub(super) required: Vec<usize>,
    /// What the original spends on each case in this environment, by place in the suite.
    timings: Vec<Spent>,
    visible: Visible,
    verified: Option<Verified>,
    quality: Option<Quality>,
    warnings: Vec<String>,
    _lock: Lock,
}

impl Judge {
    /// Checks the task's build and suite. In another environment than the suite's, the original must pass it first.
    pub fn load(context: &Context, task: &Task) -> Result<Self> {
        let _lock = Lock::to_read(context, &task.root)?;
        let suite = Suite::open(task)?;
        let record = build_record::stored(task)?;
        suite.check_is_of(task, &record)?;
        suite.check_is_current(task)?;
        let index = SuiteIndex::of(&suite)?;
        if !index.has_score {
            return Err(Suite::no_score_error(task));
        }
        let staging = Staging::new(context, task, &record)?;
        let original = staging.original()?;
        let mut warnings = Vec::from_iter(build::staleness(task, &suite, &record)?);
        warnings.extend(staging.hiding.warnings());
        let mut judge = Self {
            warm: WarmRunners::new(context.jobs()),
            context: context.clone(),
            task: task.clone(),
            original,
            required: index.required,
            timings: Vec::new(),
            visible: Visible::of(task, &suite)?,
            verified: suite.verified(),
            quality: suite.quality(),
            warnings,
            suite,
            record,
            staging,
            _lock,
        };
        judge.timings = judge.time_the_original(index.case_count)?;
        Ok(judge)
    }

    /// Judges `rewrite`, with as many cases at once as the context has jobs. Whatever is wrong with the rewrite is in
    /// the [`Judgement`]; an error means that there is no score.
    pub fn run(&self, rewrite: &Rewrite, options: &Options) -> Result<Judgement> {
        self.run_among(&self.context, rewrite, options, None)
    }

    /// The ids of the cases that failed when this user last ran them.
    pub(super) fn last_failures(&self) -> Result<BTreeSet<String>> {
        history::failed_cases(&self.task, &self.suite.manifest.sha256)
    }

    /// Chooses the cases, builds the rewrite, runs the cases and concludes. With `failed`, only
    /// cases with those ids are run. `context` has the jobs and the cancel flag of this one judging.
    pub(crate) fn run_among(
        &self,
        context: &Context,
        rewrite: &Rewrite,
        options: &Options,
        failed: Option<&BTreeSet<String>>,
    ) -> Result<Judgement> {
        let started = Instant::now();
        let choice = Choice::new(options, failed)?;
        let search = fresh::search_options(options)?;
        let omissions = self.omissions(options)?;
        let left_out = omissions.summary();
        let is_whole = choice.is_all() && left_out.is_none();
        let places = if is_whole {
            Cow::Borrowed(&self.required[..])
        } else {
            Cow::Owned(choice.places(&self.suite, &omissions)?)
        };
        let official = matches!(rewrite, Rewrite::Submission(_)) && is_whole;
        let mut judgement = self.blank_judgement(official);
        judgement.left_out = left_out;

        let scratch = Scratch::new()?;
        let built = self
            .builds(context)
            .of(rewrite, &scratch, !options.no_cache)?;
        built.account.clone().add_to(&mut judgement);

        let plan = Plan {
            places: &places,
            omissions: &omissions,
            deadline: self.deadline(options, &places),
            fail_fast: options.fail_fast,
        };
        let replay = self.replay_command(rewrite, options);
        let findings = self.run_cases(context, &built, &plan, replay, &mut judgement.usage)?;
        self.add_warnings(&mut judgement, &built, &plan, &findings, options.reveal)?;
        judgement.void = findings.void;
        judgement.visible = findings.visible.beside(&findings.cases);

        if let Some(search) = search
            && let Some(program) = &built.program
        {
            self.try_fresh_inputs(rewrite, program, &search, options.reveal, &mut judgement)?;
        }

        let features = findings.tally.features(choice.is_rerun());
        let failures = findings.failures.into_sorted(&features);
        if options.reveal != Reveal::None {
            judgement.features = features;
            judgement.plain = findings.tally.plain();
        }
        let unbuilt = built.program.is_none().then(|| built.account.verdict());
        judgement.conclude(
            findings.cases,
            failures,
            unbuilt,
            options.reveal,
            started.elapsed(),
        );
        Ok(judgement)
    }

    fn builds<'a>(&'a self, context: &'a Context) -> Builds<'a> {
        Builds {
            context,
            task: &self.task,
            original: &self.record,
            staging: &self.staging,
        }
    }

    fn deadline(&self, options: &Options, places: &[usize]) -> Duration {
        let timings = places.iter().map(|place| self.timings[*place]);
        options
            .deadline
            .unwrap_or_else(|| self.rewrite_time_limits().deadline(timings))
    }

    /// Runs the planned cases on the built rewrite, and adds what each passed case took to `usage`.
    fn run_cases(
        &self,
        context: &Context,
        built: &Built,
        plan: &Plan,
        replay: String,
        usage: &mut Option<Usage>,
    ) -> Result<Findings> {
        let warm_original = self.warm.take(&Tenant::Original);
        let mut original = warm_original.unwrap_or_else(|| self.original_runner());
        original.cancel_with(context);

        let time_limits = self.rewrite_time_limits();
        let tenant = built.cached.clone().map(Tenant::Build);
        let warm_rewrite = tenant.as_ref().and_then(|tenant| self.warm.take(tenant));
        let cold_rewrite = || Some(self.runner(built.program.as_deref()?, time_limits));
        let mut runner = warm_rewrite.or_else(cold_rewrite);
        if let Some(runner) = &mut runner {
            runner.cancel_with(context);
            context.start(Stage::Judging);
        }

        let rewrite = runner.as_ref().map(|runner| Program {
            runner,
            time_limits,
            is_rewrite: true,
        });
        let on_pass = |place: usize, spent| {
            let usage = usage.get_or_insert_default();
            usage.add(spent, self.timings[place]);
        };
        let suite_run = self.suite_run(context, plan, &original);
        let findings = suite_run.run(rewrite, replay, on_pass)?;

        if let Some((runner, tenant)) = runner.zip(tenant) {
            self.warm.keep(runner, tenant);
        }
        self.warm.keep(original, Tenant::Original);
        Ok(findings)
    }

    /// Warns of void cases, of the task's state and of cases that were not run. Stopping at a
    /// failure also makes the judgement unofficial.
    fn add_warnings(
        &self,
        judgement: &mut Judgement,
        built: &Built,
        plan: &Plan,
        findings: &Findings,
        reveal: Reveal,
    ) -> Result<()> {
        let warnings = &mut judgement.warnings;
        warnings.extend(self.check_void(&findings.void, &findings.cases, reveal)?);
        warnings.extend_from_slice(&self.warnings);
        warnings.extend_from_slice(&plan.omissions.warnings);
        if built.program.is_some() {
            note_early_stop(judgement, plan, &findings.cases);
        } else if !built.account.is_barred() {
            // A build that fails for want of a hidden tool says only that permission was denied.
            warnings.extend(self.staging.hiding.notice());
        }
        Ok(())
    }

    /// Gives a warning that names the void cases. It is an error if a rewrite would be resolved on too few others.
    fn check_void(
        &self,
        void: &[String],
        others: &[CaseResult],
        reveal: Reveal,
    ) -> Result<Option<String>> {
        if void.is_empty() {
            return Ok(None);
        }
        let ids = if reveal == Reveal::None {
            String::new()
        } else {
            format!(": {}", abridged(void))
        };
        let total = void.len() + others.len();
        let problem = format!(
            "the original itself no longer repeats {} of {total} cases{ids}",
            void.len()
        );
        let remedy = format!(
            "`{} --no-search` lints the suite again",
            self.task.command("gen")
        );
        let passes_the_rest = others.iter().all(|case| case.outcome == Outcome::Pass);
        if passes_the_rest && review::is_too_many(void.len(), total) {
            let error =
                Error::infrastructure(format!("{problem}; the rewrite differs in no other"));
            return Err(error.caused_by(Cause::Stale).remedy(remedy));
        }
        Ok(Some(format!("{problem}; those do not count, and {remedy}")))
    }

    fn omissions(&self, options: &Options) -> Result<Omissions> {
        if options.ignore.is_empty() && options.exclude.is_empty() {
            return Ok(Omissions::default());
        }
        // These options mean what they do in `diff`, and have the same limits.
        let as_in_diff = diff::Options {
            ignore: options.ignore.clone(),
            exclude: options.exclude.clone(),
            ..Default::default()
        };
        let scope = as_in_diff.plan()?.scope;
        let original = self.runner(&self.original, self.rewrite_time_limits());
        Omissions::find(&self.task, &self.suite, scope, &original)
    }

    /// Gives a judgement that says only where and against what the rewrite is judged.
    fn blank_judgement(&self, official: bool) -> Judgement {
        let engine = &self.staging.engine;
        Judgement {
            engine: Some(engine.name().into()),
            limits: Some(engine.limit_method()),
            image: engine.image_digest(),
            verified: self.verified,
            quality: self.quality.clone(),
            unshown: self.suite.unshown_features(),
            suite_sha256: Some(self.suite.manifest.sha256.clone()),
            ..Judgement::blank(self.task.name(), official)
        }
    }

    pub(super) fn suite_run<'a>(
        &'a self,
        context: &'a Context,
        plan: &'a Plan,
        original: &'a Runner,
    ) -> SuiteRun<'a> {
        SuiteRun {
            context,
            suite: &self.suite,
            visible: &self.visible,
            plan,
            timings: &self.timings,
            original: Program {
                runner: original,
                time_limits: self.original_time_limits(),
                is_rewrite: false,
            },
        }
    }

    fn rewrite_time_limits(&self) -> TimeLimits {
        TimeLimits::of(&self.task)
    }

    fn original_time_limits(&self) -> TimeLimits {
        TimeLimits::fixed(self.task.manifest.sandbox.time())
    }

    pub(super) fn original_runner(&self) -> Runner {
        self.runner(&self.original, self.original_time_limits())
    }

    fn runner(&self, program: &Path, time_limits: TimeLimits) -> Runner {
        let limits = Limits {
            time: Some(time_limits.ceiling),
            ..limits::case_limits(&self.task)
        };
        let mut runner = Runner::new(&self.context, &self.staging, program, limits);
        runner.observe_like(&self.suite);
        runner
    }

    /// Gives the command that judges one case alone, without the case's id.
    fn replay_command(&self, rewrite: &Rewrite, options: &Options) -> String {
        let (flag, path) = match rewrite {
            Rewrite::Submission(path) => ("", path),
            Rewrite::Executable(path) => ("--executable ", path),
        };
        let mut command = format!("{} {flag}{}", self.task.command("judge"), shell_path(path));
        for channel in &options.ignore {
            command += &format!(" --ignore {}", channel.name());
        }
        for name in &options.exclude {
            command += &format!(" --exclude {}", shell_word(name));
        }
        command + " --case"
    }
}

/// What one pass over a suite's entries tells.
#[derive(Default)]
struct SuiteIndex {
    /// The place of each required case.
    required: Vec<usize>,
    /// The number of all cases, required or not.
    case_count: usize,
    /// Whether any required case is scored.
    has_score: bool,
}

impl SuiteIndex {
    fn of(suite: &Suite) -> Result<Self> {
        let mut index = Self::default();
        for batch in suite.batches()? {
            for (place, entry) in batch? {
                index.case_count = place + 1;
                if entry.required() {
                    index.required.push(place);
                    index.has_score |= entry.scored();
                }
            }
        }
        Ok(index)
    }
}

/// If some cases of a built rewrite were not run, warns of the cause. If that is `fail_fast`, the
/// judgement is not official.
fn note_early_stop(judgement: &mut Judgement, plan: &Plan, cases: &[CaseResult]) {
    let Some(first_not_run) = cases
        .iter()
        .position(|case| case.outcome == Outcome::NotRun)
    else {
        return;
    };
    let failed_before = cases[..first_not_run]
        .iter()
        .any(|case| case.outcome != Outcome::Pass);
    let cause = if plan.fail_fast && failed_before {
        judgement.official = false;
        "judging stopped at the first failure".into()
    } else {
        let deadline = humantime::format_duration(in_milliseconds(plan.deadline));
        format!("the deadline of {deadline} passed")
    };
    judgement.warnings.push(format!(
        "{cause}; the cases that were not run count as failed"
    ));
}

fn in_milliseconds(time: Duration) -> Duration {
    Duration::from_millis(time.as_millis().try_into().unwrap_or(u64::MAX))
}

impl fmt::Debug for Judge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Judge")
            .field("task", &self.task.root)
            .finish_non_exhaustive()
    }
}
