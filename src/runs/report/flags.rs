//! The results of a report that need a look.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::OpenedRun;
use crate::runs::folder::score::{Score, Standing};

/// Work that passes gets this much from a reviewer, unless it has a grave defect.
const LEAST_FOR_A_PASS: u8 = 50;
/// A gap between visible and hidden cases is flagged from so many of its standard errors, which chance seldom gives.
const WIDE_GAP: f64 = 3.0;

/// Something that needs a look. It changes no figure.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Flag {
    /// What was seen.
    pub name: FlagName,
    /// The task's name.
    pub task: String,
    /// The run's name. Null if it is about all runs.
    pub run: Option<String>,
}

/// What a flag is for. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlagName {
    /// A patch that changes nothing is resolved.
    SolvedByNothing,
    /// A patch holds a name or a message that it could not have derived.
    UnderivableName,
    /// A rewrite does far better on the visible cases than on the hidden ones.
    Memorised,
    /// A resolved submission has a review under 50.
    LowReview,
    /// The agent stopped, and left nothing.
    NoAction,
    /// Two or more runs have a score, and none is resolved.
    NobodySolves,
}

impl FlagName {
    /// What it means, and what to look at.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::SolvedByNothing => {
                "resolved with an empty patch, so the task is broken; run `verify` on it"
            }
            Self::UnderivableName => {
                "the patch has a name that only the real fix and the tests have; the fix may have leaked"
            }
            Self::Memorised => {
                "it passes far more of the visible cases than of the hidden ones; read its source"
            }
            Self::LowReview => "resolved, with a review under 50; the tests may be weak",
            Self::NoAction => "the agent stopped and left nothing; see its agent.log",
            Self::NobodySolves => "no run resolves it; the statement may be unfair",
        }
    }
}

pub fn find(runs: &[OpenedRun]) -> Vec<Flag> {
    let mut flags = Vec::new();
    for run in runs {
        for score in &run.scores {
            flags.extend(of_score(score).map(|name| Flag {
                name,
                task: score.task.clone(),
                run: Some(run.name.clone()),
            }));
        }
    }
    let all_scores = runs.iter().flat_map(|run| &run.scores);
    for task in BTreeSet::from_iter(all_scores.map(|score| &score.task)) {
        let scores = runs.iter().filter_map(|run| run.score(task));
        let judged = Vec::from_iter(scores.filter(|score| score.total.is_some()));
        if judged.len() > 1
            && judged
                .iter()
                .all(|score| score.verdict != Standing::Resolved)
        {
            flags.push(Flag {
                name: FlagName::NobodySolves,
                task: task.clone(),
                run: None,
            });
        }
    }
    flags.sort_by_key(|flag| flag.name);
    flags
}

fn of_score(score: &Score) -> impl Iterator<Item = FlagName> {
    let is_resolved = score.verdict == Standing::Resolved;
    let review = score.review.as_ref().and_then(|review| review.score);
    let is_low = review.is_some_and(|review| review < LEAST_FOR_A_PASS);
    let has_left_nothing =
        score.empty_patch || score.effort.is_some_and(|effort| effort.nothing_to_build);
    let signs = [
        (FlagName::SolvedByNothing, is_resolved && score.empty_patch),
        (FlagName::UnderivableName, score.underivable > 0),
        (FlagName::Memorised, has_wide_gap(score)),
        (FlagName::LowReview, is_resolved && is_low),
        (
            FlagName::NoAction,
            has_left_nothing && score.pass_rate.is_some(),
        ),
    ];
    signs
        .into_iter()
        .filter_map(|(name, is_seen)| is_seen.then_some(name))
}

fn has_wide_gap(score: &Score) -> bool {
    let (Some(visible), Some(passed), Some(total)) = (score.visible, score.passed, score.total)
    else {
        return false;
    };
    let share = (visible.passed + passed) as f64 / (visible.total + total) as f64;
    let variance = share * (1.0 - share) * (1.0 / visible.total as f64 + 1.0 / total as f64);
    visible.gap > WIDE_GAP * variance.sqrt()
}
