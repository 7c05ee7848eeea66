//! Tries kept inputs on a terminal too, and keeps those to which that makes a difference.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use super::{Attempt, Proposal, Search, corpus::Entry, seeds};
use crate::{
    Bytes, Executor, Input, Observation, Reply, Response,
    feature::is_idle,
    harvest::{FeatureId, Interface},
    in_parallel,
    piped::{self, Effect},
    scene::Terminal,
};

/// A run on a terminal mostly sleeps. So for a program that is much typed at, this many such runs share a job.
pub const RUNS_PER_JOB: usize = 12;
/// About how long a sandbox works on a run, besides the program.
const SETTING_UP: Duration = Duration::from_millis(1);
/// After each batch, this many inputs are tried.
const TRIES_PER_BATCH: usize = 3;
/// More inputs are tried after the first batch, so that the kind of program is known before keys are typed at it.
const FIRST_TRIES: usize = 16;
/// An input is tried out of turn until each of its features has been so often, with each kind of outcome.
const TRIES_PER_FEATURE: u32 = 2;
/// The columns and rows of the terminals that are tried.
const SIZES: [(u16, u16); 4] = [(80, 24), (40, 12), (132, 30), (60, 40)];
/// With this many different answers on pipes, a program does more there than print its help and its version.
const WORKING_ANSWERS: usize = 5;
/// A pager also draws a screen for an input that the program refuses, so such screens count for less.
const DRAWN_PER_PAGED: usize = 3;

/// A screen is taken for a new one if it comes with so many new edges. Up to [`MAX_NEW_SCREENS`] get every key.
const EDGES_OF_NEW_SCREEN: usize = 30;
const MAX_NEW_SCREENS: u32 = 12;
/// The shares of its edges that a program must take only on a terminal, to be typed at often or mostly.
const SHARE_FOR_OFTEN: f64 = 0.15;
const SHARE_FOR_MOSTLY: f64 = 0.45;

/// How much of a search goes to typing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Typing {
    Never,
    /// The program has a line editor or a pager, and does its work on pipes too.
    Seldom,
    /// A good part of the program runs only on a screen, as with an interactive mode.
    Often,
    Mostly,
}

/// What a search has learnt of how the program uses a terminal.
#[derive(Debug, Default)]
pub(super) struct TerminalHabits {
    /// The first key of the corpus that has not had its turn.
    next_in_turn: usize,
    /// The first key that has not been looked at for its features.
    next_for_features: usize,
    /// How often each feature has been tried, by the response on pipes and by whether that was idle.
    feature_tries: HashMap<(FeatureId, Response, bool), u32>,
    is_full_screen: bool,
    /// An input that shows a long document on the program's screen, and has no keys.
    pub in_document: Option<Input>,
    /// How many later screens have had every key typed at them.
    new_screens: u32,
    /// How many full-screen inputs print a plain answer on pipes, as happens behind a pager.
    paged: usize,
    /// How many inputs have a screen drawn for them, and print no such answer.
    drawn: usize,
    /// The first few different things that the program printed to a pipe, in runs that succeeded.
    piped_answers: HashSet<Bytes>,
    /// See [`Corpus::share_on_terminals`](super::corpus::Corpus::share_on_terminals).
    share_of_edges: f64,
}

impl TerminalHabits {
    pub(super) fn typing(&self) -> Typing {
        // A pager may have more code than the filter that it pages for, and is still not its job.
        let share_of_edges = if self.drawn > self.paged {
            self.share_of_edges
        } else {
            0.0
        };
        if !self.is_full_screen {
            Typing::Never
        } else if self.drawn > DRAWN_PER_PAGED * self.paged
            || self.piped_answers.len() < WORKING_ANSWERS
            || share_of_edges > SHARE_FOR_MOSTLY
        {
            Typing::Mostly
        } else if share_of_edges > SHARE_FOR_OFTEN {
            Typing::Often
        } else {
            Typing::Seldom
        }
    }

    pub(super) fn is_much_typed_at(&self) -> bool {
        matches!(self.typing(), Typing::Often | Typing::Mostly)
    }

    /// How much of a job's time a run of `entry` takes. Where runs share a job, each also waits for the others, so
    /// its own length says little.
    pub(super) fn time_of_job(&self, entry: &Entry) -> Duration {
        if !self.is_much_typed_at() {
            return entry.run_time;
        }
        let share = entry.run_time / RUNS_PER_JOB as u32;
        SETTING_UP + share.max(entry.cpu_time)
    }

    fn note_piped(&mut self, run: &Observation) {
        for reply in &run.behaviour.replies {
            if reply.succeeded()
                && !reply.stdout.is_empty()
                && self.piped_answers.len() < WORKING_ANSWERS
            {
                self.piped_answers.insert(reply.stdout.clone());
            }
        }
    }
}

/// One input's runs, on its terminal and on pipes.
pub(super) struct PairedRuns {
    pub shown: Observation,
    pub piped: Observation,
}

impl PairedRuns {
    fn of<E: Executor>(program: &E, input: &Input) -> Result<Self, E::Error> {
        Ok(Self {
            shown: program.run(input)?,
            piped: program.run(&piped::without_terminals(input))?,
        })
    }

    /// Whether the run on pipes printed a plain answer of the program's own.
    fn is_answered_on_pipes(&self, input: &Input) -> bool {
        let is_answer = |reply: &Reply| reply.succeeded() && !reply.stdout.contains(&piped::ESCAPE);
        self.piped.behaviour.replies.iter().all(is_answer) && !is_idle(input, &self.piped.behaviour)
    }

    fn is_work_on_pipes(&self, interface: &Interface, input: &Input) -> bool {
        let on_pipes = piped::without_terminals(input);
        Response::of(interface, &on_pipes, &self.piped.behaviour).is_work()
    }

    fn effect(&self, input: &Input) -> Effect {
        piped::effect(input, &self.piped, &self.shown)
    }

    /// See [`is_worth_keeping`].
    pub fn are_worth_keeping<E: Executor>(
        &self,
        program: &E,
        interface: &Interface,
        input: &Input,
    ) -> Result<bool, E::Error> {
        let effect = self.effect(input);
        if effect == Effect::Nothing && self.is_work_on_pipes(interface, input) {
            for id in interface.features_used(input) {
                let without = interface.without_feature(input, id);
                let other = Self::of(program, &without)?;
                if other.piped.matches(&self.piped.behaviour)
                    && other.effect(&without) == Effect::Matters
                {
                    return Ok(true);
                }
            }
        }
        Ok(effect == Effect::Matters)
    }
}

/// Whether a generated input may become a case, as far as its terminal goes. An input with no terminal may, and is not
/// run.
///
/// Any other input is run on its terminal and on pipes. It is worth keeping if the program takes keys in raw mode,
/// prompts or draws a screen, or if the two runs differ in more than buffering and the order of the streams. So is
/// work in which a feature takes such a difference away, as `--no-color` does, since no case on pipes can show that
/// feature.
pub fn is_worth_keeping<E: Executor>(
    program: &E,
    interface: &Interface,
    input: &Input,
) -> Result<bool, E::Error> {
    if !input.has_terminal() {
        return Ok(true);
    }
    PairedRuns::of(program, input)?.are_worth_keeping(program, interface, input)
}

/// Whether an honest rewrite must show the same screens for this input, however it buffers its output.
pub fn is_fair<E: Executor>(program: &E, input: &Input) -> Result<bool, E::Error> {
    Ok(
        !input.has_terminal()
            || PairedRuns::of(program, input)?.effect(input) != Effect::Unreliable,
    )
}

impl<E: Executor> Search<'_, E> {
    /// Tries the next few kept inputs on a terminal, and weighs those to which it matters.
    ///
    /// Returns all that are fair, since a rewrite may differ even where the terminal changes nothing for the original.
    pub(super) fn try_terminals(&mut self) -> Result<Vec<Input>, E::Error> {
        let mut proposals = Vec::new();
        for key in self.take_for_terminal() {
            let entry = self.corpus.get(key);
            let mut input = entry.input.clone();
            let (cols, rows) = SIZES[key % SIZES.len()];
            input.steps[0].scene.terminal = Some(Terminal {
                cols,
                rows,
                keys: Vec::new(),
            });
            proposals.push(Proposal::new(input, entry.provenance.changed()));
        }
        let all_runs = in_parallel(self.program.jobs(), &proposals, |tried| {
            PairedRuns::of(self.program, &tried.input)
        })?;
        let mut fair = Vec::new();
        let mut attempts = Vec::new();
        for (proposal, runs) in proposals.into_iter().zip(all_runs) {
            self.source.terminal.note_piped(&runs.piped);
            self.note_shown(&proposal.input, &runs);
            let effect = runs.effect(&proposal.input);
            if effect != Effect::Unreliable {
                fair.push(proposal.input.clone());
            }
            if effect == Effect::Matters {
                attempts.push(Attempt::new(self.source.interface, proposal, runs.shown));
            }
        }
        self.weigh(&mut attempts, &|| true)?;
        if self.is_full_screen() {
            self.source.terminal.share_of_edges = self.corpus.share_on_terminals();
        }
        Ok(fair)
    }

    /// The keys of the next entries in turn, and of a few with features that may open a screen or change what is shown.
    fn take_for_terminal(&mut self) -> BTreeSet<usize> {
        let habits = &mut self.source.terminal;
        let count = match habits.next_in_turn {
            0 => FIRST_TRIES,
            _ => TRIES_PER_BATCH,
        };
        let mut keys = BTreeSet::new();
        for (key, _) in self
            .corpus
            .fit_for_terminal(habits.next_in_turn)
            .take(count)
        {
            keys.insert(key);
            habits.next_in_turn = key + 1;
        }
        for (key, entry) in self.corpus.fit_for_terminal(habits.next_for_features) {
            if keys.len() >= count + TRIES_PER_BATCH {
                break;
            }
            habits.next_for_features = key + 1;
            for id in self.source.interface.features_used(&entry.input) {
                let sort = (id, entry.outcome.response, entry.outcome.is_idle);
                let tries = habits.feature_tries.entry(sort).or_default();
                *tries += 1;
                if *tries <= TRIES_PER_FEATURE {
                    keys.insert(key);
                }
            }
        }
        keys
    }

    /// A known input with keys may be the only way that the search has to the program's screen.
    pub(super) fn try_known_keys(&mut self, known: &[Input]) -> Result<(), E::Error> {
        let has_keys = |input: &&Input| {
            let last = input.steps.last();
            last.is_some_and(|step| !step.scene.keys().is_empty())
        };
        for input in known.iter().filter(has_keys).take(TRIES_PER_BATCH) {
            self.note_shown(input, &PairedRuns::of(self.program, input)?);
        }
        Ok(())
    }

    /// Counts a full-screen run. The first one adds the seeds that type each key.
    fn note_shown(&mut self, input: &Input, runs: &PairedRuns) {
        if !piped::is_full_screen(input, &runs.shown) {
            return;
        }
        if runs.is_answered_on_pipes(input) {
            self.source.terminal.paged += 1;
        } else if piped::draws(input, &runs.shown) {
            self.source.terminal.drawn += 1;
        }
        if !self.source.terminal.is_full_screen {
            self.source.terminal.is_full_screen = true;
            self.source.terminal.in_document =
                seeds::in_long_document(self.source.interface, input);
            let keyed = seeds::of_keys(&mut self.source, input);
            self.seeds
                .put_first(keyed.into_iter().map(Proposal::invented));
        }
    }

    /// Keys mean something else on another screen, or on one that has something to show. So if `attempt` still waits at
    /// such a screen, each key is typed there in turn.
    pub(super) fn type_on_if_new(&mut self, attempt: &Attempt, new_edges: usize) {
        let habits = &mut self.source.terminal;
        let last = attempt.run.behaviour.replies.last();
        let is_new = new_edges >= EDGES_OF_NEW_SCREEN && last.is_some_and(Reply::is_waiting);
        if !is_new
            || attempt.is_known
            || !piped::is_full_screen(attempt.input(), &attempt.run)
            || !habits.is_much_typed_at()
            || habits.new_screens == MAX_NEW_SCREENS
        {
            return;
        }
        habits.new_screens += 1;
        let provenance = attempt.proposal.provenance.changed();
        let inputs = seeds::with_each_key(self.source.interface, attempt.input());
        self.seeds.put_next(
            inputs
                .into_iter()
                .map(|input| Proposal::new(input, provenance.clone())),
        );
    }

    /// Whether the program has been seen to wait for a key in raw mode, or on a screen where it addressed the cursor.
    pub fn is_full_screen(&self) -> bool {
        self.source.terminal.is_full_screen
    }
}
