//! One run of the hidden tests on one patch: apply, restore, run, and read the results.

use std::path::PathBuf;

use super::{
    canary::{Canary, Fate},
    checkout::Checkout,
    environment::{Environment, Purpose},
    execution::{Evidence, Execution, Guards, Stop, TestRun},
    hidden_tests::HiddenTests,
    parsing::put_scripts,
    protection::Protection,
    submitted::{real_fix, refused_fix},
};
use crate::{
    Result,
    task::patch::{Required, manifest},
};

/// A run of the tests, or git's reason for not applying the patch.
pub type Outcome = Result<TestRun, String>;

pub struct Trial<'a> {
    pub environment: &'a Environment,
    pub patch: &'a [u8],
    /// Tests that are sure to be run, which show where a test of our own belongs.
    pub names: &'a [String],
}

impl Trial<'_> {
    pub fn run(&self, guards: Guards) -> Result<Outcome> {
        let hidden = HiddenTests::of(&self.environment.task)?;
        if guards != Guards::All || !Canary::needs_own_run(&hidden.paths(), self.tests()) {
            return self.run_once(guards, &hidden);
        }
        let mut outcome = self.run_once(Guards::NoCanary, &hidden)?;
        if let Ok(run) = &mut outcome
            && self.has_passed(run)
            && let Ok(second) = self.run_once(Guards::All, &hidden)?
            && second.canary != Fate::Unplanted
        {
            run.canary = if self.has_passed(&second) {
                Fate::Passed
            } else {
                Fate::Failed
            };
        }
        Ok(outcome)
    }

    /// Runs the base's own tests on the base, with no hidden test among them.
    pub fn run_on_bare_base(&self) -> Result<TestRun> {
        let mut checkout = Checkout::open(self.environment, Purpose::Tests)?;
        put_scripts(self.environment, &mut checkout)?;
        let execution = self.execution(Guards::NoAdditions);
        let mut run = TestRun::default();
        if let Some(evidence) = execution.run(&mut checkout, None, &mut run)? {
            execution.read_results(evidence, &mut run)?;
        }
        Ok(run)
    }

    /// Whether each test that is sure to be run has a pass.
    fn has_passed(&self, run: &TestRun) -> bool {
        let wanted = Required::only(self.names);
        let tests = run.results.matched(&wanted).tests;
        tests.values().filter(|seen| seen.has_passed()).count() == self.names.len()
    }

    fn execution(&self, guards: Guards) -> Execution<'_> {
        Execution {
            environment: self.environment,
            guards,
            command: &self.tests().command,
            time: self.tests().time(),
        }
    }

    fn tests(&self) -> &manifest::Tests {
        &self.environment.task.manifest.tests
    }

    fn run_once(&self, guards: Guards, hidden: &HiddenTests) -> Result<Outcome> {
        let fix = real_fix(&self.environment.task)?;
        let mut checkout = Checkout::open(self.environment, Purpose::Tests)?;
        let mut run = TestRun::default();
        // A patch is not blamed for not applying to a base that the real fix does not apply to.
        if self.patch != fix {
            checkout.apply(&fix, &["--check"])?.map_err(refused_fix)?;
        }
        if let Err(refusal) = checkout.apply(self.patch, &["--check"])? {
            return Ok(Err(refusal));
        }
        if guards != Guards::None {
            run.restored = self.protected_paths(&mut checkout, hidden, &fix)?;
        }
        let saved = format!("{}/saved", checkout.own_folder);
        checkout.step_on(&["save", &saved], &run.restored, &[])?;
        if let Err(refusal) = checkout.apply(self.patch, &[])? {
            return Ok(Err(refusal));
        }

        // From here on the patch may be what makes a step fail.
        let restored = checkout.step_on(&["restore", &saved], &run.restored, &[]);
        let tested = restored.and_then(|_| self.test(checkout, hidden, guards, &mut run));
        match tested {
            Ok(Some(evidence)) => self.execution(guards).read_results(evidence, &mut run)?,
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
        let has_history = self.environment.task.repository().is_none();
        if has_history && guards.may_change_the_task() {
            // The patch could take the real fix from the history. That is gone even if no new commit
            // can be made of what the patch has left.
            checkout.try_step(&["forget_history"], &[])?;
        }
        put_scripts(self.environment, &mut checkout)?;
        let execution = self.execution(guards);
        run.check = execution.check(&mut checkout)?;
        let mut canary = None;
        if guards == Guards::All {
            canary = Canary::plant(&mut checkout, &hidden.paths(), self.names, self.tests())?;
        }
        execution.run(&mut checkout, canary, run)
    }
}
