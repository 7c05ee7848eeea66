//! Runs a test command in a sandbox that is ready for it, and reads the results.

use std::{path::PathBuf, time::Duration};

use clonejudge_testgen::Limit;

use super::{
    canary::{Canary, Fate},
    checkout::Checkout,
    environment::Environment,
    parsing::Parser,
    reports,
    results::{Results, Status},
};
use crate::{
    Cause, Error, ErrorKind, Result,
    sandbox::{Captured, Ending, ending},
    stages::judge::Check,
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

#[derive(Default)]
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
    /// How the task's `check` went.
    pub check: Option<Check>,
    pub warnings: Vec<String>,
}

pub struct Execution<'a> {
    pub environment: &'a Environment,
    pub guards: Guards,
    pub command: &'a str,
    pub time: Duration,
}

/// What is taken out of the sandbox in which the tests ran.
pub struct Evidence {
    printed: Captured,
    /// What the runner's own report says, if there is one.
    report: Results,
    canary: Option<Canary>,
}

impl Guards {
    pub fn may_change_the_task(self) -> bool {
        matches!(self, Self::All | Self::NoCanary)
    }
}

impl Stop {
    /// An error that no patch could bring about stays an error.
    pub fn of(error: Error) -> Result<Self> {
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

impl Execution<'_> {
    fn tests(&self) -> &manifest::Tests {
        &self.environment.task.manifest.tests
    }

    /// There is no evidence if a limit has stopped the tests.
    pub fn run(
        &self,
        checkout: &mut Checkout,
        canary: Option<Canary>,
        run: &mut TestRun,
    ) -> Result<Option<Evidence>> {
        let junit = self.set_variables(checkout, canary.as_ref());
        checkout.step(&["rm", "-rf", &junit])?;
        let mut printed = checkout.run(&["sh", "-c", &self.script()], &[], self.time)?;
        let report = match self.tests().results() {
            manifest::Results::Cargo => reports::of_cargo(&printed.stdout),
            manifest::Results::Go => reports::of_go(&mut printed.stdout),
            _ => reports::read_junit(checkout, &junit, &mut run.warnings)?,
        };
        run.log = log_of(&printed);
        if let Some(canary) = &canary {
            run.canary = Fate::Unseen;
            run.log = canary.explain_in(&run.log);
        }
        if let Ending::Stopped(limit) = printed.ending {
            run.stop = Some(Stop::Limit(ending::limit(limit)));
            return Ok(None);
        }
        run.has_lost_a_process = checkout.has_lost_a_process()?;
        Ok(Some(Evidence {
            printed,
            report,
            canary,
        }))
    }

    /// Runs the task's `check`, if it has one.
    pub fn check(&self, checkout: &mut Checkout) -> Result<Option<Check>> {
        let Some(script) = &self.tests().check else {
            return Ok(None);
        };
        self.set_variables(checkout, None);
        let done = checkout.run(&["sh", "-c", script], &[], self.time)?;
        Ok(Some(Check {
            passed: done.succeeded(),
            log: Some(clonejudge_testgen::text::block(log_of(&done))),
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

    fn script(&self) -> String {
        let tests = self.tests();
        let preamble = match tests.results() {
            manifest::Results::Junit if tests.junit.is_none() => ASK_PYTEST,
            manifest::Results::Parser if self.guards.may_change_the_task() => ASK_PYTEST,
            // Cargo names each program of tests on one stream, and its tests on the other.
            manifest::Results::Cargo => "exec 2>&1",
            _ => return self.command.into(),
        };
        format!("{preamble}\n{}", self.command)
    }

    pub fn read_results(&self, evidence: Evidence, run: &mut TestRun) -> Result<()> {
        let printed = &evidence.printed;
        match (self.tests().results(), &self.tests().parser) {
            (manifest::Results::Parser, Some(command)) => {
                self.parse(command, printed, run)?;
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

    fn parse(&self, command: &str, printed: &Captured, run: &mut TestRun) -> Result<()> {
        let mut parser = Parser::start(self.environment, command)?;
        let logs = [&printed.stdout[..], &printed.stderr];
        let parsed = if self.guards == Guards::None {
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

fn log_of(printed: &Captured) -> String {
    let tail = |stream: &[u8]| {
        String::from_utf8_lossy(&stream[stream.len().saturating_sub(LOG)..]).into_owned()
    };
    tail(&printed.stdout) + &tail(&printed.stderr)
}
