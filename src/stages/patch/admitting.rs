//! Proves a patch task: its tests fail at the base and pass with the real fix, time after time.

use std::{collections::BTreeSet, num::NonZeroUsize};

use super::{
    canary::Fate,
    environment::{Environment, Settings},
    leaks,
    reference::Reference,
    results::Status,
    submitted::{real_fix, refused_fix},
    trial::{Guards, TestRun, Trial},
};
use crate::{
    Context, Result, Stage,
    base::{
        error::{abridged, quote_tail},
        store::{FORMAT, Lock},
    },
    stages::audit::State,
    task::patch::{PatchTask, Required, admission::Admission},
};

/// How often [`verify`] runs the tests on each side, unless it is told otherwise.
pub const DEFAULT_ROUNDS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

/// How a test went in one run. It is `None` if the results have nothing of it.
type Went = Option<(Status, bool)>;

/// Runs the tests `rounds` times without the real fix and with it, audits the cleanroom, and stores
/// what was found in the task. Patches are then judged by the tests that it admits.
pub fn verify(
    context: &Context,
    task: &PatchTask,
    rounds: NonZeroUsize,
    settings: &Settings,
) -> Result<Admission> {
    let _lock = Lock::to_write(context, &task.root)?;
    let environment = Environment::new(context, task, settings)?;
    let mut admission = Admission {
        format: FORMAT,
        task: task.name().into(),
        task_sha256: task.sha256()?,
        fit: false,
        set_apart: None,
        rounds: rounds.get(),
        fail_to_pass: Vec::new(),
        pass_to_pass: Vec::new(),
        flaky: Vec::new(),
        canary: false,
        leaks: Vec::new(),
        machine: environment.machine(),
        warnings: Vec::new(),
    };
    admission.set_apart = admit_tests(&environment, &mut admission)?.err();
    if admission.set_apart.is_none() {
        let required = Required {
            fail_to_pass: admission.fail_to_pass.clone(),
            pass_to_pass: admission.pass_to_pass.clone(),
        };
        admission.canary = Reference::replay(&environment, &required)?.canary == Fate::Failed;
        let routes = leaks::find(&environment, true)?.routes.into_iter();
        let open = routes.filter(|route| route.state == State::Open);
        admission.leaks = open.map(|route| route.name).collect();
        admission.fit = admission.leaks.is_empty();
    }
    task.store_admission(&admission)?;
    Ok(admission)
}

/// Fills in the lists of tests. The inner error is the reason to set the task apart.
fn admit_tests(environment: &Environment, admission: &mut Admission) -> Result<Result<(), String>> {
    let fix = real_fix(&environment.task)?;
    environment.context.start(Stage::Confirming);
    let after = match repeat(environment, &fix, admission.rounds)? {
        Ok(runs) => runs,
        Err(refusal) => return Ok(Err(refused_fix(refusal).message)),
    };
    if let Some(stop) = after.iter().find_map(|run| run.stop.as_ref()) {
        return Ok(Err(format!("with the real fix, {}", stop.describe())));
    }
    environment.context.start(Stage::Patching);
    let before = repeat(environment, &[], admission.rounds)?.unwrap_or_default();

    let failing = sort_tests(&environment.task.listed(), &before, &after, admission);
    let log = quote_tail(&after[0].log);
    let results = &after[0].results;
    Ok(if !failing.is_empty() || results.tests.is_empty() {
        Err(results.describe_failure(&failing) + &log)
    } else if admission.fail_to_pass.is_empty() {
        Err(format!(
            "no test always fails at the base and passes with the real fix{log}"
        ))
    } else {
        Ok(())
    })
}

fn repeat(
    environment: &Environment,
    patch: &[u8],
    rounds: usize,
) -> Result<Result<Vec<TestRun>, String>> {
    let trial = Trial {
        environment,
        patch,
        names: &[],
    };
    let outcomes = (0..rounds).map(|_| trial.run(Guards::NoAdditions));
    Ok(outcomes.collect::<Result<Vec<_>>>()?.into_iter().collect())
}

/// Puts each test in its list, and returns the listed ones that the real fix never passes. With no
/// list to go by, every test that was reported is sorted.
fn sort_tests(
    listed: &Required,
    before: &[TestRun],
    after: &[TestRun],
    admission: &mut Admission,
) -> Vec<String> {
    let is_derived = listed.fail_to_pass.is_empty();
    let mut all = listed.clone();
    if is_derived {
        let names = after
            .iter()
            .flat_map(|run| run.results.tests.keys().cloned());
        all.fail_to_pass = Vec::from_iter(BTreeSet::from_iter(names));
    }
    let names = Vec::from_iter(all.fail_to_pass.iter().chain(&all.pass_to_pass));
    let histories = histories(&all, before)
        .into_iter()
        .zip(histories(&all, after));

    let mut failing = Vec::new();
    let mut needless = Vec::new();
    for (place, (before, after)) in histories.enumerate() {
        let name = names[place].clone();
        let should_show_fix = place < all.fail_to_pass.len();
        let has_passed = |went: &Went| went.is_some_and(|(_, has_passed)| has_passed);
        let passes_before = |went: &Went| has_passed(went) && *went == after[0];
        let varies_before = before.iter().any(passes_before) && !before.iter().all(passes_before);
        if varies_before || after.iter().any(|went| *went != after[0]) {
            admission.flaky.push(name);
        } else if !has_passed(&after[0]) {
            let is_skipped = after[0].is_some_and(|(status, _)| status != Status::Failed);
            if is_derived {
                continue;
            } else if is_skipped && !should_show_fix {
                admission.pass_to_pass.push(name);
            } else {
                failing.push(name);
            }
        } else if should_show_fix && !passes_before(&before[0]) {
            admission.fail_to_pass.push(name);
        } else {
            if should_show_fix && !is_derived {
                needless.push(name.clone());
            }
            admission.pass_to_pass.push(name);
        }
    }
    if !needless.is_empty() {
        let warning = format!(
            "listed in `fail_to_pass`, but passing at the base: {}",
            abridged(&needless)
        );
        admission.warnings.push(warning);
    }
    failing
}

/// For each test in turn, how it went in each run.
fn histories(tests: &Required, runs: &[TestRun]) -> Vec<Vec<Went>> {
    let matched: Vec<_> = runs.iter().map(|run| run.results.matched(tests)).collect();
    let mut histories = Vec::new();
    for name in tests.fail_to_pass.iter().chain(&tests.pass_to_pass) {
        let seen = matched.iter().map(|run| run.tests.get(name.as_str()));
        let went = seen.map(|seen| seen.map(|seen| (seen.worst, seen.has_passed)));
        histories.push(went.collect());
    }
    histories
}
