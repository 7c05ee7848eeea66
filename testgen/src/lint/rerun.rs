//! Runs one case again in every way that needs no knowledge of the other cases.

use super::{
    Original, Settings, Tripped, clock, crashed, sanitizer, stamps::Stamps, unordered, unsound,
    unstable,
};
use crate::{Behaviour, Case, Observation, Origin};

/// What running one case again showed.
#[derive(Default)]
pub struct Rerun {
    pub tripped: Tripped,
    /// What the original did when it did not do what is expected.
    pub deviation: Option<Behaviour>,
    /// What the sanitizers found.
    pub faults: Vec<sanitizer::Fault>,
    pub reads_clock: bool,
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
        let mut run = unstable::repeat(original, case)?;
        let mut perturbed = None;
        if run.matches(&case.expect) {
            let other = unstable::perturb_all(original, case)?;
            // An authored case may name any file, such as a random device.
            let is_settled = other.is_plainly_repeatable
                && other.matches(&case.expect)
                && case.origin == Origin::Generated;
            if !is_settled {
                run = unstable::repeat_fully(original, case, run)?;
            }
            perturbed = Some(other);
        }
        rerun.tripped = unsound::examine(settings, &run);
        if run.limit.is_some() {
            return Ok(rerun);
        }
        rerun.faults = sanitizer::run(original, &case.input, &case.expect)?;
        sanitizer::explain_crash(&mut rerun.tripped, &mut rerun.faults);
        if unstable::differs(case, &run) {
            rerun.tripped.push((&unstable::UNSTABLE, String::new()));
            rerun.deviation = Some(run.behaviour);
        } else if let Some(perturbed) = perturbed.filter(|_| !crashed(&run.behaviour)) {
            rerun.explain(original, case, perturbed)?;
            rerun.tripped.extend(clock::examine(case));
            rerun.tripped.extend(stamps.examine(case));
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
        self.reads_clock = run.reads_clock;
        if run.matches(&case.expect) {
            return Ok(());
        }
        let causes = unstable::find_causes(original, case, &run)?;
        let is_reordered = case.expect.reordered_in(&run.behaviour).is_some();
        if (is_reordered || !causes.is_empty()) && run.limit.is_none() {
            self.deviation = Some(run.behaviour);
        }
        self.tripped.extend(causes);
        Ok(())
    }
}
