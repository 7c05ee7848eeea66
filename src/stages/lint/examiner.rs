//! Runs the original in each way that lint needs, and tells lint what a solver can read.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use clonejudge_testgen::{
    Case, Executor, Input, Observation, Reply, Step,
    harvest::{Document, Interface},
    lint::{
        Category, Deadline, Examination, Original, Perturbation, Settings, Severity, Wait, crashed,
        rule, staying,
    },
    search::CaseFilter,
};
use walkdir::WalkDir;

use super::{Finding, Findings};
use crate::{
    Context, Error, Event, Result, Task,
    base::{error::IoContext, store},
    original::{
        build,
        build::{Variant, VariantBuilder},
        language, material,
        runner::{RunOverrides, Runner},
        seal::Library,
        staging::Staging,
    },
    sandbox,
    sandbox::{Limits, PERTURBATION},
    task::{limits, manifest::Source},
};

/// Where a sandbox shows [`LIBRARY`].
const FOLDER: &str = "/.lint";
/// The preloaded library that varies what the original learns of its surroundings.
const LIBRARY: &str = "libincidental.so";
/// The counters that the library sets: when it is loaded, when the original reads the date, and when it reads any
/// clock, random bytes or its process id.
const IS_LOADED: u32 = 0;
const DATE_WAS_READ: u32 = 1;
const CHANCE_WAS_READ: u32 = 2;
/// An executable that holds one of these may get random bytes in a way that the library does not see.
const UNSEEN_CHANCE: [&[u8]; 6] = [
    b"/dev/urandom",
    b"/dev/random",
    b"arc4random",
    b"getentropy",
    b"random_device",
    GO_MARK,
];
/// How many bytes of the docs and assets are read for names.
const MAX_READ: u64 = 64 << 20;
/// Every executable that Go builds holds these bytes.
const GO_MARK: &[u8] = b"\xff Go buildinf:";

/// Runs the original as a rewrite is run, readable and in sandboxes of its own, so that a case which depends on either
/// shows as unstable.
pub struct Examiner {
    plain: Runner,
    /// Runs the original with [`LIBRARY`] at hand.
    varied: Runner,
    /// The same as `varied`, as another user.
    other_user: Runner,
    settings: Settings,
    examination: Examination,
    /// Whether the library sees each way that the original has to get random bytes.
    sees_all_chance: bool,
    /// What could not be checked, and why.
    unchecked: Vec<String>,
}

/// The folder of a build with sanitizers, if the task has use for one. Failing that, gives the reason.
pub type Sanitized = Option<Result<PathBuf, String>>;

pub fn wants_sanitizers(task: &Task) -> bool {
    let severities = task.manifest.severities();
    language::describe(task.manifest.language).has_sanitizers
        && ["asan", "ubsan"]
            .iter()
            .any(|name| severities.get(*name) != Some(&Severity::Off))
}

pub fn sanitized(task: &Task, variants: &mut VariantBuilder) -> Result<Sanitized> {
    if !wants_sanitizers(task) {
        return Ok(None);
    }
    variants.variant(Variant::Sanitized).map(Some)
}

impl Examiner {
    /// `adjust` is applied to each of the examiner's runners.
    pub fn new(
        context: &Context,
        task: &Task,
        staging: &Staging,
        sanitized: Sanitized,
        adjust: impl Fn(&mut Runner),
    ) -> Result<Self> {
        let limits = limits::case_limits(task);
        let runner = |program: &Path| {
            let mut runner = Runner::new(context, staging, program, limits);
            adjust(&mut runner);
            runner
        };
        let plain = runner(&staging.variant("examined", &task.executable(), true)?);

        let library = Library {
            name: LIBRARY.into(),
            bytes: PERTURBATION.into(),
        };
        let preloading = staging.with_preloaded("varied", library)?;
        let library_folder = staging.embedded("lint", LIBRARY, PERTURBATION)?;
        let varied_runner = || {
            let mut runner = runner(&preloading);
            runner.show(FOLDER, library_folder.clone());
            // The library answers through the counters of edges.
            runner.count_edges = true;
            runner
        };
        let varied = varied_runner();
        let mut other_user = varied_runner();
        other_user.become_another_user();

        let settings = settings(task, &plain, limits)?;
        let holds = |sign: &&[u8]| memchr::memmem::find(&settings.executable, sign).is_some();
        let mut examiner = Self {
            sees_all_chance: !UNSEEN_CHANCE.iter().any(holds),
            plain,
            varied,
            other_user,
            settings,
            examination: Examination::default(),
            unchecked: Vec::new(),
        };
        examiner.read_docs(task)?;
        examiner.note_blind_spots()?;
        match sanitized {
            Some(Ok(folder)) => {
                let program = staging.variant("sanitized", &folder.join("executable"), true)?;
                examiner.use_sanitizers(runner(&program))?;
            }
            Some(Err(reason)) => examiner.skip_sanitizers(&reason),
            None => {}
        }
        Ok(examiner)
    }

    /// How the original is called, as a solver can learn it.
    pub fn interface(&self) -> &Interface {
        &self.settings.interface
    }

    /// Learns the interface, and the names that a solver can read in the help, the environment, the docs and the assets.
    fn read_docs(&mut self, task: &Task) -> Result<()> {
        let settings = &mut self.settings;
        settings.interface = material::documented_interface(task, &self.plain)?;
        settings.vocabulary.read_text(settings.interface.docs());
        for name in self.plain.variables.keys() {
            settings.vocabulary.read_text(name);
        }
        let mut left = MAX_READ;
        for folder in ["docs", "assets"] {
            let walk = WalkDir::new(task.build_dir().join(folder)).sort_by_file_name();
            for entry in walk.into_iter().flatten().filter(|entry| entry.depth() > 0) {
                let content = match store::read_limited(entry.path(), left) {
                    // What is not text holds every short name by chance.
                    Ok(content) if entry.file_type().is_file() && !content.contains(&0) => content,
                    _ => Vec::new(),
                };
                left -= content.len() as u64;
                let name = entry.file_name().to_string_lossy();
                settings.vocabulary.read(&Document::new(name, content));
            }
        }
        Ok(())
    }

    /// Notes the rules that cannot be checked in full for this original, or on this machine.
    fn note_blind_spots(&mut self) -> Result<()> {
        let run = self.run_perturbed(&Step::new(["--help"]).into(), &[Perturbation::UserId])?;
        // The library says when it is loaded. Go loads it if it is linked dynamically, and still reads the clock itself.
        let is_loaded = !run.edges.is_empty();
        if !is_loaded || memchr::memmem::find(&self.settings.executable, GO_MARK).is_some() {
            let note = "the original's clock cannot be shifted, as it is static or in Go: \
                        `clock` finds only today's date and the time, and `load` nothing";
            self.unchecked.push(note.into());
        }
        if std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() == 1) {
            let note = "there is one CPU here: `cpu_count` finds only what asks the C library";
            self.unchecked.push(note.into());
        }
        Ok(())
    }

    /// Takes the build with sanitizers into use, unless it fails to start where the plain build does not.
    fn use_sanitizers(&mut self, sanitized: Runner) -> Result<()> {
        let sanitized = sanitized.with_sanitizer_options();
        let plain_run = self.plain.ask_for_help()?;
        let sanitized_run = sanitized.ask_for_help()?;
        if is_broken(&sanitized_run) && !is_broken(&plain_run) {
            self.skip_sanitizers("the build with sanitizers does not start");
        } else {
            self.plain.sanitized = Some(sanitized.into());
        }
        Ok(())
    }

    fn skip_sanitizers(&mut self, reason: &str) {
        let note = format!("`asan` and `ubsan` were not checked: {reason}");
        self.unchecked.push(note);
    }

    /// Applies the rules to the cases that are still required, and lists every flag of every case. The cases that
    /// `deadline` leaves no time for are removed, and this also says of each case whether it stayed. In a later call,
    /// `cases` starts with those that did.
    pub fn examine(
        &mut self,
        context: &Context,
        cases: &mut Vec<Case>,
        deadline: Option<Deadline>,
    ) -> Result<(Findings, Vec<bool>)> {
        let before: Vec<_> = cases.iter().map(CaseState::of).collect();
        let mut examination = std::mem::take(&mut self.examination);
        let report = |done, total| context.emit(Event::Progress { done, total });
        let stayed = examination.examine(self, &self.settings, cases, deadline, report)?;
        self.examination = examination;

        let mut findings = Vec::new();
        for (case, before) in cases.iter().zip(staying(before, &stayed)) {
            findings.extend(self.findings_of(case, before));
        }
        let findings = Findings {
            findings,
            suggested_masks: self.examination.suggestions(),
            routine_faults: self
                .examination
                .routine_faults()
                .map(String::from)
                .collect(),
            unchecked: self.unchecked.clone(),
        };
        Ok((findings, stayed))
    }

    /// Examines `cases` only to see how long that takes. Says of each whether there was time for it.
    pub fn rehearse(&self, mut cases: Vec<Case>, deadline: Deadline) -> Result<Vec<bool>> {
        Examination::default().examine(self, &self.settings, &mut cases, Some(deadline), |_, _| {})
    }

    fn findings_of(&self, case: &Case, before: CaseState) -> Vec<Finding> {
        let counts_for_less = case.required != before.required || case.scored != before.scored;
        let difference = self.examination.difference(case);
        let mut findings = Vec::new();
        for (index, flag) in case.flags.iter().enumerate() {
            let Some(rule) = rule(flag) else {
                continue;
            };
            findings.push(Finding {
                id: case.id.clone(),
                name: case.name.clone(),
                origin: case.origin,
                rule: rule.name.into(),
                category: rule.category,
                severity: self.settings.severity(rule),
                explanation: rule.explanation.into(),
                reason: case.reasons.get(rule.name).cloned(),
                difference: difference
                    .filter(|_| rule.category == Category::Unstable)
                    .cloned(),
                new: index >= before.flags && counts_for_less,
            });
        }
        findings
    }
}

/// What lint can change of a case.
struct CaseState {
    /// How many flags the case has.
    flags: usize,
    required: bool,
    scored: bool,
}

impl CaseState {
    fn of(case: &Case) -> Self {
        Self {
            flags: case.flags.len(),
            required: case.required,
            scored: case.scored,
        }
    }
}

/// What the rules need to know of the task, except its docs.
fn settings(task: &Task, original: &Runner, limits: Limits) -> Result<Settings> {
    let mut settings = Settings::default();
    settings.severities = task.manifest.severities();
    settings.masks = original.masks.clone();
    settings.executable = fs::read(task.executable()).infra_err(&task.executable())?;
    settings.time_limit = limits.time;
    settings.memory_limit = limits.memory;
    settings.output_limit = limits.output;
    if !matches!(task.source, Source::Binary(_)) {
        settings.build_folder = Some(build::SOURCE.into());
        settings.build_time = Some(sandbox::FILE_TIME);
    }
    Ok(settings)
}

/// Whether a run met a limit, crashed or did not start.
fn is_broken(run: &Observation) -> bool {
    let cannot_start = |reply: &Reply| {
        let complaint = String::from_utf8_lossy(&reply.stderr);
        complaint.contains("error while loading shared libraries")
            || complaint.contains("AddressSanitizer failed")
    };
    run.limit.is_some() || crashed(&run.behaviour) || run.behaviour.replies.iter().any(cannot_start)
}

impl Executor for Examiner {
    type Error = Error;

    fn run(&self, input: &Input) -> Result<Observation> {
        self.plain.run(input)
    }

    fn run_some(&self, inputs: &[&Input], time: Option<Duration>) -> Result<Vec<Observation>> {
        self.plain.run_some(inputs, time)
    }

    fn run_sanitized(&self, input: &Input) -> Result<Option<Observation>> {
        self.plain.run_sanitized(input)
    }

    fn jobs(&self) -> usize {
        self.plain.jobs()
    }
}

impl CaseFilter<Error> for Examiner {
    fn admits(&self, input: &Input) -> bool {
        !self.settings.may_be_unfair(input)
    }

    fn upholds(&self, input: &Input) -> Result<bool> {
        self.examination.is_sound(self, &self.settings, input)
    }
}

impl Original for Examiner {
    fn run_perturbed(&self, input: &Input, varied: &[Perturbation]) -> Result<Observation> {
        let has = |perturbation| varied.contains(&perturbation);
        let letter = |perturbation, letter| if has(perturbation) { letter } else { '-' };
        let letters = String::from_iter([
            letter(Perturbation::Clock, 'd'),
            letter(Perturbation::Load, 'l'),
            letter(Perturbation::CpuCount, 'c'),
            letter(Perturbation::Buffering, 'b'),
        ]);
        let library = library_path();
        let overrides = RunOverrides {
            variables: &[("LD_PRELOAD", &library), ("CLONEJUDGE_VARY", &letters)],
            one_cpu: has(Perturbation::CpuCount),
            reversed: has(Perturbation::DirectoryOrder),
            ..RunOverrides::default()
        };
        let runner = if has(Perturbation::UserId) {
            &self.other_user
        } else {
            &self.varied
        };
        let mut run = runner.run_with_overrides(input, &overrides)?;
        let is_set = |counter| run.edges.iter().any(|(edge, _)| *edge == counter);
        let reads_no_chance = self.sees_all_chance && is_set(IS_LOADED) && !is_set(CHANCE_WAS_READ);
        run.reads_clock = is_set(DATE_WAS_READ);
        run.is_plainly_repeatable = run.ran_alone && reads_no_chance;
        Ok(run)
    }

    fn run_later(&self, input: &Input, by: Duration, wait: Wait) -> Result<Observation> {
        let library = library_path();
        let shift = format!("d{}", by.as_secs());
        let overrides = RunOverrides {
            variables: &[("LD_PRELOAD", &library), ("CLONEJUDGE_VARY", &shift)],
            is_hasty: wait == Wait::Hasty,
            ..RunOverrides::default()
        };
        self.varied.run_with_overrides(input, &overrides)
    }

    fn run_unmasked(&self, input: &Input) -> Result<Observation> {
        let overrides = RunOverrides {
            unmasked: true,
            ..RunOverrides::default()
        };
        self.plain.run_with_overrides(input, &overrides)
    }
}

fn library_path() -> String {
    format!("{FOLDER}/{LIBRARY}")
}
