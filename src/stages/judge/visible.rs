//! How a rewrite does on the cases that its solver was shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseResult, Outcome};

/// The result of the visible cases. They are required, and are not in the score.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct VisibleCases {
    /// How many passed.
    pub passed: usize,
    /// How many there are.
    pub total: usize,
    /// The share of them that passed, less the share of the scored cases that did. A large gap is a sign that the
    /// rewrite has memorised them.
    pub gap: f64,
}

impl VisibleCases {
    pub(super) fn add(&mut self, outcome: Outcome) {
        self.total += 1;
        self.passed += usize::from(outcome == Outcome::Pass);
    }

    /// Sets them beside the scored ones among `cases`. There is no gap unless both kinds were run.
    pub(super) fn beside(self, cases: &[CaseResult]) -> Option<Self> {
        let mut scored = Self::default();
        for case in cases.iter().filter(|case| case.scored) {
            scored.add(case.outcome);
        }
        Some(Self {
            gap: self.share()? - scored.share()?,
            ..self
        })
    }

    fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.passed as f64 / self.total as f64)
    }
}
