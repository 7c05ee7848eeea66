//! Runs one case again in every way that needs no knowledge of the other cases.

use std::time::{Duration, Instant};

use super::{
    Original, Rule, Settings, Tripped, buffering, clock, crashed, name_limit, sanitizer,
    stamps::Stamps, unordered, unsound, unstable,
};
use crate::{Behaviour, Case, Observation, Origin, TerminalUse};

/// What the runs of a case are like.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// The time that one run takes, with all that the executor adds.
    pub run_time: Duration,
    /// The part of that which a hasty run all but saves.
    pub drawing_time: Duration,
    pub reads_clock: bool,
    /// Whether a run may meet a clock, a random source or another thread.
    pub meets_chance: bool,
    /// Whether the case varies in a way that no other could hide: in every run, or only when it is perturbed.
    pub varies_openly: bool,
}

impl Habits {
    pub fn hasty_run_time(&self) -> Duration {
        self.run_time.saturating_sub(self.drawing_time) + self.drawing_time / TerminalUse::HASTE
    }
}

/// What running one case again showed.
#[derive(Default)]
pub struct Rerun {
    pub tripped: Tripped,
    /// What the original did when it did not do what is expected.
    pub deviation: Option<Behaviour>,
    /// What the sanitizers found.
    pub faults: Vec<sanitizer::Fault>,
    pub habits: Habits,
    /// The case with its lines in any order, if the rest is true of that one.
    pub relaxed: Option<Case>,
}

impl Rerun {
    /// A case that is already set aside is not run, and shows nothing.
    pub fn of<O: Original>(
        original: &O,
        settings: &Settings,
        stamps: &Stamps,
        case: &Case,
    ) -> Result<Self, O::Error> {
        let first = Self::as_it_is(original, settings, stamps, case)?;
        let relax = |other| unordered::relaxed(settings, case, other);
        let Some(relaxed) = first.deviation.as_ref().and_then(relax) else {
            return Ok(first);
        };
        let mut rerun = Self::of(original, settings, stamps, &relaxed)?;
        rerun.habits.varies_openly =
            first.habits.varies_openly && (rerun.deviation.is_none() || rerun.habits.varies_openly);
        rerun.relaxed.get_or_insert(relaxed);
        Ok(rerun)
    }

    fn as_it_is<O: Original>(
        original: &O,
        settings: &Settings,
        stamps: &Stamps,
        case: &Case,
    ) -> Result<Self, O::Error> {
        let mut rerun = Self::default();
        if !case.required {
            return Ok(rerun);
        }
        let started = Instant::now();
        let mut run = unstable::repeat(original, case)?;
        rerun.habits.run_time = started.elapsed() / unstable::FIRST_REPEATS as u32;
        rerun.habits.drawing_time = run.terminal_use.drawing_time;
        let mut perturbed = None;
        if run.limit.is_none() {
            let other = unstable::perturb_all(original, case)?;
            // An authored case may name any file, such as a random device.
            rerun.habits.meets_chance =
                !other.is_plainly_repeatable || case.origin != Origin::Generated;
            if run.matches(&case.expect) {
                if rerun.habits.meets_chance || !other.matches(&case.expect) {
                    run = unstable::repeat_fully(original, case, run)?;
                }
                perturbed = Some(other);
            }
        }
        rerun.tripped = unsound::examine(settings, &run);
        if run.limit.is_some() {
            return Ok(rerun);
        }
        rerun.faults = sanitizer::run(original, &case.input, &case.expect)?;
        sanitizer::explain_crash(&mut rerun.tripped, &mut rerun.faults);
        if unstable::differs(case, &run) {
            rerun.tripped.push((&unstable::UNSTABLE, String::new()));
            rerun.habits.varies_openly = unstable::never_repeats(original, case, &run.behaviour)?;
            rerun.deviation = Some(run.behaviour);
        } else if let Some(perturbed) = perturbed.filter(|_| !crashed(&run.behaviour)) {
            rerun.explain(original, case, perturbed)?;
            rerun.tripped.extend(clock::examine(case));
            rerun.tripped.extend(stamps.examine(case));
            rerun.tripped.extend(name_limit::examine(case));
            rerun.tripped.extend(buffering::examine(original, case)?);
        }
        Ok(rerun)
    }

    /// `run` had everything changed that should not matter. If that mattered, this finds out which change did.
    fn explain<O: Original>(
        &mut self,
        original: &O,
        case: &Case,
        run: Observation,
    ) -> Result<(), O::Error> {
        self.habits.reads_clock = run.reads_clock;
        if run.matches(&case.expect) {
            return Ok(());
        }
        let causes = unstable::find_causes(original, case, &run)?;
        let is_reordered = case.expect.reordered_in(&run.behaviour).is_some();
        if (is_reordered || !causes.is_empty()) && run.limit.is_none() {
            self.deviation = Some(run.behaviour);
        }
        let is_explained = |(rule, _): &(&Rule, _)| rule.name != unstable::UNSTABLE.name;
        self.habits.varies_openly = !causes.is_empty() && causes.iter().all(is_explained);
        self.tripped.extend(causes);
        Ok(())
    }
}
