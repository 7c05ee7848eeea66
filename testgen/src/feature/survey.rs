//! Finds out which features the cases of a suite show, and counts them.

use std::collections::BTreeSet;

use super::{Effects, Kind, Outcome, Tally};
use crate::{
    Case, Condition, Executor, Response,
    harvest::{Feature, FeatureId, Interface},
    in_parallel, variation,
};

/// A feature is well shown by this many cases.
pub const ENOUGH_CASES: usize = 3;

/// Sets each case's `response` and `shows`, by running `original` with each feature of a required case taken out.
pub fn survey<E: Executor>(
    original: &E,
    interface: &Interface,
    cases: &mut [Case],
) -> Result<(), E::Error> {
    effects(original, interface, cases)?;
    Ok(())
}

/// As [`survey`], and gives each case's effects.
pub(crate) fn effects<E: Executor>(
    original: &E,
    interface: &Interface,
    cases: &mut [Case],
) -> Result<Vec<Effects>, E::Error> {
    let found = in_parallel(original.jobs(), cases, |case| {
        let own = Outcome::of(interface, &case.input, &case.expect);
        // A case that is made for a condition is a test of that, and of nothing else.
        if !case.required || case.made_for().is_some() {
            return Ok((own.response, Effects::default()));
        }
        let outcome_of = |input: &_| {
            let run = variation::run(original, input, &case.input)?;
            Ok(Outcome::of_run(interface, input, &run))
        };
        let effects = Effects::of(interface, &case.input, own, outcome_of)?;
        Ok((own.response, effects))
    })?;
    let mut all = Vec::new();
    for (case, (response, effects)) in cases.iter_mut().zip(found) {
        case.response = Some(response);
        let name_of = |id: &FeatureId| interface.features.all[*id].name.clone();
        case.shows = effects.shown.iter().map(name_of).collect();
        if case.required {
            let conditions = shown_conditions(case).into_iter();
            case.shows
                .extend(conditions.map(|condition| condition.name().into()));
        }
        all.push(effects);
    }
    Ok(all)
}

/// A case that is made for one condition may compare the outcome of another too, and fail for that.
fn shown_conditions(case: &Case) -> BTreeSet<Condition> {
    let Some(made_for) = case.made_for() else {
        return case.conditions();
    };
    let mut shown = Condition::checked_by(&case.input);
    shown.insert(made_for);
    shown
}

/// The cases that use one feature.
#[derive(Default)]
struct Uses<'a> {
    required: usize,
    shown: usize,
    /// The number of required cases in which the program does its work.
    working: usize,
    /// A rule that set aside one of the cases that are not required.
    set_aside_by: Option<&'a String>,
}

impl Uses<'_> {
    fn bear_out_default(&self, feature: &Feature) -> bool {
        feature.is_default && self.working > self.shown && self.shown < ENOUGH_CASES
    }

    /// Why too few cases show the feature, if too few do.
    fn note(&self, feature: &Feature) -> Option<String> {
        if self.shown >= ENOUGH_CASES {
            return None;
        }
        let note = if self.bear_out_default(feature) {
            "it is the default, so taking it out changes nothing"
        } else if self.working < ENOUGH_CASES
            && let Some(rule) = self.set_aside_by
        {
            return Some(format!("cases that use it were set aside by `{rule}`"));
        } else if self.shown > 0 {
            "few inputs were found to which it makes a difference"
        } else if self.working > 0 {
            "it changed nothing in any case: it may be the default, or need other input"
        } else if self.required > 0 {
            "the program refused every input that uses it"
        } else {
            "no case uses it"
        };
        Some(note.into())
    }
}

/// For each of the program's features, how many of the surveyed `cases` use it and show it.
pub fn tally(interface: &Interface, cases: &[Case]) -> Vec<Tally> {
    let features = &interface.features.all;
    let mut all: Vec<_> = features.iter().map(|_| Uses::default()).collect();
    for case in cases.iter().filter(|case| case.made_for().is_none()) {
        for id in interface.features_used(&case.input) {
            let uses = &mut all[id];
            if case.required {
                uses.required += 1;
                uses.working += usize::from(case.response.is_some_and(Response::is_work));
                uses.shown += usize::from(case.shows.contains(&features[id].name));
            } else {
                // An earlier flag may be only a note, such as that of lines in any order.
                uses.set_aside_by = uses.set_aside_by.or(case.flags.last());
            }
        }
    }
    let tallies = features.iter().zip(all).map(|(feature, uses)| Tally {
        name: feature.name.clone(),
        kind: feature.kind(),
        used: uses.required,
        shown: uses.shown,
        default: uses.bear_out_default(feature),
        note: uses.note(feature),
    });
    let of_conditions = Condition::ALL
        .into_iter()
        .filter_map(|one| tally_of(one, cases));
    tallies.chain(of_conditions).collect()
}

/// A condition that no case shows is no feature of the program.
fn tally_of(condition: Condition, cases: &[Case]) -> Option<Tally> {
    let name = condition.name().to_owned();
    let shown = cases
        .iter()
        .filter(|case| case.required && case.shows.contains(&name))
        .count();
    (shown > 0).then_some(Tally {
        name,
        kind: Kind::Condition,
        used: shown,
        shown,
        default: false,
        note: None,
    })
}
