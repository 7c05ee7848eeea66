//! Times the original on a suite. Where the suite was not recorded, the original must pass it
//! before anybody else is held to it.

use std::{path::Path, time::Duration};

use super::{CaseResult, Judge, Outcome, omissions::Omissions, review, suite_run::Plan};
use crate::{
    Error, Result, Stage,
    base::store,
    task::{
        suite::Environment,
        timings::{Spent, Timings},
    },
};

impl Judge {
    /// Gives what the original spends on each of the suite's `count` cases in this environment: as
    /// it was recorded, from the cache, or by a replay.
    pub(super) fn time_the_original(&self, count: usize) -> Result<Vec<Spent>> {
        let here = Environment::current(&self.context, &self.task)?;
        let manifest = &self.suite.manifest;
        let read = |folder: &Path| Timings::read(folder, &manifest.sha256, count);
        let was_recorded_here = here.fingerprint == manifest.environment.fingerprint;
        if was_recorded_here && let Some(timings) = read(&self.task.suite_dir()) {
            return Ok(timings);
        }
        let key = store::digest(&(
            &here.fingerprint,
            &manifest.sha256,
            &manifest.masks,
            manifest.pins(),
        ));
        let entry = store::cached("replays", &key)?;
        if let Some(timings) = entry.get().and_then(|folder| read(&folder)) {
            return Ok(timings);
        }
        let timings = self.replay_on_original(count, &here)?;
        // The timings serve this judging even if they cannot be kept.
        let _ = entry.put(|folder| Timings::write(folder, &manifest.sha256, &timings));
        Ok(timings)
    }

    /// Runs every required case on the original. It is an error if too many fail.
    fn replay_on_original(&self, count: usize, here: &Environment) -> Result<Vec<Spent>> {
        self.context.start(Stage::Replaying);
        let original = self.original_runner();
        let plan = Plan {
            places: &self.required,
            omissions: &Omissions::default(),
            deadline: Duration::MAX,
            fail_fast: false,
        };
        let suite_run = self.suite_run(&self.context, &plan, &original);
        let mut timings = vec![Spent::default(); count];
        let on_pass = |place: usize, spent| timings[place] = spent;
        let findings = suite_run.run(Some(suite_run.original), String::new(), on_pass)?;

        let total = findings.cases.len();
        let mut failed = findings.cases;
        failed.retain(|case| case.outcome != Outcome::Pass);
        // A few failed cases are tolerated, since they will be void for any rewrite that fails them.
        if review::is_too_many(failed.len(), total) {
            return Err(self.original_fails(&failed, total, here));
        }
        Ok(timings)
    }

    /// Gives the error for a replay with too many failures. `failed` is not empty.
    fn original_fails(&self, failed: &[CaseResult], total: usize, here: &Environment) -> Error {
        let here = describe(here);
        let there = describe(&self.suite.manifest.environment);
        let first = &failed[0];
        let how = if first.outcome == Outcome::Mismatch {
            "differs"
        } else {
            "meets one"
        };
        let error = Error::infrastructure(format!(
            "the original itself fails {} of {total} cases on {here}, with this task's limits: case {} {how}",
            failed.len(),
            first.id
        ));
        let place = if here == there {
            "under the limits".into()
        } else {
            format!("on {there}, under the limits")
        };
        let again = self.task.command("gen");
        error.remedy(format!(
            "judge {place} that the suite was recorded with, or record it again with `{again}`"
        ))
    }
}

fn describe(environment: &Environment) -> String {
    format!("the {} engine ({})", environment.engine, environment.system)
}
