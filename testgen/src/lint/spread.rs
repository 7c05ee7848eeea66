//! Which cases may vary, to judge by those that are known to.
//!
//! Where a program tosses coins, lint catches nearly every case that shows one. So if each case that was caught varies
//! openly, there are no coins, and the rest need no more runs. If an option explains them all, only its cases do.

use std::{collections::HashMap, time::Duration};

use super::{
    rerun::Habits,
    unstable::{CaseCounts, FOR_WIDESPREAD, Repeats, is_flagged, is_known_to_vary},
};
use crate::{Bytes, Case, Order};

/// A case with an unstable option is run far more. A small Go map is listed in another order only one time in eight.
const FOR_UNSTABLE_OPTION: Repeats = Repeats {
    most: 160,
    time: Duration::from_secs(1),
};
/// An option is unstable if at least one in so many of the cases with it varies.
const UNSTABLE_OPTION_ONE_IN: usize = 12;
/// An unstable option explains its cases once so many of them vary. One case may have it by accident.
const EXPLAINING_CASES: usize = 2;
/// A program varies widely if so many of its cases do that no option explains, or more than one in
/// [`WIDESPREAD_ONE_IN`].
const WIDESPREAD_CASES: usize = 3;
const WIDESPREAD_ONE_IN: usize = 50;

/// What a coin has been seen to decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Coin {
    OrderOfLines,
    Anything,
}

/// The ways in which a case could come to show a coin.
pub struct Exposure {
    /// The case's arguments that start with a dash, each once. A condition that it was made for counts as one more.
    options: Vec<Bytes>,
    /// Whether the case would tell one order of its lines from another.
    minds_order: bool,
}

impl Exposure {
    pub fn of(case: &Case) -> Self {
        let args = case.input.steps.iter().flat_map(|step| &step.args);
        let mut options = Vec::from_iter(args.filter(|arg| arg.starts_with(b"-")).cloned());
        options.extend(case.made_for().map(|condition| condition.name().into()));
        options.sort();
        options.dedup();
        Self {
            options,
            minds_order: minds_order(case),
        }
    }

    fn would_show(&self, coin: Coin) -> bool {
        coin == Coin::Anything || self.minds_order
    }
}

fn minds_order(case: &Case) -> bool {
    let unordered = &case.input.checks.unordered;
    let minds = |output: &Bytes, order: Option<&Order>| {
        order != Some(&Order::Lines) && crate::bytes::lines(output).nth(1).is_some()
    };
    let in_a_stream = case.expect.replies.iter().enumerate().any(|(step, reply)| {
        minds(&reply.stdout, unordered.stdout.get(&step))
            || minds(&reply.stderr, unordered.stderr.get(&step))
    });
    let in_a_file = case.expect.files.iter().any(|(path, node)| {
        let content = node.content();
        content.is_some_and(|content| minds(content, unordered.files.get(path)))
    });
    in_a_stream || in_a_file
}

/// A case that is known to vary.
struct Varying {
    options: Vec<Bytes>,
    /// This is `None` if the case varies openly.
    coin: Option<Coin>,
}

/// What has been seen of the cases so far.
#[derive(Default)]
pub struct Spread {
    cases: usize,
    by_option: HashMap<Bytes, CaseCounts>,
    varying: Vec<Varying>,
    /// Whether a case tosses coins that meets no clock, random source or other thread. Only addresses can do that.
    varies_with_addresses: bool,
}

/// Where coins may be hidden.
#[derive(Default)]
pub struct Doubts<'a> {
    by_option: HashMap<&'a Bytes, Coin>,
    /// The coin that any case may hide.
    widespread: Option<Coin>,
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
        let options = Exposure::of(case).options;
        self.cases += 1;
        for option in &options {
            let counts = self.by_option.entry(option.clone()).or_default();
            counts.add(varies);
        }
        if !varies {
            return;
        }
        let coin = if habits.varies_openly {
            None
        } else if is_flagged(case) {
            Some(Coin::Anything)
        } else {
            Some(Coin::OrderOfLines)
        };
        self.varies_with_addresses |= coin.is_some() && !habits.meets_chance;
        self.varying.push(Varying { options, coin });
    }

    pub fn doubts(&self) -> Doubts<'_> {
        let mut doubts = Doubts {
            varies_with_addresses: self.varies_with_addresses,
            ..Doubts::default()
        };
        let mut unexplained = 0;
        let mut unexplained_coin = None;
        for case in &self.varying {
            let (culprits, their_cases) = self.likeliest_causes(case);
            if their_cases < EXPLAINING_CASES {
                unexplained += 1;
                unexplained_coin = unexplained_coin.max(case.coin);
            }
            let Some(coin) = case.coin else { continue };
            for option in culprits {
                let known = doubts.by_option.entry(option).or_insert(coin);
                *known = coin.max(*known);
            }
        }
        if unexplained >= WIDESPREAD_CASES || unexplained * WIDESPREAD_ONE_IN > self.cases {
            doubts.widespread = unexplained_coin;
        }
        doubts
    }

    /// Of the case's unstable options, those with which the most cases vary, and how many cases that is.
    fn likeliest_causes<'a>(&self, case: &'a Varying) -> (Vec<&'a Bytes>, usize) {
        let varying_with = |option: &Bytes| {
            let cases = self.by_option[option];
            let is_unstable = cases.unstable * UNSTABLE_OPTION_ONE_IN >= cases.total();
            is_unstable.then_some(cases.unstable)
        };
        let Some(most) = case.options.iter().filter_map(varying_with).max() else {
            return (Vec::new(), 0);
        };
        let is_likeliest = |option: &&Bytes| varying_with(option) == Some(most);
        (case.options.iter().filter(is_likeliest).collect(), most)
    }
}

impl Doubts<'_> {
    /// How often to run a case with this `exposure` and these `habits` again, if it may vary.
    pub fn repeats(&self, exposure: &Exposure, habits: &Habits) -> Option<Repeats> {
        let options = exposure.options.iter();
        let of_options = options.filter_map(|option| self.by_option.get(option));
        let would_show = |coin: Option<Coin>| coin.is_some_and(|coin| exposure.would_show(coin));
        if !habits.meets_chance && !self.varies_with_addresses {
            None
        } else if would_show(of_options.copied().max()) {
            Some(FOR_UNSTABLE_OPTION)
        } else {
            would_show(self.widespread).then_some(FOR_WIDESPREAD)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Behaviour, Origin, Reply, Status, Step};

    const BY_CHANCE: Habits = Habits {
        run_time: Duration::ZERO,
        drawing_time: Duration::ZERO,
        reads_clock: false,
        meets_chance: true,
        varies_openly: false,
    };

    fn steady(args: &[&str], stdout: &str) -> Case {
        let expect = Behaviour {
            replies: vec![Reply::new(Status::Exit(0), stdout, "")],
            ..Behaviour::default()
        };
        let input = Step::new(args.iter().copied()).into();
        Case::new("", Origin::Generated, input, expect)
    }

    fn unstable(args: &[&str]) -> Case {
        let mut case = steady(args, "");
        case.flags.push("unstable".into());
        case
    }

    fn unordered(args: &[&str]) -> Case {
        let mut case = steady(args, "a\nb\n");
        case.input.checks.unordered.stdout.insert(0, Order::Lines);
        case
    }

    /// How often `case` is repeated, once the `caught` cases have varied by chance.
    fn repeats(caught: &[Case], case: &Case) -> Option<usize> {
        let spread = Spread::of(caught, &vec![BY_CHANCE; caught.len()]);
        let repeats = spread.doubts().repeats(&Exposure::of(case), &BY_CHANCE);
        repeats.map(|repeats| repeats.most)
    }

    #[test]
    fn only_cases_that_could_hide_the_same_coin_are_repeated() {
        let repeats_after = |meets_chance, varies_openly| {
            let caught = Habits {
                meets_chance,
                varies_openly,
                ..BY_CHANCE
            };
            let spread = Spread::of(&vec![unstable(&[]); 3], &[caught; 3]);
            let exposure = Exposure::of(&steady(&[], ""));
            [BY_CHANCE, Habits::default()].map(|habits| {
                let repeats = spread.doubts().repeats(&exposure, &habits);
                repeats.map(|repeats| repeats.most)
            })
        };
        assert_eq!(repeats_after(true, false), [Some(24), None]);
        assert_eq!(repeats_after(false, false), [Some(24), Some(24)]);
        assert_eq!(repeats_after(true, true), [None, None]);
    }

    #[test]
    fn an_option_that_explains_every_coin_clears_the_others() {
        let caught = [["-x", "-a"], ["-x", "-b"], ["-x", "-c"]].map(|args| unstable(&args));
        assert_eq!(repeats(&caught, &steady(&["-x"], "")), Some(160));
        assert_eq!(repeats(&caught, &steady(&["-a"], "")), None);

        let scattered = [["-a"], ["-b"], ["-c"]].map(|args| unstable(&args));
        assert_eq!(repeats(&scattered, &steady(&["-a"], "")), Some(160));
        assert_eq!(repeats(&scattered, &steady(&["-z"], "")), Some(24));
    }

    #[test]
    fn a_coin_that_only_orders_lines_is_looked_for_where_their_order_counts() {
        let caught = vec![unordered(&["-x"]); 3];
        assert_eq!(repeats(&caught, &steady(&["-x"], "a\nb\n")), Some(160));
        assert_eq!(repeats(&caught, &steady(&["-x"], "a\n")), None);
        assert_eq!(repeats(&caught, &unordered(&["-x"])), None);
    }
}
