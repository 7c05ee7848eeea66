//! What `verify` found of a patch task, which decides the tests that a patch must pass.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{fairness::Fairness, strength::Strength};
use crate::task::quality::Quality;

pub const FILE: &str = "admission.json";

/// The proof that a patch task is fit to grade with. Stored as `TASK/admission.json`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Admission {
    /// The version of the format: 1.
    pub format: u32,
    /// The task's name.
    pub task: String,
    /// A digest of the task's files. The proof holds only while they stay the same.
    pub task_sha256: String,
    /// Whether the tests tell the real fix from no fix, and the cleanroom leaks nothing.
    pub fit: bool,
    /// Why no patch can be judged on this task, if none can. Such a task is left out of runs. Unescaped.
    pub set_apart: Option<String>,
    /// How often the tests were run on each side.
    pub rounds: usize,
    /// The tests that always failed at the base, and always passed with the real fix.
    pub fail_to_pass: Vec<String>,
    /// The other tests that a patch must pass.
    pub pass_to_pass: Vec<String>,
    /// How many tests must pass under each name that several share.
    #[serde(default)]
    pub shared: BTreeMap<String, usize>,
    /// The tests whose result varied. No patch is judged by them.
    pub flaky: Vec<String>,
    /// Whether a test of our own that must fail was seen to fail, so that it can expose a forgery.
    pub canary: bool,
    /// The routes that `audit` found open.
    pub leaks: Vec<String>,
    /// The copies of the fix and its tests that lie among the toolchains. They are hidden from patches too. Unescaped.
    #[serde(default)]
    pub copies: Vec<PathBuf>,
    /// A digest of the statement. `fairness` and `quality` hold only while that stays the same.
    #[serde(default)]
    pub statement_sha256: Option<String>,
    /// What `lint` finds. Null if the task is set apart.
    #[serde(default)]
    pub fairness: Option<Fairness>,
    /// How the tests did on wrong variants of the real fix. Null if none was tried.
    #[serde(default)]
    pub strength: Option<Strength>,
    /// The task's grade. Null if it is set apart.
    #[serde(default)]
    pub quality: Option<Quality>,
    /// What the tests ran on, with its number of CPUs.
    pub machine: String,
    /// What is odd about the task. Unescaped.
    pub warnings: Vec<String>,
}
