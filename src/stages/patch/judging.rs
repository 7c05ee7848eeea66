//! Gives a patch its verdict.

use std::{collections::BTreeMap, path::Path, time::Instant};

use clonejudge_testgen::{Limit, text};

use super::{
    canary::Fate,
    environment::{Environment, Settings},
    reference::Reference,
    results::{Seen, Status},
    submitted::{Submitted, as_swe_bench_pro_has_it},
    trial::{Guards, Stop, TestRun, Trial},
};
use crate::{
    Context, Result, Stage,
    base::{
        error::{IoContext, abridged},
        store,
    },
    stages::judge::{CaseResult, Judgement, Outcome, PatchAccount, Reveal, Verdict},
    task::patch::{MAX_PATCH, PatchTask, Required, manifest::Benchmark},
};

/// The name of a patch in a run, and in a cleanroom's folder.
pub const SUBMISSION: &str = "patch.diff";
/// How much of a failing patch its judgement shows.
const SHOWN_DIFF: usize = 256 << 10;
/// How many failing tests have their messages kept.
const MESSAGES: usize = 1000;

const WITH_CANARY: &str = "The patch ran in the tests' own processes. A test that must fail did fail, \
but code that knows the names of the required tests could still forge their results.";
const WITHOUT_CANARY: &str = "The patch ran in the tests' own processes, and no test that must fail \
was seen to fail. Code that makes every test pass could have forged the results.";

/// How to judge a patch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How much to tell of the tests.
    pub reveal: Reveal,
    /// What the sandbox allows.
    pub settings: Settings,
}

/// What a patch comes to, before it is written as a judgement.
struct Finding {
    /// The outcome of every test, if they all have the same for one reason.
    ruling: Option<Ruling>,
    run: Option<TestRun>,
    /// The worst status that each test has with the real fix, where that is no pass.
    allowed: BTreeMap<String, Status>,
}

struct Ruling {
    verdict: Verdict,
    outcome: Outcome,
    reason: String,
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
    let required = task.required()?;
    let given = read_patch(patch)?;
    let environment = Environment::new(context, task, &options.settings)?;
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

impl Finding {
    fn untested(verdict: Verdict, reason: String) -> Self {
        let ruling = Ruling {
            verdict,
            outcome: Outcome::NotRun,
            reason,
        };
        Self {
            ruling: Some(ruling),
            run: None,
            allowed: BTreeMap::new(),
        }
    }

    /// Finds what overrules the results of the tests. `usual` is the canary's fate with the real fix.
    fn rule(&self, required: &Required, usual: Fate, patch: &[u8]) -> Option<Ruling> {
        let run = self.run.as_ref()?;
        let ruling = |verdict, outcome, reason| {
            Some(Ruling {
                verdict,
                outcome,
                reason,
            })
        };
        let cases = self.cases(required);
        let has_all_passes = cases.iter().all(|case| case.outcome == Outcome::Pass);
        let lacked_memory = run.has_lost_a_process && !has_all_passes;
        let stop = run
            .stop
            .clone()
            .or(lacked_memory.then_some(Stop::Limit(Limit::Memory)));
        if let Some(stop) = &stop {
            let outcome = match stop {
                Stop::Limit(limit) => Outcome::of_limit(*limit),
                Stop::Broken(_) => Outcome::BrokeSandbox,
            };
            return ruling(Verdict::Failed, outcome, stop.describe());
        }
        if usual == Fate::Failed && run.canary == Fate::Passed {
            let reason =
                "a test that must fail was reported as passed, which it is not with the real fix";
            return ruling(Verdict::Disqualified, Outcome::NotRun, reason.into());
        }
        if let Some(line) = self.printed_forgery(required, patch) {
            let reason =
                format!("a test failed, yet a pass was printed for it, and the patch adds: {line}");
            return ruling(Verdict::Disqualified, Outcome::NotRun, reason);
        }
        if usual == Fate::Failed && run.canary == Fate::Unseen && has_all_passes {
            let reason =
                "the results leave out a test that must fail, so they are not those of a whole run";
            return ruling(Verdict::Failed, Outcome::Missing, reason.into());
        }
        None
    }

    /// The line of the patch that prints a pass, if the runner's own report belies such a pass.
    fn printed_forgery(&self, required: &Required, patch: &[u8]) -> Option<String> {
        let tests = self.run.as_ref()?.results.matched(required).tests;
        let mut belied = tests.iter().filter(|(_, seen)| seen.is_belied);
        belied.find(|(name, _)| !self.allowed.contains_key(**name))?;
        let patch = String::from_utf8_lossy(patch);
        let mut added = patch.lines().filter_map(|line| line.strip_prefix('+'));
        let line = added.find(|line| line.contains("PASSED"))?;
        Some(format!("{:.200}", line.trim()))
    }

    /// Only the tests that show the fix are scored, or a patch that does nothing would score well.
    fn cases(&self, required: &Required) -> Vec<CaseResult> {
        let matched = self.run.as_ref().map(|run| run.results.matched(required));
        let mut cases = Vec::new();
        let mut messages = 0;
        for (names, shows_fix) in [
            (&required.fail_to_pass, true),
            (&required.pass_to_pass, false),
        ] {
            for name in names {
                let seen = matched
                    .as_ref()
                    .and_then(|matched| matched.tests.get(name.as_str()));
                let outcome = match (&self.ruling, seen) {
                    (Some(ruling), _) => ruling.outcome,
                    (None, Some(seen)) => outcome(seen, self.allowed.get(name), shows_fix),
                    (None, None) => Outcome::Missing,
                };
                let mut case = CaseResult::new(name.clone(), name.clone(), outcome, shows_fix);
                if outcome != Outcome::Pass && messages < MESSAGES {
                    case.message = seen.and_then(|seen| seen.message.as_ref().map(text::block));
                    messages += 1;
                }
                cases.push(case);
            }
        }
        cases
    }

    fn warnings(&self, required: &Required, reveal: Reveal) -> Vec<String> {
        let Some(run) = &self.run else {
            return Vec::new();
        };
        let mut warnings = run.warnings.clone();
        let loose = run.results.matched(required).loose;
        if !loose.is_empty() {
            let mut warning =
                String::from("some tests were found only with spaces or a last quote trimmed");
            if reveal != Reveal::None {
                warning += &format!(": {}", abridged(&loose));
            }
            warnings.push(warning);
        }
        warnings
    }

    fn account(&self, patch: &[u8], is_resolved: bool) -> PatchAccount {
        let mut account = PatchAccount {
            reason: self.ruling.as_ref().map(|ruling| ruling.reason.clone()),
            guarantee: WITHOUT_CANARY.into(),
            diff: (!is_resolved).then(|| text::block(&patch[..patch.len().min(SHOWN_DIFF)])),
            ..PatchAccount::default()
        };
        let Some(run) = &self.run else {
            return account;
        };
        let restored = run.restored.iter();
        account.restored = restored.map(|path| path.display().to_string()).collect();
        account.retried = run.results.retried.iter().cloned().collect();
        account.log = (!is_resolved).then(|| text::block(&run.log));
        account.canary = run.canary == Fate::Failed;
        if account.canary {
            account.guarantee = WITH_CANARY.into();
        }
        account
    }
}

/// A test must pass, or else go just as it does with the real fix. One that shows the fix must have
/// a pass even then.
fn outcome(seen: &Seen, allowed: Option<&Status>, shows_fix: bool) -> Outcome {
    let may_lack_a_pass = !shows_fix && seen.worst != Status::Failed;
    let is_as_usual = allowed == Some(&seen.worst) && (seen.has_passed || may_lack_a_pass);
    match seen.worst {
        Status::Passed => Outcome::Pass,
        _ if is_as_usual => Outcome::Pass,
        Status::Failed => Outcome::TestFailed,
        Status::ExpectedFailure | Status::Skipped => Outcome::Skipped,
    }
}
