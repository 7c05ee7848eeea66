//! Scores a suite on mutants, and remembers the scores in the user's cache.
//!
//! A mutant that survives has been run on every case that comes to it, which takes most of a verification's time.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Hollow, Mutation};
use crate::{
    Context, Result, Task,
    base::store::{self, FORMAT},
    original::mutants::Mutated,
    task::{limits, suite::Suite},
};

const FILE: &str = "scores.json";

/// How many mutants of each kind the suite kills.
#[derive(Serialize, Deserialize)]
pub struct MutantScores {
    format: u32,
    pub emptied: Hollow,
    pub small: Mutation,
}

/// The sizes of what the mutants were drawn from, and of the sample.
#[derive(Clone, Copy, Serialize)]
pub struct Draw {
    pub covered_functions: usize,
    pub small_wanted: usize,
    pub small_pool: usize,
}

impl MutantScores {
    /// The mutants are run only if this build of them has not been scored on this suite, on this `engine`.
    pub fn of(
        context: &Context,
        task: &Task,
        suite: &Suite,
        engine: &str,
        mutated: &Mutated,
        draw: Draw,
    ) -> Result<Self> {
        let key = store::digest(&(
            env!("CARGO_PKG_VERSION"),
            &suite.manifest_sha256,
            mutated.digest()?,
            limits::case_limits(task),
            engine,
            draw,
        ));
        let folder = store::cached("mutant-scores", &key)?.get_or_put(|folder: &Path| {
            let seen = &suite.manifest.hunted_mutants;
            let scores = Self {
                format: FORMAT,
                emptied: mutated.score_hollow(context, draw.covered_functions, seen)?,
                small: mutated.score_small(context, draw.small_wanted, draw.small_pool)?,
            };
            store::write_json(&folder.join(FILE), &scores)
        })?;
        store::read_json(&folder.join(FILE))
    }
}
