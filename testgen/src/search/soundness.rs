//! Keeps inputs on which the program has a memory error from taking the places of sound ones.
//!
//! Lint sets such an input aside, and the inputs that are built on it mostly have the same error. A run with
//! sanitizers is slow, so only a few inputs get one, except those with a start or a feature that has shown errors.

use std::collections::HashMap;

use super::{attempt::Attempt, rate::Rate};
use crate::{harvest::FeatureId, hashing::hash};

/// So many descendants of each start are checked at first.
const FIRST_CHECKS: u32 = 2;
/// After the first checks, one descendant in so many is checked.
const CHECK_ONE_IN: u64 = 32;
/// Every descendant of a start is checked for as long as one in so many has an error.
const TAINTED_ONE_IN: u32 = 16;
/// A feature is blamed once it has had so many errors, for as long as one run in so many has one.
const ERRORS_TO_BLAME: u32 = 3;
const BLAMED_ONE_IN: u32 = 8;
/// With this many errors for each sound run, errors are the program's nature. Lint then says so of the whole suite.
const ROUTINE_RATIO: u32 = 4;

/// What the sanitizer has found so far.
#[derive(Debug, Default)]
pub struct Soundness {
    all: Rate,
    /// These leave out the inputs with a blamed feature, or one option's error would taint every invented input.
    by_start: HashMap<u64, Rate>,
    by_feature: HashMap<FeatureId, Rate>,
}

impl Soundness {
    pub fn wants_check(&self, attempt: &Attempt) -> bool {
        let start = start_of(attempt);
        let errors = self.by_start.get(&start).copied().unwrap_or_default();
        let is_tainted =
            errors.is_at_least_one_in(TAINTED_ONE_IN) || self.has_blamed_feature(attempt);
        errors.checks < FIRST_CHECKS
            || (is_tainted && !self.are_errors_routine())
            || hash(attempt.input()).is_multiple_of(CHECK_ONE_IN)
    }

    pub fn note(&mut self, attempt: &Attempt, has_error: bool) {
        self.all.add(has_error);
        if !self.has_blamed_feature(attempt) {
            let of_start = self.by_start.entry(start_of(attempt)).or_default();
            of_start.add(has_error);
        }
        for id in &attempt.features {
            self.by_feature.entry(*id).or_default().add(has_error);
        }
    }

    fn has_blamed_feature(&self, attempt: &Attempt) -> bool {
        let mut rates = attempt
            .features
            .iter()
            .filter_map(|id| self.by_feature.get(id));
        rates.any(|rate| rate.found >= ERRORS_TO_BLAME && rate.is_at_least_one_in(BLAMED_ONE_IN))
    }

    pub fn are_errors_routine(&self) -> bool {
        let sound = self.all.checks - self.all.found;
        self.all.found > ROUTINE_RATIO * sound
    }
}

/// Identifies the test, example or sample that the attempt descends from.
fn start_of(attempt: &Attempt) -> u64 {
    let provenance = &attempt.proposal.provenance;
    hash((provenance.start as u8, &provenance.file))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Observation, Step, harvest::Interface, search::attempt::Proposal};

    #[test]
    fn the_errors_of_one_option_have_it_checked_and_leave_other_inputs_alone() {
        let interface = Interface::of_help("-a  sound\n-b  unsound");
        let attempt = |option: &str, number: usize| {
            let step = Step::new([option, &number.to_string()]);
            Attempt::new(&interface, Proposal::invented(step), Observation::default())
        };
        let mut soundness = Soundness::default();
        for number in 0..100 {
            soundness.note(&attempt("-a", number), false);
            soundness.note(&attempt("-b", number), true);
        }
        let checked = |option| {
            (0..100)
                .filter(|number| soundness.wants_check(&attempt(option, *number)))
                .count()
        };
        assert_eq!(checked("-b"), 100);
        assert!(checked("-a") < 20);
    }
}
