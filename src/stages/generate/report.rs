//! What a generation reports.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Counts, Coverage, Hunted, ModelUse};
use crate::{
    stages::lint::Findings,
    task::quality::{Feature, Quality},
};

/// The answer of [`run`](super::run).
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "GenReport")]
#[non_exhaustive]
pub struct Report {
    /// The task's name.
    pub task: String,
    /// The suite's hash.
    pub sha256: String,
    /// How many cases the suite has.
    #[serde(flatten)]
    pub counts: Counts,
    /// How many of the scored cases are work on well-formed input.
    pub scored_work: usize,
    /// How many of all cases are authored.
    pub authored: usize,
    /// How many cases this search found.
    pub added: usize,
    /// How many more inputs it found that the budget left no time to make cases of.
    pub left_out: usize,
    /// How many of the required cases run on a terminal.
    pub on_terminal: usize,
    /// How many of the required cases have a peer, or run the program as a server.
    pub on_localhost: usize,
    /// Whether the search saw the program draw a screen and wait, and so tried keys.
    pub full_screen: bool,
    /// Whether the search or its shrinking was ended early.
    pub cut_short: bool,
    /// The inputs that the search proposed and ran.
    pub execs: u64,
    /// All runs that the search made, with those that test a feature, a terminal or the sanitizers.
    pub runs: u64,
    /// Distinct edges that the search saw taken; 0 when it went by behaviour alone.
    pub edges: usize,
    /// The lines of the original's own source that the required cases run.
    pub coverage: Option<Coverage>,
    /// The original's features, and how many required cases use and show each.
    pub features: Vec<Feature>,
    /// How far the suite's verdicts can be trusted.
    pub quality: Quality,
    /// What a model was asked, and what came of it. Null if no model was asked.
    pub model: Option<ModelUse>,
    /// What came of aiming the search at mutants. Null if it was not aimed at any.
    pub mutants: Option<Hunted>,
    /// What lint found.
    #[serde(flatten)]
    pub lint: Findings,
    /// Warnings, such as why there is no coverage.
    pub warnings: Vec<String>,
    /// Where the time went.
    pub seconds: Seconds,
}

/// The wall-clock time of each part of [`run`](super::run).
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Seconds {
    /// Fetching and building, with the instrumented variants and the mutants, and preparing the sandbox.
    pub build: f64,
    /// Harvesting and searching.
    pub search: f64,
    /// Asking a model, and trying its inputs.
    pub model: f64,
    /// Shrinking what was found, and trying it under conditions.
    pub shrink: f64,
    /// Recording and linting.
    pub lint: f64,
    /// Running the suite on mutants, and searching for inputs that kill the rest.
    pub mutants: f64,
    /// Measuring line coverage.
    pub coverage: f64,
}
