//! A model's opinion of a submission, which a judgement may carry beside its verdict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A model's review. Nothing in it changes a verdict or a pass rate.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Review {
    /// The reviewer's name.
    pub model: String,
    /// From 0 to 100. Null if the review failed.
    pub score: Option<u8>,
    /// What it took points off for. Unescaped.
    pub defects: Vec<String>,
    /// Its opinion in a few words. Unescaped.
    pub summary: String,
    /// Why there is no score. Unescaped.
    pub failure: Option<String>,
    /// How far it can be trusted.
    pub caveat: String,
}
