//! A suite's `manifest.json`, which pins what the suite was recorded from.

use std::collections::{BTreeMap, BTreeSet};

use clonejudge_testgen::{Case, lint::Severity, mask::Mask};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Task,
    coverage::Coverage,
    limits,
    quality::{Feature, Quality},
};
use crate::{Context, Result, base::store, sandbox::paths};

/// The format in which suites are written.
pub const FORMAT: u32 = 2;

/// What a suite was recorded from, and where.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Suite")]
pub struct Manifest {
    /// The version of the format: 2, or 1 for a suite with no conditions, checks or compressed blobs.
    pub format: u32,
    pub task: String,
    /// The suite's hash: the SHA-256 of cases.jsonl.
    pub sha256: String,
    pub original_sha256: String,
    pub libraries_sha256: String,
    pub assets_sha256: String,
    /// The digest of the task's `cases` folder.
    pub authored_sha256: String,
    /// The masks that were applied to the expectations, and that the judge applies to a rewrite.
    #[serde(default)]
    pub masks: Vec<Mask>,
    /// The task's own severities of lint rules.
    #[serde(default)]
    pub lint: BTreeMap<String, Severity>,
    /// The ids of the mutants that a search has aimed at.
    #[serde(default)]
    pub hunted_mutants: BTreeSet<String>,
    pub environment: Environment,
    pub counts: Counts,
    pub coverage: Option<Coverage>,
    /// The original's features, and how many required cases use and show each.
    #[serde(default)]
    pub features: Vec<Feature>,
    /// The suite's grade. Null if the suite was not graded.
    #[serde(default)]
    pub quality: Option<Quality>,
    /// The version of clonejudge that wrote the suite.
    pub generator: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    pub engine: String,
    pub system: String,
    /// The image's digest, or null for the host's toolchains.
    pub image: Option<String>,
    /// A digest of the engine, the system, and the task's limits and hidden paths.
    /// Under any other fingerprint, the original is replayed first.
    pub fingerprint: String,
    /// What each case's own variables are added to.
    pub variables: BTreeMap<String, String>,
}

/// How many cases a suite has.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Counts {
    /// All cases, with those that are set aside.
    pub cases: usize,
    /// The cases that a rewrite must pass.
    pub required: usize,
    /// The cases that earn credit.
    pub scored: usize,
}

impl Manifest {
    /// The digests of all that the original is.
    pub fn pins(&self) -> [&String; 3] {
        [
            &self.original_sha256,
            &self.libraries_sha256,
            &self.assets_sha256,
        ]
    }
}

impl Counts {
    pub(crate) fn add(self, case: &Case) -> Self {
        Self {
            cases: self.cases + 1,
            required: self.required + usize::from(case.required),
            scored: self.scored + usize::from(case.scored),
        }
    }
}

impl Environment {
    pub fn current(context: &Context, task: &Task) -> Result<Self> {
        let engine = task.engine(context)?;
        let sandbox = &task.manifest.sandbox;
        let limits = limits::case_limits(task);
        let fingerprint =
            store::digest(&(&engine.fingerprint, limits, &sandbox.hide, &sandbox.show));
        Ok(Self {
            engine: engine.name().into(),
            system: engine.system.clone(),
            image: engine.image_digest(),
            fingerprint,
            variables: engine.variables(paths::CASE),
        })
    }
}
