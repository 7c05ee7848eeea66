//! What each generated case has in common with others, and the order in which the cases are given credit.

use std::collections::{BTreeSet, HashMap};

use super::{
    COMMON_CONDITION, COMMON_COPY, COMMON_FEATURE, COMMON_MESSAGE, COMMON_REFUSAL, COMMON_REPLY,
};
use crate::{
    Case, Condition, Origin, Reply, Response,
    feature::{Effects, Kind, is_idle},
    harvest::{Catalogue, FeatureId},
    hashing::hash,
    lint::{Rule, Settings, Severity},
    wording::InputWords,
};

/// What this share of the working cases have in common is the program's nature, and is not limited.
const USUAL_PERCENT: usize = 80;
/// The share is lower for a terminal, since a full-screen program has many cases on pipes too.
const USUAL_TERMINAL_PERCENT: usize = 35;
/// So many cases of each feature are put ahead of all others.
const FIRST_CASES: usize = 10;
/// Only so many lines of a standard error count as messages.
const MESSAGE_LINES: usize = 8;

/// Something that cases can have in common, and that one mistake would fail them all for. A `u64` is a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Common {
    /// Everything that is printed, shown, sent and written.
    Reply(u64),
    /// The last step's standard output.
    Stdout(u64),
    Help,
    /// A complaint, or help.
    Refusal,
    Warning,
    /// Output that is blank, or only copies the input.
    Copy,
    /// The gist of one line of standard error.
    Message(u64),
    Terminal,
    /// Any condition at all.
    Condition,
    Subcommand(FeatureId),
    Feature(FeatureId),
}

impl Common {
    pub fn rule(self) -> &'static Rule {
        match self {
            Self::Reply(_) | Self::Stdout(_) => &COMMON_REPLY,
            Self::Help | Self::Refusal | Self::Warning => &COMMON_REFUSAL,
            Self::Copy => &COMMON_COPY,
            Self::Condition => &COMMON_CONDITION,
            Self::Message(_) => &COMMON_MESSAGE,
            Self::Terminal | Self::Subcommand(_) | Self::Feature(_) => &COMMON_FEATURE,
        }
    }
}

/// A case that asks for credit.
pub struct Claim {
    /// The case's place in the suite.
    pub case: usize,
    pub is_work: bool,
    pub commons: Vec<Common>,
}

impl Claim {
    fn features(&self) -> impl Iterator<Item = Common> {
        let commons = self.commons.iter().copied();
        commons.filter(|common| matches!(common, Common::Feature(_)))
    }
}

/// The claims of the scored, generated cases, in the order in which they are granted.
pub fn collect(settings: &Settings, cases: &[Case], effects: &[Effects]) -> Vec<Claim> {
    let catalogue = &settings.interface.features;
    let enabling = enabling_feature(catalogue, effects);
    let mut claims = Vec::new();
    for (at, case) in cases.iter().enumerate() {
        if !asks_for_credit(case) || !case.conditions().is_empty() {
            continue;
        }
        let mut commons = of_behaviour(case);
        commons.extend(of_features(catalogue, &effects[at], enabling));
        commons.retain(|common| settings.severity(common.rule()) != Severity::Off);
        claims.push(Claim {
            case: at,
            is_work: case.response.is_some_and(Response::is_work),
            commons,
        });
    }

    let census = Census::of(&claims);
    for claim in &mut claims {
        claim.commons.retain(|common| !census.is_usual(*common));
    }
    claims.sort_by_cached_key(|claim| {
        let case = &cases[claim.case];
        // The smallest complaint is the clearest. The smallest work is the least telling, so work is not
        // sorted by size.
        let size = if claim.is_work { 0 } else { case.input.size() };
        (claim.features().count(), size, case.id.clone())
    });
    let mut claims = with_first_cases_ahead(claims, &census);
    claims.extend(under_conditions(settings, cases));
    claims
}

fn asks_for_credit(case: &Case) -> bool {
    case.scored && case.origin == Origin::Generated
}

/// The claims of the cases under conditions, which have one share together. The conditions take turns at it.
fn under_conditions(settings: &Settings, cases: &[Case]) -> Vec<Claim> {
    let mut counts = HashMap::<Condition, usize>::new();
    let mut turns = Vec::new();
    for (at, case) in cases
        .iter()
        .enumerate()
        .filter(|(_, case)| asks_for_credit(case))
    {
        if let Some(condition) = case.made_for().or(case.conditions().pop_first()) {
            let count = counts.entry(condition).or_default();
            *count += 1;
            turns.push((*count, at));
        }
    }
    turns.sort_unstable();
    let claim = |(_, at): (usize, usize)| {
        // A program that always says the same must not gain by these cases either.
        let mut commons = of_behaviour(&cases[at]);
        commons.retain(|common| matches!(common, Common::Reply(_) | Common::Stdout(_)));
        commons.push(Common::Condition);
        commons.retain(|common| settings.severity(common.rule()) != Severity::Off);
        Claim {
            case: at,
            is_work: false,
            commons,
        }
    };
    turns.into_iter().map(claim).collect()
}

/// How many of the working cases have each thing in common.
struct Census {
    working: usize,
    counts: HashMap<Common, usize>,
}

impl Census {
    fn of(claims: &[Claim]) -> Self {
        let mut working = 0;
        let mut counts = HashMap::new();
        for claim in claims.iter().filter(|claim| claim.is_work) {
            working += 1;
            for common in &claim.commons {
                *counts.entry(*common).or_default() += 1;
            }
        }
        Self { working, counts }
    }

    fn count(&self, common: Common) -> usize {
        self.counts.get(&common).copied().unwrap_or(0)
    }

    fn is_usual(&self, common: Common) -> bool {
        let (among, percent) = match common {
            // A program that writes files may print the same each time. One that does only the same proves nothing.
            Common::Reply(_) => return false,
            Common::Terminal => (self.working, USUAL_TERMINAL_PERCENT),
            // A case on a terminal has no standard error of its own.
            Common::Message(_) => (self.working - self.count(Common::Terminal), USUAL_PERCENT),
            _ => (self.working, USUAL_PERCENT),
        };
        self.count(common) >= (among * percent).div_ceil(100).max(1)
    }
}

/// Moves the first few claims of each feature to the front. Otherwise a feature that acts only beside others would find
/// their shares gone. A claim counts for the rarest of its features.
fn with_first_cases_ahead(claims: Vec<Claim>, census: &Census) -> Vec<Claim> {
    let mut seen = HashMap::<Common, usize>::new();
    let mut first = Vec::new();
    let mut later = Vec::new();
    for claim in claims {
        let Some(rarest) = claim
            .features()
            .min_by_key(|feature| census.count(*feature))
        else {
            later.push(claim);
            continue;
        };
        let count = seen.entry(rarest).or_default();
        *count += 1;
        if *count <= FIRST_CASES {
            first.push(claim);
        } else {
            later.push(claim);
        }
    }
    first.extend(later);
    first
}

/// What a case's expected behaviour may have in common with others. A claim is refused for the first that is full.
fn of_behaviour(case: &Case) -> Vec<Common> {
    let replies = &case.expect.replies;
    // A dummy that always prints the same passes any number of such steps.
    let mut printed: Vec<_> = replies
        .iter()
        .map(|reply| {
            (
                &reply.stdout,
                &reply.stderr,
                &reply.screens,
                &reply.received,
            )
        })
        .collect();
    printed.dedup();
    let mut commons = vec![Common::Reply(hash((printed, &case.expect.files)))];
    if let Some(Reply { stdout, .. }) = replies.last()
        && !stdout.is_empty()
    {
        commons.push(Common::Stdout(hash(stdout)));
    }
    if case.input.has_terminal() {
        commons.push(Common::Terminal);
    }
    match case.response {
        Some(Response::Help) => commons.extend([Common::Help, Common::Refusal]),
        Some(Response::Complaint) => commons.push(Common::Refusal),
        response => {
            if response == Some(Response::Warning) {
                commons.push(Common::Warning);
            }
            if is_idle(&case.input, &case.expect) {
                commons.push(Common::Copy);
            }
        }
    }
    if replies.iter().any(|reply| !reply.stderr.is_empty()) {
        commons.extend(of_messages(case));
    }
    commons
}

/// The lines of a case's standard error, without the words that they quote from its input.
fn of_messages(case: &Case) -> Vec<Common> {
    let given = InputWords::default().and(&case.input);
    let mut gists = BTreeSet::new();
    for reply in &case.expect.replies {
        let lines = reply.stderr.split(|byte| *byte == b'\n');
        gists.extend(lines.take(MESSAGE_LINES).map(|line| given.gist(line)));
    }
    gists
        .into_iter()
        .filter(|gist| !gist.is_empty())
        .map(|gist| Common::Message(hash(gist)))
        .collect()
}

/// The features that a case shows. A choice stands for its option, since each choice is a piece of work of its own.
fn of_features(
    catalogue: &Catalogue,
    effects: &Effects,
    enabling: Option<FeatureId>,
) -> Vec<Common> {
    let mut commons = Vec::new();
    for id in catalogue.narrowest(&effects.shown) {
        if catalogue.all[id].kind() == Kind::Subcommand {
            commons.push(Common::Subcommand(id));
        } else if enabling != Some(id) {
            commons.push(Common::Feature(id));
        }
    }
    commons
}

/// The feature that the most options often need in order to act, if a quarter of them or more do. It gives the
/// program something to do, so to get it wrong is no trivial fault.
fn enabling_feature(catalogue: &Catalogue, effects: &[Effects]) -> Option<FeatureId> {
    let is_option = |id: &FeatureId| catalogue.all[*id].kind() == Kind::Option;
    // These count the cases that show each option, and those among them that need each other option.
    let mut showing = HashMap::<FeatureId, usize>::new();
    let mut needing = HashMap::<(FeatureId, FeatureId), usize>::new();
    for Effects { shown, needed, .. } in effects {
        for option in shown.iter().copied().filter(is_option) {
            *showing.entry(option).or_default() += 1;
            for other in needed.iter().copied().filter(is_option) {
                if other != option {
                    *needing.entry((option, other)).or_default() += 1;
                }
            }
        }
    }
    let mut dependants = HashMap::<FeatureId, usize>::new();
    for ((option, other), cases) in needing {
        if 4 * cases >= showing[&option] {
            *dependants.entry(other).or_default() += 1;
        }
    }
    let (id, count) = dependants
        .into_iter()
        .max_by_key(|(id, count)| (*count, *id))?;
    let least = (showing.len() / 4).max(2);
    (count >= least).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_of_all_the_work_on_pipes_is_usual_however_much_is_on_a_terminal() {
        let claims = [Common::Message(1), Common::Terminal].map(|common| Claim {
            case: 0,
            is_work: true,
            commons: vec![common],
        });
        let census = Census::of(&claims);
        assert!(census.is_usual(Common::Message(1)));
        assert!(!census.is_usual(Common::Message(2)));
    }
}
