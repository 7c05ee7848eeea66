//! One cause of difference, as it is reported.

use clonejudge_testgen::{
    compare,
    search::{Divergence, Scope},
    suite::Portable,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Difference, Kind};

/// One cause of difference, by the smallest input that was found to show it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DiffFinding")]
#[non_exhaustive]
pub struct Finding {
    /// How the two differ.
    pub kind: Kind,
    /// How the two differ, in a few words.
    pub summary: String,
    /// The options, subcommands and variables that the case uses. Unescaped.
    pub features: Vec<String>,
    /// How many of the inputs tried have it as their gravest difference, as far as can be told without shrinking each.
    pub inputs: u64,
    /// The input, and what the original does with it, as a line of a suite.
    pub case: Portable,
    /// The case's files, commands and input, escaped for reading.
    pub input: String,
    /// Where the rewrite does something else. Empty if a limit stopped it.
    pub diffs: Vec<Difference>,
    /// A command that compares the two on this input again, in sandboxes. Null for `growth`, and if the input could not be kept.
    #[serde(default)]
    pub replay: Option<String>,
    /// What runs the case outside any sandbox.
    pub commands: Commands,
}

/// Lines for bash or zsh, each of which runs a case in a new temporary folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Commands {
    /// The line that runs the original.
    pub original: String,
    /// The line that runs the rewrite.
    pub rewrite: String,
}

impl Finding {
    /// `name` is what the program is called in the description.
    pub(super) fn new(found: Divergence, scope: &Scope, name: &str, commands: Commands) -> Self {
        let mut diffs = compare::differences(&found.case.expect, &found.rewrite.behaviour);
        diffs
            .retain(|diff| found.rewrite.limit.is_none() && !scope.ignored.contains(&diff.channel));
        Self {
            kind: found.kind,
            summary: found.summary,
            features: found.features,
            inputs: found.inputs,
            case: Portable::new(&found.case),
            input: compare::describe(name, &found.case.input),
            diffs,
            replay: None,
            commands,
        }
    }
}
