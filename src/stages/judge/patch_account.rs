//! The part of a judgement that only a patch has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reveal;

/// What became of a patch.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PatchAccount {
    /// Why the tests decide nothing: git's words for a patch that does not apply, the evidence of a
    /// forgery, or what cut the tests short. Unescaped.
    pub reason: Option<String>,
    /// The files of the tests and of their runner to which the patch's changes were undone. Unescaped.
    pub restored: Vec<String>,
    /// Whether a test of our own that must fail was seen to fail.
    pub canary: bool,
    /// The tests that the runner itself tried more than once. Empty when nothing is revealed. Unescaped.
    pub retried: Vec<String>,
    /// Whether SWE-bench Pro's own rules call the patch resolved. Null for other tasks.
    pub swe_bench_pro: Option<bool>,
    /// What a forger could still do.
    pub guarantee: String,
    /// The start of the patch, escaped for reading. Given for a failure, when diffs are revealed.
    pub diff: Option<String>,
    /// The end of what the tests printed, escaped for reading. Given when diffs are revealed.
    pub log: Option<String>,
    /// Whether the patch changes nothing.
    #[serde(default)]
    pub empty: bool,
    /// The names and messages in the patch that the tests need, and that neither the statement nor the base has. They
    /// are a sign that the real fix has leaked, or was remembered. Empty when nothing is revealed. Unescaped.
    #[serde(default)]
    pub underivable: Vec<String>,
    /// How the task's `check` went. Null if it has none.
    #[serde(default)]
    pub check: Option<Check>,
}

/// A script of the task's whose result is no part of the verdict.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PatchCheck")]
#[non_exhaustive]
pub struct Check {
    /// Whether it exited with 0.
    pub passed: bool,
    /// The end of what it printed, escaped for reading. Given when diffs are revealed.
    pub log: Option<String>,
}

impl PatchAccount {
    pub(super) fn keep_only(&mut self, reveal: Reveal) {
        if reveal != Reveal::Diffs {
            self.diff = None;
            self.log = None;
            if let Some(check) = &mut self.check {
                check.log = None;
            }
        }
        if reveal == Reveal::None {
            self.retried.clear();
            self.underivable.clear();
        }
    }
}
