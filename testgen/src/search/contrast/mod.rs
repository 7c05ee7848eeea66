//! Searches for inputs on which a rewrite differs from the original, and gives the smallest for each cause.

mod causes;
mod data;
mod fixed;
mod inquiry;
mod repertoire;
mod scope;
mod states;
mod symptom;
mod traces;
mod wording;

use std::{
    collections::HashSet,
    sync::atomic::AtomicBool,
    thread,
    time::{Duration, Instant},
};

use causes::{Causes, Promise, Proof};
use inquiry::Inquiry;
use repertoire::Repertoire;
use schemars::JsonSchema;
pub use scope::Scope;
use scope::{Features, features, is_about_the_program};
use serde::{Deserialize, Serialize};
pub use symptom::Kind;
use symptom::{Lens, Symptom};
use wording::Given;

use super::{
    BATCH, Budget, Gate, Search,
    corpus::Entry,
    feedback::hash,
    is_set,
    mutate::{self, Used},
    seeds, values,
};
use crate::{
    Case, Executor, Input, Observation, Origin, Reply, Step, harvest::Interface, in_parallel, lint::crashed, naming,
};

/// How many leads are looked into at once. It is fixed, so that the number of jobs changes nothing.
const INQUIRIES: usize = 2;
/// Shrinking one input gets at most one part in so many of the budget, and of these tries.
const SHRINK_SHARE: u32 = 4;
const SHRINK_TRIES: usize = 6000;
/// For so long after the budget, new leads are still looked into.
const GRACE: Duration = Duration::from_secs(1);
/// So many inputs are remembered, so that none is run or counted twice.
const MAX_SEEN: usize = 4 << 20;
/// Each case is run a last time, at least this long after it was confirmed, in case it holds the time of day.
const TICK: Duration = Duration::from_millis(1050);

/// The two programs.
pub trait Rivals<E>: Sync {
    /// Runs the original. With `apart` it runs in other sandboxes, in which whatever is peculiar to one is different.
    fn run_original(&self, input: &Input, apart: bool) -> Result<Observation, E>;

    /// Runs the rewrite, with the time that it may take after the `original`'s run, or `time` if that is less.
    fn run_rewrite(&self, input: &Input, original: &Observation, time: Option<Duration>) -> Result<Observation, E>;
}

/// How to compare.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// How long to search, or for how many inputs.
    pub budget: Budget,
    /// What to leave out.
    pub scope: Scope,
    /// Inputs to compare first, whatever the budget.
    pub first: Vec<Input>,
    /// Whether to stop at the first difference that is confirmed.
    pub fail_fast: bool,
}

/// How much was tried. Each input is counted in `inputs`, and in one of the five that follow it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tried {
    /// Distinct inputs.
    pub inputs: u64,
    /// Those on which the two agreed.
    pub agreed: u64,
    /// Those that are put down to a difference which was confirmed.
    pub differed: u64,
    /// Those on which a difference did not hold up: mostly, the original does not do the same each time.
    pub unrepeated: u64,
    /// Those on which they differed, and that there was no time or room to look into.
    pub unexamined: u64,
    /// Those on which the original crashed or ran into a limit, and that were not compared.
    pub skipped: u64,
    /// The compared inputs on which the original succeeded.
    pub succeeded: u64,
    /// The documented options and subcommands that such an input used.
    pub exercised: Vec<String>,
    /// Those that none did, apart from the excluded.
    pub unexercised: Vec<String>,
    /// The edges that the original took, if it is instrumented.
    pub edges: Option<usize>,
}

/// One cause of difference, by the smallest input that shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Divergence {
    /// How they differ.
    pub kind: Kind,
    /// The same in a few words, unescaped.
    pub summary: String,
    /// The options, subcommands and variables that the input uses.
    pub features: Vec<String>,
    /// How many of the search's inputs are put down to it. It may be the lesser difference in others.
    pub inputs: u64,
    /// The input, and what the original does.
    pub case: Case,
    /// What the rewrite does.
    pub rewrite: Observation,
}

/// What a comparison came to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contrast {
    /// The gravest first.
    pub divergences: Vec<Divergence>,
    /// How much was tried.
    pub tried: Tried,
}

impl Plan {
    /// One that leaves nothing out.
    pub fn new(budget: Budget) -> Self {
        Self { budget, scope: Scope::default(), first: Vec::new(), fail_fast: false }
    }
}

/// What stays the same throughout a comparison.
struct Bout<'a, E> {
    rivals: &'a dyn Rivals<E>,
    gate: Option<&'a dyn Gate<E>>,
    interface: &'a Interface,
    plan: &'a Plan,
    stop: Option<&'a AtomicBool>,
    jobs: usize,
    /// What the rewrite takes to start.
    start_up: Duration,
    started: Instant,
}

/// What one input showed.
struct Trial {
    original: Observation,
    features: Features,
    /// Those in which the original repeats itself, or `None` if the two agreed.
    symptoms: Option<Vec<Symptom>>,
    /// The input without its terminal, if the symptoms are those of that.
    on_pipes: Option<Input>,
    is_instrumented: bool,
}

#[derive(Default)]
struct Tally {
    causes: Causes,
    tried: Tried,
    exercised: Features,
    /// Runs made by inquiries into leads of each promise.
    spent: [u64; 4],
    last_proof: Option<Instant>,
}

fn is_comparable(original: &Observation) -> bool {
    original.limit.is_none() && !crashed(&original.behaviour)
}

impl<E: Executor> Search<'_, E> {
    /// Explores as [`Search::explore`] does, and gives each input to the rewrite too. Known inputs are not compared,
    /// and nor are those that `gate` refuses. `report` is told how many inputs were tried, and how many causes found.
    pub fn contrast(
        &mut self,
        (rivals, gate): (&dyn Rivals<E::Error>, Option<&dyn Gate<E::Error>>),
        plan: &Plan,
        mut report: impl FnMut(u64, usize),
    ) -> Result<Contrast, E::Error> {
        let (program, interface, stop, started) = (self.program, self.source.interface, self.stop, Instant::now());
        let start_up = rivals.run_rewrite(&Step::new(["--help"]).into(), &Observation::default(), None)?;
        let start_up = if start_up.limit.is_none() { start_up.elapsed } else { Duration::ZERO };
        let bout = Bout { rivals, gate, interface, plan, stop, jobs: program.jobs(), start_up, started };
        let (mut tally, mut seen, mut first, mut proposed) =
            (Tally::default(), HashSet::new(), plan.first.chunks(BATCH), 0);
        let (mut repertoire, mut on_terminals) = (Repertoire::new(interface), Vec::<Input>::new());
        self.seeds.put_first(seeds::of_networked(&mut self.source, &plan.first));
        while !bout.is_stopped() && !(plan.fail_fast && !tally.causes.proofs.is_empty()) {
            let given = first.next();
            let mut batch = match (given, plan.budget) {
                (Some(given), _) => given.iter().map(|input| (input.clone(), 0)).collect(),
                (None, Budget::Execs(most)) if proposed < most => {
                    self.propose_with(&repertoire, (most - proposed).min(BATCH as u64) as usize)
                }
                (None, Budget::Time(_)) if bout.in_time() => self.propose_with(&repertoire, BATCH),
                _ => break,
            };
            proposed += if given.is_some() { 0 } else { batch.len() as u64 };
            if given.is_none() {
                batch.truncate(batch.len().saturating_sub(on_terminals.len()));
                batch.extend(on_terminals.into_iter().map(|input| (input, 0)));
            }
            if seen.len() >= MAX_SEEN {
                seen.clear();
            }
            batch.retain(|(input, _)| {
                let is_fresh = || bout.admits(input) && (self.known.is_empty() || !self.known.contains(&input.id()));
                seen.insert(hash(input))
                    && if given.is_some() { plan.scope.admits(interface, input) } else { is_fresh() }
            });
            // The caller's own inputs get the full limits.
            let run = |input: &Input| match program.run(input)? {
                run if run.limit.is_some() && given.is_some() => rivals.run_original(input, false),
                run => Ok(run),
            };
            let is_due = || !bout.is_stopped() && (given.is_some() || bout.in_time());
            let compare =
                |(input, _): &(Input, _)| is_due().then(|| bout.compare(&run, &tally.causes, input)).transpose();
            let trials = in_parallel(bout.jobs, &batch, compare)?;
            for ((input, used), trial) in
                batch.into_iter().zip(trials).filter_map(|(input, trial)| Some((input, trial?)))
            {
                let is_idle = trial.features.iter().any(|feature| is_about_the_program(feature));
                // What the rewrite refuses would hide each wrong answer behind it.
                let is_refused =
                    trial.symptoms.iter().flatten().any(|symptom| matches!(symptom.kind, Kind::Rejects | Kind::Limit));
                let original = tally.count(&input, trial);
                if !is_idle && !is_refused && is_comparable(&original) && original.behaviour.succeeded() {
                    repertoire.note(&mut self.source, &input, &original.behaviour);
                }
                if !is_idle {
                    self.weigh(input, used, &original);
                }
            }
            self.gather_hints()?;
            on_terminals =
                if plan.scope.tries_terminals() && bout.in_time() { self.try_terminals()? } else { Vec::new() };
            while bout.in_time() && bout.inquire(&mut tally, false)? {}
            report(tally.tried.inputs, tally.causes.proofs.len());
        }
        while bout.inquire(&mut tally, true)? {}
        tally.tried.edges = tally.tried.edges.map(|_| self.corpus.edges());
        bout.conclude(tally)
    }

    /// Most come from the repertoire once the first seeds are through, and some of those are mutated too.
    fn propose_with(&mut self, repertoire: &Repertoire, size: usize) -> Vec<(Input, Used)> {
        let mut batch = Vec::new();
        for _ in 0..if self.seeds.are_interleaved() { size * 5 / 8 } else { size / 4 } {
            let Some(input) = repertoire.propose(&mut self.source) else { break };
            let parent = self.source.one_in(4).then(|| Entry::parent(&input, &Observation::default()));
            batch.push(match parent {
                Some(parent) => mutate::propose_from(&mut self.source, &mut self.corpus, &self.odds, Some(&parent)),
                None => (input, 0),
            });
        }
        batch.extend(self.propose(size - batch.len()));
        batch
    }
}

impl Tally {
    fn count(
        &mut self,
        input: &Input,
        Trial { original, features, symptoms, on_pipes, is_instrumented }: Trial,
    ) -> Observation {
        let tried = &mut self.tried;
        (tried.inputs, tried.edges) = (tried.inputs + 1, tried.edges.or(is_instrumented.then_some(0)));
        match symptoms {
            _ if !is_comparable(&original) => tried.skipped += 1,
            None => tried.agreed += 1,
            Some(symptoms) if symptoms.is_empty() => tried.unrepeated += 1,
            Some(symptoms) => self.causes.note(on_pipes.as_ref().unwrap_or(input), symptoms, &features),
        }
        if is_comparable(&original) && original.behaviour.succeeded() {
            tried.succeeded += 1;
            self.exercised.extend(features);
        }
        original
    }
}

impl<E> Bout<'_, E> {
    fn is_stopped(&self) -> bool {
        is_set(self.stop)
    }

    fn in_time(&self) -> bool {
        !matches!(self.plan.budget, Budget::Time(time) if self.started.elapsed() >= time)
    }

    fn admits(&self, input: &Input) -> bool {
        values::is_contained(self.interface, input)
            && self.plan.scope.admits(self.interface, input)
            && self.gate.is_none_or(|gate| gate.admits(input))
    }

    fn lens<'a>(&'a self, causes: &'a Causes) -> Lens<'a> {
        Lens { scope: &self.plan.scope, fixed: &causes.fixed }
    }

    /// A rewrite that takes longer is suspected of hanging. Only the full limit confirms that.
    fn patience(&self, original: &Observation) -> Duration {
        20 * original.elapsed + 5 * self.start_up + Duration::from_millis(150)
    }
}

impl<E: Send> Bout<'_, E> {
    fn compare(
        &self,
        run: &impl Fn(&Input) -> Result<Observation, E>,
        causes: &Causes,
        input: &Input,
    ) -> Result<Trial, E> {
        let (mut original, given) = (run(input)?, Given::default().and(input));
        let (mut features, mut symptoms) = (features(self.interface, input), Vec::new());
        if is_comparable(&original) {
            let rewrite = self.rivals.run_rewrite(input, &original, Some(self.patience(&original)))?;
            symptoms = self.lens(causes).symptoms((input, &given), &original.behaviour, &rewrite);
        }
        let mut symptoms = Some(symptoms).filter(|symptoms| !symptoms.is_empty());
        if let Some(symptoms) = &mut symptoms {
            let again = self.rivals.run_original(input, true)?;
            symptoms.retain(|symptom| symptom.kind.is_repeated(&original.behaviour, &again));
        }
        // A difference that pipes show too is not the terminal's.
        let mut on_pipes = None;
        let is_printout = input.steps.iter().all(|step| step.scene.keys().is_empty())
            && !original.behaviour.replies.iter().any(Reply::is_waiting);
        if input.has_terminal() && is_printout && symptoms.is_some() {
            let mut plain = input.clone();
            plain.steps.iter_mut().for_each(|step| step.scene.terminal = None);
            let trial = self.compare(run, causes, &plain)?;
            if trial.symptoms.as_ref().is_some_and(|symptoms| !symptoms.is_empty()) {
                (features, symptoms, on_pipes) = (trial.features, trial.symptoms, Some(plain));
            }
        }
        let is_instrumented = !original.edges.is_empty();
        if !is_instrumented && traces::are_worth_taking(input) {
            original.edges = traces::of(&given, &features, &original.behaviour);
        }
        Ok(Trial { original, features, symptoms, on_pipes, is_instrumented })
    }

    /// Looks into a few leads if their share of the runs allows, and says whether it did. Once the search `is_over`,
    /// new leads are still looked into: briefly if there is something to report, and otherwise all of them.
    fn inquire(&self, tally: &mut Tally, is_over: bool) -> Result<bool, E> {
        let (searched, found) = (2 * tally.tried.inputs, tally.causes.proofs.len());
        let end = self.time().map(|time| self.started + time + GRACE);
        let has_grace = end.map_or(tally.spent.iter().sum::<u64>() < 4 * searched + 10_000, |end| Instant::now() < end);
        let is_open = |promise: Promise, tries: u32| match promise {
            _ if found > 0 && (self.plan.fail_fast || self.is_stopped()) => false,
            _ if is_over => tries == 0 && promise != Promise::Settled && (has_grace || found == 0),
            Promise::New => tally.spent[Promise::New as usize] < searched,
            _ => {
                tally.spent[promise as usize] * promise.share() < searched && tally.spent.iter().sum::<u64>() < searched
            }
        };
        let leads = tally.causes.take(if found == 0 { 1 } else { INQUIRIES }, is_open);
        let outcomes = in_parallel(self.jobs, &leads, |(key, input, promise)| {
            // The first cases get most care. Where there are many, there is little time for each.
            let parts = SHRINK_SHARE * (1 + found as u32 / 2).min(6);
            let deadline = self.time().zip(end).map(|(time, end)| match Instant::now() + (time / parts).max(GRACE) {
                own if found == 0 => own.min(end.max(Instant::now()) + GRACE),
                own => own.min(end),
            });
            let mut inquiry = Inquiry::new(self, &tally.causes, key, (SHRINK_TRIES / parts as usize, deadline));
            inquiry.run(input, *promise).map(|outcome| (outcome, inquiry.runs))
        })?;
        let did_any = !leads.is_empty();
        for ((key, _, promise), (outcome, runs)) in leads.into_iter().zip(outcomes) {
            tally.spent[promise as usize] += runs;
            tally.last_proof = matches!(outcome, causes::Outcome::Proved(_)).then(Instant::now).or(tally.last_proof);
            tally.causes.settle(key, outcome);
        }
        Ok(did_any)
    }

    fn time(&self) -> Option<Duration> {
        if let Budget::Time(time) = self.plan.budget { Some(time) } else { None }
    }

    fn conclude(&self, Tally { causes, mut tried, exercised, last_proof, .. }: Tally) -> Result<Contrast, E> {
        let causes = causes.conclude(&mut tried);
        thread::sleep(last_proof.map_or(Duration::ZERO, |at| TICK.saturating_sub(at.elapsed())));
        let stands = in_parallel(self.jobs, &causes, |(proof, _)| {
            let again = self.rivals.run_original(&proof.input, false)?;
            Ok(again.limit.is_some() || proof.key.0.kind.is_repeated(&proof.original, &again))
        })?;
        let mut divergences = Vec::new();
        for ((proof, inputs), stands) in causes.into_iter().zip(stands) {
            *if stands { &mut tried.differed } else { &mut tried.unrepeated } += inputs;
            divergences.extend(stands.then(|| self.divergence(proof, inputs)));
        }
        divergences
            .sort_by_key(|found| (found.kind, found.features.len(), u64::MAX - found.inputs, found.case.id.clone()));

        let commands = self.interface.commands.iter();
        let names = commands.flat_map(|command| {
            command.flags.iter().map(|flag| flag.name()).chain(command.path.last().map(String::as_str))
        });
        let is_admitted = |name: &&str| self.plan.scope.admits(self.interface, &Step::new([*name]).into());
        let documented: Features = names.filter(is_admitted).map(String::from).collect();
        (tried.exercised, tried.unexercised) = documented.into_iter().partition(|name| exercised.contains(name));
        Ok(Contrast { divergences, tried })
    }

    fn divergence(&self, Proof { input, original, rewrite, key: (symptom, _), .. }: Proof, inputs: u64) -> Divergence {
        let name = naming::name(self.interface, &input, !original.succeeded());
        let features = features(self.interface, &input).into_iter().collect();
        let summary = symptom.summary(&Given::default().and(&input), &original, &rewrite.behaviour);
        let case = Case::new(name, Origin::Generated, input, original);
        Divergence { kind: symptom.kind, summary, features, inputs, case, rewrite }
    }
}
