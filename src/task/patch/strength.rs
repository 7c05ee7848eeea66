//! How a patch task's tests do on wrong variants of its real fix.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What came of reverting the real fix's hunks, and of mutating its lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Strength {
    /// The variants that lack one hunk.
    pub hunks: Kills,
    /// The variants with one small change to a line.
    pub mutants: Kills,
    /// The variants that ran no test, and so are in neither count.
    pub unbuilt: usize,
    /// The variants that would be resolved. Some may be as right as the fix.
    pub survivors: Vec<Survivor>,
}

/// How many variants were tried, and how many of them a required test failed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "VariantKills")]
#[non_exhaustive]
pub struct Kills {
    /// Those that a required test failed.
    pub killed: usize,
    /// All that were built.
    pub total: usize,
}

/// A variant of the real fix that passes every required test.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SurvivingVariant")]
#[non_exhaustive]
pub struct Survivor {
    /// Its place in the fixed code, as `PATH:LINE`. Unescaped.
    pub place: String,
    /// What was changed. Unescaped.
    pub change: String,
}
