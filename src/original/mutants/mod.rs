//! Faults put into the original's source, to show what a suite would miss: small ones, and emptied functions.
//!
//! All of a sample go into one build, each behind a switch, since a build for each would take minutes.

mod blame;
mod exempt;
mod hollow;
mod idle;
mod mutated;
mod score;
mod site;
pub mod sites;
pub mod weave;

use std::path::Path;

pub use mutated::{Mutated, NoMutants};
pub use site::Site;

use crate::{
    Error, Result, Task,
    base::store,
    original::{coverage::Lines, language::dialect::MAX_MUTANTS, source_file},
};

/// How many functions one build may empty. The rest of its room is for small mutants.
pub const MAX_EMPTIED: usize = MAX_MUTANTS / 4;
/// How many small mutants a user may ask for.
const MAX_REQUESTED: usize = MAX_MUTANTS / 2;

pub fn check_count(count: usize) -> Result<()> {
    if count > MAX_REQUESTED {
        return Err(Error::input(format!(
            "the limit is {MAX_REQUESTED} mutants"
        )));
    }
    Ok(())
}

/// Every small mutant on a line that ran, in an order that only `seed` and the source decide.
pub fn on_covered_lines(task: &Task, source: &Path, lines: &Lines, seed: u64) -> Vec<Site> {
    let mut covered = Vec::new();
    for (file, ran) in lines.files() {
        let Some(text) = source_file::read(source, file) else {
            continue;
        };
        for site in sites::find(task.manifest.language, file, &text) {
            if ran.get(&(site.line as u64)) == Some(&true) {
                covered.push(site);
            }
        }
    }
    covered.sort_by_cached_key(|site| store::digest(&(seed, &site.id)));
    covered
}

/// The mutant that empties each function of which a line ran, sorted by id.
pub fn of_covered_functions(task: &Task, source: &Path, lines: &Lines) -> Vec<Site> {
    let mut covered = Vec::new();
    for (file, ran) in lines.files() {
        let Some(text) = source_file::read(source, file) else {
            continue;
        };
        let has_run = |line: usize| ran.get(&(line as u64)) == Some(&true);
        for site in hollow::find(task.manifest.language, file, &text) {
            if let Some(function) = &site.emptied
                && function.lines.clone().any(has_run)
            {
                covered.push(site);
            }
        }
    }
    covered.sort_by(|a, b| a.id.cmp(&b.id));
    covered
}
