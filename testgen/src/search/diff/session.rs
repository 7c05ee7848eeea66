//! Runs the two programs: on each input of the search, and on the leads that come of those.

use std::{
    borrow::Cow,
    time::{Duration, Instant},
};

use super::{
    Kind, Plan, ProgramPair,
    causes::{Causes, OpenLead, Priority, TriageOutcome},
    scope::{Features, features},
    symptom::{Symptom, SymptomFinder},
    tally::Tally,
    traces,
    triage::{ShrinkLimit, Triage},
};
use crate::{
    Checks, Condition, Input, Observation, Reply, deliberate,
    harvest::Interface,
    in_parallel,
    lint::crashed,
    piped,
    search::{Budget, CaseFilter, stop::Stop, values},
    wording::InputWords,
};

/// How many leads are triaged at once. It is fixed, so that the number of jobs changes nothing.
const LEADS_AT_ONCE: usize = 2;
/// Shrinking one input gets at most one part in so many of the budget, and of [`SHRINK_TRIES`].
const SHRINK_SHARE: u32 = 4;
const SHRINK_TRIES: usize = 6000;
/// For so long after the budget, new leads are still triaged.
const GRACE: Duration = Duration::from_secs(1);
/// A shorter run may be slow just because the machine is busy.
const SLOW: Duration = Duration::from_secs(1);

/// What stays the same throughout a comparison.
pub struct DiffSession<'a, E> {
    pub programs: &'a dyn ProgramPair<E>,
    pub filter: Option<&'a dyn CaseFilter<E>>,
    pub interface: &'a Interface,
    pub plan: &'a Plan,
    pub stop: Stop<'a>,
    pub jobs: usize,
    /// What the rewrite takes to start.
    pub start_up: Duration,
    pub started: Instant,
}

/// When leads are triaged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Between two batches. Triage gets a share of the runs.
    Searching,
    /// After the last batch. New leads are still triaged: briefly if there is something to report, and otherwise all
    /// of them.
    Finishing,
}

/// What came of giving one input to both programs.
pub struct Comparison {
    pub original: Observation,
    pub features: Features,
    pub has_differed: bool,
    /// The ways in which the two differed, and in which the original repeats itself.
    pub symptoms: Vec<Symptom>,
    /// The input that the features and symptoms are those of, if that has more checks or no terminal.
    pub as_compared: Option<Input>,
    pub is_instrumented: bool,
    /// Whether the rewrite took far longer than the original.
    pub is_slow: bool,
    pub rewrite_cpu_time: Duration,
}

impl Comparison {
    /// Why the input says nothing of the rewrite, if it does not.
    pub fn why_uncompared(&self) -> Option<String> {
        if let Some(limit) = self.original.limit {
            Some(format!("the original passes the {limit}"))
        } else if crashed(&self.original.behaviour) {
            Some("the original crashes".into())
        } else if self.has_differed && self.symptoms.is_empty() {
            Some("the original does not repeat itself".into())
        } else {
            None
        }
    }

    pub fn is_refused_by_rewrite(&self) -> bool {
        let is_refusal = |symptom: &Symptom| matches!(symptom.kind, Kind::Rejects | Kind::Limit);
        self.symptoms.iter().any(is_refusal)
    }
}

/// Whether a rewrite can be held to this run of the original.
pub fn is_comparable(original: &Observation) -> bool {
    original.limit.is_none() && !crashed(&original.behaviour)
}

/// Whether the program only prints to the input's terminal: nothing is typed, and no key is waited for.
fn only_prints_to_a_terminal(input: &Input, run: &Observation) -> bool {
    input.has_terminal()
        && input.steps.iter().all(|step| step.scene.keys().is_empty())
        && !run.behaviour.replies.iter().any(Reply::is_waiting)
}

impl<E> DiffSession<'_, E> {
    pub fn is_stopped(&self) -> bool {
        self.stop.is_due()
    }

    /// Whether the search should end ahead of its budget.
    pub fn should_end(&self, tally: &Tally) -> bool {
        self.is_stopped() || (self.plan.fail_fast && tally.found() > 0)
    }

    pub fn has_budget(&self) -> bool {
        !matches!(self.plan.budget, Budget::Execs(0))
    }

    pub fn in_time(&self) -> bool {
        !self.plan.budget.is_out_of_time(self.started)
    }

    pub fn admits(&self, input: &Input) -> bool {
        values::is_small(input) && self.admits_at_any_size(input)
    }

    pub fn admits_at_any_size(&self, input: &Input) -> bool {
        values::is_self_contained(self.interface, input)
            && self.plan.scope.admits(self.interface, input)
            && self.filter.is_none_or(|filter| filter.admits(input))
    }

    /// `given` has the words of the input whose runs will be looked at.
    pub fn symptom_finder<'a>(
        &'a self,
        causes: &'a Causes,
        given: &'a InputWords,
    ) -> SymptomFinder<'a> {
        SymptomFinder {
            scope: &self.plan.scope,
            fixed: &causes.fixed,
            given,
        }
    }

    /// A rewrite that takes longer than this is suspected of hanging. Only the full limit confirms that.
    pub fn hang_threshold(&self, original: &Observation) -> Duration {
        20 * original.elapsed + 5 * self.start_up + Duration::from_millis(150)
    }

    pub fn is_slow(&self, original: &Observation, rewrite: &Observation) -> bool {
        rewrite.elapsed > self.hang_threshold(original).max(SLOW)
    }
}

impl<E: Send> DiffSession<'_, E> {
    /// Runs both programs on `input`. With `has_full_time`, the rewrite gets that at once.
    pub fn compare(
        &self,
        run_original: &impl Fn(&Input) -> Result<Observation, E>,
        causes: &Causes,
        input: &Input,
        has_full_time: bool,
    ) -> Result<Comparison, E> {
        let mut comparison = Comparison {
            original: run_original(input)?,
            features: features(self.interface, input),
            has_differed: false,
            symptoms: Vec::new(),
            as_compared: None,
            is_instrumented: false,
            is_slow: false,
            rewrite_cpu_time: Duration::ZERO,
        };
        let given = InputWords::of(input);
        let original = &comparison.original;
        if is_comparable(original) {
            let time = (!has_full_time).then(|| self.hang_threshold(original));
            let rewrite = self.programs.run_rewrite(input, original, time)?;
            comparison.is_slow = self.is_slow(original, &rewrite);
            comparison.rewrite_cpu_time = rewrite.cpu_time;
            let finder = self.symptom_finder(causes, &given);
            self.find_symptoms(finder, input, rewrite, &mut comparison)?;
        }
        // A difference that pipes show too is not the terminal's.
        if comparison.has_differed && only_prints_to_a_terminal(input, &comparison.original) {
            let plain = piped::without_terminals(input);
            let piped = self.compare(run_original, causes, &plain, has_full_time)?;
            if !piped.symptoms.is_empty() {
                comparison.features = piped.features;
                comparison.symptoms = piped.symptoms;
                comparison.as_compared = piped.as_compared.or(Some(plain));
            }
        }
        let original = &mut comparison.original;
        comparison.is_instrumented = !original.edges.is_empty();
        if !comparison.is_instrumented && traces::are_worth_taking(input) {
            original.edges = traces::of(&given, &comparison.features, &original.behaviour);
        }
        Ok(comparison)
    }

    /// Notes how the `rewrite`'s run differs, under the checks that the original's run calls for.
    fn find_symptoms(
        &self,
        finder: SymptomFinder,
        input: &Input,
        mut rewrite: Observation,
        comparison: &mut Comparison,
    ) -> Result<(), E> {
        let mut original = comparison.original.clone();
        let checks = self.checks(input, &original, &rewrite);
        let mut checked = Cow::Borrowed(input);
        if checks != input.checks {
            checked.to_mut().checks = checks;
            original.apply_checks(&checked);
            rewrite.apply_checks(&checked);
        }
        let mut symptoms = finder.symptoms(&checked, &original.behaviour, &rewrite);
        if symptoms.is_empty() {
            return Ok(());
        }

        let mut again = self.programs.run_original(&checked, true)?;
        if let Some(orders) = original.behaviour.reordered_in(&again.behaviour) {
            checked.to_mut().checks.unordered.extend(orders);
            for run in [&mut original, &mut again, &mut rewrite] {
                run.apply_checks(&checked);
            }
            symptoms = finder.symptoms(&checked, &original.behaviour, &rewrite);
        }
        comparison.has_differed = !symptoms.is_empty();
        symptoms.retain(|symptom| symptom.kind.is_repeated(&original.behaviour, &again));
        comparison.symptoms = symptoms;
        if let Cow::Owned(checked) = checked {
            comparison.as_compared = Some(checked);
        }
        Ok(())
    }

    /// The checks that the original's run calls for. Modes and hard links are also compared wherever the rewrite alone
    /// does something with them.
    fn checks(&self, input: &Input, original: &Observation, rewrite: &Observation) -> Checks {
        let mut checks = deliberate::checks(self.interface, input, original);
        let of_rewrite = deliberate::checks(self.interface, input, rewrite);
        let scope = &self.plan.scope;
        checks.modes = (checks.modes || of_rewrite.modes) && !scope.excludes(Condition::FileModes);
        checks.links = (checks.links || of_rewrite.links) && !scope.excludes(Condition::HardLinks);
        if scope.excludes(Condition::FileTimes) {
            checks.times.clear();
        }
        checks
    }

    /// Triages the next few leads that are due, and says whether there were any.
    pub fn triage_leads(&self, tally: &mut Tally, phase: Phase) -> Result<bool, E> {
        let found = tally.causes.proofs.len();
        if found > 0 && (self.plan.fail_fast || self.is_stopped()) {
            return Ok(false);
        }
        let leads = self.take_due_leads(tally, phase);
        let triaged = in_parallel(self.jobs, &leads, |lead| {
            let mut triage = Triage::new(self, &tally.causes, lead, self.shrink_limit(found));
            let outcome = triage.run()?;
            Ok((outcome, triage.runs))
        })?;
        let did_any = !leads.is_empty();
        for (lead, (outcome, runs)) in leads.into_iter().zip(triaged) {
            tally.triage_runs[lead.priority as usize] += runs;
            match outcome {
                TriageOutcome::Proved(_) => tally.last_proof = Some(Instant::now()),
                TriageOutcome::Agreed { is_slow: true } => {
                    tally.slow_input.get_or_insert(lead.input);
                }
                _ => {}
            }
            tally.causes.settle(lead.key, outcome, &mut tally.tried);
        }
        Ok(did_any)
    }

    fn take_due_leads(&self, tally: &mut Tally, phase: Phase) -> Vec<OpenLead> {
        let has_found = !tally.causes.proofs.is_empty();
        let search_runs = 2 * tally.tried.inputs;
        let all_triage_runs: u64 = tally.triage_runs.iter().sum();
        let has_grace = match self.plan.budget.time() {
            Some(time) => Instant::now() < self.started + time + GRACE,
            None => all_triage_runs < 4 * search_runs + 10_000,
        };
        let is_due = |priority: Priority, tries: u32| {
            if phase == Phase::Finishing {
                return tries == 0 && priority != Priority::Settled && (has_grace || !has_found);
            }
            let has_share = tally.triage_runs[priority as usize] * priority.share() < search_runs;
            has_share && (priority == Priority::New || all_triage_runs < search_runs)
        };
        let most = if has_found { LEADS_AT_ONCE } else { 1 };
        tally.causes.take(most, is_due)
    }

    /// The first cases get most care. Once many causes have been `found`, there is little time for each.
    fn shrink_limit(&self, found: usize) -> ShrinkLimit {
        let parts = SHRINK_SHARE * (1 + found as u32 / 2).min(6);
        let deadline = self.plan.budget.time().map(|time| {
            let now = Instant::now();
            let mut latest = self.started + time + GRACE;
            if found == 0 {
                // The first case gets some time, however late it is found.
                latest = latest.max(now) + GRACE;
            }
            latest.min(now + (time / parts).max(GRACE))
        });
        ShrinkLimit {
            tries: SHRINK_TRIES / parts as usize,
            deadline,
        }
    }
}
