//! Searches for inputs on which a rewrite differs from the original, and gives the smallest for each cause.

mod accepted_inputs;
mod causes;
mod conditions;
mod data;
mod fixed;
mod growth;
mod plan;
mod scope;
mod session;
mod states;
mod symptom;
mod tally;
mod traces;
mod triage;

use std::{
    collections::HashSet,
    slice::Chunks,
    time::{Duration, Instant},
};

use accepted_inputs::AcceptedInputs;
use causes::Causes;
use conditions::ConditionTrials;
pub use plan::{DiffResult, Divergence, Plan, ProgramPair, Tried};
pub use scope::Scope;
use session::{Comparison, DiffSession, Phase, is_comparable};
pub use symptom::Kind;
use tally::Tally;

use super::{
    BATCH, Budget, CaseFilter, Search,
    attempt::{Attempt, Proposal},
    corpus::Entry,
    seeds, terminal, values,
};
use crate::{Executor, Input, Observation, Response, Step, hashing::hash, in_parallel};

/// The longest that is waited for a rewrite's help.
const MAX_START_UP: Duration = Duration::from_secs(3);
/// So many inputs are remembered, so that none is run or counted twice.
const MAX_SEEN: usize = 4 << 20;

/// What changes as a comparison goes on.
struct DiffState<'a> {
    tally: Tally,
    /// The batches of the caller's own inputs that are yet to be compared.
    given: Chunks<'a, Input>,
    /// How many inputs the search has proposed.
    proposed: u64,
    /// The hashes of the inputs that have been in a batch.
    seen: HashSet<u64>,
    accepted: AcceptedInputs,
    conditions: ConditionTrials,
    /// The inputs that were tried on a terminal after the last batch, to be compared in the next.
    on_terminals: Vec<Input>,
}

struct Batch {
    proposals: Vec<Proposal>,
    /// Whether these are the caller's own inputs, which are compared whatever the budget and with the full limits.
    is_given: bool,
}

impl<E: Executor> Search<'_, E> {
    /// Explores as [`Search::explore`] does, and gives each input to the rewrite too. Known inputs are not compared,
    /// and nor are those that `filter` refuses. `report` is told how many inputs were tried, and how many causes found.
    pub fn diff(
        &mut self,
        programs: &dyn ProgramPair<E::Error>,
        filter: Option<&dyn CaseFilter<E::Error>>,
        plan: &Plan,
        mut report: impl FnMut(u64, usize),
    ) -> Result<DiffResult, E::Error> {
        let interface = self.source.interface;
        let start_up = start_up_time(programs)?;
        let session = DiffSession {
            programs,
            filter,
            interface,
            plan,
            stop: self.stop,
            jobs: self.program.jobs(),
            start_up,
            started: Instant::now(),
        };
        let mut state = DiffState {
            tally: Tally::default(),
            given: plan.first.chunks(BATCH),
            proposed: 0,
            seen: HashSet::new(),
            accepted: AcceptedInputs::new(interface),
            conditions: ConditionTrials::default(),
            on_terminals: Vec::new(),
        };
        let networked = seeds::of_networked(&mut self.source, &plan.first);
        self.seeds
            .put_first(networked.into_iter().map(Proposal::invented));

        while !session.should_end(&state.tally)
            && let Some(batch) = self.next_batch(&session, &mut state)
        {
            self.compare_batch(&session, &mut state, batch)?;
            self.gather_hints()?;
            state.on_terminals.clear();
            if self.tries_terminals && plan.scope.tries_terminals() && session.in_time() {
                state.on_terminals = self.try_terminals()?;
            }
            let tally = &mut state.tally;
            if self.tries_conditions && session.has_budget() {
                state
                    .conditions
                    .take_turn(&session, self.program, &mut self.bases, tally)?;
            }
            while session.in_time() && session.triage_leads(tally, Phase::Searching)? {}
            report(tally.tried.inputs, tally.found());
        }

        let mut tally = state.tally;
        while session.triage_leads(&mut tally, Phase::Finishing)? {}
        if tally.is_instrumented {
            tally.tried.edges = Some(self.corpus.edges());
        }
        let mut result = tally.conclude(&session)?;
        self.count_features(plan, &mut result);
        Ok(result)
    }

    /// The next inputs to compare: the caller's own first, and then the search's until the budget is spent.
    fn next_batch(
        &mut self,
        session: &DiffSession<E::Error>,
        state: &mut DiffState,
    ) -> Option<Batch> {
        let given = state.given.next();
        let is_given = given.is_some();
        let mut proposals = match given {
            Some(inputs) => inputs.iter().cloned().map(Proposal::invented).collect(),
            None => self.propose_within_budget(session, state)?,
        };
        if state.seen.len() >= MAX_SEEN {
            state.seen.clear();
        }
        let is_known =
            |input: &Input| !self.known_ids.is_empty() && self.known_ids.contains(&input.id());
        proposals.retain(|Proposal { input, .. }| {
            if !state.seen.insert(hash(input)) {
                false
            } else if is_given {
                session.plan.scope.admits(session.interface, input)
            } else {
                session.admits(input) && !is_known(input)
            }
        });
        Some(Batch {
            proposals,
            is_given,
        })
    }

    fn propose_within_budget(
        &mut self,
        session: &DiffSession<E::Error>,
        state: &mut DiffState,
    ) -> Option<Vec<Proposal>> {
        let size = match session.plan.budget {
            Budget::Execs(most) if state.proposed < most => {
                (most - state.proposed).min(BATCH as u64) as usize
            }
            Budget::Time(_) if session.in_time() => BATCH,
            _ => return None,
        };
        let mut batch = self.propose_from_accepted(&state.accepted, size);
        batch.extend(self.propose(size - batch.len()));
        state.proposed += batch.len() as u64;
        // The inputs on terminals take the last places.
        batch.truncate(batch.len().saturating_sub(state.on_terminals.len()));
        batch.extend(state.on_terminals.iter().cloned().map(Proposal::invented));
        Some(batch)
    }

    /// The part of a batch of `size` that is made of what both programs accept: a quarter until the first seeds are
    /// through, and then half. Some of these inputs are mutated too.
    fn propose_from_accepted(&mut self, accepted: &AcceptedInputs, size: usize) -> Vec<Proposal> {
        let count = if self.seeds.are_interleaved() {
            size / 2
        } else {
            size / 4
        };
        let mut proposals = Vec::new();
        while proposals.len() < count
            && let Some(input) = accepted.propose(&mut self.source)
        {
            let mut proposal = Proposal::invented(input);
            if self.source.one_in(4) {
                let unrun = Attempt::new(self.source.interface, proposal, Observation::default());
                proposal = self.propose_mutation(Some(&Entry::of(&unrun)));
            }
            proposals.push(proposal);
        }
        proposals
    }

    /// Runs both programs on each input, counts what comes of that, and weighs the original's runs.
    fn compare_batch(
        &mut self,
        session: &DiffSession<E::Error>,
        state: &mut DiffState,
        batch: Batch,
    ) -> Result<(), E::Error> {
        let Batch {
            proposals,
            is_given,
        } = batch;
        let may_run = || !session.is_stopped() && (is_given || session.in_time());
        let causes = &state.tally.causes;
        let comparisons = in_parallel(session.jobs, &proposals, |proposal| {
            if !may_run() {
                return Ok(None);
            }
            self.compare_fairly(session, causes, &proposal.input, is_given)
        })?;
        let mut attempts = Vec::new();
        for (proposal, comparison) in proposals.into_iter().zip(comparisons) {
            let Some(comparison) = comparison else {
                continue;
            };
            if is_given && let Some(reason) = comparison.why_uncompared() {
                state.tally.uncompared.push((proposal.input.id(), reason));
            }
            if let Some(attempt) = self.record(state, proposal, comparison) {
                attempts.push(attempt);
            }
        }
        self.weigh(&mut attempts, &may_run)?;
        Ok(())
    }

    /// Compares the programs on one input. Gives `None` if they differ on a terminal in a way that is no fault.
    fn compare_fairly(
        &self,
        session: &DiffSession<E::Error>,
        causes: &Causes,
        input: &Input,
        is_given: bool,
    ) -> Result<Option<Comparison>, E::Error> {
        let run_original = |input: &Input| {
            let run = self.program.run(input)?;
            // The search runs under tighter limits than the caller's own inputs are due.
            if is_given && run.limit.is_some() {
                return session.programs.run_original(input, false);
            }
            Ok(run)
        };
        let comparison = session.compare(&run_original, causes, input, is_given)?;
        // On a terminal, a rewrite that buffers otherwise shows its streams in another order.
        let compared = comparison.as_compared.as_ref().unwrap_or(input);
        if !is_given && comparison.has_differed && !terminal::is_fair(self.program, compared)? {
            return Ok(None);
        }
        Ok(Some(comparison))
    }

    /// Counts one comparison, and returns the original's run if that is worth weighing.
    fn record(
        &mut self,
        state: &mut DiffState,
        proposal: Proposal,
        comparison: Comparison,
    ) -> Option<Attempt> {
        let is_refused = comparison.is_refused_by_rewrite();
        let original = state.tally.count(&proposal.input, comparison);
        let attempt = Attempt::new(self.source.interface, proposal, original);
        let is_work = is_comparable(&attempt.run) && attempt.outcome.response.is_work();
        state.tally.tried.succeeded += u64::from(is_work);
        // A help is not worth building on, and an input that a terminal matters to has been kept already.
        let input = attempt.input();
        if attempt.outcome.response == Response::Help || state.on_terminals.contains(input) {
            return None;
        }
        // A suite's own inputs may be unfit to build on.
        if attempt.proposal.is_under_condition()
            || input.checks.has_metadata()
            || !values::is_small(input)
        {
            return None;
        }
        // What the rewrite refuses would hide each wrong answer behind it.
        if is_work && !is_refused {
            let behaviour = &attempt.run.behaviour;
            state.accepted.note(&mut self.source, input, behaviour);
        }
        Some(attempt)
    }

    /// A feature counts as tried only if it had an effect in an input that both programs were given.
    fn count_features(&self, plan: &Plan, result: &mut DiffResult) {
        let interface = self.source.interface;
        let tried = &mut result.tried;
        for (id, feature) in interface.features.all.iter().enumerate() {
            // This input names the feature as arguments and as a variable, since the scope may exclude it as either.
            let mut request = Input::from(Step::new(feature.name.split(' ')));
            request.env.insert(feature.name.clone(), String::new());
            if !plan.scope.admits(interface, &request) {
                continue;
            }
            let is_needed = |found: &Divergence| found.features.contains(&feature.name);
            if self.showcase.is_shown_anew(id) || result.divergences.iter().any(is_needed) {
                tried.exercised.push(feature.name.clone());
            } else {
                tried.unexercised.push(feature.name.clone());
            }
        }
    }
}

/// What the rewrite takes to print its help, or zero if it runs into a limit there.
fn start_up_time<E>(programs: &dyn ProgramPair<E>) -> Result<Duration, E> {
    let help = Step::new(["--help"]).into();
    let run = programs.run_rewrite(&help, &Observation::default(), Some(MAX_START_UP))?;
    Ok(match run.limit {
        None => run.elapsed,
        Some(_) => Duration::ZERO,
    })
}
