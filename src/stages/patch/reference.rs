//! Replays the real fix, to tell a failing patch from a failing environment.

use std::{collections::BTreeMap, path::Path, time::UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{
    canary::Fate,
    environment::Environment,
    execution::{Guards, TestRun},
    results::Status,
    submitted::{real_fix, refused_fix},
    trial::Trial,
};
use crate::{
    Cause, Error, Result, Stage,
    base::{
        error::quote_tail,
        store::{self, FORMAT},
    },
    task::patch::Required,
};

const FILE: &str = "reference.json";
const DAY: u64 = 24 * 3600;

/// How the required tests go with the real fix, here and today.
#[derive(Serialize, Deserialize)]
pub struct Reference {
    format: u32,
    /// Whether the real fix still passes once we have added to the tests.
    pub bears_additions: bool,
    pub canary: Fate,
    /// Each required test that does not simply pass, with its worst status.
    pub statuses: BTreeMap<String, Status>,
}

impl Reference {
    /// Takes today's replay in the same environment, if there has been one.
    pub fn obtain(environment: &Environment, required: &Required) -> Result<Self> {
        let stored = entry(environment, required)?.get();
        match stored.and_then(|folder| store::read_json(&folder.join(FILE)).ok()) {
            Some(reference) => Ok(reference),
            None => Self::replay(environment, required),
        }
    }

    /// It is an error if the real fix fails too.
    pub fn replay(environment: &Environment, required: &Required) -> Result<Self> {
        environment.context.start(Stage::Confirming);
        let trial = Trial {
            environment,
            patch: &real_fix(&environment.task)?,
            names: &required.fail_to_pass,
        };
        let run_with = |guards| trial.run(guards)?.map_err(refused_fix);
        let mut run = run_with(Guards::All)?;
        let bears_additions = fault(&run, required).is_none();
        if !bears_additions {
            run = run_with(Guards::NoAdditions)?;
        }
        if let Some(fault) = fault(&run, required) {
            let message = format!(
                "the real fix fails here too, so there is no score: {fault}{}",
                quote_tail(&run.log)
            );
            let verify = environment.task.command("verify");
            let remedy = format!("mend the environment, or let `{verify}` set the task apart");
            return Err(Error::infrastructure(message)
                .caused_by(Cause::Stale)
                .remedy(remedy));
        }

        let mut statuses = BTreeMap::new();
        for (name, seen) in run.results.matched(required).tests {
            if seen.worst != Status::Passed {
                statuses.insert(name.to_owned(), seen.worst);
            }
        }
        let reference = Self {
            format: FORMAT,
            bears_additions,
            canary: run.canary,
            statuses,
        };
        // Without the cache there is only another replay.
        let write = |folder: &Path| store::write_json(&folder.join(FILE), &reference);
        let _ = entry(environment, required)?.put(write);
        Ok(reference)
    }
}

/// Tests expire with the date, so a replay holds for one day.
fn entry(environment: &Environment, required: &Required) -> Result<store::Entry> {
    let today = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / DAY;
    let task = environment.task.sha256()?;
    let key = store::digest(&(task, required, environment.fingerprint()?, today));
    store::cached("references", &key)
}

/// Why a run of the real fix does not uphold the task, if it does not. A test that is only kept
/// passing may be skipped here. One that shows the fix may not, or no fix would be needed.
pub fn fault(run: &TestRun, required: &Required) -> Option<String> {
    if let Some(stop) = &run.stop {
        return Some(stop.describe());
    }
    let tests = run.results.matched(required).tests;
    let mut failing = Vec::new();
    for (names, may_be_skipped) in [
        (&required.fail_to_pass, false),
        (&required.pass_to_pass, true),
    ] {
        for name in names {
            let is_upheld = tests.get(name.as_str()).is_some_and(|seen| {
                seen.has_passed() || (may_be_skipped && seen.worst != Status::Failed)
            });
            if !is_upheld {
                failing.push(name.clone());
            }
        }
    }
    (!failing.is_empty()).then(|| run.results.describe_failure(&failing))
}
