//! What a run of the tests says of a patch, once it is set beside a run of the real fix.

use std::collections::BTreeMap;

use clonejudge_testgen::{Limit, text};

use super::{
    canary::Fate,
    execution::{Stop, TestRun},
    results::{Seen, Status},
};
use crate::{
    base::error::abridged,
    stages::judge::{CaseResult, Outcome, PatchAccount, Reveal, Verdict},
    task::patch::Required,
};

/// How much of a failing patch its judgement shows.
const SHOWN_DIFF: usize = 256 << 10;
/// How many failing tests have their messages kept.
const MESSAGES: usize = 1000;

const WITH_CANARY: &str = "The patch ran in the tests' own processes. A test that must fail did fail, \
but code that knows the names of the required tests could still forge their results.";
const WITHOUT_CANARY: &str = "The patch ran in the tests' own processes, and no test that must fail \
was seen to fail. Code that makes every test pass could have forged the results.";

/// What a patch comes to, before it is written as a judgement.
pub struct Finding {
    /// The outcome of every test, if they all have the same for one reason.
    pub ruling: Option<Ruling>,
    pub run: Option<TestRun>,
    /// The worst status that each test has with the real fix, where that is no pass.
    pub allowed: BTreeMap<String, Status>,
}

pub struct Ruling {
    pub verdict: Verdict,
    outcome: Outcome,
    reason: String,
}

impl Finding {
    pub fn untested(verdict: Verdict, reason: String) -> Self {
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
    pub fn rule(&self, required: &Required, usual: Fate, patch: &[u8]) -> Option<Ruling> {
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
    pub fn cases(&self, required: &Required) -> Vec<CaseResult> {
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

    pub fn warnings(&self, required: &Required, reveal: Reveal) -> Vec<String> {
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

    pub fn account(&self, patch: &[u8], is_resolved: bool) -> PatchAccount {
        let mut account = PatchAccount {
            reason: self.ruling.as_ref().map(|ruling| ruling.reason.clone()),
            empty: patch.is_empty() && self.run.is_some(),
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
        account.log = Some(text::block(&run.log));
        account.check = run.check.clone();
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
    let is_as_usual = allowed == Some(&seen.worst) && (seen.has_passed() || may_lack_a_pass);
    match seen.worst {
        Status::Passed => Outcome::Pass,
        _ if is_as_usual => Outcome::Pass,
        Status::Failed => Outcome::TestFailed,
        Status::ExpectedFailure | Status::Skipped => Outcome::Skipped,
    }
}
