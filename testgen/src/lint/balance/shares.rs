//! How much of the score cases with one thing in common may make up, and which claims are refused for that.

use std::collections::HashMap;

use super::claims::{Claim, Common};
use crate::{Case, Origin, feature::Kind, lint::Settings};

/// The percentages of the score that cases with one thing in common may make up.
const REPLY_PERCENT: usize = 5;
const REFUSAL_PERCENT: usize = 15;
const HELP_PERCENT: usize = 2;
const WARNING_PERCENT: usize = 10;
const CONDITION_PERCENT: usize = 5;

/// The percentage for a feature, a message or copying is the first of these that leaves credit to a third of
/// the working cases, or to [`AMPLE_WORK`] of them. A program with few features cannot spread its score
/// thinly.
const FEATURE_PERCENTS: [usize; 6] = [9, 13, 20, 30, 50, 100];
const AMPLE_WORK: usize = 200;

/// For each claim, what it is refused for, if it is.
type Refusals = Vec<Option<Common>>;

/// Grants `claims` in order, under the strictest limits that leave credit to enough working cases.
pub fn settle(settings: &Settings, cases: &[Case], claims: &[Claim]) -> Refusals {
    let features = settings.interface.features.all.iter();
    let subcommands = features
        .filter(|feature| feature.kind() == Kind::Subcommand)
        .count();
    let keeps_credit = |case: &&Case| case.scored && case.origin != Origin::Generated;
    let fixed = cases.iter().filter(keeps_credit).count();
    let settlements = FEATURE_PERCENTS.map(|feature_percent| {
        let shares = Shares {
            feature_percent,
            subcommands: subcommands.max(1),
            fixed,
        };
        shares.settle(claims)
    });

    let granted_work = |refusals: &Refusals| {
        let settled = claims.iter().zip(refusals);
        settled
            .filter(|(claim, refusal)| claim.is_work && refusal.is_none())
            .count()
    };
    let most = settlements.iter().map(granted_work).max().unwrap_or(0);
    let enough = most.div_ceil(3).min(AMPLE_WORK);
    settlements
        .into_iter()
        .find(|refusals| granted_work(refusals) >= enough)
        .unwrap_or_default()
}

struct Shares {
    feature_percent: usize,
    subcommands: usize,
    /// The number of scored cases that are not generated, and keep their credit.
    fixed: usize,
}

impl Shares {
    /// Each case that loses its credit makes the score smaller, and so every share. This goes on until no more do.
    fn settle(&self, claims: &[Claim]) -> Refusals {
        let mut total = self.fixed + claims.len();
        loop {
            let refusals = self.grant(claims, total);
            let granted = self.fixed + refusals.iter().filter(|refusal| refusal.is_none()).count();
            if granted >= total {
                return refusals;
            }
            total = granted;
        }
    }

    /// Grants claims in order, within the limits for a score of `total` cases.
    fn grant(&self, claims: &[Claim], total: usize) -> Refusals {
        let mut counts = HashMap::<Common, usize>::new();
        let mut refusals = Vec::new();
        for Claim { commons, .. } in claims {
            let is_full = |common: &Common| {
                counts
                    .get(common)
                    .is_some_and(|count| *count >= self.limit(*common, total))
            };
            let refusal = commons.iter().copied().find(is_full);
            if refusal.is_none() {
                for common in commons {
                    *counts.entry(*common).or_default() += 1;
                }
            }
            refusals.push(refusal);
        }
        refusals
    }

    /// The most cases of a score of `total` that may have `common`. Even a small suite keeps a few of each.
    fn limit(&self, common: Common, total: usize) -> usize {
        let (percent, least) = match common {
            Common::Reply(_) => (REPLY_PERCENT, 1),
            Common::Stdout(_) => (REPLY_PERCENT, 3),
            Common::Condition => (CONDITION_PERCENT, 1),
            Common::Help => (HELP_PERCENT, 2),
            Common::Refusal => (REFUSAL_PERCENT, 8),
            Common::Warning => (WARNING_PERCENT, 8),
            Common::Copy | Common::Message(_) | Common::Terminal | Common::Feature(_) => {
                (self.feature_percent, 5)
            }
            // A subcommand may always have twice an even share.
            Common::Subcommand(_) => (self.feature_percent.max(200 / self.subcommands), 5),
        };
        (total * percent / 100).max(least)
    }
}
