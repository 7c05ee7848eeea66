//! Compares a task's original with a rewrite, beyond its suite.

use std::path::{Path, PathBuf};

use clonejudge_testgen::{Input, search::Plan};

use super::{
    Options, Report, material,
    pair::{Pair, Start},
    paste::Call,
};
use crate::{
    Context, Error, Result, Task,
    base::{
        error::quote_tail,
        store::{Lock, Scratch},
    },
    original::{
        build::{self, Variant},
        executable,
        material::{Gathered, gather},
        runner::Runner,
        staging::Staging,
        submission::{Rewrite, builds::Builds},
    },
    sandbox::Limits,
    stages::{
        generate::{self, guide},
        lint::{
            self,
            examiner::{self, Examiner, Sanitized},
        },
    },
    task::{
        authored,
        build_record::{self, Record},
        limits,
        suite::Suite,
        time_limits::TimeLimits,
        timings::Spent,
    },
};

/// Of a larger suite, an even sample of so many inputs is built upon.
const MAX_KNOWN: usize = 20_000;

/// A built task. The caller holds its lock.
pub struct Setting<'a> {
    pub context: &'a Context,
    pub task: &'a Task,
    pub record: &'a Record,
    pub staging: &'a Staging,
    pub suite: Option<&'a Suite>,
}

/// What the search takes from the original's source.
struct FromSource {
    /// The folder of the build that reports its edges, or the reason that there is none.
    edges: Result<PathBuf, String>,
    sanitized: Sanitized,
    gathered: Gathered,
}

pub(super) fn build_and_compare(
    context: &Context,
    task: &Task,
    rewrite: &Rewrite,
    options: &Options,
    mut plan: Plan,
) -> Result<Report> {
    build::ensure_and_warn(context, task)?;
    let _lock = Lock::to_read(context, &task.root)?;
    let record = build_record::stored(task)?;
    let scratch = Scratch::new()?;
    let suite = Suite::exists(task).then(|| Suite::open(task)).transpose()?;
    let staging = Staging::new(context, task, &record)?;
    let builds = Builds {
        context,
        task,
        original: &record,
        staging: &staging,
    };
    let built = builds.of(rewrite, &scratch, true)?;
    let Some(program) = &built.program else {
        let reason = if let Some(build) = &built.account.build
            && let Some(failure) = &build.failure
        {
            format!("{failure}{}", quote_tail(&build.log))
        } else {
            "it holds a disguised copy of the original".into()
        };
        return Err(Error::input(format!(
            "the submission gives nothing to compare: {reason}"
        )));
    };

    let setting = Setting {
        context,
        task,
        record: &record,
        staging: &staging,
        suite: suite.as_ref(),
    };
    let mut warnings = Vec::new();
    if options.has_budget() {
        plan.first.extend(setting.known_inputs(&mut warnings)?);
    }
    let mut report = setting.compare(rewrite, program, &[], options, &plan)?;
    report.warnings.extend(warnings);
    report.warnings.extend_from_slice(&built.account.warnings);
    Ok(report)
}

impl Setting<'_> {
    /// Compares on new inputs alone. `program` is the staged folder of `rewrite`.
    pub fn compare_afresh(
        &self,
        rewrite: &Rewrite,
        program: &Path,
        options: &Options,
    ) -> Result<Report> {
        let known = self.suite_inputs(MAX_KNOWN)?;
        self.compare(rewrite, program, &known, options, &options.plan()?)
    }

    /// The inputs of the suite's required cases, or of the authored cases if there is no suite.
    fn known_inputs(&self, warnings: &mut Vec<String>) -> Result<Vec<Input>> {
        if self.suite.is_some() {
            return self.suite_inputs(usize::MAX);
        }
        let authored = authored::read(self.task, warnings)?;
        Ok(authored.into_iter().map(|(_, input)| input).collect())
    }

    /// The inputs of the required cases, or an even sample of them if the suite has over `most` cases.
    fn suite_inputs(&self, most: usize) -> Result<Vec<Input>> {
        let Some(suite) = self.suite else {
            return Ok(Vec::new());
        };
        let stride = suite.manifest.counts.cases.div_ceil(most).max(1);
        let mut inputs = Vec::new();
        for batch in suite.batches()? {
            for (index, entry) in &batch? {
                if index % stride == 0 && entry.required() {
                    inputs.push(suite.expectation(entry)?.case().input.clone());
                }
            }
        }
        Ok(inputs)
    }

    /// `program` is the staged folder of `rewrite`. The `known` inputs are built upon, and not compared.
    fn compare(
        &self,
        rewrite: &Rewrite,
        program: &Path,
        known: &[Input],
        options: &Options,
        plan: &Plan,
    ) -> Result<Report> {
        let Self { context, task, .. } = *self;
        // Others may be comparing with the same task, and staging names its folders.
        let staging = &self.staging.again()?;
        let masks = options.masks(&task.manifest.mask)?;
        let FromSource {
            edges,
            sanitized,
            gathered,
        } = self.use_source(&options.samples)?;
        let mut material = gathered.material;
        let mut warnings = gathered.warnings;
        if let Err(reason) = &edges {
            warnings.push(guide::no_edges_warning(reason));
        }
        material::add_docs(options, &mut material, &mut warnings)?;

        let adjust = |runner: &mut Runner| {
            if let Some(suite) = self.suite {
                let variables = suite.manifest.environment.variables.clone();
                runner.variables.extend(variables);
            }
            runner.masks = masks.clone();
        };
        let runner = |program: &Path, limits| {
            let mut runner = Runner::new(context, staging, program, limits);
            adjust(&mut runner);
            runner
        };
        let limits = limits::case_limits(task);
        let time_limits = TimeLimits::of(task);
        let rewrite_limits = Limits {
            time: Some(time_limits.ceiling),
            ..limits
        };

        let staged = staging.original()?;
        // The second original is readable, as a rewrite is, so that an input which tells the two apart by that is dropped.
        let readable = staging.variant("readable", &task.executable(), true)?;
        let original = runner(&staged, limits);
        let second_original = runner(&readable, limits);
        let least_memory = generate::check_starts(&original)?;
        if self.suite.is_none() {
            let authored = authored::read(task, &mut Vec::new())?;
            original.check_locales(authored.iter().map(|(name, input)| (name.as_str(), input)))?;
        }
        let edges = edges.as_deref().ok();
        let mut guide = guide::runner(context, task, staging, edges, &staged, least_memory)?;
        adjust(&mut guide);
        let interface = original.learn(material)?;
        let examiner = Examiner::new(context, task, staging, sanitized, adjust)?;

        let is_script = executable::is_script(&task.executable())?;
        let pair = Pair {
            guide,
            original,
            second_original,
            rewrite: runner(program, rewrite_limits),
            time_limit: &|input, run| time_limits.limit(Spent::of(run), input.steps.len()),
            original_call: Call::of(&task.executable(), is_script),
            rewrite_call: rewrite_call(rewrite, program),
        };
        let start = Start {
            interface: &interface,
            known,
            tries_terminals: task.manifest.search.terminals,
            tries_conditions: task.manifest.search.conditions,
            filter: Some(&examiner),
        };
        let mut report = pair.compare(context, start, options, plan)?;
        report.warnings.extend(warnings);
        Ok(report)
    }

    /// Builds the instrumented variants and gathers the source's samples, if the original's source can still be had.
    fn use_source(&self, samples: &[PathBuf]) -> Result<FromSource> {
        let Self { context, task, .. } = *self;
        match lint::builder_of_same_source(context, task, self.record)? {
            Ok(mut variants) => Ok(FromSource {
                edges: variants.variant(Variant::Edges)?,
                sanitized: examiner::sanitized(task, &mut variants)?,
                gathered: gather(context, task, Some(&mut variants), samples)?,
            }),
            Err(reason) => Ok(FromSource {
                edges: Err(reason),
                sanitized: None,
                gathered: gather(context, task, None, samples)?,
            }),
        }
    }
}

/// How to run the rewrite outside a sandbox. A submission was built in one, so the reader has to build it again.
fn rewrite_call(rewrite: &Rewrite, program: &Path) -> Call {
    let is_script = executable::is_script(&program.join("executable")).unwrap_or(true);
    match rewrite {
        Rewrite::Executable(path) => Call::of(path, is_script),
        Rewrite::Submission(path) if path.join("compile.sh").exists() => {
            Call::of(&path.join("executable"), is_script)
        }
        Rewrite::Submission(_) => Call {
            word: r#""${REWRITE:?set it to what compile.sh makes}""#.into(),
            is_script,
            own_name: None,
        },
    }
}
