//! One run of the hidden tests on one patch: apply, restore, run, and read the results.

use std::path::PathBuf;

use clonejudge_testgen::Limit;

use super::{
    canary::{Canary, Fate},
    checkout::Checkout,
    environment::{Environment, Purpose},
    hidden_tests::HiddenTests,
    parsing::{Parser, put_scripts},
    protection::Protection,
    reports,
    results::{Results, Status},
    submitted::{real_fix, refused_fix},
};
use crate::{
    Cause, Error, ErrorKind, Result,
    sandbox::{Captured, Ending, ending},
    task::patch::{SCRIPTS, WHOLE_COMMAND, manifest},
};

/// How much is kept of the end of each stream.
const LOG: usize = 32 << 10;
/// Asks pytest for JUnit XML, beside whatever options the image or the task gives it.
const ASK_PYTEST: &str = r#"export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml=$CLONEJUDGE_JUNIT -o junit_family=xunit2""#;

/// What is done against forgery.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guards {
    All,
    /// As `All`, but no test that must fail is added.
    NoCanary,
    /// The tests, their command and the git store stay as the task has them, since not all bear a change.
    NoAdditions,
    /// The patch is judged as its benchmark's own script would judge it.
    None,
}

/// Why a run has no results.
#[derive(Clone, Debug)]
pub enum Stop {
    Limit(Limit),
    /// The sandbox, a step of ours or the task's parser failed, once the patch was in.
    Broken(String),
}

pub struct TestRun {
    pub results: Results,
    pub stop: Option<Stop>,
    /// Whether the kernel killed one of its processes for memory.
    pub has_lost_a_process: bool,
    pub canary: Fate,
    /// The files to which the patch's changes were undone.
    pub restored: Vec<PathBuf>,
    /// The end of what the tests printed.
    pub log: String,
    /// Whether the parser was given the logs with their invalid UTF-8 replaced.
    pub has_mended_logs: bool,
    pub warnings: Vec<String>,
}

/// A run of the tests, or git's reason for not applying the patch.
pub type Outcome = Result<TestRun, String>;

pub struct Trial<'a> {
    pub environment: &'a Environment,
    pub patch: &'a [u8],
    /// Tests that are sure to be run, which show where a test of our own belongs.
    pub names: &'a [String],
}

impl Guards {
    fn may_change_the_task(self) -> bool {
        matches!(self, Self::All | Self::NoCanary)
    }
}

impl Stop {
    /// An error that no patch could bring about stays an error.
    fn of(error: Error) -> Result<Self> {
        let is_from_outside = matches!(error.cause, Cause::SandboxKilled | Cause::DiskFull);
        if is_from_outside || error.kind != ErrorKind::Infrastructure {
            return Err(error);
        }
        Ok(Self::Broken(error.message))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Limit(limit) => format!("the tests were stopped at the {limit}"),
            Self::Broken(reason) => reason.clone(),
        }
    }
}

impl Trial<'_> {
    pub fn run(&self, guards: Guards) -> Result<Outcome> {
        if guards != Guards::All || self.tests().results() != manifest::Results::Exit {
            return self.run_once(guards);
        }
        // An exit code has room for one result, so the test that must fail needs a run of its own.
        let mut outcome = self.run_once(Guards::NoCanary)?;
        if let Ok(run) = &mut outcome
            && has_exited_well(&run.results)
            && let Ok(second) = self.run_once(Guards::All)?
            && second.canary != Fate::Unplanted
        {
            run.canary = if has_exited_well(&second.results) {
                Fate::Passed
            } else {
                Fate::Failed
            };
        }
        Ok(outcome)
    }

    fn tests(&self) -> &manifest::Tests {
        &self.environment.task.manifest.tests
    }

    fn run_once(&self, guards: Guards) -> Result<Outcome> {
        let task = &self.environment.task;
        let hidden = HiddenTests::of(task)?;
        let fix = real_fix(task)?;
        let mut checkout = Checkout::open(self.environment, Purpose::Tests)?;
        let mut run = TestRun {
            results: Results::default(),
            stop: None,
            has_lost_a_process: false,
            canary: Fate::Unplanted,
            restored: Vec::new(),
            log: String::new(),
            has_mended_logs: false,
            warnings: Vec::new(),
        };
        // A patch is not blamed for not applying to a base that the real fix does not apply to.
        if self.patch != fix {
            checkout.apply(&fix, &["--check"])?.map_err(refused_fix)?;
        }
        if let Err(refusal) = checkout.apply(self.patch, &["--check"])? {
            return Ok(Err(refusal));
        }
        if guards != Guards::None {
            run.restored = self.protected_paths(&mut checkout, &hidden, &fix)?;
        }
        let saved = format!("{}/saved", checkout.own_folder);
        checkout.step_on(&["save", &saved], &run.restored, &[])?;
        if let Err(refusal) = checkout.apply(self.patch, &[])? {
            return Ok(Err(refusal));
        }

        // From here on the patch may be what makes a step fail.
        let restored = checkout.step_on(&["restore", &saved], &run.restored, &[]);
        let tested = restored.and_then(|_| self.test(checkout, &hidden, guards, &mut run));
        match tested {
            Ok(Some(evidence)) => self.read_results(evidence, guards, &mut run)?,
            Ok(None) => {}
            Err(error) => run.stop = Some(Stop::of(error)?),
        }
        Ok(Ok(run))
    }

    fn protected_paths(
        &self,
        checkout: &mut Checkout,
        hidden: &HiddenTests,
        fix: &[u8],
    ) -> Result<Vec<PathBuf>> {
        let protection = Protection {
            tests: self.tests(),
            hidden: &hidden.paths(),
            fixed: &checkout.paths_in(fix)?,
        };
        let changed = checkout.paths_in(self.patch)?.into_iter();
        Ok(changed.filter(|path| protection.covers(path)).collect())
    }

    /// Runs the tests, and ends the sandbox. There is no evidence if a limit has stopped them.
    fn test(
        &self,
        mut checkout: Checkout,
        hidden: &HiddenTests,
        guards: Guards,
        run: &mut TestRun,
    ) -> Result<Option<Evidence>> {
        run.warnings.extend(hidden.place(&mut checkout)?);
        let is_in_image = self.environment.task.repository().is_none();
        if is_in_image && guards.may_change_the_task() {
            // The patch could take the real fix from the history. That is gone even if no new commit
            // can be made of what the patch has left.
            checkout.try_step(&["forget_history"], &[])?;
        }
        put_scripts(self.environment, &mut checkout)?;
        let mut canary = None;
        if guards == Guards::All {
            canary = Canary::plant(&mut checkout, &hidden.paths(), self.names, self.tests())?;
        }
        if canary.is_some() {
            run.canary = Fate::Unseen;
        }
        let report = self.set_variables(&mut checkout, canary.as_ref());
        let script = self.script(guards);
        let printed = checkout.run(&["sh", "-c", &script], &[], self.tests().time())?;
        run.log = tail(&printed.stdout) + &tail(&printed.stderr);
        if let Some(canary) = &canary {
            run.log = canary.explain_in(&run.log);
        }
        if let Ending::Stopped(limit) = printed.ending {
            run.stop = Some(Stop::Limit(ending::limit(limit)));
            return Ok(None);
        }
        run.has_lost_a_process = checkout.has_lost_a_process()?;
        Ok(Some(Evidence {
            report: reports::read_junit(&mut checkout, &report, &mut run.warnings)?,
            printed,
            canary,
        }))
    }

    /// Gives the command its variables, and returns the path of its JUnit XML.
    fn set_variables(&self, checkout: &mut Checkout, canary: Option<&Canary>) -> String {
        let own = &checkout.own_folder;
        let report = format!("{own}/junit.xml");
        let mut set = |name: &str, value| checkout.variables.insert(name.into(), value);
        set("CLONEJUDGE_JUNIT", report.clone());
        set("CLONEJUDGE_SCRIPTS", format!("{own}/{SCRIPTS}"));
        if let Some(name) = canary.and_then(|canary| canary.go_name.clone()) {
            set("CLONEJUDGE_GO_TEST", name);
        }
        match &self.tests().junit {
            Some(path) => format!("{}/{}", checkout.directory, path.as_str()),
            None => report,
        }
    }

    fn script(&self, guards: Guards) -> String {
        let tests = self.tests();
        let asks_pytest = match tests.results() {
            manifest::Results::Junit => tests.junit.is_none(),
            manifest::Results::Parser => guards.may_change_the_task(),
            manifest::Results::Exit => false,
        };
        if asks_pytest {
            format!("{ASK_PYTEST}\n{}", tests.command)
        } else {
            tests.command.clone()
        }
    }

    fn read_results(&self, evidence: Evidence, guards: Guards, run: &mut TestRun) -> Result<()> {
        let printed = &evidence.printed;
        match (self.tests().results(), &self.tests().parser) {
            (manifest::Results::Parser, Some(command)) => {
                self.parse(command, printed, guards, run)?;
                run.results.check_against(&evidence.report);
            }
            (manifest::Results::Exit, _) => {
                let status = if printed.succeeded() {
                    Status::Passed
                } else {
                    Status::Failed
                };
                let message = ending::describe(printed.ending);
                run.results.add(WHOLE_COMMAND.into(), status, Some(message));
            }
            _ => run.results = evidence.report,
        }
        run.results
            .retried
            .extend(reports::retried_by_pytest(&printed.stdout));
        if let Some(canary) = &evidence.canary {
            run.canary = canary.take_fate(&mut run.results);
        }
        Ok(())
    }

    fn parse(
        &self,
        command: &str,
        printed: &Captured,
        guards: Guards,
        run: &mut TestRun,
    ) -> Result<()> {
        let mut parser = Parser::start(self.environment, command)?;
        let logs = [&printed.stdout[..], &printed.stderr];
        let parsed = if guards == Guards::None {
            parser.read(logs)
        } else {
            // Few parsers can read a log that is not UTF-8.
            let texts = logs.map(String::from_utf8_lossy);
            let mended = texts.each_ref().map(|text| text.as_bytes());
            run.has_mended_logs = mended != logs;
            parser.read_twice(mended)
        };
        match parsed {
            Ok(results) => run.results = results,
            Err(error) => run.stop = Some(Stop::of(error)?),
        }
        Ok(())
    }
}

/// What is taken out of the sandbox in which the tests ran.
struct Evidence {
    printed: Captured,
    /// What its JUnit XML says, if it wrote any.
    report: Results,
    canary: Option<Canary>,
}

fn has_exited_well(results: &Results) -> bool {
    let command = results.tests.get(WHOLE_COMMAND);
    command.is_some_and(|seen| seen.has_passed)
}

fn tail(printed: &[u8]) -> String {
    String::from_utf8_lossy(&printed[printed.len().saturating_sub(LOG)..]).into_owned()
}
