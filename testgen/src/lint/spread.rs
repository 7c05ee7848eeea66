//! Which cases may vary, to judge by those that are known to.
//!
//! Where a program tosses coins, lint catches nearly every case that shows one. So if each case that was caught varies
//! openly, there are no coins, and the rest need no more runs.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{
    rerun::Habits,
    unstable::{CaseCounts, FOR_WIDESPREAD, Repeats, is_known_to_vary},
};
use crate::{Bytes, Case};

/// A case with an unstable option is run far more. A small Go map is listed in another order only one time in eight.
const FOR_UNSTABLE_OPTION: Repeats = Repeats {
    most: 160,
    time: Duration::from_secs(1),
};
/// An option is unstable if at least one in so many of the cases with it varies.
const UNSTABLE_OPTION_ONE_IN: usize = 12;
/// A program varies widely if so many of its cases do, or more than one in [`WIDESPREAD_ONE_IN`].
const WIDESPREAD_CASES: usize = 3;
const WIDESPREAD_ONE_IN: usize = 50;

#[derive(Default)]
pub struct Spread {
    all: CaseCounts,
    by_option: HashMap<Bytes, CaseCounts>,
    tosses_coins: bool,
    /// The options of the cases that toss coins.
    tossing_options: HashSet<Bytes>,
    /// Whether a case tosses coins that meets no clock, random source or other thread. Only addresses can do that.
    varies_with_addresses: bool,
}

impl Spread {
    pub fn of(cases: &[Case], habits: &[Habits]) -> Self {
        let mut spread = Self::default();
        for (case, habits) in cases.iter().zip(habits) {
            spread.add(case, habits);
        }
        spread
    }

    pub fn add(&mut self, case: &Case, habits: &Habits) {
        let varies = is_known_to_vary(case);
        self.all.add(varies);
        for option in options(case) {
            self.by_option.entry(option).or_default().add(varies);
        }
        if varies && !habits.varies_openly {
            self.tosses_coins = true;
            self.tossing_options.extend(options(case));
            self.varies_with_addresses |= !habits.meets_chance;
        }
    }

    /// How often to run a case with these `options` and `habits` again, if it may vary.
    pub fn repeats(&self, options: &[Bytes], habits: &Habits) -> Option<Repeats> {
        if !self.tosses_coins || !(habits.meets_chance || self.varies_with_addresses) {
            None
        } else if options.iter().any(|option| self.is_unstable(option)) {
            Some(FOR_UNSTABLE_OPTION)
        } else {
            self.is_widespread().then_some(FOR_WIDESPREAD)
        }
    }

    fn is_unstable(&self, option: &Bytes) -> bool {
        self.tossing_options.contains(option) && {
            let cases = self.by_option[option];
            cases.unstable * UNSTABLE_OPTION_ONE_IN >= cases.total()
        }
    }

    fn is_widespread(&self) -> bool {
        let unstable = self.all.unstable;
        unstable >= WIDESPREAD_CASES || unstable * WIDESPREAD_ONE_IN > self.all.total()
    }
}

/// The arguments of a case that start with a dash, each once.
pub fn options(case: &Case) -> Vec<Bytes> {
    let args = case.input.steps.iter().flat_map(|step| &step.args);
    let mut options = Vec::from_iter(args.filter(|arg| arg.starts_with(b"-")).cloned());
    options.sort();
    options.dedup();
    options
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Behaviour, Origin, Step};

    /// How often a case is repeated that meets chance, and one that does not, once three with these habits have varied.
    fn repeats_after(caught: Habits) -> [Option<usize>; 2] {
        let mut case = Case::new(
            "",
            Origin::Generated,
            Step::default().into(),
            Behaviour::default(),
        );
        case.flags.push("unstable".into());
        let spread = Spread::of(&vec![case; 3], &[caught; 3]);
        [true, false].map(|meets_chance| {
            let habits = Habits {
                meets_chance,
                ..Habits::default()
            };
            spread.repeats(&[], &habits).map(|repeats| repeats.most)
        })
    }

    #[test]
    fn only_cases_that_could_hide_the_same_coin_are_repeated() {
        let caught = |meets_chance, varies_openly| Habits {
            meets_chance,
            varies_openly,
            ..Habits::default()
        };
        assert_eq!(repeats_after(caught(true, false)), [Some(24), None]);
        assert_eq!(repeats_after(caught(false, false)), [Some(24), Some(24)]);
        assert_eq!(repeats_after(caught(true, true)), [None, None]);
    }
}
