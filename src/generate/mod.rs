//! Writes a task's suite: gathers inputs, records what the original does with them, and lints the result.

mod coverage;
mod exploration;
mod guide;
mod material;
mod model;
mod report;

use std::{
    collections::{HashMap, HashSet},
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

pub use clonejudge_testgen::search::Budget;
use clonejudge_testgen::{
    Behaviour, Case, Executor, Input, Origin, Status, Step,
    harvest::{Interface, Material},
    in_parallel,
    lint::{self as rules, Category},
};
use coverage::Meter;
pub use coverage::{Coverage, FileCoverage, Region};
use exploration::Exploration;
use model::Adviser;
pub use model::{Model, ModelUse};
pub use report::{Report, Seconds};

pub use crate::suite::Counts;
use crate::{
    Context, Error, Event, Result, Stage, Task,
    build::{Record, Variant, Workshop},
    error::At,
    layout, lint,
    runner::Runner,
    staging::Staging,
    store::{FORMAT, Lock},
    suite::{Environment, Manifest, Suite},
    task::authored,
};

const LCOV: &str = "coverage.lcov";
const BATCH: usize = 256;

/// How to generate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How long to search, or `None` for no search.
    pub budget: Option<Budget>,
    /// Seeds the search's choices.
    pub seed: u64,
    /// Drop the cases that earlier searches found.
    pub reset: bool,
    /// A model to ask for inputs during the search.
    pub model: Option<Model>,
    /// Once this is set the search ends early, and what it has found is recorded with no more shrinking.
    pub wrap_up: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            budget: Some(Budget::Time(Duration::from_secs(60))),
            seed: 0,
            reset: false,
            model: None,
            wrap_up: Arc::default(),
        }
    }
}

/// Writes the task's suite, or extends it. Every case is recorded afresh, from the plain build.
pub fn run(context: &Context, task: &Task, options: &Options) -> Result<Report> {
    let adviser = options.model.as_ref().map(Adviser::new).transpose()?;
    let _lock = Lock::to_write(context, &task.root)?;
    let mut work = Work::new(context, task);
    let authored_sha256 = authored::digest(task)?;
    work.add_authored()?;
    task.vendor_folders()?;
    let earlier = (Suite::exists(task) && !options.reset).then(|| Suite::open(task)).transpose()?;
    let draft = Suite::draft(task)?;

    let mut workshop = Workshop::open(context, task, false)?;
    let (build, _) = workshop.original()?;
    earlier.iter().try_for_each(|suite| work.add_earlier(suite, &build))?;
    let edges = options.budget.map(|_| workshop.variant(Variant::Edges)).transpose()?;
    let lines = workshop.variant(Variant::Lines)?;
    let (source, toolchain) = workshop.close();

    let staging = Staging::new(context, task, &build)?;
    work.report
        .warnings
        .extend(staging.hiding.warnings().chain(staging.hiding.notice()).chain(crate::build::shown_sources(task)));
    let program = staging.original()?;
    let original = Runner::new(context, &staging, &program, layout::case_limits(task));
    check_starts(&original)?;
    work.report.seconds.build = work.lap();
    let meter = match &lines {
        Ok(variant) => {
            let program = staging.variant("lines", &variant.join("executable"), false)?;
            Ok(Meter { task, staging: &staging, variant, program, source: &source.root, toolchain: &toolchain })
        }
        Err(reason) => Err(reason),
    };
    if let (Some(budget), Some(edges)) = (options.budget, edges) {
        if let Err(reason) = &edges {
            work.report.warnings.push(format!("the search goes by behaviour alone: {reason}"));
        }
        let guide = guide::runner(context, task, &staging, edges.as_deref().ok(), &program)?;
        work.search(&guide, material::gather(task, &source)?, (budget, options), adviser, meter.as_ref().ok())?;
    }
    work.record(&original)?;
    // While the recording's sandboxes stand, lint's cannot be given their device numbers.
    work.lint(&staging)?;
    drop(original);

    context.start(Stage::Measuring);
    let required: Vec<_> = work.cases.iter().filter(|case| case.required).map(|case| &case.input).collect();
    let measured = meter
        .as_ref()
        .map_or_else(|reason| Ok(Err(String::clone(reason))), |meter| meter.measure(context, &required))?;
    match measured {
        Ok(lines) => {
            fs::write(draft.path().join(LCOV), lines.to_lcov()).ours(draft.path())?;
            work.report.coverage = Some(lines.summary());
        }
        Err(reason) => work.report.warnings.push(format!("no line coverage: {reason}")),
    }
    work.report.seconds.coverage = work.lap();

    let Work { cases, mut report, .. } = work;
    let environment = Environment::current(context, task)?;
    let manifest = Suite::write(draft, &cases, |sha256| Manifest {
        format: FORMAT,
        task: task.name().into(),
        sha256,
        original_sha256: build.sha256,
        libraries_sha256: build.libraries_sha256.clone(),
        assets_sha256: build.assets_sha256,
        authored_sha256,
        environment,
        counts: report.counts,
        coverage: report.coverage.clone(),
        generator: format!("clonejudge {}", env!("CARGO_PKG_VERSION")),
    })?;
    report.sha256 = manifest.sha256;
    Ok(report)
}

/// An original that cannot start would give a suite of the loader's error messages.
fn check_starts(original: &Runner) -> Result<()> {
    let run = original.run(&Step::new(["--help"]).into())?;
    let Some(reply) = run.behaviour.replies.first() else { return Ok(()) };
    let complaint = String::from_utf8_lossy(&reply.stderr);
    let loader_failed =
        complaint.contains("error while loading shared libraries") || complaint.contains("not found (required by");
    let reason = match reply.status {
        Status::NotStarted(_) => reply.status.to_string(),
        Status::Exit(1 | 127) if loader_failed || complaint.starts_with("/usr/bin/env: ") => {
            complaint.trim_end().into()
        }
        _ => return Ok(()),
    };
    Err(Error::infrastructure(format!("the original does not run in the sandbox: {reason}"))
        .remedy("its interpreter and libraries must be installed under /usr; or link it statically"))
}

/// A suite in the making.
struct Work<'a> {
    context: &'a Context,
    task: &'a Task,
    cases: Vec<Case>,
    /// The name of the case with each id.
    names: HashMap<String, String>,
    report: Report,
    lap_started: Instant,
}

impl<'a> Work<'a> {
    fn new(context: &'a Context, task: &'a Task) -> Self {
        let report = Report { task: task.name().into(), ..Report::default() };
        Self { context, task, cases: Vec::new(), names: HashMap::new(), report, lap_started: Instant::now() }
    }

    fn lap(&mut self) -> f64 {
        std::mem::replace(&mut self.lap_started, Instant::now()).elapsed().as_millis() as f64 / 1000.0
    }

    /// Adds a case with no expectation yet, unless one with the same inputs is there: then gives its name.
    fn add(&mut self, name: String, origin: Origin, input: Input) -> Result<(), &str> {
        let case = Case::new(name, origin, input, Behaviour::default());
        if self.names.contains_key(&case.id) {
            return Err(&self.names[&case.id]);
        }
        self.names.insert(case.id.clone(), case.name.clone());
        self.cases.push(case);
        Ok(())
    }

    fn add_authored(&mut self) -> Result<()> {
        for (name, input) in authored::read(self.task, &mut self.report.warnings)? {
            if let Err(twin) = self.add(name.clone(), Origin::Authored, input) {
                let warning = format!("the case `{name}` has the same inputs as `{twin}`, and counts once");
                self.report.warnings.push(warning);
            }
        }
        self.report.authored = self.cases.len();
        Ok(())
    }

    fn add_earlier(&mut self, suite: &Suite, build: &Record) -> Result<()> {
        let mut unstable = HashSet::new();
        for case in suite.cases()? {
            let tripped = case.flags.iter().filter_map(|flag| rules::rule(flag));
            unstable.extend(
                tripped.filter(|rule| rule.category == Category::Unstable).map(|rule| (case.id.clone(), rule.name)),
            );
            if case.origin == Origin::Generated {
                let _ = self.add(case.name, case.origin, case.input);
            }
        }
        // A case that this original was once seen not to repeat stays set aside, however it does today.
        for case in self.cases.iter_mut().filter(|_| suite.is_of(build)) {
            let id = case.id.clone();
            rules::RULES
                .iter()
                .filter(|rule| unstable.contains(&(id.clone(), rule.name)))
                .for_each(|rule| rules::apply(case, rule));
        }
        Ok(())
    }

    fn search(
        &mut self,
        guide: &Runner,
        material: Material,
        (budget, options): (Budget, &Options),
        adviser: Option<Adviser>,
        meter: Option<&Meter>,
    ) -> Result<()> {
        let (context, names) = (self.context, material.names.clone());
        let interface = Interface::learn(guide, material)?;
        let known: Vec<_> = self.cases.iter().map(|case| case.input.clone()).collect();
        let mut exploration = Exploration::new(context, options, guide, &interface, &known)?;
        let end = match adviser {
            None => exploration.alone(budget)?,
            Some(mut adviser) => {
                adviser.brief(interface.docs(), names);
                let end = exploration.advised(budget, &mut adviser, meter, &mut self.report.warnings)?;
                self.report.model = Some(adviser.used);
                end
            }
        };
        self.lap_started += exploration.consulting;
        self.report.seconds.model = exploration.consulting.as_millis() as f64 / 1000.0;
        (self.report.execs, self.report.edges, self.report.seconds.search) = (end.execs, end.edges, self.lap());
        if guide.count_edges && end.edges == 0 && end.execs > 0 {
            self.report.warnings.push(
                "the search saw no coverage: the build script may reuse old objects, or call its compiler by path"
                    .into(),
            );
        }
        context.start(Stage::Shrinking);
        for found in exploration.search.finish()? {
            self.report.added += usize::from(self.add(found.name, Origin::Generated, found.input).is_ok());
        }
        self.report.seconds.shrink = self.lap();
        self.report.cut_short = options.wrap_up.load(Ordering::Relaxed);
        Ok(())
    }

    fn record(&mut self, original: &Runner) -> Result<()> {
        if self.cases.is_empty() {
            let error = Error::input(format!("{} has no cases to record", self.task.given.display()));
            return Err(error.remedy("write some in cases/*.toml, or let `gen` search"));
        }
        self.context.start(Stage::Recording);
        let total = self.cases.len();
        for (number, batch) in self.cases.chunks_mut(BATCH).enumerate() {
            self.context.emit(Event::Progress { done: number * BATCH, total });
            let runs = in_parallel(original.jobs(), batch, |case| original.run(&case.input))?;
            batch.iter_mut().zip(runs).for_each(|(case, run)| case.expect = run.behaviour);
        }
        Ok(())
    }

    fn lint(&mut self, staging: &Staging) -> Result<()> {
        self.context.start(Stage::Linting);
        let examiner = lint::examiner(self.context, self.task, staging)?;
        self.report.findings = lint::examine(self.context, &examiner, &mut self.cases)?;
        // They are all in the suite that is about to be written.
        self.report.findings.iter_mut().for_each(|finding| finding.new = false);
        self.report.counts = self.cases.iter().fold(Counts::default(), Counts::add);
        if self.report.counts.scored == 0 {
            self.report.warnings.push("no case is scored, so this suite cannot judge a rewrite".into());
        }
        let replies = || self.cases.iter().flat_map(|case| &case.expect.replies);
        if let Some(first) = replies().next().filter(|_| replies().all(|reply| reply.status != Status::Exit(0))) {
            let complaint = String::from_utf8_lossy(&first.stderr);
            let last: String =
                complaint.lines().last().unwrap_or(&first.status.to_string()).chars().take(200).collect();
            self.report
                .warnings
                .push(format!("the original fails in every case, so it may lack something in the sandbox: {last}"));
        }
        self.report.seconds.lint = self.lap();
        Ok(())
    }
}
