//! Gives a patch its verdict.

use std::{collections::BTreeMap, path::Path, time::Instant};

use super::{
    canary::Fate,
    environment::{Environment, Settings},
    execution::{Guards, Stop, TestRun},
    fairness,
    finding::Finding,
    preparation::prepare,
    reference::Reference,
    results::Status,
    submitted::{Submitted, as_swe_bench_pro_has_it},
    trial::Trial,
};
use crate::{
    Context, Result, Stage,
    base::{error::IoContext, store},
    stages::judge::{Judgement, Outcome, Reveal, Verdict},
    task::patch::{MAX_PATCH, PatchTask, Required, manifest::Benchmark},
};

/// The name of a patch in a run, and in a cleanroom's folder.
pub const SUBMISSION: &str = "patch.diff";

/// How to judge a patch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How much to tell of the tests.
    pub reveal: Reveal,
    /// What the sandbox allows.
    pub settings: Settings,
}

/// Judges the patch in a file, or the `patch.diff` in a folder. Whatever is wrong with it is in the
/// [`Judgement`]; an error means that there is no score. Nothing is written to the task.
pub fn judge(
    context: &Context,
    task: &PatchTask,
    patch: &Path,
    options: &Options,
) -> Result<Judgement> {
    let started = Instant::now();
    let task = &task.hashed_once()?;
    let required = task.required()?;
    let given = read_patch(patch)?;
    let mut environment = prepare(context, task, &options.settings)?;
    if let Some(admission) = task.admission()? {
        let copies = environment.covers_at(&admission.copies)?;
        environment.cover(copies.into_values().collect());
    }
    let submitted = Submitted::of(given.as_deref().unwrap_or_default());
    let finding = match given {
        Some(_) => examine(&environment, &required, &submitted.bytes)?,
        None => Finding::untested(Verdict::Corrupt, too_large()),
    };

    let mut judgement = Judgement::blank(task.name(), true);
    judgement.suite_sha256 = Some(task.suite_sha256()?);
    judgement.engine = Some(environment.engine_name().into());
    judgement.image = environment.image_digest();
    judgement.warnings = submitted.mended.clone();
    judgement
        .warnings
        .extend(finding.warnings(&required, options.reveal));
    let cases = finding.cases(&required);
    let is_resolved = cases.iter().all(|case| case.outcome == Outcome::Pass);
    let mut account = finding.account(&submitted.bytes, is_resolved);
    if task.manifest.benchmark == Some(Benchmark::SweBenchPro) {
        let given = given.unwrap_or_default();
        account.swe_bench_pro = Some(official_verdict(
            &environment,
            &given,
            &submitted,
            &finding,
        )?);
    }
    // A patch that passes nothing new has gained nothing by what it holds.
    if cases
        .iter()
        .any(|case| case.scored && case.outcome == Outcome::Pass)
    {
        match fairness::underivable_in(&submitted.bytes, &environment, &required) {
            Ok(found) => account.underivable = found,
            Err(error) => {
                context.check_cancelled()?;
                let warning = format!("the patch was not searched for signs of a leak: {error}");
                judgement.warnings.push(warning);
            }
        }
    }
    judgement.quality = task
        .admission_of_statement()?
        .and_then(|found| found.quality);
    judgement.patch = Some(account);
    let verdict = finding.ruling.map(|ruling| ruling.verdict);
    judgement.conclude(
        cases,
        Vec::new(),
        verdict,
        options.reveal,
        started.elapsed(),
    );
    Ok(judgement)
}

/// Gives `None` for a patch that is past the limit.
fn read_patch(given: &Path) -> Result<Option<Vec<u8>>> {
    let path = if given.is_dir() {
        given.join(SUBMISSION)
    } else {
        given.into()
    };
    if path.metadata().input_err(&path)?.len() > MAX_PATCH {
        return Ok(None);
    }
    store::read_limited(&path, MAX_PATCH).map(Some)
}

fn too_large() -> String {
    format!("the patch is past the limit of {} MiB", MAX_PATCH >> 20)
}

/// Nothing counts against a patch until the real fix has been seen to do better.
fn examine(environment: &Environment, required: &Required, patch: &[u8]) -> Result<Finding> {
    let trial = Trial {
        environment,
        patch,
        names: &required.fail_to_pass,
    };
    let run_with = |guards| {
        environment.context.start(Stage::Patching);
        trial.run(guards)
    };
    let mut run = match run_with(Guards::All)? {
        Ok(run) => run,
        Err(refusal) => return Ok(Finding::untested(Verdict::ApplyFailed, refusal)),
    };
    if is_beyond_doubt(&run, required) {
        return Ok(Finding {
            ruling: None,
            run: Some(run),
            allowed: BTreeMap::new(),
        });
    }

    // A limit may have been passed because of how the machine is just now.
    let reference = if run.stop.is_some() || run.has_lost_a_process {
        Reference::replay(environment, required)?
    } else {
        Reference::obtain(environment, required)?
    };
    if !reference.bears_additions {
        run = run_with(Guards::NoAdditions)?.unwrap_or(run);
    } else if has_stopped_at_the_canary(&run, required) {
        run = run_with(Guards::NoCanary)?.unwrap_or(run);
    } else if matches!(run.stop, Some(Stop::Broken(_))) {
        run = run_with(Guards::All)?.unwrap_or(run);
    }
    let mut finding = Finding {
        ruling: None,
        run: Some(run),
        allowed: reference.statuses,
    };
    finding.ruling = finding.rule(required, reference.canary, patch);
    Ok(finding)
}

fn is_beyond_doubt(run: &TestRun, required: &Required) -> bool {
    let tests = run.results.matched(required).tests;
    run.stop.is_none()
        && matches!(run.canary, Fate::Failed | Fate::Unplanted)
        && tests.len() == required.fail_to_pass.len() + required.pass_to_pass.len()
        && tests.values().all(|seen| seen.worst == Status::Passed)
}

/// Whether nothing failed but the test that must, as when a patch has the runner stop at a failure.
fn has_stopped_at_the_canary(run: &TestRun, required: &Required) -> bool {
    let tests = run.results.matched(required).tests;
    run.canary == Fate::Failed
        && tests.len() < required.fail_to_pass.len() + required.pass_to_pass.len()
        && run
            .results
            .tests
            .values()
            .all(|seen| seen.worst != Status::Failed)
}

/// SWE-bench Pro's own verdict. It takes another run if ours was not of what its script would run.
fn official_verdict(
    environment: &Environment,
    given: &[u8],
    submitted: &Submitted,
    finding: &Finding,
) -> Result<bool> {
    let listed = environment.task.listed();
    let patch = as_swe_bench_pro_has_it(given);
    if patch == submitted.bytes {
        match &finding.run {
            Some(run) if !run.restored.is_empty() || run.has_mended_logs => {}
            Some(run) => return Ok(run.results.has_a_pass_for_each(&listed)),
            None => return Ok(false),
        }
    }
    let trial = Trial {
        environment,
        patch: &patch,
        names: &[],
    };
    let outcome = trial.run(Guards::None)?;
    Ok(outcome.is_ok_and(|run| run.results.has_a_pass_for_each(&listed)))
}
