//! The answer of `eval`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::runs::folder::{
    Folder,
    rates::Rates,
    score::{Score, Standing, weak_suites},
};

/// The answer of [`run`](super::run).
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "EvalReport")]
#[non_exhaustive]
pub struct Report {
    /// The name of the run's folder.
    pub run: String,
    /// Of the whole set, whatever was chosen.
    #[serde(flatten)]
    pub rates: Rates,
    /// Null unless a filter, date, slice or shard left tasks out.
    pub chosen: Option<Chosen>,
    /// How many submissions this command judged. The other results were there.
    pub judged: usize,
    /// The names of the tasks that are in `error`.
    pub errors: Vec<String>,
    /// The names of the tasks that were judged on suites graded weak. They count in the rates as any other.
    pub weak_suites: Vec<String>,
    /// Every task of the set, by name.
    pub tasks: Vec<Score>,
    /// What is odd about the run. Unescaped.
    pub warnings: Vec<String>,
}

/// The tasks that one command worked on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Chosen {
    /// Their names.
    pub tasks: Vec<String>,
    /// Of these alone.
    #[serde(flatten)]
    pub rates: Rates,
}

impl Report {
    /// `scores` are of the whole set, or else of a shard, which has no rates.
    pub(crate) fn of(
        folder: &Folder,
        scores: Vec<Score>,
        chosen: Option<Chosen>,
        judged: usize,
    ) -> Self {
        let is_whole_set = scores.len() == folder.set.len();
        let errors = scores
            .iter()
            .filter(|score| score.verdict == Standing::Error);
        Self {
            run: folder.name.clone(),
            rates: if is_whole_set {
                Rates::of(&scores)
            } else {
                Rates::default()
            },
            chosen,
            judged,
            errors: errors.map(|score| score.task.clone()).collect(),
            weak_suites: weak_suites(&scores),
            tasks: scores,
            warnings: folder.warnings.clone(),
        }
    }
}

impl Chosen {
    pub(crate) fn of<'a>(scores: impl Iterator<Item = &'a Score> + Clone) -> Self {
        Self {
            tasks: scores.clone().map(|score| score.task.clone()).collect(),
            rates: Rates::of(scores),
        }
    }
}
