//! Finds the tests that fail at the base and pass with the real fix, time after time.

use std::collections::BTreeSet;

use super::{
    environment::Environment,
    execution::{Guards, TestRun},
    results::Status,
    submitted::{real_fix, refused_fix},
    trial::Trial,
};
use crate::{
    Result, Stage,
    base::error::{abridged, quote_tail},
    task::patch::Required,
};

/// How a test went in one run: its worst status, and its passes. It is `None` if the results have nothing of it.
type Went = Option<(Status, usize)>;

#[derive(Default)]
pub struct Sorted {
    pub required: Required,
    pub flaky: Vec<String>,
    pub warnings: Vec<String>,
    /// Why no patch can be judged by these tests, if none can.
    pub fault: Option<String>,
    /// Whether each pass is of a test of its own. A parser may report one test several times.
    counts_passes: bool,
}

/// Runs the tests `rounds` times on each side. With no list to go by, a round that leaves no test that
/// shows the fix is the last.
pub fn sort(environment: &Environment, rounds: usize) -> Result<Sorted> {
    let listed = environment.task.listed();
    let is_derived = listed.fail_to_pass.is_empty();
    let counts_passes = environment.task.manifest.tests.parser.is_none();
    let fix = real_fix(&environment.task)?;
    let trial = |patch| Trial {
        environment,
        patch,
        names: &[],
    };
    let mut before = Vec::new();
    let mut after = Vec::new();
    let mut sorted = Sorted::default();
    for _ in 0..rounds {
        environment.context.start(Stage::Confirming);
        let run = match trial(&fix).run(Guards::NoAdditions)? {
            Ok(run) => run,
            Err(refusal) => return Ok(Sorted::of_fault(refused_fix(refusal).message)),
        };
        if let Some(stop) = &run.stop {
            return Ok(Sorted::of_fault(format!(
                "with the real fix, {}",
                stop.describe()
            )));
        }
        after.push(run);
        environment.context.start(Stage::Patching);
        before.push(trial(&[]).run(Guards::NoAdditions)?.unwrap_or_default());
        sorted = Sorted::of(&listed, &before, &after, counts_passes);
        if is_derived && sorted.fault.is_some() {
            return Ok(sorted);
        }
    }
    let is_unseen = |name: &String| !before[0].results.tests.contains_key(name);
    if is_derived && sorted.required.fail_to_pass.iter().any(is_unseen) {
        sorted.spare_bystanders(&is_unseen, &trial(&[]).run_on_bare_base()?);
    }
    Ok(sorted)
}

impl Sorted {
    fn of_fault(fault: String) -> Self {
        Self {
            fault: Some(fault),
            ..Self::default()
        }
    }

    fn of(listed: &Required, before: &[TestRun], after: &[TestRun], counts_passes: bool) -> Self {
        let mut sorted = Self {
            counts_passes,
            ..Self::default()
        };
        let failing = sort_tests(listed, before, after, &mut sorted);
        let log = quote_tail(&after[0].log);
        let results = &after[0].results;
        if !failing.is_empty() || results.tests.is_empty() {
            sorted.fault = Some(results.describe_failure(&failing) + &log);
        } else if sorted.required.fail_to_pass.is_empty() {
            let fault =
                format!("no test always fails at the base and passes with the real fix{log}");
            sorted.fault = Some(fault);
        }
        sorted
    }

    /// A new test that cannot be compiled or imported at the base takes its neighbours with it. Those
    /// that pass in the base's own suite do not show the fix.
    fn spare_bystanders(&mut self, is_unseen: &dyn Fn(&String) -> bool, bare: &TestRun) {
        let passes = |name: &String| {
            bare.results
                .tests
                .get(name)
                .is_some_and(|seen| seen.has_passed())
        };
        let is_bystander = |name: &String| is_unseen(name) && passes(name);
        let Required {
            fail_to_pass,
            pass_to_pass,
            ..
        } = &mut self.required;
        if !fail_to_pass.iter().all(is_bystander) {
            pass_to_pass.extend(fail_to_pass.extract_if(.., |name| is_bystander(name)));
            pass_to_pass.sort();
        }
    }
}

/// Puts each test in its list, and returns the listed ones that the real fix never passes. With no
/// list to go by, every test that was reported is sorted.
fn sort_tests(
    listed: &Required,
    before: &[TestRun],
    after: &[TestRun],
    sorted: &mut Sorted,
) -> Vec<String> {
    let is_derived = listed.fail_to_pass.is_empty();
    let mut all = listed.clone();
    if is_derived {
        let names = after
            .iter()
            .flat_map(|run| run.results.tests.keys().cloned());
        all.fail_to_pass = Vec::from_iter(BTreeSet::from_iter(names));
        let is_steady =
            |name: &String| after.iter().all(|run| run.results.tests.contains_key(name));
        all.fail_to_pass
            .retain(|name| !(is_steady(name) && is_named_by_the_fix(name, &before[0])));
    }
    let names = Vec::from_iter(all.fail_to_pass.iter().chain(&all.pass_to_pass));
    let histories = histories(&all, before, sorted.counts_passes)
        .into_iter()
        .zip(histories(&all, after, sorted.counts_passes));

    let mut failing = Vec::new();
    let mut needless = Vec::new();
    for (place, (before, after)) in histories.enumerate() {
        let name = names[place].clone();
        if let Some((_, passes @ 2..)) = after[0] {
            sorted.required.shared.insert(name.clone(), passes);
        }
        let should_show_fix = place < all.fail_to_pass.len();
        let has_passed = |went: &Went| went.is_some_and(|(_, passes)| passes > 0);
        let passes_before = |went: &Went| has_passed(went) && *went == after[0];
        let varies_before = before.iter().any(passes_before) && !before.iter().all(passes_before);
        if varies_before || after.iter().any(|went| *went != after[0]) {
            sorted.flaky.push(name);
        } else if !has_passed(&after[0]) {
            let is_skipped = after[0].is_some_and(|(status, _)| status != Status::Failed);
            if is_derived {
                continue;
            } else if is_skipped && !should_show_fix {
                sorted.required.pass_to_pass.push(name);
            } else {
                failing.push(name);
            }
        } else if should_show_fix && !passes_before(&before[0]) {
            sorted.required.fail_to_pass.push(name);
        } else {
            if should_show_fix && !is_derived {
                needless.push(name.clone());
            }
            sorted.required.pass_to_pass.push(name);
        }
    }
    if !needless.is_empty() {
        let warning = format!(
            "listed in `fail_to_pass`, but passing at the base: {}",
            abridged(&needless)
        );
        sorted.warnings.push(warning);
    }
    failing
}

/// Whether a test takes its parameters from the code, so that only a patch with the same data has it. At the base
/// the same function then runs, but with other parameters.
fn is_named_by_the_fix(name: &str, before: &TestRun) -> bool {
    let tests = &before.results.tests;
    let Some(end) = name.find('[').filter(|_| !tests.contains_key(name)) else {
        return false;
    };
    let function = name[..=end].to_owned();
    let next = tests.range(function.clone()..).next();
    next.is_some_and(|(other, _)| other.starts_with(&function))
}

/// For each test in turn, how it went in each run.
fn histories(tests: &Required, runs: &[TestRun], counts_passes: bool) -> Vec<Vec<Went>> {
    let matched: Vec<_> = runs.iter().map(|run| run.results.matched(tests)).collect();
    let most = if counts_passes { usize::MAX } else { 1 };
    let mut histories = Vec::new();
    for name in tests.fail_to_pass.iter().chain(&tests.pass_to_pass) {
        let seen = matched.iter().map(|run| run.tests.get(name.as_str()));
        let went = seen.map(|seen| seen.map(|seen| (seen.worst, seen.passes.min(most))));
        histories.push(went.collect());
    }
    histories
}
