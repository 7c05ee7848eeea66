//! `<id>.eval.json`, which ProgramBench's own tools read and write.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Task,
    junit::{Extra, Status, Test},
    task::Branch,
};
use crate::{
    Error, Result,
    judge::{CaseResult, Compilation, Judgement, Outcome, Reveal},
    store,
};

pub const BUILD_FAILED: &str = "compile_failed";
/// The step in the log that marks a file as ours.
const MARK: &str = "clonejudge";
const MAX_SIZE: u64 = 1 << 30;

/// It has every test, with the ignored ones. ProgramBench refuses any further field.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    test_results: Vec<Test>,
    error_code: Option<String>,
    error_details: Option<String>,
    log: Vec<Step>,
    solution_branch: Option<String>,
    test_branches: Vec<String>,
    pub test_branch_errors: BTreeMap<String, Vec<BranchError>>,
    pub executable_hash: Option<String>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Step {
    step: String,
    output: String,
}

#[derive(Serialize, Deserialize)]
pub struct BranchError {
    pub error_code: String,
    pub error_details: String,
}

impl Record {
    fn ours(test_branches: Vec<String>) -> Self {
        let log = vec![Step { step: MARK.into(), output: env!("CARGO_PKG_VERSION").into() }];
        Self { log, solution_branch: Some("submission".into()), test_branches, ..Self::default() }
    }

    pub fn new(task: &Task) -> Self {
        Self::ours(task.branches().map(|(name, _)| name.clone()).collect())
    }

    /// For a submission that could not be read.
    pub fn of_refusal(reason: &str) -> Self {
        Self {
            error_code: Some("corrupt_submission".into()),
            error_details: Some(reason.into()),
            ..Self::ours(Vec::new())
        }
    }

    /// For a task of our own, whose scored cases stand as one branch.
    pub fn of_judgement(judgement: &Judgement) -> Self {
        const BRANCH: &str = "suite";
        let mut record = Self::ours(vec![BRANCH.into()]);
        let test = |case: &CaseResult| {
            let (status, message) = match case.outcome {
                Outcome::Pass => (Status::Passed, None),
                Outcome::NotRun => (Status::NotRun, None),
                other => (Status::Failure, Some(other.name().into())),
            };
            let (name, extra) = (format!("{}-{}", case.name, case.id), Extra { message, ..Extra::default() });
            Test { name, branch: BRANCH.into(), status, extra }
        };
        // Its tools take a full score for resolved, so a weak case is there too if it alone stands in the way.
        let is_full = judgement.passed == judgement.total;
        let cases = judgement.cases.iter().filter(|case| case.scored || (is_full && case.outcome != Outcome::Pass));
        record.test_results = cases.map(test).collect();
        record.note_build(judgement.build.as_ref());
        record.error_code = (!judgement.disguised.is_empty()).then(|| "disqualified".into()).or(record.error_code);
        record
    }

    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_slice(&store::read_limited(path, MAX_SIZE)?)
            .map_err(|error| Error::input(format!("{}: {error}", path.display())))
    }

    pub fn is_ours(&self) -> bool {
        self.log.first().is_some_and(|first| first.step == MARK)
    }

    /// Whether it says anything of each branch that counts today.
    pub fn covers(&self, task: &Task) -> bool {
        task.branches().all(|(name, _)| self.test_branches.contains(name))
    }

    pub fn note_build(&mut self, build: Option<&Compilation>) {
        self.log.extend(build.map(|build| Step { step: "compile".into(), output: build.log.clone() }));
        self.error_details = build.and_then(|build| build.failure.clone());
        self.error_code = self.error_details.as_ref().map(|_| BUILD_FAILED.into());
    }

    /// A listed test that is not among `tests` counts as failed. One that is not listed counts too.
    pub fn enter(&mut self, name: &str, branch: &Branch, tests: Vec<Test>) {
        let (ran, ignored): (HashSet<_>, _) = (tests.iter().map(|test| &test.name).collect(), branch.ignored_names());
        let listed: HashSet<_> = branch.tests.iter().collect();
        let unlisted = ran.iter().filter(|test| !listed.contains(**test) && !ignored.contains(test.as_str())).count();
        let absent = not_run(name, branch.expected().filter(|test| !ran.contains(test)), "missing_from_junit_xml");
        self.warnings
            .extend((unlisted > 0).then(|| format!("branch {name}: tests that tests.json does not list: {unlisted}")));
        self.test_results.extend(tests.into_iter().map(|test| Test { branch: name.into(), ..test }).chain(absent));
    }

    pub fn enter_none(&mut self, name: &str, branch: &Branch, error_code: &str) {
        self.test_results.extend(not_run(name, branch.tests.iter(), error_code));
    }

    /// With the tests that count, each once.
    pub fn to_judgement(&self, task: &Task, took: Duration) -> Judgement {
        let ignored: HashMap<_, _> = task.branches().map(|(name, branch)| (name, branch.ignored_names())).collect();
        let counts = |test: &&Test| ignored.get(&test.branch).is_some_and(|names| !names.contains(test.name.as_str()));
        let mut seen = HashSet::new();
        let last_tries =
            self.test_results.iter().rev().filter(counts).filter(|test| seen.insert((&test.branch, &test.name)));
        let mut cases: Vec<_> = last_tries.map(case).collect();
        cases.reverse();
        for (name, branch) in task.branches() {
            let absent = branch.expected().filter(|test| !seen.contains(&(name, *test)));
            cases.extend(not_run(name, absent, "").iter().map(case));
        }
        let mut judgement = Judgement::blank(&task.id, true);
        judgement.build = self.error_code.as_ref().map(|code| Compilation {
            failure: Some(code.clone()),
            log: self.error_details.clone().unwrap_or_default(),
            cached: false,
        });
        let errors = self.test_branch_errors.iter().filter(|(name, _)| ignored.contains_key(name));
        let errors =
            errors.flat_map(|(name, all)| all.iter().map(move |one| format!("branch {name}: {}", one.error_details)));
        judgement.warnings = self.warnings.iter().cloned().chain(errors).collect();
        judgement.conclude(cases, Vec::new(), self.error_code.is_none(), Reveal::Diffs, took);
        judgement
    }
}

fn not_run<'a>(branch: &str, names: impl Iterator<Item = &'a String>, error_code: &str) -> Vec<Test> {
    let extra = Extra { error_code: Some(error_code.into()), ..Extra::default() };
    let test = |name: &String| Test {
        name: name.clone(),
        branch: branch.into(),
        status: Status::NotRun,
        extra: extra.clone(),
    };
    names.collect::<BTreeSet<_>>().into_iter().map(test).collect()
}

fn case(test: &Test) -> CaseResult {
    let outcome = match test.status {
        Status::Passed => Outcome::Pass,
        Status::Skipped | Status::NotRun => Outcome::NotRun,
        _ => Outcome::Mismatch,
    };
    let message = test.extra.text.as_ref().or(test.extra.message.as_ref()).map(clonejudge_testgen::text::block);
    CaseResult {
        message,
        ..CaseResult::new(format!("{}/{}", test.branch, test.name), test.name.clone(), outcome, true)
    }
}
