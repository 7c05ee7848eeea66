//! A suite in the making: its cases, and the report so far.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use clonejudge_testgen::{
    Behaviour, Case, CheckChooser, Checks, Details, Executor, Input, Origin, Provenance,
    harvest::Interface,
    in_parallel,
    lint::{self as rules, Category, Deadline, Rule, Settings},
    search::{Finding, terminal},
};

use super::{
    Options, Report,
    mutant_search::MutantTargets,
    pacing,
    programs::Programs,
    schedule::{LEAST_CASES, Schedule},
};
use crate::{
    Context, Error, Event, Result, Stage, Task,
    original::{
        coverage::{Lines, Meter},
        material::OwnSource,
        runner::Runner,
    },
    stages::{
        lint::examiner::Examiner,
        quality::{self, Emptied},
    },
    task::{
        authored,
        build_record::Record,
        suite::{self, Suite},
        timings::Spent,
    },
};

pub struct Work<'a> {
    pub context: &'a Context,
    pub task: &'a Task,
    pub options: &'a Options,
    /// The digest of the task's authored cases.
    pub authored_sha256: String,
    pub cases: Vec<Case>,
    /// The time that each recorded case took. The cases beyond its end are yet to be recorded.
    pub timings: Vec<Spent>,
    /// The details of the runs of the last recorded cases, whose checks are yet to be chosen.
    unchecked: Vec<Details>,
    check_chooser: CheckChooser,
    /// The name of the case with each id.
    names: HashMap<String, String>,
    /// The original's source, which no case that the search finds may hold.
    pub own_source: OwnSource,
    pub mutant_targets: MutantTargets,
    pub are_mutants_unbuildable: bool,
    pub report: Report,
    /// This is set once the builds are done, if the budget is one of time.
    pub schedule: Option<Schedule>,
    /// When the part that is being timed began.
    pub lap_started: Instant,
}

impl<'a> Work<'a> {
    /// Begins with the task's authored cases.
    pub fn begin(context: &'a Context, task: &'a Task, options: &'a Options) -> Result<Self> {
        let lap_started = Instant::now();
        let mut work = Self {
            context,
            task,
            options,
            authored_sha256: authored::digest(task)?,
            cases: Vec::new(),
            timings: Vec::new(),
            unchecked: Vec::new(),
            check_chooser: CheckChooser::default(),
            names: HashMap::new(),
            own_source: OwnSource::default(),
            mutant_targets: MutantTargets::new(options.mutants),
            are_mutants_unbuildable: false,
            report: Report {
                task: task.name().into(),
                ..Report::default()
            },
            schedule: None,
            lap_started,
        };
        work.add_authored()?;
        Ok(work)
    }

    /// The seconds since the last call.
    pub fn lap(&mut self) -> f64 {
        let started = std::mem::replace(&mut self.lap_started, Instant::now());
        seconds(started.elapsed())
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.report.warnings.push(warning.into());
    }

    pub fn is_told_to_wrap_up(&self) -> bool {
        self.options.wrap_up.load(Ordering::Relaxed)
    }

    /// Adds a case that has no expectation yet, unless one with the same inputs is there. Says whether it did.
    fn add(&mut self, case: Case) -> bool {
        if self.names.contains_key(&case.id) {
            return false;
        }
        self.names.insert(case.id.clone(), case.name.clone());
        self.cases.push(case);
        true
    }

    fn add_authored(&mut self) -> Result<()> {
        for (name, input) in authored::read(self.task, &mut self.report.warnings)? {
            let case = Case::new(&name, Origin::Authored, input, Behaviour::default());
            if let Some(twin) = self.names.get(&case.id) {
                self.warn(format!(
                    "the case `{name}` has the same inputs as `{twin}`, and counts once"
                ));
            } else {
                self.add(case);
            }
        }
        self.report.authored = self.cases.len();
        suite::check_size(self.task, self.cases.len(), 0)
    }

    /// Takes over the generated cases of the stored suite. A case that this original was once seen not to repeat stays
    /// set aside or unordered, however it does today, until the masks change.
    pub fn add_earlier(&mut self, suite: &Suite, build: &Record) -> Result<()> {
        let mut unstable = HashMap::new();
        for case in suite.cases()? {
            let tripped = unstable_rules(&case);
            unstable.insert(case.id, (tripped, case.input.checks.unordered.clone()));
            if case.origin == Origin::Generated {
                self.add(generated(case.name, case.input, case.provenance));
            }
        }
        if !suite.is_of(build) {
            return Ok(());
        }
        // Format 1 knew of no unordered cases, so those that it set aside are examined anew.
        if suite.manifest.masks == self.task.manifest.mask && suite.manifest.format > 1 {
            let mut settings = Settings::default();
            settings.severities = self.task.manifest.severities();
            for case in &mut self.cases {
                let (tripped, unordered) = unstable.remove(&case.id).unwrap_or_default();
                for (rule, reason) in tripped {
                    settings.apply(case, rule, reason);
                }
                if case.flags.iter().any(|flag| flag == rules::UNORDERED.name) {
                    case.input.checks.unordered = unordered;
                }
            }
        }
        self.mutant_targets.resume_from(suite);
        Ok(())
    }

    /// Adds what a search found, except what holds the original's source.
    pub fn add_found(
        &mut self,
        mut findings: Vec<Finding>,
        program: &Runner,
        interface: &Interface,
    ) -> Result<()> {
        findings.retain(|found| !self.own_source.holds(&found.input));
        self.add_findings(findings, program, interface)
    }

    /// Leaves out terminals that only show how the program buffers its output.
    pub fn add_findings(
        &mut self,
        findings: Vec<Finding>,
        program: &Runner,
        interface: &Interface,
    ) -> Result<()> {
        let worth_keeping = in_parallel(program.jobs(), &findings, |found| {
            terminal::is_worth_keeping(program, interface, &found.input)
        })?;
        for (found, is_worth_keeping) in findings.into_iter().zip(worth_keeping) {
            if !is_worth_keeping {
                continue;
            }
            if self.cases.len() as u64 >= self.task.manifest.suite.max_cases.0 {
                self.warn("the search found more cases than `max_cases` has room for");
                break;
            }
            // Lint names the case, once it is known what the case shows.
            let case = generated(String::new(), found.input, Some(found.provenance));
            if self.add(case) {
                self.report.added += 1;
            }
        }
        Ok(())
    }

    pub fn has_unrecorded_cases(&self) -> bool {
        self.timings.len() < self.cases.len()
    }

    /// Records what the original does with each case that is not recorded yet.
    pub fn record(&mut self, original: &Runner) -> Result<()> {
        if self.cases.is_empty() {
            let error = Error::input(format!(
                "{} has no cases to record",
                self.task.given.display()
            ));
            return Err(error.remedy("write some in cases/*.toml, or let `gen` search"));
        }
        self.context.start(Stage::Recording);
        let unrecorded = &mut self.cases[self.timings.len()..];
        let done = AtomicUsize::new(0);
        let runs = in_parallel(original.jobs(), unrecorded, |case| {
            self.context.emit(Event::Progress {
                done: done.fetch_add(1, Ordering::Relaxed),
                total: unrecorded.len(),
            });
            original.run(&case.input)
        })?;
        for (case, run) in unrecorded.iter_mut().zip(runs) {
            self.timings.push(Spent::of(&run));
            self.unchecked.push(run.details);
            case.expect = run.behaviour;
        }
        Ok(())
    }

    /// Lints the cases that the schedule has time for. Only those that this search found may be left out.
    pub fn lint_in_time(&mut self, examiner: &mut Examiner) -> Result<()> {
        let deadline = self.schedule.as_ref().map(|schedule| Deadline {
            at: schedule.end_of_lint(),
            least_cases: self.cases.len() - self.report.added + LEAST_CASES,
            runs_after: pacing::RUNS_AFTER_LINT,
        });
        self.lint(examiner, deadline)
    }

    /// Chooses the checks of the newly recorded cases, and applies the rules.
    fn lint(&mut self, examiner: &mut Examiner, deadline: Option<Deadline>) -> Result<()> {
        self.context.start(Stage::Linting);
        let details = std::mem::take(&mut self.unchecked);
        let first_new = self.cases.len() - details.len();
        let new_cases = &mut self.cases[first_new..];
        self.check_chooser
            .choose(examiner, examiner.interface(), new_cases, details)?;
        let (findings, stayed) = examiner.examine(self.context, &mut self.cases, deadline)?;
        self.report.lint = findings;
        self.timings = rules::staying(std::mem::take(&mut self.timings), &stayed);
        let left_out = stayed.len() - self.cases.len();
        self.report.added -= left_out;
        self.report.left_out += left_out;
        let names = self
            .cases
            .iter()
            .map(|case| (case.id.clone(), case.name.clone()));
        self.names = names.collect();
        // No finding is new, since all are applied to the suite that is about to be written.
        for finding in &mut self.report.lint.findings {
            finding.new = false;
        }
        self.report.seconds.lint += self.lap();
        Ok(())
    }

    /// The lines that the required cases run, or the reason that they cannot be measured.
    pub fn measure(&mut self, programs: &Programs) -> Result<Result<Lines, String>> {
        let lines = Meter::of_suite(self.context, &programs.meter, &self.cases)?;
        self.report.seconds.coverage += self.lap();
        Ok(lines)
    }

    /// Records and lints the cases that came after `lines` were measured, and gives the lines of the whole suite.
    pub fn take_in_late_cases(
        &mut self,
        programs: &Programs,
        examiner: &mut Examiner,
        lines: Result<Lines, String>,
    ) -> Result<Result<Lines, String>> {
        let first_late = self.timings.len();
        let count_required = |cases: &[Case]| cases.iter().filter(|case| case.required).count();
        let measured = count_required(&self.cases[..first_late]);
        self.record(&programs.original)?;
        self.lint(examiner, None)?;
        let (early, late) = self.cases.split_at(first_late);
        // A late case may show an early one to be unstable, whose lines then count no more.
        let (Ok(mut lines), true) = (lines, count_required(early) == measured) else {
            return self.measure(programs);
        };
        if let Ok(more) = Meter::of_suite(self.context, &programs.meter, late)? {
            lines.add(more);
        }
        self.report.seconds.coverage += self.lap();
        Ok(Ok(lines))
    }

    /// Counts the cases that show each feature, and grades the suite.
    pub fn grade(&mut self, examiner: &Examiner, lines: Option<&Lines>) -> Result<()> {
        self.report.coverage = lines.map(Lines::summary);
        let emptied = match &self.report.mutants {
            Some(hunted) => Emptied::Counted {
                tried: hunted.hollow.emptied,
                killed: hunted.hollow.killed_before + hunted.hollow.killed_now,
            },
            None if self.are_mutants_unbuildable => Emptied::Unbuildable,
            None => Emptied::NotTried,
        };
        let assessment = quality::assess(
            self.task,
            examiner,
            examiner.interface(),
            &self.cases,
            emptied,
            self.report.coverage.as_ref(),
        )?;
        self.report.features = assessment.features;
        self.report.quality = assessment.quality;
        Ok(())
    }
}

/// A time as the report gives it, to the millisecond.
pub fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

/// A case whose checks are yet to be chosen.
fn generated(name: String, mut input: Input, provenance: Option<Provenance>) -> Case {
    input.checks = Checks::default();
    let mut case = Case::new(name, Origin::Generated, input, Behaviour::default());
    case.provenance = provenance;
    case
}

/// The rules of instability that `case` trips, each with its reason.
fn unstable_rules(case: &Case) -> Vec<(&'static Rule, String)> {
    let mut tripped = Vec::new();
    for rule in case.flags.iter().filter_map(|flag| rules::rule(flag)) {
        if rule.category == Category::Unstable {
            let reason = case.reasons.get(rule.name).cloned().unwrap_or_default();
            tripped.push((rule, reason));
        }
    }
    tripped
}
