//! Decides what each case may count for.
//!
//! A weak case is true but proves little, so it stays required and earns no credit. An unstable, unsound or
//! unfair case could fail a correct rewrite, so it is set aside.

mod balance;
mod calendar;
mod clock;
mod remedy;
mod rerun;
mod rule;
mod sanitizer;
mod shared_stderr;
mod stamps;
mod suspect;
mod unfair;
mod unordered;
mod unsound;
mod unstable;
mod vocabulary;
mod weak;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use remedy::Suggestion;
use rerun::Rerun;
pub use rule::{Category, RULES, Rule, Severity, rule};
pub(crate) use sanitizer::has_memory_error;
pub use unordered::UNORDERED;
pub use unsound::crashed;
pub use unstable::Perturbation;
pub use vocabulary::Vocabulary;

use crate::{
    Behaviour, Case, Executor, Input, Observation,
    compare::{self, Difference},
    feature::{self, Effects},
    harvest::Interface,
    in_parallel,
    mask::Masks,
    naming,
    scene::screen,
};

const BATCH: usize = 128;

/// The original, and the other ways in which lint runs it.
pub trait Original: Executor {
    /// Runs an input with some things changed that should not matter. If `varied` is empty, the means of changing them
    /// are in place, but change nothing.
    fn run_perturbed(
        &self,
        input: &Input,
        varied: &[Perturbation],
    ) -> Result<Observation, Self::Error>;

    /// Runs an input with the date and the time moved on.
    fn run_later(&self, input: &Input, by: Duration) -> Result<Observation, Self::Error>;

    /// Runs an input, and gives all that a solver would see of it.
    fn run_unmasked(&self, input: &Input) -> Result<Observation, Self::Error>;
}

/// What lint knows of a task.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The task's own severities, by rule.
    pub severities: BTreeMap<String, Severity>,
    /// The masks that the executor applies.
    pub masks: Masks,
    /// The bytes of the original's executable.
    pub executable: Vec<u8>,
    /// The folder that the original was built in, if that is known.
    pub build_folder: Option<String>,
    /// The date and time that the build was given, counted from 1970.
    pub build_time: Option<Duration>,
    /// The most time that a case may take.
    pub time_limit: Option<Duration>,
    /// The most memory that a case may hold, in bytes.
    pub memory_limit: u64,
    /// The most that a case may print, in bytes.
    pub output_limit: u64,
    /// How the original is called.
    pub interface: Interface,
    /// The names in what a solver can read.
    pub vocabulary: Vocabulary,
}

/// The lint of one suite, which may grow.
#[derive(Debug, Default)]
pub struct Examination {
    /// How many cases have been run again.
    done: usize,
    /// What the features of each of those cases do.
    effects: Vec<Effects>,
    remedies: remedy::Remedies,
    /// See [`Examination::difference`].
    differences: BTreeMap<String, Difference>,
    /// See [`Examination::routine_faults`].
    routine_faults: BTreeSet<String>,
}

/// The rules that a case trips, each with what tripped it, which may be empty.
type Tripped = Vec<(&'static Rule, String)>;

impl Settings {
    /// The task's severity for `rule`.
    pub fn severity(&self, rule: &Rule) -> Severity {
        self.severities
            .get(rule.name)
            .copied()
            .unwrap_or(rule.severity())
    }

    /// Flags `case` with `rule`, and takes from it what the rule's severity takes.
    pub fn apply(&self, case: &mut Case, rule: &Rule, reason: String) {
        let severity = self.severity(rule);
        if severity == Severity::Off || case.flags.iter().any(|flag| flag == rule.name) {
            return;
        }
        case.flags.push(rule.name.into());
        if !reason.is_empty() {
            case.reasons.insert(rule.name.into(), reason);
        }
        case.scored &= severity == Severity::Note;
        case.required &= severity != Severity::SetAside;
    }

    /// Whether an input has an option, subcommand or variable that is in no doc or help, needed or not.
    pub fn may_be_unfair(&self, input: &Input) -> bool {
        unfair::is_suspect(self, input)
    }

    /// Applies to each case the rules that it trips.
    fn apply_all(&self, cases: &mut [Case], tripped: Vec<Tripped>) {
        for (case, tripped) in cases.iter_mut().zip(tripped) {
            for (rule, reason) in tripped {
                self.apply(case, rule, reason);
            }
        }
    }
}

impl Examination {
    /// Runs each required case again, and applies the rules that it trips. Each case also gets its `response`
    /// and `shows`, and a name if it has none.
    ///
    /// In a later call, `cases` must start with those of the call before. `report` is told how many cases are done, and
    /// of how many.
    pub fn examine<O: Original>(
        &mut self,
        original: &O,
        settings: &Settings,
        cases: &mut [Case],
        mut report: impl FnMut(usize, usize),
    ) -> Result<(), O::Error> {
        let first_new = self.done.min(cases.len());
        self.done = cases.len();

        let new_cases = &mut cases[first_new..];
        let clock_readers = self.rerun(original, settings, new_cases, &mut report)?;
        calendar::try_other_dates(original, settings, new_cases, &clock_readers)?;
        if cases.iter().any(unstable::is_known_to_vary) {
            find_more_unstable(original, settings, cases, first_new, &mut report)?;
        }
        let unfair = unfair::examine(original, settings, cases)?;
        settings.apply_all(cases, unfair);

        let effects = feature::effects(original, &settings.interface, &mut cases[first_new..])?;
        self.effects.extend(effects);
        for case in cases.iter_mut().filter(|case| case.name.is_empty()) {
            case.name = naming::name(&settings.interface, case);
        }
        self.decide_credit(settings, cases);
        Ok(())
    }

    /// Runs each required case again, and applies the rules that those runs trip. Gives the ids of the cases that were
    /// seen to read the clock.
    fn rerun<O: Original>(
        &mut self,
        original: &O,
        settings: &Settings,
        cases: &mut [Case],
        report: &mut impl FnMut(usize, usize),
    ) -> Result<BTreeSet<String>, O::Error> {
        let total = cases.len();
        let stamps = stamps::Stamps::of(settings);
        let mut faults = Vec::new();
        let mut clock_readers = BTreeSet::new();
        for (number, batch) in cases.chunks_mut(BATCH).enumerate() {
            report(number * BATCH, total);
            let reruns = in_parallel(original.jobs(), batch, |case| {
                Rerun::of(original, settings, &stamps, case)
            })?;
            for (case, rerun) in batch.iter_mut().zip(reruns) {
                if let Some(relaxed) = rerun.relaxed {
                    *case = relaxed;
                }
                if let Some(deviation) = &rerun.deviation {
                    self.remedies.note(&case.expect, deviation);
                    if let Some(first) = compare::differences(&case.expect, deviation)
                        .into_iter()
                        .next()
                    {
                        self.differences.insert(case.id.clone(), first);
                    }
                }
                for (rule, reason) in rerun.tripped {
                    settings.apply(case, rule, reason);
                }
                faults.push(rerun.faults);
                if rerun.reads_clock {
                    clock_readers.insert(case.id.clone());
                }
            }
        }
        // Whether a fault counts depends on how many cases meet it, so this waits for all batches.
        let unsound = sanitizer::examine(faults, &mut self.routine_faults);
        settings.apply_all(cases, unsound);
        Ok(clock_readers)
    }

    /// Takes credit from weak cases, and then from those of which the suite has too many.
    fn decide_credit(&self, settings: &Settings, cases: &mut [Case]) {
        for case in cases.iter_mut() {
            balance::undo(case);
            for (rule, reason) in weak::examine(settings, case) {
                settings.apply(case, rule, reason);
            }
        }
        let common = balance::examine(settings, cases, &self.effects);
        settings.apply_all(cases, common);
    }

    /// Whether the sanitizers find nothing in a run of `input` that would set it aside.
    pub fn is_sound<O: Original>(
        &self,
        original: &O,
        settings: &Settings,
        input: &Input,
    ) -> Result<bool, O::Error> {
        let faults = sanitizer::run(original, input, &Behaviour::default())?;
        let tripped = sanitizer::examine(vec![faults], &mut self.routine_faults.clone());
        let sets_aside = |rule| settings.severity(rule) == Severity::SetAside;
        Ok(!tripped.iter().flatten().any(|(rule, _)| sets_aside(rule)))
    }

    /// The first place at which the original did something else than is expected, if it was seen to.
    pub fn difference(&self, case: &Case) -> Option<&Difference> {
        self.differences.get(&case.id)
    }

    /// Masks that would make unstable cases stable, the most useful first.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        self.remedies.suggestions()
    }

    /// Undefined behaviour that so many cases meet that none is set aside for it.
    pub fn routine_faults(&self) -> impl Iterator<Item = &str> {
        self.routine_faults.iter().map(String::as_str)
    }
}

/// Once some cases are known to vary, finds others that have repeated only by luck. Only the cases from `first_new` on
/// are run again.
fn find_more_unstable<O: Original>(
    original: &O,
    settings: &Settings,
    cases: &mut [Case],
    first_new: usize,
    report: &mut impl FnMut(usize, usize),
) -> Result<(), O::Error> {
    let is_widespread = unstable::is_widespread(cases);
    let by_stderr = shared_stderr::examine(cases);
    settings.apply_all(cases, by_stderr);
    let options = unstable::unstable_options(cases);
    let total = cases.len() - first_new;
    for (number, batch) in cases[first_new..].chunks_mut(BATCH).enumerate() {
        report(total + number * BATCH, 2 * total);
        let examined = in_parallel(original.jobs(), batch, |case| {
            let mut case = case.clone();
            while let Some(other) =
                unstable::repeat_further(original, &case, &options, is_widespread)?
            {
                match unordered::relaxed(settings, &case, &other) {
                    Some(relaxed) => case = relaxed,
                    None => {
                        settings.apply(&mut case, &unstable::UNSTABLE, String::new());
                        break;
                    }
                }
            }
            Ok(case)
        })?;
        batch.clone_from_slice(&examined);
    }
    Ok(())
}

/// All that a case expects to be printed, shown, sent or written, with the names of its files.
fn outputs(behaviour: &Behaviour) -> impl Iterator<Item = &[u8]> {
    let Behaviour { replies, files, .. } = behaviour;
    let printed = replies
        .iter()
        .flat_map(|reply| [&reply.stdout, &reply.stderr]);
    let written = files
        .iter()
        .flat_map(|(path, node)| [path.relative()].into_iter().chain(node.content()));
    let sent = replies.iter().flat_map(|reply| &reply.received);
    let screens = replies.iter().flat_map(|reply| &reply.screens);
    let shown = screens
        .flat_map(|shown| screen::pieces(shown))
        .map(|(text, _)| text);
    let whole = printed.chain(written).chain(sent).map(|bytes| &bytes[..]);
    whole.chain(shown)
}
