//! Makes the score follow usefulness, by taking credit from generated cases of which the suite has too many.
//!
//! A search finds as many complaints as it likes, and one option can ride along in every case. Left so, a wrong word
//! in a message could cost a rewrite more than doing none of the work.

mod claims;
mod shares;

use claims::Common;

use super::{Category, Rule, Settings, Tripped};
use crate::{Case, feature::Effects};

pub const COMMON_REPLY: Rule = Rule {
    name: "common_reply",
    category: Category::Weak,
    explanation: "the same reply or stdout already makes up 5% of the score",
};

pub const COMMON_REFUSAL: Rule = Rule {
    name: "common_refusal",
    category: Category::Weak,
    explanation: "complaints, warnings or help already have their share of the score",
};

pub const COMMON_COPY: Rule = Rule {
    name: "common_copy",
    category: Category::Weak,
    explanation: "cases that only copy their input already have their share of the score",
};

pub const COMMON_MESSAGE: Rule = Rule {
    name: "common_message",
    category: Category::Weak,
    explanation: "a line on its stderr already has its share of the score",
};

pub const COMMON_FEATURE: Rule = Rule {
    name: "common_feature",
    category: Category::Weak,
    explanation: "a feature that it shows already has its share of the score",
};

pub const COMMON_CONDITION: Rule = Rule {
    name: "common_condition",
    category: Category::Weak,
    explanation: "cases under conditions, such as file modes and write errors, already make up 5% of the score",
};

const SHARING_RULES: [&Rule; 6] = [
    &COMMON_REPLY,
    &COMMON_REFUSAL,
    &COMMON_COPY,
    &COMMON_MESSAGE,
    &COMMON_FEATURE,
    &COMMON_CONDITION,
];

/// Gives back the credit that an earlier sharing took, since shares depend on the whole suite.
pub fn undo(case: &mut Case) {
    let is_of_sharing = |flag: &String| SHARING_RULES.iter().any(|rule| rule.name == flag);
    if case.required && case.flags.iter().any(is_of_sharing) {
        // Only a case that is scored otherwise gets such a flag.
        case.flags.retain(|flag| !is_of_sharing(flag));
        case.reasons.retain(|flag, _| !is_of_sharing(flag));
        case.scored = true;
    }
}

/// Finds the generated cases that are past some share. `effects` has the effects of each case.
pub fn examine(settings: &Settings, cases: &[Case], effects: &[Effects]) -> Vec<Tripped> {
    let claims = claims::collect(settings, cases, effects);
    let refusals = shares::settle(settings, cases, &claims);
    let features = &settings.interface.features.all;
    let mut tripped = vec![Tripped::new(); cases.len()];
    for (claim, refusal) in claims.iter().zip(refusals) {
        let Some(common) = refusal else {
            continue;
        };
        let reason = match common {
            Common::Subcommand(id) | Common::Feature(id) => features[id].name.clone(),
            Common::Terminal => "a terminal".into(),
            _ => String::new(),
        };
        tripped[claim.case].push((common.rule(), reason));
    }
    tripped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Behaviour, Origin, Reply, Response, Status, Step,
        harvest::{FeatureId, Interface},
    };

    /// For each group of `count` cases with these features and this stderr, the percentage of the score that it keeps.
    fn shares(groups: &[(usize, Response, &[FeatureId], &str)]) -> Vec<usize> {
        let settings = Settings {
            interface: Interface::of_help("-a\n-b\n-c"),
            ..Settings::default()
        };
        let mut cases = Vec::new();
        let mut effects = Vec::new();
        let mut group_of = Vec::new();
        for (group, (count, response, shown, stderr)) in groups.iter().enumerate() {
            for _ in 0..*count {
                let own = cases.len().to_string();
                let replies = vec![Reply::new(Status::Exit(0), own.as_str(), *stderr)];
                let expect = Behaviour {
                    replies,
                    ..Behaviour::default()
                };
                let case = Case::new("", Origin::Generated, Step::new([own]).into(), expect);
                cases.push(Case {
                    response: Some(*response),
                    ..case
                });
                effects.push(Effects {
                    shown: shown.to_vec(),
                    ..Effects::default()
                });
                group_of.push(group);
            }
        }
        let tripped = examine(&settings, &cases, &effects);
        let kept: Vec<_> = group_of
            .into_iter()
            .zip(tripped)
            .filter(|(_, rules)| rules.is_empty())
            .collect();
        (0..groups.len())
            .map(|group| 100 * kept.iter().filter(|(own, _)| *own == group).count() / kept.len())
            .collect()
    }

    const PLAIN: (usize, Response, &[FeatureId], &str) = (500, Response::Work, &[], "");

    #[test]
    fn complaints_and_help_get_a_small_share_however_many_they_are() {
        assert_eq!(
            shares(&[PLAIN, (900, Response::Complaint, &[], "")]),
            [85, 14]
        );
        assert_eq!(shares(&[PLAIN, (900, Response::Help, &[], "")]), [98, 1]);
    }

    #[test]
    fn no_feature_or_message_costs_ten_points() {
        assert_eq!(shares(&[PLAIN, (400, Response::Work, &[0], "")]), [91, 8]);
        assert_eq!(
            shares(&[PLAIN, (400, Response::Work, &[], "read one line\n")]),
            [91, 8]
        );
    }

    #[test]
    fn a_feature_that_acts_only_beside_a_common_one_still_earns_credit() {
        assert_eq!(
            shares(&[
                PLAIN,
                (400, Response::Work, &[0], ""),
                (20, Response::Work, &[0, 1], "")
            ]),
            [91, 7, 1]
        );
    }

    #[test]
    fn what_nearly_all_work_has_is_not_limited() {
        assert_eq!(
            shares(&[
                (90, Response::Work, &[0], "all done\n"),
                (10, Response::Work, &[], "")
            ]),
            [90, 10]
        );
    }
}
