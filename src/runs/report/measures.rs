//! What harnesses are compared by: tasks solved, reviews, cost, tokens and time.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Interval, OpenedRun, comparison::comparable_scores};
use crate::runs::folder::{
    rates::Rates,
    score::{Score, Standing},
};

const UNKNOWN_LANGUAGE: &str = "other";
const MAX_REVIEW: f64 = 100.0;

/// One figure of a task's, where it is known.
type Measure = fn(&Score) -> Option<f64>;

/// A run's tasks in one language. Each mean is over the tasks for which its figure is known.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LanguageGroup")]
#[non_exhaustive]
pub struct Group {
    /// The language, or `other`. Unescaped.
    pub language: String,
    /// How many tasks there are.
    pub tasks: usize,
    /// The share that is resolved. Null unless all have a score.
    pub resolved_rate: Option<f64>,
    /// The interval of that share.
    pub resolved_interval: Option<Interval>,
    /// The mean score of the reviews.
    pub mean_review: Option<f64>,
    /// The mean cost in US dollars.
    pub mean_cost: Option<f64>,
    /// The mean of the tokens read and written.
    pub mean_tokens: Option<f64>,
    /// The mean time of the agent's work.
    pub mean_seconds: Option<f64>,
}

/// One run against another, on the tasks for which both have a score of the same suite.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pairing {
    /// The run's name.
    pub run: String,
    /// The name of the best run, whose figures are subtracted.
    pub against: String,
    /// The language of the tasks. Null for all of them. Unescaped.
    pub language: Option<String>,
    /// In the share resolved.
    pub resolved: Option<Difference>,
    /// In the score of the reviews.
    pub review: Option<Difference>,
    /// In US dollars a task.
    pub cost: Option<Difference>,
    /// In tokens a task.
    pub tokens: Option<Difference>,
    /// In seconds a task.
    pub seconds: Option<Difference>,
}

/// How one figure differs between two runs, with the tasks paired.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[schemars(rename = "PairedDifference")]
#[non_exhaustive]
pub struct Difference {
    /// How many tasks have the figure in both runs.
    pub tasks: usize,
    /// The mean of their differences.
    pub mean: f64,
    /// The interval of that mean. Null for one task, unless the figure is a share or a score.
    pub interval: Option<Interval>,
}

fn resolved(score: &Score) -> Option<f64> {
    Some(f64::from(score.verdict == Standing::Resolved))
}

pub fn review(score: &Score) -> Option<f64> {
    score.review.as_ref()?.score.map(f64::from)
}

pub fn cost(score: &Score) -> Option<f64> {
    score.effort?.cost
}

pub fn steps(score: &Score) -> Option<f64> {
    Some(score.effort?.steps? as f64)
}

pub fn tokens(score: &Score) -> Option<f64> {
    let tokens = score.effort?.tokens?;
    Some(tokens.input as f64 + tokens.output as f64)
}

pub fn seconds(score: &Score) -> Option<f64> {
    score.effort?.seconds
}

pub fn mean<'a>(scores: impl IntoIterator<Item = &'a Score>, measure: Measure) -> Option<f64> {
    let values: Vec<_> = scores.into_iter().filter_map(measure).collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn language(score: &Score) -> &str {
    score.language.as_deref().unwrap_or(UNKNOWN_LANGUAGE)
}

pub fn by_language(scores: &[Score]) -> Vec<Group> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for score in scores {
        groups.entry(language(score)).or_default().push(score);
    }
    let groups = groups.into_iter();
    groups
        .map(|(language, scores)| Group::of(language, &scores))
        .collect()
}

impl Group {
    fn of(language: &str, scores: &[&Score]) -> Self {
        let mean_of = |measure| mean(scores.iter().copied(), measure);
        let resolved_rate = Rates::of(scores.iter().copied()).resolved_rate;
        Self {
            language: language.into(),
            tasks: scores.len(),
            resolved_rate,
            resolved_interval: resolved_rate.map(|share| Interval::of_share(share, scores.len())),
            mean_review: mean_of(review),
            mean_cost: mean_of(cost),
            mean_tokens: mean_of(tokens),
            mean_seconds: mean_of(seconds),
        }
    }
}

/// `runs` has the best first.
pub fn pairings(runs: &[OpenedRun]) -> Vec<Pairing> {
    let mut pairings = Vec::new();
    for run in runs.iter().skip(1) {
        let all = comparable_scores(&runs[0], run);
        let languages = BTreeSet::from_iter(all.iter().map(|(best, _)| language(best)));
        let mut wanted = Vec::from_iter(languages.first().map(|_| None));
        if languages.len() > 1 {
            wanted.extend(languages.into_iter().map(Some));
        }
        for wanted in wanted {
            let mut pairs = all.clone();
            pairs.retain(|(best, _)| wanted.is_none_or(|wanted| language(best) == wanted));
            pairings.push(Pairing {
                run: run.name.clone(),
                against: runs[0].name.clone(),
                language: wanted.map(String::from),
                resolved: Difference::of(&pairs, resolved, Some(1.0)),
                review: Difference::of(&pairs, review, Some(MAX_REVIEW)),
                cost: Difference::of(&pairs, cost, None),
                tokens: Difference::of(&pairs, tokens, None),
                seconds: Difference::of(&pairs, seconds, None),
            });
        }
    }
    pairings
}

impl Difference {
    /// `most` is the highest that the measure can be, if it has such a bound.
    fn of(pairs: &[(&Score, &Score)], measure: Measure, most: Option<f64>) -> Option<Self> {
        let known = pairs
            .iter()
            .filter_map(|(first, second)| Some(measure(second)? - measure(first)?));
        let values: Vec<_> = known.collect();
        let interval = match most {
            _ if values.is_empty() => return None,
            Some(most) => {
                let shares = Vec::from_iter(values.iter().map(|value| value / most));
                let Interval { low, high } = Interval::of_mean(&shares, -1.0);
                Some(Interval {
                    low: low * most,
                    high: high * most,
                })
            }
            None => (values.len() > 1).then(|| Interval::of_unbounded_mean(&values)),
        };
        Some(Self {
            tasks: values.len(),
            mean: values.iter().sum::<f64>() / values.len() as f64,
            interval,
        })
    }
}
