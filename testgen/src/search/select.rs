//! Chooses which of the kept inputs become cases, and makes each as small as its purpose allows.
//!
//! The fewest cases that reach every edge would judge little: a wrong rewrite gets only some answers wrong.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use super::{
    Finding, Search,
    attempt::{is_project_test, is_usable},
    corpus::{Entry, Reason},
    feedback::{Hit, hits},
    stock::EVERY_CHARACTER,
    stop::Stop,
    turns::{Queue, share_time, take_turns},
    values::is_contained,
};
use crate::{
    Executor, Input, Observation, Response,
    feature::{Effects, Outcome},
    harvest::{FeatureId, Request},
    hashing::hash,
    in_parallel, shrink,
};

/// An input that only takes an edge another number of times is chosen while there are fewer cases than this.
const MOST_CASES: usize = 1700;
/// Shrinking leaves a case this many bytes of its output, in which a fault can show.
const LEAST_SHOWN: usize = 512;
/// A standard input that is shorter shows little of what a program made of its files.
const SCANT_INPUT: usize = 24;
/// Shrinking gets one run for so many of the search's.
const SHRINK_SHARE: u64 = 4;
/// The bounds on the runs that are spent on making one input smaller.
const MIN_SHRINK_RUNS: usize = 4;
const MAX_SHRINK_RUNS: usize = 80;
/// Inputs for edges and for the showcase each get so many turns, for one of a complaint or of a project's test.
const MAIN_TURNS: usize = 5;
/// So many chosen inputs are as urgent as one that shows a deed.
const CHOSEN_PER_DEED: usize = 8;

/// What a chosen input is for, and so what shrinking must leave it.
#[derive(Clone)]
enum Purpose<'a> {
    /// The input is the best one for these hits.
    Edges(Vec<Hit>),
    /// The input must give exactly the same answer, and show these features.
    Answer(&'a [FeatureId]),
    /// The input is one of the project's own tests, and stays as it is.
    ProjectTest,
}

#[derive(Clone)]
struct Chosen<'a> {
    entry: &'a Entry,
    purpose: Purpose<'a>,
}

impl<'a> Chosen<'a> {
    fn new(entry: &'a Entry, purpose: Purpose<'a>) -> Self {
        Self { entry, purpose }
    }

    fn is_for_edges(&self) -> bool {
        matches!(self.purpose, Purpose::Edges(_))
    }

    /// The input with every printable character to work on, if it has files and next to nothing to use them for.
    fn with_richer_stdin(&self) -> Option<Input> {
        if !self.is_for_edges()
            || self.entry.failed()
            || self.entry.input.has_terminal()
            || self.entry.input.files.is_empty()
        {
            return None;
        }
        let mut input = self.entry.input.clone();
        let stdin = &mut input.steps.last_mut()?.stdin;
        if stdin.len() >= SCANT_INPUT {
            return None;
        }
        *stdin = [stdin, EVERY_CHARACTER].concat().into();
        Some(input)
    }
}

impl<E: Executor> Search<'_, E> {
    /// The new inputs that are worth a case, with the most valuable first.
    pub fn chosen(&self) -> Vec<&Input> {
        let chosen = self.select().into_iter();
        chosen.map(|chosen| &chosen.entry.input).collect()
    }

    /// The first `most` of the [chosen](Self::chosen) inputs, each made as small as it can be without losing what it was
    /// chosen for. Those that show a deed or a fault are added.
    pub fn finish(&self, most: usize) -> Result<Vec<Finding>, E::Error> {
        let mut chosen = self.select();
        chosen.truncate(most);
        let for_edges = chosen.iter().filter(|chosen| chosen.is_for_edges()).count();
        let all_runs = (self.execs / SHRINK_SHARE) as usize;
        let runs = (all_runs / for_edges.max(1)).clamp(MIN_SHRINK_RUNS, MAX_SHRINK_RUNS);
        let jobs = self.program.jobs();
        let numbered = Vec::from_iter(chosen.iter().enumerate());
        let shrunk = in_parallel(jobs, &numbered, |(done, one)| {
            self.shrink(one, runs, self.stop.for_one_of(chosen.len() - done, jobs))
        })?;
        let mut findings = take_turns([
            Queue::new(CHOSEN_PER_DEED, shrunk),
            Queue::new(1, self.with_deeds.clone()),
        ]);
        findings.extend(self.corpus.faults().cloned());
        let mut seen = self.known_ids.clone();
        findings.retain(|finding| seen.insert(finding.input.id()));
        Ok(findings)
    }

    /// Chooses the project's tests, the best of the showcase, and what the corpus adds to those. They take turns, so
    /// that a suite with no time for all of them has the best of each.
    fn select<'s>(&'s self) -> Vec<Chosen<'s>> {
        let mut tests = Vec::new();
        for entry in self.corpus.project_tests() {
            tests.push(Chosen::new(entry, Purpose::ProjectTest));
        }
        let mut showing = Vec::new();
        for tested in self.showcase.best() {
            let purpose = Purpose::Answer(&tested.effects.shown);
            showing.push(Chosen::new(&tested.entry, purpose));
        }
        let by_input = |one: &Chosen<'s>| (hash(&one.entry.input), one.clone());
        let showing_by_input: HashMap<_, _> = showing.iter().map(by_input).collect();

        let mut entries = self.corpus.with_hits();
        entries.retain(|(entry, _)| !entry.cost.has_unfit_terminal);
        entries.sort_by_key(|(entry, _)| (!entry.is_known(), entry.cost));
        let mut reached = HashSet::new();
        let mut covering = Vec::new();
        let mut refused = Vec::new();
        let mut spare = Vec::new();
        for (entry, owned) in entries {
            let reached_before = reached.len();
            reached.extend(owned.iter().map(|(edge, _)| *edge));
            let own_edges = reached.len() - reached_before;
            if entry.is_known() {
                continue;
            }
            let is_entry = |one: &Chosen| one.entry.input == entry.input;
            let is_test = is_project_test(&entry.provenance);
            let chosen = if let Some(shown) = showing_by_input.get(&hash(&entry.input)) {
                (own_edges > 0).then(|| shown.clone())
            } else if own_edges > 0 && is_test {
                tests.retain(|test| !is_entry(test));
                Some(Chosen::new(entry, Purpose::ProjectTest))
            } else if is_test && tests.iter().any(is_entry) {
                None
            } else if entry.reason == Reason::Refusal {
                Some(Chosen::new(entry, Purpose::Answer(&[])))
            } else if own_edges > 0 || (!owned.is_empty() && !entry.failed() && !is_test) {
                Some(Chosen::new(entry, Purpose::Edges(owned)))
            } else {
                None
            };
            match chosen {
                Some(chosen) if own_edges > 0 => covering.push((own_edges, chosen)),
                Some(chosen) if chosen.is_for_edges() => spare.push(chosen),
                Some(chosen) => refused.push(chosen),
                None => {}
            }
        }
        covering.sort_by_key(|(own_edges, _)| Reverse(*own_edges));
        let covering = covering.into_iter().map(|(_, chosen)| chosen).collect();
        let mut chosen = take_turns([
            Queue::new(MAIN_TURNS, showing),
            Queue::new(MAIN_TURNS, covering),
            Queue::new(1, refused),
            Queue::new(1, tests),
        ]);
        // An input that is chosen for two reasons has the earlier of its two places.
        let mut seen = HashSet::new();
        chosen.retain(|one| seen.insert(hash(&one.entry.input)));
        let room = MOST_CASES.saturating_sub(chosen.len() + self.known_ids.len());
        chosen.extend(spare.into_iter().take(room));
        if self.patience.has_seen_runs() {
            let habits = &self.source.terminal;
            chosen = share_time(chosen, |one| habits.time_of_job(one.entry));
        }
        // Lint will set these aside.
        chosen.sort_by_key(|one| one.entry.cost.depends_on_order);
        chosen
    }

    fn shrink(&self, chosen: &Chosen, runs: usize, stop: Stop) -> Result<Finding, E::Error> {
        let Chosen { entry, purpose } = chosen;
        let passes = match purpose {
            Purpose::Edges(_) => shrink::ALL,
            Purpose::Answer(_) => shrink::TIDY,
            Purpose::ProjectTest => &[],
        };
        let may_run = |input: &Input| !stop.is_due() && is_contained(self.source.interface, input);
        let mut input = entry.input.clone();
        // An input that is made richer for the sake of its output must keep that output.
        let mut required = None;
        if let Some(richer) = chosen.with_richer_stdin().filter(may_run) {
            let run = self.program.run(&richer)?;
            if self.can_replace(chosen, &richer, &run)? && run.behaviour.size() > entry.output_size
            {
                input = richer;
                required = Some(run.behaviour);
            }
        }
        let input = shrink::shrink(input, passes, runs, |smaller| {
            if !may_run(smaller) {
                return Ok(false);
            }
            let run = self.program.run(smaller)?;
            if let Some(required) = &required
                && run.behaviour != *required
            {
                return Ok(false);
            }
            self.can_replace(chosen, smaller, &run)
        })?;
        Ok(self.seeds.finding(input, &entry.input, &entry.provenance))
    }

    /// Whether `input`, which gave `run`, serves the purpose of the chosen input.
    fn can_replace(
        &self,
        chosen: &Chosen,
        input: &Input,
        run: &Observation,
    ) -> Result<bool, E::Error> {
        let Chosen { entry, purpose } = chosen;
        let interface = self.source.interface;
        let outcome = Outcome::of_run(interface, input, run);
        let is_as_good = outcome.response == entry.outcome.response
            || (outcome.response == Response::Work && entry.outcome.response == Response::Warning);
        if !is_usable(run) || !is_as_good || (outcome.is_idle && !entry.outcome.is_idle) {
            return Ok(false);
        }
        match purpose {
            Purpose::Edges(owned) => {
                let reached: HashSet<_> = hits(run).collect();
                let says_enough = run.behaviour.size() >= entry.output_size.min(LEAST_SHOWN);
                let has_hits = owned.iter().all(|hit| reached.contains(hit));
                // A cut may take the option that fixed the order.
                Ok(says_enough
                    && has_hits
                    && (entry.cost.depends_on_order || !self.depends_on_order(input, run)?))
            }
            _ if outcome.answer != entry.outcome.answer => Ok(false),
            Purpose::Answer(shown) => self.still_shows(shown, input, outcome),
            Purpose::ProjectTest => Ok(false),
        }
    }

    /// Whether each of `features` has an effect in `input`.
    fn still_shows(
        &self,
        features: &[FeatureId],
        input: &Input,
        outcome: Outcome,
    ) -> Result<bool, E::Error> {
        let interface = self.source.interface;
        // No cut takes a subcommand's effect away.
        let is_subcommand =
            |id: &FeatureId| matches!(interface.features.all[*id].request, Request::Subcommand);
        if features.iter().all(is_subcommand) {
            return Ok(true);
        }
        let effects = Effects::of(interface, input, outcome, |other| {
            Ok(Outcome::of_run(interface, other, &self.program.run(other)?))
        })?;
        Ok(features.iter().all(|id| effects.shown.contains(id)))
    }
}
