//! Decides what each case may count for.
//!
//! A weak case is true but proves little, so it stays required and earns no credit. An unstable, unsound or
//! unfair case could fail a correct rewrite, so it is set aside.

mod balance;
mod buffering;
mod calendar;
mod clock;
mod forecast;
mod name_limit;
mod remedy;
mod rerun;
mod revocable;
mod rule;
mod sanitizer;
mod shared_stderr;
mod spread;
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
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

pub use forecast::Deadline;
use forecast::{Forecast, Workload};
pub use remedy::Suggestion;
use rerun::{Habits, Rerun};
use revocable::{Ended, Revocable};
pub use rule::{Category, RULES, Rule, Severity, rule};
pub(crate) use sanitizer::has_memory_error;
use spread::{Exposure, Spread};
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

/// How long a run waits for a program with a timer to draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// As long as when a case is recorded or judged.
    Usual,
    /// See [`TerminalUse::HASTE`](crate::TerminalUse::HASTE).
    Hasty,
}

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
    fn run_later(
        &self,
        input: &Input,
        by: Duration,
        wait: Wait,
    ) -> Result<Observation, Self::Error>;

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
    /// The habits of each case that has been run again.
    habits: Vec<Habits>,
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
/// Is told how many cases are done, and of how many.
type Report<'a> = &'a (dyn Fn(usize, usize) + Sync);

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
    /// The cases that `deadline` leaves no time for are removed, and this says of each case whether it stayed. In a
    /// later call, `cases` must start with those that did. `report` is told how many cases are done, and of how many.
    pub fn examine<O: Original>(
        &mut self,
        original: &O,
        settings: &Settings,
        cases: &mut Vec<Case>,
        deadline: Option<Deadline>,
        report: impl Fn(usize, usize) + Sync,
    ) -> Result<Vec<bool>, O::Error> {
        let first_new = self.habits.len();
        let reruns = self.rerun(original, settings, cases, deadline, &report)?;
        let mut stayed = vec![true; first_new];
        stayed.extend(reruns.iter().map(Option::is_some));
        cases.truncate(first_new);
        let mut faults = Vec::new();
        for (case, rerun) in reruns.into_iter().flatten() {
            if let Some(deviation) = &rerun.deviation {
                self.note_deviation(&case, deviation);
            }
            cases.push(case);
            faults.push(rerun.faults);
            self.habits.push(rerun.habits);
        }
        // Whether a fault counts depends on how many cases meet it, so this waits for all of them.
        let unsound = sanitizer::examine(faults, &mut self.routine_faults);
        settings.apply_all(&mut cases[first_new..], unsound);

        let has_time_for = |index| deadline.is_none_or(|one| one.has_time_for(first_new + index));
        let new_cases = &mut cases[first_new..];
        let habits = &self.habits[first_new..];
        let mut had_dates = vec![true; first_new];
        had_dates.extend(calendar::try_other_dates(
            original,
            settings,
            new_cases,
            habits,
            has_time_for,
        )?);
        *cases = staying(std::mem::take(cases), &had_dates);
        self.habits = staying(std::mem::take(&mut self.habits), &had_dates);
        for (stayed, had_dates) in stayed.iter_mut().filter(|stayed| **stayed).zip(had_dates) {
            *stayed = had_dates;
        }

        if cases.iter().any(unstable::is_known_to_vary) {
            self.find_more_unstable(original, settings, cases, first_new, &report)?;
        }
        let unfair = unfair::examine(original, settings, cases, first_new)?;
        settings.apply_all(cases, unfair);

        let effects = feature::effects(original, &settings.interface, &mut cases[first_new..])?;
        self.effects.extend(effects);
        for case in cases.iter_mut().filter(|case| case.name.is_empty()) {
            case.name = naming::name(&settings.interface, case);
        }
        self.decide_credit(settings, cases);
        Ok(stayed)
    }

    /// Runs each new case again that there is time for, and gives it with the rules applied that those runs trip.
    fn rerun<O: Original>(
        &self,
        original: &O,
        settings: &Settings,
        cases: &[Case],
        deadline: Option<Deadline>,
        report: Report,
    ) -> Result<Vec<Option<(Case, Rerun)>>, O::Error> {
        let first_new = self.habits.len();
        let stamps = stamps::Stamps::of(settings);
        let forecast = deadline.map(|deadline| {
            let spread = Spread::of(cases, &self.habits);
            Mutex::new(Forecast::new(deadline, original.jobs(), first_new, spread))
        });
        let forecast = || {
            Some(
                forecast
                    .as_ref()?
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner),
            )
        };
        let indices = Vec::from_iter(first_new..cases.len());
        in_parallel(original.jobs(), &indices, |&index| {
            if forecast().is_some_and(|forecast| !forecast.admits(index)) {
                return Ok(None);
            }
            report(index - first_new, indices.len());
            let original = Revocable {
                original,
                is_wanted: &|| forecast().is_none_or(|forecast| forecast.tolerates(index)),
            };
            let mut rerun = match Rerun::of(&original, settings, &stamps, &cases[index]) {
                Ok(rerun) => rerun,
                Err(Ended::Revoked) => return Ok(None),
                Err(Ended::Failed(error)) => return Err(error),
            };
            let mut case = rerun.relaxed.take().unwrap_or_else(|| cases[index].clone());
            for (rule, reason) in rerun.tripped.drain(..) {
                settings.apply(&mut case, rule, reason);
            }
            if let Some(mut forecast) = forecast() {
                forecast.note(&case, Workload::of(settings, &case, rerun.habits));
            }
            Ok(Some((case, rerun)))
        })
    }

    fn note_deviation(&mut self, case: &Case, deviation: &Behaviour) {
        self.remedies.note(&case.expect, deviation);
        let differences = compare::differences(&case.expect, deviation);
        if let Some(first) = differences.into_iter().next() {
            self.differences.insert(case.id.clone(), first);
        }
    }

    /// Once some cases are known to vary, finds others that have repeated only by luck. Only the cases from `first_new`
    /// on are run again.
    fn find_more_unstable<O: Original>(
        &self,
        original: &O,
        settings: &Settings,
        cases: &mut [Case],
        first_new: usize,
        report: Report,
    ) -> Result<(), O::Error> {
        let by_stderr = shared_stderr::examine(cases);
        settings.apply_all(cases, by_stderr);
        let spread = Spread::of(cases, &self.habits);
        let doubts = spread.doubts();
        let mut doubtful = Vec::new();
        for (index, (case, habits)) in cases.iter().zip(&self.habits).enumerate().skip(first_new) {
            let repeats = doubts.repeats(&Exposure::of(case), habits);
            doubtful.extend(repeats.map(|repeats| (index, repeats)));
        }
        let done = AtomicUsize::new(0);
        let examined = in_parallel(original.jobs(), &doubtful, |&(index, repeats)| {
            report(done.fetch_add(1, Ordering::Relaxed), doubtful.len());
            let mut case = cases[index].clone();
            while let Some(other) = unstable::find_deviation(original, &case, repeats)? {
                match unordered::relaxed(settings, &case, &other) {
                    Some(relaxed) => case = relaxed,
                    None => {
                        settings.apply(&mut case, &unstable::UNSTABLE, String::new());
                        break;
                    }
                }
            }
            Ok((index, case))
        })?;
        for (index, case) in examined {
            cases[index] = case;
        }
        Ok(())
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

/// Those of `items` whose cases stayed. See [`Examination::examine`].
pub fn staying<T>(items: Vec<T>, stayed: &[bool]) -> Vec<T> {
    let pairs = items.into_iter().zip(stayed);
    pairs
        .filter_map(|(item, stayed)| stayed.then_some(item))
        .collect()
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
