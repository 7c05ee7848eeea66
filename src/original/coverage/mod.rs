//! Measures which lines of the original's own source a suite runs.

mod copied;
mod exclusions;
mod generated;
mod lines;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Once, OnceLock},
};

use clonejudge_testgen::{Case, Executor, Input, in_parallel};
use copied::WrittenFunctions;
pub use lines::Lines;

use crate::{
    Context, Result, Stage, Task,
    base::{
        store::{self, Scratch},
        tree::Walk,
    },
    original::{
        build::{SOURCE, Variant, VariantBuilder},
        language::{
            self,
            coverage_tool::{FileLines, PROFILES},
            instrumentation::Toolchain,
        },
        runner::Runner,
        source_file,
        staging::Staging,
    },
    sandbox::{HOME, Sandbox, Spec},
    task::limits,
};

/// Profiles are collected after this many steps, since Go leaves a file for each run, and those files count against a
/// case's limits.
const STEPS_AT_ONCE: usize = 2000;

/// A build that records its lines, and what it takes to read those records.
pub struct Meter<'a> {
    task: &'a Task,
    staging: &'a Staging,
    /// The instrumented build's folder in the cache.
    variant: PathBuf,
    /// The instrumented executable, staged for a runner.
    program: PathBuf,
    /// The source's folder on the host.
    pub source: PathBuf,
    toolchain: Toolchain,
    /// A search measures many times, but a needless exclusion is warned of once.
    has_warned: Once,
    /// The whole source is parsed for these, so they are read only if some file seems generated.
    written_functions: OnceLock<WrittenFunctions>,
}

impl<'a> Meter<'a> {
    /// Builds the variant that records its lines, or gives the reason that there is none.
    pub fn new(
        task: &'a Task,
        staging: &'a Staging,
        variants: &mut VariantBuilder,
    ) -> Result<Result<Self, String>> {
        exclusions::check_spelling(task, &variants.source.root)?;
        let variant = match variants.variant(Variant::Lines)? {
            Ok(variant) => variant,
            Err(reason) => return Ok(Err(reason)),
        };
        let program = staging.variant("lines", &variant.join("executable"), false)?;
        Ok(Ok(Self {
            task,
            staging,
            variant,
            program,
            source: variants.source.root.clone(),
            toolchain: variants.toolchain.clone(),
            has_warned: Once::new(),
            written_functions: OnceLock::new(),
        }))
    }

    /// The lines that the required cases run, or the reason that they cannot be measured.
    pub fn of_suite(
        context: &Context,
        meter: &Result<Self, String>,
        cases: &[Case],
    ) -> Result<Result<Lines, String>> {
        context.start(Stage::Measuring);
        let required = cases.iter().filter(|case| case.required);
        let inputs: Vec<_> = required.map(|case| &case.input).collect();
        match meter {
            Ok(meter) => meter.measure(context, &inputs),
            Err(reason) => Ok(Err(reason.clone())),
        }
    }

    /// The lines that `inputs` run, or the reason that they cannot be measured.
    pub fn measure(&self, context: &Context, inputs: &[&Input]) -> Result<Result<Lines, String>> {
        let task = self.task;
        let scratch = Scratch::new()?;
        if inputs.is_empty() {
            return Ok(Err("no case is required".into()));
        }
        let mut spec = Spec::new(limits::BUILD_LIMITS, task.private_folders());
        spec.scratch = vec![SOURCE, PROFILES, "/tmp", HOME];
        let mut sandbox = self.staging.engine.start(&spec)?;
        let mut lines = Lines::default();
        for (number, batch) in batches(inputs).enumerate() {
            let runner = self.runner(context);
            in_parallel(runner.jobs(), batch, |input| runner.run(input).map(drop))?;
            let folder = scratch.folder(format!("profiles-{number}"))?;
            for profile in runner.collect(PROFILES, &folder)? {
                match self.read_profile(&mut sandbox, &profile)? {
                    Ok(report) => lines.add_report(report),
                    Err(reason) => return Ok(Err(reason)),
                }
            }
        }
        if lines.is_empty() {
            let reason = "no run left a profile; the build script may reuse old objects, or call its compiler by path";
            return Ok(Err(reason.into()));
        }
        self.has_warned
            .call_once(|| exclusions::warn_of_unmatched(context, task, &self.source, &lines));
        lines.exclude(&task.manifest.coverage.exclude);
        if lines.is_empty() {
            return Ok(Err("`exclude` in task.toml leaves no file".into()));
        }
        lines.leave_out_generated(
            |file| generated::is_generated(&self.source, file),
            |functions| self.is_copy(functions),
        );
        lines.note_unmutated(|file| source_file::locate(&self.source, file).is_some());
        Ok(Ok(lines))
    }

    /// Whether a file with these functions is a copied or joined form of the source's own files.
    fn is_copy(&self, functions: &BTreeSet<String>) -> bool {
        let read = || WrittenFunctions::of(self.task.manifest.language, &self.source);
        !functions.is_empty()
            && self
                .written_functions
                .get_or_init(read)
                .include_most(functions)
    }

    /// A runner of the instrumented build, which sends every language's kind of profile to [`PROFILES`].
    fn runner(&self, context: &Context) -> Runner {
        let limits = limits::case_limits(self.task);
        let mut runner = Runner::new(context, self.staging, &self.program, limits);
        runner.keep(PROFILES);
        runner.wants_profile = true;
        for &language in language::ALL {
            for &(name, value) in language::describe(language).coverage_tool.variables {
                runner.variables.insert(name.into(), value.into());
            }
        }
        runner
    }

    /// Has the language's tool report on the profile that one of a runner's sandboxes left.
    fn read_profile(
        &self,
        sandbox: &mut Sandbox,
        profile: &Path,
    ) -> Result<Result<Vec<FileLines>, String>> {
        let tool = &language::describe(self.task.manifest.language).coverage_tool;
        let working_folder = self.variant.join(tool.working_folder);
        let unique_name = store::digest_bytes(profile.as_os_str().as_encoded_bytes());
        let profile_inside = format!("{PROFILES}/{unique_name}");
        for (tree, target) in [(&*working_folder, SOURCE), (profile, &profile_inside)] {
            if let Err(reason) = sandbox.put(&Walk::new(tree), target)? {
                return Ok(Err(reason));
            }
        }
        let name = tool.name.unwrap_or_default();
        let probed = self.toolchain.get(name).map_or(name, String::as_str);
        let argv = ["sh", "-ec", tool.script, "sh", &profile_inside, probed];
        let done = sandbox.capture(self.staging.engine.invocation(argv, SOURCE))?;
        if !done.succeeded() {
            let log = String::from_utf8_lossy(&done.stderr);
            return Ok(Err(format!("the coverage tool failed: {}", log.trim_end())));
        }
        let report = String::from_utf8_lossy(&done.stdout);
        Ok((tool.read_report)(&report, &self.source))
    }
}

/// Splits inputs into batches of about [`STEPS_AT_ONCE`] steps.
fn batches<'a, 'i>(inputs: &'a [&'i Input]) -> impl Iterator<Item = &'a [&'i Input]> {
    let mut steps = 0;
    inputs.split_inclusive(move |input| {
        steps = steps % STEPS_AT_ONCE + input.steps.len();
        steps >= STEPS_AT_ONCE
    })
}
