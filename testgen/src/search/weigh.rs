//! Gives each run to the feedbacks, and makes the further runs that testing its features takes.

use std::collections::{HashMap, HashSet};

use super::{
    Finding, InTime, Search,
    attempt::{Attempt, Proposal, is_usable},
    showcase::{Interest, Marks},
};
use crate::{
    Executor, Input, Response,
    feature::{Effects, Kind, Outcome},
    harvest::FeatureId,
    hashing::hash,
    in_parallel,
    lint::has_memory_error,
};

/// At most one attempt of a batch in this many is tested out of passing interest.
const PASSING_SHARE: usize = 5;
const MAX_REMEMBERED: usize = 1 << 20;

/// What the program did with each input so far, by the input's hash.
///
/// An input is often its parent with one more feature. Taking that feature out then needs no run.
#[derive(Debug, Default)]
pub struct OutcomeCache(HashMap<u64, Outcome>);

impl OutcomeCache {
    fn note(&mut self, input_hash: u64, outcome: Outcome) {
        if self.0.len() >= MAX_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(input_hash, outcome);
    }

    fn get(&self, input_hash: u64) -> Option<Outcome> {
        self.0.get(&input_hash).copied()
    }

    pub fn has(&self, input: &Input) -> bool {
        self.0.contains_key(&hash(input))
    }
}

/// An attempt whose features are worth testing.
struct Candidate {
    /// The attempt's index in the batch.
    at: usize,
    marks: Marks,
}

/// What came of running an input without each of its features.
struct FeatureTest {
    effects: Effects,
    /// The outcomes of the inputs that had to be run, by their hashes.
    learnt: Vec<(u64, Outcome)>,
    /// Whether a second run of the input differed from the first. It is `None` if there was no second run.
    has_varied: Option<bool>,
}

impl<E: Executor> Search<'_, E> {
    /// Offers the attempts to the showcase and the corpus, and says of each whether the corpus kept it. Nothing more is
    /// run once `in_time` is false.
    pub(super) fn weigh(
        &mut self,
        attempts: &mut [Attempt],
        in_time: InTime,
    ) -> Result<Vec<bool>, E::Error> {
        for attempt in &*attempts {
            self.outcomes.note(hash(attempt.input()), attempt.outcome);
        }
        let mut candidates = self.candidates(attempts);
        let promising = self.promising(attempts, &candidates);
        let unsound = self.find_unsound(attempts, &promising, in_time)?;
        self.mark_unfit_terminals(attempts, promising.clone(), in_time)?;
        self.mark_order_dependent(attempts, promising, in_time)?;
        let attempts = &*attempts;
        candidates.retain(|one| {
            let attempt = &attempts[one.at];
            !unsound.contains(&one.at) && !attempt.depends_on_order && !attempt.has_unfit_terminal
        });
        let tests = in_parallel(self.program.jobs(), &candidates, |candidate| {
            if !in_time() {
                return Ok(None);
            }
            self.test_features(&attempts[candidate.at]).map(Some)
        })?;

        let mut is_of_new_sort = vec![false; attempts.len()];
        for (Candidate { at, marks }, test) in candidates.into_iter().zip(tests) {
            if let Some(test) = test {
                is_of_new_sort[at] = self.learn_from_test(&attempts[at], &marks, test);
            }
        }

        let mut kept = Vec::new();
        for (at, attempt) in attempts.iter().enumerate() {
            let edges_before = self.corpus.edges();
            let steady_before = self.corpus.steady_edges();
            if unsound.contains(&at) {
                self.corpus.note_memory_error(attempt);
                kept.push(false);
            } else {
                let interface = self.source.interface;
                self.note_deeds(attempt);
                if !attempt.depends_on_order {
                    self.bases.offer(attempt, &[]);
                }
                kept.push(self.corpus.offer(interface, attempt, is_of_new_sort[at]));
            }
            self.rescue(attempt, self.corpus.edges() - edges_before);
            self.type_on_if_new(attempt, self.corpus.steady_edges() - steady_before);
            let took_new_edge = self.corpus.edges() > edges_before;
            self.learn_shortcuts(attempt);
            let is_new = took_new_edge || is_of_new_sort[at];
            if is_new {
                self.answer_if_asked(attempt);
            }
            self.weights.note(attempt.proposal.mutators, took_new_edge);
            let questions = self.source.learn_language(attempt, is_new);
            self.seeds
                .put_next(questions.into_iter().map(Proposal::invented));
        }
        Ok(kept)
    }

    fn note_deeds(&mut self, attempt: &Attempt) {
        let input = attempt.input();
        if is_usable(&attempt.run)
            && self
                .novelty
                .note(self.source.interface, input, &attempt.run)
        {
            let provenance = attempt.proposal.provenance.clone();
            self.with_deeds
                .push(Finding::new(input.clone(), provenance));
        }
    }

    fn candidates(&self, attempts: &[Attempt]) -> Vec<Candidate> {
        let mut passing_left = attempts.len().div_ceil(PASSING_SHARE);
        let mut candidates = Vec::new();
        for (at, attempt) in attempts.iter().enumerate() {
            if !attempt.outcome.response.is_work() || !is_usable(&attempt.run) {
                continue;
            }
            if self.steadiness.is_obscured(&self.features_of(attempt)) {
                continue;
            }
            let marks = Marks::of(self.source.interface, attempt.input(), &attempt.run);
            match self.showcase.interest(attempt, &marks) {
                None => continue,
                Some(Interest::Passing) if attempt.is_known => {}
                Some(Interest::Passing) if passing_left == 0 => continue,
                Some(Interest::Passing) => passing_left -= 1,
                Some(Interest::Free | Interest::Pressing) => {}
            }
            candidates.push(Candidate { at, marks });
        }
        candidates
    }

    /// The indices of the new attempts that the showcase or the corpus might keep.
    fn promising(&self, attempts: &[Attempt], candidates: &[Candidate]) -> Vec<usize> {
        let is_promising = |at: &usize| {
            let is_candidate = candidates.iter().any(|candidate| candidate.at == *at);
            let attempt = &attempts[*at];
            !attempt.is_known && (is_candidate || self.corpus.would_gain_from(attempt))
        };
        (0..attempts.len()).filter(is_promising).collect()
    }

    /// Runs some of the `promising` attempts under the sanitizer, and gives the indices of those with a memory error.
    /// It gives none if the program has such errors on most inputs.
    fn find_unsound(
        &mut self,
        attempts: &[Attempt],
        promising: &[usize],
        in_time: InTime,
    ) -> Result<HashSet<usize>, E::Error> {
        let mut checked = Vec::from_iter(promising.iter().map(|at| (*at, &attempts[*at])));
        checked.retain(|(_, attempt)| self.soundness.wants_check(attempt));
        let errors = in_parallel(self.program.jobs(), &checked, |(_, attempt)| {
            if !in_time() {
                return Ok(None);
            }
            let sanitized = self.program.run_sanitized(attempt.input())?;
            Ok(sanitized.map(|run| has_memory_error(&attempt.run.behaviour, &run)))
        })?;
        let mut unsound = HashSet::new();
        for ((at, attempt), has_error) in checked.into_iter().zip(errors) {
            let Some(has_error) = has_error else { continue };
            self.soundness.note(attempt, has_error);
            if has_error {
                unsound.insert(at);
            }
        }
        if self.soundness.are_errors_routine() {
            unsound.clear();
        }
        Ok(unsound)
    }

    /// The attempt's options and variables. A subcommand is left out, since its options cannot be used without it.
    fn features_of(&self, attempt: &Attempt) -> Vec<FeatureId> {
        let interface = self.source.interface;
        let mut used = attempt.features.clone();
        used.retain(|id| interface.features.all[*id].kind() != Kind::Subcommand);
        interface.features.narrowest(&used)
    }

    fn test_features(&self, attempt: &Attempt) -> Result<FeatureTest, E::Error> {
        let interface = self.source.interface;
        let mut learnt = Vec::new();
        let effects = Effects::of(interface, attempt.input(), attempt.outcome, |without| {
            let input_hash = hash(without);
            if let Some(outcome) = self.outcomes.get(input_hash) {
                return Ok(outcome);
            }
            let outcome = Outcome::of_run(interface, without, &self.program.run(without)?);
            learnt.push((input_hash, outcome));
            Ok(outcome)
        })?;
        // Output that varies seems to show every feature, and the search would stop looking for a true case.
        let shows_scarce_feature = effects.shown.iter().any(|id| self.showcase.is_scarce(*id));
        let mut has_varied = None;
        if shows_scarce_feature {
            let again = self.program.run(attempt.input())?;
            has_varied = Some(!again.matches(&attempt.run.behaviour));
        }
        Ok(FeatureTest {
            effects,
            learnt,
            has_varied,
        })
    }

    /// Says whether the showcase found the attempt to be of a new sort.
    fn learn_from_test(&mut self, attempt: &Attempt, marks: &Marks, test: FeatureTest) -> bool {
        if let Some(has_varied) = test.has_varied {
            self.steadiness.note(&self.features_of(attempt), has_varied);
            if has_varied {
                return false;
            }
        }
        for (input_hash, outcome) in test.learnt {
            self.outcomes.note(input_hash, outcome);
        }
        self.bases.offer(attempt, &test.effects.shown);
        self.source.learn_cues(attempt.input(), &test.effects);
        let is_of_new_sort = self.showcase.offer(attempt, marks, test.effects);
        let did_work = attempt.outcome.response == Response::Work && !attempt.outcome.is_idle;
        if is_of_new_sort && did_work {
            self.source
                .learn_accepted(attempt.input(), &attempt.proposal.provenance);
        }
        is_of_new_sort
    }
}
