//! Finds the few features that explain a rewrite's failures.
//!
//! A case may show several features, so one broken option also fails cases of sound ones. The feature that best
//! explains the failures is blamed, its cases are taken away, and the search goes on with the rest.

use std::collections::BTreeMap;

use clonejudge_testgen::Condition;

/// A feature's share of failures is taken as if so many more of its cases had passed. Thus 29 failures of 30 are
/// better evidence than 3 of 3.
const ASSUMED_PASSES: f64 = 2.0;
/// By how many standard deviations a feature's failures must exceed what the other cases lead one to expect.
const DEVIATIONS: f64 = 3.0;
/// A suspect that leaves failures over needs a second fault to explain them. This is the logarithm
/// of the odds against one.
const SECOND_FAULT_PENALTY: f64 = 10.0;

/// How some cases went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    pub passed: usize,
    pub failed: usize,
}

/// The cases that show exactly the same features.
#[derive(Clone, Copy)]
pub struct Cohort<'a> {
    pub shows: &'a [String],
    pub count: Count,
}

/// A feature that is blamed, and the number of failed cases that no earlier culprit explains and it does.
#[derive(Debug)]
pub struct Culprit {
    pub name: String,
    pub explains: usize,
}

impl Cohort<'_> {
    fn has(&self, feature: &str) -> bool {
        self.shows.iter().any(|shown| shown == feature)
    }
}

impl Count {
    pub fn total(self) -> usize {
        self.passed + self.failed
    }

    pub fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
    }

    pub fn failed_share(self) -> f64 {
        self.failed as f64 / self.total().max(1) as f64
    }

    fn mostly_fails(self) -> bool {
        self.failed > self.passed
    }

    fn without(self, part: Self) -> Self {
        Self {
            passed: self.passed - part.passed,
            failed: self.failed - part.failed,
        }
    }

    /// The logarithm of the chance of these very outcomes, if each case fails with the share that did.
    fn log_likelihood(self) -> f64 {
        let term = |cases: usize| {
            if cases == 0 {
                0.0
            } else {
                cases as f64 * (cases as f64 / self.total() as f64).ln()
            }
        };
        term(self.passed) + term(self.failed)
    }

    fn suspicion(self) -> f64 {
        self.failed as f64 / (self.total() as f64 + ASSUMED_PASSES)
    }

    /// Whether there are more failures than chance would give if each case failed with this probability.
    fn exceeds(self, probability: f64) -> bool {
        let expected = self.total() as f64 * probability;
        self.failed as f64 > expected + DEVIATIONS * (expected * (1.0 - probability)).sqrt()
    }
}

/// Gives the culprits, the likeliest first. `cohorts` has all cases in which the original did its
/// work, and `plain` counts those of them that use no feature.
pub fn culprits(mut cohorts: Vec<Cohort>, plain: Count) -> Vec<Culprit> {
    let mut found = Vec::new();
    // When the basic work is wrong, nearly every feature fails with it, and that says nothing of any of them.
    if plain.mostly_fails() && sum(&cohorts).mostly_fails() {
        return found;
    }
    let at_first = by_feature(cohorts.iter().copied());
    while let Some(culprit) = likeliest(&cohorts, plain, &at_first) {
        cohorts.retain(|cohort| !cohort.has(&culprit.name));
        found.push(culprit);
    }
    found
}

fn sum(cohorts: &[Cohort]) -> Count {
    let mut all = Count::default();
    for cohort in cohorts {
        all.add(cohort.count);
    }
    all
}

fn by_feature<'a>(cohorts: impl IntoIterator<Item = Cohort<'a>>) -> BTreeMap<&'a str, Count> {
    let mut counts = BTreeMap::<&str, Count>::new();
    for cohort in cohorts {
        for name in cohort.shows {
            counts.entry(name).or_default().add(cohort.count);
        }
    }
    counts
}

/// `at_first` has each feature's count from before any culprit's cases were taken away.
fn likeliest(
    cohorts: &[Cohort],
    plain: Count,
    at_first: &BTreeMap<&str, Count>,
) -> Option<Culprit> {
    let all = sum(cohorts);
    let mut suspects = by_feature(cohorts.iter().copied());
    suspects.retain(|name, count| {
        stands_out(*count, all, plain) && !is_remnant(*count, at_first[name])
    });
    // Where each suspect passes most of its cases, shares say little. The best suspect is then the one that best
    // divides the cases into those that fail and those that pass.
    let any_mostly_fails = suspects.values().any(|count| count.mostly_fails());
    let merit = |count: Count| {
        if any_mostly_fails {
            count.suspicion()
        } else {
            merit_as_divider(count, all)
        }
    };
    let all_suspects = suspects.clone();
    suspects.retain(|name, count| !only_exposes_another(cohorts, name, *count, &all_suspects));
    // The order is reversed, so that the first of several equal suspects wins.
    let (name, count) = suspects
        .into_iter()
        .min_by(|(_, one), (_, other)| merit(*other).total_cmp(&merit(*one)))?;

    let name = narrowest_part(cohorts, name, count.failed);
    let explained = cohorts.iter().filter(|cohort| cohort.has(name));
    Some(Culprit {
        name: name.into(),
        explains: explained.map(|cohort| cohort.count.failed).sum(),
    })
}

/// Whether `name` is a condition whose failed cases all show another suspect, which fails without the condition too.
/// A large input may bring out a fault of `--mean` every time, and the fault is still that option's.
fn only_exposes_another(
    cohorts: &[Cohort],
    name: &str,
    count: Count,
    suspects: &BTreeMap<&str, Count>,
) -> bool {
    if Condition::named(name).is_none() {
        return false;
    }
    let companions = by_feature(cohorts.iter().copied().filter(|cohort| cohort.has(name)));
    companions.into_iter().any(|(companion, shared)| {
        let fails_elsewhere = |own: &Count| own.failed > count.failed;
        shared.failed == count.failed && suspects.get(companion).is_some_and(fails_elsewhere)
    })
}

/// Scores how well a suspect divides all cases into those that fail and those that pass.
fn merit_as_divider(suspect: Count, all: Count) -> f64 {
    let others = all.without(suspect);
    let penalty = if others.failed > 0 {
        SECOND_FAULT_PENALTY
    } else {
        0.0
    };
    suspect.log_likelihood() + others.log_likelihood() - penalty
}

/// Gives the narrowest part of `feature` that is in all of the feature's `failed` cases, or else the feature itself.
fn narrowest_part<'a>(cohorts: &[Cohort<'a>], feature: &'a str, failed: usize) -> &'a str {
    let its_cohorts = cohorts.iter().copied().filter(|cohort| cohort.has(feature));
    let mut parts = by_feature(its_cohorts);
    parts.retain(|part, shared| is_part_of(part, feature) && shared.failed == failed);
    parts
        .into_keys()
        .max_by_key(|part| part.len())
        .unwrap_or(feature)
}

/// Whether a feature's cases fail more than the others. A fault that strikes all kinds of case alike is no feature's.
fn stands_out(feature: Count, all: Count, plain: Count) -> bool {
    let others = all.without(feature);
    if feature.mostly_fails() {
        // In an unfinished rewrite the other features fail too, so the plain cases may be the fairer measure.
        feature.exceeds(others.failed_share().min(plain.failed_share()))
    } else {
        feature.exceeds(others.failed_share())
    }
}

/// Whether most of a feature's failures went with earlier culprits. A case may use a culprit
/// without showing it, and fail for that. So a few failures that are left of a culprit's companion
/// are no evidence against the companion.
fn is_remnant(left: Count, at_first: Count) -> bool {
    !left.mostly_fails() && 2 * left.failed < at_first.failed
}

/// `--to=html` is a part of `--to`, and `remote add` of `remote`.
fn is_part_of(part: &str, whole: &str) -> bool {
    part.strip_prefix(whole)
        .is_some_and(|rest| rest.starts_with(['=', ' ']))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row has the features that some cases show, how many of them pass, and how many fail.
    fn blamed(rows: &[(&str, usize, usize)]) -> Vec<String> {
        let lists: Vec<Vec<String>> = rows
            .iter()
            .map(|(shows, ..)| shows.split_terminator(',').map(String::from).collect())
            .collect();
        let cohorts: Vec<_> = lists
            .iter()
            .zip(rows)
            .map(|(shows, &(_, passed, failed))| Cohort {
                shows,
                count: Count { passed, failed },
            })
            .collect();
        let plain = cohorts
            .iter()
            .find(|cohort| cohort.shows.is_empty())
            .map(|cohort| cohort.count);
        culprits(cohorts, plain.unwrap_or_default())
            .into_iter()
            .map(|culprit| culprit.name)
            .collect()
    }

    #[test]
    fn a_feature_that_fails_only_in_company_is_not_blamed() {
        assert_eq!(
            blamed(&[
                ("", 20, 0),
                ("-D", 200, 0),
                ("-D,-k", 0, 25),
                ("-B,-k", 0, 3),
                ("-k", 1, 2)
            ]),
            ["-k"]
        );
    }

    #[test]
    fn a_popular_companion_of_two_culprits_is_not_blamed() {
        assert_eq!(
            blamed(&[("-D", 30, 0), ("-D,-k", 0, 20), ("-D,-K", 0, 10)]),
            ["-k", "-K"]
        );
    }

    #[test]
    fn the_narrower_of_two_equal_explanations_is_blamed() {
        assert_eq!(
            blamed(&[("", 5, 0), ("--to,--to=html", 0, 9)]),
            ["--to=html"]
        );
        assert_eq!(
            blamed(&[("", 5, 0), ("--to,--to=html", 0, 9), ("--to=html", 2, 0)]),
            ["--to=html"]
        );
        assert_eq!(
            blamed(&[("", 5, 0), ("remote,remote add", 0, 9)]),
            ["remote add"]
        );
        assert_eq!(
            blamed(&[
                ("", 5, 0),
                ("--to,--to=html", 0, 9),
                ("--to,--to=xml", 0, 4)
            ]),
            ["--to"]
        );
        assert_eq!(blamed(&[("", 5, 0), ("--to,--top", 0, 9)]), ["--to"]);
    }

    #[test]
    fn a_condition_is_blamed_only_if_its_companion_is_sound_without_it() {
        let blamed_with = |failed_alone| {
            blamed(&[
                ("", 200, 0),
                ("--mean", 40, failed_alone),
                ("--mean,large inputs", 0, 6),
            ])
        };
        assert_eq!(blamed_with(8), ["--mean"]);
        assert_eq!(blamed_with(0), ["large inputs"]);
    }

    #[test]
    fn no_feature_is_blamed_for_wrong_basic_work() {
        assert_eq!(
            blamed(&[("", 0, 20), ("-a", 0, 300), ("-b", 0, 30), ("-c", 10, 5)]),
            [""; 0]
        );
    }

    #[test]
    fn a_fault_that_strikes_everywhere_hides_no_missing_feature_and_blames_no_other() {
        assert_eq!(
            blamed(&[
                ("", 18, 2),
                ("-a", 90, 10),
                ("-b", 43, 7),
                ("-c", 9, 1),
                ("-k", 0, 12)
            ]),
            ["-k"]
        );
    }

    #[test]
    fn every_feature_that_an_unfinished_rewrite_lacks_is_blamed() {
        assert_eq!(
            blamed(&[("", 3, 0), ("-a", 0, 40), ("-b", 0, 50), ("-c", 0, 1)]),
            ["-b", "-a", "-c"]
        );
    }

    #[test]
    fn a_stray_failure_does_not_convict_a_culprit_s_companion() {
        assert_eq!(
            blamed(&[("", 20, 0), ("-D", 22, 1), ("-D,-k", 0, 8), ("-k", 0, 70)]),
            ["-k"]
        );
    }

    #[test]
    fn of_two_features_that_mostly_pass_the_one_in_every_failure_is_blamed() {
        assert_eq!(
            blamed(&[("", 250, 0), ("-d", 15, 0), ("-d,-m", 0, 5), ("-m", 50, 3)]),
            ["-m"]
        );
        assert_eq!(
            blamed(&[
                ("", 430, 0),
                ("-d", 75, 0),
                ("-d,-m", 30, 20),
                ("-m", 208, 2)
            ]),
            ["-m"]
        );
    }

    #[test]
    fn a_rare_fault_of_one_feature_is_found() {
        assert_eq!(
            blamed(&[("", 20, 0), ("-a", 200, 0), ("-a,-b", 10, 1), ("-b", 50, 1)]),
            ["-b"]
        );
    }
}
